"""What `replay` and `mine` show of the user's own servers: each model's traffic, and the server's own counts."""

from vocabsmith.common.printable import count_of
from vocabsmith.report.blocks import Block, Table
from vocabsmith.traffic.mining.result import ReplayResult, ServerCounts

_MODELS_SHOWN = 12
_CLOSE_IN_LENGTH = 0.02  # Of the server's prompt tokens.
_CLOSE_IN_FRESH_SHARE = 0.1  # Of the share that the server computed, or of the share that it did not.


def summary(result: ReplayResult, *, both_caches: bool) -> list[Block]:
    """Return the tables that the log has the facts for. With `both_caches`, that of only prompts is shown too."""
    blocks: list[Block] = []
    if len(result.models) > 1:
        blocks.append(_models_table(result))
    if result.server_counts is not None:
        blocks.append(_counts_table(result.server_counts, both_caches=both_caches))
        blocks.append(_meaning_of_the_gap(result.server_counts))
    return blocks


def _models_table(result: ReplayResult) -> Table:
    """Return a row for each of the busiest models, and one for all the others."""
    groups = [(model.name or "(none named)", [model]) for model in result.models[:_MODELS_SHOWN]]
    if others := list(result.models[_MODELS_SHOWN:]):
        groups.append((f"({len(others):,} more)", others))
    rows = []
    for name, models in groups:
        requests = sum(model.requests for model in models)
        prompt_tokens = sum(model.prompt_tokens for model in models)
        fresh_tokens = sum(model.fresh_tokens_with_cached_outputs for model in models)
        rows.append((name, f"{requests:,}", f"{prompt_tokens:,}", f"{fresh_tokens:,}"))
    return Table(("model", "requests", "prompt tokens", "fresh"), rows)


def _counts_table(counts: ServerCounts, *, both_caches: bool) -> Table:
    head = [f"over {count_of(counts.requests, 'request')}", "prompt tokens"]
    if counts.cached_tokens is None:
        rows = [["the server's log", f"{counts.prompt_tokens:,}"], ["this replay", f"{counts.our_prompt_tokens:,}"]]
        return Table(head, rows)
    rows = [
        _counts_row("the server's log", counts.prompt_tokens, counts.cached_tokens),
        _counts_row("this replay", counts.our_prompt_tokens, counts.our_cached_tokens_with_cached_outputs),
    ]
    if both_caches:
        rows.append(_counts_row("with only prompts cached", counts.our_prompt_tokens, counts.our_cached_tokens))
    return Table([*head, "cached", "fresh", "fresh share"], rows)


def _counts_row(name: str, prompt: int, cached: int) -> list[str]:
    return [name, f"{prompt:,}", f"{cached:,}", f"{prompt - cached:,}", f"{_fresh_share(prompt, cached):.1%}"]


def _fresh_share(prompt: int, cached: int) -> float:
    return (prompt - cached) / max(prompt, 1)


def _meaning_of_the_gap(counts: ServerCounts) -> str:
    """Say whether the replay agrees with the server, and if not, what may differ between them."""
    longer = counts.prompt_tokens / max(counts.our_prompt_tokens, 1) - 1
    if abs(longer) <= _CLOSE_IN_LENGTH:
        lengths = f"The server's prompts are as long as ours, to within {_CLOSE_IN_LENGTH:.0%}."
    elif longer > 0:
        lengths = (
            f"The server's prompts are {longer:.1%} longer than ours. It may have another tokenizer or chat template, "
            "or the log may lack a system prompt, tools or images."
        )
    else:
        lengths = (
            f"The server's prompts are {-longer:.1%} shorter than ours. It may have another tokenizer or chat template."
        )
    if counts.cached_tokens is None:
        return f"{lengths} The log does not say how much of them was cached."
    return f"{lengths} {_meaning_of_the_shares(counts, counts.cached_tokens)}"


def _meaning_of_the_shares(counts: ServerCounts, server_cached: int) -> str:
    theirs = _fresh_share(counts.prompt_tokens, server_cached)
    ordinary = _fresh_share(counts.our_prompt_tokens, counts.our_cached_tokens_with_cached_outputs)
    named = _fresh_share(counts.our_prompt_tokens, counts.our_cached_tokens)
    close = _CLOSE_IN_FRESH_SHARE * min(theirs, 1 - theirs)
    if abs(theirs - ordinary) <= close:
        return f"It computed {theirs:.1%} of them and the replay {ordinary:.1%}, so the replay's cache fits it."
    if abs(theirs - named) <= close:
        return f"It computed {theirs:.1%} of them, which fits a cache that keeps only prompts ({named:.1%})."
    gap = f"It computed {theirs:.1%} of them and the replay {ordinary:.1%}"
    if server_cached == 0:
        return f"{gap}: its prefix cache may be off, or it may not report hits."
    if theirs > ordinary:
        return (
            f"{gap}: its cache may be smaller, shared with other traffic, spread over replicas, or kept in larger "
            "blocks or for a shorter time. Set the capacity, replicas and block size to match it."
        )
    return (
        f"{gap}: its cache may be larger than the one replayed, or have been filled by requests that are not in the "
        "log."
    )
