"""The logs of vLLM and SGLang give each request once, with the prompt that the engine saw."""

import gzip
import json
import random
from pathlib import Path

import pytest
from broken_values import with_a_wrong_type
from log_writers import requests_as_logged, trace_of
from support import CASES, ROOT, cli, hub_model, write_lines

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.lines import TextStream
from vocabsmith.traffic.logs.model import BadRecord
from vocabsmith.traffic.logs.python_reprs import read_repr
from vocabsmith.traffic.logs.reader import is_trace
from vocabsmith.traffic.logs.server_lines import is_server_log, read_server_lines

SAMPLES = Path(__file__).parent / "samples"
VLLM_LINES = (SAMPLES / "vllm.log").read_text().splitlines()
REPLY = [57, 820, 357, 314, 3076, 30, 2]
REPLY_TEXT = "I get it is bacter."


def values_of(lines, *, skip_bad=False):
    data = "\n".join(lines).encode()
    return [value for _, value in read_server_lines(TextStream("server.log", [data], Ledger(skip_bad)), data)]


def exchanges(trace):
    return [(request.plain_prompt, request.output and request.output.load()) for request in requests_as_logged(trace)]


def has_warning(trace, words):
    return any(words in warning for warning in trace.warnings())


# Python's reprs.


def random_value(rng, depth=0):
    kind = rng.randrange(7 if depth < 3 else 4)
    if kind < 2:
        pieces = ["'", '"', "\\", "\n", "\t", "\x00", "é", "水", "🌱", "\U000e0001", "\ud83d", " ... ", ", ", ")", "a="]
        return "".join(rng.choices(pieces, k=rng.randrange(6)))
    if kind == 2:
        return rng.choice([None, True, False, -3, 0.25, 1e-06])
    if kind == 3:
        return [rng.randrange(10**5) for _ in range(rng.randrange(4))]
    if kind == 4:
        return {f"key {index}'": random_value(rng, depth + 1) for index in range(rng.randrange(3))}
    return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]


def test_a_repr_is_read_back_as_it_was():
    rng = random.Random(0)
    for _ in range(500):
        value = random_value(rng)
        assert read_repr(f"x={value!r}, y=1", 2) == (value, 2 + len(repr(value)))


def test_objects_are_read_as_their_fields_and_nothing_is_run():
    text = "Input(a=(1, 2), b=<Kind.IMAGE: 1>, c=__import__('os'), d='ab' ... 'yz', e=[1] ... [9], f=inf)"
    fields = {"a": [1, 2], "b": "<Kind.IMAGE: 1>", "c": {"class name": "__import__"}, "d": "ab...yz"}
    assert read_repr(text, 0)[0] == {"class name": "Input", **fields, "e": [1, "...", 9], "f": "inf"}


@pytest.mark.parametrize(
    "text", ["", "'abc", "[1, 2", "[1,, 2]", "{'a': }", "A(b=1]", r"'\q'", "1 ... 2 ... ]", "[" * 9999]
)
def test_a_broken_repr_is_a_bad_record(text):
    with pytest.raises(BadRecord):
        read_repr(f"[{text}", 0)


# Lines of text.


def vllm_line(message, time="01-05 10:00:00"):
    return f"(APIServer pid=1) INFO {time} [logger.py:43] {message}"


def old_request(request_id, prompt, ids=None, parameters="SamplingParams(n=1)", adapter=None):
    fields = f"prompt: {prompt!r}, params: {parameters}, prompt_token_ids: {ids}, lora_request: {adapter}"
    return f"Received request {request_id}: {fields}, prompt_adapter_request: None."


def old_output(request_id, text, ids=None):
    return f"Generated response {request_id}: output: {text!r}, output_token_ids: {ids}, finish_reason: stop"


def read_vllm(*messages, **options):
    return trace_of(values_of(map(vllm_line, messages)), **options)


@pytest.mark.parametrize("name", ["vllm.log", "sglang-text.log", "sglang-json.log"])
def test_a_servers_log_is_told_by_its_head(name):
    assert is_server_log(b"Traceback (most recent call last):\n" + (SAMPLES / name).read_bytes()[:2000])


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"messages": [{"role": "user", "content": "\n".join(VLLM_LINES[:5])}]}),
        json.dumps({"prompt": VLLM_LINES[1]}, indent=2),
        "[2026-01-05 10:00:00] Backup finished.",
        (CASES / "logs/sglang-request-log.jsonl").read_text(),
    ],
    ids=["quoted", "indented", "another program", "json lines"],
)
def test_a_file_that_only_quotes_a_server_is_no_servers_log(text):
    assert not is_server_log(text.encode())


@pytest.mark.parametrize(
    "prefix",
    [
        "INFO 01-05 10:00:00 logger.py:37] ",
        "INFO 01-05 10:00:00 [logger.py:39] ",
        "\x1b[0;36m(APIServer pid=1)\x1b[0;0m \x1b[32mINFO\x1b[0m \x1b[90m01-05 10:00:00\x1b[0m "
        "\x1b[90m[a.py:1]\x1b[0m ",
        "2026-01-05T10:00:00.1Z stdout F (APIServer pid=1) DEBUG 01-05 10:00:00 [entrypoints/.../logger.py:56] ",
    ],
)
def test_the_prefixes_of_vllms_lines(prefix):
    lines = [prefix + "Engine 000: Avg prompt throughput: 1", "INFO:     GET /health", prefix + old_request("a", "Hi")]
    assert is_server_log(lines[0].encode())
    assert exchanges(trace_of(values_of(lines))) == [("Hi", None)]


def test_a_prompt_that_quotes_a_log_is_one_request():
    quoted = "\n".join(["INFO 01-05 10:00:00 [a.py:1] " + old_request("b", "Ho", [9]), "', prompt_token_ids: [7], "])
    parameters = f"SamplingParams(n=1, stop={[quoted]})"
    assert exchanges(read_vllm(old_request("a", quoted, parameters=parameters))) == [(quoted, None)]
    sglang_line = f"[2026-01-05 10:00:00] Receive: obj=GenerateReqInput(rid='a', text={quoted!r})"
    assert exchanges(trace_of(values_of([sglang_line]))) == [(quoted, None)]


def test_time_goes_on_over_a_new_year():
    times = ["12-31 23:59:58", "01-01 00:00:01", "12-31 23:59:59", "01-01 00:00:02"]
    trace = trace_of(values_of([vllm_line(old_request(time, "Hi"), time) for time in times]))
    first, *others = requests_as_logged(trace)
    assert [request.time - first.time for request in others] == [3, 1, 4]


@pytest.mark.parametrize("name", ["sglang-text.log", "sglang-json.log"])
def test_a_line_that_is_cut_off_is_reported_with_its_number(name):
    lines = (SAMPLES / name).read_text().splitlines()
    lines[-1] = lines[-1][:150]
    with pytest.raises(VocabsmithError, match=r"server\.log, line 6: .* Mend the line, or pass --skip-bad"):
        values_of(lines)
    assert len(values_of(lines, skip_bad=True)) == 4


@pytest.mark.parametrize("name", ["vllm.log", "sglang-text.log", "sglang-json.log"])
def test_a_damaged_line_is_read_or_refused_cleanly(name):
    rng = random.Random(0)
    whole = (SAMPLES / name).read_text().splitlines()[:14]
    for _ in range(60):
        lines = [*whole]
        index = rng.randrange(len(lines))
        start = rng.randrange(len(lines[index]))
        rest = lines[index][start + rng.choice([0, 1, 20, 10**6]) :]
        lines[index] = lines[index][:start] + rng.choice(["", "'", "[", ")", "None", "-", "\\", " ... "]) + rest
        try:
            assert requests_as_logged(trace_of(values_of(lines)))
        except VocabsmithError as error:
            assert str(error).startswith(("server.log, line", "the iterable"))


@pytest.mark.parametrize(
    ("lines", "flag"),
    [
        (VLLM_LINES[:2], "--enable-log-requests"),
        (["[2026-01-05 10:00:00] Prefill batch, #new-seq: 1, #new-token: 9"], "--log-requests-level 3"),
    ],
)
def test_a_log_without_requests_names_the_flag_that_logs_them(tmp_path, lines, flag):
    quiet = write_lines(tmp_path / "quiet.log", lines)
    with pytest.raises(VocabsmithError, match=f"1 server log had no line about a request; .*{flag}"):
        trace_of(quiet)
    assert has_warning(trace_of([quiet, SAMPLES / "vllm.log"]), flag)


def test_a_servers_lines_may_come_after_much_other_output(tmp_path):
    others = ["[notice] Installing a package"] * 1000
    assert exchanges(trace_of(write_lines(tmp_path / "a.log", others + VLLM_LINES))) == exchanges(
        trace_of(SAMPLES / "vllm.log")
    )
    with pytest.raises(VocabsmithError, match="1 file not read, being neither JSON nor a log of vLLM's"):
        trace_of(write_lines(tmp_path / "b.log", others))


@pytest.mark.parametrize("name", ["vllm.log", "sglang-text.log", "sglang-json.log"])
def test_a_servers_file_is_found_in_a_folder_and_may_be_compressed(tmp_path, name):
    data = (SAMPLES / name).read_bytes()
    (tmp_path / "server.out.1.gz").write_bytes(gzip.compress(data))
    assert exchanges(trace_of(tmp_path)) == exchanges(trace_of(values_of(data.decode().splitlines())))
    assert is_trace([tmp_path], encoding=None)


# vLLM.


def test_a_real_log_of_vllm_gives_each_prompt_with_its_output():
    trace = trace_of(values_of(VLLM_LINES))
    prompts, outputs = zip(*exchanges(trace), strict=True)
    assert [len(prompt) for prompt in prompts[:8]] == [36, 57, 57, 57, 3, 3, 3, 3]  # As its answers' `usage` had them.
    assert prompts[1][: 36 + len(REPLY)] == prompts[0] + REPLY
    assert prompts[7] == [5, 6, 7]
    assert outputs == (REPLY, REPLY_TEXT, *[REPLY] * 5, REPLY_TEXT, REPLY, [198] * 3)  # A stream has only its text.
    assert [request.tenant for request in requests_as_logged(trace)] == [None, None, "team-b", *[None] * 7]
    assert len(trace.conversations[0].requests) == 3
    (warning,) = trace.warnings()  # For the call to /tokenize.
    assert warning.startswith("1 record left out as an embedding or another call")


@pytest.mark.slow
def test_a_real_log_of_vllm_replays_to_the_servers_own_counts():
    tokenizer = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    first_completion = next(number for number, line in enumerate(VLLM_LINES) if "Bed six" in line)
    log = values_of(VLLM_LINES[:first_completion])
    base = vocabsmith.replay(log, tokenizer=tokenizer, engine="vllm", block_size=16, cache_outputs=True).arms[0]
    assert (base.prompt_tokens, base.cached_tokens) == (36 + 57 + 57 + 57, 0 + 32 + 0 + 48)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vllm-endpoints.log", "vllm-proxy.jsonl"])
def test_a_run_over_every_endpoint_replays_to_the_servers_metrics(name):
    options = ["-t", hub_model("HuggingFaceTB/SmolLM2-135M-Instruct"), "--block-size", 16, "--cache-outputs", "--json"]
    code, output, errors = cli(
        "replay", SAMPLES / name, "--chat-template", ROOT / "tests/engines/everything.jinja", *options
    )
    assert code == 0, errors
    base = json.loads(output)["arms"][0]
    assert (base["prompt_tokens"], base["cached_tokens"]) == (1301, 848)


def test_a_request_that_vllm_logged_and_then_refused_is_left_out():
    trace = trace_of(SAMPLES / "vllm-endpoints.log")
    assert sum(len(prompt) for prompt, _ in exchanges(trace)) == 1301  # As the server's /metrics had it.
    assert has_warning(trace, "1 record left out as a failed call")


@pytest.mark.parametrize("name", ["sglang-text.log", "sglang-json.log"])
def test_a_file_of_sglangs_is_replayed(tmp_path, name):
    lines = [line for line in (SAMPLES / name).read_text().splitlines() if "xxxx" not in line]
    result = vocabsmith.replay(write_lines(tmp_path / name, lines), tokenizer=CASES / "chat/bytes", engine="sglang")
    assert result.arms[0].prompt_tokens == 3 + len("Is bed 'four' \"dry\"?\n), text='é\x1b🌱".encode())


def test_vllms_json_gives_what_its_text_does():
    lines = ['INFO:     127.0.0.1:1 - "GET /health HTTP/1.1" 200 OK']
    for line in VLLM_LINES:
        record = {"asctime": "2026-01-05 10:00:00,250", "levelname": "INFO", "name": "vllm.entrypoints"}
        lines.append(json.dumps(record | {"process": 1, "message": line.partition("] ")[2]}))
    assert is_server_log("\n".join(lines[:3]).encode())
    expected = exchanges(trace_of(values_of(VLLM_LINES)))
    assert exchanges(trace_of(values_of(lines))) == expected
    assert exchanges(trace_of(map(json.loads, lines[1:]))) == expected
    assert requests_as_logged(trace_of(values_of(lines)))[0].time == 1_767_607_200.25


def test_without_debug_lines_the_error_names_the_level():
    with pytest.raises(VocabsmithError, match=r"10 records left out as having no prompt.* VLLM_LOGGING_LEVEL=DEBUG"):
        trace_of(values_of(line for line in VLLM_LINES if " DEBUG " not in line))


def test_a_body_stands_in_for_a_prompt_that_was_not_logged():
    requests = requests_as_logged(trace_of(values_of(line for line in VLLM_LINES if " details: " not in line)))
    assert [request.length for request in requests] == [2, 4, 4, 4, 0, 0, 0, 0, 1, 1]
    assert requests[1].messages[:3] == requests[0].history
    prompts = ["Bed six is", "Bed seven is", "Bed eight is", [5, 6, 7]]
    assert [(request.plain_prompt, request.output.load()) for request in requests[4:8]] == [
        (prompt, REPLY_TEXT) for prompt in prompts
    ]
    assert (requests[2].tenant, {request.model for request in requests}) == ("team-b", {None})


def test_outputs_find_their_prompts_among_other_requests():
    two_samples = "SamplingParams(n=2)"
    trace = read_vllm(
        old_request("chatcmpl-a", "A"),
        old_request("cmpl-b-0", "B", [2], two_samples),
        old_request("cmpl-b-1", "C", [3], two_samples),
        old_request("chatcmpl-d", "D"),
        old_output("chatcmpl-lost", "Its request was in an earlier file."),
        old_output("chatcmpl-a (streaming delta)", "a", [11]),
        old_output("chatcmpl-d", "[tool_calls: f({})]"),
        *(old_output("cmpl-b", "x", [token]) for token in (21, 22, 31, 32)),
        old_output("chatcmpl-a (streaming complete)", "a a"),
    )
    assert exchanges(trace) == [("A", "a a"), ([2], [21]), ([3], [31]), ("D", None)]
    assert has_warning(trace, "1 request had no output in the log")


def test_an_adapter_has_a_cache_of_its_own_and_an_embedding_is_left_out():
    trace = read_vllm(
        old_request("a", "Hi"),
        old_request("b", "Hi", adapter="LoRARequest(lora_name='sql', lora_int_id=1)"),
        old_request("embd-c-0", "Hi", parameters="PoolingParams(dimensions=None)"),
    )
    assert [request.model for request in requests_as_logged(trace)] == [None, "sql"]
    assert has_warning(trace, "1 record left out as an embedding")


@pytest.mark.parametrize(
    ("messages", "is_cut"),
    [
        (["non-default args: {'max_log_len': 7}", old_request("a", "Is bed "), old_request("b", "Hi")], True),
        (["args: Namespace(max_log_len=7, port=1)", old_request("a", "Is bed ")], True),
        ([old_request("a", "x" * 33, list(range(33)))], True),
        ([old_request(name, name * 100) for name in "abc"], True),
        (["non-default args: {'max_log_len': 7}", old_request("a", "Is bed ", [1, 2, 3])], False),
        ([old_request(name, name * 101) for name in "abc"], False),
        (["args: Namespace(max_log_len=None)", old_request("a", "x" * 100)], False),
    ],
)
def test_prompts_that_vllm_cut_get_a_warning(messages, is_cut):
    assert has_warning(read_vllm(*messages), "--max-log-len seems to have cut") == is_cut


def test_a_salt_that_cannot_be_matched_gets_a_warning():
    body = 'Request a1 JSON body: {"prompt":"Hi","cache_salt":"x"}'
    assert has_warning(read_vllm(body, old_request("cmpl-chosen-by-the-client-0", "Hi")), "had a cache_salt")
    assert not has_warning(read_vllm(body, old_request("cmpl-a1-0", "Hi")), "had a cache_salt")


def test_a_cut_off_prompt_of_vllms_is_a_bad_record():
    messages = old_request("a", "Hi"), old_request("b", "Hi", [1, 2, 3]).partition("3]")[0]
    with pytest.raises(VocabsmithError, match="item 2: has a value that is cut off"):
        read_vllm(*messages)
    assert exchanges(read_vllm(*messages, skip_bad=True)) == [("Hi", None)]


# SGLang.


def received(request_id, second=0, **fields):
    timestamp = f"2026-01-05T10:00:{second:02}"
    return {
        "timestamp": timestamp,
        "event": "request.received",
        "rid": request_id,
        "obj": {"rid": request_id, **fields},
    }


def finished(request_id, out, second=0, **fields):
    return received(request_id, second, **fields) | {"event": "request.finished", "out": out}


@pytest.mark.parametrize(
    ("name", "last_prompt"),
    [
        ("sglang-text.log", "x" * 1024 + "y" * 100 + "z" * 1024),  # In text, it does not cut the prompts of a batch.
        ("sglang-json.log", "x" * 1024 + "z" * 1024),
    ],
    ids=["text", "json"],
)
def test_a_log_by_sglangs_own_logger_gives_each_request_once(name, last_prompt):
    trace = trace_of(values_of((SAMPLES / name).read_text().splitlines()))
    awkward = "Is bed 'four' \"dry\"?\n), text='é\x1b🌱"
    assert exchanges(trace) == [([5, 6, 7], [9, 2]), (awkward, [8, 2]), (last_prompt, None)]
    assert [(request.usage, request.tenant) for request in requests_as_logged(trace)] == [
        ((3, 2, 2), None),
        ((12, 0, 2), "team-b"),
        (None, None),
    ]
    assert has_warning(trace, "1 request did not finish")
    assert has_warning(trace, "1 record left out as an embedding")
    assert has_warning(trace, "SGLang cut short") == (name == "sglang-json.log")


def test_the_case_of_sglang_is_read():
    trace = trace_of(CASES / "logs/sglang-request-log.jsonl")
    assert exchanges(trace) == [("Is bed four too dry?", "Bed four is at 18 percent, so water it.")]
    assert trace.warnings() == []


def test_a_request_has_the_time_at_which_it_came():
    out = {"text": "Yes.", "meta_info": {"e2e_latency": 7.5}}
    log = [received("a", 1, text="A"), finished("b", out, 9, text="B"), finished("a", out, 20, text="A")]
    assert [request.time - 1_767_607_200 for request in requests_as_logged(trace_of(log))] == [1, 1.5]


@pytest.mark.parametrize("names", [("1.jsonl", "2.jsonl"), ("2.jsonl", "1.jsonl")])
def test_a_request_that_spans_two_files_counts_once(tmp_path, names):
    for name, line in zip(names, (received("a", text="A"), finished("a", {"text": "B"}, text="A")), strict=True):
        write_lines(tmp_path / name, [json.dumps(line)])
    assert exchanges(trace_of(tmp_path)) == [("A", "B")]


def test_an_id_that_is_used_again_is_a_new_request():
    assert len(exchanges(trace_of([received("a", text="A"), finished("a", {"text": "B"}, text="A")] * 2))) == 2


def test_each_of_several_samples_counts_once():
    log = [received(["a", "b"], text=["Hi", "Hi"], sampling_params=[{"n": 2}, {"n": 2}])]
    log += [finished(name, {"text": name}, text="Hi", sampling_params={"n": 2}) for name in "xy"]
    assert exchanges(trace_of(log)) == [("Hi", "x"), ("Hi", "y")]


def test_ids_that_sglang_cut_get_a_warning():
    ids = list(range(3000))
    line = f"Finish: obj=GenerateReqInput(input_ids={ids[:1024]} ... {ids[-1024:]}), out={{'text': {'a' * 1024!r}"
    trace = trace_of(values_of([f"[2026-01-05 10:00:00 TP0] {line} ... {'z' * 1024!r}}}"]))
    assert exchanges(trace) == [(ids[:1024] + ids[-1024:], "a" * 1024)]
    assert has_warning(trace, "had a prompt that SGLang cut short")
    assert has_warning(trace, "had an output that SGLang cut short")


def test_a_level_without_prompts_names_the_level():
    with pytest.raises(VocabsmithError, match=r"2 records left out as having no prompt.* --log-requests-level 3"):
        trace_of([received(["a", "b"]), finished("a", {}), finished("b", {})])


def test_what_sglang_did_not_serve_is_left_out():
    aborted = {"meta_info": {"finish_reason": {"type": "abort"}, "completion_tokens": 0}}
    log = [received("HEALTH_CHECK_1", input_ids=[0]), received("a", text="A"), finished("a", aborted, text="A")]
    trace = trace_of([*log, finished("b", {"text": "C"}, text="B", lora_path="sql", image_data=["a.png"])])
    assert [(request.text, request.model) for request in requests_as_logged(trace)] == [("B", "sql")]
    for words in ("as a health check", "as a failed call", "had images"):
        assert has_warning(trace, words)


@pytest.mark.parametrize(("ids", "output"), [([7, 8, 9], [7, 8, 9]), ([5, 6, 7, 8, 9], [7, 8, 9]), ([9], "Yes.")])
def test_the_ids_of_an_output_are_used_only_if_they_are_all_there(ids, output):
    out = {"text": "Yes.", "output_ids": ids, "meta_info": {"completion_tokens": 3}}
    assert exchanges(trace_of([finished("a", out, input_ids=[5, 6])])) == [([5, 6], output)]


def test_a_wrong_type_at_any_key_is_read_or_refused_cleanly():
    meta_info = {"finish_reason": {"type": "stop"}, "prompt_tokens": 2, "completion_tokens": 1, "e2e_latency": 1}
    log = [
        received(["a", "b"], input_ids=[[1, 2], [3]], sampling_params=[{"n": 1}] * 2, cache_salt="x", lora_path="y"),
        finished("a", {"text": "B", "output_ids": [4], "meta_info": meta_info}, text="A", input_ids=[1, 2]),
        finished("c", {"text": "B", "meta_info": meta_info}, text="A"),
        *values_of([vllm_line(old_request("d", "D"))]),
    ]
    for broken in with_a_wrong_type(log, seed=0, count=200):
        try:
            assert exchanges(trace_of(broken))
        except VocabsmithError as error:
            assert str(error).startswith("the iterable, item")
