"""The whole cost of replayed traffic, as `replay` and `mine` show it."""

from vocabsmith.common.printable import count_of
from vocabsmith.report.blocks import Block, Table
from vocabsmith.traffic.mining.result import PRICE, Bill, Decoding, ReplayResult
from vocabsmith.traffic.mining.savings import saving_in_words, share_in_words

_SMALLEST_IN_CENTS = 0.1


def findings(result: ReplayResult) -> list[str]:
    """Say what the traffic costs on an ordinary server, and what each saving is of that."""
    sentences = []
    for bill in result.bills:
        if bill.cache_outputs:
            sentences.append(" ".join([_whole(bill), *_savings_of_the_whole(result, bill)]))
    return sentences


def summary(result: ReplayResult) -> list[Block]:
    """Return each bill in its parts, and where the counts of output tokens come from."""
    blocks: list[Block] = []
    if result.bills:
        blocks.append(_bills_table(result))
    if result.decoding is not None and result.decoding.uncounted < result.requests:
        sources = _output_sources(result.decoding, result.requests)
        if not result.bills:
            sources += " For the whole bill, give prices, or a profile with a decode cost."
        blocks.append(sources)
    return blocks


def _whole(bill: Bill) -> str:
    prompts = f"{bill.prompts / bill.total:.1%}" if bill.total else "none"
    if bill.unit == PRICE:
        return f"At the given prices the bill is {_amount(bill, bill.total)}, and prompts are {prompts} of it."
    return f"By the profile the requests take {_amount(bill, bill.total)} in all, and prefill is {prompts} of that."


def _savings_of_the_whole(result: ReplayResult, bill: Bill) -> list[str]:
    clauses = []
    if bill.recomputed_shares:
        clauses.append(f"mending what is recomputed {share_in_words(sum(bill.recomputed_shares))}")
    for patch, saving in zip(result.arms[1:], bill.patch_savings, strict=True):
        clauses.append(f"{patch.name} {saving_in_words(saving)}")
    if not clauses:
        return []
    each = " and each on its own" if len(clauses) > 1 else ""
    return [f"Of the whole{each}, {', and '.join(clauses)}."]


def _bills_table(result: ReplayResult) -> Table:
    """Return a column for each bill."""
    bills = result.bills
    head = ["the bill"]
    for bill in bills:
        name = "price" if bill.unit == PRICE else "time"
        head.append(name if bill.cache_outputs else f"{name}, only prompts cached")
    rows = [
        ["prompts", *(_amount(bill, bill.prompts) for bill in bills)],
        ["output", *(_amount(bill, bill.outputs) for bill in bills)],
        ["the whole", *(_amount(bill, bill.total) for bill in bills)],
    ]
    for index, cause in enumerate(result.recomputed):
        name = f"mending: {cause.kind.replace('_', ' ')}"
        rows.append([name, *(share_in_words(bill.recomputed_shares[index]) for bill in bills)])
    for index, patch in enumerate(result.arms[1:]):
        rows.append([patch.name, *(saving_in_words(bill.patch_savings[index]) for bill in bills)])
    return Table(head, rows)


def _amount(bill: Bill, amount: float) -> str:
    if bill.unit != PRICE:
        return f"{amount / 1000:,.2f} s"
    return f"{amount:,.2f}" if bill.total >= _SMALLEST_IN_CENTS else f"{amount:.6f}"


def _output_sources(decoding: Decoding, requests: int) -> str:
    sources = []
    if from_replies := requests - decoding.counted_by_log - decoding.uncounted:
        sources.append(f"the reply's length for {count_of(from_replies, 'request')}")
    if decoding.counted_by_log:
        sources.append(
            f"the log's own count for {count_of(decoding.counted_by_log, 'request')} whose reply is missing or "
            "lacks hidden reasoning"
        )
    if decoding.uncounted:
        sources.append(f"nothing for {count_of(decoding.uncounted, 'request')} with neither a reply nor a count")
    return f"Output tokens are {', and '.join(sources)}."
