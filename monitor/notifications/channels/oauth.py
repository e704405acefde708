"""Gets an access token with the OAuth 2.0 client credentials grant (RFC 6749, section 4.4)."""

import re

from monitor.config.channels import OAuthConfig
from monitor.errors import DeliveryError, import_extra
from monitor.notifications.channels.http import describe_request_error
from monitor.notifications.channels.secrets import read_secret

# The error codes of RFC 6749, section 5.2. Any other text from the endpoint is omitted, since it may quote the secret.
_ERROR_HINTS = {
    "invalid_client": "check client_id, and that the client secret is correct and has not expired",
    "invalid_grant": "check client_id and the client secret",
    "invalid_request": "check token_url and scope",
    "invalid_scope": "check scope",
    "unauthorized_client": "check client_id, and that the client may use the client credentials grant",
    "unsupported_grant_type": "check token_url",
}


def fetch_access_token(settings: OAuthConfig, timeout: float) -> str:
    """Return a new token. This grant has no refresh token: requesting another is how a token is refreshed."""
    client = import_extra("authlib.integrations.requests_client", "oauth")
    from requests import RequestException

    secret = read_secret(settings.client_secret_env)
    try:
        with client.OAuth2Session(settings.client_id, secret, scope=settings.scope) as session:
            response = session.fetch_token(
                settings.token_url, grant_type="client_credentials", timeout=timeout, allow_redirects=False
            )
        return str(response["access_token"])
    except client.OAuthError as error:
        code = str(error.error)
        problem = f"it answered {code}; {_ERROR_HINTS[code]}" if code in _ERROR_HINTS else "it refused the request"
        # Microsoft's own code distinguishes, for example, an expired secret from a wrong one.
        if microsoft_code := re.match(r"AADSTS\d+", str(error.description)):
            problem += f" ({microsoft_code[0]})"
    except RequestException as error:
        problem = describe_request_error(error)
    except (KeyError, ValueError):
        problem = "its response has no access token; check token_url"
    # Raised outside the handlers, so that the original error is not its context.
    raise DeliveryError(f"the OAuth token endpoint gave no token: {problem}")
