"""The tools that Annals is measured against: SQLite FTS5 for chat, and notmuch for mail."""

import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

COLUMNS = ("id", "conversation", "author", "sent_at", "text", "reply_to")


def connect(folder: Path) -> sqlite3.Connection:
    database = sqlite3.connect(folder / "chat.db")
    database.execute("pragma synchronous = full")
    database.execute("pragma cache_size = -262144")
    return database


def load_fts5(folder: Path, chat: Path) -> float:
    """Seconds until it is durable, searchable and free of duplicates, as an import is."""
    folder.mkdir()
    with closing(connect(folder)) as database:
        database.execute(f"create table chat({', '.join(COLUMNS)}, unique(conversation, id))")
        database.execute("create index timeline on chat(conversation, sent_at)")
        database.execute("create virtual table terms using fts5(text, content='chat', tokenize='porter unicode61')")
        os.sync()
        began = time.perf_counter()
        with database, chat.open(encoding="utf-8") as lines:
            rows = (tuple(map(json.loads(line).get, COLUMNS)) for line in lines)
            database.executemany("insert into chat values(?, ?, ?, ?, ?, ?)", rows)
            database.execute("insert into terms(terms) values('rebuild')")
        return time.perf_counter() - began


def search_fts5(folder: Path, queries: list[str]) -> list[float]:
    """Seconds for the best ten that hold any of each query's words."""
    seconds = []
    with closing(connect(folder)) as database:
        for query in queries:
            any_word, began = " OR ".join(f'"{word}"' for word in query.split()), time.perf_counter()
            database.execute("select text from terms where terms match ? order by rank limit 10", [any_word]).fetchall()
            seconds.append(time.perf_counter() - began)
    return seconds


def load_notmuch(folder: Path, maildir: Path) -> float:
    folder.mkdir()
    settings = folder / "settings"
    settings.write_text(f"[database]\npath={folder}\nmail_root={maildir.resolve()}\n")
    os.sync()
    began = time.perf_counter()
    subprocess.run(["notmuch", f"--config={settings}", "new", "--quiet"], check=True, capture_output=True)
    return time.perf_counter() - began
