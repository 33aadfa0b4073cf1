"""What a kernel is made of: its code, the functions that it calls, and the constants that Numba compiles into it."""

import dis
import hashlib
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any, TypeGuard

import numpy as np

from vocabsmith.native import intrinsics

_DESCRIBED_BY_REPR = (int, float, complex, str, bytes, range, NoneType, EllipsisType, np.dtype)
# The versions of Python, NumPy and Numba, and our compiler's source, say what a function or a class of these does.
_DESCRIBED_BY_NAME = ("builtins", "math", "numpy", intrinsics.__name__)


def is_inline(value: object) -> TypeGuard[FunctionType]:
    return isinstance(value, FunctionType) and hasattr(value, "inline")


def with_compiled_callees(
    function: Any, compile_inline: Callable[[FunctionType], Any], compiled_intrinsics: Mapping[Any, Any]
) -> FunctionType:
    """Return a copy of a function that calls the compiled versions of the `@inline` functions and the intrinsics."""
    scope = dict(function.__globals__)
    for name in _names_in(function.__code__):
        value = scope.get(name)
        if is_inline(value):
            scope[name] = compile_inline(value)
        elif isinstance(value, FunctionType) and value in compiled_intrinsics:
            scope[name] = compiled_intrinsics[value]
    return FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)


def definition_hash(function: Any) -> str:
    """Return a hash that changes whenever the function's machine code could, and is the same in every process.

    Raises TypeError if the function uses a value that cannot be described, such as a list or a dictionary.
    """
    return _Describer().hash_of(function)


def describe(value: object) -> object:
    """Return a constant, a dtype or a named tuple's class as plain data whose `repr` can go into a cache key."""
    return _Describer().describe(value)


class _Describer:
    """Turns values into plain data. It remembers functions, since many call the same few helpers."""

    def __init__(self) -> None:
        self._hashes: dict[FunctionType, str] = {}

    def hash_of(self, function: FunctionType) -> str:
        """Hash a function's code, default arguments, closure and globals."""
        if function not in self._hashes:
            self._hashes[function] = function.__name__  # What a recursive call finds.
            closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
            parts = [self.describe((function.__code__, function.__defaults__, closure)), self._globals_of(function)]
            self._hashes[function] = hashlib.sha256(repr(parts).encode()).hexdigest()
        return self._hashes[function]

    def describe(self, value: Any) -> object:
        """Return plain data that differs for any two values that Numba tells apart, or raise TypeError."""
        if isinstance(value, np.ndarray | np.generic):  # Their `repr` rounds, and leaves out the middle.
            return "array", value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, _DESCRIBED_BY_REPR):
            return value
        if isinstance(value, tuple):
            return getattr(value, "_fields", None), [self.describe(item) for item in value]
        if isinstance(value, frozenset):  # Python makes one of `x in {1, 2}`.
            return "set", sorted(repr(self.describe(item)) for item in value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_argcount, value.co_names, value.co_varnames, self.describe(value.co_consts)
        if hasattr(value, "_field_defaults"):  # A named tuple's class.
            return "named tuple", value._fields, self.describe(tuple(value._field_defaults.items()))
        if is_inline(value):
            return self.hash_of(value)
        if isinstance(value, np.ufunc):
            return "ufunc", value.__name__
        if callable(value) and getattr(value, "__module__", None) in _DESCRIBED_BY_NAME:
            return value.__module__, value.__qualname__
        raise TypeError(f"a kernel's cache key cannot hold a {type(value).__name__}")

    def _globals_of(self, function: FunctionType) -> list[tuple[str, object]]:
        """Describe each global that a function uses, by name."""
        names = _names_in(function.__code__)
        described = []
        for name in names:
            if name not in function.__globals__:
                continue
            try:
                described.append((name, self._describe_global(function.__globals__[name], names)))
            except TypeError as error:
                # The `table` of `record.table` is among the names too. Telling it from a global is slow, so we do that
                # only here: an unused global that can be described does no harm.
                if _loads_global(function.__code__, name):
                    raise TypeError(f"{function.__name__} uses {name}, and {error}") from None
        return described

    def _describe_global(self, value: object, names: list[str]) -> object:
        """Describe a value, or a module by those of its attributes that are among the function's names."""
        if not isinstance(value, ModuleType):
            return self.describe(value)
        attributes = []
        for name in names:
            if name in vars(value):
                other_names = [other for other in names if other != name]  # Modules may import one another.
                attributes.append((name, self._describe_global(vars(value)[name], other_names)))
        return value.__name__, attributes


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _names_in(code: CodeType) -> list[str]:
    """Return the names of the globals and the attributes that the code uses."""
    return sorted({name for nested in _nested_code(code) for name in nested.co_names})


def _loads_global(code: CodeType, name: str) -> bool:
    for nested in _nested_code(code):
        for instruction in dis.get_instructions(nested):
            if instruction.opname == "LOAD_GLOBAL" and instruction.argval == name:
                return True
    return False
