"""The one error that users should ever see."""

from collections.abc import Collection


class VocabsmithError(Exception):
    """Bad input or usage. The message says what is wrong, where, and what to do about it."""

    result: object = None  # What had been finished, where a command can say.


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise VocabsmithError(f"{option} cannot be {value!r}. Choose one of: {', '.join(choices)}.")


def check_seed(seed: object) -> None:
    check_whole("--seed", seed, 0, 2**63 - 1)


def check_whole(option: str, value: object, least: int, most: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least or (most is not None and value > most):
        wanted = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise VocabsmithError(f"{option} cannot be {value!r}. Give a whole number {wanted}.")


def check_number(option: str, value: object, least: float, most: float, example: str) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise VocabsmithError(f"{option} cannot be {value!r}. Give a number from {least} to {most}, such as {example}.")
