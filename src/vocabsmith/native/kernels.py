"""The decorators that make kernels, and the call of one: by our loader, or by plain Numba if that fails."""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from vocabsmith.common.errors import VocabsmithError, first_line
from vocabsmith.common.progress import notice_once
from vocabsmith.native.loader import load_entry

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")
# The types of a call's arguments, in order: an array's dtype, None for an integer, a named tuple's class and then its
# fields.
Layout = tuple[object, ...]

STRICT_VARIABLE = "VOCABSMITH_STRICT_KERNELS"

_INTEGER_TYPES = (int, np.integer, np.bool_)
_loading = threading.Lock()
_loader_failures: list[str] = []  # Only the first is told.


def inline(function: Function) -> Function:
    """Mark a function that kernels may call. It stays plain Python for everyone else."""
    function.__dict__["inline"] = True
    return function


def grown(array: Array, needed: int, used: int) -> Array:
    """Return an array with room for `needed` elements that starts with the first `used` of this one."""
    if needed <= len(array):
        return array
    larger = np.empty(max(needed, 2 * len(array)), array.dtype)
    # As bytes, because NumPy copies records field by field.
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return larger


class Kernel(Generic[Arguments]):
    """A decorator that makes a function run as machine code. The package's docstring has the rules."""

    def __init__(self, function: Callable[Arguments, int]) -> None:
        self.function = function
        self._entries: dict[Layout, Callable[[object], int]] = {}
        self._fallback: Callable[..., int] | None = None

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> int:
        if keywords:
            raise TypeError("a kernel takes its arguments by position")
        words: list[int] = []
        types: list[object] = []
        _flatten(arguments, words, types)
        layout = tuple(types)
        entry = self._entries.get(layout) or self._load(layout, arguments)
        if entry is None:
            return self._call_fallback(arguments)
        return entry((ctypes.c_int64 * len(words))(*words))

    def _load(self, layout: Layout, arguments: tuple[Any, ...]) -> Callable[[object], int] | None:
        """Return the machine code for arguments of this layout, or None if the fallback has to run the kernel."""
        with _loading:
            if layout not in self._entries and self._fallback is None:
                try:
                    self._entries[layout] = load_entry(self.function, arguments, layout)
                except Exception as error:  # A new Numba or llvmlite may fail in any way.
                    if os.environ.get(STRICT_VARIABLE):
                        raise
                    self._fallback = _make_fallback(self.function)
                    _loader_failures.append(first_line(error))
        return self._entries.get(layout)

    def _call_fallback(self, arguments: tuple[Any, ...]) -> int:
        assert self._fallback is not None
        # At each call, because the thread that met the failure may be a worker, which shows no notices.
        notice_once(
            f"The compiled kernels could not be loaded ({_loader_failures[0]}). Plain Numba runs them instead: "
            "slower, with the same results. Upgrade vocabsmith, or install an older numba."
        )
        return self._fallback(*arguments)


def _flatten(values: tuple[Any, ...], words: list[int], types: list[object]) -> None:
    """Append each value to `words`, an array as its address and length, and append its type to `types`."""
    for value in values:
        if isinstance(value, np.ndarray):
            if value.ndim != 1 or not value.flags.c_contiguous:
                raise TypeError("a kernel takes only flat, contiguous arrays")
            words += value.ctypes.data, len(value)
            types.append(value.dtype)
        elif isinstance(value, _INTEGER_TYPES):
            words.append(int(value))
            types.append(None)
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            types.append(type(value))
            _flatten(value, words, types)
        else:
            raise TypeError(f"a kernel takes only integers, arrays and named tuples, not a {type(value).__name__}")


def _make_fallback(function: Callable[..., int]) -> Callable[..., int]:
    try:
        from vocabsmith.native.fallback import plain_kernel

        return plain_kernel(function)
    except Exception as error:  # Numba raises ImportError, OSError and more when it does not fit NumPy or llvmlite.
        raise VocabsmithError(
            f"Numba cannot compile the kernels ({first_line(error)}). "
            "Unset any NUMBA_ variable, or run: pip install --force-reinstall numba"
        ) from error
