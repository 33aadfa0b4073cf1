"""Fetch files from the Hugging Face hub: never code, and weights only for a command that runs the model.

The hub's client does the waiting and retrying. We say in our own words why a call failed.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from vocabsmith.common.errors import VocabsmithError

Answer = TypeVar("Answer")

# Each of these is a tokenizer on its own, the best first.
MAIN_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "vocab.json", "vocab.txt")
SIDE_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/tool_use.jinja",
    "chat_template.json",
    "config.json",
)
_TOOL_TEMPLATE = "additional_chat_templates/tool_use.jinja"  # The one named template that a request does not ask for.
MISTRAL_CONFIG = "params.json"  # It shows that a repository also holds its model in Mistral's own format.
MISTRAL_FAMILY = re.compile("mistral|ministral|mixtral|pixtral|voxtral")  # In a config's `model_type`.

_REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?", re.ASCII)
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".txt", ".xz", ".gz")
_UNAUTHORIZED, _NOT_FOUND, _TOO_MANY_REQUESTS, _SERVER_ERROR = 401, 404, 429, 500


class Unavailable(VocabsmithError):
    """No tokenizer can be had from a place. `reason` is a word or two that a census can count."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def is_repository_name(name: str) -> bool:
    """Return whether a name could be a hub id, and does not look like a file's."""
    return bool(_REPOSITORY.fullmatch(name)) and not name.endswith(_FILE_SUFFIXES)


def fetch(name: str, *, cache: str | None = None, side_files: bool = True) -> Path:
    """Return the folder that holds the tokenizer files of `owner/name` or `owner/name@revision`."""
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = name.partition("@")

    def download(file: str) -> Path:
        return _download(name, file, revision=revision or None, cache_dir=cache, tqdm_class=_hidden_bar())

    main_file = _first_main_file(download)
    wanted: tuple[str, ...] = SIDE_FILES if side_files else ()
    if main_file.name.startswith("vocab."):  # A bare vocabulary is no tokenizer without the others.
        wanted = ("merges.txt", *SIDE_FILES)
    folder = main_file.parent
    for file in itertools.chain(wanted, _further_files(folder) if side_files else ()):
        # Whether the commit that the main file came from has this file never changes, so the hub is asked only once.
        if try_to_load_from_cache(repository, file, cache_dir=cache, revision=folder.name) is not None:
            continue
        try:
            download(file)
        except Unavailable as error:
            # Offline, the cache serves what it has, and has no word of the files that were never there.
            if error.reason != "no tokenizer" and not main_file.with_name("tokenizer_config.json").exists():
                raise
    return folder


def is_fetched(folder: Path) -> bool:
    """Return whether a folder is in the hub's cache, and so may hold only some of its repository's files."""
    return folder.parent.name == "snapshots"


def fetch_beside(name: str, folder: Path, file: str) -> None:
    """Add a file, if the repository has it, to the folder that `fetch` returned. That is named for its commit."""
    try:
        _download(name, file, revision=folder.name)
    except Unavailable as error:
        if error.reason != "no tokenizer" and not any(folder.glob("*.safetensors")):
            raise


def ask(name: str, call: Callable[[], Answer]) -> Answer:
    """Make a call to the hub's API about `name`, wait out its rate limit, and raise Unavailable if it fails.

    The client waits by itself for a download, but not for `model_info`, nor in its older versions for a listing's first
    page. So we have it repeat the refused request until the limit lifts, and then make the call again.
    """
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils import http_backoff  # type: ignore[attr-defined]

    with _failures_explained(name):
        try:
            return call()
        except HfHubHTTPError as error:
            if error.response.status_code != _TOO_MANY_REQUESTS:
                raise
            refused = error.response.request
        http_backoff("GET", str(refused.url), headers=refused.headers)
        return call()


def _further_files(folder: Path) -> Iterator[str]:
    """Yield the files that are worth asking for, given the side files that are in the folder by now."""
    if (folder / "chat_template.jinja").is_file():
        yield _TOOL_TEMPLATE
    config = folder / "config.json"
    if config.is_file() and MISTRAL_FAMILY.search(config.read_text("utf-8", errors="replace")):
        yield MISTRAL_CONFIG


def _first_main_file(download: Callable[[str], Path]) -> Path:
    """Download the best of `MAIN_FILES` that the repository has."""
    for file in MAIN_FILES[:-1]:
        try:
            return download(file)
        except Unavailable as error:
            if error.reason != "no tokenizer":
                raise
    return download(MAIN_FILES[-1])


def _download(name: str, file: str, **options: Any) -> Path:
    from huggingface_hub import hf_hub_download

    repository = name.partition("@")[0]
    with _failures_explained(name):
        return Path(hf_hub_download(repository, file, **options))


@functools.cache
def _hidden_bar() -> type:
    """Return a class of progress bar that draws nothing. The client's own switch would hide other threads' bars too."""
    from huggingface_hub.utils.tqdm import tqdm

    class HiddenBar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **{**options, "disable": True})  # type: ignore[no-untyped-call]

    return HiddenBar


@contextmanager
def _failures_explained(name: str) -> Iterator[None]:
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        yield
    except LocalEntryNotFoundError as error:  # It says only that the cache could not stand in for the hub.
        raise _explain(name, error.__cause__ or error) from None
    except Exception as error:  # The client passes on the errors of whichever HTTP library it is built on.
        raise _explain(name, error) from None


def _explain(name: str, error: BaseException) -> Unavailable:
    """Return our error for one of the client's."""
    from huggingface_hub import errors

    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    no_repository = isinstance(
        error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError | errors.HFValidationError
    )
    if status == _TOO_MANY_REQUESTS:
        return Unavailable(
            "unreachable", f"{name}: the hub's rate limit did not lift. Log in with `hf auth login`, or try later."
        )
    if isinstance(error, errors.GatedRepoError):
        return Unavailable(
            "gated", f"{name}: the repository is gated. Accept its terms on the hub, then run `hf auth login`."
        )
    if status == _NOT_FOUND and not no_repository:  # A mirror may not say which of the two it lacks.
        return Unavailable("no tokenizer", f"{name}: not found, or has no tokenizer files. Check the name.")
    if status == _UNAUTHORIZED or no_repository:
        return Unavailable(
            "missing",
            f"{name}: not found: no such file or folder, and no such repository on the hub. "
            "Check the name; for a private one, run `hf auth login`.",
        )
    if status is not None and status < _SERVER_ERROR:
        return Unavailable(
            "refused", f"{name}: the hub refused access (HTTP {status}). Check your token and any proxy."
        )
    cause = f"HTTP {status}" if status else type(error).__name__
    return Unavailable(
        "unreachable", f"{name}: the hub is unreachable ({cause}). Check your connection, or give a folder."
    )
