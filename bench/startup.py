#!/usr/bin/env python3
"""Links an optimised `rune` so that the functions which a run uses lie side by side. `cmd/rune/build.rs` says why.

GCC starts this in place of its linker. It links once, watches a few scripted runs of the result under valgrind, and
links again in the order that it saw. If the runs fail, the linker's own order stays.

Usage: bench/startup.py LINKER ARGUMENT...
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from contest import stage
from scripted import Call, model

OWN_PATH = b"/proc/self/exe"
MOST_SECONDS = 300
CALLS = (
    Call("1", "read_file", {"path": "policy.toml"}),
    Call("2", "execute_cmd", {"cmd": "echo 1 && ls"}),
    Call("3", "write_file", {"path": "new.txt", "content": "new"}),
)
CONFIG = """model = "scripted"
[policy]
allowed_commands = ["echo", "ls"]
allowed_domains = ["example.com"]
allow_missing = ["filesystem", "network", "syscalls"]  # valgrind hides Landlock
"""
# What valgrind doesn't see: the warden's side, and what depends on timing.
UNSEEN = {
    "_ZN*rune_sandbox6warden*", "_ZN*rune_sandbox3sys*", "_ZN*rune_sandbox..protocol*", "_ZN*landlock*",
    "_ZN*seccompiler*", "_ZN3nix*", "_R*_3std3sys4sync*", "_ZN*tokio..io..util..chain*", "_ZN*13poll_shutdown*",
}


class Run(NamedTuple):
    # With none named, the URL decides.
    provider: str = ""
    has_tools: bool = True
    is_secure: bool = False


# Each group's functions lie together, the most common first.
GROUPS = (
    [Run(has_tools=False)],
    [Run()],
    [Run(provider, is_secure=True) for provider in ("openai", "openai-responses", "anthropic", "gemini")],
)


@contextmanager
def naming_itself(rune: str) -> Iterator[str]:
    """A copy that starts its warden by a path of the same length, since under valgrind /proc/self/exe is valgrind."""
    descriptor, copy = tempfile.mkstemp(prefix="r", dir="/tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(Path(rune).read_bytes().replace(OWN_PATH, copy.encode()[: len(OWN_PATH)]))
        os.chmod(copy, 0o700)
        yield copy
    finally:
        os.remove(copy)


def called(rune: str, run: Run, home: Path) -> set[str]:
    """The functions that one run in a checkout enters."""
    replies: Iterator[str | Call] = iter(CALLS if run.has_tools else ())
    folder, tls = stage.checkout(home, 1), stage.tls(home)
    (folder / "policy.toml").write_text(CONFIG)
    (folder / "new.txt").unlink(missing_ok=True)
    valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--show-below-main=yes"]
    command = [*valgrind, f"--callgrind-out-file={home}/profile", rune, "--json"]
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "RUNE_PROVIDER": run.provider, "RUNE_API_KEY": "dummy-key"}
    if run.has_tools:
        command += ["-M", "--config", "policy.toml", "--patch", f"{home}/patch"]
    with model(lambda _: next(replies, "ok"), tls.server if run.is_secure else None) as origin:
        env |= tls.client_env | {"RUNE_BASE_URL": f"{origin}/v1"}
        subprocess.run(command, input=b"go", cwd=folder, env=env, capture_output=True, check=True, timeout=MOST_SECONDS)
    return set(re.findall(r"^c?fn=\(\d+\) ([\w.$]+)(?:'\d+)?$", (home / "profile").read_text(), re.MULTILINE))


def linker_script(rune: str, home: Path) -> str:
    """The linker keeps the order of the groups, and puts a function in the first that names it."""
    with naming_itself(rune) as copy:
        groups = [set().union(*(called(copy, run, home) for run in runs)) for runs in GROUPS]
    groups[1] |= UNSEEN
    lists = [" ".join(f".text.{name} .text.unlikely.{name}" for name in sorted(group)) for group in groups]
    return "SECTIONS { .text.common : { " + " ".join(f"*({names})" for names in lists) + " } } INSERT BEFORE .text;\n"


def main() -> None:
    link = sys.argv[1:]
    if "-o" not in link:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as home:
        script = Path(home, "order.ld")
        try:
            subprocess.run([word for word in link if word not in ("-s", "--strip-all")], check=True)
            script.write_text(linker_script(link[link.index("-o") + 1], Path(home)))
            link.append(f"-T{script}")
        except (OSError, subprocess.SubprocessError) as error:
            print(f"the functions stay in the linker's order: {error}", file=sys.stderr)
        sys.exit(subprocess.run(link).returncode)


if __name__ == "__main__":
    main()
