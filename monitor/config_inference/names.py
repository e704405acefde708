"""Patterns that recognise a column's role from the words of its name."""

import re
from collections.abc import Iterable

from monitor.core import formatting
from monitor.core.bins import normalize_name

_SCORE_WORDS = (
    "score|prediction|predicted|pred|probability|probabilities|proba|prob|probs|propensity|pd|p|phat|y hat|yhat|"
    "fitted|forecast|points|scored labels"
)
# The whole name means a model's score, unlike credit_score or z_score, which match only CONTAINS_SCORE.
EXACT_SCORE = rf"((model|y) )?({_SCORE_WORDS})"
CONTAINS_SCORE = rf"(.* )?({_SCORE_WORDS})( .*)?"
OUTCOME = "outcome|target|y|y true|y test|actual|actuals|observed|truth|ground truth"
OBSERVED = r"(actual|observed|true) .*|.* (actual|observed|true)"
EVENT = (
    "event|churn|churned|attrition|attrited|exited|left|cancelled|canceled|lapsed|default|defaulted|bad|fraud|"
    "response|responded|subscribed|converted|bought|purchased|clicked|positive|leave|churner|attrited customer"
)
EVENT_FLAG = rf"((is|has|did|will) )?({EVENT})( (flag|ind|yn|label|status|\d+( [a-z]+)?))?"
ID = r"(.* )?(id|uuid|guid|msisdn)|id .*|(customer|client|account|member|contract|loan) ?(id|key|no|nr|number)?"
ROW_NUMBER = r"index( level \d)?|unnamed \d+|row ?(no|nr|num|number|id|index|names?)?|obs|n|x|c 0|1"
PERIOD = r"period|month|week|quarter|yyyymm|snapshot( .*)?|as of( date)?|(score|scored|scoring) (on|at|date|month)"
# Not "weight" alone, which may be a feature in kilograms.
WEIGHT = "(sample|sampling) weights?"
FOLD = "(cv )?fold"
CLASS_LABEL = r"(.* )?(class|classification|labels?)"
POINTS = r"(.* )?(score|points)"
GRADE = r"(.* )?(grade|rating|band|tier)( .*)?"
QUANTILE = r"(.* )?(decile|percentile|quantile|quartile|quintile|ventile|ntile|pct|rank)( .*)?"
ELIGIBLE = r"(.* )?(eligible|approved|approval|accepted|booked|decision)( .*)?"
MATURITY = r"(.* )?(matured?|known|observed|label+ed|(has|with) (outcome|label|target))( .*)?"
MODEL_VERSION = "(model|scorecard) ?(version|ver|id)"
ARREARS = r"(ever )?(dpd ?\d+|\d+ ?(plus )?dpd|arrears|delinquent|delinquency)( plus)?( flag)?"
PAST = r"(.* )?(last|past|prev|previous|prior|recent|hist|history|lag|l \d+)( .*)?"
EVENT_LABEL = "(positive|event) (class|label|level)"

_MAX_IDENTIFIER_LENGTH = 60
_WINDOW_UNITS = {
    "d|days?": "day",
    "w|wks?|weeks?": "week",
    r"m|mo|mths?|months?|mob(?! \d)": "month",
    "y|yrs?|years?": "year",
}
_WINDOW = re.compile(
    rf"(?: |^)(?:(?:in|within|next) )?(?:([1-9]\d{{0,2}}) ({'|'.join(_WINDOW_UNITS)})|mob ([1-9]\d?))(?= |$)"
)


def split_words(name: str) -> list[str]:
    """Split `name` into lowercase words and numbers, at punctuation and at camelCase boundaries."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def matches_name(name: str, *patterns: str) -> bool:
    """Return whether the space-separated words of `name` match any of `patterns` in full."""
    return re.fullmatch("|".join(patterns), " ".join(split_words(name))) is not None


def is_derived_name(name: str, base: str, labels: Iterable[str] = ()) -> bool:
    """Return whether `name` is `base` with a tool's affixes, as in $R-churn, I_churn or P (churn=yes).

    The affixes may include one of `labels`.
    """
    words, base_words = " ".join(split_words(name)), " ".join(split_words(base))
    affix = "|".join([_SCORE_WORDS, "confidence", *(" ".join(split_words(label)) for label in labels)])
    prefix = r"\w+ " if re.match(r"\$\w+-|[A-Za-z]_", name) else ""
    pattern = rf"({prefix})?(({affix}) )*{base_words}( ({affix}))*"
    return bool(base_words) and words != base_words and re.fullmatch(pattern, words) is not None


def find_named_labels(name: str, labels: Iterable[str]) -> list[str]:
    """Return the `labels` that occur in `name` as whole words, like yes in .pred_yes, and not within another."""
    words = f" {' '.join(split_words(name))} "
    phrases = {label: f" {' '.join(split_words(label))} " for label in labels}
    found = {label: phrase for label, phrase in phrases.items() if phrase in words}
    return [label for label in found if not any(found[label] in other != found[label] for other in found.values())]


def parse_window(name: str) -> str | None:
    """Return the duration in a name such as bad_12m or dpd30_mob3, as a setting states it; otherwise None."""
    match = _WINDOW.search(" ".join(split_words(name)))
    if match is None:
        return None
    unit = next(unit for pattern, unit in _WINDOW_UNITS.items() if re.fullmatch(pattern, match[2] or "mob"))
    return formatting.format_quantity(int(match[1] or match[3]), unit)


def remove_window(name: str) -> str:
    """Return the space-separated words of `name`, without those of its window."""
    return _WINDOW.sub("", " ".join(split_words(name))).strip()


def filter_present(names: Iterable[str], header: set[str]) -> list[str]:
    """Return those of `names` that are in the normalised `header`. An empty header, for no file, has them all."""
    return [name for name in names if not header or normalize_name(name) in header]


def filter_absent(names: Iterable[str], header: set[str]) -> list[str]:
    return [name for name in names if not filter_present([name], header)]


def derive_identifier(name: str) -> str:
    """Return a name for a model or a horizon, from the name of its outcome column."""
    return re.sub(r"\W+", "_", name.lower())[:_MAX_IDENTIFIER_LENGTH].strip("_") or "model"
