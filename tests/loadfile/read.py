"""Reads a production as a review tool would, with nothing of Annals, and prints its records as JSON.

It fails unless every path, size, hash and family in the load file is right, and every file is in it.
"""

import csv
import email
import email.policy
import hashlib
import json
import sys
from pathlib import Path

Record = dict[str, str]


def read(folder: Path) -> list[Record]:
    with (folder / "loadfile.dat").open(encoding="utf-8", newline="") as file:
        lines = file.read().split("\r\n")
    assert lines.pop() == "" and not any("\n" in line or "\r" in line for line in lines), "a record is one line"
    header, *rows = csv.reader(lines, delimiter="\x14", quotechar="\xfe", strict=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def check_files(folder: Path, records: list[Record]) -> None:
    named = set()
    for record in records:
        bates, link = record["FIRSTBATES"], record["LINK"]
        assert Path(record["OCRPATH"]).name == f"{bates}.txt"
        (folder / record["OCRPATH"]).read_text(encoding="utf-8")
        named |= {record["OCRPATH"], link} - {""}
        assert bool(link) == (record["TREATMENT"] in ("produced", "composed")), bates
        if link:
            native = (folder / link).read_bytes()
            assert Path(link).name == ".".join(filter(None, [bates, record["FILE_EXTEN"]]))
            found = [str(len(native)), hashlib.md5(native).hexdigest(), hashlib.sha256(native).hexdigest()]
            assert found == [record["FILE_SIZE"], record["MD5HASH"], record["SHA256HASH"]], bates
    paths = [path for top in ("NATIVES", "TEXT") for path in (folder / top).rglob("*") if path.is_file()]
    assert named == {path.relative_to(folder).as_posix() for path in paths}


def check_family(folder: Path, parent: Record, children: list[Record]) -> None:
    numbers = [record["FIRSTBATES"] for record in [parent, *children]]
    span = [numbers[0], numbers[-1]] if children else ["", ""]
    assert parent["PARENT_BATES"] == "" and parent["CHILD_BATES"] == "; ".join(numbers[1:]), numbers
    assert all([record["BEGATTACH"], record["ENDATTACH"]] == span for record in [parent, *children]), numbers
    if parent["FILE_EXTEN"] == "eml" and children:
        mail = email.message_from_bytes((folder / parent["LINK"]).read_bytes(), policy=email.policy.default)
        parts = [part.get_payload(decode=True) for part in mail.walk()]
        assert all((folder / child["LINK"]).read_bytes() in parts for child in children if child["LINK"]), numbers


def main() -> None:
    folder = Path(sys.argv[1])
    records = read(folder)
    numbers = [int(record["FIRSTBATES"][-8:]) for record in records]
    assert all(later == earlier + 1 for earlier, later in zip(numbers, numbers[1:], strict=False))
    check_files(folder, records)
    families: list[list[Record]] = []
    for record in records:
        if record["PARENT_BATES"]:
            assert record["PARENT_BATES"] == families[-1][0]["FIRSTBATES"]
            families[-1].append(record)
        else:
            families.append([record])
    for parent, *children in families:
        check_family(folder, parent, children)
    json.dump(records, sys.stdout)


if __name__ == "__main__":
    main()
