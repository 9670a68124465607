"""Tagging in a matter that has many tags already, and producing all of it."""

import random
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import served
from program import Annals

CUSTODIANS = 20
TAGGINGS = 200
PRIVILEGED = 1_000
TAG_MS_MAX = 20
PRODUCTION_SECONDS_MAX = 60
PRODUCTION_MIB_MAX = 500


def report(label: str, tag: Callable[[str], object], ids: list[str]) -> None:
    times = []
    for message in ids:
        began = time.perf_counter()
        tag(message)
        times.append((time.perf_counter() - began) * 1000)
    median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"{label:<36}{median:8.1f} ms, p95 {p95:.1f} ms, against {TAG_MS_MAX}", flush=True)


def measure(annals: Annals, work: Path, source: Path) -> None:
    """The matter is all of `source`. Its custodians are the busiest authors, and the domains that mail is from."""
    chance, case = random.Random(1), ("--matter", "case")
    annals.measure("import", "import", source, "--visibility", "open", "--source", "all")
    people = sorted(annals.run("people").printed, key=lambda it: -it["messages"])
    domains = {address[address.index("@") :] for it in people for address in it["addresses"] if "@" in address}
    names = [*sorted(domains)[:CUSTODIANS], *(it["id"] for it in people[:CUSTODIANS])] if domains else []
    terms = [word for name in names for word in ("--custodian", name)] + ["--source", "all", "--reason", "r"]
    annals.measure(f"open, with {len(names)} custodians", "matter", "create", "case", *terms)
    ids = [it["id"] for it in annals.run("list").printed]
    tagged = annals.measure("tag all", "tag", "add", "responsive", "--where", "is:anything", *case).printed[0]
    print(f"the matter has {tagged['changed']} tags")

    token = served.command(annals.binary, annals.data, "token", "create", "r", "--role", "reviewer", *case)["token"]
    with served.running(annals.binary, annals.data) as ask:

        def by_api(message: str) -> object:
            return ask(token, "operations/change_tag", {"tag": "hot", "selection": {"ids": [message]}})

        def by_command(message: str) -> object:
            return served.command(annals.binary, annals.data, "tag", "add", "warm", message, *case)

        report("tag one: a reviewer, by the API", by_api, chance.sample(ids, TAGGINGS))
        report("tag one: the command, with a server", by_command, chance.sample(ids, TAGGINGS))
    report("tag one: the command alone", by_command, chance.sample(ids, TAGGINGS))

    annals.measure("progress", "tag", "list", *case)
    annals.run("tag", "add", "privileged", *chance.sample(ids, PRIVILEGED), *case)
    masked = annals.measure("mask the copies", "matter", "mask", "--copies", *case).printed[0]["messages"]
    print(f"{PRIVILEGED} are privileged, and {len(masked)} repeat those")
    print(f"a production may take {PRODUCTION_SECONDS_MAX} s and {PRODUCTION_MIB_MAX} MiB")
    for label, more in (("produce", ()), ("produce with proofs", ("--proofs",))):
        out, production = work / label, ("--format", "dat", "--bates", "B", "--reason", "r")
        annals.measure(label, "export", *case, *production, *more, "--out", out)
        annals.measure("verify it", "export", "verify", out)
        shutil.rmtree(out)
    annals.measure("export of no matter", "export", "--everything", "--reason", "r", "--out", work / "all")
    shutil.rmtree(work / "all")
    annals.measure("close", "matter", "close", "case", "--reason", "r")
