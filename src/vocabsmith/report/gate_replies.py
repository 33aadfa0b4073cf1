"""The part of `gate`'s view that is about top predictions, quotes, and the replies that the models wrote."""

from collections.abc import Sequence

from vocabsmith.common.printable import count_of
from vocabsmith.model.gating.result import READBACK, BrokenQuotes, GateCheck, Generation, ReplyDetails, TopChoices
from vocabsmith.report.blocks import Block, Section, Table, figure, with_interval


def top_choices_blocks(checks: Sequence[GateCheck]) -> list[Block]:
    """Return a table of how often each model's top prediction is right, and a line on what they wrote."""
    rows = []
    lines = []
    for check in checks:
        if check.top_choices is not None:
            tokens = "new tokens' pieces" if check.measure == READBACK else "replies"
            rows.append(_top_choices_row(check.data, tokens, check.top_choices))
        if check.replies is not None:
            if check.replies.copied is not None:
                rows.append(_top_choices_row(check.data, "what replies copy", check.replies.copied))
            lines.append(f"{check.data}: {_replies_in_words(check.replies)}")
    if not rows:
        return []
    head = ("data", "top prediction right in", "tokens", "base", "adapted", "control", "loss")
    return [Table(head, rows, left=2), *lines]


def _top_choices_row(data: str, tokens: str, choices: TopChoices) -> list[str]:
    shares = [figure(share, ".1%") for share in (choices.base, choices.adapted, choices.control)]
    return [data, tokens, f"{choices.tokens:,}", *shares, with_interval(choices.loss, choices.loss_interval, ".1%")]


def _replies_in_words(details: ReplyDetails) -> str:
    words = f"Both models predict the same token at {details.same_top_choice:.1%} of the logged replies' tokens."
    generations = details.generations
    if not generations:
        return words
    new_ids = sum(generation.new_ids for generation in generations)
    tokens = sum(generation.tokens for generation in generations)
    words += (
        f" In {count_of(len(generations), 'reply', 'replies')} of its own, the adapted model wrote "
        f"{count_of(new_ids, 'new id')} among {count_of(tokens, 'token')}."
    )
    for what, pairs in (
        ("In format", [generation.in_format for generation in generations if generation.in_format]),
        ("Valid tool calls", [generation.calls_validly for generation in generations if generation.calls_validly]),
        ("Cut short by the limit", [generation.cut_short for generation in generations]),
    ):
        if pairs:
            base, adapted = map(sum, zip(*pairs, strict=True))
            words += f" {what}: {adapted:,}, against the base's {base:,}."
    return words


def reply_sections(checks: Sequence[GateCheck]) -> list[Section]:
    """Return each set's broken quotes, and the replies that the models wrote."""
    sections = []
    for check in checks:
        if check.replies is None:
            continue
        if check.replies.broken_quotes:
            meaning = "Places where the base is sure of the next token of a quote, and the adapted model takes another."
            table = _quotes_table(check.replies.broken_quotes)
            sections.append(Section(f"Broken quotes in {check.data}", [meaning, table]))
        if check.replies.generations:
            blocks = [block for generation in check.replies.generations for block in _generation_blocks(generation)]
            sections.append(Section(f"The replies that the models wrote in {check.data}", blocks, folded=True))
    return sections


def _quotes_table(broken_quotes: Sequence[BrokenQuotes]) -> Table:
    rows = []
    for quotes in broken_quotes:
        verdict = "fails" if quotes.fails else "may be chance"
        rows.append((f"{quotes.broken:,} of {quotes.quotes:,}", verdict, quotes.text))
        rows.append(("", "", f"↳ After “{quotes.before}” comes “{quotes.expected}”, and not “{quotes.predicted}”."))
    return Table(("broken in replies", "verdict", "literal"), rows, left=0, prose=2, verbatim=True)


def _generation_blocks(generation: Generation) -> list[Block]:
    rows = []
    for number, model in enumerate(("base", "adapted")):
        faults = []
        if generation.cut_short[number]:
            faults.append("cut short")
        if generation.in_format and not generation.in_format[number]:
            faults.append("not in format")
        if generation.calls_validly and not generation.calls_validly[number]:
            faults.append("no valid call")
        rows.append((model, ", ".join(faults), generation.texts[number]))
    return [Table(("model", "remarks", f"reply to {generation.place}"), rows, left=2, prose=1, verbatim=True)]
