"""A running `annals serve` on loopback, and searches through it."""

import http.client
import json
import subprocess
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

Search = Callable[..., list[dict[str, Any]]]


def command(binary: Path, data: Path, *arguments: str | Path) -> dict[str, Any]:
    """For a command that prints one object."""
    return dict(json.loads(subprocess.check_output([binary, "--data", data, "--json", "--yes", *arguments])))


@contextmanager
def serving(binary: Path, data: Path) -> Iterator[Search]:
    """Gives a function that takes the parameters of GET /api/v1/search."""
    token = command(binary, data, "token", "create", "benchmark", "--role", "reader")["token"]
    arguments: list[str | Path] = [binary, "--data", data, "--json", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout is not None
            address = urllib.parse.urlsplit(json.loads(server.stdout.readline())["url"]).netloc
            with closing(http.client.HTTPConnection(address)) as connection:

                def search(**parameters: str) -> list[dict[str, Any]]:
                    path = f"/api/v1/search?{urllib.parse.urlencode(parameters)}"
                    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
                    reply = json.load(connection.getresponse())
                    if "results" not in reply:
                        raise SystemExit(f"a search failed: {reply}")
                    return list(reply["results"])

                yield search
        finally:
            server.terminate()
    command(binary, data, "token", "revoke", "benchmark")
