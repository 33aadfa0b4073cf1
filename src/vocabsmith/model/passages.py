"""A DATA argument, traces or plain text, as passages for a model to read."""

import bisect
import hashlib
import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import byte_size
from vocabsmith.inputs.batch import whole_documents
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.reading import FileReading
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.workload.setting import ChatTokenizer
from vocabsmith.traffic.workload.template import TemplateFailure

KEPT_BYTES = 1 << 26
_PASSAGE_BYTES, _FEWEST_PASSAGES = 2048, 64


@dataclass(frozen=True)
class Passage:
    """A conversation, or some documents in a row. It is the unit of splits and of intervals."""

    text: str
    digest: str
    documents: Sequence[tuple[int, str]]  # Where each one starts, and its digest.
    conversation: Conversation | None = None

    def digests_between(self, start: int, stop: int) -> list[str]:
        first = bisect.bisect_right(self.documents, start, key=lambda document: document[0]) - 1
        return [digest for at, digest in self.documents[max(first, 0) :] if at < stop]


@dataclass
class PassageSet:
    name: str
    role: str  # "target" or "external".
    sha256: str
    items: list[Passage]
    warnings: list[str] = field(default_factory=list)
    chat: ChatTokenizer | None = None
    files: list[FileReading] = field(default_factory=list)

    @property
    def rendering(self) -> str:
        return self.chat.digest if self.chat else "plain"

    def replies(self, passage: Passage) -> list[tuple[int, int]]:
        """The characters that the model wrote."""
        if not (self.chat and passage.conversation):
            return []
        spans = []
        for request in passage.conversation.requests:
            try:
                prompt, reply = self.chat.renderer.render(request), self.chat.renderer.reply(request)
            except TemplateFailure:
                continue
            if reply and passage.text.startswith(prompt):
                spans.append((len(prompt), len(prompt) + len(reply)))
        return spans


def passages_of_trace(trace: Trace, role: str, chat: ChatTokenizer) -> PassageSet:
    if trace.hashes_only:
        raise VocabsmithError(f"{trace.name}: has hashes and no text, so a model cannot read it. Give conversations.")
    items = []
    for conversation in trace.conversations:
        last = conversation.longest
        try:
            text = chat.renderer.render(last) + chat.renderer.reply(last)
        except TemplateFailure as failure:
            trace.ledger.bad(last.place, f"the chat template fails on it ({failure})", "Give another --chat-template")
            continue
        items.append(Passage(text, conversation.digest, [(0, conversation.digest)], conversation))
    if not items:
        raise VocabsmithError(f"{trace.name}: no conversation could be rendered. Give another --chat-template.")
    return PassageSet(trace.name, role, trace.sha256, items, trace.warnings(), chat, trace.files)


def passages_of_corpus(corpus: Corpus, role: str) -> PassageSet:
    """Of a large corpus, keep the passages with the lowest digests. That is a fair sample, and the same each time."""
    documents = whole_documents(corpus.batches("Reading"))
    opening, size = [], 0
    while size < _PASSAGE_BYTES * _FEWEST_PASSAGES and (document := next(documents, None)) is not None:
        opening.append(document)
        size += len(document)
    kept: list[tuple[int, int, list[bytes]]] = []
    held, sampled = 0, False
    least = min(_PASSAGE_BYTES, size // _FEWEST_PASSAGES)
    for number, group in enumerate(_grouped(itertools.chain(opening, documents), least)):
        heapq.heappush(kept, (-int(digest_of(b"\n".join(group)), 16), number, group))
        held += sum(map(len, group))
        while held > KEPT_BYTES and len(kept) > 1:
            held, sampled = held - sum(map(len, heapq.heappop(kept)[2])), True
    items = [_joined(group) for *_, group in sorted(kept, key=lambda entry: entry[1])]
    sample = [f"Of {corpus.name}, a sample of {byte_size(held)} was used."] * sampled
    return PassageSet(corpus.name, role, corpus.account.sha256, items, [*corpus.warnings(), *sample])


def _grouped(documents: Iterable[bytes], least: int) -> Iterator[list[bytes]]:
    group, size = [], 0
    for document in documents:
        group.append(document)
        size += len(document)
        if size >= least:
            yield group
            group, size = [], 0
    if group:
        yield group


def _joined(group: list[bytes]) -> Passage:
    texts = [document.decode() for document in group]
    starts = itertools.accumulate((len(text) + 1 for text in texts), initial=0)
    return Passage(
        "\n".join(texts), digest_of(b"\n".join(group)), list(zip(starts, map(digest_of, group), strict=False))
    )


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
