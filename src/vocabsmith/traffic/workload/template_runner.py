"""The process that runs a chat template: as `apply_chat_template` does, in Jinja's sandbox, under limits."""

import contextlib
import json
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, NoReturn

import jinja2
import jinja2.ext
from jinja2.sandbox import ImmutableSandboxedEnvironment

from vocabsmith.common.limits import over
from vocabsmith.traffic.workload.template import DONE, FAILED, REFUSED, TemplateFailure

_MEMORY = 1 << 30
# The time that a template has left grows back by this much with each request, and with each byte of it.
_SECONDS_A_REQUEST, _SECONDS_A_BYTE = 0.25, 1e-6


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
    def getattr(self, obj: Any, attribute: str) -> Any:
        # `message.role` and `loop.first` are most of what a template does, and neither can reach anything.
        if type(obj) is dict and attribute in obj and not hasattr(dict, attribute):
            return obj[attribute]
        if type(obj) is jinja2.runtime.LoopContext and attribute in ("first", "last", "index", "index0"):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)


def _refuse(message: str) -> NoReturn:
    raise TemplateFailure(message)


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def serve() -> None:
    """Answer each request on standard input. The first holds the templates and the limits."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends us.
    with contextlib.suppress(ImportError, OSError, ValueError):  # Where there is none, or it is lower already.
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, resource.getrlimit(resource.RLIMIT_AS)[1]))
    requests = _requests()
    _, (sources, special_tokens, seconds, longest) = next(requests)
    _set_timer(left := seconds)
    try:
        templates = _compile(sources, special_tokens)
    except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError, MemoryError) as error:
        return _reply(REFUSED, f"is not valid at line {getattr(error, 'lineno', 1)} ({error})")
    _reply(DONE, "")
    for size, (messages, tools, variables, prompt) in requests:
        _set_timer(left := min(max(left, 0) + _SECONDS_A_REQUEST, seconds) + size * _SECONDS_A_BYTE)
        started, template = time.process_time(), templates["default" if tools is None else "tool_use"]
        try:
            text = template.render(
                {"documents": None, **variables}, messages=messages, tools=tools, add_generation_prompt=prompt
            )
            _reply(*(DONE, text) if len(text) <= longest else (REFUSED, f"prints a prompt {over(longest)}"))
        except MemoryError:
            _reply(REFUSED, f"takes memory {over(_MEMORY)}")
        except Exception as error:  # It is someone else's program.
            _reply(FAILED, (str(error) or type(error).__name__)[:1000])
        left -= time.process_time() - started


def _compile(sources: Mapping[str, str], special_tokens: Mapping[str, Any]) -> dict[str, jinja2.Template]:
    """With no loader, `include` and `import` reach no file."""
    environment = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols])
    environment.filters["tojson"] = _to_json
    environment.globals |= {"raise_exception": _refuse, "strftime_now": datetime.now().strftime, **special_tokens}
    plain = environment.from_string(sources["default"])
    return {
        "default": plain,
        "tool_use": environment.from_string(sources["tool_use"]) if "tool_use" in sources else plain,
    }


def _set_timer(seconds: float) -> None:
    """It counts processor time, and its signal ends the process wherever that is."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _requests() -> Iterator[tuple[int, Any]]:
    while size := int.from_bytes(sys.stdin.buffer.read(8)):
        yield size, pickle.loads(sys.stdin.buffer.read(size))


def _reply(status: int, text: str) -> None:
    data = text.encode(errors="surrogatepass")
    sys.stdout.buffer.write(bytes([status]) + len(data).to_bytes(8) + data)
    sys.stdout.buffer.flush()
