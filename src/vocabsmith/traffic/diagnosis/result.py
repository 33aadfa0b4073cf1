"""One cause of recomputed tokens, as a result lists it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Recomputed:
    """Tokens that the engine computes again for one kind of reason."""

    kind: str
    tokens: int  # The fresh tokens that the remedy removes, in the cache that the user named.
    example: str
