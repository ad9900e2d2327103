#!/usr/bin/env python3
"""Compares a download through the sandbox's proxy with a direct one.

Usage: bench/download.py RUNE [MEGABYTES]

curl fetches 200 MB from a server on loopback and reports its own rate, so no start-up time counts. The three ways
take turns, and each figure is a median. Exits 1 if the proxy gives less than half the direct rate, or if Rune's
memory grows with the size of the download.
"""

import os
import socketserver
import statistics
import subprocess
import sys
import tempfile
import threading
from typing import NamedTuple

MEGABYTE = bytes(1 << 20)
ROUNDS = 7
LEAST_SHARE = 0.5
MOST_GROWTH_MB = 2


class Sample(NamedTuple):
    mb_per_second: float
    peak_mb: float


class Download(socketserver.StreamRequestHandler):
    """Answers `GET /N` with N megabytes."""

    def handle(self) -> None:
        megabytes = int(self.rfile.readline().split()[1][1:])
        while self.rfile.readline().strip():
            pass
        self.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Length: {megabytes << 20}\r\n\r\n".encode())
        for _ in range(megabytes):
            self.wfile.write(MEGABYTE)


def measure(prefix: list[str], flags: list[str], address: str, megabytes: int) -> Sample:
    """The peak is that of the largest process: Rune, curl, or this script as it starts them."""
    report = ["--output", "/dev/null", "--write-out", "%{size_download} %{speed_download}"]
    command = [*prefix, "curl", "-sSf", "--noproxy", "", *report, *flags, f"http://{address}/{megabytes}"]
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home}
        with subprocess.Popen(command, cwd=home, env=env, stdout=subprocess.PIPE) as process:
            _, status, usage = os.wait4(process.pid, 0)
            output, _ = process.communicate()
    if status or int(output.split()[0]) != megabytes << 20:
        sys.exit(f"the download failed: {' '.join(command)}")
    return Sample(float(output.split()[1]) / len(MEGABYTE), usage.ru_maxrss / 1024)


def compare(rune: str, address: str, megabytes: int) -> bool:
    sandbox = [rune, "sandbox", "--allow-command", "curl", "--allow-domain", address, "--timeout-secs", "600", "--"]
    ways: dict[str, tuple[list[str], list[str]]] = {
        "direct": ([], []),
        "plain proxy": (sandbox, []),
        "CONNECT": (sandbox, ["--proxytunnel"]),
    }
    rounds = [{name: measure(*way, address, megabytes) for name, way in ways.items()} for _ in range(ROUNDS)]
    rates = {name: statistics.median(samples[name].mb_per_second for samples in rounds) for name in ways}
    for name, rate in rates.items():
        print(f"{name:12} {rate:7.0f} MB/s  {rate / rates['direct']:4.0%} of direct")
    small = measure(sandbox, [], address, 1).peak_mb
    large = max(samples["plain proxy"].peak_mb for samples in rounds)
    print(f"peak memory: {small:.1f} MB for 1 MB, {large:.1f} MB for {megabytes} MB")
    return min(rates.values()) >= LEAST_SHARE * rates["direct"] and large - small <= MOST_GROWTH_MB


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    megabytes = int(sys.argv[2]) if sys.argv[2:] else 200
    with socketserver.TCPServer(("127.0.0.1", 0), Download) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        passed = compare(os.path.abspath(sys.argv[1]), f"127.0.0.1:{server.server_address[1]}", megabytes)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
