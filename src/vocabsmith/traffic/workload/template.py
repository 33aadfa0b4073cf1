"""A chat template, run in a process of its own. It is someone else's program, and Jinja's sandbox bounds no cost."""

import contextlib
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.traffic.logs.model import Message

Variables = Mapping[str, Any] | None

SECONDS = 10.0
HEADER = 9  # A reply starts with one of these, and then its length in eight bytes.
DONE, FAILED, REFUSED = b"dfr"

# For a tokenizer that has no template. Its end-of-text token, if it has one, closes each message.
PLAIN = (
    "{% for message in messages %}{{ message.role + ':\\n' + message.content + (eos_token or '\\n') + '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ 'assistant:\\n' }}{% endif %}"
)


class TemplateFailure(Exception):
    """The template refused a conversation, or broke on it."""


class Template:
    def __init__(self, name: str, sources: Mapping[str, str], special_tokens: Mapping[str, Any]) -> None:
        """`sources` has the template called "default", and perhaps one called "tool_use"."""
        self.name = name
        start = (
            "import sys; sys.path[:] = sys.argv[1:]; "
            "from vocabsmith.traffic.workload.template_runner import serve; serve()"
        )
        pipe = subprocess.PIPE
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", start, *sys.path], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        weakref.finalize(self, _stop, self._process)
        self._ask(dict(sources), dict(special_tokens), SECONDS, limits.RECORD_BYTES)

    def render(
        self, messages: Sequence[Message], tools: list[Any] | None, variables: Variables = None, *, prompt: bool = True
    ) -> str:
        return self._ask(list(messages), tools, dict(variables or {}), prompt)

    def _ask(self, *arguments: Any) -> str:
        try:
            request = pickle.dumps(arguments)
        except RecursionError:
            raise TemplateFailure("it is nested too deeply") from None
        process = self._process
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(len(request).to_bytes(8) + request)
            process.stdin.flush()
        header = process.stdout.read(HEADER)
        text: str = process.stdout.read(int.from_bytes(header[1:])).decode(errors="surrogatepass")
        if not header:
            late = process.wait() == -getattr(signal, "SIGPROF", 0)
            text = f"ran past its limit of {SECONDS:g} s" if late else f"crashed with status {process.returncode}"
        elif header[0] == DONE:
            return text
        elif header[0] == FAILED:
            raise TemplateFailure(text)
        raise VocabsmithError(f"{self.name}: its chat template {text}. Give another with --chat-template.")


def _stop(process: Any) -> None:
    process.kill()
    with contextlib.suppress(OSError), process:
        pass
