"""How does Gmail answer by IMAP? Labels are folders, and All Mail holds everything but the trash, drafts too."""

import asyncio
import base64
import re
import time
from collections import Counter
from collections.abc import Callable

from front import LATENCY_SECONDS, MISHAP_SHARE
from google_accounts import GoogleAccounts
from organisation import Copy, User

CONNECTIONS_MAX = 15
CAPABILITIES = "IMAP4rev1 UNSELECT IDLE NAMESPACE ID CHILDREN X-GM-EXT-1 UIDPLUS SASL-IR AUTH=XOAUTH2"
SCOPES = {"gmail.imap_admin", "https://mail.google.com/"}
# Each folder's attribute, and the organisation's folders that it shows. Names are in the user's language.
FOLDERS = {
    "INBOX": ("", ["inbox"]),
    "Projekte": ("", ["projects"]),
    "[Gmail]/Alle Nachrichten": (r"\All", ["inbox", "projects", "sent", "drafts"]),
    "[Gmail]/Entw&APw-rfe": (r"\Drafts", ["drafts"]),
    "[Gmail]/Gesendet": (r"\Sent", ["sent"]),
    "[Gmail]/Papierkorb": (r"\Trash", ["trash"]),
    "[Gmail]/Spam": (r"\Junk", []),
}
LABELS = {"inbox": r'"\\Inbox"', "projects": "Projekte", "sent": r'"\\Sent"', "drafts": r'"\\Draft"', "trash": ""}


class Rejection(Exception):
    """The rest of a tagged answer, from NO or BAD on."""


def contents(user: User, folder: str) -> list[tuple[int, Copy]]:
    """With their UIDs. A draft that is thrown away is gone."""
    attribute, shown = FOLDERS[folder]
    copies = [it for it in user.copies if it.folder in shown and not (it.folder == "trash" and it.mail.is_draft)]
    return sorted(((it.number if attribute == r"\All" else it.arrival, it) for it in copies), key=lambda pair: pair[0])


def in_set(text: str, last: int) -> Callable[[int], bool]:
    """A range has no direction, so `9:*` holds the last mail even if its UID is below 9."""
    if not re.fullmatch(r"([1-9]\d*|\*)([:,]([1-9]\d*|\*))*", text):
        raise Rejection("BAD Could not parse command")
    ranges = [[int(end) for end in part.split(":")] for part in text.replace("*", str(last)).split(",")]
    return lambda number: any(min(ends) <= number <= max(ends) for ends in ranges)


class GmailImap:
    def __init__(self, accounts: GoogleAccounts) -> None:
        self.accounts, self.front = accounts, accounts.front
        self.connections: Counter[User] = Counter()
        self.port = 0

    async def listen(self) -> None:
        self.listener = await asyncio.start_server(self.serve, "127.0.0.1", 0)
        self.port = self.listener.sockets[0].getsockname()[1]

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = Session(self, reader, writer)
        try:
            await session.converse()
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            if session.user:
                self.connections[session.user] -= 1
            writer.close()


class Session:
    def __init__(self, imap: GmailImap, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.imap, self.front, self.reader, self.writer = imap, imap.front, reader, writer
        self.user: User | None = None
        self.token = ""
        self.folder: str | None = None

    def say(self, line: str) -> None:
        self.write(f"{line}\r\n".encode())

    def write(self, data: bytes) -> None:
        if self.writer.is_closing():
            raise ConnectionError
        self.writer.write(data)

    async def hear(self) -> str:
        await self.writer.drain()
        # A client that is killed may leave half a line.
        if not (line := await self.reader.readline()).endswith(b"\n"):
            raise ConnectionError
        return line.decode().strip()

    async def converse(self) -> None:
        self.say("* OK Gimap ready")
        while True:
            tag, _, line = (await self.hear()).partition(" ")
            self.front.counts["imap_commands"] += 1
            await asyncio.sleep(LATENCY_SECONDS)
            if self.front.is_down or self.front.chance(MISHAP_SHARE):
                self.front.counts["dropped_connections"] += 1
                return self.writer.transport.abort()
            if self.user and not self.imap.accounts.tokens.find(self.token):
                self.front.counts["imap_sessions_expired"] += 1
                return self.say("* BYE Session expired, please login again.")
            try:
                await self.obey(line)
                self.say(f"{tag} OK Success")
            except Rejection as rejection:
                if str(rejection).startswith("BAD"):
                    self.front.bad_requests["IMAP " + re.sub(r"\d+", "N", line)[:80]] += 1
                self.say(f"{tag} {rejection}")
            if line.upper() == "LOGOUT":
                return

    async def obey(self, line: str) -> None:
        match line.upper().split(), self.user, self.folder:
            case ["CAPABILITY"], _, _:
                self.say(f"* CAPABILITY {CAPABILITIES}")
            case ["NOOP"], _, _:
                pass
            case ["LOGOUT"], _, _:
                self.say("* BYE LOGOUT Requested")
            case ["AUTHENTICATE", "XOAUTH2", *_], None, _:
                await self.authenticate(line.split()[2:])
            case ["LIST", '""', '"*"' | "*"], User(), _:
                self.say(r'* LIST (\HasChildren \Noselect) "/" "[Gmail]"')
                for name, (attribute, _) in FOLDERS.items():
                    self.say(rf'* LIST ({attribute} \HasNoChildren) "/" "{name}"'.replace("( ", "("))
            case ["EXAMINE", *_], User() as user, _:
                await self.examine(user, line.partition(" ")[2].strip('"'))
            case ["UID", "FETCH", uids, *items], User() as user, str() as folder:
                self.fetch(contents(user, folder), uids, " ".join(items).strip("()").split())
            case ["UID", "SEARCH", "UID", uids], User() as user, str() as folder:
                present = [uid for uid, _ in contents(user, folder)]
                is_asked = in_set(uids, max(present, default=0))
                self.say(" ".join(["* SEARCH", *map(str, filter(is_asked, present))]))
            case _:
                raise Rejection("BAD Unknown command")

    async def authenticate(self, initial: list[str]) -> None:
        if not initial:
            self.say("+ ")
        proof = base64.b64decode(initial[0] if initial else await self.hear()).decode()
        found = re.fullmatch("user=(.+)\x01auth=Bearer (.+)\x01\x01", proof)
        if not found:
            raise Rejection("BAD Invalid SASL argument")
        grant = self.imap.accounts.tokens.find(found[2])
        user = self.imap.accounts.user(found[1])
        if not (grant and user and user.is_licensed and grant.subject == user.address and grant.scopes & SCOPES):
            self.front.counts["imap_sign_ins_refused"] += 1
            self.say("+ " + base64.b64encode(b'{"status":"400","schemes":"Bearer"}').decode())
            await self.hear()
            raise Rejection("NO [AUTHENTICATIONFAILED] Invalid credentials (Failure)")
        if self.imap.connections[user] >= CONNECTIONS_MAX:
            self.front.over_limit["IMAP connections"] += 1
            raise Rejection("NO [ALERT] Too many simultaneous connections. (Failure)")
        self.imap.connections[user] += 1
        self.user, self.token = user, found[2]

    async def examine(self, user: User, folder: str) -> None:
        if folder not in FOLDERS:
            raise Rejection("NO [NONEXISTENT] Unknown Mailbox (Failure)")
        if user.number == 0:
            await self.front.progress_was_seen.wait()
        self.folder = folder
        following = 1 + len(user.copies if FOLDERS[folder][0] == r"\All" else user.changes)
        self.say(r"* FLAGS (\Answered \Flagged \Draft \Deleted \Seen)")
        self.say(f"* OK [UIDVALIDITY {list(FOLDERS).index(folder) + 1}] UIDs valid.")
        self.say(f"* {len(contents(user, folder))} EXISTS")
        self.say(f"* OK [UIDNEXT {following}] Predicted next UID.")

    def fetch(self, mails: list[tuple[int, Copy]], uids: str, items: list[str]) -> None:
        is_asked = in_set(uids, mails[-1][0] if mails else 0)
        for position, (uid, copy) in enumerate(mails, 1):
            if not is_asked(uid):
                continue
            if self.front.chance(MISHAP_SHARE):
                raise Rejection("NO Some messages could not be FETCHed (Failure)")
            parts = [f"UID {uid}".encode(), *(self.item(copy, item) for item in items if item != "UID")]
            self.write(b"* %d FETCH (%b)\r\n" % (position, b" ".join(parts)))

    def item(self, copy: Copy, name: str) -> bytes:
        match name:
            case "BODY.PEEK[]":
                self.front.served.add(copy.mail.marker)
                mime = copy.mime()
                return b"BODY[] {%d}\r\n%b" % (len(mime), mime)
            case "RFC822.SIZE":
                value = str(len(copy.mime()))
            case "INTERNALDATE":
                value = time.strftime('"%d-%b-%Y %H:%M:%S +0000"', time.gmtime(copy.mail.sent))
            case "FLAGS":
                value = r"(\Draft \Seen)" if copy.mail.is_draft else "()"
            case "X-GM-LABELS":
                value = f"({LABELS[copy.folder]})"
            case _:
                raise Rejection("BAD Could not parse command")
        return f"{name} {value}".encode()
