"""What SGLang writes under `--log-requests`. `server_lines` brings its text form to the JSON form.

{"timestamp": "2026-01-05T10:00:00", "event": "request.finished", "rid": "r1", "obj": {"text": "Hi"}, "out": {...}}
"""

from collections.abc import Iterator, Mapping
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.chat_shapes import label_in
from vocabsmith.traffic.logs.formats.engine_calls import EngineCall, entries_of, read_engine_call
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.wrapped_calls import NOT_GENERATION
from vocabsmith.traffic.logs.model import BadRecord, NoTraffic, Request
from vocabsmith.traffic.logs.python_reprs import CLASS_KEY, CUT
from vocabsmith.traffic.logs.times import time_in
from vocabsmith.traffic.logs.usage import read_usage

_RECEIVED, _FINISHED = "request.received", "request.finished"
_OTHER_EVENTS = ("request.received.openai", "scheduler.status")  # The first is followed by `request.received`.
_KEPT_AT_EACH_END = 1024  # Characters or ids, at the default level.
_PER_PROMPT = ("rid", "text", "input_ids", "cache_salt", "extra_key", "lora_path", "sampling_params")
_NAMING_FIELDS = ("rid", "session_id", "conversation_id", "routing_key", "lora_path", "custom_labels")

_NO_PROMPT = "as having no prompt; start SGLang with --log-requests-level 3"
_CUT_PROMPT = "had a prompt that SGLang cut short, so far too few tokens are counted; use --log-requests-level 3"
_CUT_OUTPUT = "had an output that SGLang cut short, so only its start counts as cached; use --log-requests-level 3"
_UNFINISHED = "did not finish within the file, and counted all the same, though the server may have refused some"
_MEDIA = "had images, audio or video, whose tokens are not counted"


class _Halves(dict[tuple[str, str], EngineCall]):
    """By event and id: the requests of which earlier files had only that line.

    SGLang starts a new file every hour, and the files may be read in any order.
    """


def recognizes(entry: LogEntry) -> bool:
    event = entry.outer.get("event")
    return event in _OTHER_EVENTS or (event in (_RECEIVED, _FINISHED) and "obj" in entry.outer)


def gather(entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """Yield an entry for each request, in the order in which they came. One is logged then, and again at its end."""
    calls: list[EngineCall] = []
    halves: dict[tuple[str, str], EngineCall] = {}  # By event and id: those of which there has been only that line.
    entry = None
    for entry in entries:
        event, logged = entry.outer["event"], entry.outer.get("obj")
        if event in _OTHER_EVENTS:
            continue
        if not isinstance(logged, Mapping):
            calls.append(EngineCall(Request(entry.request.place)))
            calls[-1].refuse(BadRecord("has `obj` that is not an object"))
            continue
        earlier_halves = entry.state(_Halves)
        for request in _each_of_batch({"rid": entry.outer.get("rid"), **logged}):
            request_id = label_in(request.get("rid")) or ""
            if event == _FINISHED:
                call = halves.pop((_RECEIVED, request_id), None) or earlier_halves.pop((_RECEIVED, request_id), None)
            elif _has_several_samples(request):
                continue  # Each sample finishes under a new id, and is counted then.
            else:
                call = earlier_halves.pop((_FINISHED, request_id), None)
            if call is None:
                call = _new_call(entry, request)
                calls.append(call)
                if request_id:
                    halves[event, request_id] = call
            if event == _FINISHED:
                _finish(call, entry)
    for (event, _), call in halves.items():
        if event == _RECEIVED:
            call.warnings.append(_UNFINISHED)
    if entry is not None:
        entry.state(_Halves).update(halves)
        yield from entries_of(calls, entry)


def _each_of_batch(request: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return a request for each prompt. A batch has a list in each field that may differ."""
    text, ids = request.get("text"), request.get("input_ids")
    if ids and isinstance(ids, list) and isinstance(ids[0], list):
        size = len(ids)
    elif text and isinstance(text, list):
        size = len(text)
    elif request.get("rid") and isinstance(request["rid"], list) and not (text or ids):
        size = len(request["rid"])
    else:
        return [request]
    lists = {name: request[name] for name in _PER_PROMPT if isinstance(request.get(name), list)}
    return [{**request, **{name: nested_value(lists, name, index) for name in lists}} for index in range(size)]


def _has_several_samples(request: Mapping[str, Any]) -> bool:
    samples = nested_value(request, "sampling_params", "n")
    return isinstance(samples, int) and samples > 1


def _new_call(entry: LogEntry, logged: Mapping[str, Any]) -> EngineCall:
    """Read a request from the first line that has it."""
    request = Request(entry.request.place, time=_arrival(entry), model=label_in(logged.get("lora_path")))
    salts = [str(logged[name]) for name in ("cache_salt", "extra_key") if logged.get(name)]
    request.tenant = " ".join(salts) or None
    fields = {name: logged[name] for name in _NAMING_FIELDS if logged.get(name)}
    call = EngineCall(request, {**fields, "headers": entry.outer.get("headers")})

    text, ids = logged.get("text"), logged.get("input_ids")
    if str(logged.get("rid")).startswith("HEALTH_CHECK"):
        call.refuse(NoTraffic("as a health check"))
    elif logged.get(CLASS_KEY) == "EmbeddingReqInput" or "is_cross_encoder_request" in logged:
        call.refuse(NoTraffic(NOT_GENERATION))
    elif not text and not ids:
        call.refuse(NoTraffic(_NO_PROMPT))
    else:
        prompt: Any = ids or text  # Beside ids, the text is only what they decode to.
        if _is_cut(prompt):
            call.warnings.append(_CUT_PROMPT)
            prompt = prompt[:_KEPT_AT_EACH_END] + prompt[-_KEPT_AT_EACH_END:]
        call.set_prompt(entry, prompt)
    if "multimodal" in entry.outer or any(logged.get(f"{kind}_data") for kind in ("image", "audio", "video")):
        call.warnings.append(_MEDIA)
    return call


def _arrival(entry: LogEntry) -> float | None:
    """Return when a request came. The line of its end has the time of that, and how long it took."""
    time, latency = entry.request.time, nested_value(entry.outer, "out", "meta_info", "e2e_latency")
    if time is None or not isinstance(latency, int | float) or not 0 <= latency < time:
        return time
    return time_in("timestamp", time - latency)


def _finish(call: EngineCall, entry: LogEntry) -> None:
    """Add a request's output, and the server's counts."""
    out = entry.outer.get("out")
    usage = call.request.usage = read_usage(nested_value(out, "meta_info"))
    written = usage.output_tokens if usage else None
    if nested_value(out, "embedding") is not None:
        call.refuse(NoTraffic(NOT_GENERATION))
    if nested_value(out, "meta_info", "finish_reason", "type") == "abort" and not written:
        call.refuse(NoTraffic("as a failed call"))

    output = nested_value(out, "text")
    ids = nested_value(out, "output_ids")
    if ids and isinstance(ids, list):
        if written is None or _is_cut(ids):
            output = ids
        elif len(ids) >= written:  # A stream's last line may have only its last few.
            output = ids[len(ids) - written :]
    if _is_cut(output):
        call.warnings.append(_CUT_OUTPUT)
        output = output[:_KEPT_AT_EACH_END]
    call.set_output(entry, output)


def _is_cut(value: Any) -> bool:
    """Whether the middle of a text or of a list of ids was left out."""
    if not isinstance(value, str | list):
        return False
    return value[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END] in (CUT, [CUT])


FORMAT = LogFormat(name="sglang", recognizes=recognizes, read=read_engine_call, gather=gather)
