"""Measures Rune beside Codex CLI, Claude Code and the floors, against a scripted model and with no network."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import chart, isolation, projects, table, trials
from .agents import Agent, Claude, Codex, Rune, install_rivals
from .process import PATH, Failed
from .rows import FULL, QUICK, Plan, measure

PROJECT = Path(__file__).resolve().parents[2]
PAGE = PROJECT / "docs/performance.md"
PACKAGES = {"bwrap": "bubblewrap", **{name: name for name in ("curl", "git", "openssl", "socat", "time")}}


def named_executable(text: str) -> tuple[str, Path]:
    name, _, path = text.rpartition("=")
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{path} is no executable")
    return f"Rune {name}".strip(), Path(path).resolve()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("runes", nargs="+", type=named_executable, metavar="[NAME=]RUNE", help="an executable, such as slim=./rune")
    add("--quick", action="store_true", help="small sizes and few rounds, to see that all works")
    add("--only", default="", metavar="TEXT", help="only the rows whose title has this text")
    rivals = parser.add_mutually_exclusive_group().add_argument
    rivals("--rivals", type=Path, metavar="DIR", help="a folder whose node_modules has both (default: install them)")
    rivals("--no-rivals", action="store_true", help="only Rune and the floors")
    output = parser.add_mutually_exclusive_group().add_argument
    output("--chart", type=Path, default=PROJECT / "target/compare/chart.svg", metavar="FILE", help="the SVG to write")
    output("--update-docs", action="store_true", help="rewrite the table and the chart of docs/performance.md")
    args = parser.parse_args()
    if len(dict(args.runes)) != len(args.runes):
        parser.error("give each executable a name of its own, as in full=A slim=B")
    if args.update_docs and (args.quick or args.only or args.no_rivals):
        parser.error("--update-docs takes a whole run")
    if missing := [package for program, package in PACKAGES.items() if not shutil.which(program, path=PATH)]:
        parser.error(f"install these packages first: {' '.join(missing)}")
    if missing := projects.missing_programs():
        parser.error(f"the builds need these programs: {' '.join(missing)}")
    return args


def line_up(args: argparse.Namespace, top: Path) -> list[Agent]:
    agents: list[Agent] = []
    for name, executable in args.runes:
        for namespaces in (True, False):
            agents.append(Rune(name, executable, top / f"rune-{len(agents)}", namespaces))
    if not args.no_rivals:
        folder = args.rivals or PROJECT / "target/compare/rivals"
        if not args.rivals:
            install_rivals(folder)
        modules = folder.resolve() / "node_modules"
        agents += [Codex(modules, top / "codex"), Claude(modules, top / "claude")]
    return agents


def compare(args: argparse.Namespace, top: Path) -> bool:
    agents = line_up(args, top)
    plan = Plan(top, agents, QUICK if args.quick else FULL)
    if not (rows := [row for row in plan.rows() if args.only.lower() in row.title.lower()]):
        raise Failed(f"no row's title has {args.only!r}")
    if any(row.title.startswith("Build") for row in rows):
        projects.fetch_all(top / "projects")
    isolation.leave_network()
    for agent in agents:
        try:
            trials.require_sandbox(top, agent)
        except Failed as failure:
            raise Failed(f"{agent.name}: {failure}") from None
    versions = ", ".join(dict.fromkeys(f"{agent.name.split(',')[0]} {agent.version()}" for agent in agents))

    results = [measure(row) for row in rows]
    text = f"{table.markdown(results, [agent.name for agent in agents])}\n\n{versions}; on {table.machine()}."
    print(text)
    complete = all(None not in result.figures.values() for result in results)
    image = args.chart
    if args.update_docs and complete:
        image = PAGE.with_suffix(".svg")
        table.rewrite(PAGE, f"![Bar charts of the table's main rows]({image.name})\n\n{text}")
    image.parent.mkdir(parents=True, exist_ok=True)
    kinds = {agent.name: "rune" if isinstance(agent, Rune) else "rival" for agent in agents}
    image.write_text(chart.svg(results, kinds))
    print(f"The chart is {image}", file=sys.stderr)
    return complete


def main() -> int:
    args = arguments()
    try:
        # Not in /tmp, which Codex's sandbox leaves writable, nor in the checkout, whose files the agents would read.
        with tempfile.TemporaryDirectory(prefix="compare-", dir="/var/tmp") as top:
            return 0 if compare(args, Path(top)) else 1
    except (Failed, OSError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
