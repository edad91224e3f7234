"""Decide which nodes share a kernel.

A product, a reduction or a scatter heads a group of its own. Element-wise work joins the group that makes its
operand, so a bias, an activation or an optimiser's update is applied before the product reaches memory.
Views, and element-wise work that has no such group, are recomputed wherever they are read.
"""

import math
from dataclasses import dataclass, field

from nervo.graph import Node, Shape
from nervo.graph.node import inputs_first
from nervo.graph.primitives import ELEMENTWISE
from nervo.graph.shapes import split_axes

FREE = ("constant", "state", "rows", "iota", "sparse_input")
DEEPEST_RECOMPUTATION = 48
QUICK = ("add", "subtract", "multiply", "negative")
MOST_STEPS_REDONE = 3


def is_view(node: Node) -> bool:
    if node.op == "reshape":  # splitting an axis is index arithmetic; merging two crosses their padding
        return split_axes(node.inputs[0].shape, node.shape) is not None
    return node.op in ("transpose", "broadcast", "slice", "window", "take")


def is_elementwise(node: Node) -> bool:
    return node.op in ELEMENTWISE or node.op in ("output", "update")


def is_scatter(node: Node) -> bool:
    """Whether a node is made by looping over its operands' positions and not its own."""
    if node.op == "contract":
        a, b, labels = node.attributes
        sparse = [own for x, own in zip(node.inputs, (a, b), strict=True) if x.op == "sparse_input"]
        return any(row not in labels or column in labels for row, column in sparse)
    return node.op in ("concatenate", "unslice", "unwindow", "untake", "densify") or (
        node.op == "reshape" and not is_view(node)
    )


@dataclass(eq=False)
class Group:
    nodes: list[Node]
    needs: set["Group"] = field(default_factory=set)

    @property
    def shape(self) -> Shape:
        return self.nodes[0].shape


@dataclass
class _Reads:
    """The groups whose results a node reads: at its own position, or elsewhere."""

    aligned: list[Group] = field(default_factory=list)
    shifted: set[Group] = field(default_factory=set)
    depth: int = 0


def _reread(nodes: list[Node]) -> set[Node]:
    """The nodes whose elements are read many times each, and so are worth storing."""
    reread = set()
    for node in nodes:
        for operand in node.inputs:
            repeats = node.op in ("contract", "max", "window", "take", "untake", "broadcast")
            if node.op == "untake" and operand is node.inputs[0]:
                continue
            if repeats or (is_elementwise(node) and operand.shape != node.shape):
                while is_view(operand):
                    operand = operand.inputs[0]
                reread.add(operand)
    return reread


def _ancestors(groups: set[Group]) -> set[Group]:
    return set(inputs_first(groups, lambda group: group.needs))


def fuse(nodes: list[Node]) -> list[Group]:
    """Group `nodes`, which come inputs first. A node that is in no group is computed where it is read."""
    reread = _reread(nodes)
    groups: list[Group] = []
    home: dict[Node, Group] = {}
    floating: dict[Node, _Reads] = {}
    scalars = None  # the group that makes the scalars which need no other: counters, settings, schedules

    for node in nodes:
        reads = _Reads()
        for operand in node.inputs:
            theirs = _Reads([home[operand]]) if operand in home else floating[operand]
            in_step = is_elementwise(node) and operand.shape == node.shape
            reads.aligned += [group for group in theirs.aligned if in_step and group not in reads.aligned]
            reads.shifted |= theirs.shifted.union(() if in_step else theirs.aligned)
            reads.depth = max(reads.depth, theirs.depth + 1)
        needs = reads.shifted.union(reads.aligned)

        stored = node in reread or node.op in ("output", "update")
        # Work on a mask alone is redone by its reader, since a mask is the smaller thing to store.
        grouped = [operand for operand in node.inputs if operand in home and operand.shape == node.shape]
        joins = bool(grouped) and not (node.kind != "bool" and _only_masks(node, grouped))
        cheap = is_view(node) or (is_elementwise(node) and not stored and not joins)
        if node.op in FREE or (cheap and reads.depth < DEEPEST_RECOMPUTATION):
            floating[node] = reads
            continue

        hosts = [scalars] if scalars and is_elementwise(node) and not node.shape and not needs else []
        hosts += sorted(
            reads.aligned, key=lambda g: (g.nodes[0].op != "input", groups.index(g)), reverse=True
        )
        for host in hosts:
            others = (needs - {host}) | (reads.shifted & {host})
            if not is_scatter(host.nodes[0]) and host not in _ancestors(others):
                host.nodes.append(node)
                host.needs |= others
                home[node] = host
                break
        else:
            home[node] = Group([node], needs)
            groups.append(home[node])
            if is_elementwise(node) and not node.shape and not needs:
                scalars = home[node]

    _spare_stores(nodes, home, reread)
    number = {group: position for position, group in enumerate(groups)}
    return inputs_first(groups, lambda group: sorted(group.needs, key=number.__getitem__))


def _spare_stores(nodes: list[Node], home: dict[Node, Group], reread: set[Node]) -> None:
    """Take out of its group whatever follows in a few quick steps from tensors that are stored anyway."""
    stored = {x for node in nodes for x in node.inputs if x in home and home.get(node) is not home[x]}
    steps: dict[Node, float] = {}  # to get a value again, from outside its group
    for node in nodes:
        steps[node] = (node.op in QUICK) + sum(steps[x] for x in set(node.inputs))
        if node.op not in (*QUICK, *FREE) and not is_view(node):
            steps[node] = math.inf
        if node in home:
            if steps[node] <= MOST_STEPS_REDONE and node not in reread and node is not home[node].nodes[0]:
                home[node].nodes.remove(node)
            else:
                steps[node] = 0 if node in stored else math.inf


def _only_masks(node: Node, grouped: list[Node]) -> bool:
    return all(x.kind == "bool" for x in grouped) and all(x in grouped or not x.shape for x in node.inputs)
