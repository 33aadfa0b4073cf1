"""Find a tokenizer's word class by running its pipeline. Its regex proves nothing: a later stage may cut again."""

from vocabsmith.tokenizer.loaded import LoadedTokenizer

LETTERS_ONLY, MARK_AWARE, NOT_LETTER_BASED = WORD_CLASSES = ("letters-only", "mark-aware", "not-letter-based")

# Words in Devanagari, Tamil, Thai and Arabic, each beside its letters alone.
_MARKED = (("नेपाली", "नपल"), ("தமிழ்", "தமழ"), ("สวัสดี", "สวสด"), ("كَتَبَ", "كتب"))
# Symbols, because splitters that know nothing of letters still cut at punctuation or digits.
_SYMBOLS = "→©😀"


def word_class(tokenizer: LoadedTokenizer) -> str:
    """Return what a tokenizer takes a word to be made of.

    It is LETTERS_ONLY if it cuts a word at its marks, MARK_AWARE if it keeps them in, and NOT_LETTER_BASED if its cuts
    do not depend on what is a letter.
    """

    def cuts_more(word: str, plain: str) -> bool:
        return len(tokenizer.pre_tokens(word)) > len(tokenizer.pre_tokens(plain))

    if all(len(tokenizer.pre_tokens(letters)) >= len(letters) for _, letters in _MARKED):
        return NOT_LETTER_BASED  # It cuts between letters too, as one for DNA does.
    if any(cuts_more(marked, letters) for marked, letters in _MARKED):
        return LETTERS_ONLY
    if all(cuts_more(f"ab{symbol}cd", "abcd") for symbol in _SYMBOLS):
        return MARK_AWARE
    return NOT_LETTER_BASED
