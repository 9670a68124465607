#!/usr/bin/env python3
"""Measures how often search finds the evidence, with SQLite FTS5 beside it in the same run.

Each LoCoMo conversation, each QMSum meeting and SARA's mail is imported into an archive of its own, and each question
is sent unchanged to the server. No data set is ours to ship.
"""

import argparse
import datetime as dt
import email
import email.policy
import json
import math
import re
import sqlite3
import statistics
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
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
    # Whether ranking's weights were chosen on it.
    is_chosen_on: bool
    # Of the evidence, where it is graded.
    grades: dict[str, int] = field(default_factory=dict)


@dataclass
class Talk:
    turns: list[Turn]
    questions: list[Question]

    def texts(self) -> list[tuple[str, str]]:
        """By id, for FTS5."""
        return [(turn.id, f"{turn.author}: {turn.text}") for turn in self.turns]

    def write(self, path: Path) -> None:
        """As JSON Lines to import."""
        records = (
            {"id": t.id, "conversation": "talk", "author": t.author, "sent_at": f"{t.sent_at:%FT%TZ}", "text": t.text}
            for t in self.turns
        )
        path.write_text("".join(json.dumps(record) + "\n" for record in records))

    def file(self, folder: Path) -> Path:
        self.write(folder / "talk.jsonl")
        return folder / "talk.jsonl"


@dataclass
class Mailbox:
    path: Path
    # The subject and body, by Message-ID.
    mails: dict[str, str]
    questions: list[Question]

    def texts(self) -> list[tuple[str, str]]:
        return list(self.mails.items())

    def file(self, _: Path) -> Path:
        return self.path


@dataclass
class Benchmark:
    title: str
    collections: list[Talk | Mailbox]
    measure: Callable[[list[str], Question], float]
    target: Callable[[str, float], float]


def recall(found: list[str], question: Question) -> float:
    return len(question.evidence.intersection(found)) / len(question.evidence)


def precision(found: list[str], question: Question) -> float:
    return len(question.evidence.intersection(found)) / K


def ndcg(found: list[str], question: Question) -> float:
    def gain(grades: list[int]) -> float:
        return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(grades[:K]))

    best = gain(sorted(question.grades.values(), reverse=True))
    return gain([question.grades.get(id, 0) for id in found]) / best if best else 0


def locomo(path: Path) -> Iterator[Talk]:
    for order, sample in enumerate(json.loads(path.read_text(encoding="utf-8"))):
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
                questions.append(Question(item["question"], evidence, order < 3))
        yield Talk(turns, questions)


def qmsum(path: Path) -> Iterator[Talk]:
    for order, line in enumerate(path.read_text(encoding="utf-8").splitlines()):
        meeting, began = json.loads(line), dt.datetime(2005, 1, 3, 9)
        turns = [
            Turn(str(place), turn["speaker"], began + place * TURN, turn["content"])
            for place, turn in enumerate(meeting["meeting_transcripts"])
        ]
        questions = []
        for query in meeting["specific_query_list"]:
            spans = (range(int(first), int(last) + 1) for first, last in query["relevant_text_span"])
            questions.append(Question(query["query"], {str(place) for span in spans for place in span}, order < 10))
        yield Talk(turns, questions)


def sara(folder: Path) -> Mailbox:
    ids, mails = {}, {}
    with zipfile.ZipFile(folder / "mails.zip") as packed:
        for name in packed.namelist():
            mail = email.message_from_bytes(packed.read(name), policy=email.policy.default)
            ids[Path(name).stem] = id = mail["Message-ID"].strip("<>")
            mails[id] = f"{mail['Subject']}\n{mail.get_content()}"
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    for query, _, stem, grade in map(str.split, (folder / "qrels.txt").read_text().splitlines()):
        if int(grade):
            grades[query][ids[stem]] = int(grade)
    queries = (line.split("\t") for line in (folder / "queries.tsv").read_text(encoding="utf-8").splitlines())
    # Three queries in a row are of one need. The weights were chosen on the even needs.
    questions = [Question(text, set(grades[id]), (int(id) - 1) // 3 % 2 == 0, grades[id]) for id, text in queries]
    return Mailbox(folder / "mails.zip", mails, questions)


def by_fts5(collection: Talk | Mailbox) -> list[list[str]]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create virtual table turns using fts5(id unindexed, text, tokenize='porter unicode61')")
        database.executemany("insert into turns values(?, ?)", collection.texts())
        ranked = []
        for question in collection.questions:
            terms = " OR ".join(f'"{word}"' for word in sorted(set(re.findall(r"\w+", question.text.lower()))))
            rows = database.execute("select id from turns where turns match ? order by rank limit ?", (terms, K))
            ranked.append([row[0] for row in rows])
        return ranked


def by_annals(collection: Talk | Mailbox, binary: Path, model: Path | None) -> dict[str, list[list[str]]]:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "archive")
        served.command(binary, data, "import", collection.file(Path(folder)), "--visibility", "open")
        ways = {WORDS: "true"}
        if model:
            (data / "annals.toml").write_text(f"[embeddings.local]\nfolder = {json.dumps(str(model.resolve()))}\n")
            served.command(binary, data, "embed")
            ways[MEANING] = "false"
        with served.serving(binary, data) as search:
            return {
                way: [
                    [hit["origin_id"] for hit in search(q=question.text, limit=str(K), words_only=words_only)]
                    for question in collection.questions
                ]
                for way, words_only in ways.items()
            }


def run(benchmark: Benchmark, binary: Path, model: Path | None) -> bool:
    """Says whether every target was met."""
    scores: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for collection in benchmark.collections:
        for way, ranked in ({FTS5: by_fts5(collection)} | by_annals(collection, binary, model)).items():
            for question, found in zip(collection.questions, ranked, strict=True):
                scores[way][not question.is_chosen_on].append(100 * benchmark.measure(found, question))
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
    parser.add_argument("--sara", type=Path, help="a folder with mails.zip, queries.tsv and qrels.txt")
    parser.add_argument("--model", type=Path, help="a folder with an embedding model, to measure with it too")
    arguments = parser.parse_args()
    benchmarks = []
    if arguments.locomo:
        benchmarks.append(
            Benchmark(
                "LoCoMo, recall@10",
                list(locomo(arguments.locomo)),
                measure=recall,
                target=lambda way, _: 83 if way == MEANING else 81,
            )
        )
    if arguments.qmsum:
        benchmarks.append(
            Benchmark(
                "QMSum, precision@10",
                list(qmsum(arguments.qmsum)),
                measure=precision,
                target=lambda _, baseline: 1.2 * baseline,
            )
        )
    if arguments.sara:
        benchmarks.append(
            Benchmark("SARA, nDCG@10", [sara(arguments.sara)], measure=ndcg, target=lambda _, baseline: 1.15 * baseline)
        )
    if not benchmarks:
        parser.error("give --locomo, --qmsum or --sara")
    results = [run(benchmark, arguments.annals, arguments.model) for benchmark in benchmarks]
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
