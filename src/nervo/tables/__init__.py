"""From a raw table to the matrix that a network reads."""

from nervo.tables.encoding import Change, Encoding
from nervo.tables.roles import ROLES, Column

__all__ = ["ROLES", "Change", "Column", "Encoding"]
