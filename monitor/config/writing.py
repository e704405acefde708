"""Formatting of values and paths for a generated config file."""

import json
import os
from pathlib import Path


def format_toml_value(value: object) -> str:
    """Format a string, a number, or a list or table of them. JSON's syntax is valid TOML, but for tables and DEL."""
    if isinstance(value, dict):
        items = (f"{format_toml_value(key)} = {format_toml_value(item)}" for key, item in value.items())
        return f"{{ {', '.join(items)} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def format_relative_path(path: Path, config_path: Path) -> str:
    """Format a path or pattern relative to the config's directory, so that the two can be moved together."""
    directory = config_path.absolute().parent.resolve()
    target = Path(os.path.abspath(path))  # noqa: PTH100
    return (Path(os.path.relpath(target, directory)) if target.drive == directory.drive else target).as_posix()
