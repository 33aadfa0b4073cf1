"""What an engine must be told to serve a model. Each engine's record makes its own command of this."""

import itertools
import os
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vocabsmith.common.options import PathLike
from vocabsmith.engines.served_tokenizer import OVERRULING_MODEL_TYPES

if TYPE_CHECKING:
    from vocabsmith.model.checkpoint import Checkpoint

GGUF_NAME = "model.gguf"  # In the folder that `adapt --gguf` writes.
# These stand in a command for a path that the user must supply.
TOKENIZER_FOLDER = "TOKENIZER_FOLDER"
BASE_GGUF = "BASE_GGUF"
ADAPTED_GGUF = "ADAPTED_GGUF"

_SHORTEST_SEQ = 4


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """One model to serve. Each text is quoted for a POSIX shell, and each path is as the user gave it."""

    model: str  # A folder, or a repository on the hub.
    revision: str | None
    served_name: str  # The base's, so that no client has to change.
    gguf: str
    tokenizer: str | None  # If an engine that uses transformers would not follow the model's own `tokenizer.json`.
    chat_template: str | None
    suppressed_ids: str | None  # Several words, once the shell has expanded them.

    @classmethod
    def of(cls, model: "Checkpoint", base: "Checkpoint", chat_template: PathLike | None) -> "Deployment":
        place, revision = _place_and_revision(model)
        has_gguf = os.path.isfile(os.path.join(os.path.expanduser(model.place), GGUF_NAME))
        unknown_gguf = BASE_GGUF if model is base else ADAPTED_GGUF
        is_overruled = model is not base and str(model.config.get("model_type")).startswith(OVERRULING_MODEL_TYPES)
        return cls(
            model=_word(place),
            revision=_word(revision) if revision else None,
            served_name=_word(_place_and_revision(base)[0]),
            gguf=_word(os.path.join(place, GGUF_NAME)) if has_gguf else unknown_gguf,
            tokenizer=TOKENIZER_FOLDER if is_overruled else None,
            chat_template=None if chat_template is None else _word(os.fsdecode(chat_template)),
            suppressed_ids=_id_words(model.suppressed_ids - base.suppressed_ids) or None,
        )


def command_line(start: str, flags: dict[str, str | None]) -> str:
    """Return a command with each of these flags that has a value."""
    return " ".join([start, *(f"{flag} {value}" for flag, value in flags.items() if value is not None)])


def _place_and_revision(model: "Checkpoint") -> tuple[str, str]:
    """Split `owner/name@revision`, which no engine takes. A folder has no revision, whatever its name."""
    if os.path.exists(os.path.expanduser(model.place)):
        return model.place, ""
    repository, _, revision = model.place.partition("@")
    return repository, revision


def _word(text: str) -> str:
    """Quote a path, so that neither the shell nor the engine takes it for anything else."""
    if text.startswith("~/"):
        return f"~/{shlex.quote(text[2:])}"
    return shlex.quote(f"./{text}" if text.startswith("-") else text)


def _id_words(ids: frozenset[int]) -> str:
    """Write ids for a shell: 3 5 6 7 8 becomes `3 $(seq 5 8)`."""
    words = []
    for _, pairs in itertools.groupby(enumerate(sorted(ids)), key=lambda pair: pair[1] - pair[0]):
        run = [str(token) for _, token in pairs]
        words += [f"$(seq {run[0]} {run[-1]})"] if len(run) >= _SHORTEST_SEQ else run
    return " ".join(words)
