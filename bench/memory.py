#!/usr/bin/env python3
"""What do notes and recommendations cost a server? Usage: memory.py ANNALS [NOTES], with three outcomes a note."""

import http.client
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

QUESTIONS = 10


def processor_ms(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) * 1000 / os.sysconf("SC_CLK_TCK")


def measure(address: str, token: str, pid: int, notes: int) -> None:
    connection = http.client.HTTPConnection(address)

    def operate(name: str, request: dict[str, object]) -> dict[str, object]:
        headers = {"Authorization": f"Bearer {token}"}
        connection.request("POST", f"/api/v1/operations/{name}", json.dumps(request), headers)
        reply = connection.getresponse()
        if reply.status != 200:
            sys.exit(reply.read().decode())
        return dict(json.load(reply))

    chance = random.Random(1)
    words = [f"word{number}" for number in range(2000)]
    began = processor_ms(pid)
    ids = []
    for _ in range(notes):
        text, tags = " ".join(chance.sample(words, 20)), chance.sample(words[:50], 3)
        ids.append(operate("remember", {"text": text, "tags": tags, "shared": True})["id"])
    for _ in range(3 * notes):
        succeeded, followed = chance.random() < 0.6, [chance.choice(ids)]
        operate("record_outcome", {"action": "tried it", "succeeded": succeeded, "notes": followed, "shared": True})
    written = processor_ms(pid)
    for _ in range(QUESTIONS):
        operate("recommend", {"topic": "word1 word700"})
    print(f"a write: {(written - began) / (4 * notes):.2f} ms of processor time")
    print(f"recommend: {(processor_ms(pid) - written) / QUESTIONS:.0f} ms of processor time")


def main() -> None:
    notes = int(sys.argv[2]) if len(sys.argv) > 2 else 500
    with tempfile.TemporaryDirectory() as folder:
        annals = [sys.argv[1], "--data", f"{folder}/data"]
        subprocess.run([*annals, "init"], check=True, capture_output=True)
        token = subprocess.check_output([*annals, "token", "create", "bench", "--role", "agent"], text=True).strip()
        serve = [*annals, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                assert server.stdout is not None
                address = server.stdout.readline().split("://")[1].split()[0].rstrip("/")
                measure(address, token, server.pid, notes)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
