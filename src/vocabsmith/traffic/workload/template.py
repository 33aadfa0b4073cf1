"""A chat template, run in a process of its own. It is someone else's program, and Jinja's sandbox bounds no cost."""

import contextlib
import itertools
import operator
import pickle
import signal
import struct
import subprocess
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError

Message = Mapping[str, Any]  # As in `logs.model`. That imports NumPy, which the template's process has no use for.
Variables = Mapping[str, Any] | None

SECONDS = 10.0  # Of processor time, for one request.

# A question to the process is its length and then a pickle. It holds some runs of calls, and each call gets an answer:
# a header, and then text in UTF-8.
LENGTH_BYTES = 8
ANSWER_HEADER = struct.Struct("<BQQ")  # The status, the characters kept of the text before, and the bytes that follow.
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


class TemplateCall(NamedTuple):
    """The arguments of `apply_chat_template`."""

    messages: Sequence[Message]  # Each is a dict.
    tools: list[Any] | None = None
    variables: Variables = None
    add_generation_prompt: bool = True  # The text ends in what asks the model to write.
    continue_final_message: bool = False  # It ends with the last message's text, which the model goes on with.
    prefill: str = ""  # Follows what the template prints. Some engines continue a message in this way.


def first_true(flags: Iterable[bool], *, default: int) -> int:
    """Return the index of the first flag that is true."""
    return next(itertools.compress(itertools.count(), flags), default)


class TextDelta(NamedTuple):
    """A text, told by how it differs from the one before: so many of that one's characters, and then others."""

    kept: int
    added: str

    @classmethod
    def between(cls, before: str, after: str) -> "TextDelta":
        """Return the change that keeps the most. From "abc" to "abde" it keeps 2, and adds "de"."""
        kept, most = 0, min(len(before), len(after))
        if after.startswith(before):
            kept = most
        while kept < most:
            middle = (kept + most + 1) // 2
            if after.startswith(before[kept:middle], kept):
                kept = middle
            else:
                most = middle - 1
        return cls(kept, after[kept:])

    @classmethod
    def between_parts(cls, before: Sequence[str], after: Sequence[str]) -> "TextDelta":
        """Do as `between` does for texts that are in parts. The parts that both start with are not joined."""
        shared = first_true(map(operator.ne, before, after), default=min(len(before), len(after)))
        rest = cls.between("".join(before[shared:]), "".join(after[shared:]))
        return cls(sum(map(len, after[:shared])) + rest.kept, rest.added)

    def applied_to(self, before: str) -> str:
        return before[: self.kept] + self.added


Answer = TextDelta | TemplateFailure


class Template:
    """A model's chat template. Its process ends when this object is collected."""

    def __init__(self, name: str, sources: Mapping[str, str], special_tokens: Mapping[str, Any]) -> None:
        """`sources` has the template called "default", and perhaps one called "tool_use"."""
        self.name = name
        self._sources = dict(sources)
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", _START_RUNNER, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        weakref.finalize(self, _stop, self._process)
        # The answers that the process still owes: the list that they go into, and their number.
        self._awaited: list[Answer] = []
        self._owed = 0
        self._send((dict(sources), dict(special_tokens), SECONDS, limits.RECORD_BYTES))
        self._answer()

    def source_for(self, *, has_tools: bool) -> str:
        """Return the source of the template that a request goes to."""
        if has_tools and "tool_use" in self._sources:
            return self._sources["tool_use"]
        return self._sources["default"]

    def render(
        self, messages: Sequence[Message], tools: list[Any] | None, variables: Variables = None, *, prompt: bool = True
    ) -> str:
        """Return the text of a conversation. With `prompt`, it ends in what asks the model to write."""
        return self.render_call(TemplateCall(messages, tools, variables, add_generation_prompt=prompt))

    def render_call(self, call: TemplateCall) -> str:
        """Return the text of one call."""
        (answer,) = self.start([call])()
        if isinstance(answer, TemplateFailure):
            raise answer
        return answer.added

    def start(self, *runs: Sequence[TemplateCall]) -> Callable[[], list[Answer]]:
        """Set the process to work on some runs of calls, and return a function that waits for all their answers.

        A call's text is a change from the last one in its run that did not fail, and the first is a change from "".
        A message that several calls hold is sent to the process once.
        """
        calls = sum(map(len, runs))
        self._read_owed_answers()  # Or each side could wait for the other to empty a pipe.
        try:
            self._send(runs)
        except RecursionError:
            return lambda: [TemplateFailure("it is nested too deeply")] * calls
        answers = self._awaited = []
        self._owed = calls

        def wait() -> list[Answer]:
            if answers is self._awaited:
                self._read_owed_answers()
            return answers

        return wait

    def _read_owed_answers(self) -> None:
        owed, self._owed = self._owed, 0
        self._awaited.extend(self._answer() for _ in range(owed))

    def _send(self, question: Any) -> None:
        data = pickle.dumps(question)
        with contextlib.suppress(BrokenPipeError):  # If the process has died, the missing answer shows that.
            self._process.stdin.write(len(data).to_bytes(LENGTH_BYTES) + data)
            self._process.stdin.flush()

    def _answer(self) -> Answer:
        """Read the next answer of the process."""
        header = self._process.stdout.read(ANSWER_HEADER.size)
        if len(header) < ANSWER_HEADER.size:
            raise self._unusable(_cause_of_death(self._process.wait()))
        status, kept, size = ANSWER_HEADER.unpack(header)
        data = self._process.stdout.read(size)
        if len(data) < size:
            raise self._unusable(_cause_of_death(self._process.wait()))
        text = data.decode(errors="surrogatepass")
        if status == DONE:
            return TextDelta(kept, text)
        if status == FAILED:
            return TemplateFailure(text)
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
