"""Machine instructions that Python cannot spell.

Each body here is the meaning. `compiler` holds the instruction, and `fallback` a twin that plain Numba compiles.
"""

from typing import Any

from numpy.typing import NDArray


def load_word(data: NDArray[Any], at: int) -> int:
    """Read eight bytes as one little-endian signed integer."""
    return int.from_bytes(data[at : at + 8].tobytes(), "little", signed=True)


def store_word(data: NDArray[Any], at: int, word: int) -> None:
    """Write a signed integer as eight little-endian bytes."""
    data[at : at + 8] = list(word.to_bytes(8, "little", signed=True))


def fold_multiply(first: int, second: int) -> int:
    """Multiply two 64-bit words and XOR the halves of the product: the mixing step of Wang Yi's wyhash."""
    high, low = divmod((first % 2**64) * (second % 2**64), 2**64)
    return ((high ^ low) + 2**63) % 2**64 - 2**63


def trailing_zeros(word: int) -> int:
    """Count the zero bits below a 64-bit word's lowest set bit."""
    return (word & -word).bit_length() - 1 if word else 64


def prefetch(array: NDArray[Any], index: int) -> None:
    """Ask the processor to fetch an element that will be needed soon."""
