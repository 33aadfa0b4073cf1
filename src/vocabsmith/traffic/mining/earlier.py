"""The patch that `mine --add-to` goes on from."""

from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch import added_literals
from vocabsmith.tokenizer.patch_record import Patch, PatchOrigin, read_origin


@dataclass(frozen=True)
class EarlierPatch:
    """A patch whose literals keep their ids. The new ones come after them."""

    tokenizer: JsonTokenizer
    literals: list[str]  # In the order of their ids.
    origin: PatchOrigin

    @classmethod
    def open(cls, base: JsonTokenizer, patched: LoadedTokenizer) -> "EarlierPatch":
        """Refuse a tokenizer that is not the base with some literals."""
        if not isinstance(patched, JsonTokenizer):
            raise VocabsmithError(f"--add-to {patched.name}: is no patch. Give the folder that `mine` wrote.")
        patch = Patch.open(base, patched)
        if not patch.ids:
            raise VocabsmithError(
                f"--add-to {patched.name}: has no token that {base.name} lacks. Give -t the tokenizer that the patch "
                "was made from."
            )
        if patch.literal_ids != patch.ids:
            raise VocabsmithError(
                f"--add-to {patched.name}: has new tokens that are no literals, such as those of `extend`. Give -t the "
                "tokenizer that has those."
            )
        return cls(patched, list(added_literals(base, patched)), read_origin(patched))
