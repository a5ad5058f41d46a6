//! The part of a bus that its operators can reach while it is delivering.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use super::agenda::Address;
use super::counters::Tally;
use super::failure::{Cause, Failure, Origin};
use super::key::BusKey;
use crate::{Event, JoinError, Spawner};

/// Nanoseconds on the bus's clock. That is its executor's, shifted to Unix time if state is stored.
pub(super) type Time = u64;

pub(super) const NEVER: Time = Time::MAX;

pub(super) fn span(duration: Duration) -> Time {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

/// Reasons why a value cannot simply be delivered. With none, publishing takes its short path.
pub(super) mod flag {
    /// Handlers are running.
    pub const BUSY: u8 = 1;
    /// Something may be queued: values, failures, wakes or changes.
    pub const WORK: u8 = 2;
    /// Keys may belong to another shard or partition.
    pub const ROUTED: u8 = 4;
    /// The first queued value waits for its entity to be loaded.
    pub const STALLED: u8 = 8;
    /// The subscriptions are gone.
    pub const CLOSED: u8 = 16;
}

pub(super) struct Shared<K: ?Sized + BusKey> {
    pub flags: Cell<u8>,
    pub tally: Tally,
    /// Set once the bus needs timers, coroutines or a queue.
    pub executor: OnceCell<Spawner>,
    /// Added, wrapping, to the executor's time.
    pub shift: Cell<Time>,
    last_time: Cell<Time>,
    /// Wakes the bus's coroutine.
    pub signal: Event,
    /// When that coroutine wakes by itself.
    pub alarm: Cell<Time>,
    /// The number of [`Ticket`]s.
    pub in_flight: Cell<usize>,
    /// Entities whose async call has ended.
    pub woken: RefCell<VecDeque<Address>>,
    pub failures: RefCell<VecDeque<(K::Owned, Failure)>>,
}

impl<K: ?Sized + BusKey> Shared<K> {
    #[track_caller]
    pub fn new() -> Self {
        let signal = Event::new();
        signal.label("a value, timer or result for a bus");
        Shared {
            flags: Cell::new(0),
            tally: Tally::default(),
            executor: OnceCell::new(),
            shift: Cell::new(0),
            last_time: Cell::new(0),
            signal,
            alarm: Cell::new(NEVER),
            in_flight: Cell::new(0),
            woken: RefCell::default(),
            failures: RefCell::default(),
        }
    }

    #[inline]
    pub fn has(&self, flags: u8) -> bool {
        self.flags.get() & flags != 0
    }

    #[inline]
    pub fn raise(&self, flags: u8) {
        self.flags.set(self.flags.get() | flags);
    }

    #[inline]
    pub fn lower(&self, flags: u8) {
        self.flags.set(self.flags.get() & !flags);
    }

    /// The time, which stands still once the executor is gone.
    pub fn now(&self) -> Time {
        if let Some(now) = self.executor.get().and_then(Spawner::now) {
            self.last_time
                .set(now.as_nanos().wrapping_add(self.shift.get()));
        }
        self.last_time.get()
    }

    #[cold]
    pub fn fail(&self, key: &K, origin: &Origin, cause: Cause) {
        self.tally.failed.add(1);
        let failure = (
            key.to_owned(),
            Failure {
                origin: origin.clone(),
                cause,
            },
        );
        self.failures.borrow_mut().push_back(failure);
        self.raise(flag::WORK);
    }

    /// Runs a subscription's code, and makes a failure of a panic in it.
    #[inline(always)]
    pub fn guard<R>(&self, key: &K, origin: &Origin, code: impl FnOnce() -> R) -> Option<R> {
        catch_unwind(AssertUnwindSafe(code))
            .map_err(|payload| self.fail_by_panic(key, origin, payload))
            .ok()
    }

    #[cold]
    #[inline(never)]
    fn fail_by_panic(&self, key: &K, origin: &Origin, payload: Box<dyn Any + Send>) {
        self.fail(key, origin, Cause::Panic(JoinError::from_panic(payload)));
    }
}

/// Goes with a value that waits for an async call. A bus is not drained while there is one.
pub(super) struct Ticket<K: ?Sized + BusKey>(Rc<Shared<K>>);

impl<K: ?Sized + BusKey> Ticket<K> {
    pub fn new(shared: &Rc<Shared<K>>) -> Self {
        shared.in_flight.update(|count| count + 1);
        Ticket(shared.clone())
    }
}

impl<K: ?Sized + BusKey> Drop for Ticket<K> {
    fn drop(&mut self) {
        self.0.in_flight.update(|count| count - 1);
    }
}
