"""What a chat template prints, drops or refuses. Templates declare none of it, so it is found by trying them."""

import json
import re
from collections.abc import Sequence
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.traffic.logs.model import Message
from vocabsmith.traffic.workload.template import Template, TemplateFailure, Variables

_MARKER = "Qzxv"  # No template prints it of its own accord.
_CALL_ID = "call00001"

QUESTION: Message = {"role": "user", "content": "Question"}
ANSWER: Message = {"role": "assistant", "content": "Answer"}
TOOL = {
    "type": "function",
    "function": {"name": _MARKER, "description": "A tool.", "parameters": {"type": "object", "properties": {}}},
}


class TemplateTraits:
    """The forms of message that one template can print."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self._keeps_role = dict.fromkeys(("system", "user", "assistant", "tool"), True)  # Each has a trait of its own.
        if "Question" not in self.try_render([QUESTION]):
            raise VocabsmithError(
                f"{template.name}: its chat template does not print a question. Give another with --chat-template."
            )

        # Content as a list of parts. A template that expects a string prints the list's repr, with "type" in it.
        in_parts = self.try_render([{"role": "user", "content": [{"type": "text", "text": "Question"}]}])
        self.takes_parts = "Question" in in_parts and not re.search(r"type\W+text", in_parts)

        # A call's arguments as JSON in a string, and as an object.
        as_string = json.dumps({"key": _MARKER})
        string_call, object_call = _tool_call(as_string), _tool_call({"key": _MARKER})
        self.takes_string_arguments = as_string in self.try_render([QUESTION, string_call])
        self.needs_string_arguments = self.takes_string_arguments and not self._prints_marker([QUESTION, object_call])
        call = string_call if self.takes_string_arguments else object_call

        self.keeps_tools = self._prints_marker([QUESTION], tools=[TOOL])
        self.keeps_calls = self._prints_marker([QUESTION, call])
        self.keeps_system = self._prints_marker([{"role": "system", "content": _MARKER}, QUESTION])

        result = {"role": "tool", "name": "tool", "tool_call_id": _CALL_ID, "content": "Result"}
        before_result = call if self.keeps_calls else ANSWER
        self.keeps_results = "Result" in self.try_render([QUESTION, before_result, result])

        # Whether it fails on a message that has calls and no content.
        self.needs_content = not self.try_render([QUESTION, {"role": "assistant", "tool_calls": call["tool_calls"]}])

    def keeps_role(self, role: str) -> bool:
        """Whether it prints a message of an unusual role, such as "developer"."""
        if role not in self._keeps_role:
            self._keeps_role[role] = self._prints_marker([{"role": role, "content": _MARKER}, QUESTION])
        return self._keeps_role[role]

    def try_render(
        self, messages: Sequence[Message], *, tools: list[Any] | None = None, variables: Variables = None
    ) -> str:
        """Return the prompt for these messages, or "" if the template fails on them."""
        try:
            return self._template.render(messages, tools, variables)
        except TemplateFailure:
            return ""

    def _prints_marker(self, messages: Sequence[Message], *, tools: list[Any] | None = None) -> bool:
        return _MARKER in self.try_render(messages, tools=tools)


def _tool_call(arguments: Any) -> Message:
    """Return an assistant's message that makes one call, with these arguments."""
    call = {"id": _CALL_ID, "type": "function", "function": {"name": "tool", "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}
