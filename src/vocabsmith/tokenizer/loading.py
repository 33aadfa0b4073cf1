"""Load a TOKENIZER argument: a hub id, a folder, a `tokenizer.json`, a SentencePiece model, or `RANKS[:PATTERN]`."""

import codecs
import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.formats import split_name
from vocabsmith.inputs.sources import find_sources, public_name
from vocabsmith.inputs.streams import open_content
from vocabsmith.tokenizer import hub, ranks
from vocabsmith.tokenizer.auto import load_auto
from vocabsmith.tokenizer.hub import Unavailable
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.sentence_piece import SentencePieceTokenizer

_OWN_RANKS = "tiktoken.json"


def load_tokenizers(places: Sequence[str]) -> dict[str, LoadedTokenizer]:
    """Load several, under names that differ. Each is keyed by its place."""
    if not places:
        raise VocabsmithError("no tokenizer was given. Name one with -t.")
    tokenizers = {public_name(place): load_tokenizer(place) for place in places}
    uses = Counter(tokenizer.name for tokenizer in tokenizers.values())
    for place, tokenizer in tokenizers.items():
        if uses[tokenizer.name] > 1:
            tokenizer.name = place
    return tokenizers


def load_tokenizer(place: PathLike) -> LoadedTokenizer:
    place = os.fsdecode(place)
    path, pattern = _split_pattern(os.path.expanduser(place))
    if os.path.isdir(path):
        return load_folder(Path(path), public_name(os.path.basename(os.path.abspath(path))))
    if os.path.exists(path):
        stem = split_name(path)[0]
        name = os.path.basename(os.path.dirname(os.path.abspath(path))) if stem == "tokenizer" else stem
        return _load_file(Path(path), public_name(name), pattern)
    if hub.is_repository_name(place):
        return load_folder(hub.fetch(place), place)
    raise Unavailable("missing", f"{public_name(place)}: no such file or folder, and not a hub id. Check the name.")


def main_file(folder: Path) -> Path | None:
    named = (folder / name for name in hub.MAIN_FILES)
    return next((path for path in (*named, *sorted(folder.glob("*.tiktoken"))) if path.is_file()), None)


def load_folder(folder: Path, name: str) -> LoadedTokenizer:
    main = main_file(folder)
    if main is None:
        raise Unavailable("no tokenizer", f"{folder}: holds no tokenizer files. Give a folder with a tokenizer.json.")
    if not main.name.startswith("vocab."):
        return _load_file(main, name, None)
    auto = load_auto(folder)  # Only the model's class knows the pipeline that goes with a bare vocabulary.
    if isinstance(auto, str) or not hasattr(auto, "backend_tokenizer"):
        raise Unavailable(
            "unreadable", f"{name}: has a bare {main.name} that transformers cannot convert. Give a tokenizer.json."
        )
    data = auto.backend_tokenizer.to_str().encode()
    return JsonTokenizer(name, hashlib.sha256(data).hexdigest(), folder, orjson.loads(data))


def _split_pattern(place: str) -> tuple[str, str | None]:
    """A pattern may hold colons, and so may a path: cut at the first that leaves a file."""
    cuts = (at for at, character in enumerate(place) if character == ":" and os.path.isfile(place[:at]))
    at = None if os.path.exists(place) else next(cuts, None)
    return (place, None) if at is None else (place[:at], place[at + 1 :])


def _load_file(path: Path, name: str, pattern: str | None) -> LoadedTokenizer:
    with open_content(find_sources([path], [])[0]) as content:
        data = _unmarked(content.whole(limits.TOKENIZER_BYTES, "a tokenizer"))
    digest = hashlib.sha256(data).hexdigest()
    if ranks.is_rank_file(data):
        setup = _setup(path, data, pattern)
        digest = hashlib.sha256(repr((digest, setup)).encode()).hexdigest()
        return JsonTokenizer(name, digest, None, ranks.spec_of_ranks(str(path), data, setup))
    if pattern is not None:
        raise VocabsmithError(f"{path}: only a tiktoken rank file takes a pattern. Leave out `:{pattern}`.")
    has_config = any(
        (path.parent / file).is_file() for file in ("tokenizer_config.json", "config.json", "chat_template.jinja")
    )
    folder = path.parent if has_config and path == main_file(path.parent) else None
    if data.lstrip(b" \t\r\n").startswith(b"{"):
        return JsonTokenizer(name, digest, folder, read_json(path, data))
    return SentencePieceTokenizer(name, digest, folder, data)


def read_config(tokenizer: LoadedTokenizer) -> dict[str, Any]:
    """The tokenizer's config, with what other files of its folder add to it."""
    config: dict[str, Any] = {}
    if folder := tokenizer.folder:
        for file in (folder / "special_tokens_map.json", folder / "tokenizer_config.json"):
            config |= (
                {key: value for key, value in read_json(file).items() if value is not None} if file.is_file() else {}
            )
        if (file := folder / "chat_template.jinja").is_file():
            others = {path.stem: read_text(path) for path in sorted(folder.glob("additional_chat_templates/*.jinja"))}
            named = [{"name": name, "template": text} for name, text in {"default": read_text(file), **others}.items()]
            config["chat_template"] = named if others else named[0]["template"]
    return config


def _unmarked(data: bytes) -> bytes:
    """Windows tools save text with a byte-order mark, and some in UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def read_text(path: Path) -> str:
    try:
        return _unmarked(path.read_bytes()).decode().replace("\r\n", "\n").replace("\r", "\n")
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "not UTF-8")
        raise Unavailable("unreadable", f"{path}: {reason}. Check the path and the file.") from None


def read_json(path: Path, data: bytes | None = None) -> dict[str, Any]:
    try:
        content = orjson.loads(_unmarked(path.read_bytes()) if data is None else data)
    except orjson.JSONDecodeError as error:
        raise Unavailable(
            "unreadable", f"{path}, line {error.lineno:,}: not valid JSON ({error.msg}). Fetch it again."
        ) from None
    except OSError as error:
        raise Unavailable("unreadable", f"{path}: {error.strerror}. Check the path and its permissions.") from None
    if not isinstance(content, dict):
        raise Unavailable("unreadable", f"{path}: should hold a JSON object. Fetch it again.")
    return content


def _setup(path: Path, data: bytes, pattern: str | None) -> ranks.Setup:
    known = ranks.well_known(split_name(path.name)[0], data)
    if known is None and (beside := path.with_name(_OWN_RANKS)).is_file() and "pat_str" in (own := read_json(beside)):
        known = ranks.Setup(own["pat_str"], own.get("special_tokens", {}), own.get("normalize", "none"))
        specials = known.special_tokens.values() if isinstance(known.special_tokens, dict) else [None]
        if not isinstance(known.pattern, str) or not all(isinstance(index, int) for index in specials):
            raise Unavailable(
                "unreadable", f"{beside}: needs `pat_str` as text, and `special_tokens` with ids. Mend it."
            )
    if pattern is not None:
        return known._replace(pattern=pattern) if known else ranks.Setup(pattern)
    if known is None:
        message = f"{path}: a rank file does not hold its pattern. Add a name or a regex, as in {path.name}:llama3."
        raise Unavailable("no pattern", message)
    return known
