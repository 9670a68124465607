"""A running `annals serve` on loopback, and requests to it."""

import functools
import http.client
import json
import subprocess
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

Search = Callable[..., list[dict[str, Any]]]
Ask = Callable[..., dict[str, Any]]


def command(binary: Path, data: Path, *arguments: str | Path) -> dict[str, Any]:
    """For a command that prints one object."""
    return dict(json.loads(subprocess.check_output([binary, "--data", data, "--json", "--yes", *arguments])))


@contextmanager
def listening(binary: Path, data: Path) -> Iterator[str]:
    """Gives the server's host and port."""
    arguments: list[str | Path] = [binary, "--data", data, "--json", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout is not None
            yield str(urllib.parse.urlsplit(json.loads(server.stdout.readline())["url"]).netloc)
        finally:
            server.terminate()


@contextmanager
def running(binary: Path, data: Path) -> Iterator[Ask]:
    """Gives a function that takes a token, a route after /api/v1, and either a body to post or parameters."""
    with listening(binary, data) as address, closing(http.client.HTTPConnection(address)) as connection:

        def ask(token: str, route: str, body: object = None, **parameters: str) -> dict[str, Any]:
            path = f"/api/v1/{route}?{urllib.parse.urlencode(parameters)}"
            method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, path, sent, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            reply = json.load(response)
            if response.status != 200:
                raise SystemExit(f"{route} failed: {reply}")
            return dict(reply)

        yield ask


@contextmanager
def asking(binary: Path, data: Path, role: str) -> Iterator[Ask]:
    """As `running`, with a token of this role already given."""
    token = command(binary, data, "token", "create", "benchmark", "--role", role)["token"]
    with running(binary, data) as ask:
        yield functools.partial(ask, token)
    command(binary, data, "token", "revoke", "benchmark")


@contextmanager
def serving(binary: Path, data: Path) -> Iterator[Search]:
    """Gives a function that takes the parameters of GET /api/v1/search."""
    with asking(binary, data, "reader") as ask:
        yield lambda **parameters: list(ask("search", **parameters)["results"])
