#!/usr/bin/env python3
"""Rewrites cmd/rune/startup.txt, the functions that every run uses. `build.rs` says what the list is for.

Usage: bench/startup.py RUNE...    (needs valgrind)

Each RUNE must be an optimised build with its symbols: CARGO_PROFILE_RELEASE_STRIP=false cargo build --release
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scripted import Call, model

LIST = Path(__file__).parent.parent / "cmd/rune/startup.txt"
OWN_PATH = b"/proc/self/exe"
PROVIDERS = ("openai", "openai-responses", "anthropic", "gemini")
CALLS = (Call("1", "read_file", {"path": "rune.toml"}), Call("2", "execute_cmd", {"cmd": "echo 1 && ls"}))
CONFIG = """model = "scripted"
[policy]
allowed_commands = ["echo", "ls"]
allowed_domains = ["example.com"]
allow_missing = ["filesystem"]  # valgrind hides Landlock
"""
# The warden's side, which valgrind doesn't see.
UNSEEN = {"_ZN*rune_sandbox6warden*", "_ZN*rune_sandbox..protocol*", "_ZN*landlock*", "_ZN*seccompiler*", "_ZN3nix*"}
# What differs from one build to the next, in each of Rust's two ways to mangle a name.
HASHES = re.compile(r"17h[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]+_|\.\d+$")


def symbols(rune: str) -> set[str]:
    listing = subprocess.run(["nm", "--defined-only", rune], capture_output=True, text=True, check=True).stdout
    return {line.split()[-1] for line in listing.splitlines()}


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


def called(rune: str, provider: str) -> Iterator[str]:
    """The functions that one run enters."""
    replies: Iterator[str | Call] = iter(CALLS)
    with tempfile.TemporaryDirectory() as folder, model(lambda _: next(replies, "ok")) as origin:
        Path(folder, "rune.toml").write_text(CONFIG)
        valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--show-below-main=yes"]
        command = [*valgrind, "--callgrind-out-file=profile", rune, "--json", "-M", "--config", "rune.toml"]
        env = {"PATH": os.environ["PATH"], "HOME": folder, "RUNE_BASE_URL": f"{origin}/v1", "RUNE_PROVIDER": provider}
        env["RUNE_API_KEY"] = "dummy-key"
        run = subprocess.run(command, input=b"go", cwd=folder, env=env, capture_output=True)
        if run.returncode != 0:
            sys.exit(run.stderr.decode())
        yield from re.findall(r"^c?fn=\(\d+\) ([^'\n]+)", Path(folder, "profile").read_text(), re.MULTILINE)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    patterns = set(UNSEEN)
    for rune in sys.argv[1:]:
        with naming_itself(rune) as copy:
            used = {name for provider in PROVIDERS for name in called(copy, provider)} & symbols(rune)
        patterns |= {HASHES.sub("*", name) for name in used}
    LIST.write_text("".join(f"{pattern}\n" for pattern in sorted(patterns)))


if __name__ == "__main__":
    main()
