#!/usr/bin/env python3
"""Measures `rune batch` against a scripted model on loopback: its rate, and how time and memory grow.

Usage: bench/batch.py [path of rune]    (default: target/release/rune; needs GNU time)
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

REPLY = {
    "choices": [{"index": 0, "delta": {"content": "ok"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 500, "completion_tokens": 1},
}
BODY = f"data: {json.dumps(REPLY)}\n\ndata: [DONE]\n\n"
RESPONSE = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(BODY)}\r\n\r\n{BODY}".encode()


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


async def start_model(delay: float) -> asyncio.Server:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                await asyncio.sleep(delay)
                writer.write(RESPONSE)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    return await asyncio.start_server(serve, "127.0.0.1", 0)


async def measure(rune: Path, items: int, jobs: int, delay: float) -> Cost:
    async with await start_model(delay) as model:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            lines = (json.dumps({"id": n, "text": "x" * 2000}) + "\n" for n in range(items))
            (folder / "items").write_text("".join(lines))
            url = f"http://127.0.0.1:{model.sockets[0].getsockname()[1]}/v1"
            env = {"PATH": os.environ["PATH"], "HOME": name, "RUNE_BASE_URL": url, "RUNE_MODEL": "scripted"}
            meter = ["time", "--format", "%U %S %M", "--output", "cost"]
            batch = ["batch", "items", "-p", "{{text}}", "--jobs", str(jobs), "--output", "results"]
            started = time.perf_counter()
            process = await asyncio.create_subprocess_exec(
                *meter, rune, *batch, cwd=folder, env=env, stderr=asyncio.subprocess.PIPE
            )
            _, log = await process.communicate()
            seconds = time.perf_counter() - started
            if process.returncode != 0 or (folder / "results").read_text().count("\n") != items:
                sys.exit(f"the batch failed:\n{log.decode()}")
            user, system, peak_kb = map(float, (folder / "cost").read_text().split())
            return Cost(seconds, user + system, peak_kb / 1024)


async def main(rune: Path) -> None:
    items, jobs, delay = 2000, 50, 0.1
    cost = await measure(rune, items, jobs, delay)
    print(f"{items} items, {jobs} jobs, a model of {delay * 1000:.0f} ms: {cost.seconds:.2f} s")
    print(f"  share of the ideal rate: {items / jobs * delay / cost.seconds:.0%} (target: 90% or more)")

    costs = [await measure(rune, count, 32, 0) for count in (1000, 10_000)]
    for count, cost in zip((1000, 10_000), costs):
        print(f"{count} items, 32 jobs: {cost.seconds:.2f} s, CPU {cost.cpu_seconds:.2f} s, {cost.peak_mb:.1f} MB")
    seconds, cpu_seconds, peak_mb = (large / small for small, large in zip(*costs))
    print(f"  time grows {seconds:.1f} times, and CPU time {cpu_seconds:.1f} (target: 12 or less)")
    print(f"  memory grows {peak_mb:.2f} times (target: 1.3 or less)")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1] if len(sys.argv) > 1 else "target/release/rune").resolve()))
