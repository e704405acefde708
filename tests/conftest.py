import gc

import pytest
from hypothesis import HealthCheck, settings

from tests.support import MailServer, Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keep the garbage collector from scanning the imported libraries again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def mail_server():
    server = MailServer().start()
    yield server
    server.stop()
