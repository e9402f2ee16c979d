"""Who is calling."""

import base64

from chalicelib.api.http import Request
from chalicelib.errors import Unauthorized
from chalicelib.keys.keys import Key, authenticate
from chalicelib.ports import Ports


def caller(ports: Ports, request: Request) -> Key:
    scheme, _, credentials = request.headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() == "bearer":
        return authenticate(ports, credentials.strip())
    if scheme.lower() == "basic":
        try:
            name, _, secret = base64.b64decode(credentials).decode().partition(":")
        except ValueError:
            raise Unauthorized("The Basic credentials are not Base64 of UTF-8 text.") from None
        return authenticate(ports, secret, name)
    raise Unauthorized(
        "This call needs a key: send Authorization: Bearer KEY, or Basic with the key's name and the key."
    )
