//! Runs our work in a child process, so that this one outlives any end that it comes to.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};

/// A child that takes longer is taken to hang.
const TIME_LIMIT_SECONDS: u32 = 15 * 60;

/// How a child failed. It has logged its own error, if it lived to.
#[derive(Debug, thiserror::Error)]
pub enum ChildError {
    #[error("could not run its work in a child process ({0})")]
    System(#[from] io::Error),
    #[error("failed ({0})")]
    Failed(ExitStatus),
}

/// Does `work` in a copy of this process, which must not have started any thread yet.
///
/// A fork needs no path to our own binary, and keeps the descriptors that the caller opened.
pub fn run(work: impl FnOnce() -> anyhow::Result<()>) -> Result<(), ChildError> {
    allow_waiting();
    // SAFETY: The process has one thread, so the child inherits no lock that another holds.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error().into()),
        0 => {
            limit_lifetime();
            let outcome = work().inspect_err(|error| log::error!("{error:#}"));
            process::exit(outcome.is_err().into())
        }
        child => match wait(child)? {
            status if status.success() => Ok(()),
            status => Err(ChildError::Failed(status)),
        },
    }
}

/// If the caller ignores `SIGCHLD`, so do we, and the kernel would discard our children's statuses.
pub fn allow_waiting() {
    // SAFETY: This installs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Ends this process when its time is up, or when its parent dies and the job is abandoned.
fn limit_lifetime() {
    // SAFETY: These calls take only numbers, and install no handler.
    unsafe {
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::alarm(TIME_LIMIT_SECONDS);
        #[cfg(any(target_os = "linux", target_os = "android"))]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    }
}

fn wait(child: libc::pid_t) -> io::Result<ExitStatus> {
    let mut status = 0;
    // SAFETY: The pointer is to a live integer.
    while unsafe { libc::waitpid(child, &mut status, 0) } == -1 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(ExitStatus::from_raw(status))
}
