"""What SGLang's chat endpoint does to a request before the chat template sees it, as of 1.0.1."""

from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.entries import nested_value
from vocabsmith.traffic.logs.model import ANTHROPIC, Message, Request
from vocabsmith.traffic.logs.pool import loaded
from vocabsmith.traffic.workload.preparation import (
    LastResult,
    Preparation,
    parsed_arguments,
    reasoning_of,
    texts_of,
)
from vocabsmith.traffic.workload.template import TemplateCall
from vocabsmith.traffic.workload.template_traits import TemplateTraits

_FUNCTION_KEYS = ("description", "name", "parameters")  # One that is missing is added at the end, as null.
_OPTIONAL_FUNCTION_KEYS = ("strict", "defer_loading")


class SglangPreparation(Preparation):
    """Joins parts with a space, shows only the tools that `tool_choice` allows, and takes no `documents`."""

    def __init__(self, traits: TemplateTraits, *, fallbacks: bool = True) -> None:
        from vocabsmith.engines.content_format import sglang_keeps_parts  # It imports Jinja, as --help need not.

        super().__init__(traits, fallbacks=fallbacks)
        self._keeps_parts = sglang_keeps_parts(traits.source)
        self._dumped_tools = LastResult(_dumped_tools)
        self._anthropic_opening = LastResult(self._anthropic_system_message)

    def normalized(self, original: Message) -> Message:
        role = original["role"]
        message: dict[str, Any] = {"role": role, "content": " ".join(texts_of(original))}
        has_kept_parts = self._keeps_parts and isinstance(original.get("content"), list)
        if has_kept_parts and role != "tool":
            message["content"] = original["content"]
        if role == "user":
            return message
        message |= {key: original[key] for key in ("tool_call_id", "name") if key in original}
        if (reasoning := reasoning_of(original)) is not None:
            message["reasoning_content"] = reasoning
        if original.get("tool_calls"):
            message["tool_calls"] = [_dumped_call(call) for call in original["tool_calls"]]
        if has_kept_parts:
            message["content"] = message.pop("content")  # It is then the last key, as `tojson` shows.
        return message

    def tools(self, request: Request) -> list[Any] | None:
        choice = (request.settings or {}).get("tool_choice")
        if not request.tools or "none" in (choice, nested_value(choice, "type")):
            return None
        # OpenAI has the chosen tool's name under `function`, and Anthropic at the top.
        chosen = nested_value(choice, "function", "name") or nested_value(choice, "name")
        return self._dumped_tools(request.tools, chosen) or None

    def variables(self, request: Request) -> dict[str, Any]:
        effort = (request.settings or {}).get("reasoning_effort")
        if effort is None:
            return dict(request.variables or {})
        thinks = effort != "none"
        return {"reasoning_effort": effort, "thinking": thinks, "enable_thinking": thinks, **(request.variables or {})}

    def call(self, request: Request, messages: list[Message]) -> TemplateCall:
        """There is always a generation prompt. A last reply follows it if it is continued, or else is the user's."""
        if request.api == ANTHROPIC and request.history[0]["role"] == "system":
            messages = [self._anthropic_opening(request.history[0]), *messages[1:]]
        last, prefill = messages[-1], ""
        if last["role"] == "assistant" and isinstance(last["content"], str):
            if (request.settings or {}).get("continue_final_message"):
                messages, prefill = messages[:-1], last["content"]
            elif "reasoning_content" not in last:
                messages = [*messages[:-1], {"role": "user", "content": last["content"]}]
        return TemplateCall(messages, self.tools(request), self.variables(request), prefill=prefill)

    def _anthropic_system_message(self, original: Message) -> Message:
        """Return the system message as `/v1/messages` makes it: its blocks, a line each."""
        return self.message({"role": "system", "content": "\n".join(filter(None, texts_of(loaded(original))))}).message


def _dumped_call(call: Message) -> Message:
    function = {"name": call["function"]["name"], "arguments": parsed_arguments(call)}
    return {"id": call.get("id"), "index": None, "type": "function", "function": function}


def _dumped_tools(tools: list[Any], chosen: Any) -> list[Any]:
    """Return the tools, or just the one that is chosen, as SGLang's model of them is dumped."""
    return [_dumped_tool(tool) for tool in tools if chosen in (None, nested_value(tool, "function", "name"))]


def _dumped_tool(tool: Message) -> Message:
    """Return a tool without the keys that SGLang does not know. Those of its function keep the client's order."""
    given = tool.get("function")
    if not isinstance(given, Mapping):
        return tool
    deferral = {} if tool.get("defer_loading") is None else {"defer_loading": tool["defer_loading"]}
    function = {
        key: value
        for key, value in given.items()
        if key in _FUNCTION_KEYS or (key in _OPTIONAL_FUNCTION_KEYS and value is not None)
    }
    for key, value in (dict.fromkeys(_FUNCTION_KEYS) | deferral).items():
        function.setdefault(key, value)
    return {"type": "function", "function": function, **deferral}
