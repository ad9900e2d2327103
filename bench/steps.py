#!/usr/bin/env python3
"""Shows how Rune's own time per step grows over a long run, on each wire format.

Usage: bench/steps.py RUNE [STEPS]

A scripted model on loopback reads one more file at each step. A step's cost is the CPU time that Rune uses
between two requests, so a busy machine changes it little. Exits 1 if a byte costs much more late than early.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

PROVIDERS = ("openai", "openai-responses", "anthropic", "gemini")
FILE_BYTES = 400
WINDOWS = 4
MOST_GROWTH = 1.5


class Sample(NamedTuple):
    """Running totals, as a request arrives."""

    cpu_ns: int
    sent_bytes: int


def reply(provider: str, step: int) -> list[dict[str, Any]]:
    """The events of a reply that reads the step's file."""
    name, arguments, call_id = "read_file", {"path": f"f{step}"}, f"call_{step}"
    function = {"name": name, "arguments": json.dumps(arguments)}
    if provider == "openai":
        delta = {"tool_calls": [{"id": call_id, "function": function}]}
        return [{"choices": [{"delta": delta, "finish_reason": "tool_calls"}]}]
    if provider == "openai-responses":
        item = {"type": "function_call", "call_id": call_id, **function}
        return [{"type": "response.completed", "response": {"output": [item]}}]
    if provider == "anthropic":
        block = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        return [{"type": "message", "content": [block], "stop_reason": "tool_use"}]
    content = {"parts": [{"functionCall": {"name": name, "args": arguments}}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def cpu_ns(pid: int) -> int:
    """The time that the process's threads have spent running."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def measure(rune: Path, provider: str, steps: int, folder: str) -> list[Sample]:
    """Runs Rune until it stops at the limit on steps."""
    samples: list[Sample] = []

    class Model(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            size = len(self.rfile.read(int(self.headers["Content-Length"])))
            samples.append(Sample(cpu_ns(process.pid), size + (samples[-1].sent_bytes if samples else 0)))
            body = "".join(f"data: {json.dumps(event)}\n\n" for event in reply(provider, len(samples))).encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        flags = ["--provider", provider, "--base-url", f"http://127.0.0.1:{server.server_port}/v1"]
        command = [str(rune), *flags, "--model", "m", "--max-steps", str(steps + 1), "--no-stdin", "-p", "go"]
        # The context is too large to fill, so that no compaction shortens the history.
        env = {"PATH": os.defpath, "HOME": folder, "RUNE_CONTEXT_WINDOW": "100000000"}
        process = subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL)
        threading.Thread(target=server.serve_forever).start()
        process.wait()
        server.shutdown()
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
