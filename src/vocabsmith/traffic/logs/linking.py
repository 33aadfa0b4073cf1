"""Tell conversations from single requests, and put those together, so that a split or a count never parts them."""

import functools
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from vocabsmith.inputs.batch import Ledger
from vocabsmith.traffic.logs.model import CONVERSATION, REQUEST, Conversation, Record
from vocabsmith.traffic.logs.outlines import Outline, Outliner, settled_messages
from vocabsmith.traffic.logs.pool import ValuePool

CONVERSATION_IDS = ("conversation_id", "session_id", "thread_id", "trajectory_id")
MAPPED_ID = "mapped conversation"  # The key in a record's fields of the id that --map names.

_UNKNOWN_PAST = "with a past that no other request has, counted as a new conversation; a session_id would settle it"

# What tells conversations apart: an id such as ("session_id", "a1"), or else the number of the first request.
ConversationKey = tuple[str, str] | int


def link_records(
    records_by_file: Sequence[Sequence[Record]], *, unit: str | None, outliner: Outliner, ledger: Ledger
) -> tuple[list[Conversation], dict[str, int]]:
    """Return the conversations in the order of the files, and how many records were read in each way.

    `unit` is what the user said that a list of messages is: CONVERSATION or REQUEST. If None, it is inferred.
    """

    @functools.cache
    def all_outlines() -> set[Outline]:
        return {outliner.outline(record.request.messages) for records in records_by_file for record in records}

    conversations = []
    single_requests = []
    formats = Counter[str]()
    for records in records_by_file:
        if unit is None and any(record.turns and not record.unit for record in records):
            units = _infer_units(records, all_outlines(), outliner)
        else:
            units = [record.unit or REQUEST for record in records]
        for record, read_as in zip(records, units, strict=True):
            if unit and record.request.history:
                read_as = unit
            formats[f"{record.format_name}, one {read_as} a record"] += 1
            if read_as == CONVERSATION:
                conversations.append(Conversation(record.requests(), record.fields))
                continue
            if record.ends_in_reply and record.request.length > 1:
                record.request.length -= 1  # The log has put the reply after the prompt.
            single_requests.append(record)
    all_outlines.cache_clear()
    conversations += _link_requests(single_requests, outliner, ledger)
    conversations.sort(key=lambda conversation: conversation.requests[0].number)
    return conversations, dict(formats)


def _infer_units(records: Sequence[Record], outlines: set[Outline], outliner: Outliner) -> list[str]:
    """Return whether each record of one file is a CONVERSATION or a REQUEST. `outlines` are those of every record.

    In a log of requests, most records that have a past go on from where another record ends.
    """
    votes = [_goes_on_from_another(record, outlines, outliner) for record in records]
    is_request_log = votes.count(True) > votes.count(False)
    units = []
    for record, goes_on in zip(records, votes, strict=True):
        # Even in a log of requests, a record that ends in a reply and has a past all its own is a conversation.
        stands_alone = goes_on is False and record.ends_in_reply
        if record.unit:
            units.append(record.unit)
        elif not record.turns or (is_request_log and not stands_alone):
            units.append(REQUEST)
        else:
            units.append(CONVERSATION)
    return units


def _goes_on_from_another(record: Record, outlines: set[Outline], outliner: Outliner) -> bool | None:
    """Whether a record's turn before the last is a record too, with or without its reply. None if it has no past."""
    last_prompt_length = record.request.length
    if record.ends_in_reply:
        last_prompt_length -= 1
    earlier_lengths = [turn.length for turn in record.turns if turn.length < last_prompt_length]
    if not earlier_lengths:
        return None
    history, length = record.request.history, earlier_lengths[-1]
    return outliner.outline(history[:length]) in outlines or outliner.outline(history[: length + 1]) in outlines


class _Prompt(NamedTuple):
    """A request's prompt, in a form that sorts right before the prompts that go on from it."""

    tenant: str
    kind: str  # "chat", "text" or "ids".
    content: Any  # The outline of a chat, or else a `StoredPrompt`.

    @classmethod
    def of(cls, record: Record, outliner: Outliner, pool: ValuePool) -> "_Prompt":
        request = record.request
        tenant = sys.intern(repr(request.tenant))
        if request.plain is None:
            return cls(tenant, "chat", outliner.of_prompt(request))
        if request.plain.is_ids:
            return cls(tenant, "ids", request.plain)
        text = request.text or ""
        return cls(tenant, "text", pool.prompt(text.rstrip() or text, request.place))

    def goes_on_from(self, other: "_Prompt") -> bool:
        if (self.tenant, self.kind) != (other.tenant, other.kind):
            return False
        if self.kind == "chat":
            return bool(self.content[: len(other.content)] == other.content)
        return bool(self.content.startswith(other.content))


def _link_requests(records: Sequence[Record], outliner: Outliner, ledger: Ledger) -> list[Conversation]:
    """Put each request in the conversation that it names, or else in that of the longest prompt that it goes on from.

    In sorted order, the prompts that start another are just those on a stack when its turn comes. For the prompts
    a, ab, abc, ad, the stack holds [a, ab] at abc, and [a] at ad.
    """
    pool = ValuePool(ledger)  # For texts without the spaces at their ends.
    prompts = [(_Prompt.of(record, outliner, pool), record) for record in records]
    prompts.sort(key=lambda pair: pair[0])
    members: dict[ConversationKey, list[Record]] = {}
    later_ids: dict[int, ConversationKey] = {}  # A first request may be sent before its conversation has an id.
    stack: list[tuple[_Prompt, ConversationKey]] = []
    for prompt, record in prompts:
        while stack and not prompt.goes_on_from(stack[-1][0]):
            stack.pop()
        parent_key = stack[-1][1] if stack else None
        logged_id = _logged_id(record)
        key: ConversationKey
        if logged_id is not None:
            key = logged_id
            if isinstance(parent_key, int):
                later_ids.setdefault(parent_key, logged_id)
        elif parent_key is not None:
            key = parent_key
        else:
            key = record.request.number
            if any(message["role"] == "assistant" for message in settled_messages(record.request)):
                ledger.note("request", _UNKNOWN_PAST, record.request.place)
        if prompt.content != ():
            stack.append((prompt, key))
        members.setdefault(key, []).append(record)
    prompts.clear()
    for first_number, later_id in later_ids.items():
        members[later_id] += members.pop(first_number)
    return [_conversation_of(group) for group in members.values()]


def _logged_id(record: Record) -> tuple[str, str] | None:
    """Return the first field that names the record's conversation, with its value."""
    for name in (MAPPED_ID, *CONVERSATION_IDS):
        if name in record.fields:
            return name, record.fields[name]
    return None


def _conversation_of(records: Sequence[Record]) -> Conversation:
    in_order = sorted(records, key=lambda record: record.request.number)
    return Conversation([record.request for record in in_order], in_order[0].fields, logged=True)
