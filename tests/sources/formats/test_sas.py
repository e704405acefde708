from datetime import date
from unittest.mock import Mock

import pyreadstat
import pytest

from monitor.sources.formats import sas
from tests.sources.support import EXPECTED_ROWS, FRAME, read_rows

DAY_FORMATS = ["DATE9.", "DATE11.", "MONYY7.", "YYMMN6.", "DDMMYY10.", "YYQ6.", "E8601DA10."]
SECOND_FORMATS = ["DATETIME20.", "DTDATE9.", "DTMONYY7.", "E8601DN10.", "NLDATM30."]


@pytest.mark.parametrize("options", [{}, {"row_compress": True}, {"is_64bit": False}])
def test_open_sas_several_chunks_returns_all_rows(tmp_path, monkeypatch, options):
    monkeypatch.setattr(sas, "_CHUNK_CELL_COUNT", 10)
    pyreadstat.write_sas7bdat(FRAME.rename(columns=str.upper), tmp_path / "data.sas7bdat", **options)
    assert read_rows(tmp_path / "data.sas7bdat") == EXPECTED_ROWS


@pytest.mark.parametrize("sas_format", [*DAY_FORMATS, *SECOND_FORMATS])
def test_open_sas_date_formats_and_long_ids_are_exact(tmp_path, sas_format):
    days = (date(2026, 3, 31) - date(1960, 1, 1)).days
    content = FRAME.assign(when=float(days * 86_400 if sas_format in SECOND_FORMATS else days), id=1234567890123456.0)
    pyreadstat.write_sas7bdat(content, tmp_path / "data.sas7bdat", variable_format={"when": sas_format})
    row = read_rows(tmp_path / "data.sas7bdat", period_column="when", frequency="day")[0]
    assert (row[0], row[-1]) == ("1234567890123456", "2026-03-31")


@pytest.mark.parametrize("sas_format", ["DATE9.", "DTDATE9."])
def test_open_sas_unused_date_out_of_range_is_read(tmp_path, sas_format):
    content = FRAME.assign(when=[2e9, 1e18, None])
    pyreadstat.write_sas7bdat(content, tmp_path / "data.sas7bdat", variable_format={"when": sas_format})
    assert read_rows(tmp_path / "data.sas7bdat") == EXPECTED_ROWS


def test_open_sas_scanned_rows_are_linear_in_the_row_count(tmp_path, monkeypatch):
    monkeypatch.setattr(sas, "_CHUNK_CELL_COUNT", 10)
    monkeypatch.setattr(sas, "_MAX_CHUNK_COUNT", 4)
    reader = Mock(wraps=pyreadstat.read_sas7bdat)
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", reader)
    pyreadstat.write_sas7bdat(FRAME.loc[FRAME.index.repeat(100)], tmp_path / "data.sas7bdat")
    assert read_rows(tmp_path / "data.sas7bdat") == [row for row in EXPECTED_ROWS for _ in range(100)]
    assert sum(call.kwargs.get("row_offset", 0) for call in reader.call_args_list) <= 2 * 300
