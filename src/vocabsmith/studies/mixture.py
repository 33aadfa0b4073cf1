"""Tokenizers that differ only in word class, at one or several mixes of two languages, after Regmi et al. (2026)."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import orjson

from vocabsmith.building.bpe.count import count_pre_tokens
from vocabsmith.building.bpe.merge import learn_merges, spell_out
from vocabsmith.building.bpe.sample import Sampler
from vocabsmith.building.bpe.table import CountTable, added
from vocabsmith.building.training.job import check_size
from vocabsmith.common.errors import VocabsmithError, check_choice, check_seed
from vocabsmith.common.printable import byte_size
from vocabsmith.common.results import Fingerprint, Result, sign
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.spool import Spool
from vocabsmith.languages.auditing.audit import measure, row_of
from vocabsmith.metrics.intervals import Interval, ratio_interval
from vocabsmith.tokenizer.export import tokenizer_files
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.options import MAX_TOKEN_BYTES, NORMALIZERS
from vocabsmith.tokenizer.scheme import Scheme

ARMS = {"control": "gpt2", "treatment": "gpt2-marks"}


@dataclass(frozen=True)
class Mix:
    share: float
    target_bytes: int
    base_bytes: int


@dataclass(frozen=True)
class ArmRow:
    share: float
    arm: str
    vocab_size: int
    text: str
    per: str
    fertility: float
    fertility_interval: Interval | None
    floor: float
    above_floor: float | None
    bytes_per_token: float | None


@dataclass(frozen=True)
class TokenCountChange:
    """The treatment's tokens over the control's, less 1."""

    share: float
    text: str
    change: float
    change_interval: Interval | None


@dataclass(frozen=True)
class ArmSpread:
    """How far an arm's fertility moves over the mixes: the highest over the lowest, less 1."""

    arm: str
    text: str
    floor: float
    lowest: float
    highest: float
    spread: float


@dataclass(frozen=True, kw_only=True, repr=False)
class MixtureResult(Result):
    """The result of `study_pair` and `study_mixture`. `docs/studies.md` describes the fields."""

    target: str  # The held-out text whose floor the word class moves most.
    mixes: tuple[Mix, ...]
    rows: tuple[ArmRow, ...]
    changes: tuple[TokenCountChange, ...]
    spreads: tuple[ArmSpread, ...]


@dataclass(frozen=True)
class Design:
    shares: tuple[float, ...]  # Ascending.
    vocab_size: int
    total_bytes: int | None
    normalize: str
    seed: int

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_choice("--normalize", self.normalize, NORMALIZERS)
        check_size("--vocab-size", self.vocab_size, Scheme())
        if not self.shares or not all(isinstance(share, int | float) and 0 < share < 1 for share in self.shares):
            raise VocabsmithError(f"--share cannot be {self.shares}. Give a fraction between 0 and 1, such as 0.5.")


def run_mixture(
    kind: str, target: Corpus, base: Corpus, evals: Sequence[Corpus], design: Design, threads: int
) -> tuple[MixtureResult, dict[str, bytes]]:
    """Return the result, and the files of both tokenizers at the last share."""
    schemes = {arm: Scheme(pattern=pattern, normalize=design.normalize) for arm, pattern in ARMS.items()}
    with ExitStack() as stack:
        target_layers, base_layers = (
            list(map(stack.enter_context, map(closing, spools))) for spools in _layers(target, base, design)
        )
        mixes, tokenizers, files = [], [], dict[str, bytes]()
        for count, share in enumerate(design.shares, 1):
            sizes = (
                sum(layer.bytes for layer in part)
                for part in (target_layers[:count], base_layers[: len(design.shares) + 1 - count])
            )
            mixes.append(Mix(share, *sizes))
        for arm, scheme in schemes.items():
            target_tables, base_tables = (
                [count_pre_tokens(layer.batches(), scheme, line_ends=True, threads=threads) for layer in layers]
                for layers in (target_layers, base_layers)
            )
            for count in range(1, len(mixes) + 1):
                trained = _train(
                    target_tables[:count] + base_tables[: len(mixes) + 1 - count], scheme, design.vocab_size
                )
                spec = trained["tokenizer.json"]
                tokenizers.append(JsonTokenizer(arm, hashlib.sha256(spec).hexdigest(), None, orjson.loads(spec)))
            files |= {f"{arm}/{name}": content for name, content in trained.items()}
    rows, changes = _evaluate(evals, tokenizers, design)
    spreads = tuple(_spreads(rows))
    floors = {(one.arm, one.text): one.floor for one in spreads}
    inputs = [(target, "corpus"), (base, "base"), *((text, "eval") for text in evals)]
    result = MixtureResult(
        kind=kind,
        warnings=(*(line for one, _ in inputs for line in one.warnings()), *_short_arms(rows, design.vocab_size)),
        signature=sign(vars(design), [Fingerprint(one.name, role, one.account.sha256) for one, role in inputs]),
        target=max((text.name for text in evals), key=lambda name: floors["control", name] / floors["treatment", name]),
        mixes=tuple(mixes),
        rows=tuple(rows),
        changes=tuple(changes),
        spreads=spreads if len(mixes) > 1 else (),
    )
    return result, files


def _layers(target: Corpus, base: Corpus, design: Design) -> Iterator[list[Spool]]:
    """Cut both corpora into layers, so that a mix is the first few of each. A layer is then counted only once."""
    samplers = [Sampler(corpus, Scheme(), design.seed) for corpus in (target, base)]
    shares = design.shares, [1 - share for share in reversed(design.shares)]
    total = mix_size(samplers, [part[-1] for part in shares], design.total_bytes)
    for corpus, sampler, part in zip((target, base), samplers, shares, strict=True):
        spools = [Spool(corpus.name) for _ in part]
        for batches in sampler.draw_layers([round(total * share) for share in part], "Sampling"):
            for spool, batch in zip(spools, batches, strict=True):
                spool.add(batch)
        if not spools[0].bytes:
            raise VocabsmithError(f"{corpus.name}: no document fits in {part[0]:.0%} of the mix. Give more text.")
        yield spools


def mix_size(samplers: Sequence[Sampler], shares: Sequence[float], wanted: int | None) -> int:
    most = int(min(sampler.total_bytes / share for sampler, share in zip(samplers, shares, strict=True)))
    if wanted is not None and not 0 < wanted <= most:
        raise VocabsmithError(
            f"--total-bytes cannot be {wanted:,}: at these shares the corpora give up to {most:,} "
            f"({byte_size(most)}). Lower it, or give more text."
        )
    return wanted or most


def _train(tables: Sequence[CountTable], scheme: Scheme, size: int) -> dict[str, bytes]:
    words = spell_out(added(tables), scheme)
    merges = learn_merges(
        words, (), base_size=scheme.base_size, limit=size - scheme.base_size, max_length=MAX_TOKEN_BYTES
    )
    return tokenizer_files(scheme, merges.pairs.tolist())


def _evaluate(
    evals: Sequence[Corpus], tokenizers: Sequence[JsonTokenizer], design: Design
) -> tuple[list[ArmRow], list[TokenCountChange]]:
    rows, changes = [], []
    for text in evals:
        measured = measure(text, tokenizers)
        for (arm, share), usage in zip(itertools.product(ARMS, design.shares), measured.usages, strict=True):
            row = row_of(measured, usage, None, design.seed)
            figures = row.fertility, row.fertility_interval, row.floor, row.above_floor, row.bytes_per_token
            rows.append(ArmRow(share, arm, usage.tokenizer.vocab_size, text.name, row.per, *figures))
        for share, control, treatment in zip(
            design.shares, measured.usages, measured.usages[len(design.shares) :], strict=False
        ):
            before, gain = control.tokens.values, treatment.tokens.values - control.tokens.values
            changes.append(
                TokenCountChange(
                    share, text.name, float(gain.sum() / before.sum()), ratio_interval(gain, before, design.seed)
                )
            )
    return rows, changes


def _spreads(rows: Sequence[ArmRow]) -> Iterator[ArmSpread]:
    for (text, arm, floor), group in itertools.groupby(rows, key=lambda row: (row.text, row.arm, row.floor)):
        fertilities = [row.fertility for row in group]
        lowest, highest = min(fertilities), max(fertilities)
        yield ArmSpread(arm, text, floor, lowest, highest, highest / lowest - 1)


def _short_arms(rows: Sequence[ArmRow], size: int) -> Iterator[str]:
    for arm in ARMS:
        if short := [row.vocab_size for row in rows if row.arm == arm and row.vocab_size < size]:
            reached = f"{min(short):,}" + f" to {max(short):,}" * (max(short) > min(short))
            yield f"The {arm} ran out of pairs at {reached} entries, short of {size:,}."
