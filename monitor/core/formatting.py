"""Formatting of numbers and lists for display. A value of None is shown as `UNKNOWN`."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

UNKNOWN = "–"

# Any double is represented exactly by this many significant digits.
MAX_SIGNIFICANT_DIGITS = 17

# Magnitudes outside this range are written in scientific notation.
_MIN_FIXED_POINT, _MAX_FIXED_POINT = 1e-5, 1e12
_MIN_SHOWN_P_VALUE = 0.001


def format_count(value: float | None) -> str:
    return UNKNOWN if value is None else f"{round(value):,}"


def format_decimal(value: float | None, digits: int = 3) -> str:
    return UNKNOWN if value is None else f"{value:z,.{digits}f}"


def format_ratio(value: float | None) -> str:
    return format_decimal(value, 2)


def format_percent(value: float | None, digits: int = 1) -> str:
    return UNKNOWN if value is None else f"{value:z,.{digits}%}"


def format_change(value: float | None) -> str:
    """Format a relative change as a signed whole percentage."""
    if value is None:
        return UNKNOWN
    return f"{value:+,.0%}" if round(value * 100) else "0%"


def format_number(value: float | None, digits: int = 4) -> str:
    """Format a value of any scale with `digits` significant digits. In fixed point, integer digits are all kept."""
    if value is None:
        return UNKNOWN
    if value == 0 or not _MIN_FIXED_POINT <= abs(value) < _MAX_FIXED_POINT:
        return f"{value:z.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def format_exact(value: float) -> str:
    """Format `value` with the fewest significant digits that represent it exactly."""
    candidates = range(1, MAX_SIGNIFICANT_DIGITS + 1)
    return format_number(value, next(digits for digits in candidates if float(f"{value:.{digits}g}") == value))


def format_approximate(value: float) -> str:
    """Format an uncertain amount with two significant digits."""
    return format_number(float(f"{value:.2g}"))


def format_enclosing_range(low: float, high: float) -> str:
    """Format a range with both bounds rounded outward to one significant digit, since each is one row's value."""
    bounds = (
        Context(prec=1, rounding=rounding).create_decimal(str(bound))
        for bound, rounding in ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    )
    return " to ".join(format_number(float(bound)) for bound in bounds)


def format_p_value(value: float | None) -> str:
    return f"<{_MIN_SHOWN_P_VALUE}" if value is not None and value < _MIN_SHOWN_P_VALUE else format_decimal(value)


def format_quantity(amount: float, noun: str) -> str:
    """Format a count with a noun that has a regular plural, such as "2 rows"."""
    return f"{format_count(amount)} {noun}{'' if amount == 1 else 's'}"


def format_list(items: Sequence[str], max_items: int = 5, conjunction: str = "and") -> str:
    """Join `items` as "a, b and c". Those beyond `max_items` are replaced by their count."""
    shown = [*items[:max_items], f"{len(items) - max_items:,} more"] if len(items) > max_items else list(items)
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def to_single_line(text: str) -> str:
    """Replace control characters and runs of whitespace by a space, so that `text` is safe in a header or log line."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())
