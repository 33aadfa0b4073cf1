"""Run the training: read, count, merge."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from vocabsmith.building.bpe.collector import Collector, room_in
from vocabsmith.building.bpe.log import MergeLog
from vocabsmith.building.bpe.merge import Merges, Words, learn_merges, spell_out
from vocabsmith.building.bpe.sample import Sampler
from vocabsmith.building.bpe.staged import learn_in_stages, unit_tables
from vocabsmith.building.bpe.table import CountTable
from vocabsmith.building.counting.counted import Counted, Totals, count_documents
from vocabsmith.building.counting.result import summarise, unknown_characters
from vocabsmith.building.training import curve as curves
from vocabsmith.building.training.result import Repeat
from vocabsmith.building.training.run import HeldOut, TrainingRun
from vocabsmith.building.training.sample_text import sample_of_documents, sample_of_table
from vocabsmith.building.training.sizing import Rules
from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError, check_choice, check_seed, check_whole
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.inputs.batch import Batch
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.metrics.units import HUNDRED_CHARACTERS, Extent
from vocabsmith.tokenizer.options import MAX_TOKEN_BYTES
from vocabsmith.tokenizer.patterns import PATTERNS, cut_by, from_tiktoken
from vocabsmith.tokenizer.scheme import Scheme
from vocabsmith.tokenizer.whole_units import ATOMS, SYLLABLES, UNITS

DEFAULT_RANGE = {"text": 140_000, "dna": 10_000, "smiles": 10_000}
_UNIT_EXAMPLES = {SYLLABLES: ("क्षि", "--domain text and --pattern marks"), ATOMS: ("[13C@H]", "--domain smiles")}


@dataclass(frozen=True)
class Plan:
    """The settings of a run, other than the scheme."""

    vocab_size: int | None = None
    max_size: int | None = None
    max_token_bytes: int = MAX_TOKEN_BYTES
    max_bytes: int | None = None
    seed: int = 0
    stability: bool = False
    rules: Rules = Rules()  # noqa: RUF009
    scaling_law_size: int | None = None
    keep_whole: str | None = None
    memory_limit: int | None = None

    def __post_init__(self) -> None:
        check_whole("--max-token-bytes", self.max_token_bytes, 1, 1 << 24)
        check_seed(self.seed)
        room_in(self.memory_limit)
        if self.keep_whole is not None:
            check_choice("--keep-whole", self.keep_whole, UNITS)
        if self.max_bytes is not None:
            check_whole("--max-bytes", self.max_bytes, 1, 2**63 - 1)
        if self.stability and self.vocab_size is not None:
            raise VocabsmithError("--stability tests a pick, and --vocab-size leaves none to make. Drop one of them.")

    def largest_size(self, scheme: Scheme) -> int:
        for option, size in (("--vocab-size", self.vocab_size), ("--max-size", self.max_size)):
            if size is not None:
                check_size(option, size, scheme)
        if self.vocab_size and self.max_size and self.vocab_size > self.max_size:
            raise VocabsmithError("--vocab-size is above --max-size. Raise --max-size, or leave it out.")
        return self.max_size or self.vocab_size or max(DEFAULT_RANGE[scheme.domain], scheme.base_size)


def check_size(option: str, size: int, scheme: Scheme) -> None:
    check_whole(option, size, 1, limits.VOCAB_SIZE)
    if size < scheme.base_size:
        raise VocabsmithError(
            f"{option} {size} has no room for the alphabet and the special tokens. Give {scheme.base_size} or more."
        )


class Training:
    """One run's settings and held-out texts. It trains on documents, or on a table that was counted before."""

    def __init__(
        self, evals: Sequence[Corpus], scheme: Scheme, plan: Plan, threads: int, sample_text: str | None
    ) -> None:
        self._evals, self._scheme, self._plan, self._threads = evals, scheme, plan, threads
        self._largest = plan.largest_size(scheme)
        if plan.keep_whole:
            _check_units(scheme, plan.keep_whole)
        self._sample = (sample_text or "").encode(errors="replace").decode()
        self._sample = self._sample or (sample_of_documents(evals[0].opening()) if evals else "")
        self._held_out = [_read_held_out(text, scheme, threads) for text in evals]

    def on_counts(self, counted: Counted) -> TrainingRun:
        self._sample = self._sample or sample_of_table(counted.table)
        return self._learn(counted, self._held_out, None)

    def on_corpus(self, corpus: Corpus) -> TrainingRun:
        scheme, plan = self._scheme, self._plan
        self._sample = self._sample or sample_of_documents(corpus.opening())
        sampler = Sampler(corpus, scheme, plan.seed, plan.max_bytes) if plan.max_bytes or plan.stability else None

        def train_on(max_bytes: int | None, label: str, held_out: Sequence[tuple[HeldOut, Words]]) -> TrainingRun:
            sampled = sampler if sampler and max_bytes is not None and max_bytes < sampler.total_bytes else None
            batches = sampled.draw(max_bytes or 0, label) if sampled else corpus.batches(label)
            collector, account = Collector(room_in(plan.memory_limit)), corpus.account
            specials, kept = count_documents(batches, scheme, collector, threads=self._threads), collector.finish()
            totals = Totals.read((sampled or account).documents, specials, account.ledger) + Totals.of(kept)
            if not totals.documents and max_bytes == plan.max_bytes:
                raise VocabsmithError(f"{corpus.name}: no document fits in --max-bytes. Raise it.")
            counted = Counted(
                Fingerprint(corpus.name, "corpus", account.sha256), kept.table, totals, tuple(corpus.warnings())
            )
            return self._learn(counted, held_out, sampled.total_bytes if sampled else None)

        run, repeats = train_on(plan.max_bytes, "Counting", self._held_out), []
        if sampler and plan.stability:
            whole = min(plan.max_bytes or sampler.total_bytes, sampler.total_bytes)
            parts = {share: train_on(int(whole * share), f"Counting {share:.0%}", ()) for share in (0.25, 0.5)}
            for share, part in {**parts, 1.0: run}.items():
                size, _ = curves.pick(part, curves.whole_curve(part), None)
                repeats.append(Repeat(share, part.corpus.bytes, size, part.log.size))
        return replace(run, stability=tuple(repeats))

    def _learn(
        self, counted: Counted, held_out: Sequence[tuple[HeldOut, Words]], sampled_from: int | None
    ) -> TrainingRun:
        scheme, plan, summary = self._scheme, self._plan, summarise(counted, self._scheme, sampled_from)
        warnings = [*counted.warnings, *(line for text in self._evals for line in text.warnings()), *counted.losses()]
        warnings += *unknown_characters(summary, scheme), *_pattern_warnings(scheme, self._sample)
        words = spell_out(counted.table, scheme)
        merges, whole_from = _merge(counted.table, words, [one for _, one in held_out], scheme, plan, self._largest)
        texts = (replace(text, applied=row) for (text, _), row in zip(held_out, merges.held_out_applied, strict=True))
        inputs = [counted.source, *(Fingerprint(one.name, "eval", one.account.sha256) for one in self._evals)]
        return TrainingRun(
            scheme=scheme,
            log=MergeLog(words.symbol_counts(scheme.base_size), merges.pairs, merges.applied),
            out_of_pairs=merges.out_of_pairs,
            searched=plan.vocab_size is None or plan.max_size is not None,
            corpus=summary,
            held_out=tuple(texts),
            rules=plan.rules,
            scaling_law_size=plan.scaling_law_size,
            stability=(),
            sample_text=self._sample,
            warnings=tuple(warnings),
            signature=sign({**asdict(scheme), **asdict(plan), "max_size": self._largest}, inputs),
            whole_from=whole_from,
        )


def _merge(
    table: CountTable, words: Words, held_out: Sequence[Words], scheme: Scheme, plan: Plan, largest: int
) -> tuple[Merges, int | None]:
    """Also return the size from which the corpus's units are whole, if they are to be kept so."""
    limit, longest = largest - scheme.base_size, plan.max_token_bytes
    if plan.keep_whole is None:
        return learn_merges(words, held_out, base_size=scheme.base_size, limit=limit, max_length=longest), None
    stages = unit_tables(table, UNITS[plan.keep_whole])
    merges, taken = learn_in_stages(stages, words, held_out, scheme, limit=limit, max_length=longest)
    return merges, scheme.base_size + taken


def _check_units(scheme: Scheme, unit: str) -> None:
    example, remedy = _UNIT_EXAMPLES[unit]
    in_alphabet = set(example.encode()) <= set(scheme.alphabet)
    if not in_alphabet or len(next(cut_by(scheme.regex, [example]))) > 1:
        raise VocabsmithError(
            f"--keep-whole {unit} cannot work where the pattern or alphabet cuts them. Pass {remedy}."
        )


def _read_held_out(text: Corpus, scheme: Scheme, threads: int) -> tuple[HeldOut, Words]:
    extent = Extent()

    def measured() -> Iterator[Batch]:
        for batch in text.batches(f"Reading {text.name}"):
            extent.add(batch)
            yield batch

    specials = count_documents(measured(), scheme, collector := Collector(None), threads=threads, line_ends=False)
    words = spell_out(collector.finish().table, scheme)
    per = extent.per if scheme.byte_level else HUNDRED_CHARACTERS
    tokens = int((words.lengths * words.counts).sum()) + words.unknown + specials
    return HeldOut(text.name, per, extent.units(per), tokens, words.counts[:0]), words


def _pattern_warnings(scheme: Scheme, sample: str) -> Iterator[str]:
    if scheme.byte_level and scheme.pattern not in PATTERNS:
        probe = sample + "".join(map(chr, range(128))) + " नेपाली ไทย 中文 😀\u200d"
        if any(cut_by(scheme.regex, [probe], "removed")):
            yield "The pattern does not match all text. tokenizer.json keeps the rest, but tiktoken would drop it."
        if from_tiktoken(scheme.regex) != scheme.regex:
            yield r"tiktoken reads `{n,m}+`, `^` and `$` otherwise than tokenizers does. Write `{n,m}`, `\A` and `\z`."
