"""Describes failed HTTP requests. The messages of `requests` quote the URL, which may be a secret, so none is used."""

from http.client import responses


def describe_http_status(code: int) -> str:
    return f"it answered HTTP {code} {responses.get(code, '')}".rstrip()


def describe_request_error(error: BaseException) -> str:
    from requests import exceptions

    match error:
        case exceptions.SSLError():
            return "TLS failed or its certificate was not accepted; for a private CA, set REQUESTS_CA_BUNDLE"
        case exceptions.ProxyError():
            return "the proxy could not be reached, or refused the request"
        case exceptions.Timeout():
            return "it did not answer in time"
        case exceptions.HTTPError() if error.response is not None:
            return describe_http_status(error.response.status_code)
        case _:
            return "it could not be reached, or closed the connection"
