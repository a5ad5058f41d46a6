//! The free places of a bounded queue.

use std::cell::Cell;

use super::pump::STRETCH;
use crate::sync::{Semaphore, TryAcquireError};
use crate::yield_now;

/// How many places are taken from the semaphore at once.
const LEASE: usize = 64;

/// A semaphore whose permits mostly cost one subtraction. It is still first come, first served:
/// places are leased only while nobody waits, and nobody waits until they are used up.
pub(super) struct Room {
    leased: Cell<usize>,
    /// Places that can be leased before the next yield.
    allowance: Cell<usize>,
    places: Semaphore,
}

impl Room {
    #[track_caller]
    pub fn new(capacity: usize, label: &'static str) -> Room {
        let places = Semaphore::new(capacity);
        places.label(label);
        Room {
            leased: Cell::new(0),
            allowance: Cell::new(STRETCH),
            places,
        }
    }

    /// Takes a place if that is cheap. If not, use [`take`](Room::take) or
    /// [`try_take`](Room::try_take).
    #[inline]
    pub fn take_leased(&self) -> bool {
        let left = self.leased.get().checked_sub(1);
        left.map(|left| self.leased.set(left)).is_some()
    }

    /// Waits for a place. Gives `false` once the room is closed.
    pub async fn take(&self) -> bool {
        // Leased places escape the executor's forced yields, and must not outrun the consumer.
        if self.allowance.get() <= LEASE {
            self.allowance.set(STRETCH);
            if self.places.available_permits() > 0 {
                yield_now().await;
            }
        }
        let Ok(place) = self.places.acquire().await else {
            return false;
        };
        place.forget();
        self.lease();
        true
    }

    pub fn try_take(&self) -> Result<(), TryAcquireError> {
        self.places.try_acquire()?.forget();
        self.lease();
        Ok(())
    }

    fn lease(&self) {
        let count = self.places.available_permits().min(LEASE);
        if count > 0
            && let Ok(places) = self.places.try_acquire_many(count)
        {
            places.forget();
            self.leased.update(|leased| leased + count);
            self.allowance.update(|left| left.saturating_sub(count + 1));
        }
    }

    pub fn give_back(&self, count: usize) {
        self.places.add_permits(count);
    }

    pub fn close(&self) {
        self.leased.set(0);
        self.places.close();
    }
}
