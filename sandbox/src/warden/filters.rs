//! The two seccomp filters.
//!
//! The first refuses calls, and seccompiler builds it. The second needs several actions, among them
//! handing a call to the supervisor, which seccompiler lacks; so it is assembled here.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::{fs, io};

use libc::*;
use nix::unistd::{getegid, geteuid};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, apply_filter, sock_filter,
};

use super::launcher::Launcher;
use super::supervisor::{attribute_calls, owner_calls};
use super::syscalls::{self, FILE_REQUESTS, NEWER_ATTRIBUTE_CALLS, SIGNALLING, STEERING};
use crate::protocol::{Abilities, Confinement};
use crate::sys::{self, Listener};

#[derive(Clone, Copy, PartialEq)]
enum Network {
    Supervised,
    Closed,
    Open,
}

/// Starts a launcher under the strongest filters that this host takes. A thread can't shed a
/// filter, so each attempt has a thread of its own.
pub(super) fn start_launcher(
    confinement: &Confinement,
    has_namespaces: bool,
    abilities: &mut Abilities,
    ruleset: impl Fn(bool) -> io::Result<Option<OwnedFd>>,
) -> io::Result<(Launcher, Option<Listener>)> {
    let guard_signals = !has_namespaces && confinement.landlock_abi < super::SCOPED_ABI;
    let guard_attributes = !has_namespaces && confinement.landlock_abi > 0;
    // Capabilities belong to a thread too, so the supervisor keeps its own.
    let drop_capabilities = || sys::keep_only_capabilities(super::CAP_DAC_OVERRIDE);
    let attempt = |network| -> io::Result<_> {
        let refusals = refusals(confinement, network, guard_signals).map_err(io::Error::other)?;
        let mut routing = routing(confinement, network, guard_signals);
        if network == Network::Supervised && (guard_attributes || confinement.override_modes) {
            routing.extend(attribute_calls().map(|call| (call, When::Always, NOTIFY)));
            routing.extend(NEWER_ATTRIBUTE_CALLS.map(|call| (call, When::Always, ABSENT)));
        } else if network == Network::Supervised && geteuid().is_root() {
            // Root needs no stand-in to give an open file to itself, as `tar` does with each.
            routing.push((SYS_fchown, When::IsNot(1, 0), NOTIFY));
            routing.push((SYS_fchown, When::IsNot(2, getegid().as_raw()), NOTIFY));
            let others = owner_calls().filter(|call| *call != SYS_fchown);
            routing.extend(others.map(|call| (call, When::Always, NOTIFY)));
        }
        let routing = assemble(&routing);
        Ok(Launcher::start(ruleset(network != Network::Open)?, move || {
            drop_capabilities()?;
            let listener = match network {
                Network::Supervised => {
                    Some(memory_is_readable().and_then(|()| Ok(Listener::install(&routing)?))?)
                }
                _ => apply_filter(&routing).map(|()| None).map_err(io::Error::other)?,
            };
            apply_filter(&refusals).map(|()| listener).map_err(io::Error::other)
        }))
    };
    let mut started = attempt(Network::Supervised)?;
    abilities.supervisor = started.as_ref().map(drop).map_err(ToString::to_string);
    if started.is_err() {
        started = attempt(if confinement.open_if_unsupervised {
            Network::Open
        } else {
            Network::Closed
        })?;
    }
    abilities.seccomp = started.as_ref().map(drop).map_err(ToString::to_string);
    let unfiltered = move || Ok(drop_capabilities().map(|()| None)?);
    started.or_else(|_| Launcher::start(ruleset(!confinement.open_if_unsupervised)?, unfiltered))
}

fn memory_is_readable() -> io::Result<()> {
    match fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default().trim() {
        "2" | "3" => Err(io::Error::other(
            "kernel.yama.ptrace_scope hides a command's memory from its parent",
        )),
        _ => Ok(()),
    }
}

/// A call is refused if all the conditions of one of its entries hold.
type Refusal = (i64, Vec<(u8, SeccompCmpOp, u32)>);

fn refusals(
    confinement: &Confinement,
    network: Network,
    guard_signals: bool,
) -> Result<BpfProgram, BackendError> {
    let mut entries = process_refusals(&confinement.syscalls, guard_signals);
    if network != Network::Open {
        entries.extend(network_refusals());
    }
    if (1..3).contains(&confinement.landlock_abi) {
        entries.extend(truncation_refusals());
    }
    let mut rules: BTreeMap<_, _> =
        syscalls::refused(&confinement.syscalls).map(|call| (call, Vec::new())).collect();
    for (call, conditions) in entries {
        // The kernel ignores the upper half of these arguments, so the filter must too.
        let condition = |(index, test, value): (_, _, u32)| {
            SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value.into())
        };
        let conditions = conditions.into_iter().map(condition).collect::<Result<_, _>>()?;
        rules.entry(call).or_default().push(SeccompRule::new(conditions)?);
    }
    // This also kills a process that uses another architecture's calls, such as i386's.
    let architecture = std::env::consts::ARCH.try_into()?;
    let refuse = SeccompAction::Errno(EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, architecture)?.try_into()
}

fn is(index: u8, value: c_int) -> (u8, SeccompCmpOp, u32) {
    (index, SeccompCmpOp::Eq, value as u32)
}

fn has(index: u8, flag: c_int) -> (u8, SeccompCmpOp, u32) {
    (index, SeccompCmpOp::MaskedEq(flag as u64), flag as u32)
}

fn process_refusals(allowed: &[String], guard_signals: bool) -> Vec<Refusal> {
    const F_SETOWN_EX: c_int = 15;
    const FIOSETOWN: c_int = 0x8901;
    const SIOCSPGRP: c_int = 0x8902;
    const IOPRIO_WHO_PROCESS: u32 = 1;
    let mut entries = vec![
        // Types into a terminal that the user's shell reads.
        (SYS_ioctl, vec![is(1, TIOCSTI as c_int)]),
        (SYS_ioctl, vec![is(1, TIOCLINUX as c_int)]),
        // A newer listener would get calls before the supervisor does.
        (
            SYS_seccomp,
            vec![
                is(0, SECCOMP_SET_MODE_FILTER as c_int),
                has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int),
            ],
        ),
        // These forms reach all of a user's or a group's processes.
        (SYS_setpriority, vec![(0, SeccompCmpOp::Ne, 0)]),
        (SYS_ioprio_set, vec![(0, SeccompCmpOp::Ne, IOPRIO_WHO_PROCESS)]),
    ];
    if !syscalls::is_lifted("unshare", allowed) {
        let flags = [
            CLONE_NEWUSER,
            CLONE_NEWNS,
            CLONE_NEWPID,
            CLONE_NEWNET,
            CLONE_NEWIPC,
            CLONE_NEWUTS,
            CLONE_NEWCGROUP,
        ];
        entries.extend(flags.map(|flag| (SYS_clone, vec![has(0, flag)])));
    }
    if guard_signals {
        // Each names, through a pointer, a process to be signalled when a file is ready.
        entries.push((SYS_fcntl, vec![is(1, F_SETOWN_EX)]));
        entries.extend([FIOSETOWN, SIOCSPGRP].map(|request| (SYS_ioctl, vec![is(1, request)])));
    }
    entries
}

fn network_refusals() -> Vec<Refusal> {
    // Fast Open connects without `connect`.
    let fast_open = [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)];
    let fast_open = fast_open.map(|(call, flags)| (call, vec![has(flags, MSG_FASTOPEN)]));
    // A source route sends packets somewhere other than the address that was checked.
    let routes = [
        (SOL_IP, IP_OPTIONS),
        (SOL_IPV6, IPV6_RTHDR),
        (SOL_IPV6, IPV6_2292RTHDR),
        (SOL_IPV6, IPV6_2292PKTOPTIONS),
    ];
    let routes = routes.map(|(level, option)| (SYS_setsockopt, vec![is(1, level), is(2, option)]));
    fast_open.into_iter().chain(routes).collect()
}

/// Before ABI 3, Landlock lets a file be emptied by a call that doesn't open it for writing.
fn truncation_refusals() -> Vec<Refusal> {
    let unwritten = |flags: u8, mode: c_int| {
        vec![(flags, SeccompCmpOp::MaskedEq((O_TRUNC | O_ACCMODE) as u64), (O_TRUNC | mode) as u32)]
    };
    let opens = [
        (SYS_openat, 2),
        #[cfg(target_arch = "x86_64")]
        (SYS_open, 1),
    ];
    let opens = opens
        .into_iter()
        .flat_map(|(call, flags)| [O_RDONLY, 3].map(|mode| (call, unwritten(flags, mode))));
    opens.chain([(SYS_truncate, vec![has(0, 0)])]).collect()
}

#[derive(Clone, Copy)]
enum When {
    Always,
    Is(usize, u32),
    IsNot(usize, u32),
    /// The argument is a socket type, with flags above its lowest bits.
    TypeIs(usize, c_int),
}

const NOTIFY: u32 = SECCOMP_RET_USER_NOTIF;
/// Makes a program fall back on an older call.
const ABSENT: u32 = SECCOMP_RET_ERRNO | ENOSYS as u32;
const REFUSE: u32 = SECCOMP_RET_ERRNO | EACCES as u32;
const UNSUPPORTED: u32 = SECCOMP_RET_ERRNO | EOPNOTSUPP as u32;
const PRETEND: u32 = SECCOMP_RET_ERRNO;

/// The first entry that matches decides.
fn routing(
    confinement: &Confinement,
    network: Network,
    guard_signals: bool,
) -> Vec<(i64, When, u32)> {
    use When::*;
    // A ring opens sockets and connects without any system call that a filter could see.
    let mut entries = [SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register]
        .map(|call| (call, Always, ABSENT))
        .to_vec();
    // The flags of these two are behind a pointer, where a filter can't look.
    if !syscalls::is_lifted("unshare", &confinement.syscalls) {
        entries.push((SYS_clone3, Always, ABSENT));
    }
    if (1..3).contains(&confinement.landlock_abi) {
        entries.push((SYS_openat2, Always, ABSENT));
    }
    // The supervisor and the watchdog must be able to read every process.
    entries.push((SYS_prctl, Is(0, PR_SET_DUMPABLE as u32), PRETEND));
    entries.extend(FILE_REQUESTS.map(|request| (SYS_ioctl, Is(1, request), UNSUPPORTED)));

    let judged = if network == Network::Supervised { NOTIFY } else { REFUSE };
    if network != Network::Open {
        entries.extend(
            [SYS_socket, SYS_connect, SYS_bind, SYS_listen].map(|call| (call, Always, judged)),
        );
        entries.push((SYS_socketpair, IsNot(0, AF_UNIX as u32), REFUSE));
        // One of a pair of datagram sockets can still send to any named socket. Raw means datagram
        // here.
        entries
            .extend([SOCK_DGRAM, SOCK_RAW].map(|kind| (SYS_socketpair, TypeIs(1, kind), judged)));
    }
    entries.extend(STEERING.map(|(call, pid)| (call, IsNot(pid, 0), judged)));
    if network == Network::Supervised {
        entries.push((SYS_ioctl, Is(1, TIOCGPTPEER as u32), NOTIFY));
    }
    if guard_signals && network == Network::Supervised {
        entries.extend(SIGNALLING.map(|call| (call, Always, NOTIFY)));
        entries.push((SYS_fcntl, Is(1, F_SETOWN as u32), NOTIFY));
        // Its target is a descriptor, which could be swapped after the check.
        entries.push((SYS_pidfd_send_signal, Always, ABSENT));
    }
    entries
}

fn assemble(entries: &[(i64, When, u32)]) -> BpfProgram {
    /// x32's calls have this bit set, and pass for x86-64's in the other filter's architecture
    /// check.
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    // The lower half of an argument in `struct seccomp_data`, on a little-endian machine.
    let argument = |index| load(16 + 8 * index);
    let equals = |value, yes, no| step(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no);
    let give = |action| step(BPF_RET | BPF_K, action, 0, 0);

    let mut program = vec![load(0), step(BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 0, 1), give(ABSENT)];
    for &(call, when, action) in entries {
        let body = match when {
            When::Always => vec![give(action)],
            When::Is(index, value) => {
                vec![argument(index), equals(value, 0, 1), give(action), load(0)]
            }
            When::IsNot(index, value) => {
                vec![argument(index), equals(value, 1, 0), give(action), load(0)]
            }
            When::TypeIs(index, kind) => {
                let mask = step(BPF_ALU | BPF_AND | BPF_K, 0xf, 0, 0);
                vec![argument(index), mask, equals(kind as u32, 0, 1), give(action), load(0)]
            }
        };
        program.push(equals(call as u32, 0, body.len() as u8));
        program.extend(body);
    }
    program.push(give(SECCOMP_RET_ALLOW));
    program
}
