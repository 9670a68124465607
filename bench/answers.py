#!/usr/bin/env python3
"""How often does `annals ask`, with no language model, give the answer first, and decline when there is none?

A file of questions is JSON Lines, with these fields:

  source    a corpus that wiki.py knows. ANNALS_SAMPLES names the folder of samples
  question
  evidence  the origin ids of the messages that answer it. Empty if none does
  answers   short strings, any of which gives the answer

In LoCoMo, a question with no answer is one about the next conversation, with this one's speakers named in it.
"""

import argparse
import json
import re
import statistics
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recall import Talk, locomo
from wiki import Archive, Row, source_of

# A message holds a copy of the evidence if it has the answer with so many of the same letters on each side.
COPY_LETTERS = 40

Json = dict[str, Any]


@dataclass
class Question:
    source: str
    question: str
    evidence: list[str]
    answers: list[str]


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    first_lengths: list[int] = field(default_factory=list)

    def add(self, outcome: str, answer: Json) -> None:
        self.counts[outcome] += 1
        if answer["found"]:
            self.first_lengths.append(len(first_text(answer)))

    def __str__(self) -> str:
        def share(part: str, *others: str) -> str:
            whole = sum(self.counts[name] for name in (part, *others))
            return f"{self.counts[part]:3} of {whole:3} ({self.counts[part] / max(whole, 1):4.0%})"

        lengths = self.first_lengths or [0]
        return (
            f"declined {share('declined', 'made up')}   first {share('first', 'wrong', 'refused')}   "
            f"answerable but declined {self.counts['refused']:3}   "
            f"characters in the first passage: median {statistics.median(lengths):.0f}, most {max(lengths)}"
        )


def printed(archive: Archive, *words: str) -> list[Json]:
    return [json.loads(line) for line in archive.run("--json", *words).splitlines()]


def prepared(args: argparse.Namespace, name: str, source: Path | list[Row]) -> Archive:
    archive = Archive(args, name)
    if not archive.data.exists():
        archive.fill(source)
    archive.run("compile")
    models = {"embeddings.local": args.embeddings, "reranker": args.reranker}
    tables = [f"[{table}]\nfolder = {json.dumps(str(path.resolve()))}\n" for table, path in models.items() if path]
    (archive.data / "annals.toml").write_text("".join(tables))
    if args.embeddings:
        archive.run("embed")
    return archive


def squeezed(text: str) -> str:
    return "".join(text.lower().split())


def letters(text: str) -> str:
    """Quoting and forwarding change the marks and the spacing."""
    return "".join(filter(str.isalnum, text.lower()))


def first_messages(answer: Json) -> list[Json]:
    return list(answer["passages"][0]["messages"]) if answer["passages"] else []


def first_text(answer: Json) -> str:
    return "\n".join(message["text"] for message in first_messages(answer))


def holds_copy(text: str, evidence: str, answer: str) -> bool:
    evidence, answer = letters(evidence), letters(answer)
    at = evidence.find(answer)
    return at >= 0 and evidence[max(at - COPY_LETTERS, 0) : at + len(answer) + COPY_LETTERS] in letters(text)


def outcome_of(question: Question, answer: Json, messages: dict[str, Json]) -> str:
    if not question.evidence:
        return "made up" if answer["found"] else "declined"
    if not answer["found"]:
        return "refused"
    given = [wanted for wanted in question.answers if squeezed(wanted) in squeezed(first_text(answer))]
    shown = [messages[message["id"]] for message in first_messages(answer)]
    evidence = [message for message in messages.values() if message["origin_id"] in question.evidence]
    is_sourced = any(
        one is other or holds_copy(one.get("text", ""), other.get("text", ""), wanted)
        for one in shown
        for other in evidence
        for wanted in given
    )
    return "first" if is_sourced else "wrong"


def measure_questions(args: argparse.Namespace) -> None:
    rows = [json.loads(line) for line in args.questions.read_text(encoding="utf-8").splitlines()]
    questions = [Question(row["source"], row["question"], row["evidence"], row["answers"]) for row in rows]
    total = Score()
    for source in sorted({question.source for question in questions}):
        archive, score = prepared(args, source, source_of(source)), Score()
        messages = {message["id"]: message for message in printed(archive, "list")}
        for question in (question for question in questions if question.source == source):
            [answer] = printed(archive, "ask", question.question)
            outcome = outcome_of(question, answer, messages)
            score.add(outcome, answer)
            total.add(outcome, answer)
            if args.misses and outcome not in ("first", "declined"):
                print(f"  {outcome}: {question.question}")
        print(f"{source:10}{score}", flush=True)
    print(f"{'all':10}{total}")


def foreign_questions(talk: Talk, other: Talk) -> list[str]:
    theirs, ours = (sorted({turn.author for turn in it.turns}) for it in (other, talk))
    names = dict(zip(theirs, ours, strict=True))
    pattern = re.compile("|".join(map(re.escape, names)))
    return [pattern.sub(lambda found: names[found[0]], question.text) for question in other.questions]


def measure_locomo(args: argparse.Namespace) -> None:
    talks, counts = list(locomo(args.locomo)), Counter[str]()
    for number, (talk, other) in enumerate(zip(talks, talks[1:] + talks[:1], strict=True)):
        talk.write(args.work / "talk.jsonl")
        archive = prepared(args, f"locomo-{number}", args.work / "talk.jsonl")
        origins = {message["id"]: message["origin_id"] for message in printed(archive, "list")}
        for question in talk.questions[:: args.step]:
            [answer] = printed(archive, "ask", question.text)
            cited = {origins[id] for id in answer["citations"]} & question.evidence
            first = {origins[message["id"]] for message in first_messages(answer)} & cited
            counts.update(asked=1, given=answer["found"], cited=bool(cited), first=bool(first))
        for text in foreign_questions(talk, other)[:: args.step]:
            counts.update(foreign=1, declined=not printed(archive, "ask", text)[0]["found"])
    print(
        f"LoCoMo: of {counts['asked']} questions, {counts['given']} answered, {counts['cited']} citing evidence, "
        f"{counts['first']} in the first passage; of {counts['foreign']} with no answer, {counts['declined']} declined"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", nargs="?", type=Path, help="a file of questions")
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--locomo", type=Path, help="locomo10.json, or a part of it with two conversations or more")
    parser.add_argument("--step", type=int, default=1, help="ask every Nth question of LoCoMo")
    parser.add_argument("--embeddings", type=Path, metavar="FOLDER", help="a local embedding model")
    parser.add_argument("--reranker", type=Path, metavar="FOLDER", help="a local cross-encoder")
    parser.add_argument("--work", type=Path, help="keep the archives here, and import none that is here already")
    parser.add_argument("--misses", action="store_true", help="print the questions that went wrong")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        args.work = args.work or Path(folder)
        args.work.mkdir(parents=True, exist_ok=True)
        if args.questions:
            measure_questions(args)
        if args.locomo:
            measure_locomo(args)


if __name__ == "__main__":
    main()
