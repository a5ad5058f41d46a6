//! Finds an executor from the number in a waker, on any thread.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::id::EXECUTORS;
use super::inbox::{Hook, Inbox};

const CHUNK: usize = 64;
type Chunk = [OnceLock<Address>; CHUNK];

/// The first chunk is static, so that a dropped executor leaves nothing on the heap.
static FIRST: Chunk = [const { OnceLock::new() }; CHUNK];
static LATER: [OnceLock<Box<Chunk>>; EXECUTORS / CHUNK] =
    [const { OnceLock::new() }; EXECUTORS / CHUNK];
/// A bit for each number that an executor has, or that a dead executor's wakers still carry.
static TAKEN: Mutex<[u64; EXECUTORS / CHUNK]> = Mutex::new([0; EXECUTORS / CHUNK]);
static THREADS: AtomicUsize = AtomicUsize::new(1);

thread_local! {
    /// Zero until the thread makes an executor. Never reused, unlike the address of a thread-local.
    static THREAD: Cell<usize> = const { Cell::new(0) };
}

/// Where the executor with one number is.
pub(super) struct Address {
    pub number: usize,
    pub inbox: Inbox,
    /// A thread reads its own id here only between its own stores, so relaxed access is enough.
    thread: AtomicUsize,
    scheduler: AtomicPtr<()>,
}

fn taken() -> MutexGuard<'static, [u64; EXECUTORS / CHUNK]> {
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn address(number: usize) -> &'static Address {
    let chunk = match number / CHUNK {
        0 => &FIRST,
        later => &**LATER[later].get_or_init(|| Box::new([const { OnceLock::new() }; CHUNK])),
    };
    chunk[number % CHUNK].get_or_init(|| Address {
        number,
        inbox: Inbox::new(),
        thread: AtomicUsize::new(0),
        scheduler: AtomicPtr::new(ptr::null_mut()),
    })
}

/// Opens an inbox for a new executor, and returns it with the first serial number.
pub(super) fn claim(on_wake: Option<Hook>) -> (&'static Address, u64) {
    let clean = std::iter::from_fn(|| {
        let mut taken = taken();
        let (index, bits) = taken
            .iter_mut()
            .enumerate()
            .find(|(_, bits)| **bits != u64::MAX)?;
        let bit = bits.trailing_ones() as usize;
        *bits |= 1 << bit;
        Some(index * CHUNK + bit)
    });
    // A number with leaked wakers is a last resort: they keep deadlocks from being reported.
    (clean
        .chain(1..EXECUTORS)
        .filter(|&number| number != 0)
        .map(address))
    .find_map(|address| Some((address, address.inbox.open(on_wake.clone())?)))
    .unwrap_or_else(|| {
        panic!(
            "at most {} executors can exist at once on this platform",
            EXECUTORS - 1
        )
    })
}

/// Every number that may have an executor.
pub(super) fn numbers() -> Vec<usize> {
    let taken = taken();
    let chunks = taken.iter().enumerate().filter(|(_, bits)| **bits != 0);
    chunks
        .flat_map(|(index, bits)| {
            (0..CHUNK)
                .filter(move |bit| bits >> bit & 1 != 0)
                .map(move |bit| index * CHUNK + bit)
        })
        .collect()
}

impl Address {
    /// Records that the executor lives on this thread, at `scheduler`.
    pub fn settle(&self, scheduler: *const ()) {
        if THREAD.get() == 0 {
            let id = THREADS.fetch_update(Relaxed, Relaxed, |id| id.checked_add(1));
            THREAD.set(id.expect("too many threads have made executors"));
        }
        self.scheduler.store(scheduler.cast_mut(), Relaxed);
        self.thread.store(THREAD.get(), Relaxed);
    }

    /// The executor's scheduler if it lives on this thread, else null.
    pub fn local(&self) -> *const () {
        let thread = THREAD.get();
        if thread != 0 && self.thread.load(Relaxed) == thread {
            self.scheduler.load(Relaxed)
        } else {
            ptr::null()
        }
    }

    /// Ends the executor's stay. Dropping the result runs user code.
    pub fn vacate(&self, wakers: isize, next_serial: u64) -> impl Sized + use<> {
        self.thread.store(0, Relaxed);
        let (unused, leftovers) = self.inbox.close(wakers, next_serial);
        if unused {
            self.free();
        }
        leftovers
    }

    /// What a waker does when its executor is on another thread, or gone.
    pub fn post(&self, word: Option<usize>, wakers: isize) {
        if self.inbox.post_wake(word, wakers) {
            self.free();
        }
    }

    fn free(&self) {
        taken()[self.number / CHUNK] &= !(1 << (self.number % CHUNK));
    }
}
