"""Run `extend`: repair, prune, learn, and measure before and after."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from vocabsmith.common.errors import VocabsmithError, check_seed, check_whole
from vocabsmith.common.progress import notice
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.inputs.batch import Batch
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.languages.auditing.texts import whole_batches
from vocabsmith.languages.extension.learning import learn
from vocabsmith.languages.extension.measuring import compare, first_lines
from vocabsmith.languages.extension.pruning import leaves
from vocabsmith.languages.extension.repair import repair_pre_tokenizer
from vocabsmith.languages.extension.result import ExtendResult, NewEntry
from vocabsmith.languages.extension.vocabulary import Vocabulary
from vocabsmith.languages.extension.words import ScriptFilter, count_words, letter_scripts, own_scripts, script_shares
from vocabsmith.metrics.units import per_unit
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.reach import always_cut
from vocabsmith.tokenizer.word_class import LETTERS_ONLY, word_class

ANY_SCRIPT = "any"
_SHATTERED, _KEPT_SHARE = 1.2, 0.02


@dataclass(frozen=True)
class Mending:
    add: int | None
    replace: int | None
    repair_marks: bool
    scripts: tuple[str, ...]
    drop_scripts: tuple[str, ...]
    seed: int

    def __post_init__(self) -> None:
        if (self.add is None) == (self.replace is None):
            raise VocabsmithError("give either --add N, to grow the vocabulary, or --replace N, to keep its size.")
        check_whole("--add" if self.replace is None else "--replace", self.size, 1, 1 << 22)
        check_seed(self.seed)
        if self.drop_scripts and self.replace is None:
            raise VocabsmithError("--drop-script frees ids, which only --replace needs. Leave it out.")

    @property
    def size(self) -> int:
        return self.add or self.replace or 0


def run_extend(
    corpus: Corpus, base: JsonTokenizer, protect: Sequence[Corpus], evals: Sequence[Corpus], plan: Mending, threads: int
) -> tuple[ExtendResult, JsonTokenizer]:
    opening = first_lines(corpus)
    start, warnings = _starting_point(base, opening, plan)
    words = count_words(corpus.batches("Counting"), start, threads)
    protected = [list(whole_batches(text)) for text in protect]
    before = Vocabulary(start)
    scripts = _scripts(plan.scripts, script_shares(words, before), corpus.name)
    if plan.replace is None:
        vocabulary, first = Vocabulary(start), max(before.ids.values()) + 1
        new = learn(vocabulary, words, ScriptFilter(scripts), range(first, first + plan.size), replacing=False)
    else:
        others = [count_words(batches, start, threads) for batches in protected]
        vocabulary, new = _replace(start, before, words, others, ScriptFilter(scripts), plan)
    mended = vocabulary.tokenizer("extended")
    old_tokens = {index: token for token, index in before.ids.items()}
    measured = [
        (corpus.name, "corpus", [opening]),
        *((text.name, "protect", batches) for text, batches in zip(protect, protected, strict=True)),
        *((text.name, "eval", whole_batches(text)) for text in evals),
    ]
    texts = tuple(compare(name, role, batches, base, mended, plan.seed) for name, role, batches in measured)
    inputs = [(corpus, "corpus"), *((text, "protect") for text in protect), *((text, "eval") for text in evals)]
    fingerprints = [Fingerprint(one.name, role, one.account.sha256) for one, role in inputs]
    result = ExtendResult(
        kind="extend",
        warnings=(
            *(line for one, _ in inputs for line in one.warnings()),
            *warnings,
            *_warnings(plan, len(new), scripts, protect),
        ),
        signature=sign(asdict(plan), [Fingerprint(base.name, "tokenizer", base.sha256), *fingerprints]),
        base=base.name,
        base_size=base.vocab_size,
        vocab_size=mended.vocab_size,
        repaired=start is not base,
        scripts=scripts,
        restored_bytes=len(new.keys() & before.missing_bytes()),
        texts=texts,
        cut_tokens=() if start is base else tuple(_newly_cut(base, start, vocabulary)),
        tokens=tuple(
            NewEntry(
                vocabulary.ids[token], token, vocabulary.text(token), pieces, old_tokens.get(vocabulary.ids[token])
            )
            for token, pieces in new.items()
        ),
    )
    return result, mended


def _starting_point(base: JsonTokenizer, opening: Batch, plan: Mending) -> tuple[JsonTokenizer, list[str]]:
    """The base with the pattern that it will have, and what the user should know of that choice."""
    if word_class(base) != LETTERS_ONLY:
        return base, [f"{base.name} is not letters-only, so there was nothing to repair."] * plan.repair_marks
    spec = {**base.spec, "pre_tokenizer": repair_pre_tokenizer(base.spec.get("pre_tokenizer"))}
    repaired = JsonTokenizer(base.name, base.sha256, None, spec)
    if word_class(repaired) == LETTERS_ONLY:
        if plan.repair_marks:
            raise VocabsmithError(
                f"{base.name}: its words are not a plain \\p{{L}}, so we cannot repair them. Drop --repair-marks."
            )
        return base, []
    if plan.repair_marks:
        return repaired, []
    floors = compare("", "corpus", [opening], base, repaired, plan.seed)
    if floors.floor_before < _SHATTERED * floors.floor_after:
        return base, []
    warning = (
        "Its pattern cuts this language at every vowel sign, so on the corpus's first lines it cannot go under "
        f"{floors.floor_before:.2f} tokens {per_unit(floors.per)}. "
        f"--repair-marks lowers that floor to {floors.floor_after:.2f}."
    )
    notice(f"Before learning: {warning}")
    return base, [warning]


def _scripts(asked: Sequence[str], shares: Mapping[str, float], name: str) -> tuple[str, ...] | None:
    if ANY_SCRIPT in asked:
        return None
    scripts = [script.title() for script in asked] or own_scripts(shares)
    if not scripts or not set(scripts) <= shares.keys():
        raise VocabsmithError(
            f"{name}: has no words in that script. Give --script one of: {', '.join([*shares, ANY_SCRIPT])}."
        )
    return tuple(scripts)


def _replace(
    start: JsonTokenizer,
    before: Vocabulary,
    words: Mapping[str, int],
    protected: Sequence[Mapping[str, int]],
    script: ScriptFilter,
    plan: Mending,
) -> tuple[Vocabulary, dict[str, tuple[int, ...]]]:
    uses, model = Counter[str](), before.model()
    for word, count in words.items():
        for token in model.tokenize(word):
            uses[token.value] += count
    spared = {token.value for one in protected for word in one for token in model.tokenize(word)}
    kept = {
        name
        for one in (words, *protected)
        for name, share in script_shares(one, before).items()
        if share >= _KEPT_SHARE
    }
    dropped = {name.title() for name in plan.drop_scripts}
    if dropped and (unknown := dropped - letter_scripts("".join(map(before.text, before.ordinary)))):
        raise VocabsmithError(
            f"{start.name}: has no tokens in {', '.join(sorted(unknown))}. Name a script as `vocabsmith floor` does."
        )
    freed = list(itertools.islice(leaves(before, uses, spared, kept, dropped), plan.size))
    while True:  # An id that nothing new takes stays with its old token, so that the size is kept.
        vocabulary = Vocabulary(start)
        vocabulary.remove(set(freed))
        new = learn(vocabulary, words, script, sorted(before.ids[token] for token in freed), replacing=True)
        if len(new) == len(freed):
            return vocabulary, new
        freed = freed[: len(new)]


def _newly_cut(base: JsonTokenizer, repaired: JsonTokenizer, vocabulary: Vocabulary) -> Iterator[str]:
    marked = [
        token
        for token in vocabulary.ordinary
        if not vocabulary.data(token).isascii() and token in base.spec["model"]["vocab"]
    ]
    cut = always_cut(repaired, marked)
    return (token for token in cut if not always_cut(base, [token]))


def _warnings(plan: Mending, learned: int, scripts: Sequence[str] | None, protect: Sequence[Corpus]) -> Iterator[str]:
    if learned < plan.size:
        yield f"Only {learned:,} of the {plan.size:,} tokens were found: the pairs, or the spare ids, ran out."
    if scripts is None or "Latin" in scripts:
        yield "New tokens may stand in English text too, and change its ids. Give an English --eval to see how often."
    if plan.replace and not protect:
        yield "No language was protected. Give --protect a text in each language that must not lose its tokens."
