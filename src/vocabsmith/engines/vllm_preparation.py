"""What vLLM's chat endpoints do to a request before the chat template sees it, as of 0.35 with its default flags."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import ANTHROPIC, Message, Request
from vocabsmith.traffic.logs.pool import loaded
from vocabsmith.traffic.workload.preparation import LastResult, Preparation, parsed_arguments, reasoning_of, texts_of
from vocabsmith.traffic.workload.template import Template, TemplateCall, TemplateFailure
from vocabsmith.traffic.workload.template_traits import QUESTION, TemplateTraits

# Claude Code opens its system prompt with this line, which has a new hash in every request.
_BILLING_HEADER = "x-anthropic-billing-header"
_UNSET = (None, "auto")  # A template variable with such a value is not passed on.

# What transformers gives a template, and plain Jinja does not.
_UNDEFINE = "{% set tools = nothing %}{% set documents = nothing %}{% set strftime_now = nothing %}"
_GENERATION_TAG = re.compile(r"{%-?\s*generation\b")


class VllmPreparation(Preparation):
    """Rebuilds each message and tool from the keys that vLLM knows, in its order, which `tojson` prints."""

    def __init__(self, traits: TemplateTraits, *, fallbacks: bool = True) -> None:
        from vocabsmith.engines.content_format import vllm_gives_parts  # It imports Jinja, which --help can do without.

        super().__init__(traits, fallbacks=fallbacks)
        self._gives_parts = vllm_gives_parts(traits.source)
        self._knows_developer = '"developer"' in traits.source or "'developer'" in traits.source
        self._has_renamed_developer = False
        self._dumped_tools = LastResult(_dumped_tools)
        self._merged_system = LastResult(self._merge_system_messages)
        self._anthropic_opening = LastResult(self._anthropic_system_message)

    def normalized(self, original: Message) -> Message:
        role, texts = original["role"], texts_of(original)
        if role == "system":
            texts = _without_billing_line(texts)
        message: dict[str, Any] = {"role": role}
        if not self._gives_parts:
            message["content"] = "\n".join(filter(None, texts))
        elif role == "tool":
            message["content"] = "\n".join(texts)
        else:
            message["content"] = [{"type": "text", "text": text} for text in texts]

        if role == "assistant":
            if original.get("tool_calls"):
                message["tool_calls"] = [_validated_call(call) for call in original["tool_calls"]]
            if (reasoning := original.get("reasoning", reasoning_of(original))) is not None:
                message["reasoning"] = message["reasoning_content"] = reasoning
        if role == "tool" and "tool_call_id" in original:
            message["tool_call_id"] = original["tool_call_id"]
        if "name" in original:
            message["name"] = original["name"]
        if role == "developer" and not self._knows_developer:
            message["role"] = "system"
            self._has_renamed_developer = True
        return message

    def tools(self, request: Request) -> list[Any] | None:
        as_variable = (request.variables or {}).get("tools")
        if isinstance(as_variable, list):  # It takes the place of the request's own, just as it is.
            return as_variable
        return self._dumped_tools(request.tools, request.api == ANTHROPIC) if request.tools else None

    def variables(self, request: Request) -> dict[str, Any]:
        variables = super().variables(request)
        effort = (request.settings or {}).get("reasoning_effort")
        if effort is not None:
            variables.setdefault("enable_thinking", effort != "none")
        return {name: value for name, value in variables.items() if value not in _UNSET}

    def call(self, request: Request, messages: list[Message]) -> TemplateCall:
        if request.api == ANTHROPIC:
            messages = self._with_anthropic_system(request, messages)
        if self._has_renamed_developer:  # Most logs have no such message, and are not searched for one.
            messages = self._with_system_first(request, messages)
        return super().call(request, messages)

    def _with_system_first(self, request: Request, messages: list[Message]) -> list[Message]:
        """If the request had a developer's message, merge all its system messages into one that comes first."""
        system = [message for message in messages if message["role"] == "system"]
        if not system or (len(system) == 1 and messages[0] is system[0]):
            return messages
        if not any(original["role"] == "developer" for original in request.messages):
            return messages
        return [self._merged_system(*system), *(message for message in messages if message["role"] != "system")]

    def _merge_system_messages(self, *messages: Message) -> Message:
        text = "\n\n".join(filter(None, map(text_of, messages)))
        return self.in_printed_form({"role": "system", "content": text}).message

    def _with_anthropic_system(self, request: Request, messages: list[Message]) -> list[Message]:
        """Prepare the system messages as `/v1/messages` does. Later ones join the first if the template insists."""
        originals = request.messages
        places = [index for index, original in enumerate(originals) if original["role"] == "system"]
        if not places:
            return messages
        if places == [0]:
            return [*self._anthropic_opening(originals[0]), *messages[1:]]
        if not self._takes_later_system:
            others = [
                message for message, original in zip(messages, originals, strict=True) if original["role"] != "system"
            ]
            return [*self._anthropic_opening(*(originals[index] for index in places)), *others]
        messages = list(messages)
        for index in reversed(places):
            prepare = self._anthropic_system_message if index else self._anthropic_opening
            messages[index : index + 1] = prepare(originals[index])
        return messages

    def _anthropic_system_message(self, *originals: Message) -> list[Message]:
        """Return one message with the blocks of these, and nothing between them. With no text, there is no message."""
        text = "".join(block for original in originals for block in _blocks_without_billing(loaded(original)))
        return [self.message({"role": "system", "content": text}).message] if text else []

    @functools.cached_property
    def _takes_later_system(self) -> bool:
        """Whether the template passes vLLM's trial. That gives it only messages, so one may fail for want of more."""
        if _GENERATION_TAG.search(self.traits.source):
            return False
        bare = Template("the tokenizer", {"default": _UNDEFINE + self.traits.source}, {})
        try:
            bare.render([{"role": "system", "content": "Instruction"}, QUESTION] * 2, None, prompt=False)
        except TemplateFailure:
            return False
        return True


def _without_billing_line(texts: list[str]) -> list[str]:
    """Take the header's line from each text that starts with it. A text that has no more is dropped."""
    kept = []
    for text in texts:
        if not text.startswith(_BILLING_HEADER):
            kept.append(text)
        elif rest := text.partition("\n")[2]:
            kept.append(rest)
    return kept


def _blocks_without_billing(system: Message) -> list[str]:
    """Drop each block that starts with the header. A prompt in one string loses only the header's line."""
    if isinstance(system.get("content"), list):
        return [block for block in texts_of(system) if not block.startswith(_BILLING_HEADER)]
    return _without_billing_line(texts_of(system))


def _validated_call(call: Message) -> Message:
    """Return a tool call with its keys in the order of OpenAI's own type, which vLLM validates it against."""
    function = {"arguments": parsed_arguments(call), "name": call["function"]["name"]}
    if "id" not in call:
        return {"function": function, "type": "function"}
    return {"id": call["id"], "function": function, "type": "function"}


def _dumped_tools(tools: list[Any], is_anthropic: bool) -> list[Any]:
    return [_dumped_tool(tool, is_anthropic=is_anthropic) for tool in tools]


def _dumped_tool(tool: Message, *, is_anthropic: bool) -> Message:
    """Return a tool as vLLM's model of it is dumped: a missing description is null, and an unknown key is gone."""
    given = tool.get("function")
    if not isinstance(given, Mapping) or "name" not in given:  # vLLM would refuse it, so it has no form of its own.
        return tool
    function = {key: given.get(key) for key in ("name", "description", "parameters")}
    if is_anthropic and isinstance(function["parameters"], Mapping) and "type" not in function["parameters"]:
        function["parameters"] = {**function["parameters"], "type": "object"}
    deferral = {} if tool.get("defer_loading") is None else {"defer_loading": tool["defer_loading"]}
    optional = {"strict": given.get("strict"), "defer_loading": given.get("defer_loading", tool.get("defer_loading"))}
    function |= {key: value for key, value in optional.items() if value is not None}
    return {"type": "function", "function": function, **deferral}
