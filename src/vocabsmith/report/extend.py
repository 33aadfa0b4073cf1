"""The view of `extend`."""

import json
from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of
from vocabsmith.languages.extension.result import ExtendResult, TextChange
from vocabsmith.metrics.units import per_unit
from vocabsmith.report.blocks import PALETTE, Chart, Section, Table, View, label, with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: ExtendResult) -> View:
    held_out = [text for text in result.texts if text.role == "eval" and (text.change or 0) < -0.05]
    best = min(held_out, key=lambda text: text.change or 0, default=result.texts[0])
    size = f"{result.base_size:,} to {result.vocab_size:,}" if result.vocab_size > result.base_size else "the same size"
    findings = [
        f"{_name(best)}: {result.base} went from {best.fertility_before:.2f} to {best.fertility_after:.2f} tokens "
        f"{per_unit(best.per)}. Its floor is {best.floor_after:.2f}.",
        f"It has {count_of(len(result.tokens), 'new token')} ({size}){', and a repaired pattern' * result.repaired}. "
        + f"{result.restored_bytes:,} of them are bytes that it lacked. " * bool(result.restored_bytes)
        + "A model has to learn them before it can use this tokenizer.",
    ]
    rows = [
        (
            _name(one),
            one.per.replace("_", " "),
            f"{one.fertility_before:.2f} → {one.fertility_after:.2f}",
            f"{one.floor_before:.2f} → {one.floor_after:.2f}",
            with_interval(one.change, one.change_interval, "+.2%"),
            f"{one.changed_documents:,} of {one.documents:,}",
        )
        for one in result.texts
    ]
    table = Table(("text", "per", "tokens", "floor", "change", "documents with other ids"), rows, left=2)
    chart = Chart("Each text before and after", partial(_draw, result), height=1.2 + 0.4 * len(result.texts))
    tokens = [
        (str(one.id), str(len(one.pieces)), one.replaces or "", json.dumps(one.text, ensure_ascii=False))
        for one in result.tokens
    ]
    sections = [
        Section("Before and after, beside the floor", [chart]),
        Section(
            "The new tokens",
            [Table(("id", "old pieces", "replaces", "text"), tokens, left=0, prose=2, verbatim=True)],
            folded=True,
        ),
    ]
    if result.cut_tokens:
        sections.append(
            Section("Old tokens that the repaired pattern cuts", [" ".join(result.cut_tokens)], folded=True)
        )
    return View(f"{result.base}, extended", findings, [table], sections)


def _name(text: TextChange) -> str:
    return {"corpus": "the corpus's first lines (not held out)", "protect": f"{text.name} (protected)"}.get(
        text.role, text.name
    )


def _draw(result: ExtendResult, canvas: "Figure") -> None:
    units = sorted({text.per for text in result.texts}, reverse=True)
    groups = [[text for text in result.texts if text.per == per] for per in units]
    panels = canvas.subplots(len(units), 1, squeeze=False, height_ratios=list(map(len, groups)))[:, 0]
    for axes, per, texts in zip(panels, units, groups, strict=True):
        for when, shift, colour in (("before", -0.19, PALETTE[1]), ("after", 0.19, PALETTE[0])):
            places = [at + shift for at in range(len(texts))]
            axes.barh(places, [getattr(text, f"fertility_{when}") for text in texts], 0.36, color=colour, label=when)
            axes.plot([getattr(text, f"floor_{when}") for text in texts], places, "|", color="#1d2630", ms=10, mew=2)
        axes.set_yticks(range(len(texts)), [label(_name(text)) for text in texts])
        axes.set(xlabel=f"tokens {per_unit(per)}; the black mark is the floor", ylim=(len(texts) - 0.5, -0.5))
        axes.grid(False, axis="y")
    canvas.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
