"""The one error that users should ever see, and the checks of a value that raise it."""

from collections.abc import Collection
from typing import Any

_LONGEST_QUOTE = 200  # Characters of another library's message.


class VocabsmithError(Exception):
    """Bad input or usage. The message says what is wrong, where, and what to do about it."""

    result: object = None  # What had been finished, where a command can say.

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the message and the attributes, so that any subclass can cross to another process.

        `Exception` would call the class with the message alone, and a subclass may take other arguments.
        """
        return _unpickled, (type(self), self.args), vars(self)


def _unpickled(error_class: type[VocabsmithError], args: tuple[Any, ...]) -> VocabsmithError:
    return error_class.__new__(error_class, *args)


def first_line(error: BaseException) -> str:
    """Return the start of another library's error, short enough to quote in one of ours."""
    message = str(error).strip() or type(error).__name__
    return message.splitlines()[0][:_LONGEST_QUOTE]


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise VocabsmithError(f"{option} cannot be {value!r}. Choose one of: {', '.join(choices)}.")


def check_whole(option: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse a value that is not an integer from `least` to `most`. A bool is not one."""
    if isinstance(value, bool) or not isinstance(value, int) or value < least or (most is not None and value > most):
        wanted = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise VocabsmithError(f"{option} cannot be {value!r}. Give a whole number {wanted}.")


def check_number(option: str, value: object, least: float, most: float, example: str) -> None:
    """Refuse a value that is not a number from `least` to `most`. A bool is not one."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise VocabsmithError(f"{option} cannot be {value!r}. Give a number from {least} to {most}, such as {example}.")
