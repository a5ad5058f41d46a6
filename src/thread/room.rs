//! The free slots of a channel, and the senders that wait for them, first come first served.
//!
//! A slot that comes free while a sender waits is *granted* to it. If that holds anyone else up, the
//! sender's executor is asked to *audit* the grant: to pass it on if the coroutine has had its poll
//! and has not claimed it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Waker;

use smallvec::SmallVec;

use crate::kernel::{Courier, TaskId, Wakes};

const WANTED: usize = 1;
const SLOT: usize = 2;
const HALF_FULL: usize = 1 << (usize::BITS - 1);

/// Slots that the receiver has emptied without taking the lock, and whether any sender waits for them.
#[derive(Default)]
pub(super) struct Returns(AtomicUsize);

impl Returns {
    /// If it returns true, the caller must [`share`](Room::share).
    #[inline]
    #[must_use]
    pub fn add(&self, slots: usize) -> bool {
        // With a vast capacity no sender ever collects, and the count must not wrap.
        self.0.fetch_add(slots * SLOT, Ordering::AcqRel) & (WANTED | HALF_FULL) != 0
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.0.load(Ordering::Acquire) / SLOT
    }

    fn collect(&self, wanted: bool) -> usize {
        self.0.swap(usize::from(wanted), Ordering::AcqRel) / SLOT
    }
}

pub(super) struct Waiter {
    pub waker: Waker,
    /// To its executor, if it is one of this crate's.
    pub courier: Option<Courier>,
    pub owner: Option<TaskId>,
}

/// What is left to do once the lock is released.
#[derive(Default)]
#[must_use]
pub(super) struct Chores {
    pub wakes: Wakes,
    pub audits: SmallVec<[(u64, Courier); 2]>,
}

#[derive(Default)]
pub(super) struct Room {
    /// Zero while anyone waits.
    free: usize,
    /// By ticket, which is the order of arrival.
    waiting: BTreeMap<u64, Waiter>,
    granted: BTreeSet<u64>,
    unaudited: BTreeMap<u64, Courier>,
    last_ticket: u64,
}

impl Room {
    pub fn new(free: usize) -> Room {
        Room {
            free,
            ..Room::default()
        }
    }

    /// Slots that hold no value and no permit, but for those still in the returns.
    pub fn unused(&self) -> usize {
        self.free + self.granted.len()
    }

    /// Takes a slot that nobody waits for.
    #[inline]
    pub fn take(&mut self, returns: &Returns) -> bool {
        if self.free == 0 && (!self.waiting.is_empty() || !self.collect(returns)) {
            return false;
        }
        self.free -= 1;
        true
    }

    /// Takes in the returns, which nobody waits for. Says whether a slot is free.
    #[inline]
    fn collect(&mut self, returns: &Returns) -> bool {
        if returns.count() > 0 {
            self.free += returns.collect(false);
        }
        self.free > 0
    }

    /// Takes the slot that was granted to `ticket`, if one was.
    pub fn claim(&mut self, ticket: u64) -> bool {
        self.unaudited.remove(&ticket);
        self.granted.remove(&ticket)
    }

    /// Joins the queue, at its old place if it has had one. Returns the waiter that this replaces.
    pub fn join(&mut self, ticket: &mut Option<u64>, waiter: Waiter) -> Option<Waiter> {
        self.last_ticket += 1;
        self.waiting
            .insert(*ticket.get_or_insert(self.last_ticket), waiter)
    }

    pub fn owners(&self) -> impl Iterator<Item = TaskId> {
        self.waiting.values().filter_map(|waiter| waiter.owner)
    }

    /// Leaves the queue.
    pub fn leave(&mut self, ticket: u64) -> Option<Waiter> {
        self.waiting.remove(&ticket)
    }

    /// Grants `slots`, and the returns, to as many as wait.
    pub fn share(&mut self, slots: usize, returns: &Returns, chores: &mut Chores) {
        self.free += slots + returns.collect(!self.waiting.is_empty());
        while self.free > 0
            && let Some((ticket, waiter)) = self.waiting.pop_first()
        {
            self.free -= 1;
            self.granted.insert(ticket);
            self.unaudited
                .extend(waiter.courier.map(|courier| (ticket, courier)));
            chores.wakes.push_waker(waiter.waker);
        }
        if self.waiting.is_empty() {
            self.free += returns.collect(false);
        } else {
            self.ask_for_audits(chores);
        }
    }

    pub fn ask_for_audits(&mut self, chores: &mut Chores) {
        chores
            .audits
            .extend(std::iter::from_fn(|| self.unaudited.pop_first()));
    }

    /// Voids the grants, and lets all waiters go.
    pub fn close(&mut self, chores: &mut Chores) {
        self.free = self.unused();
        self.granted.clear();
        self.unaudited.clear();
        while let Some((_, waiter)) = self.waiting.pop_first() {
            chores.wakes.push_waker(waiter.waker);
        }
    }
}
