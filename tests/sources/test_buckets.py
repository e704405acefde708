"""The clients of Google Cloud Storage and Azure, on loopback. `test_objects.py` tests the shared logic on S3."""

import json
import os
from contextlib import closing

import fsspec
import pytest
import requests
from gcp_storage_emulator.server import create_server
from werkzeug import Request, Response

from monitor.errors import InputError
from monitor.sources.buckets import Bucket
from monitor.sources.patterns import PathPattern
from tests.sources.object_stores import serve_application
from tests.support import find_free_port

SIGNATURE = "dummy-signature"


def build_gcs_options(endpoint):
    return {"token": "anon", "endpoint_url": endpoint, "project": "test"}


def build_gcs_environment(endpoint):
    """Without these, gcsfs queries the metadata server for telemetry, and a gRPC service for the bucket's type."""
    return {
        "GCSFS_NO_TELEMETRY": "1",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "GCE_METADATA_HOST": endpoint.removeprefix("http://"),
        "FSSPEC_GS": json.dumps(build_gcs_options(endpoint)),
    }


@pytest.fixture
def gcs_endpoint(monkeypatch):
    port = find_free_port()
    endpoint = f"http://127.0.0.1:{port}"
    for name, value in build_gcs_environment(endpoint).items():
        monkeypatch.setenv(name, value)
    # fsspec reads its variables, and gcsfs chooses its class, only when they are first imported.
    monkeypatch.setitem(fsspec.config.conf, "gs", build_gcs_options(endpoint))
    import gcsfs

    assert gcsfs.GCSFileSystem is gcsfs.core.GCSFileSystem
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="lake"):
        yield endpoint


def test_bucket_on_gcs_lists_versions_and_downloads(gcs_endpoint, tmp_path):
    def upload_and_list(key, content):
        parameters = {"uploadType": "media", "name": key}
        requests.post(f"{gcs_endpoint}/upload/storage/v1/b/lake/o", content, params=parameters).raise_for_status()
        with closing(Bucket("gs://lake")) as bucket:
            return bucket.list_matches(PathPattern(("scores", "*", "*.csv")))

    assert upload_and_list("scores-old/2026-01/all.csv", b"other") == []
    (first,) = upload_and_list("scores/2026-01/all.csv", b"first")
    assert upload_and_list("scores/notes.txt", b"other") == [first]
    (second,) = upload_and_list("scores/2026-01/all.csv", b"again")
    assert (second.components, second.size) == (("scores", "2026-01", "all.csv"), 5)
    assert second.version != first.version
    with closing(Bucket("gs://lake")) as bucket:
        assert bucket.find_entry(("scores",)).is_directory
        bucket.download_object(second, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == b"again"
    with closing(Bucket("gs://absent")) as bucket, pytest.raises(InputError, match="cannot be listed"):
        bucket.list_directory(("scores",))


def test_run_command_denied_by_gcs_and_azure_fails_without_signature_or_traceback(project):
    urls = []

    @Request.application
    def deny_request(request):
        urls.append(request.url)
        return Response(f"Denied: {request.url}", 403)

    project.configure_model(test="gs://lake/test/*.csv")
    project.configure_model("credit", **project.settings["models"]["churn"] | {"test": "abfs://lake/test/*.csv"})
    with serve_application(deny_request) as endpoint:
        azure = {"AZURE_STORAGE_CONNECTION_STRING": f"BlobEndpoint={endpoint};SharedAccessSignature=sig={SIGNATURE}"}
        process = project.run_command("run", env=os.environ | build_gcs_environment(endpoint) | azure)
    output = process.stdout + process.stderr
    assert process.returncode == 1
    assert all(f"{scheme}://lake/test/*.csv: it cannot be listed" in output for scheme in ("gs", "abfs"))
    assert any(SIGNATURE in url for url in urls)
    assert SIGNATURE not in output
    assert "Unclosed" not in output
