"""Cuts the benchmark off from the network, and imitates a container that refuses namespaces."""

import ctypes
import errno
import fcntl
import os
import platform
import socket
import struct
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
CLONE_NEWUSER, CLONE_NEWNET, CLONE_NEW_ANY = 0x1000_0000, 0x4000_0000, 0x7E02_0000
SIOCGIFFLAGS, SIOCSIFFLAGS, IFF_UP, IFREQ = 0x8913, 0x8914, 1, "16sH22x"
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, FAIL_WITH = 0x7FFF_0000, 0x5_0000
UNSHARE_AND_CLONE = {"x86_64": (272, 56), "aarch64": (97, 220)}
CLONE3 = 435


def checked(result: int, what: str) -> None:
    if result:
        raise OSError(f"can't {what}: {os.strerror(ctypes.get_errno())}")


def leave_network() -> None:
    """Moves this process, which must have one thread, into a network namespace with loopback alone."""
    user, group = os.geteuid(), os.getegid()
    checked(LIBC.unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)), "make a network namespace")
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack(IFREQ, b"lo", IFF_UP))


def require_no_network() -> None:
    """Some kernels put idle tunnels in every namespace, so only interfaces that are up count."""
    with socket.socket() as handle:
        for _, name in socket.if_nameindex():
            _, flags = struct.unpack(IFREQ, fcntl.ioctl(handle, SIOCGIFFLAGS, struct.pack(IFREQ, name.encode(), 0)))
            if name != "lo" and flags & IFF_UP:
                raise OSError(f"the interface {name} is up, so nothing is started")


def refuse_namespaces() -> None:
    """A seccomp filter for this thread and all that it starts. No wrapper then adds to a run's time."""
    unshare, clone = UNSHARE_AND_CLONE[platform.machine()]
    # Each is an operation, how many to skip if it holds and if it doesn't, and an operand.
    program = [
        (LOAD, 0, 0, 0),  # the call's number
        (IF_EQUAL, 0, 1, CLONE3),
        (RETURN, 0, 0, FAIL_WITH | errno.ENOSYS),
        (IF_EQUAL, 3, 0, unshare),
        (IF_EQUAL, 0, 3, clone),
        (LOAD, 0, 0, 16),  # its first argument
        (IF_ANY_BIT, 0, 1, CLONE_NEW_ANY),
        (RETURN, 0, 0, FAIL_WITH | errno.EPERM),
        (RETURN, 0, 0, ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    checked(LIBC.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))), "give up new privileges")
    checked(LIBC.prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), header), "load a seccomp filter")
