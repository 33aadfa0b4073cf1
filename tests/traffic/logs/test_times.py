import pytest
from support import CASES, read_records

from vocabsmith.traffic.logs.model import BadRecord
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.logs.times import time_of


@pytest.mark.parametrize(
    "spelling",
    [
        1763506506000,
        20251118225506,
        "2025/11/18 22:55:06",
        "2025-11-18 23:55:06 +0100",
        "Nov 18, 2025 10:55:06 PM",
        "Tue, 18 Nov 2025 22:55:06 GMT",
        "18/Nov/2025:22:55:06 +0000",
        "11/18/2025 22:55:06",
        "18.11.2025 22:55:06",
    ],
)
def test_one_moment_in_many_spellings(spelling):
    assert time_of({"time": spelling}) == 1763506506


@pytest.mark.parametrize("spelling", ["01/02/2025 10:00", "18 Nov 2025 22:55:06 XYT", "22:55", "Nov 18", "soon", [1]])
def test_a_time_that_would_have_to_be_guessed_is_refused(spelling):
    with pytest.raises(BadRecord):
        time_of({"time": spelling})


NOW = 1763506506


def clock(*fields, **options):
    """The times of requests with these fields, the field that was chosen, and the warnings."""
    log = [{"prompt": f"{number}.", **extra} for number, extra in enumerate(fields)]
    trace = read_trace(log, TraceOptions(**options))
    times = [conversation.requests[0].time for conversation in trace.conversations]
    assert {type(time) for time in times} <= {float, type(None)}
    return times, trace.time_field, trace.warnings()


def test_a_latency_called_time_does_not_win_over_a_timestamp():
    names = ("log-time-is-latency.jsonl", "log-timestamp.jsonl")
    with_latency, without = (read_trace(CASES / "logs" / name, TraceOptions()) for name in names)
    assert (with_latency.sha256, with_latency.time_field, with_latency.warnings()) == (without.sha256, "timestamp", [])
    forced = read_trace(CASES / "logs" / names[0], TraceOptions(map="time=time"))
    assert (forced.time_field, forced.conversations[0].requests[0].time) == ("time", 0.58)


@pytest.mark.parametrize("latency", [0.58, 580, "580ms", {"total": 1}])
def test_any_other_time_beats_a_latency(latency):
    assert clock({"time": latency, "ts": 3}) == ([3], "ts", [])
    assert clock({"time": latency, "response": {"created": NOW}}) == ([NOW], "created", [])


def test_a_latency_is_not_used_where_the_timestamp_is_missing():
    times, field, (warning,) = clock({"time": 1, "timestamp": NOW}, {"time": 2}, {"time": 3})
    assert (times, field) == ([NOW, None, None], "timestamp")
    assert warning.startswith("2 requests had only a 'time' that looks like a latency")


def test_a_lone_time_that_falls_from_turn_to_turn_is_no_clock():
    log = [{"messages": record["messages"]} for record in read_records(CASES / "logs/log-timestamp.jsonl")]
    latencies = [{**record, "time": 1 / len(record["messages"])} for record in log]
    assert read_trace(latencies, TraceOptions()).time_field is None
    assert read_trace(latencies, TraceOptions(map="time=time")).time_field == "time"
    offsets = [{**record, "time": len(record["messages"])} for record in log]
    assert read_trace(offsets, TraceOptions()).time_field == "time"


def test_one_unit_holds_for_times_since_the_start():
    times, _, _ = clock(*({"ts": nanoseconds} for nanoseconds in (0, 5e10, 2e11, 1.5e12)))
    assert times == [0, 5e7, 2e8, 1.5e9]


def test_a_name_may_give_the_unit():
    assert clock({"offset_ms": 1500}, map="time=offset_ms")[0] == [1.5]
    assert clock({"sent_ms": NOW * 1000}, map="time=sent_ms")[0] == [NOW]


def test_dates_can_be_compared_whatever_their_field_and_unit():
    fields = [{"timestamp": NOW}, {"timestamp": NOW * 1000}, {"created": "2025-11-18T22:55:06Z"}]
    assert clock(*fields) == ([NOW] * 3, "timestamp, created", [])


def test_a_date_and_a_time_since_the_start_cannot():
    times, field, (warning,) = clock({"created": NOW}, {"created": NOW}, {"ts": 5})
    assert (times, field) == ([NOW, NOW, None], "created")
    assert "in 'ts', which was not used" in warning


def test_mooncakes_times_are_milliseconds_and_its_hash_is_that_of_stored_results():
    trace = read_trace([{"timestamp": 27482, "input_length": 600, "hash_ids": [46, 47]}], TraceOptions())
    assert (trace.conversations[0].requests[0].time, trace.sha256[:16]) == (27.482, "c795d80c199ec6c9")
