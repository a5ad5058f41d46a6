//! Finding a key's subscribers, and giving them a value.
//!
//! A bus with one matcher goes straight to that matcher's entities, so a value costs one lookup.
//! Otherwise the subscribers of each key are found once, and kept as its route for as long as the
//! key has an entity or a named subscriber.

use std::borrow::Borrow;
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::BuildHasher;
use std::rc::Rc;

use slab::Slab;

use super::key::BusKey;
use super::node::{Env, Node, Plan};
use super::shared::{Shared, Time};
use super::table::remove_and_shrink;

/// How many keys that matched nothing, and how many distinct routes, are remembered.
const REMEMBERED: usize = 4096;

pub(super) type Predicate<K> = Box<dyn Fn(&K) -> bool>;

pub(super) struct Subscriber<K: ?Sized + BusKey, V> {
    pub id: u64,
    pub plan: Rc<Plan<K>>,
    pub predicate: Option<Predicate<K>>,
    /// Set at once, whereas removal waits until the current value has been delivered.
    pub cancelled: Rc<Cell<bool>>,
    pub node: Box<dyn Node<K, V>>,
}

/// Slots of subscribers, in the order in which they subscribed.
type Route = Rc<Vec<usize>>;

pub(super) struct Engine<K: ?Sized + BusKey, V, S> {
    pub subscribers: Slab<Subscriber<K, V>>,
    pub env: Env<K>,
    /// Whether storage may hold entities that are not in memory.
    pub partly_loaded: bool,
    /// Slots by id.
    slots: BTreeMap<u64, usize>,
    matchers: Vec<usize>,
    named: HashMap<K::Owned, BTreeMap<u64, usize>, S>,
    routes: HashMap<K::Owned, Route, S>,
    /// Lets keys with the same subscribers share a route.
    known_routes: HashSet<Route>,
    unmatched: HashSet<K::Owned, S>,
}

impl<K: ?Sized + BusKey, V: Clone, S: BuildHasher + Clone> Engine<K, V, S> {
    pub fn new(shared: Rc<Shared<K>>, hasher: S) -> Self {
        Engine {
            subscribers: Slab::new(),
            env: Env::new(shared),
            partly_loaded: false,
            slots: BTreeMap::new(),
            matchers: Vec::new(),
            named: HashMap::with_hasher(hasher.clone()),
            routes: HashMap::with_hasher(hasher.clone()),
            known_routes: HashSet::new(),
            unmatched: HashSet::with_hasher(hasher),
        }
    }

    /// Adds the subscriber that `make` makes for a slot.
    pub fn subscribe(&mut self, make: impl FnOnce(usize, S) -> Subscriber<K, V>) {
        let slot = self.subscribers.vacant_key();
        let subscriber = make(slot, self.named.hasher().clone());
        self.slots.insert(subscriber.id, slot);
        match &subscriber.plan.key {
            Some(key) => {
                _ = self
                    .named
                    .entry(key.borrow().to_owned())
                    .or_default()
                    .insert(subscriber.id, slot)
            }
            None => self.matchers.push(slot),
        }
        self.reroute(&subscriber.plan);
        self.subscribers.insert(subscriber);
    }

    pub fn unsubscribe(&mut self, id: u64) {
        let Some(slot) = self.slots.remove(&id) else {
            return;
        };
        let mut subscriber = self.subscribers.remove(slot);
        match &subscriber.plan.key {
            Some(key) => {
                let others = self
                    .named
                    .get_mut(key.borrow())
                    .expect("a named subscriber is listed under its key");
                others.remove(&id);
                if others.is_empty() {
                    remove_and_shrink(&mut self.named, key.borrow());
                }
            }
            None => self.matchers.retain(|&other| other != slot),
        }
        self.reroute(&subscriber.plan);
        subscriber.node.discard_all(&mut self.env);
    }

    pub fn unsubscribe_all(&mut self) {
        while let Some((&id, _)) = self.slots.last_key_value() {
            self.unsubscribe(id);
        }
    }

    /// Forgets the routes that change with this subscription.
    fn reroute(&mut self, plan: &Plan<K>) {
        match &plan.key {
            Some(key) => {
                remove_and_shrink(&mut self.routes, key.borrow());
                self.unmatched.remove(key.borrow());
            }
            None => {
                self.routes = HashMap::with_hasher(self.routes.hasher().clone());
                self.unmatched.clear();
            }
        }
    }

    /// Gives a value to the subscribers of its key, or back if an entity must first be loaded.
    #[inline(always)]
    pub fn deliver(&mut self, key: &K, mut value: V) -> Result<(), V> {
        if let [slot] = self.matchers[..]
            && (self.named.is_empty() || !self.is_named(key))
        {
            match self.subscribers[slot].node.offer(key, value, &mut self.env) {
                Ok(()) => {
                    self.env.shared.tally.values_in.add(1);
                    return Ok(());
                }
                Err(refused) => value = refused,
            }
            return self.admit_to_only_matcher(slot, key, value);
        }
        self.deliver_by_route(key, value)
    }

    #[inline(never)]
    fn is_named(&self, key: &K) -> bool {
        self.named.contains_key(key)
    }

    #[inline(never)]
    fn admit_to_only_matcher(&mut self, slot: usize, key: &K, value: V) -> Result<(), V> {
        let verdict = if self.unmatched.contains(key) {
            None
        } else {
            self.matches(slot, key)
        };
        if verdict != Some(true) {
            self.drop_unclaimed(key, verdict.is_some());
        } else if self.must_load(slot, key) {
            return Err(value);
        } else {
            self.env.shared.tally.values_in.add(1);
            self.subscribers[slot].node.admit(key, value, &mut self.env);
        }
        Ok(())
    }

    #[inline(never)]
    fn deliver_by_route(&mut self, key: &K, value: V) -> Result<(), V> {
        let route = match self.routes.get(key) {
            Some(route) => route.clone(),
            None if self.unmatched.contains(key) => {
                self.drop_unclaimed(key, false);
                return Ok(());
            }
            None => self.find_route(key),
        };
        let Some((&last, others)) = route.split_last() else {
            self.drop_unclaimed(key, false);
            return Ok(());
        };
        if self.partly_loaded && route.iter().any(|&slot| self.must_load(slot, key)) {
            return Err(value);
        }
        self.env.shared.tally.values_in.add(1);
        for &slot in others {
            self.give(slot, key, value.clone());
        }
        self.give(last, key, value);
        Ok(())
    }

    #[inline]
    fn give(&mut self, slot: usize, key: &K, value: V) {
        let subscriber = &mut self.subscribers[slot];
        if !subscriber.cancelled.get()
            && let Err(value) = subscriber.node.offer(key, value, &mut self.env)
        {
            subscriber.node.admit(key, value, &mut self.env);
        }
    }

    fn drop_unclaimed(&mut self, key: &K, remember: bool) {
        self.env.shared.tally.values_in.add(1);
        self.env.shared.tally.dropped.add(1);
        if remember {
            self.remember_unmatched(key);
        }
    }

    fn remember_unmatched(&mut self, key: &K) {
        if self.unmatched.len() == REMEMBERED {
            self.unmatched.clear();
        }
        self.unmatched.insert(key.to_owned());
    }

    /// Asks a matcher's predicate. `None` if that panics: the next value then asks again.
    fn matches(&self, slot: usize, key: &K) -> Option<bool> {
        let subscriber = &self.subscribers[slot];
        let predicate = subscriber.predicate.as_ref()?;
        self.env
            .shared
            .guard(key, &subscriber.plan.origin, || predicate(key))
    }

    fn find_route(&mut self, key: &K) -> Route {
        let mut slots: Vec<usize> = self
            .named
            .get(key)
            .into_iter()
            .flat_map(|named| named.values())
            .copied()
            .collect();
        let mut certain = true;
        for &slot in &self.matchers {
            match self.matches(slot, key) {
                Some(true) => slots.push(slot),
                Some(false) => {}
                None => certain = false,
            }
        }
        slots.sort_unstable_by_key(|&slot| self.subscribers[slot].id);
        let route = self.known_routes.get(&slots).cloned().unwrap_or_else(|| {
            if self.known_routes.len() == REMEMBERED {
                self.known_routes.clear();
            }
            let route = Rc::new(slots);
            self.known_routes.insert(route.clone());
            route
        });
        if certain && !route.is_empty() {
            self.env.has_routes = true;
            self.routes.insert(key.to_owned(), route.clone());
        } else if certain && !self.matchers.is_empty() {
            self.remember_unmatched(key);
        }
        route
    }

    /// Forgets the routes of keys that have no entity left.
    pub fn tidy(&mut self) {
        for key in std::mem::take(&mut self.env.vacated) {
            let key = key.borrow();
            let in_use = |route: &Route| {
                route
                    .iter()
                    .any(|&slot| self.subscribers[slot].node.holds(key))
            };
            if !self.routes.get(key).is_some_and(in_use) {
                remove_and_shrink(&mut self.routes, key);
            }
        }
    }

    /// Wakes the entity with the earliest timer, if that is due, and says whether it was.
    pub fn fire_timer(&mut self, now: Time) -> bool {
        let Some(timer) = self
            .env
            .timers
            .first_entry()
            .filter(|timer| timer.key().0 <= now)
        else {
            return false;
        };
        let ((time, _), (slot, key)) = timer.remove_entry();
        self.wake(slot, key.borrow(), time);
        true
    }

    pub fn wake(&mut self, slot: usize, key: &K, now: Time) {
        // The slot of a cancelled subscription may have been taken by a named one with another key.
        let is_for_key = |subscriber: &&mut Subscriber<K, V>| {
            subscriber
                .plan
                .key
                .as_ref()
                .is_none_or(|own| own.borrow() == key)
        };
        if let Some(subscriber) = self.subscribers.get_mut(slot).filter(is_for_key) {
            subscriber.node.wake(key, now, &mut self.env);
        }
    }

    /// Ends the entities of a subscription, and says whether it had any.
    pub fn end_entities(&mut self, id: u64) -> bool {
        self.slots
            .get(&id)
            .is_some_and(|&slot| self.subscribers[slot].node.end_all(&mut self.env))
    }

    /// The id of the first subscription from `id` on.
    pub fn first_id_from(&self, id: u64) -> Option<u64> {
        self.slots.range(id..).next().map(|(&id, _)| id)
    }

    #[inline]
    fn must_load(&mut self, _slot: usize, _key: &K) -> bool {
        #[cfg(feature = "store")]
        if self.partly_loaded {
            return self.subscribers[_slot].node.journal().must_load(_key);
        }
        false
    }
}

/// Moving entities to and from storage. A subscription that has been cancelled is passed over.
#[cfg(any(feature = "store", feature = "redis"))]
impl<K: ?Sized + BusKey, V: Clone, S: BuildHasher + Clone> Engine<K, V, S> {
    pub fn begin_journal(&mut self, id: u64) {
        self.subscribers[self.slots[&id]].node.journal().begin();
    }

    pub fn take_changes(
        &mut self,
        id: u64,
        write: &mut super::node::Writer<'_, K>,
    ) -> Result<(), String> {
        self.slots.get(&id).map_or(Ok(()), |&slot| {
            self.subscribers[slot].node.journal().take_changes(write)
        })
    }

    /// Says whether the entity was wanted: one for a key that is no longer subscribed to is not.
    pub fn restore(
        &mut self,
        id: u64,
        key: K::Owned,
        record: Option<&[u8]>,
    ) -> Result<bool, String> {
        match self.slots.get(&id).copied() {
            Some(slot) if self.awaits(slot, key.borrow()) => self.subscribers[slot]
                .node
                .journal()
                .restore(key, record, &mut self.env)
                .map(|()| true),
            _ => Ok(false),
        }
    }

    /// Whether the subscriber takes the key, and only storage can tell if it has an entity for it.
    fn awaits(&mut self, slot: usize, key: &K) -> bool {
        use std::panic::{AssertUnwindSafe, catch_unwind};
        let Subscriber {
            plan,
            predicate,
            node,
            ..
        } = &mut self.subscribers[slot];
        // A predicate that panics is reported when a value is delivered.
        let accepts = |predicate: &Predicate<K>| {
            catch_unwind(AssertUnwindSafe(|| predicate(key))).unwrap_or(false)
        };
        node.journal().must_load(key)
            && (predicate.as_ref().is_some_and(accepts)
                || plan.key.as_ref().is_some_and(|own| own.borrow() == key))
    }

    /// Lists the subscriptions whose entity for the key must be looked for in storage.
    #[cfg(feature = "store")]
    pub fn list_unloaded(&mut self, key: &K, ids: &mut Vec<u64>) {
        let slots: smallvec::SmallVec<[usize; 4]> = match self.routes.get(key) {
            Some(route) => route.iter().copied().collect(),
            None if self.unmatched.contains(key) => return,
            None => self
                .named
                .get(key)
                .into_iter()
                .flat_map(BTreeMap::values)
                .chain(&self.matchers)
                .copied()
                .collect(),
        };
        for slot in slots {
            if self.awaits(slot, key) {
                ids.push(self.subscribers[slot].id);
            }
        }
    }

    /// See [`Journaled::evict`](super::node::Journaled::evict).
    #[cfg(feature = "store")]
    pub fn evict(&mut self, before: u64, due: Time) {
        self.partly_loaded = true;
        for (_, subscriber) in &mut self.subscribers {
            subscriber.node.journal().evict(before, due, &mut self.env);
        }
        self.tidy();
    }
}
