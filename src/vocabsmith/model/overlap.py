"""Digests of the parts of a text, by which it is known when it comes back in another shape.

A passage's own digest changes with any change to it. But a file's lines are the same whether it is read whole or line
by line, and a conversation's earlier prompts are the same after it has gone on for more turns.
"""

import hashlib
import json
import re
from collections.abc import Iterable

from vocabsmith.model.passages import DIGEST_LENGTH, Excerpt, Passage, digest_of
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.logs.pool import loaded

_LINE = re.compile(r"[^\r\n]+")
_SHORTEST_LINE = 20  # In characters. Shorter lines, such as `else:`, are shared by texts that have nothing in common.


def earlier_prompt_digests(conversation: Conversation) -> list[str]:
    """Return the digests that a conversation would have had, had its log ended at each earlier reply.

    A conversation's digest is the hash of the JSON `[messages, tools, text, blocks]` of its longest prompt. The
    messages are hashed one at a time, so that a long conversation is read only once.
    """
    request = conversation.longest
    closing = "], " + json.dumps([request.tools, request.plain_prompt, request.blocks]).removeprefix("[")
    messages_hash = hashlib.sha256(b"[[")
    digests = []
    for number, message in enumerate(request.messages):
        if number:
            if message.get("role") == "assistant":
                prompt_hash = messages_hash.copy()
                prompt_hash.update(closing.encode())
                digests.append(prompt_hash.hexdigest()[:DIGEST_LENGTH])
            messages_hash.update(b", ")
        messages_hash.update(json.dumps(loaded(message)).encode())
    return digests


def line_digests(text: str) -> set[str]:
    """Return the digests of a text's long lines, both as they stand and without the white space around them."""
    lines = _long_lines(text)
    return {digest_of(line.encode()) for line in (*lines, *_stripped(lines))}


def trained_line_digests(excerpts: Iterable[Excerpt], held_out: Iterable[Passage]) -> set[str]:
    """Return the digests of the long lines that one set's training windows reach into, less the set's boilerplate.

    Boilerplate, such as a licence or a system prompt, is any line that is also part of a held-out document.
    """
    passages: dict[str, Passage] = {}
    ranges: dict[str, set[tuple[int, int]]] = {}
    for excerpt in excerpts:
        passages[excerpt.passage.digest] = excerpt.passage
        ranges.setdefault(excerpt.passage.digest, set()).add(_widen_to_lines(excerpt))

    lines: set[str] = set()
    for digest, passage in passages.items():
        trained_text = "\n".join(passage.text[start:stop] for start, stop in ranges[digest])
        if passage.conversation is None:
            lines |= _stripped(_long_lines(trained_text))
        else:  # A chat template writes on a message's first and last lines, so take them from the message itself.
            message_lines = _stripped(_long_lines("\n".join(_document_texts(passage))))
            lines |= {line for line in message_lines if line in trained_text}

    for passage in held_out:
        for document in _document_texts(passage):
            if "\n" in document.strip():  # A line that is a whole document is no boilerplate.
                lines -= _stripped(_long_lines(document))
    return {digest_of(line.encode()) for line in lines}


def _long_lines(text: str) -> set[str]:
    return {line for line in _LINE.findall(text) if len(line.strip()) >= _SHORTEST_LINE}


def _stripped(lines: Iterable[str]) -> set[str]:
    return {line.strip() for line in lines}


def _widen_to_lines(excerpt: Excerpt) -> tuple[int, int]:
    """Return where an excerpt's first line starts and its last line stops."""
    text = excerpt.passage.text
    start = text.rfind("\n", 0, excerpt.start) + 1
    stop = text.find("\n", max(excerpt.stop - 1, start))
    return start, (stop if stop >= 0 else len(text))


def _document_texts(passage: Passage) -> list[str]:
    """Return the text of each of a passage's documents, or of each message if it is a conversation."""
    if passage.conversation is None:
        starts = [document.start for document in passage.documents]
        return [passage.text[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]
    request = passage.conversation.longest
    if request.plain is not None:
        return [passage.text]
    return [text_of(loaded(message)) for message in request.history]
