"""All that a user's own selector may rely on. It is a function of a `Traffic` and the budget that gives literals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from vocabsmith.native import Array


@dataclass(frozen=True)
class Segment:
    """A piece of a prompt from one special token to the next, under the base tokenizer."""

    text: str
    ids: Array
    count: int  # How many prompts hold it.
    fresh: Array  # By token: how many times the engine computes it.


class Traffic(Protocol):
    """The mined part of the traffic, as a selector is given it."""

    def stretches(self) -> Iterator[Segment]:
        """Yield each distinct segment of the prompts."""

    def allows(self, literal: str) -> bool:
        """Whether a patch may hold a literal. Those that it may not are passed over in any case."""
