"""Measurements of work on files and downloads, each beside the plain program that does the same."""

import io
import shutil
import tarfile
import time
from functools import cache
from pathlib import Path

import download
from scripted import Call, model

from . import stage
from .agents import Rune
from .process import Ended, Failed, Launch, metered, peak_bytes, run
from .projects import Project, toolchain_env
from .trials import ANSWER

CHANGED = "d0/f0.txt"
FURTHER_ITEMS = 10
LINE_BYTES = 80


def write_once(body: bytes) -> str | Call:
    return ANSWER if b"tool_call_id" in body else Call("1", "write_file", {"path": CHANGED, "content": "new\n"})


def require_change(patch: Path) -> None:
    if not patch.exists() or "\n+new\n" not in patch.read_text():
        raise Failed(f"{patch.name} lacks the change")
    patch.unlink()


def git_seconds(top: Path, files: int, *arguments: str) -> float:
    return run(Launch(["git", *arguments]), top / "setup", stage.checkout(top, files)).seconds


def patch_seconds(top: Path, rune: Rune, files: int) -> float:
    """A run that writes a file and a patch, less the same run when it may not write."""
    checkout, patch = stage.checkout(top, files), top / "out.patch"
    with model(write_once) as origin:
        plain = run(rune.command(origin), rune.home, checkout)
        patched = run(rune.command(origin, "-M", "--patch", str(patch)), rune.home, checkout)
    git_seconds(top, files, "checkout", CHANGED)
    require_change(patch)
    return patched.seconds - plain.seconds


def worktree_seconds(top: Path, rune: Rune, files: int) -> float:
    """From the start to the first request, when the worktree is whole."""
    checkout = stage.checkout(top, files)
    arrivals: list[float] = []

    def count_files(_: bytes) -> str:
        arrivals.append(time.perf_counter())
        return ANSWER if sum(1 for _ in rune.home.glob("tmp/*/*/d*/f*.txt")) == files else "incomplete"

    with model(count_files) as origin:
        started = time.perf_counter()
        ended = run(rune.command(origin, "-M", "--worktree"), rune.home, checkout)
    if ANSWER not in ended.output:
        raise Failed("the worktree lacks files")
    return arrivals[0] - started


def git_worktree_seconds(top: Path, files: int) -> float:
    place = top / "setup/worktree"
    seconds = git_seconds(top, files, "worktree", "add", "--quiet", "--detach", str(place))
    git_seconds(top, files, "worktree", "remove", "--force", str(place))
    return seconds


def writing_item_seconds(top: Path, rune: Rune, files: int) -> float:
    """From one item's first request to the next one's, one item at a time."""
    source, results = top / "items.jsonl", top / "results.jsonl"
    source.write_text("".join(f'{{"id": {number}}}\n' for number in range(FURTHER_ITEMS + 1)))
    results.unlink(missing_ok=True)
    arrivals: list[float] = []

    def respond(body: bytes) -> str | Call:
        arrivals.append(time.perf_counter())
        return write_once(body)

    with model(respond) as origin:
        flags = ["-p", "{{id}}", "-M", "--jobs", "1", "--output", str(results)]
        run(rune.command(origin, "batch", str(source), *flags), rune.home, stage.checkout(top, files))
    for number in range(FURTHER_ITEMS + 1):
        require_change(top / f"results.jsonl.patches/{number}.patch")
    return (arrivals[-2] - arrivals[0]) / FURTHER_ITEMS


def run_line(top: Path, rune: Rune | None, folder: Path, line: str, *flags: str) -> Ended:
    """Under `rune sandbox`, or bare."""
    launch = Launch(["bash", "-c", line], toolchain_env())
    if rune:
        sandbox = [rune.executable, "sandbox", "-M", "--allow-command", "*", "--timeout-secs", "100", *flags, "--"]
        launch = launch._replace(command=sandbox + launch.command, namespaces=rune.namespaces)
    return run(launch, top / "setup", folder)


@cache
def archive(top: Path, files: int) -> Path:
    folder = top / "archive"
    folder.mkdir()
    with tarfile.open(folder / "files.tar", "w") as tar:
        for number in range(files):
            entry = tarfile.TarInfo(f"out/d{number // 100}/f{number}.txt")
            entry.size = 5
            tar.addfile(entry, io.BytesIO(b"file\n"))
    return folder


def unpack_seconds(top: Path, rune: Rune | None, files: int) -> float:
    return run_line(top, rune, archive(top, files), "tar xf files.tar && rm -r out").seconds


def build_seconds(top: Path, rune: Rune | None, project: Project) -> float:
    """By the shell's own clock. A run lays out its package caches once, however many builds it makes."""
    folder, now = top / "projects" / project.toolchain, "${EPOCHREALTIME/./}"
    line = f"start={now} && {project.test} && echo $(({now} - start))"
    output = run_line(top, rune, folder, line, "--toolchain", project.toolchain).output
    if project.proof not in output:
        raise Failed(f"it printed: {output[-1000:]}")
    return int(output.split()[-1]) / 1e6


@cache
def download_server() -> str:
    return download.serve(None)


def download_seconds(top: Path, rune: Rune | None, megabytes: int) -> float:
    """By curl's own clock. In the sandbox it goes through a tunnel of the proxy."""
    address = download_server()
    curl = "curl -sSf --noproxy '' --proxytunnel --output /dev/null --write-out '%{size_download} %{time_total}'"
    line = f"{curl} http://{address}/{megabytes}"
    ended = run_line(top, rune, stage.checkout(top, 1), line, "--allow-domain", address)
    size, seconds = ended.output.split()
    if int(size) != megabytes << 20:
        raise Failed(f"only {size} bytes arrived")
    return float(seconds)


def large_file_memory(top: Path, rune: Rune, size: int) -> float:
    """A command changes the first and the last line of a committed text, and the run writes a patch."""
    folder, patch = top / "large", top / "out.patch"
    folder.mkdir()
    lines = f"seq -f %0{LINE_BYTES - 1}.0f {size // LINE_BYTES} > text"
    stage.shell(f"{lines} && {stage.COMMIT_ALL}", folder)
    replies = iter([rune.call("1", "sed -i -e '1s/.*/new/' -e '$s/.*/new/' text")])
    with model(lambda _: next(replies, ANSWER)) as origin:
        launch = rune.command(origin, "-M", "--allow-command", "sed", "--patch", str(patch))
        run(metered(launch, top / "peak"), rune.home, folder)
    shutil.rmtree(folder)
    require_change(patch)
    return peak_bytes(top / "peak")
