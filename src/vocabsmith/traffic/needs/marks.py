"""Mark each character of the traffic that the model must be able to read."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.needs.quotes import code_points, find_quotes
from vocabsmith.traffic.needs.standing import mark_standing_text
from vocabsmith.traffic.needs.transcripts import INSTRUCTIONS, TOOLS, Part, Transcript, read_transcripts
from vocabsmith.traffic.workload.chat import ChatTokenizer

NO_CONVERSATION = -1  # In place of a number, for a protected text by itself.

_BASIC_PLANE = 1 << 16


class MarkedText(NamedTuple):
    """A transcript, and what the model needs of it. The arrays are by character."""

    transcript: Transcript
    text: str
    instructs: Array  # It is part of a protected text, or part of the instructions and no white space.
    in_quote: Array  # It is part of a text that a reply quotes.
    quoted: Array  # It is that, and a letter or a digit.


def marked_texts(
    conversations: Sequence[Conversation], chat: ChatTokenizer | None, *, protect: Sequence[str], caution: float = 1
) -> Iterator[MarkedText]:
    """Yield each transcript of the conversations, in order, and then each protected text by itself.

    `caution` is that of `mark_standing_text`.
    """
    transcripts = mark_standing_text(read_transcripts(conversations, chat), caution=caution)
    transcripts += [Transcript(NO_CONVERSATION, [Part(INSTRUCTIONS, text)]) for text in protect]
    is_space, is_alphanumeric = _character_classes()
    for transcript in transcripts:
        text = transcript.text
        if not text:
            continue
        codes = np.minimum(code_points(text), _BASIC_PLANE)
        is_instruction = [part.origin in (INSTRUCTIONS, TOOLS) for part in transcript.parts]
        instructs = np.repeat(is_instruction, [len(part.text) for part in transcript.parts]) & ~is_space[codes]
        for protected in filter(None, protect):
            start = text.find(protected)
            while start >= 0:
                instructs[start : start + len(protected)] = True
                start = text.find(protected, start + len(protected))
        in_quote = np.zeros(len(text), bool)
        starts, stops = find_quotes(transcript)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            in_quote[start:stop] = True
        yield MarkedText(transcript, text, instructs, in_quote, quoted=in_quote & is_alphanumeric[codes])


@functools.cache
def _character_classes() -> tuple[Array, Array]:
    """Return two tables by code point: of white space, and of letters and digits. The last stands for all higher."""
    characters = list(map(chr, range(_BASIC_PLANE + 1)))
    return np.fromiter(map(str.isspace, characters), bool), np.fromiter(map(str.isalnum, characters), bool)
