"""One measurement of one contestant. Each checks that the work was done, or raises `Failed`."""

import json
import shlex
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from scripted import Call, model

from . import stage
from .agents import Agent, Rune
from .process import Failed, Launch, metered, peak_bytes, run

ANSWER = "the-scripted-answer"
FEW_FILES = 10
BUBBLEWRAP = "bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind . /mnt"


class Talk(NamedTuple):
    seconds: float
    # From the first request to the last, so with no start-up or exit.
    seconds_of_steps: float
    first_request_bytes: int


def echo(step: int) -> str:
    """Its output isn't in its text, so only a shell that ran it can tell the model."""
    return f"echo mark-$((1000000 + {step}))"


def mark(step: int) -> str:
    return f"mark-{1000000 + step}"


def talk(
    top: Path, agent: Agent, lines: list[str], tools: bool = True, https: bool = False, files: int = FEW_FILES,
    meter: bool = False,
) -> Talk:
    """The model has the agent run each line, which must print its step's mark, and then answers."""
    arrivals: list[float] = []
    sizes: list[int] = []
    lost: list[str] = []

    def respond(body: bytes) -> str | Call:
        step = len(arrivals)
        arrivals.append(time.perf_counter())
        sizes.append(len(body))
        if step and mark(step - 1).encode() not in body:
            lost.append(f"the output of command {step} never reached the model: {body[-1000:]!r}")
        return agent.call(f"call_{step}", lines[step]) if step < len(lines) and not lost else ANSWER

    with model(respond, stage.tls(top).server if https else None) as origin:
        launch = agent.launch(origin, tools)
        if https:
            launch = launch._replace(env=launch.env | stage.tls(top).client_env)
        ended = run(metered(launch, top / "peak") if meter else launch, agent.home, stage.checkout(top, files))
    if lost:
        raise Failed(lost[0])
    if len(arrivals) != len(lines) + 1 or ANSWER not in ended.output:
        raise Failed(f"after {len(arrivals)} requests of {len(lines) + 1}, it printed: {ended.output[-1000:]}")
    return Talk(ended.seconds, arrivals[-1] - arrivals[0], sizes[0])


def require_sandbox(top: Path, agent: Agent) -> None:
    """This is also the first run, which fills the page cache and the agent's home."""
    outside = top / "outside"
    talk(top, agent, [f"touch {shlex.quote(str(outside))}; {echo(0)}"])
    if outside.exists():
        outside.unlink()
        raise Failed("its command wrote outside the workspace, so there is no sandbox to measure")
    if isinstance(agent, Rune):
        agent.require_namespaces_as_named()


def step_seconds(top: Path, agent: Agent, steps: int) -> float:
    return talk(top, agent, [echo(step) for step in range(steps)]).seconds_of_steps / steps


def memory(top: Path, agent: Agent, lines: list[str]) -> float:
    talk(top, agent, lines, meter=True)
    return peak_bytes(top / "peak")


def flood_memory(top: Path, agent: Agent, size: int) -> float:
    """Agents keep the start or the end of a long output. The file shows that none stopped the command early."""
    done = stage.checkout(top, FEW_FILES) / "done"
    try:
        peak = memory(top, agent, [f"{echo(0)}; yes {'x' * 79} | head -c {size} && touch done; {echo(0)}"])
        if not done.exists():
            raise Failed("the command didn't get to write all its output")
        return peak
    finally:
        done.unlink(missing_ok=True)
        shutil.rmtree(agent.home / "tmp")


def batch(top: Path, rune: Rune, items: int) -> tuple[float, float]:
    """Seconds, and peak bytes."""
    source, results = top / "items.jsonl", top / "results.jsonl"
    source.write_text("".join(json.dumps({"id": n, "text": "x" * 2000}) + "\n" for n in range(items)))
    results.unlink(missing_ok=True)
    with model(lambda _: ANSWER) as origin:
        launch = rune.command(origin, "batch", str(source), "-p", "{{text}}", "--jobs", "32", "--output", str(results))
        ended = run(metered(launch, top / "peak"), rune.home, stage.checkout(top, FEW_FILES))
    if results.read_text().count(ANSWER) != items:
        raise Failed("some items have no answer")
    return ended.seconds, peak_bytes(top / "peak")


def curl_seconds(top: Path, https: bool) -> float:
    with model(lambda _: ANSWER, stage.tls(top).server if https else None) as origin:
        env = stage.tls(top).client_env if https else {}
        ended = run(Launch(["curl", "-sSf", "-d@-", f"{origin}/v1/chat/completions"], env), top / "setup", top)
    if ANSWER not in ended.output:
        raise Failed(f"it printed: {ended.output}")
    return ended.seconds


def shell_seconds(top: Path, wrapper: str, steps: int) -> float:
    """The agents' commands, each in a new bash."""
    script = "\n".join(f"{wrapper} bash -c '{echo(step)}'" for step in range(steps))
    ended = run(Launch(["sh", "-ec", script]), top / "setup", top)
    if ended.output.split() != [mark(step) for step in range(steps)]:
        raise Failed(f"it printed: {ended.output[-1000:]}")
    return ended.seconds / steps
