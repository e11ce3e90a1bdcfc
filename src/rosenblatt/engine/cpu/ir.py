"""Write LLVM IR as Python: operators emit instructions, and `for` over `loop` emits a loop."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np

BITS = {"float": 32, "double": 64, "i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "ptr": 64}


class Type(NamedTuple):
    element: str
    lanes: int = 1

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def is_real(self) -> bool:
        return self.element in ("float", "double")

    @property
    def bits(self) -> int:
        return BITS[self.element]

    @property
    def suffix(self) -> str:
        """How the name of an intrinsic spells this type."""
        element = f"f{self.bits}" if self.is_real else self.element
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)


INDEX = Type("i64")
VOID = Type("void")
Number: TypeAlias = "Value | float"


def _arithmetic(real: str, integer: str, swap: bool = False) -> Callable[[Value, Number], Value]:
    def apply(self: Value, other: Number) -> Value:
        a, b = self.k.to_same_type(other, self) if swap else self.k.to_same_type(self, other)
        return self.k.emit(a.type, f"{real if a.type.is_real else integer} {a}, {b.name}")

    return apply


def _comparison(real: str, integer: str) -> Callable[[Value, Number], Value]:
    def apply(self: Value, other: Number) -> Value:
        a, b = self.k.to_same_type(self, other)
        test = f"fcmp {real}" if a.type.is_real else f"icmp {integer}"
        return self.k.emit(a.type.of("i1"), f"{test} {a}, {b.name}")

    return apply


class Value:
    """A scalar or vector in a register. Integers are signed, but `>>` shifts zeros in."""

    def __init__(self, k: Builder, type: Type, name: str) -> None:
        self.k, self.type, self.name = k, type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", swap=True)
    __floordiv__, __mod__ = _arithmetic("", "udiv"), _arithmetic("", "urem")
    __and__, __or__, __xor__ = _arithmetic("", "and"), _arithmetic("", "or"), _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "lshr")
    __lt__, __le__ = _comparison("olt", "slt"), _comparison("ole", "sle")
    __gt__, __ge__ = _comparison("ogt", "sgt"), _comparison("oge", "sge")
    equals = _comparison("oeq", "eq")

    def __neg__(self) -> Value:
        return self.k.emit(self.type, f"fneg {self}") if self.type.is_real else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.k.intrinsic("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("A value is not known while its kernel is traced; use `when` or `where`.")

    def to(self, element: str) -> Value:
        """Convert to another type of number. A condition becomes 0 or 1."""
        old, new = self.type, self.type.of(element)
        if old == new:
            return self
        if old.is_real != new.is_real:
            how = "fptosi" if old.is_real else "sitofp"
        elif new.bits < old.bits:
            how = "fptrunc" if old.is_real else "trunc"
        elif old.is_real:
            how = "fpext"
        else:
            how = "zext" if old.bits == 1 else "sext"
        return self.k.emit(new, f"{how} {self} to {new}")

    def reinterpret(self) -> Value:
        """Read the bits of a real number as an integer, or the other way round."""
        other = {"float": "i32", "double": "i64", "i32": "float", "i64": "double"}
        return self.bitcast(self.type.of(other[self.type.element]))

    def bitcast(self, new: Type) -> Value:
        return self.k.emit(new, f"bitcast {self} to {new}")

    def broadcast(self, lanes: int) -> Value:
        if self.type.lanes == lanes:
            return self
        new = Type(self.type.element, lanes)
        first = self.k.emit(new, f"insertelement {new} poison, {self}, i32 0")
        return first.shuffle(first, [0] * lanes)

    def shuffle(self, other: Value, picks: Iterable[int]) -> Value:
        """Pick lanes from this vector followed by `other`."""
        mask = self.k.sequence("i32", picks)
        new = Type(self.type.element, mask.type.lanes)
        return self.k.emit(new, f"shufflevector {self}, {other}, {mask}")

    def reduce(self, combine: Callable[[Value, Value], Value]) -> Value:
        """Combine the lanes into a scalar, by halves."""
        if self.type.lanes == 1:
            return self
        value = self
        while (lanes := value.type.lanes) > 2:
            halves = range(lanes // 2), range(lanes // 2, lanes)
            value = combine(*(value.shuffle(value, half) for half in halves))
        return combine(value.lane(0), value.lane(1))

    def lane(self, number: int) -> Value:
        if self.type.lanes == 1:
            return self
        return self.k.emit(Type(self.type.element), f"extractelement {self}, i32 {number}")


def where(condition: Value, yes: Number, no: Number) -> Value:
    a, b = condition.k.to_same_type(yes, no)
    return condition.k.emit(a.type, f"select {condition}, {a}, {b}")


def minimum(x: Value, limit: Number) -> Value:
    """Return the smaller value, in one instruction. A NaN in `x` stays NaN."""
    return where(x > limit, limit, x)


def maximum(x: Value, limit: Number) -> Value:
    """Return the larger value, in one instruction. A NaN in `x` stays NaN."""
    return where(x < limit, limit, x)


def multiply_add(a: Value, b: Number, c: Number) -> Value:
    """Return `a * b + c`, fused if the processor can. LLVM fuses nothing else."""
    return a.k.intrinsic("fmuladd", *a.k.to_same_type(a, b, c))


class Pointer:
    """The address of an element. Accesses claim no alignment, so none is needed."""

    def __init__(self, k: Builder, element: str, name: str) -> None:
        self.k, self.element, self.name = k, element, name

    def __add__(self, offset: Value | int) -> Pointer:
        index = f"i64 {offset}" if isinstance(offset, int) else offset
        moved = self.k.emit(Type("ptr"), f"getelementptr {self.element}, ptr {self.name}, {index}")
        return Pointer(self.k, self.element, moved.name)

    def __getitem__(self, offset: Value | int) -> Value:
        return (self + offset).load()

    def __setitem__(self, offset: Value | int, value: Number) -> None:
        (self + offset).store(self.k.lift(value, Type(self.element)))

    def follow(self, offset: Value | int, element: str) -> Pointer:
        """Read an address from a table. LLVM can miscompile one that is cast from an integer."""
        address = self.k.emit(Type("ptr"), f"load ptr, ptr {(self + offset).name}, align 1")
        return Pointer(self.k, element, address.name)

    def load(self, lanes: int = 1, mask: Value | None = None) -> Value:
        """Load a vector. Lanes outside `mask` are not touched in memory, and read as 0."""
        type = Type(self.element, lanes)
        if mask is None:
            return self.k.emit(type, f"load {type}, ptr {self.name}, align 1")
        arguments = f"ptr {self.name}", "i32 1", mask, self.k.lift(0, type)
        return self.k.call(type, f"llvm.masked.load.{type.suffix}.p0", *arguments)

    def store(self, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self.k.write(f"store {value}, ptr {self.name}, align 1")
        else:
            name = f"llvm.masked.store.{value.type.suffix}.p0"
            self.k.call(VOID, name, value, f"ptr {self.name}", "i32 1", mask)

    def prefetch(self, level: int = 1, to_write: bool = False) -> None:
        """Ask for this address in cache level 1 or 2. Any address is safe."""
        hints = f"i32 {int(to_write)}", f"i32 {4 - level}", "i32 1"
        self.k.call(VOID, "llvm.prefetch.p0", f"ptr {self.name}", *hints)


class Variable:
    """A value that changes in a loop. It lives in a register all the same."""

    def __init__(self, start: Value) -> None:
        self._type, self._slot = start.type, start.k.stack(start.type)
        self.value = start

    @property
    def value(self) -> Value:
        return self._slot.load(self._type.lanes)

    @value.setter
    def value(self, new: Number) -> None:
        self._slot.store(self._slot.k.lift(new, self._type))


class Builder:
    """The text of one function, written instruction by instruction."""

    def __init__(self) -> None:
        self._entry: list[str] = []
        self._body: list[str] = []
        self._declarations: dict[str, str] = {}
        self._numbers = count()

    def module(self, name: str, parameters: str) -> str:
        head = f"define void @{name}({parameters}) nounwind {{"
        lines = [*self._declarations.values(), head, *self._entry, *self._body, "ret void", "}"]
        return "\n".join(lines)

    def write(self, line: str) -> None:
        self._body.append(line)

    def emit(self, type: Type, instruction: str) -> Value:
        value = Value(self, type, f"%v{next(self._numbers)}")
        self.write(f"{value.name} = {instruction}")
        return value

    def call(self, result: Type, name: str, *arguments: Value | str) -> Value:
        types = [str(a.type) if isinstance(a, Value) else a.split()[0] for a in arguments]
        self._declarations[name] = f"declare {result} @{name}({', '.join(types)})"
        instruction = f"call {result} @{name}({', '.join(map(str, arguments))})"
        if result == VOID:
            self.write(instruction)
            return Value(self, VOID, "")
        return self.emit(result, instruction)

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        type = arguments[0].type
        return self.call(type, f"llvm.{name}.{type.suffix}", *arguments)

    def lift(self, x: Number, type: Type = INDEX) -> Value:
        """Make a constant of a Python number, or a vector of a scalar."""
        if isinstance(x, Value):
            return x.broadcast(type.lanes)
        if type.is_real:
            # LLVM takes a float only as the bits of a double that it can hold exactly.
            with np.errstate(over="ignore"):
                rounded = float(np.float32(x)) if type.bits == 32 else float(x)
            text = "0x" + struct.pack(">d", rounded).hex()
        elif type.element == "i32" and x >= 2**31:
            text = str(int(x) - 2**32)  # These are the same bits, in LLVM's signed spelling.
        else:
            text = str(int(x))
        return Value(self, type, text if type.lanes == 1 else f"splat ({type.element} {text})")

    def to_same_type(self, *numbers: Number) -> list[Value]:
        types = [x.type for x in numbers if isinstance(x, Value)]
        widest = max(types, key=lambda type: type.lanes, default=INDEX)
        return [self.lift(x, widest) for x in numbers]

    def sequence(self, element: str, integers: Iterable[int]) -> Value:
        items = [f"{element} {i}" for i in integers]
        return Value(self, Type(element, len(items)), f"<{', '.join(items)}>")

    def stack(self, type: Type, length: int = 1) -> Pointer:
        """Reserve room on the stack. Stay under a page in all, or Windows needs a stack probe."""
        name = f"%s{next(self._numbers)}"
        self._entry.append(f"{name} = alloca {type}, i32 {length}")
        return Pointer(self, type.element, name)

    def _labels(self, *names: str) -> list[str]:
        number = next(self._numbers)
        return [f"{name}{number}" for name in names]

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        then, after = self._labels("then", "after")
        self.write(f"br {condition}, label %{then}, label %{after}\n{then}:")
        yield
        self.write(f"br label %{after}\n{after}:")

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """Emit a `while` loop. The test is repeated at the bottom, where it costs no extra jump."""
        body, after = self._labels("body", "after")
        self.write(f"br {condition()}, label %{body}, label %{after}\n{body}:")
        yield
        self.write(f"br {condition()}, label %{body}, label %{after}\n{after}:")

    def loop(
        self, stop: Value | int, step: Value | int = 1, start: Value | int = 0
    ) -> Iterator[Value]:
        """Emit a loop over a `range`. The body runs once in Python, and is repeated at run time."""
        counter = Variable(self.lift(start))
        with self.repeat(lambda: counter.value < stop):
            index = counter.value
            yield index
            counter.value = index + step
