//! The heart of a bus: its queues, and the loop that works them off.
//!
//! Handlers never run inside each other. While one runs the bus is `BUSY`, and whatever it asks for
//! is queued and marked as `WORK`. Whoever set `BUSY` does that work before returning, or leaves it
//! to the bus's coroutine and signals that.

use std::borrow::Borrow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::rc::{Rc, Weak};

use super::closing::{Closing, GAVE_UP, Step};
use super::engine::Engine;
use super::failure::Failure;
use super::key::{BusKey, SpareKeys};
use super::node::Plan;
use super::shared::{Shared, Time, flag};
use crate::sync::Semaphore;
use crate::{Event, JoinError, task};

/// How many values are delivered between yields, and from handlers before other work gets a turn.
pub(super) const STRETCH: usize = 1024;

type Change<K, V, S> = Box<dyn FnOnce(&mut Engine<K, V, S>)>;
type ErrorHandler<K> = Rc<RefCell<dyn FnMut(&K, Failure)>>;
/// Sends a value to the place that owns its key, or gives it back if that is here.
type Router<K, V> = Box<dyn Fn(&K, V) -> Option<V>>;

/// A buffer that feeds the bus from outside.
pub(super) trait Inflow {
    /// Takes no more values, and publishes those that it has.
    fn finish(&self);
}

pub(super) struct Queues<K: ?Sized + BusKey, V> {
    /// What handlers have published.
    pub inner: VecDeque<(K::Owned, V)>,
    /// What has come from outside. Each waits for what the one before it set off.
    pub outer: VecDeque<(K::Owned, V)>,
    pub spare: SpareKeys<K>,
}

/// The limit on `outer` under queued dispatch.
pub(super) struct Bound {
    pub capacity: usize,
    pub room: Semaphore,
    /// Permits that are out of `room`.
    pub taken: Cell<usize>,
}

pub(super) struct Core<K: ?Sized + BusKey, V, S> {
    pub shared: Rc<Shared<K>>,
    pub engine: RefCell<Engine<K, V, S>>,
    pub queues: RefCell<Queues<K, V>>,
    changes: RefCell<VecDeque<Change<K, V, S>>>,
    pub plans: RefCell<BTreeMap<u64, Rc<Plan<K>>>>,
    pub next_id: Cell<u64>,
    pub on_error: RefCell<Option<ErrorHandler<K>>>,
    /// A failure that nobody handles and no executor can take: it is raised once the work is done.
    unhandled: RefCell<Option<JoinError>>,
    pub bound: OnceCell<Bound>,
    router: OnceCell<Router<K, V>>,
    inflows: RefCell<Vec<Weak<dyn Inflow>>>,
    /// Values delivered from `inner` since anything else had a turn.
    streak: Cell<usize>,
    closing: Cell<Option<(Closing, bool)>>,
    pub timers_stopped: Cell<bool>,
    /// Pulsed when the bus has drained or stalled.
    pub rested: Event,
    pub closed: Event,
}

/// Halts a bus when it is dropped, where closing would end entities that must live on.
pub(super) struct Halting<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static>(
    pub Rc<Core<K, V, S>>,
);

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Drop
    for Halting<K, V, S>
{
    fn drop(&mut self) {
        self.0.halt();
    }
}

struct Busy<'a, K: ?Sized + BusKey>(&'a Shared<K>);

impl<'a, K: ?Sized + BusKey> Busy<'a, K> {
    #[inline]
    fn new(shared: &'a Shared<K>) -> Self {
        shared.raise(flag::BUSY);
        Busy(shared)
    }
}

impl<K: ?Sized + BusKey> Drop for Busy<'_, K> {
    #[inline]
    fn drop(&mut self) {
        self.0.lower(flag::BUSY);
    }
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Core<K, V, S> {
    #[track_caller]
    pub fn new(hasher: S) -> Self {
        let shared = Rc::new(Shared::new());
        let (rested, closed) = (Event::new(), Event::new());
        rested.label("a bus draining");
        closed.label("a bus closing");
        Core {
            engine: RefCell::new(Engine::new(shared.clone(), hasher)),
            shared,
            queues: RefCell::new(Queues {
                inner: VecDeque::new(),
                outer: VecDeque::new(),
                spare: SpareKeys::new(),
            }),
            changes: RefCell::default(),
            plans: RefCell::default(),
            next_id: Cell::new(0),
            on_error: RefCell::new(None),
            unhandled: RefCell::new(None),
            bound: OnceCell::new(),
            router: OnceCell::new(),
            inflows: RefCell::default(),
            streak: Cell::new(0),
            closing: Cell::new(None),
            timers_stopped: Cell::new(false),
            rested,
            closed,
        }
    }

    #[inline(always)]
    pub fn publish(&self, key: &K, value: V) {
        if self.shared.flags.get() == 0 {
            self.deliver_now(key, value)
        } else {
            self.publish_slowly(key, value)
        }
    }

    #[inline(never)]
    fn publish_slowly(&self, key: &K, value: V) {
        let value = match self.router.get() {
            Some(route) if !self.shared.has(flag::CLOSED) => route(key, value),
            _ => Some(value),
        };
        if let Some(value) = value {
            self.accept(key, value);
        }
    }

    /// Passes all that is published through `route`, which gives back the values that belong here.
    pub fn route_by(&self, route: impl Fn(&K, V) -> Option<V> + 'static) {
        self.router.get_or_init(|| Box::new(route));
        self.shared.raise(flag::ROUTED);
    }

    /// Publishes a value whose key is known to belong here.
    #[inline]
    pub fn accept(&self, key: &K, value: V) {
        if self.shared.flags.get() & !flag::ROUTED == 0 {
            return self.deliver_now(key, value);
        }
        if self.shared.has(flag::CLOSED) {
            return self.shared.tally.dropped.add(1);
        }
        let from_handler = self.shared.has(flag::BUSY);
        self.enqueue(key, value, from_handler);
        if !from_handler {
            self.pump_for_caller();
        }
    }

    #[inline]
    pub fn enqueue(&self, key: &K, value: V, inner: bool) {
        let queues = &mut *self.queues.borrow_mut();
        let queue = if inner {
            &mut queues.inner
        } else {
            &mut queues.outer
        };
        queue.push_back((queues.spare.copy(key), value));
        self.shared.raise(flag::WORK);
    }

    #[inline(always)]
    fn deliver_now(&self, key: &K, value: V) {
        let shared = &*self.shared;
        let busy = Busy::new(shared);
        if let Err(value) = self.engine.borrow_mut().deliver(key, value) {
            self.stall(key.to_owned(), value);
        }
        drop(busy);
        if shared.has(flag::WORK) {
            self.pump_for_caller();
        }
    }

    #[cold]
    fn stall(&self, key: K::Owned, value: V) {
        self.queues.borrow_mut().inner.push_front((key, value));
        self.shared.raise(flag::STALLED | flag::WORK);
    }

    /// Changes the subscriptions or entities: now, or as soon as the current value is delivered.
    pub fn change(&self, change: impl FnOnce(&mut Engine<K, V, S>) + 'static) {
        self.changes.borrow_mut().push_back(Box::new(change));
        self.shared.raise(flag::WORK);
        // Values that are queued already are their coroutine's to deliver.
        if self.queued() == 0 {
            self.pump_for_caller()
        } else {
            _ = self.pump(0, None)
        }
    }

    /// Does the work that a caller has made. Only a queued bus leaves a long cycle to its coroutine.
    #[inline(never)]
    pub fn pump_for_caller(&self) {
        self.pump(
            if self.bound.get().is_some() {
                STRETCH
            } else {
                usize::MAX
            },
            None,
        );
    }

    /// Delivers up to `budget` values, with the timers that are due at `now`. Says if more is left.
    pub fn pump(&self, budget: usize, now: Option<Time>) -> bool {
        let shared = &*self.shared;
        if shared.has(flag::BUSY) {
            return false;
        }
        let busy = Busy::new(shared);
        let more = self.work(budget, now);
        let queued = self.settle_queues();
        drop(busy);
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
    fn settle_queues(&self) -> bool {
        let (inner, outer) = {
            let queues = &mut *self.queues.borrow_mut();
            for queue in [&mut queues.inner, &mut queues.outer] {
                if queue.is_empty() && queue.capacity() > 8 * STRETCH {
                    queue.shrink_to(STRETCH);
                }
            }
            (queues.inner.len(), queues.outer.len())
        };
        if let Some(bound) = self.bound.get().filter(|bound| bound.taken.get() > outer) {
            bound.room.add_permits(bound.taken.replace(outer) - outer);
        }
        inner + outer > 0
    }

    fn work(&self, mut budget: usize, now: Option<Time>) -> bool {
        loop {
            while self.shared.has(flag::WORK) {
                self.shared.lower(flag::WORK);
                self.keep_house();
            }
            if self.shared.has(flag::STALLED | flag::CLOSED) {
                return false;
            }
            if budget == 0 {
                return true;
            }
            let engine = &mut *self.engine.borrow_mut();
            let in_cycle = self.streak.get() >= STRETCH;
            if !in_cycle && self.deliver_next(engine, true) {
                self.streak.update(|streak| streak + 1);
                budget -= 1;
                continue;
            }
            // A cycle gives one turn to each other kind of work. Otherwise they go in this order.
            self.streak.set(0);
            let mut done = usize::from(self.wake_entity(engine));
            if done == 0 || in_cycle {
                done += usize::from(
                    now.is_some_and(|now| !self.timers_stopped.get() && engine.fire_timer(now)),
                );
            }
            if done == 0 || in_cycle {
                done += self.take_inputs(engine, if in_cycle { 1 } else { budget });
            }
            if done == 0 && !in_cycle && !self.go_on_closing(engine) {
                return false;
            }
            budget = budget.saturating_sub(done);
        }
    }

    /// Applies changes and hands out failures.
    #[inline]
    fn keep_house(&self) {
        let next_change = || self.changes.borrow_mut().pop_front();
        while let Some(change) = next_change() {
            change(&mut self.engine.borrow_mut());
        }
        if !self.engine.borrow().env.vacated.is_empty() {
            self.engine.borrow_mut().tidy();
        }
        let next_failure = || self.shared.failures.borrow_mut().pop_front();
        while let Some((key, failure)) = next_failure() {
            self.hand_out(key.borrow(), failure);
        }
    }

    #[cold]
    fn hand_out(&self, key: &K, failure: Failure) {
        let Some(handler) = self.on_error.borrow().clone() else {
            return self.report(failure.into());
        };
        let handle = std::panic::AssertUnwindSafe(|| handler.borrow_mut()(key, failure));
        if let Err(payload) = std::panic::catch_unwind(handle) {
            self.report(JoinError::from_panic(payload));
        }
    }

    fn report(&self, error: JoinError) {
        let own = self
            .shared
            .executor
            .get()
            .filter(|executor| !executor.is_closed());
        match own.cloned().or_else(task::try_spawner) {
            Some(executor) => executor.report(error),
            None => _ = self.unhandled.borrow_mut().get_or_insert(error),
        }
    }

    #[inline(always)]
    fn deliver_next(&self, engine: &mut Engine<K, V, S>, inner: bool) -> bool {
        let next = {
            let queues = &mut *self.queues.borrow_mut();
            if inner {
                queues.inner.pop_front()
            } else {
                queues.outer.pop_front()
            }
        };
        let Some((key, value)) = next else {
            return false;
        };
        match engine.deliver(key.borrow(), value) {
            Ok(()) if std::mem::needs_drop::<K::Owned>() => {
                self.queues.borrow_mut().spare.recycle(key)
            }
            Ok(()) => {}
            Err(value) => self.stall(key, value),
        }
        true
    }

    fn wake_entity(&self, engine: &mut Engine<K, V, S>) -> bool {
        let woken = self.shared.woken.borrow_mut().pop_front();
        woken
            .map(|(slot, key)| engine.wake(slot, key.borrow(), self.shared.now()))
            .is_some()
    }

    /// Delivers values from outside until one of them makes more work.
    fn take_inputs(&self, engine: &mut Engine<K, V, S>, most: usize) -> usize {
        let shared = &*self.shared;
        let capacity = self.bound.get().map_or(usize::MAX, |bound| bound.capacity);
        let mut taken = 0;
        while taken < most && shared.in_flight.get() < capacity && self.deliver_next(engine, false)
        {
            taken += 1;
            if shared.has(flag::WORK) {
                break;
            }
        }
        taken
    }

    /// Takes the next step of closing, if the bus is closing and has drained.
    fn go_on_closing(&self, engine: &mut Engine<K, V, S>) -> bool {
        let Some((mut closing, found)) = self
            .closing
            .get()
            .filter(|_| self.shared.in_flight.get() == 0)
        else {
            return false;
        };
        match closing.step(found, engine.subscribers.len() as u64, |id| {
            engine.first_id_from(id)
        }) {
            Step::End(id) => self.closing.set(Some((closing, engine.end_entities(id)))),
            Step::Done => self.shut(engine),
            Step::GiveUp => {
                self.shut(engine);
                self.report(JoinError::from_message(GAVE_UP));
            }
        }
        true
    }

    pub fn is_closing(&self) -> bool {
        self.closing.get().is_some() || self.shared.has(flag::CLOSED)
    }

    pub fn add_inflow(&self, inflow: Weak<dyn Inflow>) {
        let mut inflows = self.inflows.borrow_mut();
        if inflows.len() == inflows.capacity() {
            inflows.retain(|inflow| inflow.strong_count() > 0);
            let live = inflows.len();
            inflows.reserve(live);
        }
        inflows.push(inflow);
        drop(inflows);
        if self.is_closing() {
            self.finish_inflows();
        }
    }

    pub fn finish_inflows(&self) {
        self.inflows
            .take()
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|inflow| inflow.finish());
    }

    pub fn close(&self) {
        self.finish_inflows();
        if !self.is_closing() {
            self.closing.set(Some((Closing::default(), false)));
            self.timers_stopped.set(true);
            self.bound.get().inspect(|bound| bound.room.close());
        }
        self.shared.raise(flag::WORK);
        // This is ample for all that is queued or held back, and still ends beside an endless cycle.
        let ample = (self.queued() + self.shared.tally.entities.get() as usize + STRETCH)
            .saturating_mul(64);
        let more = self.pump(
            if self.bound.get().is_some() {
                ample
            } else {
                usize::MAX
            },
            None,
        );
        if more
            && self
                .shared
                .executor
                .get()
                .is_some_and(|executor| executor.is_closed())
        {
            self.halt();
        }
    }

    /// Closes without ending the entities: what they hold back is not given out.
    pub fn halt(&self) {
        self.shared.raise(flag::CLOSED);
        self.finish_inflows();
        self.change(Engine::unsubscribe_all);
        self.drop_the_rest();
    }

    fn shut(&self, engine: &mut Engine<K, V, S>) {
        self.shared.raise(flag::CLOSED);
        engine.unsubscribe_all();
        self.drop_the_rest();
    }

    fn drop_the_rest(&self) {
        self.shared.tally.dropped.add(self.queued() as u64);
        let empty = Queues {
            inner: VecDeque::new(),
            outer: VecDeque::new(),
            spare: SpareKeys::new(),
        };
        drop((self.queues.replace(empty), self.on_error.take()));
        self.bound.get().inspect(|bound| bound.room.close());
        self.shared.signal.set();
        self.rested.pulse();
        self.closed.set();
    }

    pub fn queued(&self) -> usize {
        let queues = self.queues.borrow();
        queues.inner.len() + queues.outer.len()
    }

    pub fn is_drained(&self) -> bool {
        self.queued() == 0 && self.shared.in_flight.get() == 0
    }

    pub async fn drained(&self) {
        while !self.is_drained() {
            self.rested.wait().await;
        }
    }

    /// Whether this bus, or one that it publishes to, keeps state. A cycle counts each bus once.
    pub fn keeps_state(&self) -> bool {
        let Ok(plans) = self.plans.try_borrow_mut() else {
            return false;
        };
        plans.values().any(|plan| {
            plan.operators.iter().any(|operator| operator.stateful) || plan.leads_to_outside_state()
        })
    }

    /// Refuses a topology with state that the wiring of this bus would not cover.
    pub fn check_state_is_here(&self) -> Result<(), String> {
        match self
            .plans
            .borrow()
            .values()
            .find(|plan| plan.leads_to_outside_state())
        {
            Some(plan) => Err(format!(
                "{} publishes to another bus that keeps state, which would be neither shared out nor stored: \
                 put both on one bus, with an enum for its values",
                plan.origin
            )),
            None => Ok(()),
        }
    }
}
