"""Run the training: read, count, merge."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from vocabsmith.bpe.count import Counts, count_pre_tokens
from vocabsmith.bpe.log import MergeLog
from vocabsmith.bpe.merge import Merges, Words, learn_merges, spell_out
from vocabsmith.bpe.sample import Sampler
from vocabsmith.bpe.staged import learn_in_stages, unit_tables
from vocabsmith.errors import VocabsmithError, check_choice, check_seed, check_whole
from vocabsmith.inputs.batch import Batch
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.metrics.units import HUNDRED_CHARACTERS, Extent
from vocabsmith.printable import counted
from vocabsmith.results import Fingerprint, sign
from vocabsmith.tokenizer.patterns import PATTERNS, from_tiktoken, splitter
from vocabsmith.tokenizer.scheme import MAX_TOKEN_BYTES, Scheme, make_scheme
from vocabsmith.tokenizer.whole_units import ATOMS, SYLLABLES, UNITS
from vocabsmith.training import curve as curves
from vocabsmith.training.result import CorpusSummary, Repeat
from vocabsmith.training.run import HeldOut, Run
from vocabsmith.training.sizing import Rules

MAX_VOCAB_SIZE = 1 << 24
DEFAULT_RANGE = {"text": 140_000, "dna": 10_000, "smiles": 10_000}
_UNIT_EXAMPLES = {SYLLABLES: ("क्षि", "--domain text and --pattern marks"), ATOMS: ("[13C@H]", "--domain smiles")}
_MOST_UNKNOWN = 0.1
_SAMPLE_CHARACTERS = 240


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

    def __post_init__(self) -> None:
        check_whole("--max-token-bytes", self.max_token_bytes, 1, 1 << 24)
        check_seed(self.seed)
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
    check_whole(option, size, 1, MAX_VOCAB_SIZE)
    if size < scheme.base_size:
        raise VocabsmithError(
            f"{option} {size} has no room for the alphabet and the special tokens. Give {scheme.base_size} or more."
        )


def choose_scheme(
    corpus: Corpus, domain: str | None, pattern: str | None, normalize: str, specials: Sequence[str]
) -> Scheme:
    asked_for_text = pattern is not None or normalize != "none"
    if domain is None:
        corpus.opening()
        domain = next(iter(corpus.declared_domains()), "text" if asked_for_text else corpus.guess_domain())
    if domain != "text" and asked_for_text:
        corpus.notes.append(f"--pattern and --normalize do not apply to {domain}. To use them, pass --domain text.")
    return make_scheme(domain, pattern, normalize, specials)


def check_one_domain(corpus: Corpus, domain: str) -> None:
    """For a domain that we recognised from the first file: refuse the others' if they differ."""
    for other, name in corpus.declared_domains().items():
        if other != domain:
            raise VocabsmithError(
                f"{name}: holds {other}, and the corpus began as {domain}. Train on one kind, or pass --domain."
            )


def run_training(
    corpus: Corpus, evals: Sequence[Corpus], scheme: Scheme, plan: Plan, *, threads: int, sample_text: str | None
) -> Run:
    largest = plan.largest_size(scheme)
    if plan.keep_whole:
        _check_units(scheme, plan.keep_whole)
    sample_text = (sample_text or "").encode(errors="replace").decode() or _sample_text(
        (evals[0] if evals else corpus).opening()
    )
    held_out = [_read_held_out(text, scheme, threads) for text in evals]
    sampler = Sampler(corpus, scheme, plan.seed, plan.max_bytes) if plan.max_bytes or plan.stability else None

    def train_on(max_bytes: int | None, label: str, held_out: Sequence[tuple[HeldOut, Words]]) -> Run:
        sampled = sampler if sampler and max_bytes is not None and max_bytes < sampler.total_bytes else None
        batches = sampled.draw(max_bytes or 0, label) if sampled else corpus.batches(label)
        counts = _count(batches, scheme, line_ends=scheme.byte_level, threads=threads)
        words = spell_out(counts.table, scheme)
        summary = _summarise(corpus, counts, words, sampled)
        merges, whole_from = _merge(counts, words, [one for _, one in held_out], scheme, plan, largest)
        texts = (replace(text, applied=row) for (text, _), row in zip(held_out, merges.held_out_applied, strict=True))
        settings = {**asdict(scheme), **asdict(plan), "max_size": largest}
        inputs = [
            Fingerprint(one.name, "corpus" if one is corpus else "eval", one.account.sha256) for one in (corpus, *evals)
        ]
        return Run(
            scheme=scheme,
            log=MergeLog(words.symbol_counts(scheme.base_size), merges.pairs, merges.applied),
            out_of_pairs=merges.out_of_pairs,
            searched=plan.vocab_size is None or plan.max_size is not None,
            corpus=summary,
            held_out=tuple(texts),
            rules=plan.rules,
            scaling_law_size=plan.scaling_law_size,
            stability=(),
            sample_text=sample_text,
            warnings=(),
            signature=sign(settings, inputs),
            whole_from=whole_from,
        )

    run = train_on(plan.max_bytes, "Counting", held_out)
    warnings = [*corpus.warnings(), *(line for text in evals for line in text.warnings()), *_coverage(run)]
    repeats = []
    if sampler and plan.stability:
        whole = min(plan.max_bytes or sampler.total_bytes, sampler.total_bytes)
        parts = {share: train_on(int(whole * share), f"Counting {share:.0%}", ()) for share in (0.25, 0.5)}
        for share, part in {**parts, 1.0: run}.items():
            size, _ = curves.pick(part, curves.whole_curve(part), None)
            repeats.append(Repeat(share, part.corpus.bytes, size, part.log.size))
    return replace(run, stability=tuple(repeats), warnings=tuple(warnings))


def _merge(
    counts: Counts, words: Words, held_out: Sequence[Words], scheme: Scheme, plan: Plan, largest: int
) -> tuple[Merges, int | None]:
    """Also return the size from which the corpus's units are whole, if they are to be kept so."""
    limit, longest = largest - scheme.base_size, plan.max_token_bytes
    if plan.keep_whole is None:
        return learn_merges(words, held_out, base_size=scheme.base_size, limit=limit, max_length=longest), None
    stages = unit_tables(counts.table, UNITS[plan.keep_whole])
    merges, taken = learn_in_stages(stages, words, held_out, scheme, limit=limit, max_length=longest)
    return merges, scheme.base_size + taken


def _check_units(scheme: Scheme, unit: str) -> None:
    example, remedy = _UNIT_EXAMPLES[unit]
    in_alphabet = set(example.encode()) <= set(scheme.alphabet)
    if not in_alphabet or len(splitter(scheme.regex, "isolated").pre_tokenize_str(example)) > 1:
        raise VocabsmithError(
            f"--keep-whole {unit} cannot work where the pattern or alphabet cuts them. Pass {remedy}."
        )


def _count(batches: Iterable[Batch], scheme: Scheme, *, line_ends: bool, threads: int) -> Counts:
    if not scheme.byte_level:  # Lines read in Python still have their ends, which are no part of a sequence.
        batches = (Batch.of([one.strip() for one in batch.documents()], batch.unfinished) for batch in batches)
    return count_pre_tokens(batches, scheme, line_ends=line_ends, threads=threads)


def _read_held_out(text: Corpus, scheme: Scheme, threads: int) -> tuple[HeldOut, Words]:
    extent = Extent()

    def measured() -> Iterator[Batch]:
        for batch in text.batches(f"Reading {text.name}"):
            extent.add(batch)
            yield batch

    counts = _count(measured(), scheme, line_ends=False, threads=threads)
    words = spell_out(counts.table, scheme)
    per = extent.per if scheme.byte_level else HUNDRED_CHARACTERS
    tokens = int((words.lengths * words.counts).sum()) + words.unknown + counts.special_tokens
    return HeldOut(text.name, per, extent.units(per), tokens, words.counts[:0]), words


def _summarise(corpus: Corpus, counts: Counts, words: Words, sampler: Sampler | None) -> CorpusSummary:
    return CorpusSummary(
        name=corpus.name,
        documents=sampler.documents if sampler else corpus.account.documents,
        bytes=counts.table.total_bytes,
        distinct_pre_tokens=len(counts.table.counts),
        unknown_characters=words.unknown,
        special_tokens=counts.special_tokens,
        blank=corpus.account.ledger.blank,
        skipped=corpus.account.ledger.skipped,
        sampled_from_bytes=sampler.total_bytes if sampler else None,
    )


def _coverage(run: Run) -> Iterator[str]:
    """Warn of text that the tokenizer will not keep, and refuse a run where that is much of it."""
    corpus, scheme = run.corpus, run.scheme
    if not corpus.documents:
        raise VocabsmithError(f"{corpus.name}: no document fits in --max-bytes. Raise it.")
    if unknown := corpus.unknown_characters:
        what = f"{counted(unknown, 'character')} ({unknown / corpus.bytes:.2%}) outside the {scheme.domain} alphabet"
        if unknown > max(_MOST_UNKNOWN * corpus.bytes, 100):
            raise VocabsmithError(f"{corpus.name}: has {what}. For proteins, RNA or prose, pass --domain text.")
        yield f"{what} became {scheme.unknown_token}."
    if scheme.byte_level and scheme.pattern not in PATTERNS:
        probe = run.sample_text + "".join(map(chr, range(128))) + " नेपाली ไทย 中文 😀\u200d"
        if splitter(scheme.regex, "removed").pre_tokenize_str(probe):
            yield "The pattern does not match all text. tokenizer.json keeps the rest, but tiktoken would drop it."
        if from_tiktoken(scheme.regex) != scheme.regex:
            yield r"tiktoken reads `{n,m}+`, `^` and `$` otherwise than tokenizers does. Write `{n,m}`, `\A` and `\z`."


def _sample_text(documents: Sequence[bytes]) -> str:
    """A stretch from the middle of the first documents, since the very start is often a title or a licence."""
    long_enough = [one for one in documents if len(one) >= _SAMPLE_CHARACTERS / 2] or [max(documents, key=len)]
    document = long_enough[len(long_enough) // 2]
    if len(document) > 20 * _SAMPLE_CHARACTERS:
        document = document[len(document) // 2 :][: 20 * _SAMPLE_CHARACTERS].split(b"\n", 1)[-1] or document
    text = document[: 4 * _SAMPLE_CHARACTERS + 4].decode(errors="ignore")
    return text if len(text) <= _SAMPLE_CHARACTERS else re.sub(r"\s+\S{0,24}\Z", "", text[:_SAMPLE_CHARACTERS])
