"""Tell conversations from single requests, and put those together, so that a split or a count never parts them."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from vocabsmith.inputs.batch import Ledger
from vocabsmith.traffic.logs.messages import parsed, text_of
from vocabsmith.traffic.logs.model import Conversation, Message
from vocabsmith.traffic.logs.records import Record

CONVERSATION_IDS = ("conversation_id", "session_id", "thread_id", "trajectory_id")


class Linker:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._numbers: dict[Hashable, int] = {}
        self._by_identity: dict[int, int] = {}  # Equal messages are one object.

    def assemble(
        self, files: Sequence[Sequence[Record]], unit: str | None
    ) -> tuple[list[Conversation], dict[str, int]]:
        """Return the conversations in the order of the files, and how many records were read in each way."""
        ends = {self._outline(record.whole.messages) for records in files for record in records}
        conversations, logged, formats = [], [], Counter[str]()
        for records in files:
            for record, guessed in zip(records, self._units(records, ends), strict=True):
                read_as = unit if unit and record.whole.history else guessed
                formats[f"{record.form}, one {read_as} a record"] += 1
                if read_as == "conversation":
                    conversations.append(Conversation(record.requests(), record.fields))
                    continue
                if record.answered and record.whole.length > 1:
                    record.whole.length -= 1  # The log has put the reply after the prompt.
                logged.append(record)
        conversations += self._link(logged)
        return sorted(conversations, key=lambda one: one.requests[0].number), dict(formats)

    def _outline(self, messages: Sequence[Message]) -> tuple[int, ...]:
        """What later requests repeat. A system message may hold the time, and a text may be a part or a string."""
        known = self._by_identity
        return tuple(
            known.get(id(one)) or self._number(one) for one in messages if one["role"] not in ("system", "developer")
        )

    def _number(self, message: Message) -> int:
        calls = [
            (call["function"]["name"], parsed(call["function"]["arguments"])) for call in message.get("tool_calls", ())
        ]
        gist = message["role"], text_of(message).strip(), repr(calls)
        self._by_identity[id(message)] = number = self._numbers.setdefault(gist, len(self._numbers) + 1)
        return number

    def _units(self, records: Sequence[Record], ends: set[tuple[int, ...]]) -> Iterator[str]:
        """In a log of requests, most records that have a past go on from where another record ends."""

        def goes_on(record: Record) -> bool | None:
            past = [length for length, _ in record.turns if length + record.answered < record.whole.length]
            return (
                any(self._outline(record.whole.history[: past[-1] + more]) in ends for more in (0, 1)) if past else None
            )

        votes = list(map(goes_on, records))
        is_log = votes.count(True) > votes.count(False)
        for record, vote in zip(records, votes, strict=True):
            in_log = is_log and (vote is not False or not record.answered)
            yield record.unit or ("request" if in_log or not record.turns else "conversation")

    def _link(self, records: Sequence[Record]) -> list[Conversation]:
        """A request joins the conversation that it names, or else that of the longest prompt that it goes on from."""
        members: dict[Hashable, list[Record]] = {}
        adopted: dict[Hashable, Hashable] = {}
        above: list[tuple[Any, Any, Hashable]] = []
        # In sorted order, the prompts that start another are just those on the stack when its turn comes.
        for scope, prompt, record in sorted(map(self._sortable, records), key=lambda item: item[:2]):
            while above and (above[-1][0] != scope or prompt[: len(above[-1][1])] != above[-1][1]):
                above.pop()
            named = next(((name, record.fields[name]) for name in CONVERSATION_IDS if name in record.fields), None)
            inherited = above[-1][2] if above else record.whole.number
            if named and above and isinstance(inherited, int):  # A first request may be sent before it has an id.
                adopted.setdefault(inherited, named)
            if not named and not above and any(one["role"] == "assistant" for one in record.whole.messages):
                what = (
                    "with a past that no other request has, counted as a new conversation; a session_id would settle it"
                )
                self._ledger.note("request", what, record.whole.place)
            if prompt:
                above.append((scope, prompt, named or inherited))
            members.setdefault(named or inherited, []).append(record)
        for first, name in adopted.items():
            members[name] += members.pop(first)
        in_order = (sorted(group, key=lambda record: record.whole.number) for group in members.values())
        return [Conversation([one.whole for one in group], group[0].fields, logged=True) for group in in_order]

    def _sortable(self, record: Record) -> tuple[tuple[str, bool], Any, Record]:
        request = record.whole
        prompt = self._outline(request.messages) if request.text is None else request.text.rstrip()
        return (repr(request.tenant), request.text is None), prompt, record
