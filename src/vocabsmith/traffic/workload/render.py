"""Turn requests into the text of their prompts: prepare their messages as the engine does, and run the template."""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vocabsmith.inputs.batch import Ledger
from vocabsmith.traffic.logs.model import Message, Request
from vocabsmith.traffic.logs.pool import StoredMessage, loaded
from vocabsmith.traffic.workload.preparation import MakePreparation, Preparation, PreparedMessage, PreparedRequest
from vocabsmith.traffic.workload.template import Template, TemplateCall, TemplateFailure, TextDelta, Variables
from vocabsmith.traffic.workload.template_traits import ANSWER, QUESTION, TOOL, TemplateTraits

# The template's process is sent requests in batches. One ends at so many, or at so many bytes of new messages.
_BATCH_REQUESTS = 256
_BATCH_BYTES = 1 << 23


class Rendered(NamedTuple):
    """One request of a run of them."""

    prompt: TextDelta  # From the prompt of the last request that did not fail.
    reply: str  # The text by which its reply lengthens the prompt. Empty if that is not known.


class Renderer:
    """Renders requests with one template, and notes in the ledger each fallback that a request needed."""

    def __init__(self, template: Template, ledger: Ledger, *, preparation: MakePreparation = Preparation) -> None:
        self._template = template
        self._ledger = ledger
        self._traits = TemplateTraits(template)
        self._preparation = preparation(self._traits)
        self._question_prompt = self._traits.try_render([QUESTION])
        # The messages of the present batch, by the id() of the original, which the trace keeps alive.
        self._originals: dict[int, Message] = {}
        self._prepared: dict[int, PreparedMessage] = {}
        self._prepared_bytes = 0

    def with_ledger(self, ledger: Ledger) -> "Renderer":
        """Return a renderer like this one, whose notes go to another ledger."""
        renderer = copy.copy(self)
        renderer._ledger = ledger
        renderer._start_batch()
        return renderer

    def render(self, request: Request) -> str:
        """Return the prompt of a request that is no list of ids. Raises TemplateFailure if no form of it is taken."""
        if request.plain is not None:
            return request.text or ""
        self._start_batch()
        (change,) = self._prompts([request], [self._prepare_request(request)])
        if isinstance(change, TemplateFailure):
            raise change
        return change.added

    def reply(self, request: Request) -> str:
        """Return what the model wrote: the text by which its reply lengthens a prompt. Empty if that is not known."""
        self._start_batch()
        return self._replies([request])[0]

    def render_in_turn(self, requests: Sequence[Request]) -> Iterator[Rendered | TemplateFailure]:
        """Render some chat requests. It is quickest if each goes on from the one before, as in a conversation."""
        done = 0
        while done < len(requests):
            self._start_batch()
            prepared: list[PreparedRequest] = []
            for request in requests[done : done + _BATCH_REQUESTS]:
                prepared.append(self._prepare_request(request))
                if self._prepared_bytes > _BATCH_BYTES:
                    break
            batch = requests[done : done + len(prepared)]
            for prompt, reply in zip(self._prompts(batch, prepared), self._replies(batch), strict=True):
                yield prompt if isinstance(prompt, TemplateFailure) else Rendered(prompt, reply)
            done += len(batch)

    def prompt_endings(self, variables: Variables) -> set[str]:
        """Return the prompts of a first turn and of a later one, whose ends show what comes before the model writes."""
        tools = [TOOL] if self._traits.keeps_tools else None
        first_turn = self._traits.try_render([QUESTION], variables=variables)
        later_turn = self._traits.try_render([QUESTION, ANSWER, QUESTION], tools=tools, variables=variables)
        return {first_turn, later_turn} - {""}

    def prepare(self, message: Message) -> PreparedMessage:
        """Return one of the trace's messages as the template gets it. Each is prepared only once in a batch."""
        if id(message) not in self._prepared:
            self._prepared[id(message)] = self._preparation.message(self.original(message))
        return self._prepared[id(message)]

    def original(self, message: Message) -> Message:
        """Return one of the trace's messages as a dict. Each is loaded only once in a batch."""
        if id(message) not in self._originals:
            self._originals[id(message)] = loaded(message)
            if isinstance(message, StoredMessage):
                self._prepared_bytes += message.size
        return self._originals[id(message)]

    def _start_batch(self) -> None:
        self._originals = {}
        self._prepared = {}
        self._prepared_bytes = 0

    def _prepare_request(self, request: Request) -> PreparedRequest:
        """Return what the template gets for a request, and note the fallbacks that this needs."""
        known = self._prepared  # Looked up here too, which spares a call for each message of a long history.
        messages = [known.get(id(message)) or self.prepare(message) for message in request.messages]
        prepared = self._preparation.request(request, [message for message, _ in messages])
        fallbacks = {fallback for _, fallback in messages if fallback}
        if prepared.fallback:
            fallbacks.add(prepared.fallback)
        for fallback in sorted(fallbacks, key=lambda fallback: fallback.name):
            self._note_fallback(fallback, request)
        return prepared

    def _prompts(
        self, requests: Sequence[Request], prepared: Sequence[PreparedRequest]
    ) -> list[TextDelta | TemplateFailure]:
        """Run the template on a batch. If it fails on some, run it again with those in their second form."""
        calls = [request.call for request in prepared]
        answers = self._template.render_in_turn(calls)
        failed = [index for index, answer in enumerate(answers) if isinstance(answer, TemplateFailure)]
        if not failed:
            return answers
        second_tries = {index: self._preparation.second_try(prepared[index]) for index in failed}
        for index, second_try in second_tries.items():
            calls[index] = second_try.call
        answers = self._template.render_in_turn(calls)
        for index, second_try in second_tries.items():
            if second_try.fallback and not isinstance(answers[index], TemplateFailure):
                self._note_fallback(second_try.fallback, requests[index])
        return answers

    def _replies(self, requests: Sequence[Request]) -> list[str]:
        """Return what the model wrote for each request, by rendering its reply as the answer to a stock question."""
        calls = {
            index: self._preparation.reply(request, QUESTION, self.prepare(request.reply).message)
            for index, request in enumerate(requests)
            if request.reply is not None
        }
        replies = [""] * len(requests)
        text = ""
        for (index, call), answer in zip(
            calls.items(), self._template.render_in_turn(list(calls.values())), strict=True
        ):
            if isinstance(answer, TextDelta):
                text = answer.applied_to(text)
                prompt = self._prompt_before_reply(call)
                if text.startswith(prompt):
                    replies[index] = text[len(prompt) :]
        return replies

    def _prompt_before_reply(self, call: TemplateCall) -> str:
        """Return the prompt of the stock question, under a call's tools and variables."""
        if call.tools is None and not call.variables:
            return self._question_prompt
        return self._traits.try_render([QUESTION], tools=call.tools, variables=call.variables)

    def _note_fallback(self, fallback: str, request: Request) -> None:
        self._ledger.note("request", f"had what the chat template drops or refuses: {fallback}", request.place)
