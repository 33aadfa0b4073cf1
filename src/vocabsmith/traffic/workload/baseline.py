"""The traffic under the base tokenizer, which every comparison and diagnosis starts from."""

import functools

from vocabsmith.common.spool import SpooledIds
from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.traffic.workload.encoded import Encoded, encode_segments
from vocabsmith.traffic.workload.tree import Tree


class Baseline:
    """Some prompts under the base tokenizer. Each part is worked out when it is first asked for, and only once."""

    def __init__(self, tokenizer: LoadedTokenizer, encoded: Encoded) -> None:
        self.tokenizer = tokenizer
        self.encoded = encoded
        self.prompts = encoded.prompts
        self._trees: dict[bool, Tree] = {}

    @functools.cached_property
    def replies(self) -> SpooledIds:
        """The ids of each distinct reply. A model goes on writing in the base's, whatever its prompts are in."""
        return encode_segments(self.prompts.replies, self.tokenizer)

    def tree(self, *, keep_outputs: bool) -> Tree:
        """Return the tree of the requests, in which each leaves its prompt in the cache, and perhaps its reply."""
        keep_outputs = keep_outputs and len(self.prompts.replies) > 0
        if keep_outputs not in self._trees:
            self._trees[keep_outputs] = self.encoded.tree(self.replies if keep_outputs else None)
        return self._trees[keep_outputs]
