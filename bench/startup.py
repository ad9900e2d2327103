#!/usr/bin/env python3
"""Rewrites cmd/rune/startup.txt, the functions that every run uses. `build.rs` says what the list is for.

It has three groups: what one answer needs, what tools, git, TLS and other providers add, and the generic functions
again without their hashes, for a build whose hashes differ. A new version, lock file or compiler changes them.

Usage: bench/startup.py RUNE...    (needs git, openssl, valgrind, and root or user namespaces)

Each RUNE must be an optimised build with its symbols: cargo rustc --release --bin rune -- -C strip=none
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from contest import isolation, stage
from scripted import Call, model

LIST = Path(__file__).parent.parent / "cmd/rune/startup.txt"
OWN_PATH = b"/proc/self/exe"
# With none named, the URL decides.
PROVIDERS = ("", "openai", "openai-responses", "anthropic", "gemini")
CALLS = (Call("1", "read_file", {"path": "policy.toml"}), Call("2", "execute_cmd", {"cmd": "echo 1 && ls"}))
CONFIG = """model = "scripted"
[policy]
allowed_commands = ["echo", "ls"]
allowed_domains = ["example.com"]
allow_missing = ["filesystem"]  # valgrind hides Landlock
"""
# What valgrind doesn't see: the warden's side, and what depends on timing.
UNSEEN = {
    "_ZN*rune_sandbox6warden*", "_ZN*rune_sandbox3sys*", "_ZN*rune_sandbox..protocol*", "_ZN*landlock*",
    "_ZN*seccompiler*", "_ZN3nix*", "_R*_3std3sys4sync*", "_ZN*tokio..io..util..chain*", "_ZN*13poll_shutdown*",
}
# What differs from one build to the next, in each of Rust's two ways to mangle a name.
HASHES = re.compile(r"17h[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]+_|\.\d+$")
# Without its hash, a generic function's name matches its unused instances too.
MAX_UNUSED_BYTES = 3000


def pattern(name: str) -> str:
    return HASHES.sub("*", name)


def sizes(rune: str) -> dict[str, int]:
    command = ["nm", "--defined-only", "--size-sort", rune]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name: int(size, 16) for size, _, name in map(str.split, listing.splitlines())}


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


def called(rune: str, provider: str, calls: tuple[Call, ...]) -> Iterator[str]:
    """The functions that one run in a checkout enters. With no calls it has the default policy, and no TLS."""
    replies: Iterator[str | Call] = iter(calls)
    with tempfile.TemporaryDirectory() as home:
        folder, tls = stage.checkout(Path(home), 1), stage.tls(Path(home))
        (folder / "policy.toml").write_text(CONFIG)
        valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--show-below-main=yes"]
        command = [*valgrind, f"--callgrind-out-file={home}/profile", rune, "--json"]
        command += ["-M", "--config", "policy.toml"] if calls else []
        env = {"PATH": os.environ["PATH"], "HOME": home, "RUNE_PROVIDER": provider, "RUNE_API_KEY": "dummy-key"}
        with model(lambda _: next(replies, "ok"), tls.server if calls else None) as origin:
            env |= tls.client_env | {"RUNE_BASE_URL": f"{origin}/v1"}
            run = subprocess.run(command, input=b"go", cwd=folder, env=env, capture_output=True)
        if run.returncode != 0:
            sys.exit(run.stderr.decode())
        yield from re.findall(r"^c?fn=\(\d+\) ([^'\n]+)", Path(home, "profile").read_text(), re.MULTILINE)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    isolation.leave_network()
    answer, tools, diluted = set(), set(), set()
    for rune in sys.argv[1:]:
        size = sizes(rune)
        with naming_itself(rune) as copy:
            first = set(called(copy, PROVIDERS[0], ()))
            used = first.union(*(called(copy, provider, CALLS) for provider in PROVIDERS))
        unused: Counter[str] = Counter()
        for name in size.keys() - used:
            unused[pattern(name)] += size[name]
        exact = {name for name in used & size.keys() if unused[pattern(name)] > MAX_UNUSED_BYTES}
        entries = {name: name if name in exact else pattern(name) for name in used & size.keys()}
        answer |= {entries[name] for name in first & size.keys()}
        tools |= set(entries.values())
        diluted |= set(map(pattern, exact))
    groups = (answer - diluted, (tools - answer - diluted) | UNSEEN, diluted)
    LIST.write_text("\n".join("".join(f"{name}\n" for name in sorted(group)) for group in groups))


if __name__ == "__main__":
    main()
