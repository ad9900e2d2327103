"""The table's rows, and the turns that contestants take at them."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from . import trials, work
from .agents import Agent, Rune
from .process import Failed
from .projects import PROJECTS
from .trials import echo, talk

Trial = Callable[[], float]
Size = TypeVar("Size")


class Unit(Enum):
    MS = ("ms", 1e-3)
    S = ("s", 1.0)
    KB = ("kB", 1e3)
    MB = ("MB", 1e6)

    def show(self, value: float) -> str:
        name, size = self.value
        scaled = value / size
        return f"{scaled:,.{0 if scaled >= 100 else 1 if scaled >= 1 else 2}f} {name}"


class Scale(NamedTuple):
    """The usual sizes. `rounds` is for the shortest trials, and longer ones get a share of it."""

    rounds: int
    steps: int
    files: int
    items: int
    flood: int
    large_file: int


FULL = Scale(rounds=15, steps=20, files=1000, items=1000, flood=10**9, large_file=127 * 10**6)
QUICK = Scale(rounds=3, steps=2, files=100, items=50, flood=10**7, large_file=10**7)


class Row(NamedTuple):
    title: str
    unit: Unit
    rounds: int
    entrants: dict[str, Trial]
    charted: bool = False


class Result(NamedTuple):
    row: Row
    # The median, or None for a contestant that failed.
    figures: dict[str, float | None]


class Plan:
    def __init__(self, top: Path, agents: Sequence[Agent], scale: Scale) -> None:
        self.top, self.agents, self.scale = top, agents, scale
        self.few = max(1, scale.rounds // 4)
        self.runes = [agent for agent in agents if isinstance(agent, Rune)]

    def each(self, trial: Callable[[Agent], float]) -> dict[str, Trial]:
        return {agent.name: partial(trial, agent) for agent in self.agents}

    def answer(self, title: str, https: bool = False, tools: bool = False) -> Row:
        entrants = self.each(lambda agent: talk(self.top, agent, [], tools, https).seconds)
        entrants["curl"] = lambda: trials.curl_seconds(self.top, https)
        return Row(title, Unit.MS, self.scale.rounds, entrants, charted=tools)

    def steps(self, steps: int, rounds: int, charted: bool) -> Row:
        entrants = self.each(lambda agent: trials.step_seconds(self.top, agent, steps))
        entrants["bash"] = lambda: trials.shell_seconds(self.top, "", steps)
        entrants["bubblewrap"] = lambda: trials.shell_seconds(self.top, trials.BUBBLEWRAP, steps)
        return Row(f"A step with a sandboxed command, {steps} steps", Unit.MS, rounds, entrants, charted)

    def files(self, files: int, charted: bool) -> Row:
        entrants = self.each(lambda agent: talk(self.top, agent, [echo(0)], files=files).seconds)
        return Row(f"A run with one command, {files:,} files", Unit.MS, self.scale.rounds, entrants, charted)

    def each_rune(self, trial: Callable[[Path, Rune, int], float], size: int) -> dict[str, Trial]:
        return {rune.name: partial(trial, self.top, rune, size) for rune in self.runes}

    def confined_and_bare(self, trial: Callable[[Path, Rune | None, Size], float], size: Size) -> dict[str, Trial]:
        entrants: dict[str, Trial] = {rune.name: partial(trial, self.top, rune, size) for rune in self.runes}
        return entrants | {"bare": partial(trial, self.top, None, size)}

    def checkouts(self) -> list[Row]:
        top, some, many = self.top, 10 * self.scale.files, 50 * self.scale.files
        patch = self.each_rune(work.patch_seconds, many)
        patch["git status"] = lambda: work.git_seconds(top, many, "status")
        worktree = self.each_rune(work.worktree_seconds, many)
        worktree["git worktree add"] = lambda: work.git_worktree_seconds(top, many)
        item = self.each_rune(work.writing_item_seconds, some)
        item["git status"] = lambda: work.git_seconds(top, some, "status")
        memory = self.each_rune(work.large_file_memory, self.scale.large_file)
        return [
            Row(f"What `--patch` adds, {many:,} files", Unit.MS, self.scale.rounds, patch),
            Row(f"Making a worktree, {many:,} files", Unit.S, self.few, worktree),
            Row(f"Each further writing item of a batch, {some:,} files", Unit.MS, self.few, item),
            Row(f"Peak memory, a changed text of {self.scale.large_file // 10**6} MB", Unit.MB, 1, memory),
        ]

    def commands(self) -> list[Row]:
        files, megabytes, rounds = 10 * self.scale.files, self.scale.files, 2 * self.few + 1
        rows = [Row(f"Unpacking {files:,} files", Unit.MS, rounds, self.confined_and_bare(work.unpack_seconds, files))]
        for project in PROJECTS:
            entrants = self.confined_and_bare(work.build_seconds, project)
            rows.append(Row(f"Build and test, {project.title}", Unit.MS, rounds, entrants))
        entrants = self.confined_and_bare(work.download_seconds, megabytes)
        return [*rows, Row(f"A download of {megabytes:,} MiB", Unit.MS, rounds, entrants)]

    def batch(self, items: int) -> list[Row]:
        """One run gives both figures."""
        once = cache(lambda rune: trials.batch(self.top, rune, items))

        def figure(index: int, rune: Rune) -> float:
            return once(rune)[index]

        titles = [(f"A batch of {items:,} items", Unit.S), (f"Peak memory, a batch of {items:,} items", Unit.MB)]
        return [
            Row(title, unit, 1, {rune.name: partial(figure, index, rune) for rune in self.runes})
            for index, (title, unit) in enumerate(titles)
        ]

    def rows(self) -> list[Row]:
        top, scale = self.top, self.scale
        memory = self.each(lambda agent: trials.memory(top, agent, []))
        flood = self.each(lambda agent: trials.flood_memory(top, agent, scale.flood))
        request = self.each(lambda agent: talk(top, agent, []).first_request_bytes)
        return [
            self.files(10 * scale.files, charted=True),
            self.files(scale.files, charted=False),
            self.answer("One answer, with the sandbox ready", tools=True),
            self.answer("One answer, with no commands allowed"),
            self.answer("The same over HTTPS", https=True),
            self.steps(scale.steps, self.few, charted=True),
            self.steps(10 * scale.steps, 1, charted=False),
            *self.commands(),
            *self.checkouts(),
            Row("Peak memory", Unit.MB, self.few, memory, charted=True),
            Row(f"Peak memory, {scale.flood // 10**6:,} MB of command output", Unit.MB, 1, flood),
            Row("First request", Unit.KB, 1, request, charted=True),
            Row("Installed size", Unit.MB, 1, self.each(Agent.installed_bytes), charted=True),
            *self.batch(scale.items),
            *self.batch(10 * scale.items),
        ]


def measure(row: Row) -> Result:
    """Contestants take turns, so that a machine that drifts slows them alike. Who goes first changes too."""
    started, names = time.perf_counter(), list(row.entrants)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for number in range(row.rounds):
        first = number % len(names)
        for name in [name for name in names[first:] + names[:first] if name in samples]:
            try:
                samples[name].append(row.entrants[name]())
            except Failed as failure:
                print(f"{row.title}: {name} failed: {failure}", file=sys.stderr)
                del samples[name]
    print(f"{time.perf_counter() - started:5.1f} s  {row.title}", file=sys.stderr)
    return Result(row, {name: statistics.median(samples[name]) if name in samples else None for name in names})
