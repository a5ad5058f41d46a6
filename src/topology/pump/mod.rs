//! The heart of a bus: what its handles share, and how a value gets in.
//!
//! Handlers never run inside each other. While one runs the bus is `BUSY`, and whatever it asks for
//! is queued and marked as `WORK`. Whoever set `BUSY` does that work before returning, or leaves it
//! to the bus's coroutine and signals that.

mod close;
mod queues;
mod report;
mod work;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::rc::{Rc, Weak};

pub(super) use self::close::{Halting, Inflow};
pub(super) use self::queues::{Bound, Queues, Side};
use self::work::{Busy, Cascade};
use super::closing::Closing;
use super::engine::Engine;
use super::failure::Failure;
use super::key::BusKey;
use super::node::Plan;
use super::shared::{Shared, flag};
use crate::{Event, JoinError};

/// How many values are delivered between yields, and from handlers before other work gets a turn.
pub(super) const STRETCH: usize = 1024;

type Change<K, V, S> = Box<dyn FnOnce(&mut Engine<K, V, S>)>;
type ErrorHandler<K> = Rc<RefCell<dyn FnMut(&K, Failure)>>;
/// Sends a value to the place that owns its key, or gives it back if that is here.
type Router<K, V> = Box<dyn Fn(&K, V) -> Option<V>>;

pub(super) struct Core<K: ?Sized + BusKey, V, S> {
    pub shared: Rc<Shared<K>>,
    pub engine: RefCell<Engine<K, V, S>>,
    pub queues: RefCell<Queues<K, V>>,
    hasher: S,
    changes: RefCell<VecDeque<Change<K, V, S>>>,
    pub plans: RefCell<BTreeMap<u64, Rc<Plan<K>>>>,
    pub next_id: Cell<u64>,
    pub on_error: RefCell<Option<ErrorHandler<K>>>,
    /// A failure that nobody handles and no executor can take: it is raised once the work is done.
    unhandled: RefCell<Option<JoinError>>,
    pub bound: OnceCell<Bound>,
    router: OnceCell<Router<K, V>>,
    inflows: RefCell<Vec<Weak<dyn Inflow>>>,
    cascade: Cascade,
    /// With whether the latest step has ended an entity.
    closing: Cell<Option<(Closing, bool)>>,
    pub timers_stopped: Cell<bool>,
    /// Pulsed when the bus has drained or stalled.
    pub rested: Event,
    pub closed: Event,
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Core<K, V, S> {
    #[track_caller]
    pub fn new(hasher: S) -> Self {
        let shared = Rc::new(Shared::new());
        let (rested, closed) = (Event::new(), Event::new());
        rested.label("a bus draining");
        closed.label("a bus closing");
        Core {
            engine: RefCell::new(Engine::new(shared.clone(), hasher.clone())),
            shared,
            queues: RefCell::new(Queues::new()),
            hasher,
            changes: RefCell::default(),
            plans: RefCell::default(),
            next_id: Cell::new(0),
            on_error: RefCell::new(None),
            unhandled: RefCell::new(None),
            bound: OnceCell::new(),
            router: OnceCell::new(),
            inflows: RefCell::default(),
            cascade: Cascade::default(),
            closing: Cell::new(None),
            timers_stopped: Cell::new(false),
            rested,
            closed,
        }
    }

    #[inline(always)]
    pub fn hash(&self, key: &K) -> u64 {
        self.hasher.hash_one(key)
    }

    #[inline(always)]
    pub fn publish(&self, key: &K, value: V) {
        self.publish_hashed(self.hash(key), key, value);
    }

    #[inline(always)]
    pub fn publish_hashed(&self, hash: u64, key: &K, value: V) {
        if self.shared.flags.get() == 0 {
            self.deliver_now(hash, key, value)
        } else {
            self.publish_slowly(hash, key, value)
        }
    }

    #[inline(never)]
    fn publish_slowly(&self, hash: u64, key: &K, value: V) {
        let value = match self.router.get() {
            Some(route) if !self.shared.has(flag::CLOSED) => route(key, value),
            _ => Some(value),
        };
        if let Some(value) = value {
            self.accept_hashed(hash, key, value);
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
        self.accept_hashed(self.hash(key), key, value);
    }

    #[inline(always)]
    fn accept_hashed(&self, hash: u64, key: &K, value: V) {
        if self.shared.flags.get() & !flag::ROUTED == 0 {
            self.deliver_now(hash, key, value);
        } else if self.shared.has(flag::CLOSED) {
            self.shared.tally.dropped.add(1);
        } else if self.shared.has(flag::BUSY) {
            self.enqueue(Side::Inner, hash, key, value);
        } else {
            self.enqueue(Side::Outer, hash, key, value);
            self.pump_for_caller();
        }
    }

    #[inline(always)]
    pub fn enqueue(&self, side: Side, hash: u64, key: &K, value: V) {
        self.queues.borrow_mut().push(side, hash, key, value);
        self.shared.raise(flag::WORK);
    }

    #[inline(always)]
    fn deliver_now(&self, hash: u64, key: &K, value: V) {
        let shared = &*self.shared;
        let busy = Busy::new(shared);
        if let Err(value) = self.engine.borrow_mut().deliver(hash, key, value) {
            self.stall(hash, key.to_owned(), value);
        }
        busy.end();
        if shared.has(flag::WORK) {
            self.pump_for_caller();
        }
    }

    #[cold]
    fn stall(&self, hash: u64, key: K::Owned, value: V) {
        let stalled = (key, (hash, value));
        self.queues.borrow_mut().inner.push_front(stalled);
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

    pub fn queued(&self) -> usize {
        self.queues.borrow().len()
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
