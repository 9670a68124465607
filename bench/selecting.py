"""The targets for exact queries and for holds."""

import collections
import itertools
import json
import os
import re
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import served
from program import Annals

COUNTS = 20
HOLDS = 1_000
SAMPLE_MESSAGES = 50_000
BOOLEAN_MS_MAX = 100
PROXIMITY_MS_MAX = 500
HELD_IMPORT_RATIO_MAX = 1.1


def sample(chat: Path) -> list[dict[str, str]]:
    with chat.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in itertools.islice(lines, SAMPLE_MESSAGES)]


def words_by_rank(rows: list[dict[str, str]]) -> list[str]:
    """The commonest first, without those that the language takes for operators."""
    counts = collections.Counter(word for row in rows for word in re.findall("[a-z]{2,}", row["text"].lower()))
    return [word for word, _ in counts.most_common() if word not in ("and", "or", "not")]


def queries(words: list[str]) -> Iterator[tuple[str, str, int]]:
    """Each with its name and its limit in milliseconds."""
    rare = words[len(words) // 20 :]
    for kind, (one, two, three, four), letters in (("common", words[:4], 2), ("rare", rare[:4], 5)):
        boolean = f"({one} OR {two}) AND {three[:letters]}* NOT {four}"
        yield f"Count a Boolean query with a wildcard, {kind} words", boolean, BOOLEAN_MS_MAX
        yield f"Count a proximity query, {kind} words", f"{one} W/10 {two[:letters]}*", PROXIMITY_MS_MAX


def counting(annals: Annals, chat: Path) -> Iterator[tuple[str, float, int]]:
    """Each query's name, the slowest of its times after the first, and its limit. `annals` has imported `chat`."""
    with served.asking(annals.binary, annals.data, "reader") as ask:
        for name, query, limit in queries(words_by_rank(sample(chat))):
            times = []
            for _ in range(1 + COUNTS):
                began = time.perf_counter()
                found = ask("count", where=query)["messages"]
                times.append((time.perf_counter() - began) * 1000)
            print(f"{query}: {found:,} messages; first {times[0]:.1f} ms, median {statistics.median(times):.1f} ms")
            yield name, max(times[1:]), limit


def holds(rows: list[dict[str, str]]) -> Iterator[dict[str, object]]:
    """Selections of five kinds, in turn."""
    words = words_by_rank(rows)
    people, rooms = (sorted({row[column] for row in rows}) for column in ("author", "conversation"))
    for number in range(HOLDS):
        one, two = (words[(at * len(words)) // (2 * HOLDS + 2)] for at in (2 * number + 1, 2 * number + 2))
        person, room = people[number % len(people)], rooms[number % len(rooms)]
        kinds: list[dict[str, object]] = [
            {"people": [person]},
            {"involving": [person], "since": "2022-01-01"},
            {"conversations": [room], "matching": one},
            {"where": f"{one} OR {two}*"},
            {"where": f"{one} W/10 {two}"},
        ]
        yield kinds[number % len(kinds)]


def importing_under_holds(binary: Path, work: Path, chat: Path, repeats: int) -> tuple[float, float]:
    """Seconds to import `chat` under a thousand holds, and under none."""
    rows = sample(chat)
    free, held = Annals(binary, work / "free"), Annals(binary, work / "held")
    # A hold names people and conversations that the archive knows.
    firsts = {row[column]: row for column in ("author", "conversation") for row in reversed(rows)}
    known = work / "known.jsonl"
    known.write_text("".join(json.dumps(row | {"id": f"known {name}"}) + "\n" for name, row in firsts.items()))
    for annals in (free, held):
        annals.run("import", known, "--visibility", "open")
    with served.asking(binary, held.data, "admin") as ask:
        for number, selection in enumerate(holds(rows)):
            ask("operations/add_hold", {"name": f"hold-{number}", "reason": "benchmark", "selection": selection})

    def load(label: str, start: Annals) -> float:
        annals = Annals(binary, work / "loaded")
        shutil.copytree(start.data, annals.data)
        os.sync()
        seconds = annals.measure(label, "import", chat, "--visibility", "open").seconds
        shutil.rmtree(annals.data)
        return seconds

    times = [(load(f"import under {HOLDS:,} holds", held), load("import under none", free)) for _ in range(repeats)]
    return statistics.median(it[0] for it in times), statistics.median(it[1] for it in times)
