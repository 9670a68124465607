"""How long do a post and a webhook wait while the server does its heaviest work?"""

import functools
import hashlib
import hmac
import http.client
import itertools
import json
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import served
from program import Annals

PAUSE_SECONDS = 0.01
SECRET = b"benchmark"
# Text needs no call to the service, and nothing listens at this address.
SOURCE = """
[sources.bench]
channel = "whatsapp"
business_account_id = "10"
phone_number_id = "20"
access_token = { file = "bench.secret" }
app_secret = { file = "bench.secret" }
verify_token = { file = "bench.secret" }
api_url = "http://127.0.0.1:9"
media_urls = ["http://127.0.0.1:9"]
"""

Request = tuple[str, str, dict[str, str]]


def post(token: str, key: str) -> Request:
    record = {"id": key, "conversation": "live", "author": "Poster", "sent_at": "2026-01-01T00:00:00Z", "text": "Hello"}
    return "/api/v1/messages", json.dumps(record), {"Authorization": f"Bearer {token}"}


def webhook(key: str) -> Request:
    sent = {"from": "15550100002", "id": key, "timestamp": str(int(time.time()))}
    value = {
        "metadata": {"display_phone_number": "15550100001", "phone_number_id": "20"},
        "messages": [sent | {"type": "text", "text": {"body": "Hello"}}],
    }
    entry = {"id": "10", "changes": [{"field": "messages", "value": value}]}
    body = json.dumps({"object": "whatsapp_business_account", "entry": [entry]})
    signature = hmac.new(SECRET, body.encode(), hashlib.sha256).hexdigest()
    return "/hooks/bench", body, {"X-Hub-Signature-256": f"sha256={signature}"}


def longest_wait(address: str, token: str, work: Callable[[], object]) -> float:
    """Posts and webhooks take turns for as long as `work` runs."""
    waits: list[float] = []
    ended, stem = threading.Event(), time.time_ns()

    def send() -> None:
        with closing(http.client.HTTPConnection(address)) as connection:
            for number in itertools.takewhile(lambda _: not ended.wait(PAUSE_SECONDS), itertools.count()):
                key = f"{stem}-{number}"
                path, body, headers = webhook(key) if number % 2 else post(token, key)
                began = time.perf_counter()
                connection.request("POST", path, body, headers)
                response = connection.getresponse()
                response.read()
                waits.append(time.perf_counter() - began if response.status == 200 else float("inf"))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        work()
    finally:
        ended.set()
        sender.join()
    return max(waits)


def during_jobs(annals: Annals, work: Path, chat: Path, message: str) -> Iterator[tuple[str, float]]:
    """After an import of `chat`, and a compile. Gives each job with the longest wait, in ms. It purges much."""
    with chat.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in itertools.islice(lines, 1000)]

    def commonest(field: str) -> str:
        values = [row[field] for row in rows]
        return str(max(set(values), key=values.count))

    (annals.data / "bench.secret").write_bytes(SECRET)
    with (annals.data / "annals.toml").open("a") as settings:
        settings.write(SOURCE)
    token = annals.run("token", "create", "poster", "--role", "admin").printed[0]["token"]
    reason = ("--reason", "benchmark")
    jobs: dict[str, tuple[str | Path, ...]] = {
        "a full compile": ("compile",),
        "a purge of one message": ("purge", message, *reason),
        "a replay": ("replay",),
        "a backup": ("backup", "create", work / "backup", "--recovery-key", work / "recovery.key"),
        "a rotation of the signing key": ("key", "rotate", *reason),
        "a rotation of the master key": ("key", "rotate-master", *reason),
        "an erasure of the busiest author": ("erase", "--person", commonest("author"), *reason),
        "a purge of the busiest conversation": ("purge", "--conversation", commonest("conversation"), *reason),
    }
    for folder in ("wiki", "views/wiki"):
        shutil.rmtree(annals.data / folder)
    with served.listening(annals.binary, annals.data) as address:
        for job, arguments in jobs.items():
            wait = longest_wait(address, token, functools.partial(annals.measure, job, *arguments))
            yield job, wait * 1000
