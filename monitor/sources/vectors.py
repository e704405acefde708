"""Columns that hold every class's probability in one value: a vector, or a list or map of labels and probabilities.

Values are matched as text, which is the one form that CSV files, Parquet files, data frames and Spark all share.
The patterns are valid in Python, in RE2 (DuckDB) and in Java (Spark).
"""

import re
from collections.abc import Sequence

from monitor.engines import sql

# The name of an element, as in probability[1] or probabilities[yes].
ELEMENT_NAME = re.compile(r"(?P<column>.+?)\s*\[\s*(?P<key>[^\[\]]+?)\s*\]")

_NUMBER = r"-?\d+\.?\d*(?:[eE][-+]?\d+)?"
_QUOTE = r"""\s*['"]?"""
_FIELD = rf"{_QUOTE}\w+{_QUOTE}:"
_LABEL_FIELD = rf"{_QUOTE}(?:label|class){_QUOTE}:"
_SEPARATOR = r"(?:\s*,\s*|\s+)"
# A dense vector has one pair of brackets. A sparse one has two, and does not match.
_VECTOR_START, _VECTOR_END = r"^[^\[\]]*\[\s*", r"\s*\][^\[\]]*$"
_SPARSE_VECTOR = re.compile(r"\[[\d, ]*\].*\[[-+.eE\d, ]*\]")
_SUM_TOLERANCE = 0.02


def _build_labelled_patterns(label: str) -> list[str]:
    """Return a pattern for each notation of a label and its probability, which is a capturing group."""
    key, value = f"{_QUOTE}{label}{_QUOTE}", f"{_QUOTE}({_NUMBER}){_QUOTE}"
    return [
        rf"(?i)\{{(?:{_LABEL_FIELD})?{key},(?:{_FIELD})?{value}\s*\}}",  # {label: yes, prob: 0.2} or {yes, 0.2}
        rf"(?i)\{{{_FIELD}{value},{_LABEL_FIELD}{key}\s*\}}",  # {prob: 0.2, label: yes}
        rf"(?i)[{{,]{key}(?::|=|->){value}",  # {yes: 0.2, no: 0.8}
    ]


def are_containers(texts: Sequence[str]) -> bool:
    """Return whether `texts` are vectors, lists or maps of numbers, and not intervals such as [10, 20]."""
    all_intervals = True
    for text in filter(re.compile(r"\d").search, texts):
        numbers = list(parse_elements(text).values())
        if len(numbers) < 2 and not _SPARSE_VECTOR.search(text):
            return False
        all_intervals &= len(numbers) == 2 and numbers[0] < numbers[1]
    return not all_intervals or bool(list_classes(texts))


def list_classes(texts: Sequence[str]) -> list[str]:
    """Return the indexes or labels in `texts` if each text holds probabilities that sum to 1; otherwise nothing."""
    keys: set[str] = set()
    for text in filter(re.compile(r"\d").search, texts):
        elements = parse_elements(text)
        if len(elements) < 2 or min(elements.values()) < 0 or abs(sum(elements.values()) - 1) > _SUM_TOLERANCE:
            return []
        keys.update(elements)
    return sorted(keys)


def parse_elements(text: str) -> dict[str, float]:
    """Return the numbers in `text` by index or by label. The result is empty for any other value."""
    if vector := re.search(f"{_VECTOR_START}({_NUMBER}(?:{_SEPARATOR}{_NUMBER})*){_VECTOR_END}", text):
        return {str(index): float(number) for index, number in enumerate(re.findall(_NUMBER, vector[1]))}
    for pattern in _build_labelled_patterns(r"""(?P<label>[^\s,:'"{}\[\]][^,:'"{}\[\]]*?)"""):
        if matches := list(re.finditer(pattern, text)):
            return {match["label"]: float(match[2 if match.re.groupindex["label"] == 1 else 1]) for match in matches}
    return {}


def build_element_sql(text_sql: str, keys: Sequence[str]) -> str:
    """Return SQL for the text of the element whose index or label is one of `keys`.

    For a value without that element, the result is a missing-value token if the value is one, and never a number.
    """
    patterns = [
        f"{_VECTOR_START}(?:{_NUMBER}{_SEPARATOR}){{{key}}}({_NUMBER})(?:{_SEPARATOR}{_NUMBER})*{_VECTOR_END}"
        for key in keys
        if re.fullmatch("[0-9]{1,3}", key)
    ]
    patterns += _build_labelled_patterns(rf"(?:{'|'.join(map(re.escape, keys))})(?:\.0)?")
    elements = (f"nullif(regexp_extract({text_sql}, {sql.quote_string(pattern)}, 1), '')" for pattern in patterns)
    other = rf"CASE WHEN regexp_matches({text_sql}, '[\[{{]|^\D*$') THEN {text_sql} ELSE '[' || {text_sql} || ']' END"
    return f"coalesce({', '.join(elements)}, {other})"
