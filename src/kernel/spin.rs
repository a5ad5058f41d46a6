//! Looking for a moment before going to sleep.
//!
//! Sleeping and being woken takes tens of microseconds, and an answer from a thread that is awake
//! takes less than one. So a thread that is in a conversation with another looks for about as much
//! processor time as a sleep would cost it anyway.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

const GLANCE: Duration = Duration::from_micros(3);
/// Outlasts the other thread's waking up. Two threads that both sleep between messages need one
/// such look to get back into step.
const STARE: Duration = Duration::from_micros(50);
/// Stares come after this many glances in vain, and then ever more rarely, down to one in `RAREST`.
const FIRST: u32 = 4;
const RAREST: u32 = 256;

/// With one core, the other thread cannot answer while this one looks.
static PARALLEL: LazyLock<bool> =
    LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

thread_local! {
    /// Looks in a row that a glance would not have been enough for.
    static MISSES: Cell<u32> = const { Cell::new(0) };
}

/// Looks until `ready`, or until that is no longer worth it. Returns whether it was.
pub fn spin_until(ready: impl Fn() -> bool) -> bool {
    if !*PARALLEL {
        return false;
    }
    let misses = MISSES.get();
    let stare = misses >= FIRST && (misses.is_power_of_two() || misses.is_multiple_of(RAREST));
    let (start, limit) = (Instant::now(), if stare { STARE } else { GLANCE });
    loop {
        // Each look takes a cache line away from the thread that is about to write it.
        (0..24).for_each(|_| std::hint::spin_loop());
        let (found, spent) = (ready(), start.elapsed());
        if found || spent >= limit {
            MISSES.set(if spent < GLANCE {
                0
            } else {
                misses.wrapping_add(1)
            });
            return found;
        }
    }
}
