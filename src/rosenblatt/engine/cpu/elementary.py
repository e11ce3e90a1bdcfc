"""Elementary functions on vectors, within a few ulp. LLVM's own would call libm once per lane.

Kernels run with denormals flushed, so a result below the smallest normal number is 0.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import Chebyshev, cheb2poly, chebpts2
from scipy.special import erfcx

from .ir import Value, maximum, minimum, multiply_add, where

PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068001")


def _limits(x: Value) -> "np.finfo[Any]":
    return np.finfo(np.float32 if x.type.bits == 32 else np.float64)


def _by_precision(x: Value, single: int, double: int) -> int:
    return single if x.type.bits == 32 else double


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate a polynomial by Horner's rule. The constant term comes first."""
    total = x.k.lift(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = multiply_add(total, x, coefficient)
    return total


def _pieces(constant: Fraction, bits: int, count: int) -> list[float]:
    """Split a constant into parts so short that their products with an integer are exact."""
    pieces = []
    for _ in range(count - 1):
        fraction, exponent = math.frexp(constant)
        pieces.append(math.ldexp(math.floor(fraction * 2**bits), exponent - bits))
        constant -= Fraction(pieces[-1])
    return [*pieces, float(constant)]


def _round(x: Value, factor: float, offset: float = 0) -> tuple[Value, Value]:
    """Return the integer nearest `x * factor + offset`, and a word that has it in its low bits."""
    # Adding this pushes the fraction out of the mantissa; SSE2 has no instruction that rounds.
    shifter = 1.5 * 2.0 ** _limits(x).nmant
    if offset:
        shifted = multiply_add(x, factor, offset) + shifter
    else:
        shifted = multiply_add(x, factor, shifter)
    return shifted - shifter, shifted.reinterpret()


def _two_to_the(word: Value, like: Value) -> Value:
    limits = _limits(like)
    return ((word + (limits.maxexp - 1)) << limits.nmant).reinterpret()


def _with_sign_of(x: Value, magnitude: Value) -> Value:
    return x.k.intrinsic("copysign", magnitude, x)


def _split_exp(x: Value) -> tuple[Value, Value]:
    """Return p and n such that exp(x) = (1 + p) 2^n."""
    n, word = _round(x, 1 / math.log(2))
    for piece in _pieces(LN2, _by_precision(x, 15, 40), 2):
        x = multiply_add(n, -piece, x)
    series = [1 / math.factorial(i) for i in range(2, _by_precision(x, 8, 14))]
    return multiply_add(_polynomial(x, series), x * x, x), word


def _exp_range(x: Value) -> Value:
    """Limit `x` to where n - 1 fits an exponent field, yet exp(x) still overflows."""
    return minimum(x, (_limits(x).maxexp + 0.25) * math.log(2))


def exp(x: Value) -> Value:
    lowest = math.log(_limits(x).smallest_normal)
    p, n = _split_exp(_exp_range(x))
    # 2^n itself is out of range at the top, so positive arguments move one factor 2 into 1 + p.
    top = x > 0
    half_or_whole = _two_to_the(where(top, n - 1, n), x)
    factor = where(top, x.k.lift(2, x.type), 1)
    return where(x < lowest, 0, multiply_add(p, factor, factor) * half_or_whole)


def expm1(x: Value) -> Value:
    p, n = _split_exp(_exp_range(maximum(x, -40)))
    half = _two_to_the(n - 1, x)
    return where(abs(x) < 1e-20, x, 2 * multiply_add(p, half, half - 0.5))


def tanh(x: Value) -> Value:
    p, n = _split_exp(maximum(abs(x) * -2, -40))
    scale = _two_to_the(n, x)
    less_one = multiply_add(p, scale, scale - 1)
    return _with_sign_of(x, less_one / (less_one + 2))


def expit(x: Value) -> Value:
    return 1 / (1 + exp(-x))


def _split_log(x: Value) -> tuple[Value, Value]:
    """Return m and n such that x = m 2^n, with m between the roots of 1/2 and 2."""
    limits = _limits(x)
    root = x.k.lift(math.sqrt(0.5), x.type).reinterpret()
    one = x.k.lift(1, x.type).reinterpret()
    moved = x.reinterpret() + (one - root)
    mantissa = ((moved & (2**limits.nmant - 1)) + root).reinterpret()
    exponent = (moved >> limits.nmant).to("i32").to(x.type.element) - (limits.maxexp - 1)
    return mantissa, exponent


def _atanh_tail(s: Value) -> Value:
    """Return log((1 + s) / (1 - s)) - 2s."""
    square = s * s
    series = [2 / i for i in range(3, _by_precision(s, 12, 24), 2)]
    return _polynomial(square, series) * (square * s)


def _log_edges(x: Value, inside: Value) -> Value:
    at_or_below_zero = where(x.equals(0), x.k.lift(-math.inf, x.type), math.nan)
    return where(x > 0, where(x < math.inf, inside, x), at_or_below_zero)


def log(x: Value) -> Value:
    m, n = _split_log(x)
    s = (m - 1) / (m + 1)
    return _log_edges(x, multiply_add(n, math.log(2), multiply_add(s, 2, _atanh_tail(s))))


def log1p(x: Value) -> Value:
    total = 1 + x
    lost = (x - (total - 1)) / total
    return where(abs(x) < 1e-20, x, log(total) + where(lost.equals(lost), lost, 0))


def _leading_half(x: Value) -> Value:
    """Drop half the mantissa, so that the product of two such numbers is exact."""
    dropped: int = _limits(x).nmant // 2 + 1
    return (x.reinterpret() & -(1 << dropped)).reinterpret()


def power(x: Value, y: Value) -> Value:
    """Return exp(y log x). The logarithm is kept in two parts, because y magnifies its rounding."""
    size = abs(x)
    m, n = _split_log(size)
    s = (m - 1) / (m + 1)
    s_high, sum_high = _leading_half(s), _leading_half(m + 1)
    s_low = ((m - 1) - s_high * sum_high - s_high * (m - (sum_high - 1))) / (m + 1)
    ln2_high, ln2_low = _pieces(LN2, _by_precision(x, 15, 40), 2)
    small = 2 * s_low + _atanh_tail(s_high + s_low) + n * ln2_low
    log_high = _leading_half(n * ln2_high + 2 * s_high + small)
    log_low = (n * ln2_high - log_high) + 2 * s_high + small
    y_high = _leading_half(y)
    high, low = y_high * log_high, (y - y_high) * log_high + y * log_low
    total = high + low
    rough = y * _log_edges(size, log_high)
    rounded = exp(where(abs(rough) < 1000, total, rough))
    corrected = rounded * (((high - total) + low) + 1)
    result = where(abs(rough) < 1000, corrected, rounded)

    negative = _with_sign_of(x, x.k.lift(1, x.type)) < 0
    result = where(negative & _is_integer(y) & ~_is_integer(y * 0.5), -result, result)
    result = where((x < 0) & (x > -math.inf) & ~_is_integer(y), math.nan, result)
    return where(y.equals(0) | x.equals(1) | (size.equals(1) & abs(y).equals(math.inf)), 1, result)


def _is_integer(x: Value) -> Value:
    whole: float = 2.0 ** _limits(x).nmant
    size: Value = abs(x)
    return where(size >= whole, size, (size + whole) - whole).equals(size)


def _sine(x: Value, shift: float) -> Value:
    """Return sin(x + shift π). Reducing in float64 keeps float32 exact near zeros, up to 1e5."""
    wide = x.to("double")
    n, word = _round(wide, 1 / math.pi, shift)
    for piece in _pieces(PI, 32, _by_precision(x, 2, 4)):
        wide = multiply_add(n - shift, -piece, wide)
    # Only an argument too large to reduce is changed by these limits.
    angle = maximum(minimum(wide, 1.6), -1.6)
    angle = (angle.reinterpret() ^ (word << 63)).reinterpret().to(x.type.element)
    series = [(-1) ** (i // 2) / math.factorial(i) for i in range(3, _by_precision(x, 14, 24), 2)]
    square = angle * angle
    return maximum(minimum(multiply_add(_polynomial(square, series), square * angle, angle), 1), -1)


def sin(x: Value) -> Value:
    return _sine(x, 0)


def cos(x: Value) -> Value:
    return _sine(x, 0.5)


@cache
def _erfc_fit(degree: int, end: int) -> tuple[float, float, list[float]]:
    """Fit exp(x²) erfc(x) from 1 to `end`, as a polynomial in `offset + scale / (x + 1)`."""
    domain = np.array([1 / (end + 1), 1 / 2])
    t = domain.mean() + np.diff(domain) / 2 * chebpts2(1000)
    fit = Chebyshev.fit(t, erfcx(1 / t - 1), degree)
    fit += Chebyshev.fit(t, erfcx(1 / t - 1) - fit(t), degree)  # Correct its rounding.
    offset, scale = fit.mapparms()
    return float(offset), float(scale), list(cheb2poly(fit.coef))


def erf(x: Value) -> Value:
    terms = range(_by_precision(x, 10, 18))
    series = [2 / math.sqrt(math.pi) * (-1) ** i / (math.factorial(i) * (2 * i + 1)) for i in terms]
    end = _by_precision(x, 4, 6)  # From here on the result rounds to 1.
    size = minimum(abs(x), end)
    offset, scale, fit = _erfc_fit(_by_precision(x, 6, 17), end)
    tail = exp(-(size * size)) * _polynomial(scale / (size + 1) + offset, fit)
    return where(size < 1, x * _polynomial(x * x, series), _with_sign_of(x, 1 - tail))
