"""What all contestants work on: checkouts, and a certificate for HTTPS."""

import os
import ssl
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

SYSTEM_ROOTS = [Path("/etc/ssl/certs/ca-certificates.crt"), Path("/etc/pki/tls/certs/ca-bundle.crt")]
GIT = "git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0"
# Without the pause, git doubts the files that are as young as its index, and reads them at every `git status`.
COMMIT_ALL = f"sleep 1 && git init -q && git add -A && {GIT} commit -qm Files"


class Tls(NamedTuple):
    server: ssl.SSLContext
    client_env: dict[str, str]


def shell(line: str, folder: Path) -> None:
    """With none of the caller's settings."""
    subprocess.run(["sh", "-c", line], cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, check=True)


@cache
def checkout(top: Path, files: int) -> Path:
    folder = top / f"checkout-{files}"
    for number in range(files):
        path = folder / f"d{number // 100}/f{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"file {number}\n")
    shell(COMMIT_ALL, folder)
    return folder


@cache
def tls(top: Path) -> Tls:
    """Clients get the system's roots with one more, so that they load as many as they do in real use."""
    new = "openssl req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    authority = f"{new} -subj /CN=Bench -keyout ca.key -out ca.pem"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    leaf = f"{new} -subj /CN=Model -CA ca.pem -CAkey ca.key {extensions} -keyout model.key -out model.pem"
    shell(f"{authority} && {leaf}", top)
    if not (system := next((path for path in SYSTEM_ROOTS if path.exists()), None)):
        raise OSError("this system has no CA bundle; install ca-certificates")
    (top / "roots.pem").write_bytes(system.read_bytes() + (top / "ca.pem").read_bytes())
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(top / "model.pem", top / "model.key")
    # Claude Code has roots of its own, and takes the one more.
    return Tls(server, {"SSL_CERT_FILE": str(top / "roots.pem"), "NODE_EXTRA_CA_CERTS": str(top / "ca.pem")})
