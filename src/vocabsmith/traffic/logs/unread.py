"""Find the text that a logged message has under keys that we do not read, so that none is lost without a word."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

# Keys that describe a message, or repeat it, and that no model is shown.
_METADATA_KEYS = frozenset(
    (
        *("id", "uuid", "type", "object", "status", "model", "finish_reason", "stop_reason", "stop_sequence"),
        *("time", "timestamp", "date", "ts", "created", "createdat", "usage", "logprobs", "metadata", "meta"),
        *("error", "headers"),
        *("annotations", "citations", "cache_control", "provider_specific_fields", "signature", "output_config"),
        *("extra", "agent", "thought", "action"),  # Of mini-swe-agent and SWE-agent.
        *("artifact", "example"),  # Of LangChain.
        *("language", "country", "state", "header", "markdown"),  # Of WildChat and ShareGPT.
    )
)
_METADATA_ENDINGS = ("_id", "_ids", "_at", "_time", "_type", "_metadata")
_PROSE = re.compile(r"[^\W\d][,.:;!?]?\s+[^\W\d]|[^\x00-\x7f]{4}")  # Two words, or a script that needs no spaces.


class UnreadText(NamedTuple):
    """A key of a message that holds some text."""

    key: str
    is_prose: bool  # Or else it is a single word, which may well be a label.


def unread_texts(raw: Mapping[str, Any], read_keys: Collection[str], read_texts: Collection[str]) -> list[UnreadText]:
    """Return each other key that has text at any depth, unless that is metadata or a copy of what was read."""
    found = []
    for key, value in raw.items():
        if key in read_keys or _is_metadata(key):
            continue
        texts = [text for text in _texts_in(value) if not any(text in read for read in read_texts)]
        if texts:
            found.append(UnreadText(key, any(_PROSE.search(text) for text in texts)))
    return found


def _is_metadata(key: Any) -> bool:
    return key in _METADATA_KEYS or str(key).endswith(_METADATA_ENDINGS)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value.strip()
    elif isinstance(value, list):
        for inner in value:
            yield from _texts_in(inner)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            if not _is_metadata(key):
                yield from _texts_in(inner)
