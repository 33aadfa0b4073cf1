"""Count a corpus's words, which here are its pre-tokens under the tokenizer that is being extended."""

from collections import Counter
from collections.abc import Iterable

from vocabsmith.building.bpe.count import count_pre_tokens
from vocabsmith.inputs.batch import Batch
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.scan import AT_SPACES
from vocabsmith.tokenizer.scheme import Scheme


def count_words(batches: Iterable[Batch], tokenizer: JsonTokenizer, threads: int) -> Counter[str]:
    """Return how often each pre-token occurs, spelled as in the vocabulary, such as "Ġthe".

    Our fast scanner cuts at the spaces, and the tokenizer's own pipeline then cuts each distinct piece once.
    """
    added_tokens = tokenizer.backend.get_added_tokens_decoder().values()
    scheme = Scheme(pattern=AT_SPACES, special_tokens=tuple(token.content for token in added_tokens if token.special))
    pieces = count_pre_tokens(batches, scheme, line_ends=False, threads=threads).to_dict()

    adds_a_space = tokenizer.pre_tokens("a") != ["a"]
    words: Counter[str] = Counter()
    for piece, count in pieces.items():
        text = piece.decode()
        if adds_a_space:  # The pipeline will put it back.
            text = text.removeprefix(" ")
        for word in tokenizer.pre_tokens(text):
            words[word] += count
    return words
