"""The process that runs a chat template: as `apply_chat_template` does, in Jinja's sandbox, under limits."""

import contextlib
import gc
import json
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, BinaryIO, NoReturn

import jinja2
import jinja2.defaults
import jinja2.ext
from jinja2.sandbox import ImmutableSandboxedEnvironment

from vocabsmith.common.limits import over
from vocabsmith.traffic.workload.loop_reuse import ReusingTemplate
from vocabsmith.traffic.workload.template import (
    ANSWER_HEADER,
    DONE,
    FAILED,
    LENGTH_BYTES,
    REFUSED,
    TemplateCall,
    TemplateFailure,
    TextDelta,
)

_MEMORY = 1 << 30
_LONGEST_ERROR = 1000
_ANSWER_BUFFER = 1 << 23
# The time that a template has left grows back by this much with each request, and with each byte of it.
_SECONDS_A_REQUEST = 0.25
_SECONDS_A_BYTE = 1e-6

_ALWAYS_GIVEN = {"messages", "tools", "add_generation_prompt", "raise_exception", "strftime_now", "loop"}
_CONTINUE_TAG = "CONTINUE_FINAL_MESSAGE_TAG "  # The one that transformers uses, space and all.


class _Unusable(Exception):
    """The template is not valid, or went over a limit."""


class _Generation(jinja2.ext.Extension):
    """`{% generation %}` marks the assistant's text for training, and prints it unchanged."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> Any:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("_print"), [], [], body).set_lineno(line)

    def _print(self, caller: Callable[[], str]) -> str:
        return caller()


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's sandbox, with a short cut past its slow checks for the commonest attributes."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        # `message.role` and `loop.first` are most of what a template does, and neither can reach anything.
        if type(obj) is dict and attribute in obj and not hasattr(dict, attribute):
            return obj[attribute]
        if type(obj) is jinja2.runtime.LoopContext and attribute in ("first", "last", "index", "index0"):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)


def _refuse(message: str) -> NoReturn:
    """Stand for `raise_exception`, by which a template refuses a conversation."""
    raise TemplateFailure(message)


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Stand for `tojson` as transformers has it. Jinja's own escapes HTML and sorts the keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def serve() -> None:
    """Answer each question on standard input. The first holds the templates and the limits."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends us.
    gc.set_threshold(200_000)
    _limit_memory()
    # The parent reads only when it has done its own work, and this buffer lets us get on with ours meanwhile.
    with open(sys.stdout.fileno(), "wb", buffering=_ANSWER_BUFFER) as answers:
        try:
            _answer_questions(answers)
        except _Unusable as problem:
            _reply(answers, REFUSED, str(problem))


def _answer_questions(answers: BinaryIO) -> None:
    questions = _questions()
    _, (sources, special_tokens, most_seconds, longest_prompt) = next(questions)
    _set_timer(most_seconds)
    try:
        templates = _compile(sources, special_tokens)
    except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError, MemoryError) as error:
        raise _Unusable(f"is not valid at line {getattr(error, 'lineno', 1)} ({error})") from None
    _reply(answers, DONE, "")
    answers.flush()

    seconds_left = most_seconds
    for size, runs in questions:
        for calls in runs:
            previous: list[str] = []
            for call in calls:
                seconds_left = min(max(seconds_left, 0) + _SECONDS_A_REQUEST, most_seconds) + size * _SECONDS_A_BYTE
                _set_timer(seconds_left)
                started = time.process_time()
                previous = _answer_call(answers, templates, call, previous, longest_prompt)
                seconds_left -= time.process_time() - started
        answers.flush()


def _answer_call(
    answers: BinaryIO,
    templates: Mapping[str, ReusingTemplate],
    call: TemplateCall,
    previous: list[str],
    longest_prompt: int,
) -> list[str]:
    """Write how a call's text differs from the previous one, and return the text that the next goes on from.

    The texts are in parts.
    """
    try:
        parts = _render(templates["default" if call.tools is None else "tool_use"], call)
        change = TextDelta.between_parts(previous, parts)
    except MemoryError:
        raise _Unusable(f"takes memory {over(_MEMORY)}") from None
    except Exception as error:  # It is someone else's program.
        _reply(answers, FAILED, (str(error) or type(error).__name__)[:_LONGEST_ERROR])
        return previous
    if change.kept + len(change.added) > longest_prompt:
        raise _Unusable(f"prints a prompt {over(longest_prompt)}")
    _reply(answers, DONE, change.added, kept=change.kept)
    return parts


def _render(template: ReusingTemplate, call: TemplateCall) -> list[str]:
    """Return a call's text, in parts. To continue a message, a tag is put at its end, and the text is cut at that."""
    messages = list(call.messages)
    if call.continue_final_message:
        messages[-1] = _tagged(messages[-1])
    arguments = {"messages": messages, "tools": call.tools, "add_generation_prompt": call.add_generation_prompt}
    parts = template.render_parts({"documents": None, **(call.variables or {}), **arguments})
    if not call.continue_final_message:
        return [*parts, call.prefill]
    before, tag, after = "".join(parts).rpartition(_CONTINUE_TAG.strip())
    if not tag:
        raise TemplateFailure("it does not print the message that is to be continued")
    if after.startswith(" "):
        return [before]
    return [before.rstrip()]  # The template trims a message, so it would have trimmed this one.


def _tagged(message: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of a message with the tag at the end of its text."""
    content = message.get("content")
    if isinstance(content, str):
        return {**message, "content": content + _CONTINUE_TAG}
    if not content:
        raise TemplateFailure("the message that is to be continued has no text")
    *parts, last = content
    return {**message, "content": [*parts, {**last, "text": last["text"] + _CONTINUE_TAG}]}


def parse_template(source: str) -> jinja2.nodes.Template:
    """Return the syntax tree of a template that is known to compile. Nothing of it is run."""
    return _environment().parse(source)


def variables_of_requests(source: str) -> set[str]:
    """Return the variables that a template reads and that only a request can give it, such as `documents`."""
    tree = parse_template(source)
    names = {name.name for name in tree.find_all(jinja2.nodes.Name) if name.ctx == "load"}
    names -= {name.name for name in tree.find_all(jinja2.nodes.Name) if name.ctx != "load"}
    names -= {macro.name for macro in tree.find_all(jinja2.nodes.Macro)}
    return {
        name for name in names - _ALWAYS_GIVEN - set(jinja2.defaults.DEFAULT_NAMESPACE) if not name.endswith("_token")
    }


def _environment() -> _Sandbox:
    return _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols])


def _compile(sources: Mapping[str, str], special_tokens: Mapping[str, Any]) -> dict[str, ReusingTemplate]:
    """Compile the templates "default" and "tool_use". With no loader, `include` and `import` reach no file."""
    environment = _environment()
    environment.filters["tojson"] = _to_json
    environment.globals |= {"raise_exception": _refuse, "strftime_now": datetime.now().strftime, **special_tokens}
    default = ReusingTemplate(environment, sources["default"])
    tool_use = ReusingTemplate(environment, sources["tool_use"]) if "tool_use" in sources else default
    return {"default": default, "tool_use": tool_use}


def _limit_memory() -> None:
    with contextlib.suppress(ImportError, OSError, ValueError):  # Where there is no such limit, or it is lower already.
        import resource

        _, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, hard_limit))


def _set_timer(seconds: float) -> None:
    """End this process after so much more processor time. The signal does that wherever the template is."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _questions() -> Iterator[tuple[int, Any]]:
    """Yield each question's size in bytes and its content, until the parent closes the pipe."""
    while size := int.from_bytes(sys.stdin.buffer.read(LENGTH_BYTES)):
        yield size, pickle.loads(sys.stdin.buffer.read(size))


def _reply(answers: BinaryIO, status: int, text: str, *, kept: int = 0) -> None:
    data = text.encode(errors="surrogatepass")
    answers.write(ANSWER_HEADER.pack(status, kept, len(data)) + data)
