//! How much memory the whole process holds.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static HEAP: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// Counts all threads together, since one frees what another allocates.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each method hands its arguments, and so its caller's promises, to `System` unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(
            HEAP.fetch_add(layout.size(), Relaxed) + layout.size(),
            Relaxed,
        );
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}

/// In bytes.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub heap: usize,
    /// The largest heap since the sample before.
    pub peak: usize,
    pub resident: usize,
}

pub fn sample() -> Sample {
    let heap = HEAP.load(Relaxed);
    let status = std::fs::read_to_string("/proc/self/status").expect("the soak runs on Linux");
    let kibibytes = status.lines().find_map(|line| {
        let value = line.strip_prefix("VmRSS:")?.strip_suffix("kB")?;
        value.trim().parse::<usize>().ok()
    });
    Sample {
        heap,
        peak: PEAK.swap(0, Relaxed),
        resident: 1024 * kibibytes.expect("the status names the resident size"),
    }
}
