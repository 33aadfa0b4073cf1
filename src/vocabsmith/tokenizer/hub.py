"""Fetch files from the Hugging Face hub: never code, and weights only for a command that runs the model."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.progress import notice

Answer = TypeVar("Answer")

# Each of these is a tokenizer on its own, the best first.
MAIN_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "vocab.json", "vocab.txt")
SIDE_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "config.json",
)

_REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?", re.ASCII)
_TRIES, _LONGEST_WAIT = 8, 600


class Unavailable(VocabsmithError):
    """No tokenizer can be had from a place. `reason` is a word or two that a census can count."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def is_repository_name(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name)) and not name.endswith(
        (".json", ".model", ".tiktoken", ".txt", ".xz", ".gz")
    )


def ask(name: str, call: Callable[[], Answer]) -> Answer:
    """Make a call to the hub, wait out its rate limit, and say in our own words why it failed."""
    from huggingface_hub import errors

    for attempt in range(_TRIES):
        try:
            return call()
        except Exception as raised:  # The client passes on the errors of whichever HTTP library it is built on.
            error = (
                raised.__cause__ if isinstance(raised, errors.LocalEntryNotFoundError) and raised.__cause__ else raised
            )
            response = getattr(error, "response", None)
            status = getattr(response, "status_code", None)
            if response is None or status != 429:
                raise _explain(name, error, status) from None
            stated = re.search(
                r"t\s*=\s*(\d+)|^(\d+)$", response.headers.get("RateLimit") or response.headers.get("Retry-After", "")
            )
            seconds = min(int(stated[1] or stated[2]) + 1 if stated else 2 ** (attempt + 1), _LONGEST_WAIT)
            notice(f"The hub's rate limit is reached. Waiting {seconds} s.")
            time.sleep(seconds)
    raise Unavailable(
        "unreachable", f"{name}: the hub's rate limit did not lift. Log in with `hf auth login`, or try later."
    )


def _explain(name: str, error: BaseException, status: int | None) -> Unavailable:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return Unavailable(
            "gated", f"{name}: the repository is gated. Accept its terms on the hub, then run `hf auth login`."
        )
    absent = errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError
    if status == 404 and not isinstance(error, absent):  # A mirror may not say which of the two it lacks.
        return Unavailable("no tokenizer", f"{name}: not found, or has no tokenizer files. Check the name.")
    if status == 401 or isinstance(error, absent):
        return Unavailable(
            "missing",
            f"{name}: not found: no such file or folder, and no such repository on the hub. "
            "Check the name; for a private one, run `hf auth login`.",
        )
    if status is not None and status < 500:
        return Unavailable(
            "refused", f"{name}: the hub refused access (HTTP {status}). Check your token and any proxy."
        )
    cause = f"HTTP {status}" if status else type(error).__name__
    return Unavailable(
        "unreachable", f"{name}: the hub is unreachable ({cause}). Check your connection, or give a folder."
    )


def fetch(name: str, *, cache: str | None = None, side_files: bool = True) -> Path:
    """Return the folder that holds the tokenizer files of `owner/name` or `owner/name@revision`."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

    repository, _, revision = name.partition("@")

    def download(file: str) -> Path:
        return Path(ask(name, lambda: hf_hub_download(repository, file, revision=revision or None, cache_dir=cache)))

    quiet = are_progress_bars_disabled()
    disable_progress_bars()
    try:
        return _fetch_files(download, side_files)
    finally:
        if not quiet:
            enable_progress_bars()


def fetch_beside(name: str, folder: Path, file: str) -> None:
    """Add a file, if the repository has it, to the folder that `fetch` returned. That is named for its commit."""
    from huggingface_hub import hf_hub_download

    try:
        ask(name, lambda: hf_hub_download(name.partition("@")[0], file, revision=folder.name))
    except Unavailable as error:
        if error.reason != "no tokenizer" and not any(folder.glob("*.safetensors")):
            raise


def _fetch_files(download: Callable[[str], Path], side_files: bool) -> Path:
    for file in MAIN_FILES:
        try:
            folder = download(file).parent
            break
        except Unavailable as error:
            if error.reason != "no tokenizer" or file == MAIN_FILES[-1]:
                raise
    legacy = file.startswith("vocab.")
    for side in ("merges.txt",) * legacy + SIDE_FILES * (side_files or legacy):
        try:
            download(side)
        except Unavailable as error:
            # Offline, the cache serves what it has, and has no word of the files that were never there.
            if error.reason != "no tokenizer" and not (folder / "tokenizer_config.json").exists():
                raise
    return folder
