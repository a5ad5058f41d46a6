//! Beginning and ending a chain.

use std::borrow::Borrow;
use std::cell::Cell;
use std::error::Error;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use super::bus::Bus;
use super::channel::{Channel, Getter, Teller};
use super::driver;
use super::engine::{Predicate, Subscriber};
use super::entities::{Entities, Runner};
use super::failure::{Cause, Origin};
use super::key::BusKey;
use super::node::{Limits, Node, Plan, Target};
use super::operator::{Context, Operator, Source};
use super::pump::Core;
use super::shared::{flag, span};

/// A subscription that is being built: some keys of a `Bus<K, V, S>`, and the operators `O`.
///
/// Operators are fused into one call. Each key has its own *entity*: the state of all the operators,
/// made by the key's first value. The subscription begins when the chain is given an end, such as
/// [`consume`](Chain::consume), [`publish`](Chain::publish) or [`collect`](Chain::collect).
#[must_use = "a chain does nothing until it is given an end, such as `consume` or `publish`"]
pub struct Chain<K: ?Sized + BusKey, V, O, S = RandomState> {
    pub(super) head: Head<K, V, S>,
    pub(super) operators: O,
}

pub(super) struct Head<K: ?Sized + BusKey, V, S> {
    core: Rc<Core<K, V, S>>,
    origin: Origin,
    key: Option<K::Owned>,
    predicate: Option<Predicate<K>>,
    limits: Limits,
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Bus<K, V, S> {
    /// Begins a chain for the values of one key.
    #[track_caller]
    pub fn on(&self, key: &K) -> Chain<K, V, impl Operator<K, V, Out = V> + use<K, V, S>, S> {
        self.chain(Some(key.to_owned()), None)
    }

    /// Begins a chain for every key that `predicate` accepts. Each has its own entity.
    ///
    /// The answer for a key is remembered, so it must depend on the key alone. An entity stays until
    /// the bus closes, even with no state: if keys keep coming, set [`expire_after`](Chain::expire_after)
    /// or [`max_entities`](Chain::max_entities).
    ///
    /// ```
    /// use rondel::topology::{Bus, Key};
    ///
    /// let bus = Bus::<Key, u32>::new();
    /// let sums = bus.matching(|key| key.starts_with(["sale"])).scan(0, |sum, n| *sum += n).collect();
    /// for (shop, n) in [("north", 1), ("south", 10), ("north", 2)] {
    ///     bus.publish(&["sale", shop].into(), n);
    /// }
    /// assert_eq!(sums.drain(), [1, 10, 3]);
    /// ```
    #[track_caller]
    pub fn matching<F>(
        &self,
        predicate: F,
    ) -> Chain<K, V, impl Operator<K, V, Out = V> + use<K, V, S, F>, S>
    where
        F: Fn(&K) -> bool + 'static,
    {
        self.chain(None, Some(Box::new(predicate)))
    }

    #[track_caller]
    fn chain(
        &self,
        key: Option<K::Owned>,
        predicate: Option<Predicate<K>>,
    ) -> Chain<K, V, Source, S> {
        let origin = Origin {
            name: None,
            site: Location::caller(),
        };
        Chain {
            head: Head {
                core: self.core.clone(),
                origin,
                key,
                predicate,
                limits: Limits::default(),
            },
            operators: Source,
        }
    }
}

/// Settings, which hold for the whole chain wherever in it they stand.
impl<K: ?Sized + BusKey, V, O, S> Chain<K, V, O, S> {
    /// Names the subscription in diagrams and failures.
    pub fn label(mut self, label: impl AsRef<str>) -> Self {
        self.head.origin.name = Some(label.as_ref().into());
        self
    }

    /// Ends an entity once it has had no value for `idle`. The key's next value makes a new one.
    ///
    /// The chain then needs an executor.
    pub fn expire_after(mut self, idle: Duration) -> Self {
        self.head.limits.idle = Some(span(idle));
        self
    }

    /// Keeps at most `most` entities. To make room, the one that has gone longest without a value
    /// is ended. Under sharded dispatch the limit is for each shard.
    ///
    /// # Panics
    ///
    /// If `most` is 0.
    #[track_caller]
    pub fn max_entities(mut self, most: usize) -> Self {
        assert!(
            most > 0,
            "`max_entities(0)` leaves no entity to take a value: use at least 1"
        );
        self.head.limits.entities = Some(most);
        self
    }
}

/// Ends. Each starts the subscription.
///
/// # Panics
///
/// A chain with a timer or an async map binds its bus to the current executor, and panics if there
/// is none.
impl<K, V, O, S> Chain<K, V, O, S>
where
    K: ?Sized + BusKey,
    V: Clone + 'static,
    O: Operator<K, V>,
    S: BuildHasher + Clone + 'static,
{
    /// Calls `handler` with each value.
    #[track_caller]
    pub fn consume(self, mut handler: impl FnMut(O::Out) + 'static) -> Subscription {
        self.end(Target::Handler("consume"), move |_, value| handler(value))
    }

    /// Calls `handler` with each value and its entity's key.
    #[track_caller]
    pub fn consume_keyed(self, mut handler: impl FnMut(&K, O::Out) + 'static) -> Subscription {
        self.end(Target::Handler("consume"), move |cx, value| {
            handler(cx.key, value)
        })
    }

    /// Calls `handler` with each value. Its errors go to [`Bus::on_error`].
    #[track_caller]
    pub fn try_consume<E: Into<Box<dyn Error>>>(
        self,
        mut handler: impl FnMut(O::Out) -> Result<(), E> + 'static,
    ) -> Subscription {
        self.end(Target::Handler("consume"), move |cx, value| {
            if let Err(error) = handler(value) {
                cx.fail(Cause::Error(error.into()));
            }
        })
    }

    /// Tells each value to a channel. One that the channel refuses is counted as dropped.
    #[track_caller]
    pub fn tell(self, teller: Teller<O::Out>) -> Subscription {
        self.end(Target::Handler("channel"), move |cx, value| {
            if teller.tell(value).is_err() {
                cx.shared.tally.dropped.add(1);
            }
        })
    }

    /// Tells each value to a new channel, and gives its consuming half. It ends with the bus.
    #[track_caller]
    pub fn collect(self) -> Getter<O::Out> {
        let (teller, getter) = Channel::new().split();
        self.tell(teller);
        getter
    }

    /// Publishes each value under `key`.
    #[track_caller]
    pub fn publish(self, key: &K) -> Subscription
    where
        O: Operator<K, V, Out = V>,
    {
        let (core, own) = (self.head.core.clone(), key.to_owned());
        let hash = core.hash(key);
        self.end(Target::Key(key.to_owned()), move |_, value| {
            core.publish_hashed(hash, own.borrow(), value)
        })
    }

    /// Publishes each value under the key that `route` computes from it and its entity's key.
    #[track_caller]
    pub fn divide(self, mut route: impl FnMut(&K, &V) -> K::Owned + 'static) -> Subscription
    where
        O: Operator<K, V, Out = V>,
    {
        let core = self.head.core.clone();
        self.end(Target::ComputedKey, move |cx, value| {
            core.publish(route(cx.key, &value).borrow(), value)
        })
    }

    /// Publishes each value under `key` on another bus, which may have other types.
    ///
    /// That bus stays open for as long as this subscription lasts, unless it is told to close. So of
    /// buses that publish to each other, one must be told.
    #[track_caller]
    pub fn publish_to<K2, S2>(self, bus: &Bus<K2, O::Out, S2>, key: &K2) -> Subscription
    where
        K2: ?Sized + BusKey,
        O::Out: Clone,
        S2: BuildHasher + Clone + 'static,
    {
        let (hash, key) = (bus.core.hash(key), key.to_owned());
        self.end_on(bus, move |core, _, value| {
            core.publish_hashed(hash, key.borrow(), value)
        })
    }

    /// Like [`divide`](Chain::divide), on another bus as with [`publish_to`](Chain::publish_to).
    #[track_caller]
    pub fn divide_to<K2, S2>(
        self,
        bus: &Bus<K2, O::Out, S2>,
        mut route: impl FnMut(&K, &O::Out) -> K2::Owned + 'static,
    ) -> Subscription
    where
        K2: ?Sized + BusKey,
        O::Out: Clone,
        S2: BuildHasher + Clone + 'static,
    {
        self.end_on(bus, move |core, key, value| {
            core.publish(route(key, &value).borrow(), value)
        })
    }

    #[track_caller]
    fn end_on<K2, S2>(
        self,
        bus: &Bus<K2, O::Out, S2>,
        mut publish: impl FnMut(&Core<K2, O::Out, S2>, &K, O::Out) + 'static,
    ) -> Subscription
    where
        K2: ?Sized + BusKey,
        O::Out: Clone,
        S2: BuildHasher + Clone + 'static,
    {
        let (core, weak) = (bus.core.clone(), Rc::downgrade(&bus.core));
        let is_other = !std::ptr::addr_eq(Rc::as_ptr(&core), Rc::as_ptr(&self.head.core));
        let owner = is_other.then(|| bus.owner.clone());
        let keeps_state = Box::new(move || weak.upgrade().is_some_and(|core| core.keeps_state()));
        self.end(
            if is_other {
                Target::OtherBus(keeps_state)
            } else {
                Target::ComputedKey
            },
            move |cx, value| {
                let _keeps_it_open = &owner;
                publish(&core, cx.key, value);
            },
        )
    }

    #[track_caller]
    fn end(
        self,
        target: Target<K>,
        sink: impl FnMut(&Context<'_, K>, O::Out) + 'static,
    ) -> Subscription {
        let Chain {
            head:
                Head {
                    core,
                    origin,
                    key,
                    predicate,
                    limits,
                },
            operators,
        } = self;
        let timed = O::TIMED || limits.idle.is_some();
        if timed {
            driver::bind(&core, origin.site);
        }
        let mut outline = Vec::new();
        operators.outline(&mut outline);
        let plan = Rc::new(Plan {
            origin: origin.clone(),
            key,
            operators: outline,
            target,
            limits,
        });
        let id = core.next_id.replace(core.next_id.get() + 1);
        let cancelled = Rc::new(Cell::new(false));

        let weak = Rc::downgrade(&core);
        let remove = move || {
            if let Some(core) = weak.upgrade() {
                core.plans.borrow_mut().remove(&id);
                core.change(move |engine| engine.unsubscribe(id));
            }
        };
        let subscription = Subscription {
            cancelled: cancelled.clone(),
            remove: Rc::new(remove),
        };
        if core.shared.has(flag::CLOSED) {
            return subscription;
        }
        core.plans.borrow_mut().insert(id, plan.clone());
        core.change(move |engine| {
            engine.subscribe(|slot, hasher| {
                let runner = Runner {
                    operators,
                    sink,
                    origin,
                    limits,
                    id,
                    slot,
                };
                let node: Box<dyn Node<K, V>> = if timed || limits.entities.is_some() {
                    Box::new(Entities::<K, V, O, _, S, 1>::new(runner, hasher))
                } else {
                    Box::new(Entities::<K, V, O, _, S, 0>::new(runner, hasher))
                };
                Subscriber {
                    id,
                    plan,
                    predicate,
                    cancelled,
                    node,
                }
            });
        });
        subscription
    }
}

impl<K: ?Sized + BusKey, V, O, S> fmt::Debug for Chain<K, V, O, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chain")
            .field("origin", &self.head.origin)
            .finish_non_exhaustive()
    }
}

/// A running subscription. Dropping this handle leaves it running.
#[derive(Clone)]
pub struct Subscription {
    cancelled: Rc<Cell<bool>>,
    remove: Rc<dyn Fn()>,
}

impl Subscription {
    /// Stops the subscription, and no other. It gets no further value, and its entities are dropped
    /// with whatever they hold back. A handler may call this.
    pub fn cancel(&self) {
        if !self.cancelled.replace(true) {
            (self.remove)();
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("cancelled", &self.cancelled.get())
            .finish()
    }
}
