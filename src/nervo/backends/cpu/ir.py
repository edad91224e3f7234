"""A small vocabulary for writing LLVM IR: values with operators, and loops as context managers.

Only numbers and names chosen here reach the text; no string from a graph does.
"""

import itertools
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

_SUFFIX = {"float": "f32", "double": "f64", "ptr": "p0"}
_NEUTRAL = {"add": "0", "mul": "1"}


@dataclass(frozen=True)
class Type:
    element: str  # i1, i8, i32, i64, float, double or ptr
    width: int = 1

    def __str__(self) -> str:
        return self.element if self.width == 1 else f"<{self.width} x {self.element}>"

    @property
    def is_float(self) -> bool:
        return self.element in ("float", "double")

    @property
    def bits(self) -> int:
        return 64 if self.element == "ptr" else int(_SUFFIX.get(self.element, self.element)[1:])

    @property
    def suffix(self) -> str:
        """How intrinsics spell this type."""
        return (f"v{self.width}" if self.width > 1 else "") + _SUFFIX.get(self.element, self.element)

    def of(self, element: str) -> "Type":
        return Type(element, self.width)


INDEX, POINTER = Type("i64"), Type("ptr")


@dataclass(frozen=True, eq=False)
class Value:
    """A scalar or a vector. In arithmetic a number or a scalar is spread over the other operand's lanes."""

    code: "Function"
    name: str
    type: Type

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def _with(self, other: "Operand") -> tuple["Value", "Value"]:
        other = other if isinstance(other, Value) else self.code.constant(other, self.type)
        width = max(self.type.width, other.type.width)
        return self.spread(width), other.spread(width)

    def binary(self, float_op: str, integer_op: str, other: "Operand") -> "Value":
        a, b = self._with(other)
        if not a.type.is_float and (neutral := _NEUTRAL.get(integer_op)) in (a.name, b.name):
            return b if a.name == neutral else a
        return self.code.emit(f"{float_op if a.type.is_float else integer_op} {a}, {b.name}", a.type)

    def compare(self, float_test: str, integer_test: str, other: "Operand") -> "Value":
        a, b = self._with(other)
        test = f"fcmp {float_test}" if a.type.is_float else f"icmp {integer_test}"
        return self.code.emit(f"{test} {a}, {b.name}", a.type.of("i1"))

    # `contract` lets a product and a sum round once. No flag here assumes away NaN or infinity.
    def __add__(self, other: "Operand") -> "Value":
        return self.binary("fadd contract", "add", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.binary("fsub contract", "sub", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.binary("fmul contract", "mul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.binary("fdiv", "udiv", other)

    __radd__, __rmul__, __floordiv__ = __add__, __mul__, __truediv__

    def __rsub__(self, other: float) -> "Value":
        return self.code.constant(other, self.type) - self

    def __rtruediv__(self, other: float) -> "Value":
        return self.code.constant(other, self.type) / self

    def __neg__(self) -> "Value":
        return self.code.emit(f"fneg {self}", self.type) if self.type.is_float else 0 - self

    def __and__(self, other: "Operand") -> "Value":
        return self.binary("", "and", other)

    def __or__(self, other: "Operand") -> "Value":
        return self.binary("", "or", other)

    def __xor__(self, other: "Operand") -> "Value":
        return self.binary("", "xor", other)

    def __lshift__(self, other: "Operand") -> "Value":
        return self.binary("", "shl", other)

    def __rshift__(self, other: "Operand") -> "Value":
        return self.binary("", "ashr", other)

    def __lt__(self, other: "Operand") -> "Value":
        return self.compare("olt", "slt", other)

    def __le__(self, other: "Operand") -> "Value":
        return self.compare("ole", "sle", other)

    def __gt__(self, other: "Operand") -> "Value":
        return self.compare("ogt", "sgt", other)

    def equals(self, other: "Operand") -> "Value":
        return self.compare("oeq", "eq", other)

    def __abs__(self) -> "Value":
        return self.intrinsic("fabs")

    def at_most(self, bound: "Operand") -> "Value":
        """The smaller of the two; `self` if it is NaN."""
        return (self > bound).select(bound, self)

    def at_least(self, bound: "Operand") -> "Value":
        return (self < bound).select(bound, self)

    def select(self, chosen: "Operand", otherwise: "Operand") -> "Value":
        if isinstance(chosen, Value):
            a, b = chosen._with(otherwise)
        else:
            assert isinstance(otherwise, Value)
            b, a = otherwise._with(chosen)
        width = max(self.type.width, a.type.width)
        a, b = a.spread(width), b.spread(width)
        return self.code.emit(f"select {self}, {a}, {b}", a.type)

    def intrinsic(self, name: str, *others: "Operand") -> "Value":
        operands = [self._with(other)[1] for other in others]
        return self.code.call(f"llvm.{name}.{self.type.suffix}", self.type, self, *operands)

    def convert(self, instruction: str, element: str) -> "Value":
        result = self.type.of(element)
        return self.code.emit(f"{instruction} {self} to {result}", result)

    def spread(self, width: int) -> "Value":
        if self.type.width == width:
            return self
        vector = Type(self.type.element, width)
        if not self.name.startswith("%"):
            return Value(self.code, f"splat ({self})", vector)
        first = self.code.emit(f"insertelement {vector} poison, {self}, i32 0", vector)
        return first.shuffle(first, [0] * width)

    def shuffle(self, other: "Value", picks: Sequence[int]) -> "Value":
        mask = self.code.vector(picks, "i32")
        return self.code.emit(f"shufflevector {self}, {other}, {mask}", Type(self.type.element, len(picks)))

    def offset(self, element: str, count: "Value | int") -> "Value":
        """This pointer, moved by `count` elements."""
        if isinstance(count, int):
            return self.offset(element, self.code.index(count)) if count else self
        return self.code.emit(f"getelementptr {element}, {self}, {count}", count.type.of("ptr"))


Operand = Value | float


class Function:
    """The body of a function, as it is written. A pure instruction that is already in scope is reused."""

    def __init__(self, declarations: dict[str, str]) -> None:
        self.declarations = declarations
        self._lines: list[str] = []
        self._stack: list[str] = []
        self._scopes: list[dict[str, Value]] = [{}]
        self._numbers = itertools.count()
        self._block = "entry"

    @property
    def body(self) -> str:
        return "\n".join(["entry:", *self._stack, *self._lines, "  ret void"])

    def constant(self, number: float, type: Type) -> Value:
        if type.is_float:
            with np.errstate(over="ignore"):
                rounded = float(np.float32(number)) if type.element == "float" else number
            text = "0x" + struct.pack(">d", rounded).hex()
        else:
            text = str(int(number))
        return Value(self, text, Type(type.element)).spread(type.width)

    def index(self, number: "Value | int") -> Value:
        return number if isinstance(number, Value) else self.constant(number, INDEX)

    def vector(self, numbers: Sequence[int], element: str) -> Value:
        items = ", ".join(f"{element} {number}" for number in numbers)
        return Value(self, f"<{items}>", Type(element, len(numbers)))

    def emit(self, instruction: str, type: Type, pure: bool = True) -> Value:
        for scope in self._scopes if pure else ():
            if instruction in scope:
                return scope[instruction]
        value = Value(self, f"%v{next(self._numbers)}", type)
        self.do(f"{value.name} = {instruction}")
        if pure:
            self._scopes[-1][instruction] = value
        return value

    def do(self, instruction: str) -> None:
        self._lines.append("  " + instruction)

    def _declare(self, name: str, result: Type | str, arguments: Sequence[Value]) -> str:
        self.declarations[name] = f"declare {result} @{name}({', '.join(str(x.type) for x in arguments)})"
        return f"call {result} @{name}({', '.join(map(str, arguments))})"

    def call(self, name: str, result: Type, *arguments: Value, pure: bool = True) -> Value:
        return self.emit(self._declare(name, result, arguments), result, pure)

    def call_void(self, name: str, *arguments: Value) -> None:
        self.do(self._declare(name, "void", arguments))

    def load(self, pointer: Value, type: Type, mask: Value | None = None, pure: bool = True) -> Value:
        """From one address, or from a vector of them. Lanes outside `mask` touch no memory."""
        if mask is None:
            return self.emit(f"load {type}, {pointer}, align {_alignment(type)}", type, pure)
        kind = "gather" if pointer.type.width > 1 else "load"
        name = f"llvm.masked.{kind}.{type.suffix}.{pointer.type.suffix}"
        return self.call(name, type, pointer, mask, self.constant(0, type), pure=pure)

    def store(self, pointer: Value, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self.do(f"store {value}, {pointer}, align {_alignment(value.type)}")
        else:
            kind = "scatter" if pointer.type.width > 1 else "store"
            self.call_void(
                f"llvm.masked.{kind}.{value.type.suffix}.{pointer.type.suffix}", value, pointer, mask
            )

    def allocate(self, type: Type, count: int = 1) -> Value:
        pointer = Value(self, f"%v{next(self._numbers)}", POINTER)
        self._stack.append(f"  {pointer.name} = alloca [{count} x {type}], align 64")
        return pointer

    def variable(self, initial: Value) -> "Variable":
        variable = Variable(self.allocate(initial.type), initial.type)
        variable.set(initial)
        return variable

    def _enter(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._block = label

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self._scopes.append({})
        yield
        self._scopes.pop()

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, hot: bool = False) -> Iterator[Value]:
        """The values of a `hot` loop come first when registers are handed out."""
        if isinstance(start, int) and stop == start + 1:
            with self._scope():
                yield self.index(start)
            return
        label = f"loop{next(self._numbers)}"
        start, stop, counter = self.index(start), self.index(stop), Value(self, f"%{label}.i", INDEX)
        odds = f'!{{!"branch_weights", i32 {10_000 if hot else 8}, i32 1}}'
        onward = f"label %{label}, label %{label}.end, !prof {odds}"
        self.do(f"br {start < stop}, {onward}")
        before = self._block
        self._enter(label)
        self.do(f"{counter.name} = phi i64 [{start.name}, %{before}], [%{label}.j, %{label}.next]")
        with self._scope():
            yield counter
            self.do(f"br label %{label}.next")
            self._enter(f"{label}.next")
            self.do(f"%{label}.j = add nsw {counter}, 1")
            self.do(f"br {Value(self, f'%{label}.j', INDEX) < stop}, {onward}")
        self._enter(f"{label}.end")

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        label = f"when{next(self._numbers)}"
        self.do(f"br {condition}, label %{label}, label %{label}.end")
        self._enter(label)
        with self._scope():
            yield
        self.do(f"br label %{label}.end")
        self._enter(f"{label}.end")

    def repeat_while(self) -> "_Repeat":
        """A loop that runs once, and again while the `condition` that its body sets holds."""
        return _Repeat(self, f"repeat{next(self._numbers)}")


@dataclass
class _Repeat:
    code: Function
    label: str
    condition: Value | None = None

    def __enter__(self) -> "_Repeat":
        self.code.do(f"br label %{self.label}")
        self.code._enter(self.label)
        return self

    def __exit__(self, *error: object) -> None:
        self.code.do(f"br {self.condition}, label %{self.label}, label %{self.label}.end")
        self.code._enter(f"{self.label}.end")


@dataclass(frozen=True)
class Variable:
    """A value that changes in a loop. LLVM moves it from the stack to a register."""

    pointer: Value
    type: Type

    def get(self) -> Value:
        return self.pointer.code.load(self.pointer, self.type, pure=False)

    def set(self, value: Value) -> None:
        self.pointer.code.store(self.pointer, value)


def _alignment(type: Type) -> int:
    return max(type.bits // 8, 1)
