"""The option --score, which names one column or the column of each class."""

import re

SCORE_HELP = "The model's score. For several classes' probabilities: LABEL=COLUMN,LABEL=COLUMN."


def parse_score_option(text: str | None) -> str | dict[str, str] | None:
    """Return the columns by label if `text` has the form LABEL=COLUMN,LABEL=COLUMN; otherwise `text`."""
    if text is None or not re.fullmatch(r"[^,=]+=[^,]+(,[^,=]+=[^,]+)+", text):
        return text
    return {label.strip(): column.strip() for label, _, column in (item.partition("=") for item in text.split(","))}
