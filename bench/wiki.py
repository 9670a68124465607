#!/usr/bin/env python3
"""Compiles public samples with no model, and draws from the pages what docs/wiki.md reports on.

  wiki.py compile [CORPUS...]             import, compile and lint each
  wiki.py sample KIND --seed N CORPUS...  print 50 topics, decisions, commitments or answers, to be labelled
  wiki.py planted FILE --seed N           plant invented exchanges in real chat, and count those found

ANNALS_SAMPLES names the folder of samples.
"""

import argparse
import datetime as dt
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FILES = {
    "racket": "bench/preethac+slack-chats/racket.jsonl",
    "r": "email/MichaelChirico+r-mailing-list-archive/r-package-devel",
    "enron": "email/Edgar427+Team22introtoAI/enron.zip",
    "sara": "bench/JackMcKechnie+SARA/mails.zip",
}
IRC = "bench/jkkummerfeld+irc-disentanglement"
IRC_LOGS = {
    "meetings": "new-domains/ubuntu-meeting.*",
    "mediawiki": "new-domains/mediawiki.*",
    "rust": "new-domains/rust.*",
    "stripe": "new-domains/stripe.*",
    "ubuntu": "dev/*",
}
IRC_LINE = re.compile(r"(?:(\S+) (\d{4}-\d\d-\d\d) )?\[(\d\d:\d\d)(:\d\d)?\] <([^>]+)>\s(.*)")
CORPORA = [*FILES, *IRC_LOGS, "example"]
LISTS = {"decisions": "decisions/decisions*", "commitments": "commitments/commitments*", "answers": "questions/answered*"}
SAMPLE_SIZE = 50

Row = dict[str, str]


def samples() -> Path:
    return Path(os.environ["ANNALS_SAMPLES"])


def irc_rows(corpus: str) -> Iterator[Row]:
    for path in sorted((samples() / IRC).glob(f"{IRC_LOGS[corpus]}.ascii.txt")):
        for number, line in enumerate(path.read_text().splitlines()):
            if match := IRC_LINE.match(line):
                channel, date, minute, second, author, text = match.groups()
                yield {
                    "id": f"{path.name}:{number}",
                    "conversation": channel or corpus,
                    "author": author,
                    "sent_at": f"{date or path.name[:10]}T{minute}{second or ':00'}Z",
                    "text": text.strip(),
                }


def source_of(corpus: str) -> Path | list[Row]:
    if corpus in IRC_LOGS:
        return list(irc_rows(corpus))
    return samples() / FILES[corpus] if corpus in FILES else ROOT / "example/quillfern-slack"


class Archive:
    def __init__(self, args: argparse.Namespace, name: str) -> None:
        self.program, self.data = args.annals, args.work / name
        self.wiki = self.data / "wiki/main"

    def run(self, *words: str | Path) -> str:
        done = subprocess.run([self.program, "--data", self.data, *words], capture_output=True, text=True, check=False)
        if done.returncode not in (0, 3, 4):
            raise SystemExit(done.stderr)
        return done.stdout

    def fill(self, source: Path | list[Row]) -> None:
        shutil.rmtree(self.data, ignore_errors=True)
        path = source if isinstance(source, Path) else self.data.with_suffix(".jsonl")
        if isinstance(source, list):
            path.write_text("".join(json.dumps(row) + "\n" for row in source))
        self.run("import", path, "--visibility", "open")

    def items(self, kind: str) -> list[str]:
        """Each with the lines under it."""
        if kind == "topics":
            pages = [path.read_text() for path in sorted(self.wiki.glob("topics/*.md"))]
            return [page.split("\n")[2].removeprefix("title: ") for page in pages if page.startswith("---\ntype: topic")]
        text = "".join(path.read_text() for path in sorted(self.wiki.glob(LISTS[kind])))
        return re.findall(r"^- .*(?:\n  .*)*", re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", text), re.MULTILINE)


def compile_all(args: argparse.Namespace) -> None:
    for corpus in args.corpora or CORPORA:
        archive = Archive(args, corpus)
        archive.fill(source_of(corpus))
        print(f"== {corpus}\n{archive.run('compile')}{archive.run('lint').splitlines()[-1]}")


def sample(args: argparse.Namespace) -> None:
    items = [f"{corpus}: {item}" for corpus in args.corpora for item in Archive(args, corpus).items(args.kind)]
    for number, item in enumerate(random.Random(args.seed).sample(items, min(SAMPLE_SIZE, len(items))), 1):
        print(number, item)
    print(f"of {len(items)}")


def planted(args: argparse.Namespace) -> None:
    """Each exchange begins just after a random real message, among three people who wrote shortly before."""
    rows: list[Row] = [json.loads(line) for line in (samples() / FILES["racket"]).read_text().splitlines()]
    chance, real = random.Random(args.seed), len(rows)
    exchanges = [line.split(" | ") for line in args.file.read_text().splitlines() if not line.startswith("#")]
    for number, (_, *turns) in enumerate(exchanges):
        place = chance.randrange(500, real)
        speakers = chance.sample(sorted({row["author"] for row in rows[place - 500 : place]}), 3)
        time = dt.datetime.fromisoformat(rows[place]["sent_at"])
        for index, turn in enumerate(turns):
            time += dt.timedelta(seconds=chance.randrange(20, 180))
            speaker, text = turn.removeprefix("*").split(": ", 1)
            rows.append(
                rows[place]
                | {
                    "id": f"planted-{number}" if turn.startswith("*") else f"planted-{number}-{index}",
                    "author": speakers["ABC".index(speaker)],
                    "sent_at": time.isoformat(),
                    "text": text,
                }
            )
    archive = Archive(args, "planted")
    archive.fill(sorted(rows, key=lambda row: dt.datetime.fromisoformat(row["sent_at"])))
    archive.run("compile")
    ids = {row["origin_id"]: row["id"] for row in map(json.loads, archive.run("--json", "list").splitlines())}
    listed = {
        "decision": "\n".join(item.split("\n")[0] for item in archive.items("decisions")),
        "answer": "\n".join(re.findall(r"\*\*Answer:\*\* .*?, `m\d+`", "\n".join(archive.items("answers")))),
    }
    for kind, text in listed.items():
        wanted = {number: turns for number, (its_kind, *turns) in enumerate(exchanges) if its_kind == kind}
        missed = [turns for number, turns in wanted.items() if f", `{ids[f'planted-{number}']}`" not in text]
        print(f"{kind}s: {len(wanted) - len(missed)} of {len(wanted)} found")
        for turns in missed if args.misses else []:
            print("  missed:", " | ".join(turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--annals", type=Path, default=ROOT / "target/release/annals")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "annals-wikis")
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("compile")
    command.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(CORPORA))
    command.set_defaults(run=compile_all)
    command = commands.add_parser("sample")
    command.add_argument("kind", choices=["topics", *LISTS])
    command.add_argument("corpora", nargs="+", choices=CORPORA)
    command.add_argument("--seed", type=int, required=True)
    command.set_defaults(run=sample)
    command = commands.add_parser("planted")
    command.add_argument("file", type=Path)
    command.add_argument("--seed", type=int, required=True)
    command.add_argument("--misses", action="store_true", help="print what was not found")
    command.set_defaults(run=planted)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    args.run(args)


if __name__ == "__main__":
    main()
