"""A member's search against an admin's, in a Slack workspace of 10,000 people and 5,000 conversations."""

import collections
import itertools
import json
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import served
from program import Annals
from targets import questions

PEOPLE = 10_000
KINDS = ["channels"] * 500 + ["groups"] * 2_500 + ["dms"] * 2_000
SEARCHES = 200
RATIO_MAX = 1.5
START = 1_609_459_200


def skew(count: int) -> list[float]:
    return list(itertools.accumulate(1 / (rank + 10) for rank in range(count)))


def memberships(chance: random.Random) -> list[list[int]]:
    """Of each conversation. Some people are in hundreds, and most in a few."""
    sizes, busy = {"channels": (20, 400), "groups": (3, 40), "dms": (2, 2)}, skew(PEOPLE)
    drawn = (chance.choices(range(PEOPLE), cum_weights=busy, k=chance.randint(*sizes[kind])) for kind in KINDS)
    return [sorted(set(people)) for people in drawn]


def write_lists(folder: Path, members: dict[int, list[int]], people: range) -> Path:
    folder.mkdir()
    users = [
        {"id": f"U{it}", "real_name": f"Person {it}", "updated": START, "profile": {"email": f"person{it}@example.com"}}
        for it in people
    ]
    (folder / "users.json").write_text(json.dumps(users))
    for kind in set(KINDS):
        rooms = [room for room in members if KINDS[room] == kind]
        listed = [
            {"id": f"C{it}", "name": f"C{it}", "is_archived": False, "members": [f"U{who}" for who in members[it]]}
            for it in rooms
        ]
        (folder / f"{kind}.json").write_text(json.dumps(listed))
    return folder


def write_day(folder: Path, room: int, day: str, messages: list[dict[str, str]]) -> None:
    (folder / f"C{room}").mkdir()
    (folder / f"C{room}" / f"{day}.json").write_text(json.dumps(messages))


def write_export(folder: Path, chat: Path, members: list[list[int]], chance: random.Random) -> Path:
    """With the texts of `chat`."""
    write_lists(folder, dict(enumerate(members)), range(PEOPLE))
    rooms, busy = chance.sample(range(len(KINDS)), len(KINDS)), skew(len(KINDS))
    said: dict[int, list[dict[str, str]]] = collections.defaultdict(list)
    with chat.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines):
            room = chance.choices(rooms, cum_weights=busy)[0]
            author, sent = f"U{chance.choice(members[room])}", f"{START + 150 * number}.000100"
            said[room].append({"type": "message", "user": author, "ts": sent, "text": json.loads(line)["text"]})
    for room, messages in said.items():
        write_day(folder, room, "2021-01-01", messages)
    return folder


def measure(annals: Annals, work: Path, chat: Path) -> None:
    chance = random.Random(1)
    members = memberships(chance)
    annals.measure("import", "import", write_export(work / "slack", chat, members, chance))
    admin = served.command(annals.binary, annals.data, "token", "create", "admin", "--role", "admin")["token"]
    queries = questions(chat, SEARCHES)
    with served.running(annals.binary, annals.data) as ask:

        def token_of(person: int) -> str:
            request = {"name": f"member-{person}", "role": "reader", "member": f"person{person}@example.com"}
            return str(ask(admin, "operations/create_token", request)["token"])

        def times(token_for: Callable[[int], str]) -> list[float]:
            taken = []
            for number, query in enumerate(queries):
                token, began = token_for(number), time.perf_counter()
                ask(token, "search", q=query)
                taken.append((time.perf_counter() - began) * 1000)
            return taken

        def after_a_change(token: str) -> str:
            """The busiest member joins a conversation, or leaves the one that they last joined."""
            number = next(changes)
            room = unjoined[number // 2]
            members[room] = sorted(set(members[room]) ^ {0})
            folder = write_lists(work / f"change-{number}", {room: members[room]}, range(1))
            if 0 in members[room]:
                # An export is dated by its newest message, and only a newer one can add a member.
                greeting = {"type": "message", "user": "U0", "ts": "1798718400.000100", "text": "Hello"}
                write_day(folder, room, "2026-12-31", [greeting])
            annals.run("import", folder)
            return token

        changes = itertools.count()
        unjoined = [room for room, kind in enumerate(KINDS) if kind == "groups" and 0 not in members[room]]
        busiest, others = token_of(0), [token_of(person) for person in chance.sample(range(1, PEOPLE), SEARCHES)]
        times(lambda _: admin)
        compare(
            times(lambda _: admin),
            {
                f"The member of the most conversations, {sum(0 in it for it in members):,}": times(lambda _: busiest),
                "A different member each time, for their first search": times(lambda number: others[number]),
            },
        )
        print("Straight after a change of membership:")
        compare(times(lambda _: after_a_change(admin)), {"Its member": times(lambda _: after_a_change(busiest))})


def compare(admins: list[float], members: dict[str, list[float]]) -> None:
    limit = statistics.quantiles(admins, n=20)[-1]
    for name, taken in {"An admin, on record": admins, **members}.items():
        p95 = statistics.quantiles(taken, n=20)[-1]
        verdict = f"{p95 / limit:.2f} times, {'met' if p95 <= limit * RATIO_MAX else 'MISSED'}"
        print(f"{name:<54} median {statistics.median(taken):5.1f} ms, p95 {p95:5.1f} ms: {verdict}")
