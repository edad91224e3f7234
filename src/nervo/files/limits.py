"""How large a table may be. Each limit is checked before the memory is spent."""

from nervo.errors import DataError

MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000

# Real tables compress about tenfold. A small file may expand freely, a large one only so far.
FREE_EXPANSION_BYTES = 256 * 2**20
MAX_EXPANSION = 200


def expansion_limit(compressed_size: int) -> int:
    """The most bytes that a compressed file of this size may hold."""
    return min(MAX_BYTES, max(FREE_EXPANSION_BYTES, MAX_EXPANSION * compressed_size))


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise DataError(
            f"It holds more than {limit / 2**20:,.0f} MiB, the limit for a file of its kind. "
            "Save fewer rows, or save it as Parquet."
        )


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise DataError(f"It has {rows:,} rows of {columns:,} cells, and the limit is {MAX_CELLS:,} cells.")
