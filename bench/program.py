"""Runs a program, and says what it cost."""

import json
import os
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SAMPLE_SECONDS = 0.02


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    """Mapped files aside. It is sampled, so a very short command reads low."""
    printed: list[Any]


def own_mib(process: int) -> float:
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon:")) / 1024


@dataclass
class Annals:
    binary: Path
    data: Path
    peaks: dict[str, float] = field(default_factory=dict)
    """In MiB, by command."""

    def run(self, *arguments: str | Path) -> Run:
        command: list[str | Path] = [self.binary, "--data", self.data, "--json", "--yes", *arguments]
        samples, ended, began = [0.0], threading.Event(), time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:

            def sample() -> None:
                while not ended.wait(SAMPLE_SECONDS):
                    samples.append(own_mib(process.pid))

            threading.Thread(target=sample, daemon=True).start()
            assert process.stdout is not None
            lines = process.stdout.readlines()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            ended.set()
        name = str(arguments[0])
        if status != 0:
            raise SystemExit(f"annals {name} failed")
        self.peaks[name] = max(self.peaks.get(name, 0), *samples)
        return Run(seconds, usage.ru_utime + usage.ru_stime, max(samples), [json.loads(line) for line in lines])

    def measure(self, label: str, *arguments: str | Path) -> Run:
        run = self.run(*arguments)
        cost = f"{run.seconds:8.2f} s {run.cpu_seconds:8.2f} s of processor {run.peak_mib:6.0f} MiB"
        print(f"{label:<36}{cost}", flush=True)
        return run

    def import_all(self, label: str, path: Path, records: int) -> Run:
        # What an earlier step left unwritten would be charged to this one's syncs.
        os.sync()
        run = self.measure(label, "import", path, "--visibility", "open")
        read = sum(run.printed[0][count] for count in ("added", "updated", "duplicate"))
        if read != records or run.printed[0]["added"] < records * 0.99:
            raise SystemExit(f"only {run.printed[0]['added']} of {records} records were added")
        return run


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
