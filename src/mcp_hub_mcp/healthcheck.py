"""The container's health check, since the image has no curl. Exits with 0 if `/health` answers on this machine."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection

_TIMEOUT_SECONDS = 4


def _connection(port: int) -> HTTPConnection:
    if not os.environ.get("MCP_HUB_TLS_CERT_FILE"):
        return HTTPConnection("127.0.0.1", port, timeout=_TIMEOUT_SECONDS)
    # The certificate names the public host, not 127.0.0.1, so it cannot be checked here.
    context = ssl.create_default_context()
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return HTTPSConnection("127.0.0.1", port, timeout=_TIMEOUT_SECONDS, context=context)


def main() -> None:
    port = int(os.environ.get("PORT") or 10004)
    connection = _connection(port)
    try:
        connection.request("GET", "/health")
        status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        sys.exit(f"Nothing answers on port {port}: {error}")
    sys.exit(0 if status == 200 else 1)


if __name__ == "__main__":
    main()
