#!/usr/bin/env python3
"""How many of a document's words does Annals find, when it is attached to a mail?

The words are those that pdftotext or LibreOffice gets, and both must be installed. It reads the documents in the
folders that are named, or with none has LibreOffice write a set of invented ones in each format.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
import unicodedata
from collections import Counter
from email.message import EmailMessage
from pathlib import Path

from program import Annals

TARGET = 0.98
TERMS_MAX = 1000
CSV = "csv:Text - txt - csv (StarCalc):9,34,76,1,,0,false,true,true,false,false,-1"
AS_TEXT = {
    **dict.fromkeys("doc docx docm dotx odt fodt rtf".split(), "txt:Text (encoded):UTF8"),
    **dict.fromkeys("xls xlsx xlsm xlsb ods fods".split(), CSV),
    **dict.fromkeys("ppt pptx pps ppsx odp fodp odg pdf".split(), "pdf"),
}
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
LETTERS_AND_DIGITS = ("Ll", "Lu", "Lo", "Nd")
ALPHABETS = [
    "abdefghiklmnoprstuvw",
    "aeiouklmnrstäöüéèçñøłš",
    "абвгдежзиклмнопрстуя",
    "αβγδεζηθικλμνοπρτυω",
    "אבגדהוזחטיכלמנסעפקרשת",
    "بتثجحخدرزسشصطعفقكلمنهوي",
    "".join(map(chr, range(0x4E00, 0x4F00))),
]
NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{path}:1.0"'
    for name, path in [(name, name) for name in ("office", "text", "table", "style", "presentation")]
    + [("draw", "drawing"), ("svg", "svg-compatible")]
)


def convert(file: Path, kind: str, out: Path) -> None:
    profile = f"-env:UserInstallation={(out.parent / 'profile').as_uri()}"
    command: list[str | Path] = ["timeout", "-s", "KILL", "60", "soffice", profile, "--headless", "--convert-to", kind]
    subprocess.run([*command, "--outdir", out, file], capture_output=True, check=False)


def reference_words(file: Path, work: Path) -> set[str]:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        if file.suffix.lower() != ".pdf":
            convert(file, AS_TEXT[file.suffix.lower()[1:]], Path(folder))
        text = ""
        for made in [file] if file.suffix.lower() == ".pdf" else sorted(Path(folder).iterdir()):
            if made.suffix.lower() == ".pdf":
                text += subprocess.run(["pdftotext", "-q", made, "-"], capture_output=True, check=False).stdout.decode()
            else:
                text += made.read_text(errors="replace")
    # pdftotext parts words that run different ways by an invisible mark alone. Accents are part of their word.
    text = unicodedata.normalize("NFC", re.sub("[\u202a-\u202c]", " ", text))
    text = "".join(letter for letter in text if unicodedata.category(letter) not in ("Mn", "Cf"))
    words = re.findall(f"[{UNSPACED}]|[^\\W_{UNSPACED}]+", text.lower())
    return {word for word in words if any(unicodedata.category(letter) in LETTERS_AND_DIGITS for letter in word)}


def write_set(folder: Path, seed: int) -> None:
    """A text, a workbook and a presentation in each alphabet."""
    chance = random.Random(seed)
    for number, alphabet in enumerate(ALPHABETS):

        def words(count: int, letters: str = alphabet) -> str:
            # Names and numbers stand among the words of any script.
            kinds = chance.choices([letters, ALPHABETS[0], "123456789"], [8, 1, 1], k=count)
            return " ".join("".join(chance.choices(kind, k=chance.randint(3, 9))) for kind in kinds)

        def lines(count: int, length: int) -> str:
            return "".join(f"<text:p>{words(length)}</text:p>" for _ in range(count))

        def box(top: int) -> str:
            place = f'svg:x="1cm" svg:y="{top}cm" svg:width="15cm" svg:height="4cm"'
            return f"<draw:frame {place}><draw:text-box>{lines(3, 4)}</draw:text-box></draw:frame>"

        def table(name: str, rows: int) -> str:
            def row() -> str:
                value = chance.randint(1, 10**9)
                cells = f'<table:table-cell office:value-type="string">{lines(1, 3)}</table:table-cell>'
                number = '<table:table-cell office:value-type="float"'
                cells += f'{number} office:value="{value}"><text:p>{value}</text:p></table:table-cell>'
                cells += f'{number} table:formula="of:={value}+1" office:value="{value + 1}"/>'
                return f"<table:table-row>{cells}</table:table-row>"

            columns = '<table:table-column table:number-columns-repeated="3"/>'
            return f'<table:table table:name="{name}">{columns}{"".join(row() for _ in range(rows))}</table:table>'

        note = f'<text:note text:note-class="footnote"><text:note-body>{lines(1, 6)}</text:note-body></text:note>'
        comment = f"<office:annotation>{lines(1, 5)}</office:annotation>"
        busy = f"<text:p>{words(3)} {note} {words(3)}{comment} {box(1)}</text:p>"
        text = lines(12, 40) + busy + table("T", 8) + lines(12, 40)
        slides = "".join(f"<draw:page>{box(1)}{box(7)}</draw:page>" for _ in range(8))
        for source, kind, body, formats in [
            ("fodt", "text", text, "doc docx odt rtf pdf"),
            ("fods", "spreadsheet", table("One", 60) + table("Two", 20), "xls xlsx ods"),
            ("fodp", "presentation", slides, "ppt pptx odp pdf"),
        ]:
            file = folder / f"{kind}-{number}.{source}"
            file.write_text(
                f'<?xml version="1.0" encoding="UTF-8"?><office:document {NAMESPACES} office:version="1.3" '
                'xmlns:of="urn:oasis:names:tc:opendocument:xmlns:of:1.2" '
                f'office:mimetype="application/vnd.oasis.opendocument.{kind}">'
                f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"
            )
            for each in formats.split():
                convert(file, each, folder)


def missing_words(annals: Annals, file: Path, words: set[str], work: Path) -> tuple[list[str], bool]:
    """Also says whether the mail is marked unsearchable."""
    mail = EmailMessage()
    mail["From"], mail["Date"] = "ada@example.com", "Sat, 14 Mar 2026 21:05:07 +0000"
    mail.add_attachment(file.read_bytes(), "application", "octet-stream", filename=f"_{file.suffix}")
    (work / "mail.eml").write_bytes(bytes(mail))
    is_marked = annals.run("import", work / "mail.eml").printed[0].get("unsearchable", 0) > 0
    missing, ordered = list[str](), sorted(words)
    for start in range(0, len(ordered), TERMS_MAX):
        (work / "terms").write_text("".join(f'"{word}"\n' for word in ordered[start : start + TERMS_MAX]))
        report = annals.run("count", "--terms", work / "terms").printed[0]["terms"]
        missing += [it["term"] for it in report if not it["hits"]]
    return missing, is_marked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="a file that keeps the other tools' words between runs")
    given = parser.parse_args()
    known = json.loads(given.cache.read_text()) if given.cache and given.cache.exists() else {}
    counts, found, total = Counter[tuple[str, str]](), 0, 0
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        if not given.folders:
            (work / "set").mkdir()
            write_set(work / "set", given.seed)
        files = sorted(file for folder in given.folders or [work / "set"] for file in folder.rglob("*"))
        for number, file in enumerate(file for file in files if file.suffix.lower()[1:] in AS_TEXT):
            if str(file) not in known:
                known[str(file)] = sorted(reference_words(file, work))
            if not (words := set(known[str(file)])):
                continue
            missing, is_marked = missing_words(Annals(given.annals, work / str(number)), file, words, work)
            share = 1 - len(missing) / len(words)
            counts[file.suffix.lower(), "read" if share >= TARGET else "marked" if is_marked else "missed"] += 1
            counts[file.suffix.lower(), "also marked"] += share >= TARGET and is_marked
            found, total = found + len(words) - len(missing), total + len(words)
            if share < TARGET:
                print(f"{file.name}: {share:.0%} of {len(words)}{', marked' * is_marked}; lacks", *missing[:8])
    if given.cache:
        given.cache.write_text(json.dumps(known))
    outcomes = ("read", "also marked", "marked", "missed")
    print(f"{'':6}", *(f"{outcome:>12}" for outcome in outcomes))
    for suffix in sorted({suffix for suffix, _ in counts}):
        print(f"{suffix:6}", *(f"{counts[suffix, outcome]:12}" for outcome in outcomes))
    print(f"{'all':6}", *(f"{sum(n for (_, it), n in counts.items() if it == outcome):12}" for outcome in outcomes))
    print(f"{found / total:.2%} of {total:,} words")


if __name__ == "__main__":
    main()
