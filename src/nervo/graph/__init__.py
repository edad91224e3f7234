"""Formulas in NumPy's vocabulary, traced to a graph of a few primitives, and their gradients."""

from nervo.graph.axes import iota, windows
from nervo.graph.elementwise import stop_gradient
from nervo.graph.gradient import gradients
from nervo.graph.node import ROWS, Graph, Kind, Node, Shape
from nervo.graph.tensor import Tensor, as_tensor, leaf

__all__ = [
    "ROWS",
    "Graph",
    "Kind",
    "Node",
    "Shape",
    "Tensor",
    "as_tensor",
    "gradients",
    "iota",
    "leaf",
    "stop_gradient",
    "windows",
]
