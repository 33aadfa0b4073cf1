"""Find *standing text*: instructions that a program writes into user turns or tool results, again and again.

Before the first reply, that is any text that many conversations have. Later, most that repeats is a tool's banner, so
there it must also read as sentences, and either speak to its reader or be long and common.
"""

import itertools
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import regex

from vocabsmith.traffic.diagnosis.fixed_blocks import fixed_blocks
from vocabsmith.traffic.needs.locating import Span
from vocabsmith.traffic.needs.transcripts import INSTRUCTIONS, OTHER, REPLIES, TOOL_RESULTS, USER, Part, Transcript

SOURCES = (USER, TOOL_RESULTS, OTHER)  # The origins of the text that comes to the model from outside.

_LEAST_CONVERSATIONS = 3
_REPEATED_SHARE = 0.04  # Of the conversations, for a line to repeat,
_COMMON_SHARE = 0.25  # to be common,
_OPENING_SHARE = 0.5  # and to be part of the opening whatever it says.
_FAMILY_SHARE = 0.1  # Of the openings, for a block at a fixed place. Fewer may be a form that people filled in.
_LEAST_SENTENCE_WORDS = 4
_LEAST_LONG_LETTERS = 80
_LEAST_PLAIN_SHARE = 0.75  # Of a sentence's words.
_OPENINGS_SEARCHED = 256
_OPENING_CHARACTERS = 1 << 22

_DIGITS = str.maketrans("123456789", "000000000")  # "Found 2 actions" and "Found 3 actions" are one line.
_LETTERS = r"\p{L}[\p{L}\p{M}\u200c\u200d]*"  # In the scripts of India, vowels are marks.
_PLAIN_WORD = regex.compile(rf"[(\"'\u00bf\u00a1]?{_LETTERS}(?:['\u2019-]{_LETTERS})*[)\"',:;\u060c\p{{STerm}}]*")
_SENTENCE_END = regex.compile(r"(?<!\.)[:\p{STerm}][)\"']?\Z")
# Chinese, Japanese, Thai, Lao, Burmese and Khmer have no spaces to count words by.
_UNSPACED_SENTENCE = regex.compile(r"[\u3040-\u9fff]{6}|\p{Line_Break=Complex_Context}{16}")
_ADDRESS = re.compile(
    r"\b(?:you|your|please|must|should|do not|don't|never|always|remember|make sure)\b"
    r"|(?:^|[.:] )(?:answer|reply|respond|use|try|keep|write|call|continue|avoid)\b|[\u8bf7\u4f60]",
    re.IGNORECASE,
)


def mark_standing_text(transcripts: Sequence[Transcript], *, caution: float = 1) -> list[Transcript]:
    """Return the transcripts with their standing text cut out as parts of its own, whose origin is INSTRUCTIONS.

    With a `caution` of 2, text needs only half the usual share of the conversations.
    """
    finder = _StandingText(transcripts, caution)
    cut: dict[Part, list[Part]] = {}
    marked = []
    for transcript in transcripts:
        parts = []
        for part in transcript.parts:
            if part not in cut:
                cut[part] = list(_cut(part, finder.spans(part.text))) if part.origin in SOURCES else [part]
            parts += cut[part]
        marked.append(transcript._replace(parts=parts))
    return marked


class _StandingText:
    """Knows what repeats in some traffic."""

    def __init__(self, transcripts: Sequence[Transcript], caution: float) -> None:
        conversations = len({transcript.conversation for transcript in transcripts})

        def least(share: float) -> float:
            return max(_LEAST_CONVERSATIONS, share * conversations / caution)

        openings = [(transcript.conversation, _opening(transcript)) for transcript in transcripts]
        sources = [(number, [part.text for part in parts if part.origin in SOURCES]) for number, parts in transcripts]
        self._repeated = _lines_held_by(sources, least(_REPEATED_SHARE))
        self._sentences = set(filter(_is_a_sentence, self._repeated))
        self._common = {line for line in self._sentences if self._repeated[line] >= least(_COMMON_SHARE)}
        self._opening_lines = _lines_held_by(openings, least(_OPENING_SHARE))
        sample = _some_of([text for _, texts in openings for text in texts])
        self._blocks = [
            block
            for block in fixed_blocks(sample or [""])
            if sum(block in text for text in sample) >= _FAMILY_SHARE * len(sample) / caution
        ]
        self._openings = {text for _, texts in openings for text in texts}

    def spans(self, text: str) -> list[Span]:
        """Return where a text has standing text. The spans are in no order, and may overlap."""
        lines = text.translate(_DIGITS).split("\n")
        keys = [line.rstrip() for line in lines]
        starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
        spans = []
        if text in self._openings:
            spans += [(starts[row], starts[row + 1]) for row, key in enumerate(keys) if key in self._opening_lines]
        if not self._sentences.isdisjoint(keys):
            spans += [(starts[first], starts[last + 1]) for first, last in self._messages(keys)]
        for block in self._blocks:
            if (start := text.find(block)) >= 0:
                spans.append((start, start + len(block)))
        return spans

    def _messages(self, lines: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Yield the first and the last row of each run of repeated lines that is a message to the model.

        It reaches from its first paragraph that instructs to its last, which leaves out a tool's wrapper and banners.
        If that one leads on to more, as "Submit with:" does, it takes in the rest of the run.
        """
        for run in _runs(range(len(lines)), lambda row: not lines[row] or lines[row] in self._repeated):
            paragraphs = _runs(run, lambda row: lines[row] in self._sentences)
            found = [rows for rows in paragraphs if self._instructs({lines[row] for row in rows})]
            if found:
                last = found[-1][-1]
                yield found[0][0], run[-1] if lines[last].endswith(":") else last

    def _instructs(self, sentences: set[str]) -> bool:
        if any(map(_ADDRESS.search, sentences)):
            return True
        return sum(map(_plain_letters, sentences & self._common)) >= _LEAST_LONG_LETTERS


def _runs(rows: Iterable[int], belongs: Callable[[int], bool]) -> list[list[int]]:
    """Return each run of rows that all belong."""
    return [list(run) for does_belong, run in itertools.groupby(rows, key=belongs) if does_belong]


def _opening(transcript: Transcript) -> list[str]:
    """Return what came from the user before the first reply."""
    before_a_reply = itertools.takewhile(lambda part: part.origin != REPLIES, transcript.parts)
    return [part.text for part in before_a_reply if part.origin in (USER, OTHER)]


def _some_of(texts: Sequence[str]) -> list[str]:
    """Return a seeded sample of the distinct texts that is small enough to search for blocks."""
    distinct = list(dict.fromkeys(texts))
    random.Random(0).shuffle(distinct)
    sample, characters = [], 0
    for text in distinct[:_OPENINGS_SEARCHED]:
        if characters < _OPENING_CHARACTERS:
            sample.append(text)
            characters += len(text)
    return sample


def _lines_held_by(texts: Sequence[tuple[int, list[str]]], least: float) -> dict[str, int]:
    """Return the lines that at least so many conversations hold, with their counts. Texts come by conversation."""
    holders = Counter[str]()
    for _, group in itertools.groupby(texts, key=lambda entry: entry[0]):
        joined = "\n".join({text for _, own_texts in group for text in own_texts})
        holders.update({line.rstrip() for line in joined.translate(_DIGITS).split("\n")})
    return {line: count for line, count in holders.items() if line and count >= least}


def _is_a_sentence(line: str) -> bool:
    """Whether a line is prose. One that is indented or a comment is taken to be from a file that a tool printed."""
    if line[0].isspace() or line.startswith(("#", "//")):
        return False
    if _UNSPACED_SENTENCE.search(line):
        return True
    words = re.sub(r"</?[\w-]+>", " ", line).split()
    plain = sum(1 for word in words if _PLAIN_WORD.fullmatch(word))
    if plain < _LEAST_SENTENCE_WORDS:
        return False
    if _ADDRESS.search(line):
        return True
    return plain >= _LEAST_PLAIN_SHARE * len(words) and _SENTENCE_END.search(line) is not None


def _plain_letters(line: str) -> int:
    return sum(len(word) for word in line.split() if _PLAIN_WORD.fullmatch(word) or _UNSPACED_SENTENCE.search(word))


def _cut(part: Part, spans: list[Span]) -> Iterator[Part]:
    """Cut these spans out of a part, as instructions. Those with only white space between them become one."""
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and not part.text[merged[-1][1] : start].strip():
            merged[-1] = (merged[-1][0], max(merged[-1][1], stop))
        else:
            merged.append((start, stop))
    position = 0
    for start, stop in merged:
        if start > position:
            yield Part(part.origin, part.text[position:start])
        yield Part(INSTRUCTIONS, part.text[start:stop])
        position = stop
    if position < len(part.text):
        yield Part(part.origin, part.text[position:])
