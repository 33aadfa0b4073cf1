"""What is done to a request's messages before the chat template sees them. An engine's record names its way."""

import json
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from vocabsmith.traffic.logs.messages import parse_embedded_json, text_of
from vocabsmith.traffic.logs.model import Message, Request
from vocabsmith.traffic.workload.template import TemplateCall
from vocabsmith.traffic.workload.template_traits import TemplateTraits

_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")

ToolCall = dict[str, Any]  # In OpenAI's chat format.


class Fallback(StrEnum):
    """What a template drops or refuses, and how it was written instead. Each is the end of a warning."""

    CALLS = "tool calls, which were written as JSON in <tool_call> tags"
    RESULTS = "tool results, which were written as user messages in <tool_response> tags"
    ROLES = "roles of their own, which were written as system (for developer) or user messages"
    SYSTEM = "system messages, which were written as user messages"
    TOOLS = "tool definitions, which were written as JSON in <tools> tags in the system message"
    TURNS = "several messages in a row of one role, which were joined"


class PreparedMessage(NamedTuple):
    """A message as the template gets it."""

    message: Message
    fallback: Fallback | None = None


class PreparedRequest(NamedTuple):
    """All that the template gets for one request."""

    call: TemplateCall
    fallback: Fallback | None = None


class Preparation:
    """The way that engines share. One that differs overrides `message`, `request` or `second_try` in a subclass.

    As engines do, it joins content parts and parses a call's arguments where the template needs that. What the
    template would drop is written in a fallback form, so that it is still counted.
    """

    def __init__(self, traits: TemplateTraits, *, fallbacks: bool = True) -> None:
        self.traits = traits
        self.fallbacks = fallbacks

    def message(self, original: Message) -> PreparedMessage:
        """Return a copy of one message in a form that the template prints. It is called once for each message."""
        traits, text = self.traits, text_of(original)
        message = dict(original)
        if self._needs_text_content(message):
            message["content"] = text
        message = _with_reasoning_under_both_keys(message)

        fallback = None
        if message.get("tool_calls"):
            if not traits.keeps_calls:
                message["content"] = _with_calls_written(text, message.pop("tool_calls"))
                fallback = Fallback.CALLS
            elif traits.needs_string_arguments:
                message["tool_calls"] = [_with_arguments(call, _as_string) for call in message["tool_calls"]]
            elif not traits.takes_string_arguments:
                message["tool_calls"] = [_with_arguments(call, parse_embedded_json) for call in message["tool_calls"]]

        if message["role"] == "tool" and not traits.keeps_results:
            message = {"role": "user", "content": f"<tool_response>\n{text}\n</tool_response>"}
            fallback = Fallback.RESULTS
        if not traits.keeps_role(message["role"]):
            message = {"role": "system" if message["role"] == "developer" else "user", "content": text}
            fallback = Fallback.ROLES
        if message["role"] == "system" and not traits.keeps_system:
            message = {"role": "user", "content": text}
            fallback = Fallback.SYSTEM
        return PreparedMessage(message, fallback)

    def request(self, request: Request, messages: list[Message]) -> PreparedRequest:
        """Return what the template gets for a request, given its prepared messages, which must not be changed."""
        if request.tools and not self.traits.keeps_tools:
            messages = self._with_tools_written(messages, request.tools)
            return PreparedRequest(TemplateCall(messages, None, request.variables), Fallback.TOOLS)
        return PreparedRequest(TemplateCall(messages, request.tools, request.variables))

    def reply(self, request: Request, question: Message, reply: Message) -> TemplateCall:
        """Return the call that prints a request's prepared reply as the answer to a stock question."""
        return TemplateCall([question, reply], None, request.variables, add_generation_prompt=False)

    def second_try(self, refused: PreparedRequest) -> PreparedRequest:
        """Return another form of a request that the template failed on. Many insist that the roles alternate."""
        return PreparedRequest(refused.call._replace(messages=_alternating(refused.call.messages)), Fallback.TURNS)

    def _needs_text_content(self, message: Message) -> bool:
        """Whether the content is in parts, or is missing, and the template cannot take it so."""
        if "content" not in message:
            return self.traits.needs_content or not message.get("tool_calls")
        return not isinstance(message["content"], str) and not self.traits.takes_parts

    def _with_tools_written(self, messages: list[Message], tools: list[Any]) -> list[Message]:
        """Write the tools at the end of the system message, or of the first if the template drops that role."""
        written = "\n".join(["<tools>", *map(_to_json, tools), "</tools>"])
        first = messages[0]
        if first["role"] == "system" or not self.traits.keeps_system:
            return [{**first, "content": f"{text_of(first)}\n\n{written}"}, *messages[1:]]
        return [{"role": "system", "content": written}, *messages]


MakePreparation = Callable[[TemplateTraits], Preparation]


def _with_reasoning_under_both_keys(message: dict[str, Any]) -> dict[str, Any]:
    """Return the message with any reasoning as `thinking` and as `reasoning_content`. Templates look for either."""
    reasoning = next((message[key] for key in _REASONING_KEYS if key in message), None)
    if not reasoning:
        return message
    return {"thinking": reasoning, **message, "reasoning_content": reasoning}


def _with_calls_written(text: str, calls: Sequence[ToolCall]) -> str:
    """Return a message's text, followed by each of its calls as JSON in tags."""
    lines = [text] if text else []
    for call in calls:
        function = _with_arguments(call, parse_embedded_json)["function"]
        lines.append(f"<tool_call>\n{_to_json(function)}\n</tool_call>")
    return "\n".join(lines)


def _with_arguments(call: ToolCall, convert: Callable[[Any], Any]) -> ToolCall:
    """Return a copy of a call whose arguments have gone through `convert`."""
    function = call["function"]
    return {**call, "function": {**function, "arguments": convert(function["arguments"])}}


def _as_string(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else _to_json(arguments)


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Join neighbours of one role. A system message that is not the first becomes a user's."""
    joined: list[Message] = []
    for message in messages:
        if joined and message["role"] == "system":
            message = {"role": "user", "content": text_of(message)}
        if joined and joined[-1]["role"] == message["role"] and "tool_calls" not in joined[-1]:
            previous = joined.pop()
            message = {**message, "content": f"{text_of(previous)}\n\n{text_of(message)}"}
        joined.append(message)
    return joined
