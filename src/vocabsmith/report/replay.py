"""The view of `replay`, and the parts of it that `mine` shows too. A result's first arm is the base tokenizer.

An *ordinary* server caches replies as well as prompts. Its figures come first, and then those of a cache that keeps
only prompts, if the user named that one and it differs.
"""

import json
from collections.abc import Mapping

from vocabsmith.common.printable import count_of
from vocabsmith.report import bill, days, fleet, recomputed
from vocabsmith.report.blocks import Block, Section, Table, View, figure
from vocabsmith.traffic.mining.result import Arm, ReplayResult
from vocabsmith.traffic.mining.savings import saving_from, saving_in_words, share_in_words

_BAR_WIDTH = 24  # In characters.
_EIGHTHS = ["", *"▏▎▍▌▋▊▉"]


def view(result: ReplayResult) -> View:
    """Lay out what is computed again, how much is computed in all, what each patch saves, and the whole bill."""
    patches = result.arms[1:]
    literal_lists = [
        Section(f"The literals of {patch.name}", [literal_table(patch)], folded=True)
        for patch in patches
        if patch.literals
    ]
    return View(
        title="What the server computes",
        findings=[
            *recomputed.findings(result),
            _base_finding(result),
            *(saving_finding(result, patch, subject=patch.name, alone=False) for patch in patches),
            *bill.findings(result),
        ],
        summary=[*recomputed.summary(result), *recomputed.scope(result), *summary(result)],
        sections=[*sections(result), *recomputed.sections(result), *literal_lists],
    )


def saving_finding(
    result: ReplayResult, patch: Arm, *, subject: str, held_out: bool = False, alone: bool = True
) -> str:
    """Say what a patch saves, in sentences that start with `subject`.

    If the finding stands `alone`, it also says what an ordinary server is, and gives any share of the whole bill.
    """
    assert patch.fresh_saving is not None and patch.prompt_saving is not None  # Only the base has none.
    conversations = count_of(result.conversations, "held-out conversation" if held_out else "conversation")
    traffic = f"{count_of(result.requests, 'request')} in {conversations}"
    if patch.saving_with_cached_outputs is None:
        saving = saving_from(patch.fresh_saving, "the tokens that the server computes")
        sentences = [f"{subject} {saving}, over {traffic}."]
    else:
        saving = saving_from(patch.saving_with_cached_outputs, "the tokens that an ordinary server computes")
        sentences = [f"{subject} {saving}, over {traffic}."]
        if alone:
            sentences.append("Such a server caches replies too.")
        if not result.engine.cache_outputs:
            sentences.append(f"Where only prompts are cached, it {saving_in_words(patch.fresh_saving)}.")
    shorter = patch.prompt_saving.share
    sentences.append(f"It {'lengthens' if shorter < 0 else 'shortens'} prompts by {abs(shorter):.1%}.")
    if alone:
        sentences += bill.findings(result)
    return " ".join(sentences)


def summary(result: ReplayResult) -> list[Block]:
    """Return each arm's totals, each patch's savings, the bill, the user's servers, and the conditions."""
    blocks: list[Block] = [_totals_table(result)]
    if len(result.arms) > 1:
        blocks.append(_savings_table(result))
    blocks += days.summary(result)
    blocks += bill.summary(result)
    blocks += fleet.summary(result, both_caches=_two_caches(result))
    return [*blocks, _conditions(result)]


def sections(result: ReplayResult) -> list[Section]:
    """Return the saving by day, and the fresh tokens by the cache's size and by role, where the result has them."""
    cache = ", with only prompts cached" if _two_caches(result) else ""
    shown = days.sections(result)
    if len(result.sweep) > 1:
        shown.append(Section(f"By the size of the cache{cache}", [_sweep_table(result)]))
    if result.arms[0].fresh_by_role:
        shown.append(Section(f"By role{cache}", [_roles_table(result)]))
    return shown


def literal_table(patch: Arm, mined_conversations: Mapping[int, int] | None = None) -> Table:
    """List a patch's literals with their use. `mined_conversations` is how many hold each, by id, if that is known."""
    head = ["id", "pieces"]
    if mined_conversations:
        head.append("mined conversations")
    head += ["fresh uses", "tokens replaced", "if alone", "literal"]
    rows = []
    for use in patch.literals:
        row = [str(use.id), f"{len(use.pieces):,}"]
        if mined_conversations:
            row.append(f"{mined_conversations[use.id]:,}")
        row += [f"{use.uses:,}", f"{use.replaced:,}", f"{use.separate_estimate:,}"]
        row.append(json.dumps(use.literal, ensure_ascii=False))
        rows.append(row)
    return Table(head, rows, left=0, prose=1, verbatim=True)


def _two_caches(result: ReplayResult) -> bool:
    """Whether the cache that the user named is another than an ordinary server's, as far as the log can show."""
    return not result.engine.cache_outputs and _knows_replies(result)


def _knows_replies(result: ReplayResult) -> bool:
    return result.decoding is not None and result.decoding.known_replies > 0


def _on_an_ordinary_server(arm: Arm) -> tuple[int, float]:
    """Return an arm's fresh tokens and its milliseconds of prefill. An older result has only the named cache's."""
    if arm.fresh_tokens_with_cached_outputs is None or arm.prefill_ms_with_cached_outputs is None:
        return arm.fresh_tokens, arm.prefill_ms
    return arm.fresh_tokens_with_cached_outputs, arm.prefill_ms_with_cached_outputs


def _base_finding(result: ReplayResult) -> str:
    """Say how much of the prompts is computed, and how much is decoded."""
    base = result.arms[0]
    fresh, _ = _on_an_ordinary_server(base)
    server = "An ordinary server, which caches replies too," if _knows_replies(result) else "The server"
    finding = (
        f"{server} computes {fresh:,} of the {base.prompt_tokens:,} prompt tokens "
        f"({fresh / max(base.prompt_tokens, 1):.1%}) in {count_of(result.requests, 'request')}"
    )
    if result.decoding is not None and result.decoding.tokens:
        at_least = "at least " if result.decoding.uncounted else ""
        finding += f", and decodes {at_least}{count_of(result.decoding.tokens, 'token')}"
    finding += "."
    if _two_caches(result):
        share = base.fresh_tokens / max(base.prompt_tokens, 1)
        finding += f" Where only prompts are cached, it computes {base.fresh_tokens:,} ({share:.1%})."
    return finding


def _totals_table(result: ReplayResult) -> Table:
    """Return a row for each arm and cache, with its tokens and its prefill time."""
    two_caches = _two_caches(result)
    cases = [(arm, "prompts and replies", *_on_an_ordinary_server(arm)) for arm in result.arms]
    if two_caches:
        cases += [(arm, "only prompts", arm.fresh_tokens, arm.prefill_ms) for arm in result.arms]
    names = ["tokenizer", "cache keeps"] if two_caches else ["tokenizer"]
    head = [*names, "prompt tokens", "cached", "fresh", "predicted prefill"]
    rows = []
    for arm, cache, fresh, milliseconds in cases:
        row = [arm.name, cache] if two_caches else [arm.name]
        row += [f"{arm.prompt_tokens:,}", f"{arm.prompt_tokens - fresh:,}", f"{fresh:,}", _seconds(milliseconds)]
        rows.append(row)
    if result.decoding is not None and result.decoding.tokens:
        head.append("decoded")
        rows = [[*row, f"{result.decoding.tokens:,}"] for row in rows]
    return Table(head, rows, left=len(names))


def _savings_table(result: ReplayResult) -> Table:
    """Return a column for each patch, with what it saves and what it costs."""
    base, *patches = result.arms
    cells_by_row = {}
    cache = ""
    if _two_caches(result):
        on_an_ordinary_server = [saving_in_words(patch.saving_with_cached_outputs) for patch in patches]
        cells_by_row["an ordinary server: fresh tokens"] = on_an_ordinary_server
        cache = "only prompts cached: "
    cells_by_row |= {
        f"{cache}fresh tokens": [saving_in_words(patch.fresh_saving) for patch in patches],
        f"{cache}predicted prefill": [saving_in_words(patch.time_saving) for patch in patches],
        f"{cache}the real total, in tokens": [
            _tokens_in_words(base.fresh_tokens - patch.fresh_tokens) for patch in patches
        ],
        f"{cache}the literals' separate estimates, added up": [
            figure(patch.separate_estimates, ",") for patch in patches
        ],
        f"{cache}requests with more fresh tokens": [figure(patch.costlier_requests, ",") for patch in patches],
        "requests that got longer": [figure(patch.longer_requests, ",") for patch in patches],
    }
    head = ["with 95% intervals"] + [patch.name for patch in patches]
    return Table(head, [[name, *cells] for name, cells in cells_by_row.items()])


def _conditions(result: ReplayResult) -> str:
    """Say under which cache, from which records, in which order and with which profile the traffic was replayed."""
    engine = result.engine
    cache = [engine.name]
    if engine.block_size > 1:
        cache.append(f"blocks of {engine.block_size}")
    cache.append("warm" if engine.warm else "cold")
    cache.append("no eviction" if engine.capacity is None else f"{engine.capacity:,} tokens")
    if engine.replicas > 1:
        cache.append(f"on each of {engine.replicas:,} replicas with {engine.routing} routing")
    sentences = [f"Cache: {', '.join(cache)}."]
    if result.decoding is not None and not _knows_replies(result):
        sentences.append("The log has no replies. A server that caches them computes less where a prompt repeats one.")

    records = "; ".join(f"{count:,} of {log_format}" for log_format, count in result.formats.items())
    sentences.append(f"Records: {records}. Sent {result.order}.")
    if result.signature.settings.get("concurrency", 1) > 1 and engine.capacity is None and result.sweep:
        sentences.append("That load shows only in a cache that has to evict, so give a capacity.")
    if result.time_field is not None:
        sentences.append(f"Times are from the field {result.time_field!r}.")
    if result.in_flight is not None and result.in_flight.most > 1:
        sentences.append(
            f"The trace itself has {count_of(result.in_flight.median, 'conversation')} in flight at the median, and "
            f"{result.in_flight.most:,} at most."
        )
    return " ".join([*sentences, f"Profile: {result.profile.name}."])


def _roles_table(result: ReplayResult) -> Table:
    """Return a row for each role, with the base's fresh tokens and by how many each patch changes them."""
    base, *patches = result.arms
    roles = dict.fromkeys(role for arm in result.arms for role in arm.fresh_by_role)
    rows = []
    for role in roles:
        fresh = base.fresh_by_role.get(role, 0)
        changes = [_tokens_in_words(fresh - patch.fresh_by_role.get(role, 0)) for patch in patches]
        rows.append([role, f"{fresh:,}", *changes])
    head = ["role", "fresh tokens"] + [patch.name for patch in patches]
    return Table(head, rows)


def _sweep_table(result: ReplayResult) -> Table:
    """Return a row for each capacity, with the base's work, what each patch saves, and a bar for the fresh tokens."""
    base, *patches = result.arms
    most = max(point.fresh_tokens[0] for point in result.sweep)
    rows = []
    for point in result.sweep:
        fresh, *patched = point.fresh_tokens
        row = ["no limit" if point.capacity is None else f"{point.capacity:,}", f"{fresh:,}"]
        row += [f"{fresh / max(base.prompt_tokens, 1):.1%}", _seconds(point.prefill_ms[0])]
        row += [share_in_words((fresh - tokens) / max(fresh, 1)) for tokens in patched]
        rows.append([*row, _bar(fresh / max(most, 1))])
    head = ["tokens that a cache holds", "fresh tokens", "of the prompts", "predicted prefill"]
    return Table([*head, *(patch.name for patch in patches), "fresh tokens"], rows, left=0, prose=1, verbatim=True)


def _bar(share: float) -> str:
    full, eighths = divmod(round(8 * _BAR_WIDTH * share), 8)
    return "█" * full + _EIGHTHS[eighths]


def _seconds(milliseconds: float) -> str:
    return f"{milliseconds / 1000:,.2f} s"


def _tokens_in_words(saved: int) -> str:
    return f"adds {-saved:,}" if saved < 0 else f"removes {saved:,}"
