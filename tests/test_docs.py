"""The manual's examples run, and it covers every command."""

import json
import re
import shutil
import tomllib

import pytest
import typer.main

from monitor.cli import app
from monitor.config import Config, validate_section
from tests.support import ROOT, run_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def parametrize_pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if find_code_blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    assert run_command("demo", directory).returncode == 0
    return directory


def test_demo_is_green_then_amber_then_red(demo):
    results = [json.loads(path.read_bytes()) for path in sorted(demo.glob("reports/churn/*/result.json"))]
    assert [result["status"] for result in results] == ["green"] * 6 + ["amber"] * 2 + ["red"] * 3 + ["pending"]
    assert results[10]["diagnosis"]["features"][0]["name"] == "support_calls"
    assert results[11]["outcomes"] == "pending"
    messages = [path.read_text(encoding="utf-8") for path in demo.glob("mail/*.eml")]
    assert len(messages) == 5
    # The early warning precedes June's outcomes, which turn it into a note.
    assert any("Subject: churn Amber since June 2026: support_calls has shifted" in message for message in messages)
    assert [note["subject"] for note in results[5]["notes"]] == ["support_calls"]


@parametrize_pages_with("python")
def test_python_examples_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "demo"))
    names = {}
    for block in find_code_blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


def merge_tables(base, changes):
    both = {
        key: merge_tables(base[key], changes[key])
        for key in base.keys() & changes.keys()
        if isinstance(base[key], dict)
    }
    return base | changes | both


@parametrize_pages_with("toml")
def test_config_examples_are_valid(page):
    model = {"score": "score", "outcome": "churn", "id": "id", "test": "test.csv", "periods": "*.csv"}
    for block in find_code_blocks(page, "toml"):
        settings = tomllib.loads(block)
        models = dict.fromkeys(("churn", *settings.get("models", ())), model)
        validate_section(Config, merge_tables({"models": models}, settings), page.name)


def test_commands_page_lists_every_command_and_option():
    manual = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        assert f"`monitor {name}" in manual
        for option in (option for parameter in command.params for option in parameter.opts if option.startswith("--")):
            assert option in manual, f"monitor {name} {option}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_lists_every_page_and_the_test_command_of_ci():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    (test_command,) = re.findall(r"^python3 .*pytest.*$", readme, re.MULTILINE)
    assert test_command in (ROOT / ".ci" / "run").read_text(encoding="utf-8")
