//! The loop that works off a bus's queues, wakes and timers.

use std::borrow::Borrow;
use std::cell::Cell;
use std::hash::BuildHasher;

use super::{Core, STRETCH, Side};
use crate::task;
use crate::topology::engine::Engine;
use crate::topology::key::BusKey;
use crate::topology::shared::{Shared, Time, flag};

/// Holds the `BUSY` flag.
pub struct Busy<'a, K: ?Sized + BusKey>(&'a Shared<K>);

impl<'a, K: ?Sized + BusKey> Busy<'a, K> {
    #[inline(always)]
    pub(super) fn new(shared: &'a Shared<K>) -> Self {
        shared.raise(flag::BUSY);
        Busy(shared)
    }

    #[inline(always)]
    pub fn end(self) {
        self.0.lower(flag::BUSY);
        std::mem::forget(self);
    }
}

impl<K: ?Sized + BusKey> Drop for Busy<'_, K> {
    /// A key's `Eq` or a value's `Clone` has panicked. What is queued stays ahead of later values.
    #[cold]
    fn drop(&mut self) {
        self.0.lower(flag::BUSY);
        self.0.raise(flag::WORK);
        self.0.signal.set();
    }
}

/// How many generations of values make a cascade count as a cycle.
const DEEP: usize = 64;

/// Follows the values that handlers publish, to tell a cycle from a wide fan-out. A cycle may never
/// end, so it must let inputs in. A fan-out must not, or the bound on inputs would bound nothing.
#[derive(Default)]
pub struct Cascade {
    /// Values delivered since other work had a turn.
    streak: Cell<usize>,
    /// Generations begun since an input had a turn. Each is what the one before it published.
    depth: Cell<usize>,
    left_in_generation: Cell<usize>,
}

impl Cascade {
    /// Counts a value, with the number that were queued, itself included.
    #[inline]
    fn count(&self, queued: usize) {
        self.streak.update(|streak| streak + 1);
        if self.left_in_generation.get() == 0 {
            self.left_in_generation.set(queued);
            self.depth.update(|depth| depth.saturating_add(1));
        }
        self.left_in_generation.update(|left| left - 1);
    }
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Core<K, V, S> {
    /// Does the work that a caller has made. Only a queued bus leaves a long cycle to its coroutine.
    #[inline(never)]
    pub fn pump_for_caller(&self) {
        let is_queued = self.bound.get().is_some();
        self.pump(if is_queued { STRETCH } else { usize::MAX }, None);
    }

    /// Delivers up to `budget` values, with the timers that are due at `now`. Says if more is left.
    pub fn pump(&self, budget: usize, now: Option<Time>) -> bool {
        let shared = &*self.shared;
        if shared.has(flag::BUSY) {
            return false;
        }
        let busy = Busy::new(shared);
        let more = self.work(&mut self.engine.borrow_mut(), budget, now);
        let queued = self.settle_queues();
        busy.end();
        if queued {
            shared.raise(flag::WORK);
        }
        if more {
            shared.signal.set();
        }
        if shared.has(flag::STALLED) || (!queued && shared.in_flight.get() == 0) {
            self.rested.pulse();
        }
        if let Some(error) = self.unhandled.take() {
            task::report(error);
        }
        more
    }

    /// Gives back the room and memory of delivered values, and says whether any is still queued.
    #[inline]
    fn settle_queues(&self) -> bool {
        let mut queues = self.queues.borrow_mut();
        queues.shrink();
        let (all, outer) = (queues.len(), queues.outer.len());
        drop(queues);
        self.bound.get().inspect(|bound| bound.settle(outer));
        all > 0
    }

    /// Values from handlers come first, then results of async calls, timers, inputs and closing.
    #[inline]
    fn work(&self, engine: &mut Engine<K, V, S>, mut budget: usize, now: Option<Time>) -> bool {
        let cascade = &self.cascade;
        while self.keep_house(engine) {
            if budget == 0 {
                return true;
            }
            let from_handlers = self.queues.borrow().inner.len();
            let done = if from_handlers == 0 {
                cascade.streak.set(0);
                cascade.depth.set(0);
                if self.wake_entity(engine) || self.fire_timer(engine, now) {
                    1
                } else {
                    match self.take_inputs(engine, budget) {
                        0 if !self.go_on_closing(engine) => return false,
                        taken => taken,
                    }
                }
            } else if cascade.streak.get() < STRETCH {
                cascade.count(from_handlers);
                usize::from(self.deliver_next(engine, Side::Inner))
            } else {
                self.interrupt_cascade(engine, now);
                0
            };
            budget -= done;
        }
        false
    }

    /// Gives one turn to each other kind of work.
    #[cold]
    fn interrupt_cascade(&self, engine: &mut Engine<K, V, S>, now: Option<Time>) {
        self.cascade.streak.set(0);
        self.wake_entity(engine);
        if self.keep_house(engine) {
            self.fire_timer(engine, now);
        }
        if self.cascade.depth.get() >= DEEP && self.keep_house(engine) {
            self.cascade.depth.set(0);
            self.take_inputs(engine, 1);
        }
    }

    /// Applies changes and hands out failures. Says whether values can be delivered.
    #[inline(always)]
    fn keep_house(&self, engine: &mut Engine<K, V, S>) -> bool {
        let shared = &*self.shared;
        while shared.has(flag::WORK) {
            shared.lower(flag::WORK);
            if !self.changes.borrow().is_empty() || !shared.failures.borrow().is_empty() {
                self.change_and_report(engine);
            }
            engine.tidy();
        }
        !shared.has(flag::STALLED | flag::CLOSED)
    }

    #[inline(never)]
    fn change_and_report(&self, engine: &mut Engine<K, V, S>) {
        let next_change = || self.changes.borrow_mut().pop_front();
        while let Some(change) = next_change() {
            change(engine);
        }
        let next_failure = || self.shared.failures.borrow_mut().pop_front();
        while let Some((key, failure)) = next_failure() {
            self.hand_out(key.borrow(), failure);
        }
    }

    #[inline(always)]
    fn deliver_next(&self, engine: &mut Engine<K, V, S>, side: Side) -> bool {
        let next = self.queues.borrow_mut().side(side).pop_front();
        let Some((key, (hash, value))) = next else {
            return false;
        };
        match engine.deliver(hash, key.borrow(), value) {
            Ok(()) if std::mem::needs_drop::<K::Owned>() => {
                self.queues.borrow_mut().spare.recycle(key)
            }
            Ok(()) => {}
            Err(value) => self.stall(hash, key, value),
        }
        true
    }

    #[inline]
    fn wake_entity(&self, engine: &mut Engine<K, V, S>) -> bool {
        let woken = self.shared.woken.borrow_mut().pop_front();
        woken
            .map(|address| engine.wake(address, self.shared.now()))
            .is_some()
    }

    #[inline]
    fn fire_timer(&self, engine: &mut Engine<K, V, S>, now: Option<Time>) -> bool {
        now.is_some_and(|now| !self.timers_stopped.get() && engine.fire_timer(now))
    }

    /// Delivers values from outside until one of them makes more work.
    fn take_inputs(&self, engine: &mut Engine<K, V, S>, most: usize) -> usize {
        let shared = &*self.shared;
        let capacity = self.bound.get().map_or(usize::MAX, |bound| bound.capacity);
        let mut taken = 0;
        while taken < most
            && shared.in_flight.get() < capacity
            && self.deliver_next(engine, Side::Outer)
        {
            taken += 1;
            if shared.has(flag::WORK) {
                break;
            }
        }
        taken
    }
}
