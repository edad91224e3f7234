"""Counter-based random numbers: a hash of a key and each element's position.

They are ordinary integer formulas, so every back end and every thread count draws the same values.
"""

from nervo.graph.axes import iota
from nervo.graph.node import Shape
from nervo.graph.shapes import row_size
from nervo.graph.tensor import Tensor

GOLDEN = -0x61C88647  # 2³² / φ as a signed integer: steps of it visit every 32-bit value


def _fold(bits: Tensor, shift: int) -> Tensor:
    return bits ^ ((bits >> shift) & ((1 << 32 - shift) - 1))


def scramble(bits: Tensor) -> Tensor:
    """The 32-bit finaliser of MurmurHash3 (Appleby, 2008)."""
    bits = _fold(bits, 16) * -0x7A143595
    bits = _fold(bits, 13) * -0x3D4D51CB
    return _fold(bits, 16)


def uniform(key: Tensor, shape: Shape) -> Tensor:
    """Values in [0, 1) with 24 random bits, the same in both precisions."""
    counter = key
    for axis in range(len(shape)):
        counter = counter + iota(shape, axis) * row_size(shape[axis + 1 :])
    return (scramble(counter) & 0xFFFFFF) * 2.0**-24
