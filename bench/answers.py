#!/usr/bin/env python3
"""How often does `annals ask`, with no model, cite the evidence, and how often does it say that there is no answer?

A question with no answer is one about the next conversation, with this conversation's speakers named in it.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from recall import Talk, locomo, qmsum


def speakers(talk: Talk) -> list[str]:
    return sorted({turn.author for turn in talk.turns})


def foreign_questions(talk: Talk, other: Talk) -> list[str]:
    names = dict(zip(speakers(other), speakers(talk), strict=True))
    pattern = re.compile("|".join(map(re.escape, names)))
    return [pattern.sub(lambda found: names[found[0]], question.text) for question in other.questions]


def measure(binary: Path, talk: Talk, foreign: list[str], step: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:

        def annals(*words: str) -> list[Any]:
            command = [str(binary), "--data", f"{folder}/archive", "--json", *words]
            printed = subprocess.run(command, capture_output=True, check=True).stdout
            return [json.loads(line) for line in printed.splitlines()]

        talk.write(Path(folder, "talk.jsonl"))
        annals("import", f"{folder}/talk.jsonl", "--visibility", "open")
        annals("compile")
        origins = {message["id"]: message["origin_id"] for message in annals("list")}
        for question in talk.questions[::step]:
            [answer] = annals("ask", question.text)
            cited = {origins[id] for id in answer["citations"]}
            counts.update(asked=1, given=answer["found"], right=bool(cited & question.evidence), cited=len(cited))
        for text in foreign[::step]:
            counts.update(foreign=1, declined=not annals("ask", text)[0]["found"])
    return counts


def report(title: str, counts: Counter[str]) -> None:
    asked, given = counts["asked"], max(counts["given"], 1)
    print(f"{title}: {asked} questions, {counts['given'] / asked:.0%} answered, {counts['right'] / asked:.0%} citing")
    print(f"  evidence ({counts['right'] / given:.0%} of answers, in {counts['cited'] / given:.1f} citations each)")
    if counts["foreign"]:
        print(f"  {counts['foreign']} with no answer, {counts['declined'] / counts['foreign']:.0%} declined")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--locomo", type=Path, help="locomo10.json, or a part of it with two conversations or more")
    parser.add_argument("--qmsum", type=Path, help="QMSum meetings as JSON Lines")
    parser.add_argument("--step", type=int, default=1, help="ask every Nth question")
    given = parser.parse_args()
    if given.locomo:
        talks = list(locomo(given.locomo))
        pairs = zip(talks, talks[1:] + talks[:1], strict=True)
        each = [measure(given.annals, talk, foreign_questions(talk, other), given.step) for talk, other in pairs]
        report("LoCoMo", sum(each, Counter()))
    if given.qmsum:
        report("QMSum", sum((measure(given.annals, talk, [], given.step) for talk in qmsum(given.qmsum)), Counter()))


if __name__ == "__main__":
    main()
