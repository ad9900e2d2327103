"""The results as Markdown, and their place in the manual."""

import os
import platform
import re
from pathlib import Path

from .rows import Result

START, END = "<!-- bench/compare writes from here -->", "<!-- to here -->"


def cell(result: Result, name: str, floor: float | None = None) -> str:
    if name not in result.figures:
        return ""
    if (figure := result.figures[name]) is None:
        return "failed"
    shown = result.row.unit.show(figure)
    return f"{shown} ({figure / floor:.{2 if figure < 10 * floor else 0}f}×)" if floor else shown


def markdown(results: list[Result], agents: list[str]) -> str:
    lines = [["", *agents, "Floors"], ["---"] + ["--:"] * len(agents) + ["---"]]
    for result in results:
        floors = [name for name in result.figures if name not in agents]
        floor = result.figures[floors[0]] if floors else None
        named = ", ".join(f"{name} {cell(result, name)}" for name in floors)
        lines.append([result.row.title, *(cell(result, name, floor) for name in agents), named])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    kernel = platform.release().split("-")[0]
    user = "an ordinary user" if os.geteuid() else "root"
    return f"{cores} cores of {models[0] if models else platform.machine()}, Linux {kernel}, as {user}"


def rewrite(page: Path, text: str) -> None:
    before, start, rest = page.read_text().partition(START)
    _, end, after = rest.partition(END)
    if not (start and end):
        raise OSError(f"{page} lacks the line {START} or {END}")
    page.write_text(f"{before}{START}\n\n{text}\n\n{END}{after}")
