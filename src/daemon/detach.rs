//! Forks the daemon. Until it is ready it shares its caller's terminal, and dies with its caller.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{self, ForkResult};

use crate::model::{Error, ErrorKind, Result};

pub enum Side {
    /// The daemon is ready, or has printed why not and exited with this status.
    Caller {
        status: i32,
    },
    Daemon(Caller),
}

/// The process that waits for the daemon to be ready.
pub struct Caller(PipeWriter);

/// Must be called before any thread is started.
pub fn fork() -> Result<Side> {
    close_inherited_descriptors();
    let (mut readiness, ready) = io::pipe()?;
    // SAFETY: there is no other thread, so none can hold a lock that the child needs.
    let ForkResult::Parent { child } = unsafe { unistd::fork() }.map_err(io::Error::from)? else {
        set_pdeathsig(Signal::SIGTERM).map_err(io::Error::from)?;
        return Ok(Side::Daemon(Caller(ready)));
    };
    drop(ready);
    if readiness.read_exact(&mut [0]).is_ok() {
        return Ok(Side::Caller { status: 0 });
    }
    let cause = match waitpid(child, None).map_err(io::Error::from)? {
        WaitStatus::Exited(_, status @ 1..) => return Ok(Side::Caller { status }),
        WaitStatus::Signaled(_, signal, _) => format!("the daemon was killed by {signal}"),
        _ => "the daemon was stopped before the mount answered".into(),
    };
    Err(Error::new(ErrorKind::Io, cause))
}

impl Caller {
    /// Lets go of the caller's terminal, pipes and directory, and then lets it return.
    pub fn release(mut self) -> io::Result<()> {
        set_pdeathsig(None)?;
        unistd::setsid()?;
        std::env::set_current_dir("/")?;
        let null = File::options().read(true).write(true).open("/dev/null")?;
        unistd::dup2_stdin(&null)?;
        unistd::dup2_stdout(&null)?;
        unistd::dup2_stderr(&null)?;
        self.0.write_all(&[0])
    }
}

/// A pipe or a lock that the caller has left open must not stay open for the life of the mount.
fn close_inherited_descriptors() {
    // SAFETY: nothing in this process has opened a descriptor that it still uses.
    unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) };
}
