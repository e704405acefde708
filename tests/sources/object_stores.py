"""An S3-compatible server on loopback, and the environment that confines the clients to it."""

import os
import threading
from contextlib import contextmanager

import boto3
from moto.server import create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"


class QuietHandler(WSGIRequestHandler):
    def log(self, *arguments):
        pass


@contextmanager
def serve_application(application):
    """Yield the URL of a WSGI `application` on loopback."""
    server = make_server("127.0.0.1", 0, application, threaded=True, request_handler=QuietHandler)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


class S3Application:
    """moto's S3. It records `requests`, and denies those for which `is_denied` is true."""

    def __init__(self):
        self.requests, self.is_denied = [], lambda request: False
        self._application = create_backend_app("s3")

    def __call__(self, environ, start_response):
        self.requests.append(request := Request(environ, populate_request=False))
        if not self.is_denied(request):
            return self._application(environ, start_response)
        body = f"<Error><Code>AccessDenied</Code><Message>Denied for {ACCESS_KEY}</Message></Error>"
        return Response(body, 403)(environ, start_response)

    def list_downloads(self):
        return sorted(request.path for request in self.requests if request.method == "GET" and not request.args)


class S3Bucket:
    def __init__(self, name, endpoint):
        self.name, self.url = name, f"s3://{name}"
        self.client = boto3.Session().client("s3", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=name)

    def write_object(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=encode_content(key, content))


def encode_content(key, content):
    if isinstance(content, bytes):
        return content
    return content.to_parquet() if key.endswith(".parquet") else content.to_csv(index=False).encode()


def configure_s3_environment(monkeypatch, endpoint):
    """Give botocore and deltalake dummy credentials and `endpoint`, and no instance metadata or profile to consult."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        **dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT"), endpoint),
        **dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), "us-east-1"),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
