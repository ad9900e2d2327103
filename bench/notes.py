#!/usr/bin/env python3
"""Measures `rune notes`: memory with many editors and files, how fast a save spreads, and a public page's rate.

Usage: bench/notes.py [path of rune]    (default: target/release/rune)
"""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

EDITORS = 500
NOTEBOOKS = 20
FILES = 10_000
SAVES = 50
CLIENTS = 8
PARAGRAPH = "Some *text* with a [link](https://example.com) and `code`, about as long as a line gets.\n\n"
DOCUMENT = "# Plan\n\n" + PARAGRAPH * 50
PLAN = "/api/notes/book-0/files/file-0.md"


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    cookie: str

    @staticmethod
    async def open(port: int, cookie: str = "") -> "Connection":
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 22)
        return Connection(reader, writer, cookie)

    async def start(self, method: str, path: str, body: object = None) -> str:
        """Sends a request, and gives the reply's head."""
        text = "" if body is None else json.dumps(body)
        head = f"{method} {path} HTTP/1.1\r\nHost: bench\r\nCookie: {self.cookie}\r\nContent-Length: {len(text)}"
        self.writer.write(f"{head}\r\n\r\n{text}".encode())
        reply = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        if not reply.startswith("HTTP/1.1 200"):
            sys.exit(f"{method} {path}: {reply}")
        return reply

    async def send(self, method: str, path: str, body: object = None) -> str:
        reply = await self.start(method, path, body)
        await self.reader.readexactly(int(find(r"content-length: (\d+)", reply)))
        return reply


def find(pattern: str, text: str) -> str:
    return str(re.findall(pattern, text)[0])


async def join(port: int, cookie: str, number: int) -> Connection:
    editor = await Connection.open(port, cookie)
    await editor.start("GET", f"/api/events?note_id=book-0&nickname=editor-{number}")
    await editor.reader.readuntil(b"event: status")
    return editor


async def spread_ms(admin: Connection, editors: list[Connection], number: int) -> float:
    """From sending a save until the last editor has read it."""
    mark, started = f"save-{number}-end", time.perf_counter()
    await admin.send("PUT", PLAN, {"content": DOCUMENT + mark})
    for editor in editors:
        await editor.reader.readuntil(mark.encode())
    return (time.perf_counter() - started) * 1000


async def rate(port: int, path: str) -> float:
    async def fetch(client: Connection, until: float) -> int:
        count = 0
        while time.perf_counter() < until:
            await client.send("GET", path)
            count += 1
        client.writer.close()
        return count

    clients = [await Connection.open(port) for _ in range(CLIENTS)]
    until = time.perf_counter() + 1
    counts: list[int] = await asyncio.gather(*(fetch(client, until) for client in clients))
    return sum(counts)


async def measure(port: int, pid: int) -> None:
    stranger = await Connection.open(port)
    reply = await stranger.send("POST", "/auth/local", {"username": "bench", "password": "bench"})
    admin = await Connection.open(port, find(r"rune_sid=[^;]+", reply))
    for path in ("/api/notes/book-0", PLAN):
        await admin.send("PATCH", path, {"public": True})

    editors = await asyncio.gather(*(join(port, admin.cookie, number) for number in range(EDITORS)))
    times = [await spread_ms(admin, editors, number) for number in range(SAVES)]
    print(f"a save reaches {EDITORS} editors: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")

    # In turns, so that a busy machine slows both alike.
    rounds = [(await rate(port, "/"), await rate(port, "/notes/book-0/file-0")) for _ in range(5)]
    asset, page = (statistics.median(rates) for rates in zip(*rounds))
    print(f"requests a second: static asset {asset:.0f}, cached public page {page:.0f} ({page / asset:.0%})")

    peak_kb = int(find(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    print(f"peak memory with {EDITORS} editors and {FILES} files: {peak_kb / 1024:.0f} MB")


def main() -> None:
    rune = Path(sys.argv[1] if len(sys.argv) > 1 else "target/release/rune").resolve()
    with tempfile.TemporaryDirectory() as home:
        for number in range(FILES):
            folder = Path(home, f".rune/notes/book-{number % NOTEBOOKS}/markdown")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"file-{number}.md").write_text(DOCUMENT)
        Path(home, ".rune/rune.toml").write_text("[notes]\nmodel = 'none'\nlocal.admins = ['bench:bench']\n")
        command = [str(rune), "notes", "--port", "0"]
        with subprocess.Popen(command, cwd=home, env={"HOME": home}, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                asyncio.run(measure(int(find(r":(\d+)/", server.stderr.readline())), server.pid))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
