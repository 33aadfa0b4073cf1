"""One cause of recomputed tokens, as a result lists it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Recomputed:
    """Tokens that the engine computes again for one kind of reason, and what to do about it."""

    kind: str
    tokens: int  # The fresh tokens that the remedy removes, in the cache that the user named.
    tokens_with_cached_outputs: int = 0  # The same on an ordinary server, which also caches replies.
    example: str  # From the traffic, with secrets masked.
    remedy: str = ""
