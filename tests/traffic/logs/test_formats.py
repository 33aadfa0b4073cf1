"""A new log format is one file and one line."""

import itertools
import json
from dataclasses import replace

import pytest
from support import write_lines

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.traffic.logs import formats
from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.message_list import read_message_list
from vocabsmith.traffic.logs.model import CONVERSATION, REQUEST, BadRecord, NoTraffic, Record
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import is_trace, read_trace


def recognizes(entry: LogEntry) -> bool:
    return "question" in entry.fields


def read(entry: LogEntry) -> Record:
    if entry.fields.get("failed"):
        raise NoTraffic("as a failed call")
    if "answer" not in entry.fields:
        raise BadRecord("has a `question` but no `answer`")
    prompt = entry.read_message({"role": "user", "content": entry.fields["question"]})
    reply = entry.read_message({"role": "assistant", "content": entry.fields["answer"]})
    request = replace(entry.request, history=prompt + reply, length=len(prompt))
    return Record(fields=entry.fields, request=request, unit=REQUEST)


HELPDESK = LogFormat(name="helpdesk", recognizes=recognizes, read=read)


def gather_sessions(entries):
    for _, session in itertools.groupby(entries, key=lambda entry: entry.fields["session_id"]):
        lines = list(session)
        yield replace(lines[0], fields={**lines[0].fields, "said": [line.fields["said"] for line in lines]})


# One line a message, as coding agents write their sessions.
SESSION = LogFormat(
    name="session",
    recognizes=lambda entry: "said" in entry.fields,
    read=lambda entry: replace(read_message_list(entry, entry.fields["said"]), unit=CONVERSATION),
    gather=gather_sessions,
)
EXCHANGES = [("How deep is the harbour?", "2 m."), ("How deep is the river?", "1 m."), ("Is it safe?", "No.")]


@pytest.fixture
def toy_formats(monkeypatch):
    monkeypatch.setattr(formats, "LOG_FORMATS", (*formats.LOG_FORMATS, HELPDESK, SESSION))


def write_log(path, records):
    return write_lines(path, [json.dumps(record) for record in records])


def messages_of(exchanges):
    messages = []
    for question, answer in exchanges:
        messages += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return messages


def test_a_log_in_a_new_format_is_replayed(toy_formats, chat, tmp_path):
    log = write_log(tmp_path / "a.jsonl", [{"question": question, "answer": answer} for question, answer in EXCHANGES])
    same_as_chats = [{"messages": messages_of([exchange])} for exchange in EXCHANGES]
    result = vocabsmith.replay(log, tokenizer=chat, cache_outputs=True)
    assert result.formats == {"helpdesk, one request a record": 3}
    assert result.arms == vocabsmith.replay(same_as_chats, tokenizer=chat, cache_outputs=True).arms
    assert is_trace([log], encoding=None)


def test_a_format_that_is_not_in_the_list_is_refused():
    with pytest.raises(VocabsmithError, match=r"not a conversation or a request.*but question, answer"):
        read_trace([{"question": "Depth?", "answer": "2 m."}], TraceOptions())


def test_a_new_formats_bad_record_is_placed_and_can_be_skipped(toy_formats, tmp_path):
    log = write_log(tmp_path / "a.jsonl", [{"question": "a"}, {"question": "b", "answer": "c", "time": 5}])
    with pytest.raises(VocabsmithError, match=r"a.jsonl, line 1: has a `question` but no `answer`"):
        read_trace(log, TraceOptions())
    trace = read_trace(log, TraceOptions(skip_bad=True))
    assert (trace.ledger.skipped, trace.conversations[0].requests[0].time) == (1, 5)


def test_one_conversation_may_take_many_lines(toy_formats, tmp_path):
    sessions = {"a": messages_of(EXCHANGES[:2]), "b": messages_of(EXCHANGES[2:])}
    lines = [{"session_id": name, "said": message} for name, messages in sessions.items() for message in messages]
    trace = read_trace(write_log(tmp_path / "a.jsonl", lines), TraceOptions())
    assert trace.formats == {"session, one conversation a record": 2}
    assert trace.sha256 == read_trace([{"messages": messages} for messages in sessions.values()], TraceOptions()).sha256


def test_an_entry_that_suits_several_formats_goes_to_the_first():
    messages = messages_of(EXCHANGES[:1])
    record = {"hash_ids": [1], "input_length": 9, "prompt": "a"}
    record |= dict.fromkeys(("messages", "history", "conversations", "conversation"), messages)
    names = []
    for key in ("hash_ids", "messages", "history", "conversations", "conversation", "prompt"):
        (described,) = read_trace([record], TraceOptions()).formats
        names.append(described.partition(",")[0])
        del record[key]
    assert names == ["mooncake", "messages", "swe-agent", "sharegpt", "messages", "prompt"]


def test_a_log_with_no_traffic_says_why(toy_formats, tmp_path):
    log = write_log(tmp_path / "a.jsonl", [{"question": "a", "failed": True}] * 2)
    with pytest.raises(VocabsmithError, match=r"every record was left out. 2 records left out as a failed call"):
        read_trace(log, TraceOptions())
    assert is_trace([log], encoding=None)
