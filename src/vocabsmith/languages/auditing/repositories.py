"""The population of a census, and the verdict on each member."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import whole_documents
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.inputs.sources import public_name
from vocabsmith.tokenizer import hub
from vocabsmith.tokenizer.loading import load_folder, load_tokenizer, main_file
from vocabsmith.tokenizer.word_class import word_class

# Languages whose usual script writes vowels as marks, by their ISO 639-1 and 639-3 codes.
_AFFECTED = re.compile(
    "(language:)?(as|asm|awa|bho|bn|ben|bo|bod|brx|doi|dv|div|dz|dzo|gu|guj|hi|hin|hne|km|khm|kn|kan|kok|lo|lao|mag|mai"
    "|ml|mal|mr|mar|my|mya|ne|nep|npi|new|or|ori|ory|pa|pan|sa|san|shn|si|sin|ta|tam|te|tel|th|tha)([_-][A-Z][A-Za-z]+)?"
)
_FILE_SUFFIXES = (".tiktoken", ".model")


@dataclass(frozen=True)
class Repository:
    name: str
    downloads: int | None = None
    affected_language: bool = False
    word_class: str | None = None
    sha256: str | None = None
    patterns: tuple[str, ...] = ()
    left_out: str | None = None  # Why it has no word class, in a word or two.
    detail: str | None = None


def named(places: Sequence[str]) -> Iterator[Repository]:
    """A place is a tokenizer, a folder with tokenizers somewhere below it, or a `.txt` that lists one a line."""
    for place in places:
        if os.path.isdir(place):
            yield from (Repository(str(path)) for path in _below(Path(place), top=True))
        elif place.endswith(".txt") and os.path.basename(place) != "vocab.txt":
            lines = whole_documents(Corpus.of(Path(place), ReadOptions(format="text", unit="line")).batches("Reading"))
            yield from (Repository(name) for line in lines if (name := line.decode().partition("#")[0].strip()))
        else:
            yield Repository(place)


def _below(folder: Path, *, top: bool = False) -> list[Path]:
    """The tokenizers below a folder. A folder with none stands for itself if it is a model's, or was named."""
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    main = main_file(folder)
    whole = main is not None and main.suffix != ".tiktoken"
    found = [folder] if whole else [entry for entry in entries if entry.is_file() and _is_tokenizer_file(entry, top)]
    found += (path for entry in entries if entry.is_dir() and (top or not entry.is_symlink()) for path in _below(entry))
    return found or [folder] * (top or (folder / "config.json").is_file())


def _is_tokenizer_file(path: Path, top: bool) -> bool:
    if any(suffix in path.suffixes for suffix in _FILE_SUFFIXES):
        return True
    if not top or path.suffix != ".json":
        return False
    with open(path, "rb") as file:
        return b'"added_tokens"' in file.read(4096)


def most_downloaded(top: int, task: str | None) -> list[Repository]:
    from huggingface_hub import HfApi

    def listing() -> list[Any]:
        return list(HfApi().list_models(sort="downloads", limit=top, pipeline_tag=task, expand=["downloads", "tags"]))

    return [
        _described(Repository(model.id), model.downloads, model.tags)
        for model in hub.ask("the list of models", listing)
    ]


def classify(repository: Repository) -> Repository:
    name = repository.name
    try:
        if os.path.exists(name) or not hub.is_repository_name(name):
            repository = _described(replace(repository, name=public_name(name)), None, _card_languages(Path(name)))
            tokenizer = load_tokenizer(name)
        else:
            repository = repository if repository.downloads is not None else _looked_up(repository)
            with tempfile.TemporaryDirectory() as cache:  # Thousands of tokenizers would fill the user's own.
                tokenizer = load_folder(hub.fetch(name, cache=cache, side_files=False), name)
        found = word_class(tokenizer)
        return replace(repository, word_class=found, sha256=tokenizer.sha256, patterns=tuple(tokenizer.patterns))
    except VocabsmithError as error:
        return replace(
            repository,
            left_out=getattr(error, "reason", "unreadable"),
            detail=re.sub(r"\S*/snapshots/\w+", name.replace("\\", "/"), str(error)),
        )


def _looked_up(repository: Repository) -> Repository:
    from huggingface_hub import HfApi

    try:
        about = hub.ask(repository.name, lambda: HfApi().model_info(repository.name.partition("@")[0]))
    except hub.Unavailable as error:
        if error.reason == "unreachable":
            raise
        return repository  # A mirror may serve the files and not the listing.
    return _described(repository, about.downloads, about.tags)


def _described(repository: Repository, downloads: int | None, tags: Sequence[object] | None) -> Repository:
    return replace(
        repository, downloads=downloads, affected_language=any(_AFFECTED.fullmatch(str(tag)) for tag in tags or ())
    )


def _card_languages(folder: Path) -> list[object]:
    from huggingface_hub import metadata_load

    try:
        languages = (metadata_load(folder / "README.md") or {}).get("language") or []
    except Exception:  # No card, or one whose header is not YAML: either way it has no tags.
        return []
    return languages if isinstance(languages, list) else [languages]
