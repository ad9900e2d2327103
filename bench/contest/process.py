"""The one place where a contestant starts."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from . import isolation

PATH = "/usr/local/bin:/usr/bin:/bin"
MOST_SECONDS = 120
CONTAINER = ThreadPoolExecutor(1, initializer=isolation.refuse_namespaces)


class Failed(Exception):
    """A contestant didn't do the work, so it gets no figure."""


class Launch(NamedTuple):
    command: list[str]
    env: dict[str, str] = {}
    namespaces: bool = True


class Ended(NamedTuple):
    seconds: float
    output: str


def run(launch: Launch, home: Path, workspace: Path) -> Ended:
    """Runs with `go` on stdin, and none of the caller's variables."""
    if not launch.namespaces:
        return CONTAINER.submit(run, launch._replace(namespaces=True), home, workspace).result()
    isolation.require_no_network()
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    env = {"PATH": PATH, "HOME": str(home), "TMPDIR": str(home / "tmp"), "SHELL": "/bin/bash", **launch.env}
    prompt, writer = os.pipe()
    os.write(writer, b"go")
    os.close(writer)
    with open(prompt) as stdin, tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        # `wait(timeout)` polls, which would round the time up.
        watchdog = threading.Timer(MOST_SECONDS, lambda: os.killpg(process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            started = time.perf_counter()
            process = subprocess.Popen(
                launch.command, cwd=workspace, env=env, stdin=stdin, stdout=out, stderr=log, start_new_session=True
            )
            try:
                process.wait()
                seconds = time.perf_counter() - started
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        finally:
            watchdog.cancel()
        out.seek(0)
        log.seek(0)
        if process.returncode:
            raise Failed(f"exit status {process.returncode}: {out.read()[-1000:]} {log.read()[-1000:]}")
        return Ended(seconds, out.read())


def metered(launch: Launch, report: Path) -> Launch:
    """Under GNU time, since a child of this process would start with Python's own peak."""
    return launch._replace(command=["time", "--format", "%M", "--output", str(report), *launch.command])


def peak_bytes(report: Path) -> int:
    return int(report.read_text()) * 1024
