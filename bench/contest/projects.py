"""Real projects, whose build and tests are timed in the sandbox and bare."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple


class Project(NamedTuple):
    title: str
    toolchain: str
    # Puts it in the current folder. It runs none of the project's code, since there is a network then.
    fetch: str
    test: str
    # What the tests print when they pass.
    proof: str


PROJECTS = [
    Project(
        "Rust (strsim)", "rust",
        "cargo init -q --vcs none --name fetch . && echo '[workspace]' >> Cargo.toml && cargo add -q strsim@=0.11.1"
        " && cargo vendor -q && rm -r Cargo.* src && cp -r vendor/strsim/* . && rm -r vendor",
        "rm -rf target && cargo test --offline",
        "test result: ok",
    ),
    Project(
        "Node (minimist)", "node",
        "npm install --prefix . --ignore-scripts --no-audit --no-fund minimist@1.2.8 tape@5"
        " && cp -r node_modules/minimist/* .",
        "node_modules/.bin/tape 'test/*.js'",
        "# ok",
    ),
    Project(
        "Python (toolz)", "python",
        "python3 -m pip install -q --only-binary :all: --no-compile --target . toolz==1.0.0 pytest==8.3.4",
        "find . -name __pycache__ -prune -exec rm -r {} + && python3 -m pytest -q toolz",
        " passed",
    ),
]


def fetch_all(folder: Path) -> None:
    for project in PROJECTS:
        place = folder / project.toolchain
        place.mkdir(parents=True)
        subprocess.run(["sh", "-c", project.fetch], cwd=place, check=True, stdout=2)


def toolchain_env() -> dict[str, str]:
    """Where the caller's tools are. Every run has a home of its own."""
    homes = {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}
    env = {name: os.environ.get(name, str(Path.home() / usual)) for name, usual in homes.items()}
    return env | {"PATH": os.environ["PATH"]}


def missing_programs() -> list[str]:
    return [name for name in ("cargo", "node", "npm", "python3") if not shutil.which(name)]
