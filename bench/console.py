"""Times the console's pages."""

import http.cookiejar
import json
import statistics
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import served

PAGES = ["", "wiki", "wiki/review", "retention/policy", "retention/bin", "retention/exports", "audit/trail"]
PAGES += ["audit/evidence", "audit/receipts", "audit/views", "admin/sources", "admin/tokens"]
DEFERRED = ["overview/activity", "overview/expiring", "retention/plan", "retention/holds", "retention/erasure"]
DEFERRED += ["admin/people", "wiki/lint"]


def measure(binary: Path, data: Path, words: str) -> None:
    message = served.command(binary, data, "search", words, "--limit", "1")["id"]
    article = served.command(binary, data, "wiki", "search", words, "--limit", "1")["page"]["path"]
    query = urllib.parse.urlencode({"q": words})
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    )
    arguments: list[str | Path] = [binary, "--data", data, "--json", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout is not None
            started = json.loads(server.stdout.readline())
            browser.open(f"{started['url']}/console/sign-in?{urllib.parse.urlsplit(started['console']).query}").read()

            def milliseconds(path: str) -> float:
                began = time.perf_counter()
                browser.open(f"{started['url']}/console/{path}".rstrip("/")).read()
                return (time.perf_counter() - began) * 1000

            chosen = [f"search?{query}", f"message?id={message}", f"wiki/search?{query}"]
            chosen.append("wiki?" + urllib.parse.urlencode({"page": article}))
            for path in [*PAGES, *chosen, *DEFERRED]:
                first, *later = [milliseconds(path) for _ in range(11)]
                body = f", its body {milliseconds(path + '?part=only'):.0f} ms" if path in DEFERRED else ""
                print(f"/{path:<40}{statistics.median(later):7.1f} ms, {first:.0f} ms at first{body}", flush=True)
        finally:
            server.terminate()
