"""A logged conversation as a script: the users' and the tools' messages stand, and the model speaks its own part."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from vocabsmith.engines.chat_client import ChatAnswer
from vocabsmith.traffic.logs.messages import json_text, text_of
from vocabsmith.traffic.logs.model import ANTHROPIC, Message, Request
from vocabsmith.traffic.logs.pool import loaded
from vocabsmith.traffic.workload.preparation import REASONING_KEYS
from vocabsmith.traffic.workload.prompts import SentRequest


@dataclass(frozen=True)
class ChatTurn:
    """One request of a script."""

    number: int  # Among all the requests that are sent.
    logged: Request  # Its messages are plain dicts, in the form that is sent.
    replies: dict[int, int]  # By the place of a message that is the reply to an earlier turn: that turn's number.

    def request(self, answers: dict[int, ChatAnswer]) -> Request:
        """Return the request with the server's `answers`, by turn, in the place of the logged replies."""
        messages = list(self.logged.messages)
        for place, number in self.replies.items():
            messages[place] = _as_message(answers[number], messages[place])
        return replace(self.logged, history=messages)

    def last_reply(self) -> tuple[int, Message] | None:
        """Return the number of the latest turn whose reply this one goes on from, and the reply that was logged."""
        if not self.replies:
            return None
        place = max(self.replies)
        return self.replies[place], self.logged.history[place]


def can_be_sent(request: Request) -> bool:
    """Return whether a request has messages, and asks for a new reply to them."""
    return request.length > 0 and request.opens_a_turn and request.history[request.length - 1]["role"] != "assistant"


def in_lanes(requests: Sequence[SentRequest], *, concurrency: int) -> list[list[ChatTurn]]:
    """Deal the conversations out in turn to so many lanes. A lane sends its turns one after another."""
    numbers_of: dict[int, list[int]] = {}  # By conversation.
    for number, request in enumerate(requests):
        numbers_of.setdefault(request.conversation, []).append(number)
    lanes: list[list[ChatTurn]] = [[] for _ in range(min(concurrency, len(numbers_of)))]
    for position, numbers in enumerate(numbers_of.values()):
        lanes[position % len(lanes)] += _script({number: requests[number].source for number in numbers})
    return lanes


def body_of(request: Request, *, reply_tokens: int) -> dict[str, Any]:
    """Return a request as the chat endpoint takes it. It asks for the likeliest reply, so that trials are alike."""
    body = {**(request.settings or {}), "messages": request.messages, "max_tokens": reply_tokens, "temperature": 0}
    if request.tools:
        body["tools"] = request.tools
    if request.variables:
        body["chat_template_kwargs"] = dict(request.variables)
    return body


def keeps_logged_calls(answer: ChatAnswer, logged: Message) -> bool:
    """Return whether a reply must go back with the logged tool calls, so that each logged result has its call."""
    return len(logged.get("tool_calls", ())) not in (0, len(answer.calls))


def _script(requests: dict[int, Request]) -> list[ChatTurn]:
    """Return the turns of one conversation, given its requests by number."""
    sendable: dict[int, Message] = {}  # By the id() of the trace's message.
    turns: list[ChatTurn] = []
    for number, request in requests.items():
        for message in request.messages:
            if id(message) not in sendable:
                sendable[id(message)] = _sendable(message)
        replies = {}
        for earlier in turns:
            if _holds_reply_to(request, requests[earlier.number]):
                replies[earlier.logged.length] = earlier.number
        logged = replace(
            request,
            history=[sendable[id(message)] for message in request.messages],
            settings=None if request.api == ANTHROPIC else request.settings,  # They are not in OpenAI's form.
            api=None,
        )
        turns.append(ChatTurn(number, logged, replies))
    return turns


def _holds_reply_to(request: Request, earlier: Request) -> bool:
    """Return whether a request has, just after as many messages as an earlier one had, the reply to that one.

    It is known by the messages before it, or by itself if those were rewritten. Equal messages are one object.
    """
    if request.length <= earlier.length or request.history[earlier.length]["role"] != "assistant":
        return False
    return request.history[earlier.length] is earlier.reply or all(map(operator.is_, earlier.messages, request.history))


def _sendable(logged: Message) -> Message:
    """Return a message of the trace in the strict form of OpenAI's API, where what a tool takes and gives is text."""
    message = loaded(logged)
    if not isinstance(message.get("content"), list):
        message["content"] = text_of(message)
    for call in message.get("tool_calls", ()):
        if not isinstance(call["function"]["arguments"], str):
            call["function"]["arguments"] = json_text(call["function"]["arguments"])
    return message


def _as_message(answer: ChatAnswer, logged: Message) -> Message:
    """Return a reply as the logged client would send it back: with its reasoning only if the logged one has its own."""
    message = {key: value for key, value in logged.items() if key not in REASONING_KEYS or answer.reasoning}
    message["content"] = answer.content
    for key in REASONING_KEYS:
        if key in message:
            message[key] = answer.reasoning
    if answer.calls and not keeps_logged_calls(answer, logged):
        # The logged results name their calls by the logged ids.
        calls = logged.get("tool_calls") or [{"id": f"call_{index}", "type": "function"} for index in answer.calls]
        functions = answer.calls.values()
        message["tool_calls"] = [{**call, "function": made} for call, made in zip(calls, functions, strict=True)]
    return message
