"""The settings that each stage of a run depends on. A change to one makes that stage's stored output stale.

The order within each tuple is part of the stored fingerprints, so a new setting is appended.
"""

# What a stored outcome means, and what the rest of a stored row means.
OUTCOME_MEANING = ("outcome", "task", "event")
ROW_MEANING = (*OUTCOME_MEANING, "score", "weight", "treated", "count", "predicted_label", "eligible", "version_column")

# fmt: off
READ_OUTCOMES = (
    "outcome", "id", "period_column", "task", "frequency", "event", "non_event", "outcomes_list", "date_order",
    "decimal", "sheet", "engine", "encoding",
)
READ_PERIODS = (
    "score", "outcome", "id", "period_column", "weight", "treated", "segments", "challengers", "task", "frequency",
    "event", "non_event", "outcomes_list", "date_order", "decimal", "sheet", "engine", "encoding", "count",
    "predicted_label", "eligible", "grade", "probability", "version_column", "horizons",
)
READ_BASELINE = (
    "score", "outcome", "id", "period_column", "weight", "treated", "fold", "features", "segments", "challengers",
    "task", "event", "non_event", "decimal", "sheet", "engine", "encoding", "count", "predicted_label", "eligible",
    "grade", "probability", "version_column", "horizons",
)
# fmt: on
MEASURE = ("higher_is", "cutoff", "beta", "depth", "predictors", "bins")
EVALUATE = ("checks", "campaign", "outcome_window", "event_name", "currency", "windows")
SOURCES = ("test", "train", "validation", "periods", "outcomes")
# Read in every run. No stored output depends on them.
OPERATIONAL = (*SOURCES, "schedule", "overdue_after", "outcomes_overdue_after", "owner", "description")
