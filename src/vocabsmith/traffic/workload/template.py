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

SECONDS = 10.0  # Of processor time, for one request.

# A question to the process is its length and then a pickle. An answer is a status byte, its length and then text.
LENGTH_BYTES = 8
DONE = ord("d")
FAILED = ord("f")  # On this conversation.
REFUSED = ord("r")  # The template is not valid, or went over a limit.

# The process finds this package as we did, whatever put it on our path.
_START_RUNNER = (
    "import sys; sys.path[:] = sys.argv[1:]; from vocabsmith.traffic.workload.template_runner import serve; serve()"
)

# For a tokenizer that has no template. Its end-of-text token, if it has one, closes each message.
PLAIN = (
    "{% for message in messages %}{{ message.role + ':\\n' + message.content + (eos_token or '\\n') + '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ 'assistant:\\n' }}{% endif %}"
)


class TemplateFailure(Exception):
    """The template refused a conversation, or broke on it."""


class Template:
    """A model's chat template. Its process ends when this object is collected."""

    def __init__(self, name: str, sources: Mapping[str, str], special_tokens: Mapping[str, Any]) -> None:
        """`sources` has the template called "default", and perhaps one called "tool_use"."""
        self.name = name
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", _START_RUNNER, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        weakref.finalize(self, _stop, self._process)
        self._ask(dict(sources), dict(special_tokens), SECONDS, limits.RECORD_BYTES)

    def render(
        self, messages: Sequence[Message], tools: list[Any] | None, variables: Variables = None, *, prompt: bool = True
    ) -> str:
        """Return the text of a conversation. With `prompt`, it ends in what asks the model to write."""
        return self._ask(list(messages), tools, dict(variables or {}), prompt)

    def _ask(self, *arguments: Any) -> str:
        """Send the arguments to the process, and return the text of its answer."""
        try:
            request = pickle.dumps(arguments)
        except RecursionError:
            raise TemplateFailure("it is nested too deeply") from None
        process = self._process
        with contextlib.suppress(BrokenPipeError):  # If it has died, the missing answer shows that.
            process.stdin.write(len(request).to_bytes(LENGTH_BYTES) + request)
            process.stdin.flush()
        header = process.stdout.read(1 + LENGTH_BYTES)
        if not header:
            raise self._unusable(_cause_of_death(process.wait()))
        text: str = process.stdout.read(int.from_bytes(header[1:])).decode(errors="surrogatepass")
        if header[0] == DONE:
            return text
        if header[0] == FAILED:
            raise TemplateFailure(text)
        raise self._unusable(text)

    def _unusable(self, problem: str) -> VocabsmithError:
        return VocabsmithError(f"{self.name}: its chat template {problem}. Give another with --chat-template.")


def _cause_of_death(status: int) -> str:
    """Say why the process ended. Its timer ends it with SIGPROF."""
    if status == -getattr(signal, "SIGPROF", 0):
        return f"ran past its limit of {SECONDS:g} s"
    return f"crashed with status {status}"


def _stop(process: Any) -> None:
    """Kill the process, close its pipes and wait for it."""
    process.kill()
    with contextlib.suppress(OSError), process:
        pass
