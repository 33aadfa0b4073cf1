"""Mark each character of the traffic that the model must be able to read."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.needs.quotes import code_points, find_quotes
from vocabsmith.traffic.needs.standing import mark_standing_text
from vocabsmith.traffic.needs.transcripts import INSTRUCTIONS, OTHER, TOOLS, Part, Transcript, read_transcripts
from vocabsmith.traffic.workload.chat import ChatTokenizer

NO_CONVERSATION = -1  # In place of a number, for a protected text by itself.

_BASIC_PLANE = 1 << 16


class MarkedText:
    """A transcript, and what the model needs of it. Each array has a flag for each character of `text`."""

    def __init__(self, transcript: Transcript, quotes: tuple[Array, Array], protect: Sequence[str]) -> None:
        self.conversation, self.parts = transcript
        self.text = transcript.text
        self._quotes = quotes
        self._protect = protect

    def from_origins(self, *origins: str, with_space: bool) -> Array:
        """Flag the text of these origins, with its white space or without."""
        flags = np.repeat([part.origin in origins for part in self.parts], [len(part.text) for part in self.parts])
        return flags if with_space else self._without_space(flags)

    @functools.cached_property
    def protected(self) -> Array:
        flags = np.zeros(len(self.text), bool)
        for text in self._protect:
            start = self.text.find(text)
            while start >= 0:
                flags[start : start + len(text)] = True
                start = self.text.find(text, start + 1)
        return flags

    @functools.cached_property
    def instructs(self) -> Array:
        """Flags the protected texts, and the instructions and tool definitions but for their white space."""
        flags: Array = self.protected | self.from_origins(INSTRUCTIONS, TOOLS, with_space=False)
        return flags

    def covers_instructions(self, starts: Array, stops: Array) -> Array:
        """Return whether each span has some of a protected text, or of the instructions.

        White space does not count. Nor does the punctuation at their edge: a task that happens to start with "__"
        puts ":\\n__" across the end of "Your task:".
        """
        is_within = self.from_origins(INSTRUCTIONS, TOOLS, with_space=True)
        covers: Array = any_within(self.instructs, starts, stops) & is_within[starts] & is_within[stops - 1]
        covers |= any_within(self.protected | self._alphanumeric(is_within), starts, stops)
        return covers

    @functools.cached_property
    def in_quote(self) -> Array:
        """Flags the texts that replies quote."""
        flags = np.zeros(len(self.text), bool)
        starts, stops = self._quotes
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            flags[start:stop] = True
        return flags

    @functools.cached_property
    def quoted(self) -> Array:
        """Flags those but for their white space."""
        return self._without_space(self.in_quote)

    def _without_space(self, flags: Array) -> Array:
        is_space, _ = _character_classes()
        kept = flags.copy()
        kept[flags] = ~is_space[self._codes[flags]]
        return kept

    def _alphanumeric(self, flags: Array) -> Array:
        _, is_alphanumeric = _character_classes()
        kept = flags.copy()
        kept[flags] = is_alphanumeric[self._codes[flags]]
        return kept

    @functools.cached_property
    def _codes(self) -> Array:
        codes: Array = np.minimum(code_points(self.text), _BASIC_PLANE)
        return codes


class MarkedTraffic:
    """Yields each transcript of some conversations, in order, and then each protected text by itself."""

    def __init__(
        self,
        conversations: Sequence[Conversation],
        chat: ChatTokenizer | None,
        *,
        protect: Sequence[str],
        caution: float = 1,
    ) -> None:
        """`caution` is that of `mark_standing_text`."""
        self.conversations = len(conversations)
        self._protect = [text for text in protect if text]
        transcripts = mark_standing_text(read_transcripts(conversations, chat), caution=caution)
        self._transcripts = [transcript for transcript in transcripts if transcript.parts]
        self._transcripts += [Transcript(NO_CONVERSATION, [Part(OTHER, text)]) for text in self._protect]
        self._quotes = list(map(find_quotes, self._transcripts))

    def absent(self, texts: Sequence[str]) -> list[str]:
        """Return those of some texts that no conversation holds."""
        missing = list(texts)
        for transcript in self._transcripts:
            if missing and transcript.conversation != NO_CONVERSATION:
                whole = transcript.text
                missing = [text for text in missing if text not in whole]
        return missing

    def __iter__(self) -> Iterator[MarkedText]:
        for transcript, quotes in zip(self._transcripts, self._quotes, strict=True):
            yield MarkedText(transcript, quotes, self._protect)


def any_within(flags: Array, starts: Array, stops: Array) -> Array:
    """Return whether each span holds a flagged character."""
    flagged = np.flatnonzero(flags)
    holds: Array = np.searchsorted(flagged, stops) > np.searchsorted(flagged, starts)
    return holds


@functools.cache
def _character_classes() -> tuple[Array, Array]:
    """Return two tables by code point: of white space, and of letters and digits. The last stands for all higher."""
    characters = list(map(chr, range(_BASIC_PLANE + 1)))
    return np.fromiter(map(str.isspace, characters), bool), np.fromiter(map(str.isalnum, characters), bool)
