//! The memory and the files of a thread that waits for an answer.

use std::cell::OnceCell;
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use nix::errno::Errno;

use super::{Supervisor, errno};
use crate::paths::handle;
use crate::sys::Call;

/// Spellings of the caller's own folder in /proc, which would lead the supervisor to its own.
const OWN_FOLDER: [(&str, &str); 3] =
    [("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/")];

pub(super) struct Caller<'a> {
    supervisor: &'a Supervisor,
    call: &'a Call,
    /// Opened only for a call that has something in it.
    memory: OnceCell<nix::Result<File>>,
}

impl Supervisor {
    pub(super) fn caller<'a>(&'a self, call: &'a Call) -> Caller<'a> {
        Caller { supervisor: self, call, memory: OnceCell::new() }
    }
}

impl Caller<'_> {
    fn memory(&self) -> nix::Result<&File> {
        let opened = self.memory.get_or_init(|| self.supervisor.memory(self.call, false));
        opened.as_ref().map_err(|errno| *errno)
    }

    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) -> nix::Result<()> {
        self.memory()?.read_exact_at(bytes, address).map_err(|_| Errno::EFAULT)
    }

    /// The socket address of a `bind` or a `connect`.
    pub(super) fn socket_address(&self, call: &Call) -> nix::Result<Vec<u8>> {
        let length = call.int(2) as usize;
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::EINVAL);
        }
        let mut address = vec![0; length];
        self.read(call.args[1], &mut address)?;
        Ok(address)
    }

    pub(super) fn string(&self, address: u64) -> nix::Result<CString> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        // The read stops early at the end of what is mapped.
        let count = self.memory()?.read_at(&mut bytes, address).map_err(|_| Errno::EFAULT)?;
        CStr::from_bytes_until_nul(&bytes[..count]).map(Into::into).map_err(|_| Errno::ENAMETOOLONG)
    }

    pub(super) fn descriptor(&self, number: i32) -> nix::Result<File> {
        handle(Path::new(&format!("/proc/{}/fd/{number}", self.call.thread)))
            .map_err(|_| Errno::EBADF)
    }

    /// A handle on what a path means to the caller. A relative one starts at the descriptor
    /// `folder`.
    pub(super) fn file(&self, folder: i32, path: &[u8], follow: bool) -> nix::Result<File> {
        let own = |(spelling, start): &(&str, &str)| {
            Some(((*start).to_owned(), path.strip_prefix(spelling.as_bytes())?))
        };
        let (start, rest) = OWN_FOLDER.iter().find_map(own).unwrap_or_else(|| match path {
            [b'/', rest @ ..] => ("root/".into(), rest),
            _ if folder == libc::AT_FDCWD => ("cwd/".into(), path),
            _ => (format!("fd/{folder}/"), path),
        });
        let path = [format!("/proc/{}/{start}", self.call.thread).as_bytes(), rest].concat();
        let flags = libc::O_PATH | if follow { 0 } else { libc::O_NOFOLLOW };
        File::options().read(true).custom_flags(flags).open(OsStr::from_bytes(&path)).map_err(errno)
    }
}
