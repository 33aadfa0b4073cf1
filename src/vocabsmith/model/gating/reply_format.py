"""`--reply-format`: a user's pattern, which may be wrong, or may backtrack without end."""

import regex

from vocabsmith.common.errors import VocabsmithError

_MOST_SECONDS = 10  # For one reply.


def check_reply_format(pattern: str) -> None:
    """Refuse a pattern that is no regular expression, or is empty."""
    if not pattern:
        raise VocabsmithError("--reply-format is empty, so every reply would match. Give a pattern, or drop it.")
    try:
        regex.compile(pattern)
    except (regex.error, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise VocabsmithError(f"--reply-format is no regular expression ({error}). Mend it.") from None


def is_in_format(text: str, pattern: str) -> bool:
    """Return whether a reply holds the pattern somewhere."""
    try:
        return regex.search(pattern, text, regex.DOTALL, timeout=_MOST_SECONDS) is not None
    except TimeoutError:
        raise VocabsmithError(
            f"--reply-format took over {_MOST_SECONDS} seconds on one reply. Give a pattern that does not repeat a "
            "repetition, as (a+)+ does."
        ) from None
