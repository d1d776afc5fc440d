//! The policy against a model of the kernel, over random interleavings of requests and replies.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const PAGE: u64 = PAGE_BYTES;

enum Request {
    /// `waited_for` is the kernel's second try, whose failure the program would see.
    Read {
        pid: u32,
        pages: Range<u64>,
        waited_for: bool,
    },
    Stat {
        pid: u32,
        habit: Habit,
    },
}

enum Reply {
    Data { pages: Range<u64> },
    Failure { pid: u32, pages: Range<u64> },
    Attributes { size: u64 },
}

/// One inode, as fs/fuse keeps it. A request remembers the `version` at which it was sent.
struct Kernel {
    size: u64,
    version: u32,
    cached_pages: BTreeSet<u64>,
    requests: Vec<(u32, Request)>,
    replies: Vec<(u32, u32, Reply)>,
}

impl Kernel {
    fn set_size(&mut self, size: u64, asked_at: u32) {
        if asked_at == self.version {
            (self.size, self.version) = (size, self.version + 1);
        }
    }

    fn is_busy_for(&self, wanted: u32) -> bool {
        let asks = |(_, request): &(u32, Request)| matches!(request, Request::Read { pid, .. } | Request::Stat { pid, .. } if *pid == wanted);
        self.requests.iter().any(asks) || self.replies.iter().any(|&(_, pid, _)| pid == wanted)
    }
}

/// A reader goes through the file with readahead while other programs, which share its descriptor,
/// call stat. Returns whether the reader could see zeros after the end.
fn shows_zeros(seed: u64, pass_end: fn(&mut SizePolicy, Range<u64>, u64, u32) -> AtEnd) -> bool {
    const READER: u32 = 1;
    let random = &mut Rng::with_seed(seed);
    let (size, mut is_measured) = (random.u64(1..6 * PAGE), false);
    let (mut policy, mut next_page, mut has_stopped) = (SizePolicy::default(), 0, false);
    let mut kernel = Kernel {
        size: HUGE,
        version: 0,
        cached_pages: BTreeSet::new(),
        requests: Vec::new(),
        replies: Vec::new(),
    };
    policy.open(Transport::PageCache);
    for _ in 0..80 {
        match random.u8(..8) {
            0 if next_page > 0 && !has_stopped => {
                let habit = [Habit::Relies, Habit::Streams, Habit::Lists][random.usize(..3)];
                let pid = random.u32(2..4);
                if !kernel.is_busy_for(pid) {
                    kernel
                        .requests
                        .push((kernel.version, Request::Stat { pid, habit }));
                }
            }
            1 | 2 if next_page * PAGE < kernel.size.min(size + 4 * PAGE) && !has_stopped => {
                let pages =
                    next_page..(next_page + random.u64(1..4)).min(kernel.size.div_ceil(PAGE));
                next_page = pages.end;
                policy.begin_read();
                kernel.requests.push((
                    kernel.version,
                    Request::Read {
                        pid: READER,
                        pages,
                        waited_for: false,
                    },
                ));
            }
            3..6 if !kernel.requests.is_empty() => {
                let (version, request) = kernel
                    .requests
                    .swap_remove(random.usize(..kernel.requests.len()));
                let (pid, reply) = match request {
                    Request::Stat { pid, habit } => {
                        let told = if is_measured {
                            Size::Exact
                        } else {
                            policy.stat(habit, pid, false)
                        };
                        assert_eq!(
                            told,
                            Size::Exact,
                            "seed {seed}: a file that is being read has one size"
                        );
                        is_measured = true;
                        policy.tell_exact();
                        (pid, Reply::Attributes { size })
                    }
                    Request::Read { pid, pages, .. } if pages.end * PAGE <= size => {
                        (pid, Reply::Data { pages })
                    }
                    Request::Read {
                        pid,
                        pages,
                        waited_for,
                    } => {
                        is_measured = true;
                        match pass_end(&mut policy, pages.start * PAGE..pages.end * PAGE, size, pid)
                        {
                            AtEnd::Short => (pid, Reply::Data { pages }),
                            AtEnd::FailOnce => {
                                assert!(!waited_for, "seed {seed}: the reader saw an error");
                                (pid, Reply::Failure { pid, pages })
                            }
                        }
                    }
                };
                kernel.replies.push((version, pid, reply));
            }
            6.. if !kernel.replies.is_empty() => match kernel
                .replies
                .swap_remove(random.usize(..kernel.replies.len()))
            {
                (version, _, Reply::Attributes { size }) => kernel.set_size(size, version),
                (version, _, Reply::Data { pages }) => {
                    let found_end = size.max(pages.start * PAGE);
                    if pages.end * PAGE > size && found_end < kernel.size {
                        kernel.set_size(found_end, version);
                    }
                    kernel.cached_pages.extend(pages);
                }
                // The reader gets no further than the page with the end, and asks for that again.
                (_, _, Reply::Failure { pid, pages }) if pages.contains(&(size / PAGE)) => {
                    let (pages, waited_for) = (size / PAGE..size / PAGE + 1, true);
                    kernel.requests.push((
                        kernel.version,
                        Request::Read {
                            pid,
                            pages,
                            waited_for,
                        },
                    ));
                    has_stopped = true;
                }
                (_, _, Reply::Failure { .. }) => {}
            },
            _ => {}
        }
        if kernel.size > size && kernel.cached_pages.contains(&(size / PAGE)) {
            return true;
        }
    }
    false
}

#[test]
fn no_interleaving_shows_zeros_after_the_end() {
    let with_zeros = |pass_end| (0..20_000).find(|&seed| shows_zeros(seed, pass_end));
    assert_eq!(with_zeros(SizePolicy::pass_end), None);
    assert!(
        with_zeros(|_, _, _, _| AtEnd::Short).is_some(),
        "the model must show the race"
    );
}

#[test]
fn only_a_lone_streaming_program_gets_the_huge_size() {
    let opened = |times| {
        let mut policy = SizePolicy::default();
        (0..times).for_each(|_| policy.open(Transport::PageCache));
        policy
    };
    assert_eq!(opened(1).stat(Habit::Streams, 7, false), Size::Huge);
    assert_eq!(opened(1).stat(Habit::Streams, 7, true), Size::Exact);
    assert_eq!(opened(2).stat(Habit::Streams, 7, false), Size::Exact);
    assert_eq!(opened(0).stat(Habit::Relies, 7, false), Size::Exact);
    assert_eq!(opened(0).stat(Habit::Lists, 7, false), Size::Estimate);
    assert_eq!(opened(1).stat(Habit::Lists, 7, false), Size::Exact);
    assert_eq!(opened(1).stat(Habit::Pages, 7, false), Size::Exact);
    let mut shared = opened(1);
    assert_eq!(shared.stat(Habit::Relies, 7, false), Size::Exact);
    assert_eq!(shared.stat(Habit::Streams, 8, false), Size::Exact);
}

#[test]
fn a_short_read_is_not_trusted_beside_another_programs_stat() {
    let mut policy = SizePolicy::default();
    policy.open(Transport::PageCache);
    assert_eq!(policy.stat(Habit::Streams, 7, false), Size::Huge);
    assert_eq!(policy.clone().pass_end(0..2 * PAGE, 100, 7), AtEnd::Short);
    assert_eq!(policy.pass_end(0..2 * PAGE, 100, 8), AtEnd::FailOnce);
    assert_eq!(policy.pass_end(0..PAGE, 100, 8), AtEnd::Short);
}
