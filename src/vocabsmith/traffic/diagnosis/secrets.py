"""Find what a patch or a report must not publish. This is a screen for the usual shapes, and no more than that."""

import re
from collections.abc import Iterator

Span = tuple[int, int]  # A start and a stop, in bytes.


def _each(starts: bytes, rest: bytes) -> list[re.Pattern[bytes]]:
    """Return a pattern for each of the starts, which "|" parts. One that starts with fixed text is quick to find."""
    return [re.compile(start + rest) for start in starts.split(b"|")]


# Keys that are known by how they start.
_PREFIXED_KEYS = [
    *_each(b"sk|pk|rk", rb"[-_](?=[\w-]*\d)[\w-]{16,}"),  # Stripe and others.
    re.compile(rb"sk-[\w-]{20,}"),  # OpenAI, Anthropic.
    *_each(b"gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-|xox[a-z]-", rb"(?=[\w-]*[\dA-Z])[\w-]{16,}"),
    re.compile(rb"A[KS]IA[A-Z0-9]{12,}"),  # AWS.
    re.compile(rb"AIza[\w-]{20,}"),  # Google.
    re.compile(rb"eyJ[\w-]{8,}\.[\w.-]{8,}"),  # A JSON Web Token.
    re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=:,\\]*"),
]

# Secrets that are known by what stands before them, in text that has been put in lower case. The last group that
# matched is the secret. A quotation mark may have a backslash in front, as it does inside JSON.
_BARE_VALUE = rb"""([^\s"'\\,;&<>()\[\]]{3,200})"""
_QUOTED_VALUE = rb"""\\?["']([^"'\\\n]{3,200})"""
_QUOTED_WORD = rb"""\\?["']([^\s"'\\]{6,})"""
_WORD_WITH_DIGIT = rb"(?=[\w.+/=-]{0,64}\d)([\w.+/=-]{8,})"
_ASSIGNMENT = rb"""\w{0,12}\\?["']?[ \t]{0,3}(?:[:=>]|is )[ \t]{0,3}"""  # The rest of the name, and ":" or the like.
_SECRET_NAMES = rb"passw(?:or)?d|passphrase|_pass\b|pwd|secret|api[_-]?key|credentials?|cookie"
_COMMON_NAMES = rb"token|key|session|authorization"  # Common in code, so here a bare value must have a digit.
_NAMED_SECRETS = [
    *_each(_SECRET_NAMES, _ASSIGNMENT + b"(?:" + _QUOTED_VALUE + b"|" + _BARE_VALUE + b")"),
    *_each(_COMMON_NAMES, _ASSIGNMENT + b"(?:" + _QUOTED_WORD + b"|" + _WORD_WITH_DIGIT + b")"),
    re.compile(rb"--(?:password|token|secret|api-key) ['\"]?" + _BARE_VALUE),
    *_each(b"mysql|mariadb|sshpass", rb"[^\n]{0,80}? -p ?['\"]?" + _BARE_VALUE),
    re.compile(rb"-(?<= -)(?:u|-user) ?['\"]?[\w.@-]{1,64}:" + _BARE_VALUE),  # curl -u name:password
    *_each(b"bearer|basic", rb" ((?=[\w.+/=-]{0,64}\d)[\w.+/=-]{12,})"),
    re.compile(rb"://[^\s/:@]{0,64}:([^\s/@]{1,128})@"),  # redis://name:password@host
]

_PERSONAL_NUMBER = re.compile(rb"\d\d\d(?:\d(?:[ -]\d{4}){3}|-\d\d-\d{4})(?!\d)")  # Payment cards, US social security.

_AT_DOMAIN = re.compile(rb"(?:@|%40)[\w\x80-\xff-]+(?:\.[\w\x80-\xff-]+)*\.[A-Za-z]{2,}")
_MAILBOX = re.compile(rb"[\w\x80-\xff.%+-]+\Z")
_LONGEST_MAILBOX = 64

_LONG_RUN = re.compile(rb"[A-Za-z0-9+]{20,}")
_WORD_OR_NUMBER = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+|\d+")


def secret_spans(text: bytes) -> Iterator[Span]:
    """Yield where keys, passwords, card numbers, e-mail addresses and random strings stand. Spans may overlap."""
    for match in _matches(_PREFIXED_KEYS, text):
        byte_before = text[match.start() - 1 : match.start()]
        if not byte_before.isalpha():  # Not the "sk_" in "task_queue_name_2024_final".
            yield match.span()
    for match in _matches(_NAMED_SECRETS, text.lower()):
        yield match.span(match.lastindex or 0)
    for match in _PERSONAL_NUMBER.finditer(text):
        yield match.span()
    yield from _address_spans(text)
    for match in _LONG_RUN.finditer(text):
        if _looks_random(match[0]):
            yield match.span()


def _matches(patterns: list[re.Pattern[bytes]], text: bytes) -> Iterator[re.Match[bytes]]:
    for pattern in patterns:
        yield from pattern.finditer(text)


def _address_spans(text: bytes) -> Iterator[Span]:
    """Yield where e-mail addresses stand. It is quicker to find the domain first, and then look back."""
    for domain in _AT_DOMAIN.finditer(text):
        before = text[max(domain.start() - _LONGEST_MAILBOX, 0) : domain.start()]
        mailbox = _MAILBOX.search(before)
        if mailbox and mailbox[0].strip(b"+-"):  # Not a decorator in a diff, such as "+@pytest.mark".
            yield domain.start() - len(mailbox[0]), domain.end()


def _looks_random(run: bytes) -> bool:
    """Whether a run has a digit, and falls into words and numbers of under four characters on average.

    "x7Kq2mB9" falls into x, 7, Kq, 2, m, B, 9, and "TestModelAdmin2" only into Test, Model, Admin, 2.
    """
    parts = _WORD_OR_NUMBER.findall(run)
    return len(parts) - 1 >= len(run) / 4 and re.search(rb"\d", run) is not None
