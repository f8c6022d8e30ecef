"""Who gets an answer from the server, and what a browser may do with it.

The token is the first part of every path. A cookie would also be sent to any other port of this machine.
"""

import re
from collections.abc import Iterable
from secrets import compare_digest
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

from werkzeug import Response

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
"""With any port, as an SSH tunnel may have another."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guarded(app: WSGIApplication, token: str) -> WSGIApplication:
    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        refusal = _refusal(environ, token)
        response = Response(refusal, 403) if refusal else Response.from_app(app, environ)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response(environ, start_response)

    return answer


def _refusal(environ: WSGIEnvironment, token: str) -> str | None:
    """It takes the token off the path."""
    host = environ.get("HTTP_HOST", "")
    if not _LOCAL_HOST.fullmatch(host):  # Another site's name may have been pointed at this machine.
        return "This page answers only at 127.0.0.1 or localhost."
    if environ.get("HTTP_ORIGIN", f"http://{host}") != f"http://{host}":
        return "This page takes no requests from other sites."
    if not compare_digest((shift_path_info(environ) or "").encode(), token.encode()):
        return "Open the whole address that `hastcw serve` printed. It is a new one at each start."
    return None
