#!/usr/bin/env python3
"""Measures Annals, with SQLite FTS5 beside it in the same run.

`chat` imports, searches, compiles, forgets and replays a large chat. `large` imports a 5 GB mbox and a 1 GB
Telegram export. Peak memory is the resident size, mapped files included.
"""

import argparse
import json
import os
import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import corpus

POLICY = 'grace = "30 days"\n' + "".join(
    f'[[rule]]\nname = "rule-{number}"\n{scope}\nkeep_for = "{years} years"\ndelete_after = "{years} years"\n'
    for number, (scope, years) in enumerate(
        [("", 3), ('people = ["Person 1", "Person 2"]', 5), ('matching = ["invoice"]', 6)]
        + [(f'conversations = ["room-{room}"]', 1 + room) for room in range(9)]
    )
)


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    printed: list[Any]


@dataclass
class Annals:
    binary: Path
    data: Path

    def run(self, *arguments: str | Path) -> Run:
        began = time.perf_counter()
        with subprocess.Popen(
            [self.binary, "--data", self.data, "--json", "--yes", *arguments], stdout=subprocess.PIPE
        ) as process:
            assert process.stdout is not None
            lines = process.stdout.readlines()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status != 0:
            raise SystemExit(f"annals {arguments[0]} failed")
        return Run(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, [json.loads(line) for line in lines]
        )

    def measure(self, label: str, *arguments: str | Path) -> Run:
        run = self.run(*arguments)
        print(
            f"{label:<34}{run.seconds:8.2f} s {run.cpu_seconds:8.2f} s of processor {run.peak_mib:6.0f} MiB", flush=True
        )
        return run

    def import_all(self, label: str, path: Path, records: int) -> Run:
        run = self.measure(label, "import", path)
        if run.printed[0]["added"] != records:
            raise SystemExit(f"only {run.printed[0]['added']} of {records} records were added")
        return run


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def load_fts5(folder: Path, chat: Path) -> float:
    """Durable, searchable and free of duplicates, as an import is."""
    folder.mkdir()
    database = sqlite3.connect(folder / "chat.db")
    database.execute("pragma synchronous = full")
    database.execute("pragma cache_size = -262144")
    database.execute("create table chat(id, conversation, author, sent_at, text, reply_to, unique(conversation, id))")
    database.execute("create index timeline on chat(conversation, sent_at)")
    database.execute("create virtual table terms using fts5(text, content='chat', tokenize='porter unicode61')")
    began = time.perf_counter()
    with database, chat.open(encoding="utf-8") as lines:
        columns = ("id", "conversation", "author", "sent_at", "text", "reply_to")
        database.executemany(
            "insert into chat values(?, ?, ?, ?, ?, ?)", (tuple(map(json.loads(line).get, columns)) for line in lines)
        )
        database.execute("insert into terms(terms) values('rebuild')")
    seconds = time.perf_counter() - began
    database.close()
    return seconds


def questions(chat: Path, count: int) -> list[str]:
    """Three words each, from messages near the start."""
    chooser = random.Random(4)
    with chat.open(encoding="utf-8") as lines:
        texts = (json.loads(line)["text"].split() for line, _ in zip(lines, range(20_000), strict=False))
        words = [[word for word in text if word.isalpha() and len(word) > 3] for text in texts]
    return [
        " ".join(chooser.sample(text, 3)) for text in chooser.sample([text for text in words if len(text) >= 3], count)
    ]


def chat_benchmark(binary: Path, work: Path, chat: Path) -> None:
    with chat.open("rb") as lines:
        count = sum(1 for _ in lines)
    annals = Annals(binary, work / "archive")
    # In a process of its own, since a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as peer:
        peer_seconds = peer.submit(load_fts5, work / "fts5", chat).result()
    print(f"{'SQLite FTS5 load':<34}{peer_seconds:8.2f} s, {size_of(work / 'fts5') / count:.0f} bytes a message")
    imported = annals.import_all("import", chat, count)
    print(
        f"  {imported.seconds / count * 1e6:.1f} microseconds a message, {peer_seconds / imported.seconds:.2f} times FTS5's rate"
    )
    sizes = {
        name: size_of(annals.data / name) / count for name in ("log", "payloads", "keys", "views/store", "views/index")
    }
    print(
        f"  {sum(sizes.values()):.0f} bytes a message:", ", ".join(f"{name} {size:.0f}" for name, size in sizes.items())
    )
    searches = [annals.run("search", question) for question in questions(chat, 40)]
    times = [search.seconds * 1000 for search in searches]
    print(
        f"{'search, from a cold process':<34}{statistics.median(times):8.0f} ms, {statistics.quantiles(times, n=20)[-1]:.0f} ms at p95"
    )
    for command in ("verify", "compile", "replay"):
        annals.measure(command, command)
    for command, search in zip(("forget", "purge"), searches, strict=False):
        annals.measure(f"{command} one message", command, search.printed[0]["id"], "--reason", "benchmark")
    (work / "policy.toml").write_text(POLICY)
    annals.run("policy", "set", work / "policy.toml")
    annals.run("hold", "add", "benchmark", "--person", "Person 3", "--reason", "benchmark")
    annals.measure("retention plan, 12 rules, a hold", "retention", "plan")
    annals.measure("import again", "import", chat)


def large_benchmark(binary: Path, work: Path) -> None:
    mbox, telegram = work / "large.mbox", work / "result.json"
    mails = corpus.write_until(mbox, 5 * 10**9, corpus.mails())
    Annals(binary, work / "mail").import_all(f"5 GB mbox, {mails} mails", mbox, mails)
    mbox.unlink()
    start = '{"name": "Invented", "type": "private_supergroup", "id": 1, "messages": [\n'
    messages = corpus.write_until(telegram, 10**9, corpus.telegram_messages(), start, "\n]}\n")
    Annals(binary, work / "telegram").import_all(f"1 GB result.json, {messages} messages", telegram, messages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=("chat", "large"))
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--input", type=Path, help="a JSON Lines chat to use in place of the invented one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if arguments.benchmark == "large":
            large_benchmark(arguments.annals, work)
            return
        if arguments.input is None:
            corpus.write_chat(work / "chat.jsonl", arguments.messages)
        chat_benchmark(arguments.annals, work, arguments.input or work / "chat.jsonl")


if __name__ == "__main__":
    main()
