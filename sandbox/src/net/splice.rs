//! Moves a download from one socket to another inside the kernel.

use std::io;
use std::os::fd::AsFd;

use nix::fcntl::{FcntlArg, OFlag, SpliceFFlags, fcntl, splice};
use nix::unistd::pipe2;
use tokio::io::Interest;
use tokio::net::TcpStream;

const PIPE_BYTES: usize = 1 << 20;
/// A user's pipes may hold only so much in all, so only a long download gets a large one.
const LONG_DOWNLOAD_BYTES: usize = 4 << 20;

/// Goes on until `from` ends.
pub(super) async fn splice_all(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let (outlet, inlet) = pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
    let mut total = 0;
    loop {
        // The pipe is empty here, so only the socket can make this wait.
        let taken = from.async_io(Interest::READABLE, || pass(from, &inlet, PIPE_BYTES)).await?;
        if taken == 0 {
            return Ok(());
        }
        let mut left = taken;
        while left > 0 {
            left -= to.async_io(Interest::WRITABLE, || pass(&outlet, to, left)).await?;
        }
        if (total..total + taken).contains(&LONG_DOWNLOAD_BYTES) {
            // A small pipe is only slower.
            let _ = fcntl(&inlet, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES as i32));
        }
        total += taken;
    }
}

fn pass(from: impl AsFd, to: impl AsFd, bytes: usize) -> io::Result<usize> {
    Ok(splice(from, None, to, None, bytes, SpliceFFlags::SPLICE_F_NONBLOCK)?)
}
