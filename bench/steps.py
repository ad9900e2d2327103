#!/usr/bin/env python3
"""Shows how Rune's own time per step grows over a long run, on each wire format.

Usage: bench/steps.py RUNE [STEPS]

A scripted model on loopback reads one more file at each step. A step's cost is the CPU time that Rune uses
between two requests, so a busy machine changes it little. Exits 1 if a byte costs much more late than early.
"""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from scripted import Call, model

PROVIDERS = ("openai", "openai-responses", "anthropic", "gemini")
FILE_BYTES = 400
WINDOWS = 4
MOST_GROWTH = 1.5


class Sample(NamedTuple):
    """Running totals, as a request arrives."""

    cpu_ns: int
    sent_bytes: int


def cpu_ns(pid: int) -> int:
    """The time that the process's threads have spent running."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def measure(rune: Path, provider: str, steps: int, folder: str) -> list[Sample]:
    """Runs Rune until it stops at the limit on steps."""
    samples: list[Sample] = []
    started = threading.Event()

    def read_one_more(body: bytes) -> Call:
        started.wait()
        samples.append(Sample(cpu_ns(process.pid), len(body) + (samples[-1].sent_bytes if samples else 0)))
        return Call(f"call_{len(samples)}", "read_file", {"path": f"f{len(samples)}"})

    with model(read_one_more) as origin:
        flags = ["--provider", provider, "--base-url", f"{origin}/v1"]
        command = [str(rune), *flags, "--model", "m", "--max-steps", str(steps + 1), "--no-stdin", "-p", "go"]
        # The context is too large to fill, so that no compaction shortens the history.
        env = {"PATH": os.defpath, "HOME": folder, "RUNE_CONTEXT_WINDOW": "100000000"}
        process = subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL)
        started.set()
        process.wait()
    if len(samples) != steps + 1:
        sys.exit(f"{provider}: Rune exited {process.returncode} after {len(samples)} requests")
    return samples


def report(provider: str, samples: list[Sample]) -> bool:
    """Prints a row for each part of the run, and says whether a byte's cost held steady."""
    width = (len(samples) - 1) // WINDOWS
    costs = []
    for start in range(0, width * WINDOWS, width):
        first, last = samples[start], samples[start + width]
        time, size = (last.cpu_ns - first.cpu_ns) / width, (last.sent_bytes - first.sent_bytes) / width
        costs.append(time / size)
        print(f"{provider:17}{start + 1:5}-{start + width:<5}{size / 1e3:9.0f}{time / 1e6:9.2f}{costs[-1]:9.1f}")
    return costs[-1] <= MOST_GROWTH * min(costs)


def main() -> int:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    rune, steps = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) == 3 else 1000
    print(f"{'provider':17}{'steps':^11}{'kB/step':>9}{'ms/step':>9}{'ns/byte':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for step in range(1, steps + 2):
            Path(folder, f"f{step}").write_text(f"line {step:04}\n" * (FILE_BYTES // 10))
        steady = [report(provider, measure(rune, provider, steps, folder)) for provider in PROVIDERS]
    return 0 if all(steady) else 1


if __name__ == "__main__":
    sys.exit(main())
