"""What a chat template prints, drops or refuses. Templates declare none of it, so it is found by trying them."""

import functools
import itertools
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.traffic.logs.model import Message
from vocabsmith.traffic.workload.template import Template, TemplateFailure, Variables

# No template prints these of its own accord.
_MARKER = "Qzxv"
_TOOL_NAME = "Vxzq"

_CALL_ID = "call00001"  # Mistral's templates insist on nine letters and digits.
_USUAL_ROLES = ("system", "user", "assistant", "tool")
_PRINTED_PART = re.compile(r"type\W+text\W+text\W+" + _MARKER)  # A list of parts, as Python or JSON spells it.
_KEPT_PROBES = 256

QUESTION: Message = {"role": "user", "content": "Question"}
ANSWER: Message = {"role": "assistant", "content": "Answer"}
_INSTRUCTION: Message = {"role": "system", "content": "Instruction"}
TOOL = {
    "type": "function",
    "function": {
        "name": _TOOL_NAME,
        "description": f"The tool {_TOOL_NAME}.",
        "parameters": {
            "type": "object",
            "properties": {"key": {"type": "string", "description": "A key."}},
            "required": ["key"],
        },
    },
}


class ContentForms(NamedTuple):
    """What a template makes of one role's content."""

    takes_string: bool
    takes_parts: bool  # It prints the text of each part.
    prints_parts: bool  # It takes them, or it prints the list itself, brackets and all.


class _Frame(NamedTuple):
    """What a template needs before it prints any question."""

    needs_system: bool = False
    needs_parts: bool = False


def as_parts(text: str) -> list[dict[str, str]]:
    """Return a text as content in parts."""
    return [{"type": "text", "text": text}]


class TemplateTraits:
    """The forms of message that a chat template can print, in a request that has tools.

    A request without tools may go to another template, or take another path through this one: see `without_tools`.
    """

    def __init__(self, template: Template, *, has_tools: bool = True) -> None:
        self._template = template
        self._prompts: dict[str, str] = {}
        self._content_forms: dict[str, ContentForms] = {}

        self._tools: list[Any] | None = [TOOL] if has_tools else None
        frame = self._find_frame()
        self.keeps_tools = frame is not None and self._prints_tool(frame)
        if has_tools and not self.keeps_tools:  # The tools will be written out, so the template gets none.
            self._tools = None
            frame = self._find_frame()
        self._frame = frame or _Frame()
        self.source = template.source_for(has_tools=self._tools is not None)

        # A template that fails on every probe may need a variable that the requests have. They will show it.
        self.is_known = frame is not None
        if has_tools and not self.is_known:
            self._refuse_unless_it_lacks_a_variable()
            self.keeps_tools = True

        arguments = {"key": _MARKER}
        with_object = self._prompts_with_call(arguments)
        takes_object = _MARKER in with_object
        self.reads_arguments = takes_object and repr(arguments) not in with_object  # It does more than print them.
        self.needs_string_arguments = not takes_object and _MARKER in self._prompts_with_call(json.dumps(arguments))
        self.keeps_calls = takes_object or self.needs_string_arguments or not self.is_known

    @functools.cached_property
    def without_tools(self) -> "TemplateTraits | None":
        """The traits in a request that has no tools, or None if they are these."""
        if self._tools is None:
            return None
        other = TemplateTraits(self._template, has_tools=False)
        if not other.is_known or other._summary() == self._summary():
            return None
        return other

    def content_forms(self, role: str) -> ContentForms:
        """Return the forms in which it prints the content of a role, which may be an unusual one."""
        if not self.is_known:
            return ContentForms(takes_string=True, takes_parts=False, prints_parts=True)
        if role not in self._content_forms:
            with_parts = self._prompt_with(role, as_parts(_MARKER))
            self._content_forms[role] = ContentForms(
                takes_string=_MARKER in self._prompt_with(role, _MARKER),
                takes_parts=_MARKER in with_parts and not _PRINTED_PART.search(with_parts),
                prints_parts=_MARKER in with_parts,
            )
        return self._content_forms[role]

    def keeps_role(self, role: str) -> bool:
        """Whether it prints a message of this role, in one form or another."""
        forms = self.content_forms(role)
        return forms.takes_string or forms.takes_parts

    def needs_parts(self, role: str) -> bool:
        """Whether it prints the content of this role only if that is in parts."""
        forms = self.content_forms(role)
        return forms.takes_parts and not forms.takes_string

    def stock(self, messages: Sequence[Message]) -> list[Message]:
        """Return messages of our own, such as QUESTION, in a form that the template prints."""
        if self._frame.needs_system and messages[0]["role"] != "system":
            messages = [_INSTRUCTION, *messages]
        return [_in_parts(message) if self.needs_parts(message["role"]) else message for message in messages]

    def try_render(
        self, messages: Sequence[Message], *, tools: list[Any] | None = None, variables: Variables = None
    ) -> str:
        """Return the prompt for messages of our own, or "" if the template fails on them. Asking again is cheap."""
        traits = self if tools else self.without_tools or self
        return self._prompt(traits.stock(messages), tools, variables)

    def _summary(self) -> tuple[Any, ...]:
        """Return all that decides how a message is prepared."""
        forms = [self.content_forms(role) for role in _USUAL_ROLES]
        return self.source, self._frame, self.keeps_calls, self.reads_arguments, self.needs_string_arguments, forms

    def _find_frame(self) -> _Frame | None:
        """Return the least that makes the template print a question, or None if nothing does."""
        for frame in itertools.starmap(_Frame, itertools.product((False, True), repeat=2)):
            if QUESTION["content"] in self._prompt(_framed([QUESTION], frame), self._tools):
                return frame
        return None

    def _prints_tool(self, frame: _Frame) -> bool:
        return _TOOL_NAME in self._prompt(_framed([QUESTION], frame), self._tools)

    def _refuse_unless_it_lacks_a_variable(self) -> None:
        """Raise an error for a template that has printed no question, unless a request's variables might mend that."""
        from vocabsmith.traffic.workload.template_runner import variables_of_requests

        problem = "does not print a question"
        try:
            self._template.render([QUESTION], None)
        except TemplateFailure as failure:
            if variables_of_requests(self.source):
                return
            problem += f" ({failure})"
        raise VocabsmithError(f"{self._template.name}: its chat template {problem}. Give another with --chat-template.")

    def _prompts_with_call(self, arguments: Any) -> str:
        """Return the prompts of a call before and after its result, joined. Some templates show it in only one."""
        call = _tool_call(arguments)
        conversations = ([QUESTION, call], [QUESTION, call, _tool_result("Result")])
        return "".join(self._prompt(_framed(messages, self._frame), self._tools) for messages in conversations)

    def _prompt_with(self, role: str, content: Any) -> str:
        """Return the prompt of the shortest conversation in which a message of this role has its usual place."""
        message = {"role": role, "content": content}
        question = _framed([QUESTION], self._frame)
        if role == "system":
            messages = [message, question[-1]]
        elif role == "user":
            messages = [*question[:-1], message]
        elif role == "assistant":
            messages = [*question, message, question[-1]]
        elif role == "tool":
            call = _tool_call("{}" if self.needs_string_arguments else {"key": "Value"})
            messages = [*_framed([QUESTION, call if self.keeps_calls else ANSWER], self._frame), _tool_result(content)]
        else:
            messages = [*question[:-1], message, question[-1]]
        return self._prompt(messages, self._tools)

    def _prompt(self, messages: Sequence[Message], tools: list[Any] | None, variables: Variables = None) -> str:
        """Return the prompt for just these messages, or "" if the template fails on them."""
        key = repr((messages, tools, variables))
        if key not in self._prompts:
            if len(self._prompts) >= _KEPT_PROBES:
                self._prompts.clear()
            try:
                self._prompts[key] = self._template.render(messages, tools, variables)
            except TemplateFailure:
                self._prompts[key] = ""
        return self._prompts[key]


def _framed(messages: Sequence[Message], frame: _Frame) -> list[Message]:
    if frame.needs_system:
        messages = [_INSTRUCTION, *messages]
    return [_in_parts(message) if frame.needs_parts else message for message in messages]


def _in_parts(message: Message) -> Message:
    return {**message, "content": as_parts(message["content"])}


def _tool_call(arguments: Any) -> Message:
    """Return an assistant's message that calls TOOL with these arguments."""
    call = {"id": _CALL_ID, "type": "function", "function": {"name": _TOOL_NAME, "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def _tool_result(content: Any) -> Message:
    return {"role": "tool", "name": _TOOL_NAME, "tool_call_id": _CALL_ID, "content": content}
