"""The view of `show`."""

import itertools
from collections.abc import Iterator

from vocabsmith.common.printable import count_of
from vocabsmith.languages.auditing.show import Cutting, ShowResult
from vocabsmith.report.blocks import Block, Table, Tokens, View


def view(result: ShowResult) -> View:
    summary: list[Block] = []
    for one in result.tokenizers:
        label = f"{one.name} ({one.word_class}): {count_of(len(one.pre_tokens), 'pre-token')}"
        summary.append(Tokens(label, one.pre_tokens, [1] * len(one.pre_tokens)))
        summary.append(Tokens(f"{one.name}: {count_of(len(one.ids), 'token')}", one.pieces, one.piece_tokens))
    columns = [list(_cuts(one, len(result.text))) for one in result.tokenizers]
    rows = [
        ("◌" * point.category.startswith("M") + point.character, point.code, point.category, *cuts, point.name.lower())
        for point, *cuts in zip(result.code_points, *columns, strict=True)
    ]
    head = ("", "code point", "category", *(one.name for one in result.tokenizers), "name")
    summary += [
        Table(head, rows, left=len(head)),
        "CUT: a pre-token starts here. token: a token does. ×n: n tokens share it.",
    ]
    counts = ", ".join(f"{len(one.ids):,} under {one.name}" for one in result.tokenizers)
    return View(
        "Where the cuts fall", [f"Tokens for these {count_of(len(result.text), 'character')}: {counts}."], summary
    )


def _cuts(cutting: Cutting, length: int) -> Iterator[str]:
    pre_token_starts = set(itertools.accumulate(map(len, cutting.pre_tokens), initial=0))
    tokens = dict(zip(itertools.accumulate(map(len, cutting.pieces), initial=0), cutting.piece_tokens, strict=False))
    for at in range(length):
        shared = f" ×{tokens[at]}" if tokens.get(at, 1) > 1 else ""
        yield ("CUT" if at in pre_token_starts else "token" if at in tokens else "·") + shared
