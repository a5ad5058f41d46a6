//! Yielding by the clock, since one input may take any time and checkpoints and leases cannot wait.

use std::cell::Cell;
use std::time::Duration;

use crate::time::{self, Instant};
use crate::yield_now;

const LENGTH: Duration = Duration::from_millis(1);
/// While the clock is read more often than this, readings are skipped.
const OFTEN: Duration = Duration::from_micros(20);
const MOST_SKIPS: u8 = 15;

/// The time for which a coroutine takes inputs before the others run.
pub struct Turn {
    began: Cell<Instant>,
    last_reading: Cell<Instant>,
    skips: Cell<u8>,
    skips_left: Cell<u8>,
}

impl Turn {
    pub fn begin() -> Turn {
        Turn {
            began: Cell::new(time::now()),
            last_reading: Cell::new(time::now()),
            skips: Cell::new(0),
            skips_left: Cell::new(0),
        }
    }

    /// To be asked once for each input.
    #[inline]
    pub fn is_over(&self) -> bool {
        let left = self.skips_left.get().checked_sub(1);
        left.map(|left| self.skips_left.set(left)).is_none() && self.read_clock()
    }

    fn read_clock(&self) -> bool {
        let now = time::now();
        let skips = match now - self.last_reading.replace(now) < OFTEN {
            true => MOST_SKIPS.min(self.skips.get() * 2 + 1),
            false => 0,
        };
        self.skips.set(skips);
        self.skips_left.set(skips);
        now - self.began.get() >= LENGTH
    }

    /// Lets the others run, and begins the next turn.
    pub async fn pass(&self) {
        yield_now().await;
        self.began.set(time::now());
    }
}
