//! The timer queue: a hierarchical wheel over nanoseconds, with O(1) arm and cancel and exact order.
//!
//! A timer's level is the highest 6-bit digit in which its deadline differs from `base`, and its
//! slot is that digit. So the first occupied slot of the lowest occupied level holds the earliest
//! timer. If that slot was filled in deadline order, as it is by timeouts of one length, timers
//! are fired straight from it. If not, it is spread over the levels below when its time comes.
//! Equal deadlines always share a slot and keep their order.
//!
//! A new timer waits in a plain list until the executor next looks at the wheel. Most timeouts are
//! cancelled before that.

use std::cell::Cell;
use std::ptr;

use smallvec::SmallVec;

use super::clock::NEVER;
use super::node::{Home, List, Node, State};
use super::wake::{Wake, Wakes};

const BITS: usize = 6;
const WIDTH: usize = 1 << BITS;
const LEVELS: usize = 64usize.div_ceil(BITS);
/// Timers that never fire are kept only for diagnostics, in a slot that no level has.
const NEVER_SLOT: usize = LEVELS * WIDTH;
const FRESH_SLOT: usize = NEVER_SLOT + 1;
/// The most timers looked at to find the next deadline.
const SCAN: usize = 256;
/// How many places down its slot a timer's prefetch hint points.
const AHEAD: usize = 6;
/// How many due timers are unlinked before their coroutines are queued.
const BUNCH: usize = 32;
const UNKNOWN: u64 = 0;

#[repr(C)]
pub(super) struct Wheel {
    home: Home,
    pub executor: usize,
    /// No later than the clock, and no later than any deadline.
    base: Cell<u64>,
    /// A bit for each level that has timers.
    levels: Cell<u32>,
    /// What `next_deadline` last said, until the wheel changes.
    next: Cell<u64>,
    occupied: [Cell<u64>; LEVELS + 1],
    unsorted: [Cell<u64>; LEVELS + 1],
    slots: [List; FRESH_SLOT + 1],
}

impl Wheel {
    pub fn new(executor: usize) -> Box<Wheel> {
        Box::new(Wheel {
            home: Home { leave },
            executor,
            base: Cell::new(0),
            levels: Cell::new(0),
            next: Cell::new(UNKNOWN),
            occupied: [const { Cell::new(0) }; LEVELS + 1],
            unsorted: [const { Cell::new(0) }; LEVELS + 1],
            slots: [const { List::new() }; FRESH_SLOT + 1],
        })
    }

    /// Whether any timer in a slot can fire.
    #[inline]
    fn is_ticking(&self) -> bool {
        self.levels.get() & !(1 << LEVELS) != 0
    }

    /// Whether there may be a timer that can fire.
    #[inline]
    pub fn has_timers(&self) -> bool {
        self.is_ticking() || !self.slots[FRESH_SLOT].is_empty()
    }

    /// # Safety
    ///
    /// `node` is pinned, and the wheel never moves.
    #[inline(always)]
    pub unsafe fn arm(&self, node: &Node, deadline: u64) {
        // SAFETY: the caller's promise; the node is settled on the next line.
        unsafe { self.slots[FRESH_SLOT].push(node) };
        node.settle(State::Armed, self);
        node.mark.set(FRESH_SLOT as u16);
        node.value.set(deadline);
    }

    /// Moves the timers of one of this wheel's lists to the slots where they now belong.
    #[inline(never)]
    fn sort_in(&self, list: &List) {
        // For each slot being filled: the node `AHEAD` places behind its last, or how far it has come.
        let mut trails: Option<[Option<(*const Node, usize)>; WIDTH]> = None;
        let mut count = 0;
        list.drain(State::Idle, |node| {
            node.prefetch_ahead();
            // SAFETY: Linked: the node was in this wheel, and so is pinned.
            unsafe { self.place(node) };
            count += 1;
            if count < AHEAD {
                return;
            }
            let slot = usize::from(node.mark.get());
            let trail = &mut trails.get_or_insert([None; WIDTH])[slot % WIDTH];
            // SAFETY: Linked and Quiet: a trailing node was placed by this call, in the slot that it
            // is marked with, and nothing has left a slot since.
            *trail = match trail.map(|(behind, gap)| (unsafe { &*behind }, gap)) {
                Some((behind, gap)) if behind.mark.get() == node.mark.get() => {
                    behind.set_ahead(node);
                    let next = if gap < AHEAD {
                        Some(behind)
                    } else {
                        // SAFETY: as above.
                        unsafe { self.slots[slot].after(behind) }
                    };
                    next.map(|next| (ptr::from_ref(next), gap + 1))
                }
                _ => Some((ptr::from_ref(node), 1)),
            };
        });
    }

    /// # Safety
    ///
    /// As for [`arm`](Wheel::arm), and the node's value is its deadline.
    #[inline]
    unsafe fn place(&self, node: &Node) {
        let deadline = node.value.get();
        let deadline = deadline.max(self.base.get());
        let level = ((deadline ^ self.base.get()) | 1).ilog2() as usize / BITS;
        let slot = match deadline {
            NEVER => NEVER_SLOT,
            _ => level * WIDTH + (deadline >> (level * BITS)) as usize % WIDTH,
        };
        let last = self.slots[slot].back().map(|last| last.value.get());
        // SAFETY: the caller's promise; the node is settled on the next line.
        unsafe { self.slots[slot].push(node) };
        node.settle(State::Armed, self);
        node.mark.set(slot as u16);
        node.value.set(deadline);
        self.next.set(UNKNOWN);
        let (level, bit) = (slot / WIDTH, 1 << (slot % WIDTH));
        match last {
            None => {
                self.occupied[level].set(self.occupied[level].get() | bit);
                self.unsorted[level].set(self.unsorted[level].get() & !bit);
                self.levels.set(self.levels.get() | 1 << level);
            }
            Some(last) => self.unsorted[level]
                .set(self.unsorted[level].get() | if last > deadline { bit } else { 0 }),
        }
    }

    /// # Safety
    ///
    /// `node` is armed in this wheel.
    #[inline]
    unsafe fn remove(&self, node: &Node, state: State) {
        let slot = usize::from(node.mark.get());
        // SAFETY: Linked: `arm` marked the node with its slot.
        unsafe { self.slots[slot].remove(node, state) };
        if slot != FRESH_SLOT {
            self.next.set(UNKNOWN);
            if self.slots[slot].is_empty() {
                self.vacate(slot);
            }
        }
    }

    #[inline]
    fn vacate(&self, slot: usize) {
        let level = &self.occupied[slot / WIDTH];
        level.set(level.get() & !(1 << (slot % WIDTH)));
        if level.get() == 0 {
            self.levels.set(self.levels.get() & !(1 << (slot / WIDTH)));
        }
    }

    /// The slot with the earliest timer, and, if it is out of order, the time at which it starts,
    /// which is after `now`.
    #[inline]
    fn first_slot(&self, now: u64) -> Option<(&List, Option<u64>)> {
        while self.is_ticking() {
            let level = self.levels.get().trailing_zeros() as usize;
            let digit = self.occupied[level].get().trailing_zeros() as usize;
            let list = &self.slots[level * WIDTH + digit];
            if self.unsorted[level].get() >> digit & 1 == 0 {
                return Some((list, None));
            }
            let start = list.front()?.value.get() >> (level * BITS) << (level * BITS);
            if start > now {
                return Some((list, Some(start)));
            }
            self.base.set(start);
            self.vacate(level * WIDTH + digit);
            self.sort_in(list);
        }
        None
    }

    /// Fires up to `limit` of the timers that are due, in order.
    #[inline]
    pub fn fire(&self, now: u64, limit: u64, wakes: &mut Wakes) {
        if !self.is_quiet(now) {
            self.fire_due(now, limit, wakes);
        }
    }

    #[inline(never)]
    fn fire_due(&self, now: u64, mut limit: u64, wakes: &mut Wakes) {
        // Looking their tasks up in a tight loop lets the cache misses overlap.
        let mut due = SmallVec::<[Wake; BUNCH]>::new();
        let mut wake = |due: &mut SmallVec<_>| due.drain(..).for_each(|wake| wakes.push(wake));
        while let Some((list, None)) = self.first_slot(now) {
            while let Some(node) = list
                .front()
                .filter(|node| node.value.get() <= now && limit > 0)
            {
                limit -= 1;
                node.prefetch_ahead();
                // SAFETY: Linked: the node is in this wheel.
                unsafe { self.remove(node, State::Fired) };
                due.push(node.waiter.take());
                if due.len() == BUNCH {
                    wake(&mut due);
                }
            }
            if let Some(node) = list.front() {
                self.next.set(node.value.get());
                break;
            }
        }
        wake(&mut due);
    }

    /// Takes in the new timers, and says whether it is known without looking that nothing is due.
    #[inline]
    fn is_quiet(&self, now: u64) -> bool {
        if !self.slots[FRESH_SLOT].is_empty() {
            self.sort_in(&self.slots[FRESH_SLOT]);
        }
        !self.is_ticking() || now < self.next.get()
    }

    /// The earliest deadline. In a crowded slot that is out of order it is the slot's start instead,
    /// which is earlier, and after `now`.
    #[inline]
    pub fn next_deadline(&self, now: u64) -> Option<u64> {
        if !self.is_quiet(now) || !self.is_ticking() {
            self.next.set(self.find_next(now).unwrap_or(NEVER));
        }
        Some(self.next.get()).filter(|&next| next != NEVER)
    }

    /// What `next_deadline` last said, or zero if a timer in a slot has come or gone since.
    #[inline]
    pub fn known_next(&self) -> u64 {
        self.next.get()
    }

    fn find_next(&self, now: u64) -> Option<u64> {
        let (list, start) = self.first_slot(now)?;
        let mut deadlines = list.iter().map(|node| node.value.get());
        let Some(start) = start else {
            return deadlines.next();
        };
        let earliest = deadlines.by_ref().take(SCAN).min();
        if deadlines.next().is_none() {
            earliest
        } else {
            Some(start)
        }
    }

    /// The wheel must not change while the iterator is in use.
    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.slots.iter().flat_map(List::iter)
    }
}

/// # Safety
///
/// `node` is armed in a wheel.
unsafe fn leave(node: &Node) {
    // SAFETY: Linked.
    unsafe { (*node.home.get().cast::<Wheel>()).remove(node, State::Idle) };
}
