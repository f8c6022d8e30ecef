"""The guard around a stand-in for the page. No request here leaves the process."""

import pytest
from werkzeug import Client, Request, Response

from hastcw.review.guard import guarded

HERE = "127.0.0.1:8123"


@pytest.fixture
def asked():
    """The paths that reach the page."""
    return []


@pytest.fixture
def client(asked):
    @Request.application
    def page(request):
        asked.append(request.path)
        return Response("private")

    return Client(guarded(page, "secret"))


@pytest.mark.parametrize("host", [HERE, "localhost:9000"])
def test_the_printed_address_reaches_the_page(client, asked, host):
    response = client.post("/secret/rows/1", headers={"Host": host, "Origin": f"http://{host}"})
    assert (response.text, asked) == ("private", ["/rows/1"])
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "unsafe" not in response.headers["Content-Security-Policy"]
    assert (response.headers["Cache-Control"], response.headers.get("Set-Cookie")) == ("no-store", None)


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        *((path, {}) for path in ["/", "/rows/1", "/secre/", "/secrets/", "/Secret/", "/sécret/", "/?token=secret"]),
        *(("/secret/", {"Host": host}) for host in ["other.invalid", "localhost.invalid", "127.0.0.1.invalid:8123"]),
        *(("/secret/", {"Origin": origin}) for origin in ["null", "http://other.invalid", "http://127.0.0.1:8124"]),
    ],
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_no_other_token_host_or_origin_does(client, asked, method, path, headers):
    response = client.open(path, method=method, headers={"Host": HERE} | headers)
    assert (response.status_code, asked) == (403, [])
    assert "secret" not in response.text
