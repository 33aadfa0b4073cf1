"""Requests to text, with a stated fallback for whatever the model's chat template would drop."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import Ledger
from vocabsmith.traffic.logs.messages import parsed, text_of
from vocabsmith.traffic.logs.model import Message, Request
from vocabsmith.traffic.workload.template import Template, TemplateFailure, Variables

_WORD = "Qzxv"
_ASK: Message = {"role": "user", "content": "Question"}
_ANSWER: Message = {"role": "assistant", "content": "Answer"}
_TOOL = {
    "type": "function",
    "function": {"name": _WORD, "description": "A tool.", "parameters": {"type": "object", "properties": {}}},
}
_FALLBACKS = {
    "tools": "tool definitions, which were written as JSON in <tools> tags in the system message",
    "calls": "tool calls, which were written as JSON in <tool_call> tags",
    "results": "tool results, which were written as user messages in <tool_response> tags",
    "system": "system messages, which were written as user messages",
    "roles": "roles of their own, which were written as system (for developer) or user messages",
    "turns": "several messages in a row of one role, which were joined",
}


def _call(arguments: Any) -> Message:
    call = {"id": "call00001", "type": "function", "function": {"name": "tool", "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


class Renderer:
    """Finds what a template keeps by trying it, and rewrites only the rest."""

    def __init__(self, template: Template, ledger: Ledger) -> None:
        self._template, self._ledger = template, ledger
        self._roles = dict.fromkeys(("system", "user", "assistant", "tool"), True)  # These have probes of their own.
        self._rewritten: dict[int, tuple[Message, str | None]] = {}
        self._plain = plain = self._try([_ASK])
        if "Question" not in plain:
            raise VocabsmithError(
                f"{template.name}: its chat template does not print a question. Give another with --chat-template."
            )
        as_text = json.dumps({"key": _WORD})
        parts = self._try([{"role": "user", "content": [{"type": "text", "text": "Question"}]}])
        self._takes_parts = "Question" in parts and not re.search(r"type\W+text", parts)
        # Engines parse a call's arguments before they render. We do where the template would quote or refuse a string.
        self._takes_strings = as_text in self._try([_ASK, _call(as_text)])
        self._needs_strings = self._takes_strings and _WORD not in self._try([_ASK, _call({"key": _WORD})])
        call = _call(as_text if self._takes_strings else {"key": _WORD})
        self._keeps = {
            "tools": _WORD in self._try([_ASK], [_TOOL]),
            "calls": _WORD in self._try([_ASK, call]),
            "system": _WORD in self._try([{"role": "system", "content": _WORD}, _ASK]),
        }
        result = {"role": "tool", "name": "tool", "tool_call_id": "call00001", "content": "Result"}
        self._keeps["results"] = "Result" in self._try([_ASK, call if self._keeps["calls"] else _ANSWER, result])
        self._needs_content = not self._try([_ASK, {"role": "assistant", "tool_calls": call["tool_calls"]}])

    def _try(self, messages: Sequence[Message], tools: list[Any] | None = None, variables: Variables = None) -> str:
        try:
            return self._template.render(messages, tools, variables)
        except TemplateFailure:
            return ""

    def prompt_endings(self, variables: Variables) -> set[str]:
        """Whole prompts, whose ends show what comes just before the model writes."""
        tools = [_TOOL] if self._keeps["tools"] else None
        return {self._try([_ASK], None, variables), self._try([_ASK, _ANSWER, _ASK], tools, variables)} - {""}

    def render(self, request: Request) -> str:
        if request.text is not None:
            return request.text
        known = self._rewritten
        pairs = [known.get(id(one)) or self._rewrite(one) for one in request.messages]
        messages, tools = [message for message, _ in pairs], request.tools
        used = {fallback for _, fallback in pairs if fallback}
        if tools and not self._keeps["tools"]:
            messages, tools = self._with_tools_written(messages, tools), None
            used.add("tools")
        try:
            text = self._template.render(messages, tools, request.variables)
        except TemplateFailure:
            text = self._template.render(_alternating(messages), tools, request.variables)
            used.add("turns")
        for fallback in sorted(used):
            self._ledger.note(
                "request", f"had what the chat template drops or refuses: {_FALLBACKS[fallback]}", request.place
            )
        return text

    def reply(self, request: Request) -> str:
        """What the model wrote: the text by which its reply lengthens a prompt. Empty if that is not known."""
        if request.reply is None:
            return ""
        reply, _ = self._rewritten.get(id(request.reply)) or self._rewrite(request.reply)
        try:
            text = self._template.render([_ASK, reply], None, request.variables, prompt=False)
        except TemplateFailure:
            return ""
        prompt = self._try([_ASK], None, request.variables) if request.variables else self._plain
        return text[len(prompt) :] if text.startswith(prompt) else ""

    def _rewrite(self, original: Message) -> tuple[Message, str | None]:
        message, fallback, text = dict(original), None, text_of(original)
        calls = message.get("tool_calls", ())
        if not isinstance(message.get("content"), str) and not (
            self._takes_parts if "content" in message else calls and not self._needs_content
        ):
            message["content"] = text
        if thought := next(
            (message[key] for key in ("reasoning_content", "thinking", "reasoning") if key in message), None
        ):
            message = {"thinking": thought, **message, "reasoning_content": thought}
        if calls and not self._keeps["calls"]:
            written = (
                f"<tool_call>\n{_json(_with_arguments(call, parsed)['function'])}\n</tool_call>"
                for call in message.pop("tool_calls")
            )
            message["content"], fallback = "\n".join(filter(None, [text, *written])), "calls"
        elif calls and self._needs_strings:
            message["tool_calls"] = [
                _with_arguments(call, lambda one: one if isinstance(one, str) else _json(one)) for call in calls
            ]
        elif calls and not self._takes_strings:
            message["tool_calls"] = [_with_arguments(call, parsed) for call in calls]
        if message["role"] == "tool" and not self._keeps["results"]:
            message, fallback = {"role": "user", "content": f"<tool_response>\n{text}\n</tool_response>"}, "results"
        if not self._keeps_role(role := message["role"]):
            message, fallback = {"role": "system" if role == "developer" else "user", "content": text}, "roles"
        if message["role"] == "system" and not self._keeps["system"]:
            message, fallback = {"role": "user", "content": text}, "system"
        self._rewritten[id(original)] = message, fallback
        return message, fallback

    def _keeps_role(self, role: str) -> bool:
        if role not in self._roles:
            self._roles[role] = _WORD in self._try([{"role": role, "content": _WORD}, _ASK])
        return self._roles[role]

    def _with_tools_written(self, messages: list[Message], tools: list[Any]) -> list[Message]:
        written = "\n".join(["<tools>", *map(_json, tools), "</tools>"])
        if messages[0]["role"] == "system" or not self._keeps["system"]:
            return [{**messages[0], "content": f"{text_of(messages[0])}\n\n{written}"}, *messages[1:]]
        return [{"role": "system", "content": written}, *messages]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _with_arguments(call: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    return {**call, "function": {**call["function"], "arguments": change(call["function"]["arguments"])}}


def _alternating(messages: Sequence[Message]) -> list[Message]:
    joined: list[Message] = []
    for message in messages:
        if joined and message["role"] == "system":
            message = {"role": "user", "content": text_of(message)}
        if joined and joined[-1]["role"] == message["role"] and "tool_calls" not in joined[-1]:
            message = {**message, "content": f"{text_of(joined.pop())}\n\n{text_of(message)}"}
        joined.append(message)
    return joined
