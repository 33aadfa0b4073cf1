"""Settle how a corpus is cut: from the user's options, its files, or the tables of counts that stand for it."""

from collections.abc import Mapping
from dataclasses import replace

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.tokenizer.options import SchemeOptions
from vocabsmith.tokenizer.scheme import Scheme, make_scheme


def choose_scheme(corpus: Corpus, asked: SchemeOptions) -> Scheme:
    domain, asked_for_text = asked.domain, asked.pattern is not None or asked.normalize != "none"
    if domain is None:
        corpus.opening()
        domain = next(iter(corpus.declared_domains()), "text" if asked_for_text else corpus.guess_domain())
    if domain != "text" and asked_for_text:
        corpus.notes.append(f"--pattern and --normalize do not apply to {domain}. To use them, pass --domain text.")
    return make_scheme(domain, asked.pattern, asked.normalize, asked.special_tokens)


def check_one_domain(declared: Mapping[str, str], domain: str) -> None:
    """For a domain that we recognised from the first file: refuse the others' if they differ."""
    for other, name in declared.items():
        if other != domain:
            raise VocabsmithError(
                f"{name}: holds {other}, and the corpus began as {domain}. Train on one kind, or pass --domain."
            )


def scheme_of_tables(tables: Mapping[str, Scheme], asked: SchemeOptions, notes: list[str]) -> Scheme:
    """Tables add up only if they were cut alike. Special tokens may be added later, since they have no counts."""
    first, stored = next(iter(tables.items()))
    specials = [*asked.special_tokens, *(token for one in tables.values() for token in one.special_tokens)]
    normalize = stored.normalize if asked.normalize == "none" else asked.normalize
    pattern = stored.pattern if asked.pattern is None else asked.pattern
    scheme = make_scheme(asked.domain or stored.domain, pattern, normalize, specials)
    if asked.pattern is not None or asked.normalize != "none":
        scheme = scheme if scheme.byte_level else replace(scheme, domain="text")
    for name, one in tables.items():
        for option in ("domain", "pattern", "normalize"):
            if (found := getattr(one, option)) != (wanted := getattr(scheme, option)):
                other = "you gave" if getattr(asked, option) not in (None, "none") else f"{first} with"
                raise VocabsmithError(
                    f"{name}: was counted with --{option} {found}, and {other} {wanted}. Count it again."
                )
        if late := [token for token in scheme.special_tokens if token not in one.special_tokens]:
            notes.append(f"{name}: was counted without --special-token {late[0]}, so any such text in it is learned.")
    return scheme
