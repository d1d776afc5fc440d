//! Settings for glibc's allocator, which suits colfs because it reuses freed pages and blocks
//! whatever their size, and so touches little memory.

/// Call this before starting any thread.
pub fn tune() {
    /// Below this a freed block is reused. fuser's buffers are just above, and so stay untouched.
    const KEPT_BYTES: libc::c_int = 16 << 20;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    #[cfg(target_env = "gnu")]
    // SAFETY: these only set numbers.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, KEPT_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * KEPT_BYTES);
        // Each arena keeps its own free memory, and the default is eight for each core.
        libc::mallopt(libc::M_ARENA_MAX, cores as libc::c_int + 1);
    }
}

/// Gives free memory back to the system.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}
