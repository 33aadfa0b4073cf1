"""Turn a command, which takes one object of options, into the public function, which takes flat keywords."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import Options, option_fields, spell_as_keywords

Fields = ParamSpec("Fields")
CommandOptions = TypeVar("CommandOptions", bound=Options)
CommandResult = TypeVar("CommandResult")


def public_function(
    options_class: Callable[Fields, CommandOptions], command: Callable[[CommandOptions], CommandResult]
) -> Callable[Fields, CommandResult]:
    """Return a function whose arguments are the fields of `options_class`, and whose errors name keywords, not flags.

    `train_command` gives `train`, with the same docstring. Type checkers and `help()` see every keyword.
    """
    name = command.__name__.removesuffix("_command")
    signature = _signature(options_class, command)

    @functools.wraps(command)
    def function(*arguments: Fields.args, **keywords: Fields.kwargs) -> CommandResult:
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        try:
            return command(options_class(*arguments, **keywords))
        except VocabsmithError as error:
            assert isinstance(options_class, type)
            error.args = (spell_as_keywords(str(error), option_fields(options_class)),)
            raise

    function.__name__ = function.__qualname__ = name
    function.__dict__["__signature__"] = signature
    function.__annotations__ = {
        **{parameter.name: parameter.annotation for parameter in signature.parameters.values()},
        "return": signature.return_annotation,
    }
    return function


def _signature(options_class: Callable[..., Any], command: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of the class's constructor with plain types, and with the command's return type."""
    parameters = []
    for parameter in inspect.signature(options_class).parameters.values():
        if hasattr(parameter.annotation, "__metadata__"):
            parameter = parameter.replace(annotation=parameter.annotation.__origin__)
        parameters.append(parameter)
    return inspect.Signature(parameters, return_annotation=inspect.signature(command).return_annotation)
