"""Decimal text, with a point or a comma, to float, inside a kernel."""

import numpy as np

from pointserve.formats.binary import Bytes
from pointserve.jit import kernel

SPACE, _PLUS, _MINUS, _POINT, _COMMA, _HASH, _ZERO, _NINE, _E, _N, _A, _I, _F = b" +-.,#09enaif"
_LOWER_CASE = 0x20
_EXACT_POWERS = 10.0 ** np.arange(23)


@kernel
def parse_number(text: Bytes, at: int) -> tuple[float, int]:
    """The word at `at` and where it ends, or -1 for the end if it is no number."""
    end = len(text)
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] == _MINUS or text[at] == _PLUS
    start, point, mantissa, exponent = at, -1, 0, 0
    while at < end:
        if _ZERO <= text[at] <= _NINE:
            if mantissa < 10**17:
                mantissa, exponent = mantissa * 10 + text[at] - _ZERO, exponent - (point >= 0)
            else:
                exponent += point < 0
        elif (text[at] == _POINT or text[at] == _COMMA) and point < 0:
            point = at
        else:
            break
        at += 1
    digits = at - start - (point >= 0)
    if digits and at + 1 < end and text[at] | _LOWER_CASE == _E:
        power, at = _parse_exponent(text, at + 1)
        exponent += power
    if at >= 0 and digits and (at == end or text[at] <= SPACE):
        return sign * _scale(mantissa, exponent), at
    value, at = _parse_non_finite(text, start)
    return sign * value, at


@kernel
def _parse_exponent(text: Bytes, at: int) -> tuple[int, int]:
    sign = -1 if text[at] == _MINUS else 1
    at += text[at] == _MINUS or text[at] == _PLUS
    start, power = at, 0
    while at < len(text) and _ZERO <= text[at] <= _NINE:
        power, at = min(power * 10 + text[at] - _ZERO, 9999), at + 1
    return sign * power, at if at > start else -1


@kernel
def _parse_non_finite(text: Bytes, at: int) -> tuple[float, int]:
    """`nan` and `inf` as C libraries print them: `NaN`, `nan(ind)`, `Infinity`, `1.#QNAN`."""
    if at + 3 > len(text):
        return np.nan, -1
    word = text[at] | _LOWER_CASE, text[at + 1] | _LOWER_CASE, text[at + 2] | _LOWER_CASE
    if word != (_N, _A, _N) and word != (_I, _N, _F) and word != (_ZERO + 1, _POINT, _HASH):
        return np.nan, -1
    while at < len(text) and text[at] > SPACE:
        at += 1
    return np.inf if word[0] == _I else np.nan, at


@kernel
def _scale(mantissa: int, exponent: int) -> float:
    """mantissa * 10**exponent, rounded correctly for the magnitudes that coordinates have."""
    if mantissa == 0:
        return 0.0
    high = float(mantissa)
    if not -len(_EXACT_POWERS) < exponent <= 0:
        return float(high * 10.0 ** float(exponent))
    power = _EXACT_POWERS[-exponent]
    quotient = high / power
    if mantissa < 2**53:
        return float(quotient)
    # The mantissa was rounded on becoming a float. Dekker's exact product recovers the remainder.
    q1, q2 = _split(quotient)
    p1, p2 = _split(power)
    remainder = high - q1 * p1 - q1 * p2 - q2 * p1 - q2 * p2 + (mantissa - int(high))
    return float(quotient + remainder / power)


@kernel
def _split(value: float) -> tuple[float, float]:
    scaled = value * (2**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high
