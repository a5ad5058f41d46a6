//! What a bus counts.

use std::cell::Cell;
use std::iter::Sum;

/// What a bus has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Values that reached the bus, from outside or from its handlers. One that is still queued
    /// does not count yet.
    pub values_in: u64,
    /// Values that reached the end of a chain.
    pub values_out: u64,
    /// Values that nobody took: no subscription wanted the key, or the bus or a channel was closed.
    pub dropped: u64,
    /// Panics and errors in handlers.
    pub failed: u64,
    /// Entities in memory now.
    pub entities: u64,
}

impl Sum for Counters {
    fn sum<I: Iterator<Item = Counters>>(buses: I) -> Counters {
        buses.fold(Counters::default(), |sum, bus| Counters {
            values_in: sum.values_in + bus.values_in,
            values_out: sum.values_out + bus.values_out,
            dropped: sum.dropped + bus.dropped,
            failed: sum.failed + bus.failed,
            entities: sum.entities + bus.entities,
        })
    }
}

/// A number that changes behind a shared reference.
#[derive(Debug, Default)]
pub(super) struct Count(Cell<u64>);

impl Count {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.get()
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.set(self.0.get() + amount);
    }

    #[inline]
    pub fn subtract(&self, amount: u64) {
        self.0.set(self.0.get() - amount);
    }
}

/// The running form of [`Counters`].
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub values_in: Count,
    pub values_out: Count,
    pub dropped: Count,
    pub failed: Count,
    pub entities: Count,
}

impl Tally {
    /// Counts a value that no subscription wants.
    #[inline]
    pub fn count_unclaimed(&self) {
        self.values_in.add(1);
        self.dropped.add(1);
    }

    pub fn read(&self) -> Counters {
        Counters {
            values_in: self.values_in.get(),
            values_out: self.values_out.get(),
            dropped: self.dropped.get(),
            failed: self.failed.get(),
            entities: self.entities.get(),
        }
    }
}
