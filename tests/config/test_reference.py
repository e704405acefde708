"""The example config and the manual parameter cover every setting."""

import re

import pytest
from typer.main import get_command

from monitor import Monitor
from monitor.cli.app import app
from monitor.config import Config
from tests.support import ROOT

EXAMPLE = ROOT / "config" / "example.toml"
MANUAL = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
SCHEMA = Config.model_json_schema()
KEYS = {key for table in (SCHEMA, *SCHEMA["$defs"].values()) for key in table["properties"]}


def extract_keys(texts):
    return {key for text in texts for key in re.split(r"\W+", text)}


def test_example_config_is_valid():
    assert list(Monitor(EXAMPLE).config.models) == ["churn", "demand", "credit", "offer"]


def test_example_config_contains_every_key():
    assignments = re.findall(r"(?m)^(?:# )?(\w+ =|\[.*?\])", EXAMPLE.read_text(encoding="utf-8"))
    assert not KEYS - extract_keys(assignments)


def test_manual_documents_exactly_the_config_keys():
    settings = MANUAL.partition("## Top level")[2]
    row_keys = extract_keys(re.findall(r"(?m)^\| (`.*?`) \|", settings)) - {""}
    assert not KEYS - row_keys - extract_keys(re.findall(r"(?m)^#+ (`.*)", settings))
    assert not row_keys - KEYS


@pytest.mark.parametrize("name", ["init", "check"])
def test_manual_documents_every_command_option(name):
    options = {
        option for parameter in get_command(app).commands[name].params for option in parameter.opts if "--" in option
    }
    assert options
    assert not options - set(re.findall(r"--[\w-]+", MANUAL))
