"""Input limits and thresholds that several layers share. docs/data.md lists the input limits."""

MAX_FILE_BYTES = 100 * 2**30
MAX_WORKBOOK_BYTES = 500 * 2**20
MAX_LINE_BYTES = 2_000_000
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 5_000
MAX_FEATURES = 2_000
MAX_CATEGORIES = 10_000
MAX_PERIODS = 5_000
MAX_CLASSES = 100
MAX_GRADES = 200
MAX_MODEL_VERSIONS = 500
MAX_WINDOW_PERIODS = 400

# Up to this many distinct scores in a sample, every metric is exact.
MAX_EXACT_SCORES = 10_000_000

# A category or statistic of fewer rows could identify a person, so no output shows it.
MIN_DISCLOSED_ROWS = 10

# A period's outcomes are complete if at least this share of its rows is labelled.
COMPLETE_COVERAGE = 0.95

# A larger magnitude is treated as infinite, since exports often write infinity as the largest double.
MAX_FINITE_VALUE = 1e100
