//! A bus's subscribers, and giving them a value.
//!
//! A bus with one matcher goes straight to that matcher's entities, so a value costs one lookup.
//! Otherwise it follows its key's [route](routes).

mod routes;
#[cfg(any(feature = "store", feature = "redis"))]
mod storage;

use std::borrow::Borrow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use slab::Slab;

use self::routes::Routes;
use super::agenda::Address;
use super::key::BusKey;
use super::node::{Env, Node, Plan};
use super::shared::{Shared, Time, flag};

pub(super) type Predicate<K> = Box<dyn Fn(&K) -> bool>;

pub(super) struct Subscriber<K: ?Sized + BusKey, V> {
    pub id: u64,
    pub plan: Rc<Plan<K>>,
    pub predicate: Option<Predicate<K>>,
    /// Set at once, whereas removal waits until the current value has been delivered.
    pub cancelled: Rc<Cell<bool>>,
    pub node: Box<dyn Node<K, V>>,
}

impl<K: ?Sized + BusKey, V> Subscriber<K, V> {
    /// Asks a matcher's predicate. `None` if that panics: the next value then asks again.
    fn matches(&self, key: &K, shared: &Shared<K>) -> Option<bool> {
        let predicate = self.predicate.as_ref()?;
        shared.guard(key, &self.plan.origin, || predicate(key))
    }

    #[inline]
    fn give(&mut self, hash: u64, key: &K, value: V, env: &mut Env<K>) {
        // Cancelling makes work, and that flag is in the cache.
        if !(env.shared.has(flag::WORK) && self.cancelled.get()) {
            self.node.give(hash, key, value, env);
        }
    }

    #[inline]
    fn must_load(&mut self, _hash: u64, _key: &K) -> bool {
        #[cfg(any(feature = "store", feature = "redis"))]
        return self.node.journal().must_load(_hash, _key);
        #[cfg(not(any(feature = "store", feature = "redis")))]
        false
    }
}

pub(super) struct Engine<K: ?Sized + BusKey, V, S> {
    pub subscribers: Slab<Subscriber<K, V>>,
    pub env: Env<K>,
    /// Whether storage may hold entities that are not in memory.
    pub partly_loaded: bool,
    /// Slots by id.
    slots: BTreeMap<u64, usize>,
    routes: Routes<K, S>,
}

impl<K: ?Sized + BusKey, V: Clone, S: BuildHasher + Clone> Engine<K, V, S> {
    pub fn new(shared: Rc<Shared<K>>, hasher: S) -> Self {
        Engine {
            subscribers: Slab::new(),
            env: Env::new(shared),
            partly_loaded: false,
            slots: BTreeMap::new(),
            routes: Routes::new(hasher),
        }
    }

    /// Adds the subscriber that `make` makes for a slot.
    pub fn subscribe(&mut self, make: impl FnOnce(usize, S) -> Subscriber<K, V>) {
        let slot = self.subscribers.vacant_key();
        let subscriber = make(slot, self.routes.hasher().clone());
        self.slots.insert(subscriber.id, slot);
        let key = subscriber.plan.key.as_ref().map(Borrow::borrow);
        self.routes.add(key, subscriber.id, slot);
        self.subscribers.insert(subscriber);
    }

    pub fn unsubscribe(&mut self, id: u64) {
        let Some(slot) = self.slots.remove(&id) else {
            return;
        };
        let mut subscriber = self.subscribers.remove(slot);
        let key = subscriber.plan.key.as_ref().map(Borrow::borrow);
        self.routes.remove(key, id);
        subscriber.node.discard_all(&mut self.env);
    }

    pub fn unsubscribe_all(&mut self) {
        while let Some((&id, _)) = self.slots.last_key_value() {
            self.unsubscribe(id);
        }
    }

    /// Gives a value to the subscribers of its key, or back if an entity must first be loaded.
    #[inline(always)]
    pub fn deliver(&mut self, hash: u64, key: &K, value: V) -> Result<(), V> {
        let Some(slot) = self.routes.only_candidate(hash, key) else {
            return self.deliver_by_route(hash, key, value);
        };
        let node = &mut self.subscribers[slot].node;
        match node.offer(hash, key, value, &mut self.env) {
            Ok(()) => {
                self.env.shared.tally.values_in.add(1);
                Ok(())
            }
            Err(value) => self.admit_to_only_matcher(slot, hash, key, value),
        }
    }

    #[inline(never)]
    fn admit_to_only_matcher(
        &mut self,
        slot: usize,
        hash: u64,
        key: &K,
        value: V,
    ) -> Result<(), V> {
        let (subscriber, shared) = (&mut self.subscribers[slot], &self.env.shared);
        if !self
            .routes
            .ask(hash, key, || subscriber.matches(key, shared))
        {
            shared.tally.count_unclaimed();
        } else if self.partly_loaded && subscriber.must_load(hash, key) {
            return Err(value);
        } else {
            shared.tally.values_in.add(1);
            subscriber.node.admit(hash, key, value, &mut self.env);
        }
        Ok(())
    }

    #[inline(never)]
    fn deliver_by_route(&mut self, hash: u64, key: &K, value: V) -> Result<(), V> {
        let (subscribers, env) = (&mut self.subscribers, &mut self.env);
        let found;
        let route = match self.routes.get(hash, key) {
            Some(route) => route,
            None => {
                env.has_routes = true;
                let matches = |slot: usize| subscribers[slot].matches(key, &env.shared);
                found = self.routes.find(hash, key, matches);
                found.slots()
            }
        };
        let Some((&last, others)) = route.split_last() else {
            env.shared.tally.count_unclaimed();
            return Ok(());
        };
        let must_load = |&slot: &usize| subscribers[slot].must_load(hash, key);
        if self.partly_loaded && route.iter().any(must_load) {
            return Err(value);
        }
        env.shared.tally.values_in.add(1);
        for &slot in others {
            subscribers[slot].give(hash, key, value.clone(), env);
        }
        subscribers[last].give(hash, key, value, env);
        Ok(())
    }

    /// Forgets the routes of keys that have no entity left, and timers that were withdrawn.
    #[inline]
    pub fn tidy(&mut self) {
        if !self.env.vacated.is_empty() || self.env.timers.is_overgrown() {
            self.tidy_slowly();
        }
    }

    #[inline(never)]
    fn tidy_slowly(&mut self) {
        let (subscribers, env) = (&mut self.subscribers, &mut self.env);
        for (hash, key) in env.vacated.drain(..) {
            let key = key.borrow();
            self.routes
                .forget_unless(hash, key, |slot| subscribers[slot].node.holds(hash, key));
        }
        env.vacated.shrink_to(16);
        if env.timers.is_overgrown() {
            env.timers.weed(|&timer| {
                let subscriber = subscribers.get_mut(timer.1.slot);
                subscriber.is_some_and(|subscriber| subscriber.node.is_armed(timer))
            });
        }
    }

    /// Takes the earliest timer, if that is due, and says whether it was.
    pub fn fire_timer(&mut self, now: Time) -> bool {
        if self.env.next_timer() > now {
            return false;
        }
        let timer = self.env.timers.pop();
        timer
            .map(|(time, address)| self.wake(address, time))
            .is_some()
    }

    /// It does no harm if the entity is gone, or has nothing to do.
    pub fn wake(&mut self, address: Address, now: Time) {
        if let Some(subscriber) = self.subscribers.get_mut(address.slot) {
            subscriber.node.wake(address, now, &mut self.env);
        }
    }

    /// Ends the entities of a subscription, and says whether it had any.
    pub fn end_entities(&mut self, id: u64) -> bool {
        self.slots
            .get(&id)
            .is_some_and(|&slot| self.subscribers[slot].node.end_all(&mut self.env))
    }

    /// The id of the first subscription from `id` on that may have entities.
    pub fn first_id_from(&self, id: u64) -> Option<u64> {
        self.env.occupied.range(id..).next().copied()
    }
}
