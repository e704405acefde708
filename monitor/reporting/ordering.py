"""The order in which categories are listed."""

import re

# A rating such as AAA, BBB- or Baa2: more letters are better, and so is a plus.
_RATING = re.compile(r"(?P<letters>([a-z])(?:\2{0,2}|a{1,2}))(?P<notch>[123]?)(?P<sign>[+-]?)")
_SIGN_RANKS = {"+": 0, "": 1, "-": 2}
_LEVELS = ("very low", "low", "medium", "high", "very high")
# The pooled bins follow the named ones.
_LAST_LABELS = ("(other)", "(missing)")


def get_category_sort_key(label: str) -> tuple[int, list[str | float]]:
    """Return a key that puts ratings, levels and numbers in their own order, and other text in alphabetical order."""
    text = label.casefold().strip()
    if text in _LAST_LABELS:
        return 2 + _LAST_LABELS.index(text), []
    if text in _LEVELS:
        return 0, [_LEVELS.index(text)]
    if rating := _RATING.fullmatch(text):
        letters = rating["letters"]
        return 1, [letters[0], float(rating["notch"] or 0) - 10 * len(letters), "", _SIGN_RANKS[rating["sign"]]]
    # Text and numbers alternate, so that items at the same index have the same type.
    parts = re.split(r"(\d+(?:\.\d+)?)", text.lstrip("<>=≤≥ "))
    key: list[str | float] = [float(part) if index % 2 else part for index, part in enumerate(parts)]
    return 1, key[:2] if text.startswith(("<", "≤")) and len(key) > 1 else key
