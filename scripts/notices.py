#!/usr/bin/env python3
"""Prints the licences and notices of everything that a release is built from."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

NOTICE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.(rs|py|sh|c|h)$)", re.IGNORECASE)
# In a crate's bundled C library, these are not compiled.
NOT_BUILT = {"contrib", "examples", "programs", "test", "tests"}
HEADING = """Annals is built with the works below. Where one offers a choice of licences, it is used under Apache-2.0 or,
failing that, MIT. A work that ships no text is under the standard text of its licence, which is among those that follow.
The names of months and weekdays are from the Unicode CLDR, copyright Unicode, Inc., under Unicode-3.0.
"""


@dataclass
class Work:
    name: str
    licence: str
    credit: str
    files: list[Path]


def cargo(*arguments: str) -> str:
    return subprocess.check_output([os.environ.get("CARGO", "cargo"), *arguments, "--locked"], text=True)


def crates(features: str) -> Iterator[Work]:
    tree = cargo("tree", "--edges=normal", "--prefix=none", "--format={p}", f"--features={features}")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = cargo("metadata", "--format-version=1", "--filter-platform=host-tuple", f"--features={features}")
    for package in json.loads(metadata)["packages"]:
        if package["source"] and (package["name"], f"v{package['version']}") in linked:
            root = Path(package["manifest_path"]).parent
            named = (path for path in root.rglob("*") if NOTICE.match(path.name) and path.is_file())
            files = sorted(path for path in named if NOT_BUILT.isdisjoint(path.relative_to(root).parts))
            credit = ", ".join(filter(None, [*package["authors"], package["repository"]]))
            yield Work(f"{package['name']} {package['version']}", package["license"], credit, files)


def conda_packages(prefix: Path) -> Iterator[Work]:
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        unpacked = Path(package["extracted_package_dir"])
        if not unpacked.is_dir():
            sys.exit(f"notices: {unpacked} is gone; remove {prefix} and run scripts/setup again")
        folders = [unpacked / "info/licenses", unpacked / "share/licenses"]
        files = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
        yield Work(f"{package['name']} {package['version']}", package["license"], "built by conda-forge", files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", default="kafka,embeddings")
    parser.add_argument("--libraries", type=Path, help="the conda prefix whose libraries are shipped too")
    options = parser.parse_args()
    works = [*crates(options.features), *(conda_packages(options.libraries) if options.libraries else [])]
    users: dict[str, set[str]] = defaultdict(set)
    print(HEADING)
    for work in works:
        print(f"{work.name} ({work.licence}): {work.credit}")
        for path in work.files:
            users[path.read_text(errors="replace").strip()].add(work.name)
    for text, names in users.items():
        print(f"\n{'=' * 80}\n{', '.join(sorted(names))}\n\n{text}")


if __name__ == "__main__":
    main()
