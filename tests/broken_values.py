"""Copies of a log in which one value has the wrong type."""

import json
import random

_WRONG = [None, True, 0, -1, 1.5, 10**30, "", "x", "[", "{}", [], [[]], [None], ["x"], [{}], {}, {"a": []}]


def with_a_wrong_type(log, *, seed, count):
    """Yield copies of a list of records. In each, one value is replaced, at any depth, even inside JSON in a string."""
    rng = random.Random(seed)
    by_kind = {}  # Places that differ only in their positions in lists are of one kind.
    for route in _routes(log, ()):
        by_kind.setdefault(tuple(step for step in route if isinstance(step, str)), []).append(route)
    kinds = rng.sample(list(by_kind.values()), len(by_kind))
    for number in range(count):
        yield _replaced(log, rng.choice(kinds[number % len(kinds)]), rng.choice(_WRONG))


def _opened(value):
    if isinstance(value, str) and value.startswith(('{"', "[{")):
        try:
            return json.loads(value)
        except ValueError:
            pass
    return value


def _routes(value, route):
    value = _opened(value)
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            if route:
                yield (*route, step)
            yield from _routes(value[step], (*route, step))


def _replaced(value, route, new):
    if not route:
        return new
    copy = _opened(value).copy()
    copy[route[0]] = _replaced(copy[route[0]], route[1:], new)
    return json.dumps(copy) if isinstance(value, str) else copy
