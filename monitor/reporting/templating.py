"""The Jinja environment. In HTML, every value is escaped."""

import contextlib
import functools
import json
import sys
from importlib import resources
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from monitor.core import formatting, periods
from monitor.reporting import palette
from monitor.schemas.status import ModelState
from monitor.version import VERSION

_TEMPLATE_PACKAGE = "monitor.templates"

# Each status has a symbol, so that it does not depend on colour alone.
STATUS_SYMBOLS = {
    "green": "●",
    "pending": "○",
    "amber": "▲",
    "red": "■",
    "noise": "◐",
    "noted": "○",
    "provisional": "○",
    "unknown": "○",
}
_STATUS_LABELS = {"noise": "Not significant", "noted": "Note"}


def format_status(status: str) -> str:
    return _STATUS_LABELS.get(status, status.title())


def strip_status(headline: str) -> str:
    """Return `headline` without the status that starts it, such as "Red: "."""
    return headline.partition(": ")[2]


def format_reason(state: ModelState) -> str:
    """Return the headline of `state` without its status, and with its period in words."""
    reason, period = strip_status(state.headline), state.headline_period
    return reason.replace(f"in {period}, ", f"in {periods.format_period(period)}, ", 1) if period else reason


def format_money(amount: str, currency: str | None) -> str:
    """Add `currency` to a formatted amount: a symbol before it, and a code or a word after it."""
    if not currency:
        return amount
    if currency[-1].isalpha():
        return f"{amount}\N{NO-BREAK SPACE}{currency}"
    return f"-{currency}{amount[1:]}" if amount.startswith("-") else f"{currency}{amount}"


_FILTERS = {
    "format_date": periods.format_date,
    "format_period": periods.format_period,
    "format_period_range": periods.format_period_range,
    "format_reason": format_reason,
    "format_money": format_money,
    "format_count": formatting.format_count,
    "format_decimal": formatting.format_decimal,
    "format_ratio": formatting.format_ratio,
    "format_percent": formatting.format_percent,
    "format_change": formatting.format_change,
    "format_number": formatting.format_number,
    "format_approximate": formatting.format_approximate,
    "format_p_value": formatting.format_p_value,
    "format_quantity": formatting.format_quantity,
    "format_list": formatting.format_list,
    "capitalize_first": formatting.capitalize_first,
    "format_status": format_status,
    "strip_status": strip_status,
    "to_json": functools.partial(json.dumps, ensure_ascii=False),
}


class _BytecodeCache(jinja2.FileSystemBytecodeCache):
    """Saves compiling the templates in every run. Like Python's own, it is skipped where it cannot be written."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with contextlib.suppress(OSError):
                super().dump_bytecode(bucket)


@functools.cache
def _get_environment() -> jinja2.Environment:
    # Jinja compares a template's source with the cached one, but not the options or its own version.
    cache_pattern = f"%s.monitor-{VERSION}.jinja-{jinja2.__version__}.pyc"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_TEMPLATE_PACKAGE, "."),
        bytecode_cache=_BytecodeCache(str(resources.files(_TEMPLATE_PACKAGE) / "__pycache__"), cache_pattern),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= _FILTERS
    environment.globals |= {"STATUS_SYMBOLS": STATUS_SYMBOLS, "palette": palette}
    return environment


def render_template(template: str, /, **context: Any) -> str:
    return _get_environment().get_template(template).render(context)
