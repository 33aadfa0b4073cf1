"""Find what a patch must not publish. This is a screen for the usual shapes, and no substitute for reading the list."""

import re
from collections.abc import Iterator

_KNOWN = re.compile(
    rb"(?:sk|pk|rk)[-_](?=[\w-]*\d)[\w-]{16,}|sk-[\w-]{20,}|(?:gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-|xox[a-z]-)(?=[\w-]*[\dA-Z])[\w-]{16,}"
    rb"|A[KS]IA[A-Z0-9]{12,}|AIza[\w-]{20,}|eyJ[\w-]{8,}\.[\w.-]{8,}"
    rb"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=:,\\]*"
)
# In text that has been put in lower case. The last group that matched is the secret.
_VALUE = rb"""([^\s"'\\,;&<>()\[\]]{3,200})"""
_QUOTED = rb"""\\?["']([^"'\\\n]{3,200})"""
_ASSIGNED = rb"""\w{0,12}\\?["']?[ \t]{0,3}(?:[:=>]|is )[ \t]{0,3}"""
_NAMED = re.compile(
    b"|".join(
        [
            rb"(?:pass(?:w(?:or)?d|phrase)|_pass\b|pwd|secret|api[_-]?key|credentials?|cookie)%b(?:%b|%b)"
            % (_ASSIGNED, _QUOTED, _VALUE),
            # These are common words in code, so here a bare value must have a digit.
            rb"(?:token|key|session|authorization)%b(?:%b|(?=[\w.+/=-]{0,64}\d)([\w.+/=-]{8,}))"
            % (_ASSIGNED, rb"""\\?["']([^\s"'\\]{6,})"""),
            rb"--(?:password|token|secret|api-key) ['\"]?" + _VALUE,
            rb"(?:mysql|mariadb|sshpass)[^\n]{0,80}? -p ?['\"]?" + _VALUE,
            rb" (?:-u|--user) ?['\"]?[\w.@-]{1,64}:" + _VALUE,
            rb"(?:bearer|basic) ((?=[\w.+/=-]{0,64}\d)[\w.+/=-]{12,})",
            rb"://[^\s/:@]{0,64}:([^\s/@]{1,128})@",
        ]
    )
)
_NUMBERS = re.compile(rb"\d\d\d(?:\d(?:[ -]\d{4}){3}|-\d\d-\d{4})(?!\d)")  # Payment cards, US social security.
_DOMAIN = re.compile(rb"(?:@|%40)[\w\x80-\xff-]+(?:\.[\w\x80-\xff-]+)*\.[A-Za-z]{2,}")
_MAILBOX = re.compile(rb"[\w\x80-\xff.%+-]+\Z")
_LONG_RUN = re.compile(rb"[A-Za-z0-9+]{20,}")
_KINDS_OF_CHARACTER = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+|\d+")


def secret_spans(text: bytes) -> Iterator[tuple[int, int]]:
    """Yield where keys, passwords, random-looking strings and e-mail addresses stand. Spans may overlap."""
    for found in _KNOWN.finditer(text):
        if not text[found.start() - 1 : found.start()].isalpha():
            yield found.span()
    for found in _NAMED.finditer(text.lower()):
        yield found.span(found.lastindex or 0)
    yield from (found.span() for found in _NUMBERS.finditer(text))
    for found in _DOMAIN.finditer(text):
        before = text[max(found.start() - 64, 0) : found.start()]
        if (mailbox := _MAILBOX.search(before)) and mailbox[0].strip(b"+-"):  # Not a decorator in a diff.
            yield found.start() - len(mailbox[0]), found.end()
    for found in _LONG_RUN.finditer(text):
        if 4 * len(_KINDS_OF_CHARACTER.findall(found[0])) >= len(found[0]) + 4 and re.search(rb"\d", found[0]):
            yield found.span()
