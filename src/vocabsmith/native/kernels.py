"""Call a compiled kernel, from the cache where it is there."""

import ctypes
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from vocabsmith.common.cache import cached
from vocabsmith.common.progress import notice

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")

ENTRY_NAME = "vocabsmith_entry"
_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_loading = threading.Lock()
_engines: list[object] = []  # An engine owns its machine code, so it must outlive every call.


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
    """A decorator that makes a function run as machine code."""

    def __init__(self, function: Callable[Arguments, int]) -> None:
        self.function = function
        self._entries: dict[tuple[object, ...], Callable[[object], int]] = {}

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> int:
        words: list[int] = []
        layout: list[object] = []
        for value in _leaves(arguments):
            if isinstance(value, np.ndarray):
                if value.ndim != 1 or not value.flags.c_contiguous:
                    raise TypeError("a kernel takes only flat, contiguous arrays")
                words += value.ctypes.data, len(value)
                layout.append(value.dtype)
            else:
                words.append(int(value))
                layout.append(None)
        entry = self._entries.get(tuple(layout)) or self._load(tuple(layout), arguments)
        return entry((ctypes.c_int64 * len(words))(*words))

    def _load(self, layout: tuple[object, ...], arguments: tuple[Any, ...]) -> Callable[[object], int]:
        import llvmlite.binding as llvm

        def build() -> bytes:
            _announce()
            from vocabsmith.native.compiler import compile_to_ir

            return bytes(_machine().emit_object(compile_to_ir(self.function, arguments, ENTRY_NAME)))

        with _loading:
            if layout not in self._entries:
                fields = [getattr(argument, "_fields", None) for argument in arguments]
                key = repr((_toolchain(), layout, fields, list(_definition(self.function))))
                code = cached(self.function.__name__, key, build)
                engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
                engine.add_object_file(llvm.ObjectFileRef.from_data(code))
                engine.finalize_object()
                _engines.append(engine)
                self._entries[layout] = _Entry(engine.get_function_address(ENTRY_NAME))
        return self._entries[layout]


def _leaves(values: tuple[Any, ...]) -> Iterator[Any]:
    for value in values:
        yield from _leaves(value) if isinstance(value, tuple) else (value,)


def _definition(function: Any) -> Iterator[object]:
    """Yield all that the machine code depends on, the constants and functions of other modules included."""
    code = function.__code__
    yield code.co_code, code.co_consts, code.co_names
    for name in code.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, int):
            yield name, value
        elif getattr(value, "inline", False):
            yield from _definition(value)


@functools.cache
def _announce() -> None:
    notice("Compiling for this processor. This happens once for each command, and takes some seconds.")


@functools.cache
def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every platform.
        features = ""
    return llvm.get_host_cpu_name(), features


@functools.cache
def _toolchain() -> tuple[object, ...]:
    import llvmlite

    return (
        sys.version,
        sys.platform,
        llvmlite.__version__,
        _processor(),
        Path(__file__).with_name("compiler.py").read_bytes(),
    )


def _machine() -> Any:
    import llvmlite.binding as llvm

    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=3, codemodel="jitdefault", jit=True)
