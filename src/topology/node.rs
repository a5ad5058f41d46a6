//! What the bus asks of a subscription, whatever its chain.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::agenda::{Address, Agenda, Entry};
use super::failure::Origin;
use super::key::BusKey;
use super::operator::Outline;
use super::shared::{NEVER, Shared, Time, flag};

/// What subscriptions share and change.
pub(super) struct Env<K: ?Sized + BusKey> {
    pub shared: Rc<Shared<K>>,
    /// Each entity that has a deadline, under a time no later than that.
    pub timers: Agenda,
    /// Keys that have lost an entity, with their hashes. They may no longer need their route.
    pub vacated: Vec<(u64, K::Owned)>,
    /// Whether there are routes to forget.
    pub has_routes: bool,
    /// The ids of the subscriptions that may have entities, so that closing passes over the rest.
    pub occupied: BTreeSet<u64>,
    last_id: u64,
}

impl<K: ?Sized + BusKey> Env<K> {
    pub fn new(shared: Rc<Shared<K>>) -> Self {
        Env {
            shared,
            timers: Agenda::default(),
            vacated: Vec::new(),
            has_routes: false,
            occupied: BTreeSet::new(),
            last_id: 0,
        }
    }

    /// A number above all before it. It is even: an entity keeps a flag in the low bit of its id.
    #[inline]
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 2;
        self.last_id
    }

    pub fn next_timer(&self) -> Time {
        self.timers.first().map_or(NEVER, |&(time, _)| time)
    }

    pub fn set_timer(&mut self, time: Time, address: Address) {
        self.timers.add((time, address));
        if time < self.shared.alarm.get() {
            self.shared.signal.set();
        }
    }

    pub fn vacate(&mut self, hash: u64, key: K::Owned) {
        self.shared.tally.entities.subtract(1);
        if self.has_routes {
            self.vacated.push((hash, key));
            self.shared.raise(flag::WORK);
        }
    }
}

/// A subscription's chain and its entities.
pub(super) trait Node<K: ?Sized + BusKey, V> {
    /// Gives the value to the key's entity, or back if there is none.
    fn offer(&mut self, hash: u64, key: &K, value: V, env: &mut Env<K>) -> Result<(), V>;

    /// Makes the key's entity, and gives it the value.
    fn admit(&mut self, hash: u64, key: &K, value: V, env: &mut Env<K>);

    /// Gives the value to the key's entity, which is made if need be.
    fn give(&mut self, hash: u64, key: &K, value: V, env: &mut Env<K>) {
        if let Err(value) = self.offer(hash, key, value, env) {
            self.admit(hash, key, value, env);
        }
    }

    fn holds(&self, hash: u64, key: &K) -> bool;

    /// Whether the timer is still that of its entity.
    fn is_armed(&mut self, timer: Entry) -> bool;

    /// Acts on the entity's deadlines up to `now`, and on its calls that have ended.
    fn wake(&mut self, address: Address, now: Time, env: &mut Env<K>);

    /// Ends every entity, oldest first, and says whether there were any.
    fn end_all(&mut self, env: &mut Env<K>) -> bool;

    /// Forgets every entity, with whatever it holds back.
    fn discard_all(&mut self, env: &mut Env<K>);

    #[cfg(any(feature = "store", feature = "redis"))]
    fn journal(&mut self) -> &mut dyn Journaled<K>;
}

/// A subscription's entities, as records.
#[cfg(any(feature = "store", feature = "redis"))]
pub(super) trait Journaled<K: ?Sized + BusKey> {
    /// From now on, notes which entities change or end.
    fn begin(&mut self);

    /// Whether only storage can tell if the key has an entity.
    fn must_load(&self, hash: u64, key: &K) -> bool;

    /// Makes the key's entity from its record, or afresh.
    fn restore(
        &mut self,
        hash: u64,
        key: K::Owned,
        record: Option<&[u8]>,
        env: &mut Env<K>,
    ) -> Result<(), String>;

    /// Gives `write` the record of each entity that has changed since the last call, and `None` for
    /// each that has ended.
    fn take_changes(&mut self, write: &mut Writer<'_, K>) -> Result<(), String>;

    /// Forgets the entities that were made or loaded before the id `before`, but for those with a
    /// deadline before `due`. All must be unchanged.
    #[cfg(feature = "store")]
    fn evict(&mut self, before: u64, due: Time, env: &mut Env<K>);
}

#[cfg(any(feature = "store", feature = "redis"))]
pub(super) type Writer<'a, K> = dyn FnMut(&K, Option<&[u8]>) -> Result<(), String> + 'a;

/// Where a chain's values go.
pub(super) enum Target<K: ?Sized + BusKey> {
    Handler(&'static str),
    Key(K::Owned),
    ComputedKey,
    /// With a test of whether that bus, or one that it leads to, keeps state.
    OtherBus(Box<dyn Fn() -> bool>),
}

/// What is known of a subscription without running it.
pub(super) struct Plan<K: ?Sized + BusKey> {
    pub origin: Origin,
    /// `None` for a matcher.
    pub key: Option<K::Owned>,
    pub operators: Vec<Outline>,
    pub target: Target<K>,
    #[cfg_attr(not(any(feature = "store", feature = "redis")), expect(dead_code))]
    pub limits: Limits,
}

impl<K: ?Sized + BusKey> Plan<K> {
    pub fn leads_to_outside_state(&self) -> bool {
        matches!(&self.target, Target::OtherBus(keeps_state) if keeps_state())
    }
}

/// When entities expire.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    pub idle: Option<Time>,
    pub entities: Option<usize>,
}
