"""Seeded, invented input for the benchmarks: words, authors and rooms are all Zipf-distributed.

The commonest words are English, so that stemming, stop words and the wiki's rules have their usual work.
"""

import base64
import datetime as dt
import email.policy
import email.utils
import io
import itertools
import json
import random
import zipfile
from collections.abc import Iterator
from pathlib import Path

START = dt.datetime(2021, 1, 1, tzinfo=dt.UTC)
FIVE_YEARS = dt.timedelta(days=5 * 365)
VOCABULARY = 60_000
AUTHORS = 2_000
ROOMS = 200
ENGLISH = """the to I a it you is and that of in for have with on but not be this if can do so what or are there we was
just how my like use it's an at will from when as would your don't no one think then get all about they know some
does using need want should which more any out up me work now I'm why has by only here also see way because something
could make try same other new did good thanks yes still time right file than them sure into running where really first
problem change version error maybe looks been these after works before going probably again fixed test team meeting
release customer server build update tomorrow today please check decided agreed review plan deployed report""".split()


class Talk:
    def __init__(self, seed: int) -> None:
        spelling = random.Random(0)
        syllables = [onset + vowel for onset in "bcdfghklmnprstvw" for vowel in "aeiou"]
        # As in real text, the commonest words are the shortest.
        ranks = range(len(ENGLISH), VOCABULARY)
        self.words = ENGLISH + ["".join(spelling.choices(syllables, k=min(len(str(rank)), 4))) for rank in ranks]
        self.skew = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
        self.author_skew, self.room_skew = self.skew[:AUTHORS], self.skew[:ROOMS]
        self.random = random.Random(seed)

    def text(self, words: int) -> str:
        return " ".join(self.random.choices(self.words, cum_weights=self.skew, k=words))

    def remark(self) -> str:
        lengths = [3 + int(self.random.expovariate(1 / 9)) for _ in range(self.random.choice((1, 1, 2, 3)))]
        return " ".join(self.text(words).capitalize() + self.random.choice("....?") for words in lengths)

    def author(self) -> int:
        return self.random.choices(range(AUTHORS), cum_weights=self.author_skew)[0]

    def room(self) -> int:
        return self.random.choices(range(ROOMS), cum_weights=self.room_skew)[0]


def write_chat(path: Path, count: int) -> Path:
    talk = Talk(1)
    latest: dict[int, int] = {}
    with path.open("w") as out:
        for number in range(count):
            room = talk.room()
            row = {
                "id": str(number),
                "conversation": f"room-{room}",
                "author": f"Person {talk.author()}",
                "sent_at": f"{START + FIVE_YEARS * (number / count):%Y-%m-%dT%H:%M:%SZ}",
                "text": talk.remark(),
            }
            if room in latest and talk.random.random() < 0.3:
                row["reply_to"] = str(latest[room])
            latest[room] = number
            out.write(json.dumps(row) + "\n")
    return path


def write_maildir(root: Path, count: int) -> Path:
    """Threads of four, in which each reply quotes the start of the mail before it."""
    talk = Talk(4)
    for folder in ("cur", "new", "tmp"):
        (root / folder).mkdir(parents=True)
    subject, lines = "", list[str]()
    for number in range(count):
        headers = f"From: Person {(author := talk.author())} <p{author}@example.com>\nTo: p{talk.author()}@example.com\n"
        if number % 4 == 0:
            subject, lines = talk.text(5), []
        else:
            headers += f"In-Reply-To: <{number - 1}@example.com>\nReferences: <{number - number % 4}@example.com>\n"
        lines = [talk.text(12) for _ in range(talk.random.randint(4, 40))] + [f"> {line}" for line in lines[:30]]
        sent = email.utils.format_datetime(START + dt.timedelta(hours=number))
        headers += f"Date: {sent}\nMessage-ID: <{number}@example.com>\nSubject: {'Re: ' if number % 4 else ''}{subject}\n"
        (root / "cur" / f"{number}.invented:2,S").write_text("\n".join([headers, *lines, ""]))
    return root


def word_file(lines: list[str]) -> bytes:
    schemas, packed = "http://schemas.openxmlformats.org", io.BytesIO()
    main = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    relation = f"{schemas}/officeDocument/2006/relationships/officeDocument"
    link = f'<Relationship Id="r" Type="{relation}" Target="word/document.xml"/>'
    links = f'<Relationships xmlns="{schemas}/package/2006/relationships">{link}</Relationships>'
    body = "".join(f"<w:p><w:r><w:t>{line}</w:t></w:r></w:p>" for line in lines)
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file:
        kinds = f'<Override PartName="/word/document.xml" ContentType="{main}"/>'
        file.writestr("[Content_Types].xml", f'<Types xmlns="{schemas}/package/2006/content-types">{kinds}</Types>')
        file.writestr("_rels/.rels", links)
        document = f'<w:document xmlns:w="{schemas}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>'
        file.writestr("word/document.xml", document)
    return packed.getvalue()


def pdf_file(lines: list[str]) -> bytes:
    pages = [tuple(lines[start : start + 50]) for start in range(0, len(lines), 50)]
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    objects.append("<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>")
    for page in pages:
        drawn = "BT /F 10 Tf 50 790 Td 14 TL " + "".join(f"({line}) Tj T* " for line in page) + "ET"
        parts = f"/MediaBox[0 0 595 842]/Contents {len(objects) + 2} 0 R/Resources<</Font<</F 3 0 R>>>>"
        objects += [f"<</Type/Page/Parent 2 0 R{parts}>>", f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream"]
    file, table = "%PDF-1.5\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{file}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(file)}\n%%EOF\n".encode()


def write_maildir_with_documents(root: Path, count: int) -> Path:
    """Each mail has three pages attached, in a Word file and a PDF by turns."""
    talk = Talk(5)
    for number, file in enumerate(sorted(write_maildir(root, count).glob("cur/*"))):
        mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
        lines = [talk.text(12) for _ in range(150)]
        name, content = ("report.pdf", pdf_file(lines)) if number % 2 else ("report.docx", word_file(lines))
        mail.set_content(mail.get_payload())
        mail.add_attachment(content, "application", "octet-stream", filename=name)
        file.write_bytes(bytes(mail))
    return root


def mails() -> Iterator[str]:
    """Each has about 2 KB of text. One in ten also has a 400 KB attachment, and one in 5,000 one of 25 MB."""
    talk = Talk(2)
    for number in itertools.count():
        sent = START + dt.timedelta(minutes=number)
        lines = "\n".join(talk.text(12) for _ in range(30))
        mail = (
            f"From sender {sent:%a %b %d %H:%M:%S %Y}\nFrom: p{talk.author()}@example.com\nTo: p{talk.author()}@example.com\n"
            f"Date: {email.utils.format_datetime(sent)}\nMessage-ID: <{number}@example.com>\nSubject: {talk.text(5)}\n"
            f"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=part\n\n--part\n\n{lines}\n"
        )
        if number % 10 == 0:
            data = base64.encodebytes(talk.random.randbytes(25_000_000 if number % 5000 == 0 else 400_000)).decode()
            mail += f"--part\nContent-Type: image/jpeg; name=photo.jpg\nContent-Transfer-Encoding: base64\n\n{data}"
        yield mail + "--part--\n\n"


def telegram_messages() -> Iterator[str]:
    talk = Talk(3)
    for number in itertools.count(1):
        sent, author, text = START + dt.timedelta(seconds=30 * number), talk.author(), talk.remark()
        message = {
            "id": number,
            "type": "message",
            "date": f"{sent:%Y-%m-%dT%H:%M:%S}",
            "date_unixtime": str(int(sent.timestamp())),
            "from": f"Person {author}",
            "from_id": f"user{author + 1}",
            "text": text,
            "text_entities": [{"type": "plain", "text": text}],
        }
        yield ("" if number == 1 else ",\n") + json.dumps(message)


def write_until(path: Path, size: int, pieces: Iterator[str], start: str = "", end: str = "") -> int:
    """Gives the number of pieces written."""
    count = 0
    with path.open("w") as out:
        written = out.write(start)
        while written < size:
            written += out.write(next(pieces))
            count += 1
        out.write(end)
    return count
