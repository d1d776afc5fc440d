//! Hands signals to a thread, where any code may run.

use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::model::Result;

/// Calls `handle` for each signal that would otherwise end the process and strand its mount.
pub fn on_ending(mut handle: impl FnMut(Signal) + Send + 'static) -> Result<()> {
    let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let ending = [SIGINT, SIGQUIT, SIGTERM].into_iter().chain(hangup);
    let mut signals = Signals::new(ending.map(|signal| signal as i32))?;
    let thread = std::thread::Builder::new().name("colfs-signals".into());
    thread.spawn(move || {
        let received = signals.forever().filter_map(|n| Signal::try_from(n).ok());
        received.for_each(&mut handle);
    })?;
    Ok(())
}

/// As nohup leaves SIGHUP.
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
