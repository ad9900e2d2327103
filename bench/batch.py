#!/usr/bin/env python3
"""Measures `rune batch` against a scripted model on loopback: its rate, and how time and memory grow.

Usage: bench/batch.py [path of rune]    (default: target/release/rune; needs GNU time)
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from scripted import model


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(rune: Path, items: int, jobs: int, delay: float) -> Cost:
    def answer(_: bytes) -> str:
        time.sleep(delay)
        return "ok"

    with model(answer) as origin, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = (json.dumps({"id": n, "text": "x" * 2000}) + "\n" for n in range(items))
        (folder / "items").write_text("".join(lines))
        env = {"PATH": os.environ["PATH"], "HOME": name, "RUNE_BASE_URL": f"{origin}/v1", "RUNE_MODEL": "scripted"}
        meter = ["time", "--format", "%U %S %M", "--output", "cost"]
        batch = ["batch", "items", "-p", "{{text}}", "--jobs", str(jobs), "--output", "results"]
        started = time.perf_counter()
        process = subprocess.run([*meter, str(rune), *batch], cwd=folder, env=env, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - started
        if process.returncode != 0 or (folder / "results").read_text().count("\n") != items:
            sys.exit(f"the batch failed:\n{process.stderr}")
        user, system, peak_kb = map(float, (folder / "cost").read_text().split())
        return Cost(seconds, user + system, peak_kb / 1024)


def main(rune: Path) -> None:
    items, jobs, delay = 2000, 50, 0.1
    cost = measure(rune, items, jobs, delay)
    print(f"{items} items, {jobs} jobs, a model of {delay * 1000:.0f} ms: {cost.seconds:.2f} s")
    print(f"  share of the ideal rate: {items / jobs * delay / cost.seconds:.0%} (target: 90% or more)")

    costs = [measure(rune, count, 32, 0) for count in (1000, 10_000)]
    for count, cost in zip((1000, 10_000), costs):
        print(f"{count} items, 32 jobs: {cost.seconds:.2f} s, CPU {cost.cpu_seconds:.2f} s, {cost.peak_mb:.1f} MB")
    seconds, cpu_seconds, peak_mb = (large / small for small, large in zip(*costs))
    print(f"  time grows {seconds:.1f} times, and CPU time {cpu_seconds:.1f} (target: 12 or less)")
    print(f"  memory grows {peak_mb:.2f} times (target: 1.3 or less)")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "target/release/rune").resolve())
