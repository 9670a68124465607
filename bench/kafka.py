#!/usr/bin/env python3
"""Measures an archive in Kafka: an import beside one on files and beside kcat, a new node, and failovers.

It takes the folder of a broker that `scripts/kafka-broker start` runs.
"""

import argparse
import itertools
import json
import os
import secrets
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import corpus
from program import Annals, size_of

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
NUMBERS = itertools.count()


def beside(other: Annals, name: str) -> Annals:
    node = Annals(other.binary, other.data.parent / name)
    (node.data / "keys").mkdir(parents=True)
    for file in ("annals.toml", "keys/master.key"):
        shutil.copy(other.data / file, node.data / file)
    return node


def found(binary: Path, data: Path, address: str) -> tuple[Annals, str]:
    node, name = Annals(binary, data), f"bench-{secrets.token_hex(4)}"
    node.run("init", "--kafka", address, "--archive", name)
    return node, name


def throughput(binary: Path, folder: Path, broker: Path, address: str, count: int) -> None:
    chat = folder / "chat.jsonl"
    corpus.write_chat(chat, count)
    print(f"{count} messages of {chat.stat().st_size / count:.0f} bytes")
    # An archive's own topic, so that the plain producer meets the same settings.
    _, plain = found(binary, folder / "plain", address)
    began = time.perf_counter()
    safely = ["-X", "acks=all", "-X", "enable.idempotence=true"]
    subprocess.run(["kcat", "-P", "-b", address, "-t", f"{plain}.log", *safely, "-l", chat], check=True)
    print(f"{'kcat':<34}{count / (time.perf_counter() - began):8.0f} a second")
    node, name = found(binary, folder / "first", address)
    for label, annals in (("import on files", Annals(binary, folder / "files")), ("import in Kafka", node)):
        print(f"{'':<34}{count / annals.import_all(label, chat, count).seconds:8.0f} a second")
    node.measure("status, with no server", "status")
    beside(node, "second").measure("a new node catches up", "search", "anything")
    for topic in ("log", "keys", "payloads"):
        segments = (broker / "data" / f"{name}.{topic}-0").glob("*.log")
        print(f"{topic:<34}{sum(file.stat().st_size for file in segments) / count:8.0f} bytes a message")
    print(f"{'a node':<34}{size_of(node.data) / count:8.0f} bytes a message")


class Server:
    def __init__(self, node: Annals, token: str) -> None:
        command: list[str | Path] = [node.binary, "--data", node.data, "--json", "serve", "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.process.stdout is not None
        self.node, self.token, self.url = node, token, json.loads(self.process.stdout.readline())["url"]

    def call(self, path: str, body: bytes | None = None) -> bytes:
        request = urllib.request.Request(self.url + path, body, {"Authorization": f"Bearer {self.token}"})
        with OPENER.open(request) as reply:
            return bytes(reply.read())

    def seconds_to_add(self) -> float:
        line = {"id": str(next(NUMBERS)), "conversation": "ops", "author": "Ada", "text": "hello"}
        began = time.perf_counter()
        self.call("/api/v1/messages", json.dumps(line | {"sent_at": "2026-03-14T21:05:07Z"}).encode())
        return time.perf_counter() - began


def failovers(binary: Path, folder: Path, address: str, rounds: int) -> None:
    first, _ = found(binary, folder / "a", address)
    token = first.run("token", "create", "bench", "--role", "admin").printed[0]["token"]
    servers: list[Server] = []

    def writer_first() -> None:
        servers[0].seconds_to_add()
        servers.sort(key=lambda server: b"\nannals_writer 1" not in server.call("/metrics"))

    try:
        servers.extend(Server(node, token) for node in (first, beside(first, "b"), beside(first, "c")))
        writer_first()
        for label, server in (("one write, at the writer", servers[0]), ("one write, forwarded", servers[1])):
            print(f"{label:<34}{statistics.median(server.seconds_to_add() for _ in range(100)) * 1000:8.0f} ms")
        for ending in (signal.SIGKILL, signal.SIGTERM):
            pauses = []
            for _ in range(rounds):
                writer_first()
                began = time.perf_counter()
                os.kill(servers[0].process.pid, ending)
                servers[0].process.wait()
                servers[1].seconds_to_add()
                pauses.append(f"{time.perf_counter() - began:.1f}")
                servers[0] = Server(servers[0].node, token)
            print(f"{ending.name} to the next write: {', '.join(pauses)} s")
    finally:
        for server in servers:
            server.process.kill()
            server.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("broker", type=Path)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/annals")
    parser.add_argument("--messages", type=int, default=300_000)
    parser.add_argument("--failovers", type=int, default=3)
    arguments = parser.parse_args()
    address = (arguments.broker / "address").read_text().strip()
    with tempfile.TemporaryDirectory() as folder:
        throughput(arguments.binary, Path(folder), arguments.broker, address, arguments.messages)
        failovers(arguments.binary, Path(folder), address, arguments.failovers)


if __name__ == "__main__":
    main()
