//! Recycles the memory of tasks and sources by size, within a bound, while the thread has an executor.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

const GRAIN: usize = 8;
const LARGEST: usize = 2048;
/// The sanitizer build keeps nothing, so that it sees every use after free.
const LIMIT: usize = if cfg!(rondel_no_recycling) {
    0
} else {
    512 * 1024
};

struct Pool {
    /// For each size, a stack of spare blocks threaded through their first words.
    spare: [Cell<*mut u8>; LARGEST / GRAIN + 1],
    /// How many more bytes may be kept.
    room: Cell<usize>,
    executors: Cell<usize>,
}

thread_local! {
    static POOL: Pool = const {
        Pool {
            spare: [const { Cell::new(ptr::null_mut()) }; LARGEST / GRAIN + 1],
            room: Cell::new(0),
            executors: Cell::new(0),
        }
    };
}

#[inline]
fn is_pooled(layout: Layout) -> bool {
    layout.align() == GRAIN && layout.size() <= LARGEST
}

/// Uninitialised memory for a `T`, which must be at least a pointer wide.
#[inline]
pub(super) fn allocate<T>() -> NonNull<T> {
    const { assert!(size_of::<T>() >= size_of::<*mut u8>()) };
    let layout = Layout::new::<T>();
    let spare = POOL.with(|pool| {
        if !is_pooled(layout) {
            return None;
        }
        let stack = &pool.spare[layout.size() / GRAIN];
        let block = NonNull::new(stack.get())?;
        // SAFETY: `free` wrote the next block's address at the start of this one.
        stack.set(unsafe { block.cast::<*mut u8>().read() });
        pool.room.set(pool.room.get() + layout.size());
        Some(block)
    });
    spare.unwrap_or_else(|| allocate_fresh(layout)).cast()
}

#[inline(never)]
fn allocate_fresh(layout: Layout) -> NonNull<u8> {
    POOL.with(|pool| {
        // A pool that is full of other sizes would never serve this one.
        if is_pooled(layout) && pool.room.get() < layout.size() && pool.executors.get() > 0 {
            pool.empty(LIMIT);
        }
    });
    // SAFETY: `allocate` has checked that the size is not zero.
    NonNull::new(unsafe { alloc::alloc(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

/// # Safety
///
/// `block` came from [`allocate`] for a type of this layout, and is not used again.
#[inline]
pub(super) unsafe fn free(block: NonNull<u8>, layout: Layout) {
    POOL.with(|pool| {
        if is_pooled(layout) && layout.size() <= pool.room.get() {
            pool.room.set(pool.room.get() - layout.size());
            let next = pool.spare[layout.size() / GRAIN].replace(block.as_ptr());
            // SAFETY: the block is ours, aligned, and at least a pointer wide.
            unsafe { block.cast::<*mut u8>().write(next) };
        } else {
            // SAFETY: the caller's promise.
            unsafe { alloc::dealloc(block.as_ptr(), layout) };
        }
    });
}

impl Pool {
    #[cold]
    fn empty(&self, room: usize) {
        for (class, stack) in self.spare.iter().enumerate() {
            while let Some(block) = NonNull::new(stack.get()) {
                // SAFETY: `free` put the block on the stack for its layout, and wrote its first word.
                unsafe {
                    stack.set(block.cast::<*mut u8>().read());
                    alloc::dealloc(
                        block.as_ptr(),
                        Layout::from_size_align_unchecked(class * GRAIN, GRAIN),
                    );
                }
            }
        }
        self.room.set(room);
    }
}

/// Keeps the pool open. The thread's last lease returns every spare block.
pub(super) struct Lease(());

impl Lease {
    pub fn new() -> Lease {
        POOL.with(|pool| {
            if pool.executors.replace(pool.executors.get() + 1) == 0 {
                pool.room.set(LIMIT);
            }
        });
        Lease(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        POOL.with(|pool| {
            if pool.executors.replace(pool.executors.get() - 1) == 1 {
                pool.empty(0);
            }
        });
    }
}
