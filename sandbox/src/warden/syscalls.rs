//! The system calls that commands may not make, each with its reason.

use libc::*;

/// Not yet in libc. Numbers this high are the same on every architecture.
const SYS_OPEN_TREE_ATTR: i64 = 467;
#[cfg(target_arch = "x86_64")]
const SYS_KEXEC_FILE_LOAD: i64 = 320;
#[cfg(target_arch = "aarch64")]
const SYS_KEXEC_FILE_LOAD: i64 = 294;

/// What `allowed_syscalls` can lift, by the name that it takes there.
const LIFTABLE: &[(&str, &[i64])] = &[
    // Loads programs into the kernel, and has a long history of exploits.
    ("bpf", &[SYS_bpf]),
    // Replaces the kernel.
    ("kexec_load", &[SYS_kexec_load, SYS_KEXEC_FILE_LOAD]),
    // Keyrings hold the user's credentials, and no path rule covers them.
    ("keyctl", &[SYS_keyctl, SYS_add_key, SYS_request_key]),
    // Changes what a path means.
    (
        "mount",
        &[
            SYS_mount,
            SYS_umount2,
            SYS_pivot_root,
            SYS_fsopen,
            SYS_fsconfig,
            SYS_fsmount,
            SYS_fspick,
            SYS_move_mount,
            SYS_open_tree,
            SYS_OPEN_TREE_ATTR,
            SYS_mount_setattr,
        ],
    ),
    // Observes other processes and the kernel.
    ("perf_event_open", &[SYS_perf_event_open]),
    // Reads and steers other processes.
    (
        "ptrace",
        &[SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd, SYS_kcmp],
    ),
    // Leaves the sandbox's namespaces.
    ("setns", &[SYS_setns]),
    // A new user namespace grants capabilities. The filters treat `clone` with a namespace flag
    // alike.
    ("unshare", &[SYS_unshare]),
];

const NEVER: &[i64] = &[
    // Stalls the kernel at will, and the supervisor when it reads the caller's memory.
    SYS_userfaultfd,
    // Opens a file without walking its path.
    SYS_open_by_handle_at,
    // The kernel's log tells of the whole host.
    SYS_syslog,
    // These administer the host. They need capabilities too, so this is a second wall.
    SYS_acct,
    SYS_delete_module,
    SYS_finit_module,
    SYS_init_module,
    SYS_quotactl,
    SYS_reboot,
    SYS_swapoff,
    SYS_swapon,
];

pub(crate) fn check_syscall_names(names: &[String]) -> Result<(), String> {
    let known: Vec<_> = LIFTABLE.iter().map(|(name, _)| *name).chain(["*"]).collect();
    match names.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(format!("allowed_syscalls: {name:?} is not one of {}", known.join(", "))),
        None => Ok(()),
    }
}

pub(super) fn is_lifted(group: &str, allowed: &[String]) -> bool {
    allowed.iter().any(|name| name == group || name == "*")
}

pub(super) fn refused(allowed: &[String]) -> impl Iterator<Item = i64> {
    let kept = LIFTABLE.iter().filter(|(group, _)| !is_lifted(group, allowed));
    kept.flat_map(|(_, calls)| *calls).chain(NEVER).copied()
}

/// Calls that change another process, with the place of its number among the arguments. Zero means
/// the caller.
pub(super) const STEERING: [(i64, usize); 7] = [
    (SYS_prlimit64, 0),
    (SYS_sched_setaffinity, 0),
    (SYS_sched_setattr, 0),
    (SYS_sched_setparam, 0),
    (SYS_sched_setscheduler, 0),
    (SYS_setpriority, 1),
    (SYS_ioprio_set, 1),
];

/// Calls that signal the process or thread in their first argument.
pub(super) const SIGNALLING: [i64; 5] =
    [SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];

/// `setxattrat`, `removexattrat` and `file_setattr`, which the supervisor doesn't serve.
pub(super) const NEWER_ATTRIBUTE_CALLS: [i64; 3] = [463, 466, 469];

/// Requests to `ioctl` that change or copy a file through a descriptor that is open for reading,
/// unseen by Landlock. The last two swap the contents of files and leave their times.
pub(super) const FILE_REQUESTS: [u32; 15] = [
    0x4008_6602, // FS_IOC_SETFLAGS
    0x401c_5820, // FS_IOC_FSSETXATTR
    0x4008_7602, // FS_IOC_SETVERSION
    0x4008_6604, // EXT4_IOC_SETVERSION
    0x4080_6685, // FS_IOC_ENABLE_VERITY
    0x800c_6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x5000_9401, // BTRFS_IOC_SNAP_CREATE
    0x5000_9417, // BTRFS_IOC_SNAP_CREATE_V2
    0x5000_940e, // BTRFS_IOC_SUBVOL_CREATE
    0x5000_9418, // BTRFS_IOC_SUBVOL_CREATE_V2
    0x5000_940f, // BTRFS_IOC_SNAP_DESTROY
    0x5000_943f, // BTRFS_IOC_SNAP_DESTROY_V2
    0x4008_941a, // BTRFS_IOC_SUBVOL_SETFLAGS
    0xc028_660f, // EXT4_IOC_MOVE_EXT
    0xc0c0_586d, // XFS_IOC_SWAPEXT
];
