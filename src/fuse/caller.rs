//! The program behind a request, as far as /proc tells.

use std::fs;

/// How a program treats a file's size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    /// It may rely on the size. Every program that is not in the table is taken to.
    Relies,
    /// It may ask for the size, and then reads to the end whatever it was told.
    Streams,
    /// It seeks by the size unless the file refuses to seek.
    Pages,
    /// It only shows the size.
    Lists,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Program {
    pub habit: Habit,
    /// It takes a short read in its stride, so it can have each line of a slow file as soon as
    /// that is found.
    pub takes_short_reads: bool,
    /// Its reads are so large that a request for each costs little.
    pub reads_in_bulk: bool,
    /// It reads a file that it has opened once through, on one thread.
    pub reads_straight: bool,
}

/// By the executable's name, so that neither a script called `jq` nor a link to busybox passes.
/// A name here needs a mount test over all of that program's ways of reading.
pub fn program(pid: u32) -> Program {
    let executable = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    let name = match executable.file_name().and_then(|name| name.to_str()) {
        Some("gawk") if has_gawk_extension(pid) => "",
        name => name.unwrap_or_default(),
    };
    let habit = match name {
        "cat" | "grep" | "gawk" | "sed" | "cut" | "paste" | "jq" => Habit::Streams,
        "less" => Habit::Pages,
        "ls" | "tree" => Habit::Lists,
        _ => Habit::Relies,
    };
    Program {
        habit,
        takes_short_reads: matches!(name, "cat" | "grep" | "gawk" | "sed" | "less" | "head"),
        reads_in_bulk: name == "cat" || name == "dd" && has_large_blocks(pid),
        reads_straight: habit == Habit::Streams || matches!(name, "wc" | "mawk"),
    }
}

fn has_large_blocks(pid: u32) -> bool {
    let arguments = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let arguments = String::from_utf8_lossy(&arguments);
    let size = arguments
        .split('\0')
        .find_map(|argument| argument.strip_prefix("bs="));
    size.is_some_and(|size| parse_size::parse_size(size).is_ok_and(|bytes| bytes >= 128_000))
}

/// Extensions such as `readfile` do rely on the size.
fn has_gawk_extension(pid: u32) -> bool {
    let maps = fs::read(format!("/proc/{pid}/maps"));
    maps.map_or(true, |maps| {
        memchr::memmem::find(&maps, b"/gawk/").is_some()
    })
}

pub fn has_ended(pid: u32) -> bool {
    pid != 0 && fs::symlink_metadata(format!("/proc/{pid}")).is_err()
}

/// Whether the only signals that wait for this thread are ones that programs handle in passing.
/// Failing its call with EINTR for those would make `test -s` and the like give a wrong answer.
pub fn is_only_notified(pid: u32) -> bool {
    use libc::{
        SIGCHLD, SIGCONT, SIGIO, SIGPROF, SIGSTOP, SIGTSTP, SIGURG, SIGUSR1, SIGUSR2, SIGVTALRM,
        SIGWINCH,
    };
    const PASSING: [i32; 11] = [
        SIGCHLD, SIGCONT, SIGIO, SIGPROF, SIGSTOP, SIGTSTP, SIGURG, SIGUSR1, SIGUSR2, SIGVTALRM,
        SIGWINCH,
    ];
    let passing: u64 = PASSING.iter().map(|signal| 1 << (signal - 1)).sum();
    let Ok(status) = fs::read(format!("/proc/{pid}/status")) else {
        return false;
    };
    let status = String::from_utf8_lossy(&status);
    let set = |key: &str| {
        let digits = status.lines().find_map(|line| line.strip_prefix(key));
        digits
            .and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok())
            .unwrap_or(0)
    };
    (set("SigPnd:") | set("ShdPnd:")) & !set("SigBlk:") & !passing == 0
}
