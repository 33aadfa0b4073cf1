"""Load a TOKENIZER argument: a hub id, a folder, a `tokenizer.json`, a SentencePiece model, or `RANKS[:PATTERN]`."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.encoding import marked_encoding, read_text, to_utf8
from vocabsmith.inputs.formats import split_name
from vocabsmith.inputs.sources import find_sources, public_name
from vocabsmith.inputs.streams import open_content
from vocabsmith.tokenizer import hub, ranks
from vocabsmith.tokenizer.auto import load_auto
from vocabsmith.tokenizer.config import chat_templates
from vocabsmith.tokenizer.hub import Unavailable
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.sentence_piece import SentencePieceTokenizer

PROCESSOR_TEMPLATE_FILE = "chat_template.json"  # Where a model that also reads images may keep its chat template.
_CONFIG_FILES = ("tokenizer_config.json", "config.json", "chat_template.jinja", PROCESSOR_TEMPLATE_FILE)
_JSON_OBJECT_START = re.compile(r'\s*\{\s*"')


def load_tokenizers(places: Sequence[str]) -> dict[str, LoadedTokenizer]:
    """Load several tokenizers, keyed by their places. Those whose short names clash are named by their places too."""
    if not places:
        raise VocabsmithError("no tokenizer was given. Name one with -t.")
    tokenizers = {public_name(place): load_tokenizer(place) for place in places}
    uses = Counter(tokenizer.name for tokenizer in tokenizers.values())
    for place, tokenizer in tokenizers.items():
        if uses[tokenizer.name] > 1:
            tokenizer.name = place
    return tokenizers


def load_tokenizer(place: PathLike) -> LoadedTokenizer:
    """Load the tokenizer in a folder or a file, or fetch it from the hub if there is no such path."""
    place = os.fsdecode(place)
    path, pattern = _split_pattern(os.path.expanduser(place))
    if os.path.exists(path):
        name = public_name(_short_name(path))
        if os.path.isdir(path):
            return load_folder(Path(path), name)
        return _load_file(Path(path), name, pattern)
    if hub.is_repository_name(place):
        return load_folder(hub.fetch(place), place)
    raise Unavailable("missing", f"{public_name(place)}: no such file or folder, and not a hub id. Check the name.")


def main_file(folder: Path) -> Path | None:
    """Return the file that a folder's tokenizer is loaded from: the first that it has, in our order of preference."""
    candidates = [folder / name for name in hub.MAIN_FILES] + sorted(folder.glob("*.tiktoken"))
    return next((path for path in candidates if path.is_file()), None)


def load_folder(folder: Path, name: str) -> LoadedTokenizer:
    """Load the tokenizer in a folder, and call it `name`."""
    main = main_file(folder)
    if main is None:
        raise Unavailable("no tokenizer", f"{folder}: holds no tokenizer files. Give a folder with a tokenizer.json.")
    if not main.name.startswith("vocab."):
        return _load_file(main, name, pattern=None)
    auto = load_auto(folder)  # Only the model's class knows the pipeline that goes with a bare vocabulary.
    if isinstance(auto, str) or not hasattr(auto, "backend_tokenizer"):
        raise Unavailable(
            "unreadable", f"{name}: has a bare {main.name} that transformers cannot convert. Give a tokenizer.json."
        )
    data = auto.backend_tokenizer.to_str().encode()
    return JsonTokenizer(name, hashlib.sha256(data).hexdigest(), folder, orjson.loads(data))


def read_config(tokenizer: LoadedTokenizer) -> dict[str, Any]:
    """Return the tokenizer's config, with the special tokens and chat templates that other files of its folder add."""
    folder = tokenizer.folder
    config: dict[str, Any] = {}
    if folder is None:
        return config
    for path in (folder / "special_tokens_map.json", folder / "tokenizer_config.json"):
        if path.is_file():
            config |= {key: value for key, value in read_json(path).items() if value is not None}
    if (folder / "chat_template.jinja").is_file():
        config["chat_template"] = _read_chat_templates(folder)
    elif not chat_templates(config) and (folder / PROCESSOR_TEMPLATE_FILE).is_file():
        config["chat_template"] = read_json(folder / PROCESSOR_TEMPLATE_FILE).get("chat_template")
    return config


def read_template_file(path: Path) -> Any:
    """Return a file's chat template as a config would hold it. The file is Jinja, or JSON with a `chat_template`."""
    text = read_text(path)
    if path.suffix != ".json" and not _JSON_OBJECT_START.match(text):
        return text
    try:
        config = _parse_object(path, text)
    except Unavailable:
        if path.suffix == ".json":
            raise
        return text  # A template that prints JSON.
    if not chat_templates(config):
        raise VocabsmithError(f"{path}: is JSON with no `chat_template` in it. Give --chat-template a Jinja file.")
    return config["chat_template"]


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in a small file."""
    return _parse_object(path, read_text(path))


def _parse_object(path: Path, text: str | bytes) -> dict[str, Any]:
    try:
        content = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Unavailable(
            "unreadable", f"{path}, line {error.lineno:,}: not valid JSON ({error.msg}). Fetch it again."
        ) from None
    if not isinstance(content, dict):
        raise Unavailable("unreadable", f"{path}: should hold a JSON object. Fetch it again.")
    return content


def _read_chat_templates(folder: Path) -> str | list[dict[str, str]]:
    """Return a folder's template files as a config would hold them: one as a string, and several as a named list."""
    templates = {"default": read_text(folder / "chat_template.jinja")}
    additional = sorted(folder.glob("additional_chat_templates/*.jinja"))
    if not additional:
        return templates["default"]
    templates |= {path.stem: read_text(path) for path in additional}
    return [{"name": name, "template": template} for name, template in templates.items()]


def _split_pattern(place: str) -> tuple[str, str | None]:
    """Split `FILE:PATTERN` in two. Both may hold colons, so cut at the first that leaves a file."""
    if not os.path.exists(place):
        for index, character in enumerate(place):
            if character == ":" and os.path.isfile(place[:index]):
                return place[:index], place[index + 1 :]
    return place, None


def _short_name(path: str) -> str:
    """Return a folder's name, or a file's stem. `llama/tokenizer.json` is called after its folder."""
    absolute = os.path.abspath(path)
    if os.path.isdir(path):
        return os.path.basename(absolute)
    stem, _ = split_name(path)
    if stem == "tokenizer":
        return os.path.basename(os.path.dirname(absolute))
    return stem


def _load_file(path: Path, name: str, pattern: str | None) -> LoadedTokenizer:
    """Load a rank file, a `tokenizer.json` or a SentencePiece model, whichever the content shows it to be."""
    data = _read_tokenizer_bytes(path)
    sha256 = hashlib.sha256(data).hexdigest()
    if ranks.is_rank_file(data):
        setup = _rank_setup(path, data, pattern)
        spec = ranks.spec_of_ranks(str(path), data, setup)
        return ranks.RankTokenizer(name, _hash_with_setup(sha256, setup), None, spec)
    if pattern is not None:
        raise VocabsmithError(f"{path}: only a tiktoken rank file takes a pattern. Leave out `:{pattern}`.")
    folder = _config_folder(path)
    if data.lstrip(b" \t\r\n").startswith(b"{"):
        return JsonTokenizer(name, sha256, folder, _parse_object(path, data))
    return SentencePieceTokenizer(name, sha256, folder, data)


def _read_tokenizer_bytes(path: Path) -> bytes:
    """Return a file's bytes as they are hashed: decompressed, and in UTF-8 if a byte-order mark says that it is text.

    Without a mark nothing is decoded, since a SentencePiece model is binary.
    """
    with open_content(find_sources([path], [])[0]) as content:
        data = content.whole(limits.TOKENIZER_BYTES, "a tokenizer")
    if marked := marked_encoding(data):
        return b"".join(to_utf8([data], marked))
    return data


def _config_folder(path: Path) -> Path | None:
    """Return a file's folder if that has a config, and the config is of this file and not of another beside it."""
    folder = path.parent
    has_config = any((folder / name).is_file() for name in _CONFIG_FILES)
    if has_config and path == main_file(folder):
        return folder
    return None


def _rank_setup(path: Path, data: bytes, pattern: str | None) -> ranks.Setup:
    """Return what a rank file leaves out: its pattern, special tokens and normalizer. The user's pattern wins."""
    stem, _ = split_name(path.name)
    setup = ranks.well_known(stem, data) or _stored_rank_setup(path.with_name(ranks.SETUP_FILE))
    if pattern is not None:
        return setup._replace(pattern=pattern) if setup else ranks.Setup(pattern)
    if setup is None:
        message = f"{path}: a rank file does not hold its pattern. Add a name or a regex, as in {path.name}:llama3."
        raise Unavailable("no pattern", message)
    return setup


def _hash_with_setup(file_sha256: str, setup: ranks.Setup) -> str:
    """Return the hash of a rank file under one setup. Signatures and patches store it, so its spelling is fixed."""
    fields = f"pattern={setup.pattern!r}, special_tokens={setup.special_tokens!r}, normalize={setup.normalize!r}"
    return hashlib.sha256(f"({file_sha256!r}, Setup({fields}))".encode()).hexdigest()


def _stored_rank_setup(path: Path) -> ranks.Setup | None:
    """Read a `tiktoken.json`, or return None if there is none with a pattern in it."""
    stored = read_json(path) if path.is_file() else {}
    if "pat_str" not in stored:
        return None
    pattern, special_tokens = stored["pat_str"], stored.get("special_tokens", {})
    has_ids = isinstance(special_tokens, dict) and all(isinstance(value, int) for value in special_tokens.values())
    if not isinstance(pattern, str) or not has_ids:
        raise Unavailable("unreadable", f"{path}: needs `pat_str` as text, and `special_tokens` with ids. Mend it.")
    return ranks.Setup(pattern, special_tokens, stored.get("normalize", "none"))
