"""The wildcards of a source's pattern, which are only * and ?."""


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def escape_brackets(pattern: str) -> str:
    """Return `pattern` for `glob` and `fnmatch`, which would otherwise read brackets as a character class."""
    return pattern.replace("[", "[[]")
