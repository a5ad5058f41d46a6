//! The bus, and the handle that publishes to it.

use std::cell::RefCell;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use super::counters::Counters;
use super::diagram;
use super::failure::Failure;
use super::key::BusKey;
use super::pump::Core;
use super::shared::flag;
use crate::Watch;

/// Carries values of type `V`, published under keys of type `K`, to subscriptions.
///
/// Subscribe with [`on`](Bus::on) and [`matching`](Bus::matching). A value is cloned only for the
/// second and later subscribers of its key. Dropping the bus [closes](Bus::close) it.
///
/// `S` hashes the keys. The default resists keys that were chosen to collide.
///
/// ```
/// use rondel::topology::Bus;
///
/// let bus = Bus::<str, i32>::new();
/// bus.on("celsius").map(|c| c * 9 / 5 + 32).publish("fahrenheit");
/// let out = bus.on("fahrenheit").collect();
/// bus.publish("celsius", 100);
/// assert_eq!(out.drain(), [212]);
/// ```
pub struct Bus<K: ?Sized + BusKey, V, S = RandomState> {
    pub(super) core: Rc<Core<K, V, S>>,
    pub(super) owner: Rc<Owner>,
}

/// Closes a bus when neither its `Bus` nor a chain that publishes to it is left.
pub(super) struct Owner(Box<dyn Fn()>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0();
    }
}

impl<K: ?Sized + BusKey, V: Clone + 'static> Bus<K, V> {
    /// A bus with no subscriptions.
    #[track_caller]
    pub fn new() -> Self {
        Self::with_hasher(RandomState::new())
    }
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + Default + 'static> Default
    for Bus<K, V, S>
{
    #[track_caller]
    fn default() -> Self {
        Self::with_hasher(S::default())
    }
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Bus<K, V, S> {
    /// A bus that hashes its keys with `hasher`. Results are the same with every hasher.
    #[track_caller]
    pub fn with_hasher(hasher: S) -> Self {
        let core = Rc::new(Core::new(hasher));
        let owned = core.clone();
        let close = move || {
            if std::thread::panicking() {
                owned.halt()
            } else {
                owned.close()
            }
        };
        Bus {
            core,
            owner: Rc::new(Owner(Box::new(close))),
        }
    }

    /// Inline dispatch: gives `value` to each subscriber of `key`, in the order in which they
    /// subscribed, then delivers all that they publish in turn, and only then returns.
    ///
    /// Called from a handler, it queues the value, so cycles use no stack. A cycle that never ends
    /// never returns, like any endless loop, unless the bus is [`queued`](Bus::queued). On such a bus
    /// the value goes behind those in the queue, and long work is left to the bus's coroutine.
    ///
    /// # Panics
    ///
    /// If a handler fails and there is neither an [error handler](Bus::on_error) nor an executor to
    /// report to. Everything is delivered first.
    #[inline]
    pub fn publish(&self, key: &K, value: V) {
        self.core.publish(key, value);
    }

    /// A handle for handlers and coroutines to publish with.
    pub fn publisher(&self) -> Publisher<K, V, S> {
        Publisher(self.core.clone())
    }

    /// Sets what happens when a handler panics or returns an error. It is given the key.
    ///
    /// Without one, a failure is [reported](crate::task::report) like an unhandled panic. Either way
    /// the entity lives on, and other subscribers still get the value.
    pub fn on_error(&self, handler: impl FnMut(&K, Failure) + 'static) {
        if !self.core.shared.has(flag::CLOSED) {
            self.core
                .on_error
                .replace(Some(Rc::new(RefCell::new(handler))));
        }
    }

    /// Waits until no value is queued and no async map is running. Timers may still be pending.
    ///
    /// # Cancel safety
    ///
    /// It only watches.
    pub async fn drained(&self) {
        self.core.drained().await;
    }

    /// Delivers what is queued, ends every entity, and drops the subscriptions.
    ///
    /// An entity that ends gives out what it holds back: a part of a partition, a debounced value,
    /// the result of a fold. Subscriptions end in order, and within one the oldest entity is first.
    /// All this is done on return, unless an async map or a long cycle is running: then wait for
    /// [`closed`](Bus::closed). Later values are counted as dropped.
    pub fn close(&self) {
        self.core.close();
    }

    /// A watch that is ready once closing has finished.
    pub fn closed(&self) -> Watch<'_> {
        self.core.closed.wait()
    }

    /// What the bus has done so far.
    pub fn counters(&self) -> Counters {
        self.core.shared.tally.read()
    }

    /// The subscriptions, as a Mermaid flowchart.
    pub fn mermaid(&self) -> String
    where
        K: fmt::Debug,
    {
        diagram::mermaid(self.core.plans.borrow().values().map(|plan| &**plan))
    }
}

impl<K: ?Sized + BusKey, V, S> fmt::Debug for Bus<K, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bus")
            .field("counters", &self.core.shared.tally.read())
            .finish_non_exhaustive()
    }
}

/// Publishes to a [`Bus`] without keeping it open.
pub struct Publisher<K: ?Sized + BusKey, V, S = RandomState>(Rc<Core<K, V, S>>);

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Publisher<K, V, S> {
    /// The same as [`Bus::publish`].
    #[inline]
    pub fn publish(&self, key: &K, value: V) {
        self.0.publish(key, value);
    }
}

impl<K: ?Sized + BusKey, V, S> Clone for Publisher<K, V, S> {
    fn clone(&self) -> Self {
        Publisher(self.0.clone())
    }
}

impl<K: ?Sized + BusKey, V, S> fmt::Debug for Publisher<K, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher").finish_non_exhaustive()
    }
}
