"""A MODEL argument: a Hugging Face checkpoint, as a folder or a hub id. Nothing here needs torch."""

import functools
import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.results import Fingerprint
from vocabsmith.inputs.sources import public_name
from vocabsmith.tokenizer import hub
from vocabsmith.tokenizer.config import chat_templates, special_tokens
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.loading import load_tokenizer, read_config, read_json

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def load_json_tokenizer(place: PathLike) -> JsonTokenizer:
    tokenizer = load_tokenizer(place)
    if not isinstance(tokenizer, JsonTokenizer):
        raise VocabsmithError(f"{tokenizer.name}: has no tokenizer.json. Save one with transformers' save_pretrained.")
    return tokenizer


@dataclass
class Checkpoint:
    place: str
    tokenizer: JsonTokenizer
    folder: Path
    config: dict[str, Any]

    @classmethod
    def of(cls, place: PathLike) -> "Checkpoint":
        tokenizer = load_json_tokenizer(place)
        if tokenizer.folder is None or not (tokenizer.folder / "config.json").is_file():
            raise VocabsmithError(
                f"{tokenizer.name}: has no config.json, so it is no model. Give a Hugging Face checkpoint. "
                "`vocabsmith adapt` makes one from a patch."
            )
        return cls(os.fsdecode(place), tokenizer, tokenizer.folder, read_json(tokenizer.folder / "config.json"))

    @classmethod
    def pair(cls, base: PathLike, adapted: Sequence[PathLike]) -> list["Checkpoint"]:
        """A base and the models to compare with it, under names that differ."""
        if not adapted:
            raise VocabsmithError("there is no adapted model to compare. Give one.")
        models = list(map(cls.of, [base, *adapted]))
        names = [one.name for one in models]
        for one in models:
            if names.count(one.name) > 1:
                one.tokenizer.name = public_name(one.place)
        return models

    @property
    def name(self) -> str:
        return self.tokenizer.name

    @property
    def _text_config(self) -> dict[str, Any]:
        return self.config.get("text_config") or self.config

    @property
    def context(self) -> int | None:
        """The most positions that the model has."""
        found = (self._text_config.get(key) for key in ("max_position_embeddings", "n_positions", "max_seq_len"))
        return next((one for one in found if isinstance(one, int) and one > 0), None)

    @property
    def rowless_tokens(self) -> dict[int, str]:
        """Special tokens beyond the matrices. A text-only model may keep those of its kin that see images."""
        rows = self._text_config.get("vocab_size") or math.inf
        added = self.tokenizer.backend.get_added_tokens_decoder()
        return {index: token.content for index, token in added.items() if token.special and index >= rows}

    @functools.cached_property
    def bos_prefix(self) -> list[int]:
        """What stands before a window: the start token if the model expects one, or else a line end."""
        config = read_config(self.tokenizer)
        start = special_tokens(config).get("bos_token", "")
        added = (self.tokenizer.spec.get("post_processor"), *chat_templates(config).values())
        expected = config.get("add_bos_token") or repr(start) in repr(added[0]) or "bos_token" in repr(added[1:])
        index = self.tokenizer.backend.token_to_id(start) if start and expected else None
        return [index] if index is not None else self.tokenizer.ids(["\n"])[0][-1:] or [0]

    @functools.cached_property
    def weight_files(self) -> list[Path]:
        self.find("generation_config.json")
        for name in _WEIGHTS:
            if single := self.find(name):
                return [single]
            if index := self.find(f"{name}.index.json"):
                return [self._shard(index, one) for one in sorted(set(read_json(index).get("weight_map", {}).values()))]
        raise VocabsmithError(f"{self.name}: holds no {_WEIGHTS[0]}. Give a checkpoint with its weights.")

    def fingerprint(self, role: str) -> Fingerprint:
        return Fingerprint(self.name, role, self._sha256)

    @functools.cached_property
    def _sha256(self) -> str:
        digests = [self.tokenizer.sha256, repr(read_config(self.tokenizer))]
        for path in filter(None, (*self.weight_files, *map(self.find, ("config.json", "generation_config.json")))):
            with open(path, "rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    def _shard(self, index: Path, name: str) -> Path:
        if os.path.basename(name) != name or not (found := self.find(name)):
            raise VocabsmithError(f"{index}: lists {name}, which is not beside it. Fetch the model again.")
        return found

    def find(self, name: str) -> Path | None:
        """A file of the checkpoint, which is fetched if it is on the hub."""
        if not (self.folder / name).is_file() and not os.path.exists(os.path.expanduser(self.place)):
            hub.fetch_beside(self.place, self.folder, name)
        return self.folder / name if (self.folder / name).is_file() else None
