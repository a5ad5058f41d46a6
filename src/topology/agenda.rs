//! Entities in order of a number: their deadline, or their latest use.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// Finds an entity without a copy of its key. Addresses sort by age.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    /// No other entity of the bus ever has it.
    pub id: u64,
    /// Its subscription's.
    pub slot: usize,
    /// Its key's.
    pub hash: u64,
}

pub(super) type Entry = (u64, Address);

/// An agenda this small is neither weeded nor shrunk.
const SMALL: usize = 256;

/// A priority queue, least first. A withdrawn entry is only counted as such: it stays until it
/// comes up or is [weeded](Agenda::weed) out, so whoever takes an entry checks that it still holds.
#[derive(Default)]
pub(super) struct Agenda {
    /// Entries that came in order, as most do.
    sorted: VecDeque<Entry>,
    others: BinaryHeap<Reverse<Entry>>,
    /// How many have been added and not withdrawn.
    live: usize,
}

impl Agenda {
    #[inline]
    pub fn add(&mut self, entry: Entry) {
        self.live += 1;
        if self.sorted.back().is_none_or(|last| *last <= entry) {
            self.sorted.push_back(entry);
        } else {
            self.others.push(Reverse(entry));
        }
    }

    /// Notes that one entry no longer holds, whether it has been popped or not.
    #[inline]
    pub fn withdraw(&mut self) {
        self.live -= 1;
        if self.live == 0 {
            self.sorted.clear();
            self.others.clear();
            self.shrink();
        }
    }

    #[inline]
    pub fn first(&self) -> Option<&Entry> {
        let other = self.others.peek().map(|Reverse(entry)| entry);
        self.sorted.front().into_iter().chain(other).min()
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Entry> {
        let first = *self.first()?;
        if self.sorted.pop_front_if(|entry| *entry == first).is_none() {
            self.others.pop();
        }
        self.shrink();
        Some(first)
    }

    /// Whether most entries are withdrawn, so that weeding pays for itself.
    #[inline]
    pub fn is_overgrown(&self) -> bool {
        self.sorted.len() + self.others.len() > 2 * self.live + SMALL
    }

    pub fn weed(&mut self, holds: impl FnMut(&Entry) -> bool) {
        let mut all = Vec::from(std::mem::take(&mut self.sorted));
        all.extend(self.others.drain().map(|Reverse(entry)| entry));
        all.retain(holds);
        all.sort_unstable();
        // An entity may have come back to a number under which it was withdrawn.
        all.dedup();
        self.sorted = all.into();
        self.shrink();
    }

    #[inline]
    fn shrink(&mut self) {
        let len = self.sorted.len() + self.others.len();
        if self.sorted.capacity() + self.others.capacity() > 8 * len + 4 * SMALL {
            self.sorted.shrink_to(len + SMALL / 4);
            self.others.shrink_to(len + SMALL / 4);
        }
    }
}
