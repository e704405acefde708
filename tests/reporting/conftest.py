"""One evaluated portfolio, which the tests of the pages share."""

import pytest

from tests.reporting.portfolio import write_portfolio


@pytest.fixture(scope="session")
def portfolio(tmp_path_factory):
    return write_portfolio(tmp_path_factory.mktemp("portfolio"))
