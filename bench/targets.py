"""The speed targets, each measured beside what it is held against."""

import itertools
import json
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import peers
import selecting
import served
import waits
from program import Annals, size_of

SEARCHES = 200
COLD_SEARCHES = 40
NEW_MESSAGES = 100


def p95(seconds: list[float]) -> float:
    return statistics.quantiles(seconds, n=20)[-1]


def questions(chat: Path, count: int) -> list[str]:
    """Three words each, from messages near the start."""
    chooser = random.Random(4)
    with chat.open(encoding="utf-8") as lines:
        texts = (json.loads(line)["text"].split() for line in itertools.islice(lines, 20_000))
        words = [[word for word in text if word.isalpha() and len(word) > 3] for text in texts]
    chosen = chooser.choices([text for text in words if len(text) >= 3], k=count)
    return [" ".join(chooser.sample(text, 3)) for text in chosen]


@dataclass
class Targets:
    annals: Annals
    work: Path
    repeats: int
    rows: list[str] = field(default_factory=list)

    def median(self, seconds: Callable[[int], float]) -> float:
        return statistics.median(seconds(turn) for turn in range(self.repeats))

    def compare(self, work: str, ours: float, unit: str, against: str, theirs: float, ratio_max: float) -> None:
        ratio = ours / theirs
        ratios = [f"1/{1 / it:.3g}" if ratio_max < 1 else f"{it:.3g}" for it in (ratio, ratio_max)]
        cells = [work, f"{ours:.4g} {unit}", f"{against}: {theirs:.4g} {unit}", *ratios]
        self.rows.append(f"| {' | '.join(cells)} | {'Yes' if ratio <= ratio_max else 'No'} |")

    def print(self) -> None:
        print("\n| Work | Annals | Against | Ratio | At most | Met |\n|---|--:|---|--:|--:|---|", *self.rows, sep="\n")

    def chat(self, chat: Path) -> None:
        with chat.open("rb") as lines:
            count = sum(1 for _ in lines)
        imported = self.importing(chat, count)
        found = self.searching(chat)
        self.selecting(chat)
        self.verifying()
        annals = self.annals
        replayed = self.median(lambda _: annals.measure("replay --check, with no wiki", "replay", "--check").seconds)
        self.compare("Replay store and index, and compare them", replayed, "s", "import", imported, 1)

        def compile_afresh(_: int) -> float:
            for folder in ("wiki", "views/wiki"):
                shutil.rmtree(annals.data / folder, ignore_errors=True)
            return annals.measure("compile", "compile").seconds

        self.compare("Full compile", self.median(compile_afresh), "s", "import", imported, 2)
        self.sizing(count)
        self.changing(chat, found, annals.measure("replay", "replay").seconds)
        self.waiting(chat, found.pop())
        command, peak = max(annals.peaks.items(), key=lambda it: it[1])
        self.compare(f"Peak memory, in `{command}`", peak, "MiB", "limit", 1024 if count <= 1_000_000 else 2048, 1)

    def importing(self, chat: Path, count: int) -> float:
        ours, theirs, fts5, data = [], [], self.work / "fts5", self.annals.data
        for _ in range(self.repeats):
            for folder in (fts5, data):
                shutil.rmtree(folder, ignore_errors=True)
            theirs.append(peers.load_fts5(fts5, chat))
            print(f"{'FTS5 load':<36}{theirs[-1]:8.2f} s", flush=True)
            ours.append(self.annals.import_all("import", chat, count).seconds)
        self.compare("Import chat", statistics.median(ours), "s", "FTS5", statistics.median(theirs), 1 / 2)
        return statistics.median(ours)

    def sizing(self, count: int) -> None:
        data = self.annals.data
        parts = ("log", "payloads", "keys", "views/store", "views/index", "views/wiki")
        print("bytes a message:", ", ".join(f"{part} {size_of(data / part) / count:.0f}" for part in parts))
        ours, theirs = size_of(data) - size_of(data / "wiki"), size_of(self.work / "fts5")
        self.compare("Disk for a message, after a compile", ours / count, "bytes", "FTS5 + 400", theirs / count + 400, 1)

    def searching(self, chat: Path) -> list[str]:
        """Gives the ids of some messages that were found."""
        queries = questions(chat, SEARCHES)
        cold = [self.annals.run("search", query) for query in queries[:COLD_SEARCHES]]
        self.compare("Search from a cold process, p95", p95([it.seconds for it in cold]) * 1000, "ms", "limit", 100, 1)
        ours = []
        with served.serving(self.annals.binary, self.annals.data) as search:
            for query in queries:
                began = time.perf_counter()
                search(q=query, limit="10")
                ours.append(time.perf_counter() - began)
        theirs = peers.search_fts5(self.work / "fts5", queries)
        print(f"median search: {statistics.median(ours) * 1000:.1f} ms, FTS5 {statistics.median(theirs) * 1000:.0f} ms")
        self.compare("Search through the server, p95", p95(ours) * 1000, "ms", "FTS5", p95(theirs) * 1000, 1 / 50)
        return list(dict.fromkeys(hit["id"] for run in cold for hit in run.printed))

    def selecting(self, chat: Path) -> None:
        """After an import of `chat`."""
        for work, slowest, limit in selecting.counting(self.annals, chat):
            self.compare(f"{work}, slowest of {selecting.COUNTS}", slowest, "ms", "limit", limit, 1)
        held, free = selecting.importing_under_holds(self.annals.binary, self.work, chat, self.repeats)
        work = f"Import chat under {selecting.HOLDS:,} holds"
        self.compare(work, held, "s", "under none", free, selecting.HELD_IMPORT_RATIO_MAX)

    def verifying(self) -> None:
        auditor = Annals(self.annals.binary, self.work / "audited")
        shutil.copytree(self.annals.data / "log", auditor.data / "log")
        only_hashes = [self.annals.binary.parent / "examples/only_hashes", auditor.data / "log"]
        floor = self.median(lambda _: float(subprocess.check_output(only_hashes)))
        ours = self.median(lambda _: auditor.measure("verify the log", "verify").seconds)
        self.compare("Verify the log", ours, "s", "its hashes and signatures", floor, 2)
        self.annals.measure("verify, with every payload opened", "verify")

    def changing(self, chat: Path, found: list[str], replayed: float) -> None:
        def compile_more(turn: int) -> float:
            with chat.open("rb") as whole:
                whole.seek(-min(chat.stat().st_size, 1 << 20), 2)
                last = [json.loads(line) for line in whole.readlines()[-NEW_MESSAGES:]]
            more = self.work / "more.jsonl"
            more.write_text("".join(json.dumps(row | {"id": f"{row['id']} again {turn}"}) + "\n" for row in last))
            self.annals.run("import", more, "--visibility", "open")
            return self.annals.measure(f"compile after {NEW_MESSAGES} new messages", "compile").seconds

        def take_one(command: str) -> float:
            return self.median(lambda _: self.annals.measure(command, command, found.pop(), "--reason", "test").seconds)

        with served.listening(self.annals.binary, self.annals.data):
            compile_more(self.repeats)
            beside = self.median(lambda turn: compile_more(self.repeats + 1 + turn))
        for work, seconds in (
            ("Forget one message, wiki included", take_one("forget")),
            ("Purge one message, wiki included", take_one("purge")),
            (f"Compile after {NEW_MESSAGES} new messages", self.median(compile_more)),
            ("The same, beside a server", beside),
        ):
            self.compare(work, seconds, "s", "full replay", replayed, 1 / 100)

    def waiting(self, chat: Path, message: str) -> None:
        for job, wait in waits.during_jobs(self.annals, self.work, chat, message):
            self.compare(f"Longest wait of a post or webhook during {job}", wait, "ms", "limit", 250, 1)

    def mail(self, maildir: Path, kind: str, target: float) -> None:
        count = sum(1 for file in maildir.rglob("*") if file.is_file())
        theirs = peers.load_notmuch(self.work / f"notmuch {kind}", maildir)

        def load(turn: int) -> float:
            annals = Annals(self.annals.binary, self.work / f"{kind} {turn}")
            return annals.import_all(f"import {kind}", maildir, count).seconds

        self.compare(f"Import a Maildir of {count:,} {kind}", self.median(load), "s", "notmuch", theirs, target)
