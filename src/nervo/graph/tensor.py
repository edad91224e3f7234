"""The tracing value: it answers to NumPy's vocabulary by building graph nodes."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from nervo.graph.node import Kind, Node, Shape
from nervo.graph.primitives import apply
from nervo.graph.refusal import refuse

# NumPy's and SciPy's names for what a formula may call, filled by `elementwise` and `axes`.
VOCABULARY: dict[str, Callable[..., Any]] = {}
# While it holds a list, every tensor whose `shape` is read is noted: such a formula fits that shape only.
shapes_read: ContextVar[list[Node] | None] = ContextVar("shapes_read", default=None)


def _refuse_name(name: str) -> NoReturn:
    refuse(f"`{name}` cannot be traced", f"Write it with these: {', '.join(sorted(VOCABULARY))}.")


def _call(name: str, /, *arguments: Any, **keywords: Any) -> Any:
    function = VOCABULARY.get(name) or _refuse_name(name)
    try:
        return function(*arguments, **keywords)
    except TypeError:
        signature = inspect.signature(function)
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            accepted = ", ".join(signature.parameters)
            refuse(f"this call of `{name}` cannot be traced: {error}", f"It takes only: {accepted}.")
        raise


def _method(name: str) -> Callable[..., "Tensor"]:
    return lambda *arguments, **keywords: _call(name, *arguments, **keywords)


def _reflected(name: str) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda self, other: _call(name, other, self)


class Tensor:
    """Stands in for an array while a formula is traced. It has a shape and a kind, but no values."""

    __slots__ = ("node",)

    def __init__(self, node: Node) -> None:
        self.node = node

    @property
    def shape(self) -> tuple[Any, ...]:
        """Lengths as in NumPy, except that the batch axis is `ROWS`."""
        if (noted := shapes_read.get()) is not None:
            noted.append(self.node)
        return self.node.shape

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype({"bool": bool, "int": np.int32, "float": float}[self.node.kind])

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    def reshape(self, *shape: Any) -> "Tensor":
        return _method("reshape")(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> "Tensor":
        return _method("transpose")(self, axes[0] if len(axes) == 1 else axes or None)

    __add__, __radd__ = _method("add"), _reflected("add")
    __sub__, __rsub__ = _method("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _method("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _method("divide"), _reflected("divide")
    __pow__, __rpow__ = _method("power"), _reflected("power")
    __matmul__, __rmatmul__ = _method("matmul"), _reflected("matmul")
    __mod__, __rmod__ = _method("remainder"), _reflected("remainder")
    __floordiv__, __rfloordiv__ = _method("floor_divide"), _reflected("floor_divide")
    __and__, __rand__ = _method("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _method("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _method("bitwise_xor"), _reflected("bitwise_xor")
    __rshift__, __rrshift__ = _method("right_shift"), _reflected("right_shift")
    __lshift__, __round__ = _method("left_shift"), _method("round")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __eq__, __ne__ = _method("equal"), _method("not_equal")  # type: ignore[assignment]
    __neg__, __pos__, __abs__ = _method("negative"), _method("positive"), _method("absolute")
    __invert__, __getitem__ = _method("invert"), _method("getitem")
    sum, mean, var, std = _method("sum"), _method("mean"), _method("var"), _method("std")
    max, min, clip, dot = _method("max"), _method("min"), _method("clip"), _method("dot")
    astype, squeeze, copy = _method("astype"), _method("squeeze"), _method("copy")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        if method != "__call__" or keywords:
            refuse(
                f"`{ufunc.__name__}` can be traced only as a plain call",
                "Use np.sum or np.max for a reduction, and np.where for `out` and `where`.",
            )
        return _call(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        return _call(function.__name__, *arguments, **keywords)

    if not TYPE_CHECKING:  # or a type checker would take every attribute to exist

        def __getattr__(self, name):
            if not name.startswith("_") and hasattr(np.ndarray, name):
                _refuse_name(f".{name}")
            raise AttributeError(f"a traced value has no attribute {name!r}")

    def __bool__(self) -> NoReturn:
        refuse(
            "Python cannot branch on a traced value (`if`, `and`, `or`, `max`, `min`)",
            "Use np.where(condition, a, b), `&`, `|`, np.maximum or np.minimum.",
        )

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        refuse("a traced value cannot be changed in place", "Build a new one with np.where.")

    def _no_values(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse(
            "a traced value has no numbers to convert, count or loop over",
            "Apply NumPy's functions to it whole: np.exp for math.exp, np.mean for sum(x) / len(x).",
        )

    # Without `__array__`, NumPy would silently wrap the tensor in an array of objects.
    __array__ = __float__ = __int__ = __index__ = __len__ = __iter__ = _no_values

    def __repr__(self) -> str:
        return f"Tensor({self.node!r})"


def primitive(op: str, inputs: list[Tensor], *attributes: Any) -> Tensor:
    return Tensor(apply(op, [x.node for x in inputs], *attributes))


def leaf(op: str, name: str, shape: Shape, kind: Kind = "float") -> Tensor:
    """An `input`, `sparse_input` or `state` of a graph."""
    return primitive(op, [], name, tuple(shape), kind)


def kind_of(value: Any) -> Kind:
    if isinstance(value, Tensor):
        return value.node.kind
    dtype = np.asarray(value).dtype
    if dtype.kind not in "biuf":
        refuse(f"a {type(value).__name__} is not a real number or an array of them", "Pass one that is.")
    return "bool" if dtype.kind == "b" else "float" if dtype.kind == "f" else "int"


def as_tensor(value: Any, kind: Kind | None = None) -> Tensor:
    """A tensor, number or array as a tensor of the given kind."""
    kind = kind or kind_of(value)
    if isinstance(value, Tensor):
        return value if value.node.kind == kind else primitive("cast", [value], kind)
    array: Any = np.asarray(value, {"bool": bool, "int": int, "float": float}[kind])
    array = array + 0.0 if kind == "float" else array  # −0.0 equals 0.0, so they would share a node
    return primitive("constant", [], tuple(array.ravel().tolist()), array.shape, kind)
