"""A selector is a function of the traffic and the budget that gives literals, the best first."""

import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterable

from vocabsmith.common.errors import VocabsmithError, check_choice, check_whole
from vocabsmith.traffic.mining.selectors import exact, merging, overlap
from vocabsmith.traffic.mining.traffic import TrafficIndex

Selector = Callable[[TrafficIndex, int], Iterable[str]]

SELECTORS: dict[str, Callable[..., Iterable[str]]] = {
    "frequency": overlap.frequency,
    "adaptivocab": overlap.adaptivocab,
    "continued-bpe": merging.continued_bpe,
    "agentvocab": merging.agentvocab,
    "prefill-value": overlap.prefill_value,
    "uniform": overlap.uniform,
    "exact": exact.exact,
}


def find_selector(
    selector: str | Selector, max_pieces: int | None, gradients: merging.Scorer | None = None
) -> tuple[str, Selector]:
    """`selector` is one of ours by name, a function, or a function's place as `module:function`."""
    if max_pieces is not None:
        check_whole("--max-pieces", max_pieces, 2, 255)
    if callable(selector):
        return getattr(selector, "__name__", type(selector).__name__), selector
    if isinstance(selector, str) and ":" in selector:
        return selector, _imported(selector)
    check_choice("--selector", selector, SELECTORS)
    given = {"max_pieces": max_pieces, "gradients": gradients}
    return selector, functools.partial(SELECTORS[selector], **{name: one for name, one in given.items() if one})


def _imported(place: str) -> Selector:
    module, _, function = place.partition(":")
    sys.path.append(os.getcwd())
    try:
        found: Selector = getattr(importlib.import_module(module), function)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise VocabsmithError(f"--selector {place} cannot be imported ({error}). Give module:function.") from None
    finally:
        sys.path.remove(os.getcwd())
    return found
