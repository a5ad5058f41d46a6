//! Counting heap bytes, for suites that make [`Counting`] their global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static NET_BYTES: Cell<Option<isize>> = const { Cell::new(None) };
}

/// The system allocator, with a count that runs only between [`start`] and [`stop`].
///
/// At other times it adds one test of a thread-local flag to each call.
pub struct Counting;

/// Starts counting this thread's allocations.
pub fn start() {
    NET_BYTES.set(Some(0));
}

/// Stops counting, and gives the bytes that this thread asked for less those that it freed.
pub fn stop() -> isize {
    NET_BYTES.take().expect("`start` comes before `stop`")
}

#[inline]
fn count(bytes: isize) {
    if let Some(net) = NET_BYTES.get() {
        NET_BYTES.set(Some(net + bytes));
    }
}

// SAFETY: each method hands its arguments, and so its caller's promises, to `System` unchanged.
// `count` neither allocates nor unwinds.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        unsafe { System.realloc(block, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(block, layout) }
    }
}
