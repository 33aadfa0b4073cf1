"""Follow the lines of a Codex session as Codex does, to find the prompt of each call."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.agent_sessions import LOST_PAST, SUMMARISED, Thread, is_copy, note_lack
from vocabsmith.traffic.logs.formats.chat_shapes import (
    RawMessage,
    label_in,
    note_left_out,
    objects_in,
    stored_messages,
    stored_tools,
    string_in,
)
from vocabsmith.traffic.logs.formats.responses_items import chat_messages, chat_tools, is_from_model, joined_replies
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import LoggedUsage, Message, Request
from vocabsmith.traffic.logs.usage import token_count

# What Codex itself says in the user's name: "<environment_context>...", or the text of an AGENTS.md.
_CONTEXT_TEXT = re.compile(r"<[a-z_]+>|# AGENTS\.md instructions")
_TURN_ENDS = ("task_complete", "turn_complete", "turn_aborted", "error")
_BYTES_A_TOKEN = 4  # As Codex guesses when it cuts a tool's output.
_LONG_OUTPUT = "over the session's `truncation_policy`, counted whole, though Codex may have sent it cut short"


@dataclass
class _OpenReply:
    """A reply whose items are still coming."""

    request: Request  # Without its prompt.
    is_inherited: bool  # A subagent's file starts with some of its parent's lines.
    pieces: list[RawMessage] = field(default_factory=list)


class Rollout:
    """The state of a session, line by line. `finish` gives its calls."""

    def __init__(self, entry: LogEntry) -> None:
        self._entry = entry
        self._next = replace(entry.request, usage=None)  # The next call, as far as it is known.
        self._thread = Thread.of()
        self._system: list[Message] = []
        self._has_base_instructions = False
        self._early_instructions = ""
        self._origin: str | None = None  # The id of the session that this one was forked from, or else its own.
        self._first_own_ordinal = 0
        self._output_limit: int | None = None  # In bytes.

        self._reply: _OpenReply | None = None
        self._turn_starts: list[int] = []  # Where each of the user's own messages stands in the thread.
        self._is_waiting = False  # Whether Codex has sent the thread, and the log has no reply to it yet.
        self._calls: list[Request] = []
        self._reply_count = 0  # With those that were copies.

        self._uncounted: Request | None = None  # The latest call, if its usage is still to come.
        self._early_usage: LoggedUsage | None = None  # Some versions write it before the reply's items.
        self._last_usage: LoggedUsage | None = None

    def add(self, line: LogEntry, line_type: Any, payload: Mapping[str, Any]) -> None:
        """Take in one line."""
        if line_type == "response_item":
            self._add_item(line, payload)
        elif line_type == "session_meta":
            self._add_header(line, payload)
        elif line_type == "turn_context":
            self._add_turn_context(payload)
        elif line_type == "compacted":
            self._compact(line, payload)
        elif line_type == "token_usage_record":
            self._add_usage(payload.get("usage"))
        elif line_type == "inter_agent_communication":
            self._add_item(line, {"role": "user", "content": payload.get("content")})
        elif line_type == "event_msg":
            self._add_event(payload)

    def finish(self) -> list[Request]:
        """Return the session's own calls, with a last one that got no reply."""
        self._end_reply()
        if self._is_waiting:
            self._keep(self._thread.call(self._next, [])[0])
        if self._calls:
            note_lack(self._entry, system_prompt=not self._has_base_instructions, tools=True)
        return self._calls

    def _add_header(self, line: LogEntry, header: Mapping[str, Any]) -> None:
        if self._thread.length > len(self._system):  # Codex writes it again when, say, the git branch changes.
            return
        is_first = self._origin is None
        self._origin = label_in(header.get("forked_from_id")) or label_in(header.get("id")) or line.request.place
        if not is_first:  # The parent's, in a fork.
            return
        self._first_own_ordinal = token_count(header.get("subagent_history_start_ordinal")) or 0
        if header.get("history_base"):
            line.note("session", LOST_PAST)
        instructions = header.get("base_instructions")
        if isinstance(instructions, Mapping):
            instructions = instructions.get("text")
        if string_in(instructions, "base_instructions"):
            self._system = line.read_message({"role": "system", "content": instructions})
            self._thread = Thread.of(self._system)
            self._has_base_instructions = True
        else:
            self._early_instructions = string_in(header.get("instructions"), "instructions").strip()
        tools = _with_parameters(header.get("dynamic_tools"))
        self._next.tools = stored_tools(line, chat_tools(tools, functools.partial(note_left_out, line)))

    def _add_turn_context(self, context: Mapping[str, Any]) -> None:
        self._end_reply()
        self._next.model = label_in(context.get("model")) or self._next.model
        effort = label_in(context.get("effort"))
        self._next.settings = self._entry.intern({"reasoning_effort": effort}) if effort else None
        self._output_limit = token_count(nested_value(context, "truncation_policy", "limit"))
        if self._output_limit and context["truncation_policy"].get("mode") == "tokens":
            self._output_limit *= _BYTES_A_TOKEN

    def _add_event(self, event: Mapping[str, Any]) -> None:
        """Take in an event. Those that have text only repeat an item, for the screen."""
        event_type = event.get("type")
        if event_type == "token_count":
            self._add_usage(nested_value(event, "info", "last_token_usage"))
        elif event_type in _TURN_ENDS:
            self._end_reply()
            self._is_waiting = False
        elif event_type == "thread_rolled_back":
            self._end_reply()
            self._is_waiting = False
            kept = max(len(self._turn_starts) - (token_count(event.get("num_turns")) or 0), 0)
            if kept < len(self._turn_starts):
                self._thread = Thread(self._thread.shared, self._turn_starts[kept])
                del self._turn_starts[kept:]

    def _add_item(self, line: LogEntry, item: Mapping[str, Any]) -> None:
        messages = _item_messages(line, [item])
        if is_from_model(item):
            stored_messages(line, messages)  # So that an error names this line.
            if self._reply is None:
                is_inherited = (token_count(line.outer.get("ordinal")) or 0) < self._first_own_ordinal
                self._reply = _OpenReply(replace(self._next, place=line.request.place), is_inherited)
            self._reply.pieces += messages
            return
        if not messages:
            return
        self._end_reply()
        self._append(line, messages)
        if line.request.time is not None:  # A call is sent as soon as its prompt is whole.
            self._next.time = line.request.time
        self._next.place = line.request.place
        role, text = messages[0]["role"], text_of(messages[0])
        if role == "tool" and self._output_limit and len(text.encode(errors="replace")) > self._output_limit:
            line.note("tool output", _LONG_OUTPUT)
        if role == "tool":
            self._is_waiting = True
        elif _is_users_own(messages[0]):
            self._is_waiting = True
            self._uncounted = self._early_usage = None

    def _append(self, line: LogEntry, messages: list[RawMessage]) -> None:
        """Add messages to the thread, and keep where the user's own stand."""
        for message in messages:
            if self._early_instructions:
                # These are the user's. Later versions repeat them in the first item, and the earliest do not.
                if self._early_instructions not in text_of(message):
                    instructions = line.read_message({"role": "user", "content": self._early_instructions})
                    self._thread = self._thread.plus(instructions)
                self._early_instructions = ""
            stored = line.read_message(message)
            if _is_users_own(message):
                self._turn_starts.append(self._thread.length)
            self._thread = self._thread.plus(stored)

    def _end_reply(self) -> None:
        reply, self._reply = self._reply, None
        if reply is None:
            return
        self._is_waiting = False
        messages = stored_messages(self._entry, joined_replies(reply.pieces))
        has_prompt = self._thread.length > len(self._system)
        call, self._thread = self._thread.call(reply.request, messages)
        call.usage, self._early_usage = self._early_usage, None
        self._uncounted = None if call.usage else call
        if not has_prompt:
            self._entry.ledger.note("call", "left out, since the log lacks its prompt", call.place)
        elif not reply.is_inherited:
            self._keep(call)
        self._reply_count += 1

    def _keep(self, call: Request) -> None:
        """Keep a call, unless it is known from another file. A fork's copy has the same number, and the same text."""
        last_messages = tuple(map(id, call.history[call.length - 1 : call.length + 1]))
        if self._origin is None or not is_copy(
            self._entry, (self._origin, self._reply_count, last_messages), call.place
        ):
            self._calls.append(call)

    def _add_usage(self, raw: Any) -> None:
        """Give the server's counts to their call. Codex repeats the latest ones whenever it reports a rate limit."""
        usage = LoggedUsage(
            prompt_tokens=token_count(nested_value(raw, "input_tokens")),
            cached_tokens=token_count(nested_value(raw, "cached_input_tokens")),
            output_tokens=token_count(nested_value(raw, "output_tokens")),
        )
        if not usage.prompt_tokens or usage == self._last_usage:
            return
        self._last_usage = usage
        self._end_reply()
        if self._uncounted is None:
            self._early_usage = usage
        else:
            self._uncounted.usage = usage
            self._uncounted = None

    def _compact(self, line: LogEntry, compacted: Mapping[str, Any]) -> None:
        """Start the thread anew: with what the line gives, or else with the user's messages and the summary."""
        self._end_reply()
        messages: list[RawMessage]
        if compacted.get("replacement_history") is not None:
            messages = _item_messages(line, objects_in(compacted["replacement_history"], "replacement_history"))
        else:
            earlier = self._thread.messages[len(self._system) :]
            messages = [dict(message) for message in earlier if message["role"] in ("user", "developer")]
            messages.append({"role": "user", "content": string_in(compacted.get("message"), "message")})
        line.note("place", SUMMARISED)
        self._thread, self._turn_starts = Thread.of(self._system), []
        self._append(line, messages)
        self._uncounted = self._early_usage = None
        self._is_waiting = False
        if line.request.time is not None:
            self._next.time = line.request.time


def _item_messages(line: LogEntry, items: list[Mapping[str, Any]]) -> list[RawMessage]:
    """Convert items, among which Codex has some of its own."""
    sent = []
    for item in items:
        if item.get("type") == "agent_message":  # From another agent.
            sent.append({"role": "user", "content": item.get("content")})
        elif item.get("type") != "ghost_snapshot":  # A commit for undoing the turn.
            sent.append(dict(item))
    return chat_messages(sent, functools.partial(note_left_out, line))


def _is_users_own(message: RawMessage) -> bool:
    return message["role"] == "user" and not _CONTEXT_TEXT.match(text_of(message))


def _with_parameters(tools: Any) -> list[dict[str, Any]]:
    """Return the tools that a client gave the session as the Responses API has them."""
    return [
        {**tool, "parameters": tool.get("inputSchema"), "tools": _with_parameters(tool.get("tools"))}
        for tool in objects_in(tools, "dynamic_tools")
    ]
