//! The values that wait on a bus.

use std::cell::Cell;
use std::collections::VecDeque;

use super::STRETCH;
use crate::topology::key::{BusKey, SpareKeys};
use crate::topology::room::Room;

/// Keys, each with its hash and its value. Hashing on the way in leaves the loop that delivers so
/// short that the cache misses of several lookups overlap.
type Queue<K, V> = VecDeque<(<K as ToOwned>::Owned, (u64, V))>;

pub(in crate::topology) struct Queues<K: ?Sized + BusKey, V> {
    /// What handlers have published.
    pub inner: Queue<K, V>,
    /// What has come from outside. Each waits for what the one before it set off.
    pub outer: Queue<K, V>,
    pub spare: SpareKeys<K>,
}

/// One of the two queues.
#[derive(Clone, Copy)]
pub(in crate::topology) enum Side {
    Inner,
    Outer,
}

impl<K: ?Sized + BusKey, V> Queues<K, V> {
    pub fn new() -> Self {
        Queues {
            inner: VecDeque::new(),
            outer: VecDeque::new(),
            spare: SpareKeys::new(),
        }
    }

    #[inline(always)]
    pub fn side(&mut self, side: Side) -> &mut Queue<K, V> {
        match side {
            Side::Inner => &mut self.inner,
            Side::Outer => &mut self.outer,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, side: Side, hash: u64, key: &K, value: V) {
        let key = self.spare.copy(key);
        self.side(side).push_back((key, (hash, value)));
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.inner.len() + self.outer.len()
    }

    /// Gives back the memory of a burst that is over.
    #[inline]
    pub fn shrink(&mut self) {
        for queue in [&mut self.inner, &mut self.outer] {
            if queue.capacity() > 8 * STRETCH && queue.is_empty() {
                queue.shrink_to(STRETCH);
            }
        }
    }
}

/// The limit on `outer` under queued dispatch.
pub(in crate::topology) struct Bound {
    pub capacity: usize,
    pub room: Room,
    /// Places that are out of `room`.
    pub taken: Cell<usize>,
}

impl Bound {
    /// Gives back the places of delivered values, now that `queued` are left.
    pub fn settle(&self, queued: usize) {
        if self.taken.get() > queued {
            self.room.give_back(self.taken.replace(queued) - queued);
        }
    }
}
