import duckdb
import pytest

from monitor.config import ModelConfig
from monitor.engines.duckdb import DuckDBEngine
from monitor.errors import InputError
from monitor.sources.files import FileSource
from monitor.sources.selection import read_source
from tests.sources.support import (
    CLEAN_CSV,
    EXPECTED_ROWS,
    HEADER,
    get_read_error,
    make_lines,
    read_rows,
    write_file,
    write_lines,
)


def count_rows(path):
    """Count rows without parsing a value, as for a list of ids."""
    model = ModelConfig(score="score", outcome="churn", id="id", test=(), periods=())
    with duckdb.connect() as connection:
        engine = DuckDBEngine(connection, path.parent)
        source = FileSource(path.name, path)
        return read_source(
            source, engine, model, lambda table: engine.fetch_rows(f"SELECT count(*) FROM {table.relation}")
        )


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
@pytest.mark.parametrize("row_count", [1, 10, 120])
@pytest.mark.parametrize("header", [HEADER, HEADER + ",channel", "score,id,churn,balance,plan"])
def test_reader_second_header_is_rejected(tmp_path, file_format, row_count, header):
    suffix = ",web" * header.endswith("channel")
    lines = [HEADER, *make_lines(row_count), header, *(line + suffix for line in make_lines(60, 500))]
    assert f" {row_count + 2}" in get_read_error(write_lines(tmp_path, lines, file_format)).redacted_message


@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_reader_repeated_header_in_text_columns_is_rejected(tmp_path, bom):
    path = write_file(tmp_path, f"id,plan\nA1,basic\n{bom}id,plan\nA2,basic\n")
    with pytest.raises(InputError, match="line 3: it is a second header"):
        count_rows(path)


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
@pytest.mark.parametrize("above", [["7,0.5,1,3.5,basic"], ["7,0.5"], ["7,,,,basic"], ["Ann,x,0.5,1", "Bob,y,0.2,0"]])
def test_reader_data_above_header_is_rejected(tmp_path, file_format, above):
    message = str(get_read_error(write_lines(tmp_path, [*above, HEADER, *make_lines(5)], file_format)))
    assert " 1: it holds data, but is above the header" in message


@pytest.mark.parametrize(
    "title", ["Rows:,5000", "2026", "Run,2026-03-31,by,Ann,v2", "Period,202603\nModel,7", "Rows,3,Events,1"]
)
def test_reader_title_with_numbers_is_skipped(tmp_path, title):
    assert read_rows(write_file(tmp_path, f"{title}\n{CLEAN_CSV}")) == EXPECTED_ROWS


def test_reader_unnamed_index_and_unexpected_names_finds_header(tmp_path):
    path = write_file(tmp_path, ",p,y\n0,0.5,1\n1,0.2,0\n2,0.1,0\n")
    assert "Its columns are p and y" in str(get_read_error(path))


def test_reader_unnamed_index_and_numbered_columns_finds_header(tmp_path):
    path = write_file(tmp_path, ",0,1,y\n0,0.5,0.5,1\n1,0.8,0.2,0\n2,0.9,0.1,0\n")
    assert read_rows(path, score="1", outcome="y", id=None) == [("0.5", 1), ("0.2", 0), ("0.1", 0)]


def test_reader_row_names_without_header_field_are_skipped(tmp_path):
    header, *lines = CLEAN_CSV.splitlines()
    lines = [f'"{index}",{line}' for index, line in enumerate(lines, 1)]
    assert read_rows(write_lines(tmp_path, ['"' + header.replace(",", '","') + '"', *lines])) == EXPECTED_ROWS
