"""Turn a request into the text of its prompt: prepare its messages as the engine does, and run the chat template."""

from vocabsmith.inputs.batch import Ledger
from vocabsmith.traffic.logs.model import Message, Request
from vocabsmith.traffic.workload.preparation import Preparation, PreparedMessage, PreparedRequest
from vocabsmith.traffic.workload.template import Template, TemplateFailure, Variables
from vocabsmith.traffic.workload.template_traits import ANSWER, QUESTION, TOOL, TemplateTraits


class Renderer:
    """Renders requests with one template, and notes in the ledger each fallback that a request needed."""

    def __init__(self, template: Template, ledger: Ledger, *, preparation: type[Preparation] = Preparation) -> None:
        self._template = template
        self._ledger = ledger
        self._traits = TemplateTraits(template)
        self._preparation = preparation(self._traits)
        self._question_prompt = self._traits.try_render([QUESTION])
        # By the id() of the original, which the trace keeps alive. Every later request of a conversation has it again.
        self._prepared: dict[int, PreparedMessage] = {}

    def render(self, request: Request) -> str:
        """Return the request's prompt. Raises TemplateFailure if the template takes it in no form."""
        if request.text is not None:
            return request.text
        known = self._prepared  # Looked up here too, which spares a call for each message of a long history.
        messages = [known.get(id(message)) or self.prepare(message) for message in request.messages]
        prepared = self._preparation.request(request, [message for message, _ in messages])
        fallbacks = {fallback for _, fallback in messages if fallback}
        if prepared.fallback:
            fallbacks.add(prepared.fallback)
        try:
            text = self._run_template(prepared)
        except TemplateFailure:
            prepared = self._preparation.second_try(prepared)
            text = self._run_template(prepared)
            if prepared.fallback:
                fallbacks.add(prepared.fallback)
        for fallback in sorted(fallbacks, key=lambda fallback: fallback.name):
            self._ledger.note("request", f"had what the chat template drops or refuses: {fallback}", request.place)
        return text

    def reply(self, request: Request) -> str:
        """Return what the model wrote: the text by which its reply lengthens a prompt. Empty if that is not known."""
        if request.reply is None:
            return ""
        reply = self.prepare(request.reply)
        try:
            text = self._template.render([QUESTION, reply.message], None, request.variables, prompt=False)
        except TemplateFailure:
            return ""
        prompt = self._question_prompt
        if request.variables:
            prompt = self._traits.try_render([QUESTION], variables=request.variables)
        return text[len(prompt) :] if text.startswith(prompt) else ""

    def prompt_endings(self, variables: Variables) -> set[str]:
        """Return the prompts of a first turn and of a later one, whose ends show what comes before the model writes."""
        tools = [TOOL] if self._traits.keeps_tools else None
        first_turn = self._traits.try_render([QUESTION], variables=variables)
        later_turn = self._traits.try_render([QUESTION, ANSWER, QUESTION], tools=tools, variables=variables)
        return {first_turn, later_turn} - {""}

    def prepare(self, message: Message) -> PreparedMessage:
        """Return one of the trace's messages as the template gets it. Each is prepared only once."""
        if id(message) not in self._prepared:
            self._prepared[id(message)] = self._preparation.message(message)
        return self._prepared[id(message)]

    def _run_template(self, request: PreparedRequest) -> str:
        return self._template.render(request.messages, request.tools, request.variables)
