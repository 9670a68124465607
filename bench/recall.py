#!/usr/bin/env python3
"""Measures how often search finds the evidence, with SQLite FTS5 beside it in the same run.

Each LoCoMo conversation and each QMSum meeting is imported into an archive of its own, and each question is sent
unchanged to the server. Neither data set is ours to ship.
"""

import argparse
import datetime as dt
import json
import re
import sqlite3
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import served

K = 10
FTS5, WORDS, MEANING = "SQLite FTS5", "Annals, no model", "Annals, with embeddings"
# Neither set gives a time for each turn.
TURN = dt.timedelta(seconds=10)


@dataclass
class Turn:
    id: str
    author: str
    sent_at: dt.datetime
    text: str


@dataclass
class Question:
    text: str
    evidence: set[str]


@dataclass
class Talk:
    turns: list[Turn]
    questions: list[Question]

    def write(self, path: Path) -> None:
        """As JSON Lines to import."""
        records = (
            {"id": t.id, "conversation": "talk", "author": t.author, "sent_at": f"{t.sent_at:%FT%TZ}", "text": t.text}
            for t in self.turns
        )
        path.write_text("".join(json.dumps(record) + "\n" for record in records))


@dataclass
class Benchmark:
    title: str
    talks: list[Talk]
    # Ranking's weights were chosen on this many of the first talks.
    chosen_on: int
    measure: Callable[[int, Question], float]
    target: Callable[[str, float], float]


def locomo(path: Path) -> Iterator[Talk]:
    for sample in json.loads(path.read_text(encoding="utf-8")):
        parts, turns = sample["conversation"], []
        for number in sorted(int(key[8:]) for key in parts if re.fullmatch(r"session_\d+", key)):
            began = dt.datetime.strptime(parts[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y")
            for place, turn in enumerate(parts[f"session_{number}"]):
                caption = f" [{turn['blip_caption']}]" if turn.get("blip_caption") else ""
                turns.append(Turn(turn["dia_id"], turn["speaker"], began + place * TURN, turn["text"] + caption))
        questions = []
        for item in sample["qa"]:
            cited = re.findall(r"D:?(\d+):(\d+)", " ".join(item["evidence"]))
            evidence = {f"D{int(sitting)}:{int(turn)}" for sitting, turn in cited} & {turn.id for turn in turns}
            if evidence and item["category"] <= 4:
                questions.append(Question(item["question"], evidence))
        yield Talk(turns, questions)


def qmsum(path: Path) -> Iterator[Talk]:
    for line in path.read_text(encoding="utf-8").splitlines():
        meeting, began = json.loads(line), dt.datetime(2005, 1, 3, 9)
        turns = [
            Turn(str(place), turn["speaker"], began + place * TURN, turn["content"])
            for place, turn in enumerate(meeting["meeting_transcripts"])
        ]
        questions = []
        for query in meeting["specific_query_list"]:
            spans = (range(int(first), int(last) + 1) for first, last in query["relevant_text_span"])
            questions.append(Question(query["query"], {str(place) for span in spans for place in span}))
        yield Talk(turns, questions)


def by_fts5(talk: Talk) -> list[list[str]]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create virtual table turns using fts5(id unindexed, text, tokenize='porter unicode61')")
        database.executemany("insert into turns values(?, ?)", ((t.id, f"{t.author}: {t.text}") for t in talk.turns))
        ranked = []
        for question in talk.questions:
            terms = " OR ".join(f'"{word}"' for word in sorted(set(re.findall(r"\w+", question.text.lower()))))
            rows = database.execute("select id from turns where turns match ? order by rank limit ?", (terms, K))
            ranked.append([row[0] for row in rows])
        return ranked


def by_annals(talk: Talk, binary: Path, model: Path | None) -> dict[str, list[list[str]]]:
    with tempfile.TemporaryDirectory() as folder:
        data, lines = Path(folder, "archive"), Path(folder, "talk.jsonl")
        talk.write(lines)
        served.command(binary, data, "import", lines, "--visibility", "open")
        ways = {WORDS: "true"}
        if model:
            (data / "annals.toml").write_text(f"[embeddings.local]\nfolder = {json.dumps(str(model.resolve()))}\n")
            served.command(binary, data, "embed")
            ways[MEANING] = "false"
        with served.serving(binary, data) as search:
            return {
                way: [
                    [hit["origin_id"] for hit in search(q=question.text, limit=str(K), words_only=words_only)]
                    for question in talk.questions
                ]
                for way, words_only in ways.items()
            }


def run(benchmark: Benchmark, binary: Path, model: Path | None) -> bool:
    """Says whether every target was met."""
    scores: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for number, talk in enumerate(benchmark.talks):
        for way, ranked in ({FTS5: by_fts5(talk)} | by_annals(talk, binary, model)).items():
            for question, found in zip(talk.questions, ranked, strict=True):
                score = 100 * benchmark.measure(len(question.evidence.intersection(found)), question)
                scores[way][number >= benchmark.chosen_on].append(score)
    chosen, rest = scores[FTS5]
    print(f"{benchmark.title:<26}{'all':>8}{'chosen on':>11}{'the rest':>10}{'target':>8}")
    print(f"{'  questions':<26}{len(chosen + rest):8}{len(chosen):11}{len(rest):10}")
    baseline, is_met = statistics.mean(chosen + rest), True
    for way, (chosen, rest) in scores.items():
        means = [statistics.mean(part or [float("nan")]) for part in (chosen + rest, chosen, rest)]
        target = benchmark.target(way, baseline)
        verdict = "" if way == FTS5 else f"{target:8.1f}  {'met' if means[0] >= target else 'MISSED'}"
        print(f"  {way:<24}{means[0]:8.1f}{means[1]:11.1f}{means[2]:10.1f}{verdict}", flush=True)
        is_met &= way == FTS5 or means[0] >= target
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--locomo", type=Path, help="locomo10.json, or a part of it")
    parser.add_argument("--qmsum", type=Path, help="a JSON Lines file of meetings")
    parser.add_argument("--model", type=Path, help="a folder with an embedding model, to measure with it too")
    arguments = parser.parse_args()
    benchmarks = []
    if arguments.locomo:
        benchmarks.append(
            Benchmark(
                "LoCoMo, recall@10",
                list(locomo(arguments.locomo)),
                chosen_on=3,
                measure=lambda hits, question: hits / len(question.evidence),
                target=lambda way, _: 83 if way == MEANING else 81,
            )
        )
    if arguments.qmsum:
        benchmarks.append(
            Benchmark(
                "QMSum, precision@10",
                list(qmsum(arguments.qmsum)),
                chosen_on=10,
                measure=lambda hits, _: hits / K,
                target=lambda _, baseline: 1.2 * baseline,
            )
        )
    if not benchmarks:
        parser.error("give --locomo, --qmsum or both")
    results = [run(benchmark, arguments.annals, arguments.model) for benchmark in benchmarks]
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
