"""How large a graph may be, so that tracing, compiling and running it all end in good time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nervo.errors import LimitError
from nervo.graph.node import Graph, Node
from nervo.graph.shapes import row_size, with_rows

MOST_NODES = 50_000
MOST_DEPTH = 10_000
MOST_OPERATIONS = 10**11  # for one row

_allowance: ContextVar[Iterator[int] | None] = ContextVar("allowance", default=None)


@contextmanager
def building_at_most(nodes: int) -> Iterator[None]:
    """For tracing what a file describes: a few bytes can ask for one long formula a great many times."""
    token = _allowance.set(iter(range(nodes)))
    try:
        yield
    finally:
        _allowance.reset(token)


def check_node(node: Node) -> Node:
    if node.depth > MOST_DEPTH:
        raise LimitError(f"The network chains over {MOST_DEPTH:,} operations, the limit. Use fewer layers.")
    if (allowance := _allowance.get()) is not None and next(allowance, None) is None:
        raise LimitError("Its formulas take too many operations to trace.")
    return node


def check_graph(graph: Graph) -> None:
    if len(graph.nodes) > MOST_NODES:
        raise LimitError(
            f"The network's graph has {len(graph.nodes):,} nodes, and the limit is {MOST_NODES:,}. "
            "Use fewer layers, and write a loop over columns as one operation on them all."
        )
    if (operations := sum(map(_operations, graph.nodes))) > MOST_OPERATIONS:
        raise LimitError(
            f"The network takes {operations:.2g} operations a row, and the limit is {MOST_OPERATIONS:.0e}. "
            "Use narrower layers, or smaller inputs."
        )


def _operations(node: Node) -> int:
    if node.op != "contract":
        return row_size(node.shape)
    a, b = node.inputs
    lengths = dict(zip("".join(node.attributes[:2]), with_rows(a.shape + b.shape, 1), strict=True))
    return math.prod(lengths.values())
