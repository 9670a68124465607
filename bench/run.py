#!/usr/bin/env python3
"""Measures Annals on invented input, or on yours. Linux only.

`targets` measures each speed target, with SQLite FTS5 and notmuch in the same run. `scale` times the work that
grows with the archive, once and with no peer. `others` times the remaining commands and the console's pages.
`mail` measures only the import of mail, with and without documents.
`selecting` measures only the targets for exact queries and holds.
`changes` measures only those for small changes, and for what a post waits. Run it at two sizes to see what grows.
`access` compares members' searches with an admin's.
`matters` tags and produces a matter of `--messages` mails, and then one of as much chat.
`large` imports a 5 GB mbox and a 1 GB Telegram export.
"""

import argparse
import itertools
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import access
import console
import corpus
import matters
from program import Annals, size_of
from targets import Targets, questions

POLICY = 'grace = "30 days"\n' + "".join(
    f'[[rule]]\nname = "rule-{number}"\n{scope}\nkeep_for = "{years} years"\ndelete_after = "{years} years"\n'
    for number, (scope, years) in enumerate(
        [("", 3), ('people = ["Person 1", "Person 2"]', 5), ('matching = ["invoice"]', 6)]
        + [(f'conversations = ["room-{room}"]', 1 + room) for room in range(9)]
    )
)


def scale(annals: Annals, chat: Path) -> None:
    with chat.open("rb") as lines:
        annals.import_all("import", chat, sum(1 for _ in lines))
    message = annals.measure("search", "search", questions(chat, 1)[0]).printed[0]["id"]
    annals.measure("verify, with every payload opened", "verify")
    annals.measure("replay --check, with no wiki", "replay", "--check")
    annals.measure("compile", "compile")
    annals.measure("purge one message", "purge", message, "--reason", "benchmark")


def others(annals: Annals, work: Path, chat: Path) -> None:
    annals.measure("import", "import", chat, "--visibility", "open")
    annals.measure("compile", "compile")
    words = questions(chat, 1)[0]
    message = annals.run("search", words).printed[0]["id"]
    annals.measure("show one message", "show", message)
    annals.measure("ask", "ask", words)
    annals.measure("prove one message", "prove", message)
    annals.measure("audit bundle", "audit", "bundle", "--out", work / "bundle")
    annals.measure("verify the bundle", "verify", work / "bundle")
    for label in ("first backup", "backup again"):
        annals.measure(label, "backup", "create", work / "backup", "--recovery-key", work / "recovery.key")
    annals.measure("key rotate-master", "key", "rotate-master", "--reason", "benchmark")
    (work / "policy.toml").write_text(POLICY)
    annals.run("policy", "set", work / "policy.toml")
    annals.run("hold", "add", "benchmark", "--person", "Person 3", "--reason", "benchmark")
    annals.measure("retention plan, 12 rules, a hold", "retention", "plan")
    annals.measure("import again", "import", chat, "--visibility", "open")
    console.measure(annals.binary, annals.data, words)


def forgetting(annals: Annals, chat: Path) -> None:
    annals.measure("import", "import", chat, "--visibility", "open")
    annals.measure("compile", "compile")
    replay = annals.measure("replay", "replay").seconds
    with chat.open("rb") as lines:
        rows = [json.loads(line) for line in itertools.islice(lines, 50_000)]
    counts = Counter(row["author"] for row in rows).most_common()
    authors = [author for author, _ in counts[len(counts) // 2 :]]
    passages = [" ".join(row["text"].split()[2:10]) for row in rows if len(row["text"].split()) > 12]
    for author, passage in zip(authors[:3], passages[::1000], strict=False):
        for label, *command in (
            ("redact eight words", "redact", "--passage", passage),
            ("erase a median author, with copies", "erase", "--person", author, "--with-copies"),
        ):
            seconds = annals.measure(label, *command, "--reason", "benchmark").seconds
            print(f"  1/{replay / seconds:.1f} of the replay; the target is under 1/10")


def large(binary: Path, work: Path) -> None:
    mbox, telegram = work / "large.mbox", work / "result.json"
    mails = corpus.write_until(mbox, 5 * 10**9, corpus.mails())
    Annals(binary, work / "mail").import_all(f"5 GB mbox, {mails} mails", mbox, mails)
    mbox.unlink()
    start = '{"name": "Invented", "type": "private_supergroup", "id": 1, "messages": [\n'
    messages = corpus.write_until(telegram, 10**9, corpus.telegram_messages(), start, "\n]}\n")
    Annals(binary, work / "telegram").import_all(f"1 GB result.json, {messages} messages", telegram, messages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    benchmarks = ("targets", "mail", "selecting", "changes", "forgetting", "access", "scale", "others", "large")
    parser.add_argument("benchmark", choices=(*benchmarks, "matters"))
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--mails", type=int, default=20_000, help="0 leaves mail out, and needs no notmuch")
    parser.add_argument("--repeats", type=int, default=3, help="how many runs a median is taken of")
    parser.add_argument("--chat", type=Path, help="JSON Lines to use in place of the invented chat")
    parser.add_argument("--maildir", type=Path, help="to use in place of the invented mail")
    given = parser.parse_args()
    if given.benchmark in ("targets", "mail") and given.mails > 0 and not shutil.which("notmuch"):
        parser.error("install notmuch, or give --mails 0")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        annals = Annals(given.annals, work / "archive")
        if given.benchmark == "large":
            return large(given.annals, work)
        messages = 1 if given.benchmark == "mail" else given.messages
        chat = given.chat or corpus.write_chat(work / "chat.jsonl", messages)
        if given.benchmark == "access":
            return access.measure(annals, work, chat)
        if given.benchmark == "matters":
            matters.measure(annals, work, given.maildir or corpus.write_maildir(work / "maildir", messages))
            return matters.measure(Annals(given.annals, work / "chat"), work, chat)
        if given.benchmark == "scale":
            return scale(annals, chat)
        if given.benchmark == "forgetting":
            return forgetting(annals, chat)
        if given.benchmark == "others":
            return others(annals, work, chat)
        targets = Targets(annals, work, given.repeats)
        if given.benchmark == "selecting":
            annals.measure("import", "import", chat, "--visibility", "open")
            print(f"the index takes {size_of(annals.data / 'views/index') / 2**20:.1f} MiB")
            targets.selecting(chat)
            return targets.print()
        if given.benchmark == "changes":
            annals.measure("import", "import", chat, "--visibility", "open")
            annals.measure("compile", "compile")
            hits = (hit for words in questions(chat, 9) for hit in annals.run("search", words).printed[:3])
            found = list(dict.fromkeys(hit["id"] for hit in hits))
            targets.changing(chat, found, annals.measure("replay", "replay").seconds)
            targets.waiting(chat, found.pop())
            return targets.print()
        if given.benchmark == "targets":
            targets.chat(chat)
        if given.mails > 0:
            targets.mail(given.maildir or corpus.write_maildir(work / "maildir", given.mails), "mails", 1 / 30)
            # notmuch reads no attachment, so it does less.
            attached = corpus.write_maildir_with_documents(work / "attached", given.mails // 10)
            targets.mail(attached, "mails with documents", 1 / 2)
        targets.print()


if __name__ == "__main__":
    main()
