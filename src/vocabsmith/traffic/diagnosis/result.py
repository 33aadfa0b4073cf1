"""One cause of recomputed tokens, as a result lists it."""

from dataclasses import dataclass

# The kinds of cause.
FIXED_TEXT = "fixed_text"
TIMESTAMP = "timestamp_or_id"
TOOL_ORDER = "tool_order"
TEMPLATE = "template"
EDITED_HISTORY = "edited_history"
EVICTION = "eviction"
ROUTING = "routing"


@dataclass(frozen=True, kw_only=True)
class Recomputed:
    """Tokens that the engine computes again for one kind of reason, and what to do about it.

    A figure is below 0 if the remedy adds tokens in that cache.
    """

    kind: str
    tokens: int  # The fresh tokens that the remedy removes, in the cache that the user named.
    tokens_with_cached_outputs: int = 0  # The same on an ordinary server, which also caches replies.
    share: float = 0.0  # Of the fresh tokens of the traffic as it is.
    share_with_cached_outputs: float = 0.0
    added_prompt_tokens: int = 0  # By how much the remedy lengthens the prompts in all, cached or not.
    longest_prompt: int = 0  # With the remedy.
    after: tuple[str, ...] = ()  # The kinds whose remedies the figures take as applied. Empty if they hold alone.
    example: str  # From the traffic, with secrets masked.
    remedy: str = ""
