"""Read table files as people save them, and write results.

bytes (source) ─► cells (delimited, workbook) ─► rows under names (layout, header) ─► types (columns)
              └─► rows under names (formats) ──────────────────────────────────────┘
"""

from nervo.files.names import find_column
from nervo.files.options import Kind, ReadOptions, Style
from nervo.files.reading import Reading, ReadWarning, read_file, read_table
from nervo.files.writing import write_table

__all__ = [
    "Kind",
    "ReadOptions",
    "ReadWarning",
    "Reading",
    "Style",
    "find_column",
    "read_file",
    "read_table",
    "write_table",
]
