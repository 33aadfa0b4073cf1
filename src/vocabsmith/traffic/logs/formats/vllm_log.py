"""What vLLM writes under `--enable-log-requests` and `--enable-log-outputs`, as JSON or through `server_lines`.

{"asctime": "2026-01-05 10:00:00", "name": "vllm", "message": "Request cmpl-1-0 details: prompt: 'Hi', prompt_..."}

A request has up to five kinds of line, in this order: its body, its prompt, its parameters, its output's ids, and its
output's text. Older versions have the prompt in the line of the parameters, and the ids in that of the text.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.formats.chat_shapes import stored_messages
from vocabsmith.traffic.logs.formats.engine_calls import EngineCall, entries_of, read_engine_call
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.wrapped_calls import NOT_GENERATION, PROMPT_KEYS, read_call
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.model import BadRecord, NoTraffic, Request
from vocabsmith.traffic.logs.python_reprs import read_repr
from vocabsmith.traffic.logs.server_lines import VLLM_ARGUMENTS, VLLM_MESSAGE
from vocabsmith.traffic.logs.times import time_in

_ID = r"(?P<id>.{1,200}?)"  # A client may choose it.
_REQUEST = re.compile(rf"Request {_ID} (?:(?P<body>JSON body: )|details: prompt: )")
_RECEIVED = re.compile(rf"Received request {_ID}: (?:(?P<prompt>prompt: )|(?=params: ))")
_OUTPUT = re.compile(
    rf"Generated response {_ID}(?P<stream> \(streaming \w+\))?(?:(?P<ids> details: output_token_ids: )|: output: )"
)
_FAILED = re.compile(rf"Request {_ID} failed\b")
_PARAMETERS = re.compile(r"(?:, )?(?:sampling_)?params: (?P<kind>\w+)(?:\(n=(?P<samples>\d{1,6}))?")
_PROMPT_IDS, _OUTPUT_IDS = ", prompt_token_ids: ", ", output_token_ids: "
_ADAPTER = re.compile(r"lora_request: LoRARequest\(lora_name=")
_LIMIT = re.compile(r"max_log_len(?:': |=)(\d{1,9})")
_PART_OF_REQUEST = re.compile(r"[-_]\d+$")  # "cmpl-a1-0" is the first prompt of "cmpl-a1".
_ENDPOINT = re.compile(r"^[a-z]+-")
_SUMMARIES = ("[tool_calls: ", "<streaming_complete: ")  # These stand in place of an output.
_NAMING_FIELDS = ("cache_salt", "user", "metadata", "session_id", "conversation_id")

_MOST_BODIES = 256  # That wait for their prompts. The body of a request that was refused waits in vain.
_LEAST_ALIKE = 3  # So many prompts of the same, greatest and round length show a limit.

_NO_PROMPT = "as having no prompt; start vLLM with VLLM_LOGGING_LEVEL=DEBUG and without --max-log-len"
_CUT_PROMPT = "had a prompt that --max-log-len seems to have cut, so too few tokens are counted; start vLLM without it"
_NO_OUTPUT = (
    "had no output in the log, so the reply is neither cached nor counted; vLLM logs it with --enable-log-outputs"
)
_LOST_SALT = "had a cache_salt that could not be matched to its prompt, so it may share a cache that it did not"


def recognizes(entry: LogEntry) -> bool:
    message = entry.outer.get("message")
    if not isinstance(message, str) or "messages" in entry.fields or "prompt" in entry.fields:
        return False
    return str(entry.outer.get("name")).partition(".")[0] == "vllm" or VLLM_MESSAGE.match(message) is not None


def gather(entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """Yield an entry for each prompt, in the order in which they came."""
    log = _ServerLog()
    entry = None
    for entry in entries:
        log.add(entry)
    if entry is not None:
        yield from entries_of(log.finished_calls(entry), entry)


@dataclass(slots=True)
class _Answers:
    """The prompts of one request to the server, which its outputs follow in order, with `samples` for each."""

    calls: list[EngineCall] = field(default_factory=list)
    samples: int = 1
    outputs_seen: int = 0


class _ServerLog:
    """Puts together the requests of one file, a line at a time."""

    def __init__(self) -> None:
        self._calls: list[EngineCall] = []
        self._bodies: dict[str, tuple[str, str]] = {}  # By id: the place and the JSON.
        self._claimed: set[str] = set()  # The ids of those bodies that a prompt has followed.
        self._prompted: dict[str, EngineCall] = {}  # By id: calls that wait for the line of their parameters.
        self._answers: dict[str, _Answers] = {}  # By each id that an output may have.
        self._output_ids: dict[str, Any] = {}  # By id: they wait for the line of their text.
        self._limit: int | None = None  # --max-log-len, if the log shows it.
        self._longest = 0  # In characters or ids.
        self._longest_calls: list[EngineCall] = []

    def add(self, entry: LogEntry) -> None:
        """Take in a line. One that cannot be read stays among the calls, so that it is reported."""
        message = entry.outer["message"]
        try:
            if match := _REQUEST.match(message):
                if match["body"]:
                    self._add_body(entry, match["id"], message[match.end() :])
                else:
                    self._prompted[match["id"]] = self._read_prompt(entry, message, match.end())[0]
            elif match := _RECEIVED.match(message):
                self._add_request(entry, message, match)
            elif match := _OUTPUT.match(message):
                self._add_output(entry, message, match)
            elif match := _FAILED.match(message):
                self._add_failure(match["id"])
            elif message.startswith(VLLM_ARGUMENTS) and (limit := _LIMIT.search(message)):
                self._limit = int(limit[1])
        except BadRecord as problem:
            self._calls.append(EngineCall(Request(entry.request.place)))
            self._calls[-1].refuse(problem)

    def finished_calls(self, entry: LogEntry) -> list[EngineCall]:
        """Return the calls, with the warnings that only the whole file can give."""
        for body_id in list(self._bodies):
            self._forget_body(entry, body_id)
        is_round = self._longest % 50 == 0 or self._longest % 64 == 0
        if self._longest == self._limit or (is_round and len(self._longest_calls) >= _LEAST_ALIKE):
            for call in self._longest_calls:
                call.warnings.append(_CUT_PROMPT)
        for call in self._calls:
            if call.request.plain and not call.request.output:
                call.warnings.append(_NO_OUTPUT)
        return self._calls

    def _new_call(self, entry: LogEntry) -> EngineCall:
        time = time_in("asctime", entry.outer.get("asctime")) or entry.request.time
        self._calls.append(EngineCall(Request(entry.request.place, time=time)))
        return self._calls[-1]

    def _add_body(self, entry: LogEntry, body_id: str, text: str) -> None:
        self._bodies[body_id] = entry.request.place, text
        if len(self._bodies) > _MOST_BODIES:
            self._forget_body(entry, next(iter(self._bodies)))

    def _forget_body(self, entry: LogEntry, body_id: str) -> None:
        place, text = self._bodies.pop(body_id)
        if body_id not in self._claimed and '"cache_salt":"' in text:
            entry.ledger.note("request", _LOST_SALT, place)
        self._claimed.discard(body_id)

    def _body_of(self, request_id: str) -> Mapping[str, Any]:
        """Return a request's body, if the log has it whole. That of "cmpl-a1-0" is logged as "a1"."""
        whole_id = _PART_OF_REQUEST.sub("", request_id)
        for body_id in (request_id, whole_id, _ENDPOINT.sub("", request_id), _ENDPOINT.sub("", whole_id)):
            if body_id in self._bodies:
                self._claimed.add(body_id)
                body = parse_embedded_json(self._bodies[body_id][1])
                return body if isinstance(body, Mapping) else {}
        return {}

    def _read_prompt(self, entry: LogEntry, message: str, start: int) -> tuple[EngineCall, int]:
        """Add a call with the prompt that starts at a position. Return it, and where the prompt's text ends."""
        text, end = read_repr(message, start)
        ids_start = message.rfind(_PROMPT_IDS, end)  # The parameters may stand between, with a user's words in them.
        if ids_start < 0:
            raise BadRecord("has a prompt in a line that is cut off")
        ids, _ = read_repr(message, ids_start + len(_PROMPT_IDS))
        call = self._new_call(entry)
        prompt = ids or text
        if not prompt:
            call.refuse(NoTraffic(_NO_PROMPT))
            return call, end
        call.set_prompt(entry, prompt)
        if call.problem is None:
            if len(prompt) > self._longest:
                self._longest, self._longest_calls = len(prompt), []
            if len(prompt) == self._longest:
                self._longest_calls.append(call)
            if isinstance(text, str) and ids and len(text) == len(ids) >= 10:  # The limit cuts both to one length.
                self._limit = len(ids)
        return call, end

    def _add_request(self, entry: LogEntry, message: str, match: re.Match[str]) -> None:
        """Read the line that every request has, whatever the level of logging."""
        request_id, end = match["id"], match.end()
        call = self._prompted.pop(request_id, None)
        if match["prompt"]:
            call, end = self._read_prompt(entry, message, end)
        parameters = _PARAMETERS.match(message, end)
        generates = parameters is None or parameters["kind"] not in ("None", "PoolingParams")
        body = self._body_of(request_id)
        if call is None:
            call = self._new_call(entry)
            if generates:
                _read_body(call, entry, body, request_id)
        if not generates:
            call.refuse(NoTraffic(NOT_GENERATION))
            return

        call.fields = {name: body[name] for name in _NAMING_FIELDS if body.get(name)}
        if "cache_salt" in call.fields:
            call.request.tenant = str(body["cache_salt"])
        # A server has one cache under all the names of its model, and one more for each adapter.
        adapter = _ADAPTER.match(message, max(message.rfind("lora_request: "), 0))
        call.request.model = entry.intern(str(read_repr(message, adapter.end())[0])) if adapter else None

        samples = max(int(parameters["samples"] or 1), 1) if parameters else 1
        self._answers[request_id] = _Answers([call], samples)
        whole_id = _PART_OF_REQUEST.sub("", request_id)
        if whole_id != request_id:
            # The parts of a response are its turns, and only the last one's output is logged.
            if request_id.endswith(("-0", "_0")) or request_id.startswith("resp_") or whole_id not in self._answers:
                self._answers[whole_id] = _Answers([], samples)
            self._answers[whole_id].calls.append(call)

    def _add_failure(self, request_id: str) -> None:
        """Leave out a request that was logged, and that the engine then refused."""
        if request_id in self._answers:
            for call in self._answers[request_id].calls:
                call.refuse(NoTraffic("as a failed call"))

    def _add_output(self, entry: LogEntry, message: str, match: re.Match[str]) -> None:
        request_id = match["id"]
        if "delta" in (match["stream"] or "") or request_id not in self._answers:
            return  # A stream is logged again in whole. Its pieces lack the ids of those that had no text.
        value, end = read_repr(message, match.end())
        if match["ids"]:
            self._output_ids[request_id] = value
            return
        ids = self._output_ids.pop(request_id, None)
        if message.startswith(_OUTPUT_IDS, end):
            ids, _ = read_repr(message, end + len(_OUTPUT_IDS))
        text = None if str(value).startswith(_SUMMARIES) else value

        answers = self._answers[request_id]
        index, sample = divmod(answers.outputs_seen, answers.samples)
        answers.outputs_seen += 1
        if sample > 0 or index >= len(answers.calls):
            return
        call = answers.calls[index]
        if not call.request.history:
            call.set_output(entry, ids or text)
        elif text and isinstance(text, str):
            reply = stored_messages(entry, [{"role": "assistant", "content": text}])
            call.request.history = [*call.request.messages, *reply]


def _read_body(call: EngineCall, entry: LogEntry, body: Mapping[str, Any], request_id: str) -> None:
    """Take a request's prompt from its body, where the log does not have it rendered."""
    if not any(body.get(key) for key in PROMPT_KEYS):
        call.refuse(NoTraffic(_NO_PROMPT))
        return
    prompts, index = body.get("prompt"), request_id.rpartition("-")[2]
    if isinstance(prompts, list) and not all(isinstance(prompt, int) for prompt in prompts):
        body = {**body, "prompt": {str(number): prompt for number, prompt in enumerate(prompts)}.get(index)}
    try:
        call.request = read_call(entry, body, time=call.request.time, model=None, usage=None).request
    except (BadRecord, NoTraffic) as problem:
        call.refuse(problem)


FORMAT = LogFormat(name="vllm", recognizes=recognizes, read=read_engine_call, gather=gather)
