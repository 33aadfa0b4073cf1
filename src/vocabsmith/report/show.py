"""The view of `show`."""

import itertools
from collections.abc import Sequence

from vocabsmith.common.printable import count_of
from vocabsmith.languages.auditing.show import ShowResult, Tokenization
from vocabsmith.report.blocks import Block, Table, Tokens, View


def view(result: ShowResult) -> View:
    """Lay out the string as pre-tokens and as tokens under each tokenizer, and then a character at a time."""
    summary: list[Block] = []
    for tokenization in result.tokenizers:
        name, pre_tokens = tokenization.name, tokenization.pre_tokens
        heading = f"{name} ({tokenization.word_class}): {count_of(len(pre_tokens), 'pre-token')}"
        summary.append(Tokens(heading, pieces=pre_tokens, tokens=[1] * len(pre_tokens)))
        heading = f"{name}: {count_of(len(tokenization.ids), 'token')}"
        summary.append(Tokens(heading, pieces=tokenization.pieces, tokens=tokenization.piece_tokens))
    summary.append(_character_table(result))
    summary.append("CUT: a pre-token starts here. token: a token does. ×n: n tokens share it.")

    counts = ", ".join(f"{len(tokenization.ids):,} under {tokenization.name}" for tokenization in result.tokenizers)
    finding = f"Tokens for these {count_of(len(result.text), 'character')}: {counts}."
    return View(title="Where the cuts fall", findings=[finding], summary=summary)


def _character_table(result: ShowResult) -> Table:
    """Return a row for each code point, with a column of cuts for each tokenizer."""
    columns = [_cuts_by_character(tokenization, len(result.text)) for tokenization in result.tokenizers]
    rows = []
    for index, point in enumerate(result.code_points):
        is_mark = point.category.startswith("M")
        shown = f"◌{point.character}" if is_mark else point.character  # A mark needs something to sit on.
        cuts = [column[index] for column in columns]
        rows.append((shown, point.code, point.category, *cuts, point.name.lower()))
    names = [tokenization.name for tokenization in result.tokenizers]
    head = ("", "code point", "category", *names, "name")
    return Table(head, rows, left=len(head))


def _cuts_by_character(tokenization: Tokenization, length: int) -> list[str]:
    """Return what starts at each character: "CUT" for a pre-token, "token", or "·" for nothing."""
    pre_token_starts = set(_starts(tokenization.pre_tokens))
    token_count_by_start = dict(zip(_starts(tokenization.pieces), tokenization.piece_tokens, strict=False))
    cells = []
    for index in range(length):
        if index in pre_token_starts:
            cell = "CUT"
        elif index in token_count_by_start:
            cell = "token"
        else:
            cell = "·"
        if token_count_by_start.get(index, 1) > 1:
            cell += f" ×{token_count_by_start[index]}"
        cells.append(cell)
    return cells


def _starts(pieces: Sequence[str]) -> list[int]:
    """Return where each piece starts in the text that they join to, and then where it ends."""
    return list(itertools.accumulate((len(piece) for piece in pieces), initial=0))
