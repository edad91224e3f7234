"""What a graph cannot express is refused, in words that say what to do."""

import contextlib
import itertools
import math

import numpy as np
import pytest
from backends.harness import Case

from nervo.backends import Target
from nervo.errors import ShapeError, TraceError
from nervo.graph import ROWS, Graph, Tensor, leaf
from nervo.graph.primitives import RULES, apply

X, W = leaf("input", "x", (ROWS, 4)), leaf("state", "w", (3, 4))
INDICES = leaf("state", "i", (3,), "int")
WHOLE = (None, None, None)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        (lambda x: x if x > 0 else 0, "np.where"),
        (lambda x: max(x, 0), "np.maximum"),
        (lambda x: math.exp(x), "np.exp for math.exp"),
        (lambda x: np.array([x]), "whole"),
        (lambda x: np.zeros(x.shape), "np.zeros_like"),
        (lambda x: np.random.default_rng(0).normal(size=x.shape), "scope.random"),
        (lambda x: sum(x), "np.mean"),
        (lambda x: np.sort(x), "`sort` cannot be traced. Write it with"),
        (lambda x: np.arctan(x), "tanh"),
        (lambda x: round(x), "floor"),
        (lambda x: x.flatten(), "reshape"),
        (lambda x: np.sum(x, dtype=float), "axis, keepdims"),
        (lambda x: x.std(ddof=1), "axis, keepdims"),
        (lambda x: np.min(x, initial=0), "axis, keepdims"),
        (lambda x: np.pad(x, 1, mode="edge"), "pad_width"),
        (lambda x: np.where(x > 0), "chosen"),
        (lambda x: np.add.reduce(x), "np.sum"),
        (lambda x: np.exp(x, out=x), "np.where"),
        (lambda x: x[x > 0], "np.where for a mask"),
        (lambda x: x[:, [0, 1]], "Transpose"),
        (lambda x: x & x, "Compare them first"),
        (lambda x: x + 1j, "real number"),
        (lambda x: np.split(x, [1], 1), "slices"),
        (lambda x: np.einsum("ab->a", x), "two operands"),
        (lambda x: x.__setitem__(0, 1), "np.where"),
    ],
)
def test_a_trace_error_names_the_line_and_the_alternative(formula, advice):
    with pytest.raises(TraceError) as error:
        formula(X)
    assert f"{__file__}, line {formula.__code__.co_firstlineno}:" in str(error.value)
    assert advice in str(error.value).partition("\n")[0]


def test_an_unknown_attribute_is_simply_missing():
    assert not hasattr(X, "toarray")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: X + W,
        lambda: X @ W,
        lambda: X[:2],
        lambda: X.reshape(-1, 3),
        lambda: W.reshape(5, 2),
        lambda: W[3],
        lambda: W[-4],
        lambda: W[::0],
        lambda: W[0, 0, 0],
        lambda: np.pad(X, 1),
        lambda: np.pad(W, (-1, 1)),
        lambda: np.split(W, 2),
        lambda: np.split(X, 2),
        lambda: np.concatenate([X, X]),
        lambda: np.broadcast_to(W, (4,)),
        lambda: Graph((("y", X.T.node),)),
        lambda: Graph((("y", X.node), ("y", W.node))),
        lambda: Graph((), (("w", W.T.node),)),
        lambda: Graph((), (("w", (W > 0).node),)),
        lambda: Graph((), (("v", X.node),)),
        lambda: Graph((("y", (W + leaf("state", "w", (4,))).node),)),
    ],
)
def test_shapes_that_do_not_fit(mistake):
    with pytest.raises(ShapeError):
        mistake()


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("exec", [], []),
        (["add"], [W, W], []),
        ("add", [W, INDICES[:1]], []),
        ("exp", [INDICES], []),
        ("where", [W, W, W], []),
        ("constant", [], [(1,), (), "float"]),
        ("constant", [], [(2**31,), (), "int"]),
        ("constant", [], [(1.0,), (2,), "float"]),
        ("state", [], ["w", (2**16, 2**16), "float"]),
        ("state", [], ["w", (1,) * 13, "float"]),
        ("state", [], ["w", (ROWS,), "float"]),
        ("input", [], ["x", (3,), "float"]),
        ("sparse_input", [], ["x", (ROWS, 2, 2), "float"]),
        ("sparse_input", [], ["x", (ROWS, 2), "int"]),
        ("sum", [W], [(0, 0), False]),
        ("sum", [W], [(-1,), False]),
        ("contract", [W, W], ["aa", "ab", "b"]),
        ("contract", [W, W], ["ab", "ab", "c"]),
        ("slice", [W], [(WHOLE,)]),
        ("slice", [W], [(WHOLE, (0, 1, 2**70))]),
        ("window", [W], [(1,), (2,), (-1,)]),
        ("window", [W], [(1,), (2,), (2**62,)]),
        ("window", [W], [(1,), (5,), (1,)]),
        ("window", [W], [(0, 1), (2,), (1,)]),
        ("unslice", [W], [(3, 3), (WHOLE, WHOLE)]),
        ("take", [X, INDICES], []),
        ("untake", [W, INDICES], [(5, 3)]),
    ],
)
def test_a_bad_primitive_is_rejected(op, operands, attributes):
    with pytest.raises(ShapeError):
        apply(op, [x.node for x in operands], *attributes)


VALID = {
    "cast": ([W], ["int"]),
    "constant": ([], [(1.0, 2.0), (2,), "float"]),
    "input": ([], ["x", (ROWS, 2), "int"]),
    "sparse_input": ([], ["x", (ROWS, 2), "float"]),
    "state": ([], ["w", (2,), "bool"]),
    "rows": ([], []),
    "iota": ([], [(2, 3), 1]),
    **{op: ([W], [(1,), True]) for op in ("sum", "mean", "max")},
    "contract": ([X, W], ["ab", "cb", "ac"]),
    "reshape": ([W], [(12,)]),
    "transpose": ([W], [(1, 0)]),
    "broadcast": ([W], [(2, 3, 4)]),
    "concatenate": ([W, W], [1]),
    "slice": ([W], [(WHOLE, (1, 3, 1))]),
    "unslice": ([W], [(3, 5), (WHOLE, (1, None, 1))]),
    "window": ([W], [(1,), (2,), (1,)]),
    "unwindow": ([W], [(6,), (0,), (4,), (1,)]),
    "take": ([W, INDICES], []),
    "untake": ([W, INDICES], [(7, 4)]),
    "exp": ([W], []),
    "add": ([W, W], []),
}
JUNK = [None, 1.0, 2**64, b"a", [1], {}, np.int64(1), W.node]


def corruptions(value):
    """The value with one part at a time swapped for one of the wrong type."""
    yield from JUNK
    if isinstance(value, tuple):
        yield list(value)
        for position, part in enumerate(value):
            for bad in corruptions(part):
                if type(bad) is not float and bad is not None:  # which constants and slices do hold
                    yield (*value[:position], bad, *value[position + 1 :])


@pytest.mark.parametrize("op", VALID)
def test_attributes_of_the_wrong_type_or_number_are_rejected(op):
    tensors, attributes = VALID[op]
    operands = [x.node for x in tensors]
    assert apply(op, operands, *attributes).op == op
    calls = [(operands, [*attributes, None]), ([*operands, "w"], attributes)]
    for position, attribute in enumerate(attributes):
        calls.append((operands, attributes[:position]))
        calls += [
            (operands, [*attributes[:position], x, *attributes[position + 1 :]])
            for x in corruptions(attribute)
        ]
    for bad_operands, bad_attributes in calls:
        with pytest.raises(ShapeError):
            apply(op, bad_operands, *bad_attributes)


@pytest.mark.parametrize("op", [op for op, rule in RULES.items() if rule.operands != 0])
def test_any_mixture_of_arguments_is_rejected_or_runs(op):
    rule, case = RULES[op], Case(Target(capacity=3))
    w = case.state(3, 4)
    nodes = [x.node for x in (case.input(4), w, case.state(3, kind="int"), w.sum(), w > 0)]
    pool = [
        (),
        (0,),
        (1,),
        (-1,),
        (3, 4),
        (ROWS, 4),
        (WHOLE,),
        (WHOLE, WHOLE),
        (WHOLE, (9, 0, -2)),
        0,
        -1,
        True,
        "",
        "ab",
        "float",
    ]
    fitting = [list(filter(form, pool)) for form in rule.forms]
    for operands in itertools.product(nodes, repeat=2 if rule.operands is None else rule.operands):
        for attributes in itertools.product(*fitting):
            with contextlib.suppress(ShapeError):
                node = apply(op, operands, *attributes)
                case.outputs += [] if ROWS in node.shape[1:] else [Tensor(node)]
    assert case.outputs
    case.check()
