//! The life of a subscription's entities: made by a first value, woken by deadlines, ended by expiry.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::BuildHasher;

use super::failure::Origin;
use super::key::BusKey;
use super::node::{Env, Limits, Node};
use super::operator::{Context, Operator};
use super::shared::{NEVER, Ticket, Time};
use super::table::{Table, remove_and_shrink};

/// The bit of an id that says that the entity has changed since the last checkpoint.
const CHANGED: u64 = 1;

/// `N` is 1 if the subscription has deadlines or limits and else 0, so others pay nothing for them.
struct Entity<T, const N: usize> {
    id: u64,
    stamps: [Stamps; N],
    state: T,
}

/// A value only moves the stamps. The timers and the list by age are put right when they are read.
#[derive(Clone, Copy)]
struct Stamps {
    /// The time under which the entity is in the timers.
    armed: Time,
    /// When it expires.
    idle: Time,
    /// The id that it would have if its latest value had been its first.
    used: u64,
}

impl<T, const N: usize> Entity<T, N> {
    fn id(&self) -> u64 {
        self.id & !CHANGED
    }

    fn idle(&self) -> Time {
        self.stamps.first().map_or(NEVER, |stamps| stamps.idle)
    }

    fn disarm<K: ?Sized + BusKey>(&mut self, env: &mut Env<K>) -> Option<K::Owned> {
        let armed = std::mem::replace(&mut self.stamps.first_mut()?.armed, NEVER);
        if armed == NEVER {
            None
        } else {
            env.timers.remove(&(armed, self.id())).map(|(_, key)| key)
        }
    }
}

/// An entity that has begun to end, and waits for an async call.
struct Ending<K: ?Sized + BusKey, V, T> {
    state: T,
    flushed: usize,
    /// Values for the entity that will follow it.
    waiting: Vec<(V, Ticket<K>)>,
}

/// What has happened since the last checkpoint.
struct Journal<K: ?Sized + BusKey, S> {
    changed: Vec<K::Owned>,
    ended: HashSet<K::Owned, S>,
}

/// A chain with its end: all that is common to the entities.
pub(super) struct Runner<O, F> {
    pub operators: O,
    pub sink: F,
    pub origin: Origin,
    pub limits: Limits,
    pub slot: usize,
}

pub(super) struct Entities<K: ?Sized + BusKey, V, O: Operator<K, V>, F, S, const N: usize> {
    runner: Runner<O, F>,
    table: Table<K, Entity<O::State, N>, S>,
    /// Keys by their entity's id, if there is a limit on entities.
    by_age: BTreeMap<u64, K::Owned>,
    ending: HashMap<K::Owned, Ending<K, V, O::State>, S>,
    journal: Option<Journal<K, S>>,
}

/// What an entity is made to do.
enum Act<V> {
    Push(V),
    Wake,
    Flush(usize),
}

impl<O, F> Runner<O, F> {
    #[inline(always)]
    fn run<K: ?Sized + BusKey, V>(
        &mut self,
        key: &K,
        state: &mut O::State,
        act: Act<V>,
        now: Time,
        env: &Env<K>,
    ) where
        O: Operator<K, V>,
        F: FnMut(&Context<'_, K>, O::Out),
    {
        let (shared, origin) = (&env.shared, &self.origin);
        let cx = &Context {
            key,
            now,
            slot: self.slot,
            origin,
            shared,
        };
        let sink = &mut |value| {
            shared.tally.values_out.add(1);
            (self.sink)(cx, value);
        };
        match act {
            Act::Push(value) => {
                shared.guard(key, origin, || self.operators.push(state, value, cx, sink))
            }
            Act::Wake => shared.guard(key, origin, || self.operators.wake(state, cx, sink)),
            Act::Flush(index) => {
                shared.guard(key, origin, || self.operators.flush(state, index, cx, sink))
            }
        };
    }

    #[inline]
    fn now<K: ?Sized + BusKey, V>(&self, env: &Env<K>) -> Time
    where
        O: Operator<K, V>,
    {
        if O::TIMED || self.limits.idle.is_some() {
            env.shared.now()
        } else {
            0
        }
    }

    #[inline(always)]
    fn push<K: ?Sized + BusKey, V, const N: usize>(
        &mut self,
        key: &K,
        entity: &mut Entity<O::State, N>,
        value: V,
        now: Time,
        env: &mut Env<K>,
    ) where
        O: Operator<K, V>,
        F: FnMut(&Context<'_, K>, O::Out),
    {
        self.run(key, &mut entity.state, Act::Push(value), now, env);
        if let Some(stamps) = entity.stamps.first_mut() {
            stamps.idle = now.saturating_add(self.limits.idle.unwrap_or(NEVER));
            stamps.used = env.next_id();
            self.arm(key, entity, env);
        }
    }

    /// Sees that the entity is woken no later than its deadline.
    fn arm<K: ?Sized + BusKey, V, const N: usize>(
        &self,
        key: &K,
        entity: &mut Entity<O::State, N>,
        env: &mut Env<K>,
    ) where
        O: Operator<K, V>,
    {
        let deadline = self.operators.deadline(&entity.state).min(entity.idle());
        if entity
            .stamps
            .first()
            .is_some_and(|stamps| deadline < stamps.armed)
        {
            let key = entity.disarm(env).unwrap_or_else(|| key.to_owned());
            entity.stamps[0].armed = deadline;
            env.timers.insert((deadline, entity.id()), (self.slot, key));
            if deadline < env.shared.alarm.get() {
                env.shared.signal.set();
            }
        }
    }

    /// Fires the entity's deadlines up to `now`, and says whether it has expired.
    fn catch_up<K: ?Sized + BusKey, V, const N: usize>(
        &mut self,
        key: &K,
        entity: &mut Entity<O::State, N>,
        now: Time,
        env: &mut Env<K>,
    ) -> bool
    where
        O: Operator<K, V>,
        F: FnMut(&Context<'_, K>, O::Out),
    {
        if entity
            .stamps
            .first()
            .is_none_or(|stamps| stamps.armed > now)
        {
            return false;
        }
        entity.disarm(env);
        loop {
            let deadline = self.operators.deadline(&entity.state);
            if deadline > now.min(entity.idle()) {
                return entity.idle() <= now;
            }
            self.run(key, &mut entity.state, Act::Wake, deadline, env);
        }
    }
}

impl<K: ?Sized + BusKey, S> Journal<K, S> {
    #[inline]
    fn note<T, const N: usize>(journal: &mut Option<Self>, key: &K, entity: &mut Entity<T, N>) {
        if let Some(journal) = journal
            && entity.id & CHANGED == 0
        {
            entity.id |= CHANGED;
            journal.add(key);
        }
    }

    #[inline(never)]
    fn add(&mut self, key: &K) {
        self.changed.push(key.to_owned());
    }
}

impl<K, V, O, F, S, const N: usize> Entities<K, V, O, F, S, N>
where
    K: ?Sized + BusKey,
    O: Operator<K, V>,
    F: FnMut(&Context<'_, K>, O::Out),
    S: BuildHasher + Clone,
{
    pub fn new(runner: Runner<O, F>, named: bool, hasher: S) -> Self {
        Entities {
            runner,
            table: if named {
                Table::One(None)
            } else {
                Table::Many(HashMap::with_hasher(hasher.clone()))
            },
            by_age: BTreeMap::new(),
            ending: HashMap::with_hasher(hasher),
            journal: None,
        }
    }

    #[inline]
    fn fresh(&self, env: &mut Env<K>) -> Entity<O::State, N> {
        let state = self.runner.operators.start();
        let id = env.next_id();
        env.shared.tally.entities.add(1);
        Entity {
            id,
            stamps: [Stamps {
                armed: NEVER,
                idle: NEVER,
                used: id,
            }; N],
            state,
        }
    }

    /// Ends the entity that has gone longest without a value.
    fn make_room(&mut self, now: Time, env: &mut Env<K>) {
        while let Some((id, owned)) = self.by_age.pop_first() {
            let key = owned.borrow();
            let entity = self
                .table
                .get_mut(key)
                .expect("the list by age holds live entities");
            let used = entity.stamps[0].used;
            // A first value stamps an entity with the id after its own, and nothing lies between.
            if used <= id + 2 {
                self.runner.catch_up(key, entity, now, env);
                return self.expire(key, now, env);
            }
            entity.disarm(env);
            entity.id = used | (entity.id & CHANGED);
            self.runner.arm(key, entity, env);
            self.by_age.insert(used, owned);
        }
    }

    fn expire(&mut self, key: &K, now: Time, env: &mut Env<K>) {
        if let Some((key, entity)) = self.table.remove(key) {
            self.end(key, entity, now, env);
        }
    }

    fn end(&mut self, key: K::Owned, mut entity: Entity<O::State, N>, now: Time, env: &mut Env<K>) {
        entity.disarm(env);
        self.by_age.remove(&entity.id());
        if let Some(journal) = &mut self.journal {
            journal.ended.insert(key.borrow().to_owned());
        }
        self.go_on_ending(
            key,
            Ending {
                state: entity.state,
                flushed: 0,
                waiting: Vec::new(),
            },
            now,
            env,
        );
    }

    /// Flushes the operators in turn, each once those before it have nothing more to give.
    fn go_on_ending(
        &mut self,
        owned: K::Owned,
        mut ending: Ending<K, V, O::State>,
        now: Time,
        env: &mut Env<K>,
    ) {
        let key = owned.borrow();
        loop {
            if self.runner.operators.is_busy(&ending.state) {
                self.ending.insert(owned, ending);
                return;
            }
            if ending.flushed == O::LEN {
                break;
            }
            self.runner
                .run(key, &mut ending.state, Act::Flush(ending.flushed), now, env);
            ending.flushed += 1;
        }
        env.shared
            .guard(key, &self.runner.origin, || drop(ending.state));
        for (value, _ticket) in ending.waiting {
            if let Err(value) = self.offer(key, value, env) {
                self.admit(key, value, env);
            }
        }
        env.vacate(owned);
    }
}

impl<K, V, O, F, S, const N: usize> Node<K, V> for Entities<K, V, O, F, S, N>
where
    K: ?Sized + BusKey,
    O: Operator<K, V>,
    F: FnMut(&Context<'_, K>, O::Out),
    S: BuildHasher + Clone,
{
    fn offer(&mut self, key: &K, value: V, env: &mut Env<K>) -> Result<(), V> {
        let Some(entity) = self.table.get_mut(key) else {
            return Err(value);
        };
        let now = if N == 0 { 0 } else { self.runner.now(env) };
        if N > 0 && self.runner.catch_up(key, entity, now, env) {
            self.expire(key, now, env);
            return Err(value);
        }
        self.runner.push(key, entity, value, now, env);
        Journal::note(&mut self.journal, key, entity);
        Ok(())
    }

    fn admit(&mut self, key: &K, value: V, env: &mut Env<K>) {
        if O::TIMED
            && let Some(ending) = self.ending.get_mut(key)
        {
            return ending.waiting.push((value, Ticket::new(&env.shared)));
        }
        let now = self.runner.now(env);
        let most = self.runner.limits.entities;
        if N > 0 && most.is_some_and(|most| self.table.len() >= most) {
            self.make_room(now, env);
        }
        let entity = self.fresh(env);
        if most.is_some() {
            self.by_age.insert(entity.id, key.to_owned());
        }
        let entity = self.table.insert(key.to_owned(), entity);
        self.runner.push(key, entity, value, now, env);
        Journal::note(&mut self.journal, key, entity);
    }

    fn holds(&self, key: &K) -> bool {
        self.table.contains(key) || self.ending.contains_key(key)
    }

    fn wake(&mut self, key: &K, now: Time, env: &mut Env<K>) {
        if let Some(entity) = self.table.get_mut(key) {
            let expired = self.runner.catch_up(key, entity, now, env);
            if self.runner.operators.is_busy(&entity.state) {
                self.runner.run(key, &mut entity.state, Act::Wake, now, env);
            }
            if expired {
                return self.expire(key, now, env);
            }
            self.runner.arm(key, entity, env);
            Journal::note(&mut self.journal, key, entity);
        } else if let Some((owned, mut ending)) = remove_and_shrink(&mut self.ending, key) {
            self.runner.run(key, &mut ending.state, Act::Wake, now, env);
            self.go_on_ending(owned, ending, now, env);
        }
    }

    fn end_all(&mut self, env: &mut Env<K>) -> bool {
        let now = self.runner.now(env);
        let mut all = self.table.extract(|_| true);
        all.sort_unstable_by_key(|(_, entity)| entity.id);
        let any = !all.is_empty();
        for (key, mut entity) in all {
            self.runner.catch_up(key.borrow(), &mut entity, now, env);
            self.end(key, entity, now, env);
        }
        any
    }

    fn discard_all(&mut self, env: &mut Env<K>) {
        let mut all = self.table.extract(|_| true);
        if std::mem::needs_drop::<O::State>() {
            all.sort_unstable_by_key(|(_, entity)| entity.id);
        }
        env.shared
            .tally
            .entities
            .subtract((all.len() + self.ending.len()) as u64);
        for (_, mut entity) in all {
            entity.disarm(env);
        }
    }

    #[cfg(any(feature = "store", feature = "redis"))]
    fn journal(&mut self) -> &mut dyn super::node::Journaled<K> {
        self
    }
}

#[cfg(any(feature = "store", feature = "redis"))]
impl<K, V, O, F, S, const N: usize> super::node::Journaled<K> for Entities<K, V, O, F, S, N>
where
    K: ?Sized + BusKey,
    O: Operator<K, V>,
    F: FnMut(&Context<'_, K>, O::Out),
    S: BuildHasher + Clone,
{
    fn begin(&mut self) {
        let ended = HashSet::with_hasher(self.ending.hasher().clone());
        self.journal = Some(Journal {
            changed: Vec::new(),
            ended,
        });
    }

    fn must_load(&self, key: &K) -> bool {
        self.journal
            .as_ref()
            .is_some_and(|journal| !self.table.contains(key) && !journal.ended.contains(key))
    }

    fn restore(
        &mut self,
        key: K::Owned,
        record: Option<&[u8]>,
        env: &mut Env<K>,
    ) -> Result<(), String> {
        let mut entity = self.fresh(env);
        if let Some(mut record) = record {
            let times = super::record::Times::take(&mut record)?;
            self.runner.operators.load(&mut entity.state, &mut record)?;
            if let (Some(stamps), Some(idle)) = (entity.stamps.first_mut(), self.runner.limits.idle)
            {
                stamps.idle = times.idle.min(env.shared.now().saturating_add(idle));
            }
            self.runner.arm(key.borrow(), &mut entity, env);
        }
        self.table.insert(key, entity);
        Ok(())
    }

    fn take_changes(&mut self, write: &mut super::node::Writer<'_, K>) -> Result<(), String> {
        let Some(journal) = &mut self.journal else {
            return Ok(());
        };
        for key in journal
            .ended
            .drain()
            .filter(|key| !self.table.contains(key.borrow()))
        {
            write(key.borrow(), None)?;
        }
        journal.ended.shrink_to_fit();
        let mut record = Vec::new();
        for key in std::mem::take(&mut journal.changed) {
            if let Some(entity) = self
                .table
                .get_mut(key.borrow())
                .filter(|entity| entity.id & CHANGED != 0)
            {
                entity.id = entity.id();
                let (operators, idle) = (&self.runner.operators, entity.idle());
                record.clear();
                super::record::Times {
                    deadline: operators.deadline(&entity.state).min(idle),
                    idle,
                }
                .put(&mut record)?;
                operators.save(&entity.state, &mut record)?;
                write(key.borrow(), Some(&record))?;
            }
        }
        Ok(())
    }

    #[cfg(feature = "store")]
    fn evict(&mut self, before: u64, due: Time, env: &mut Env<K>) {
        let operators = &self.runner.operators;
        let can_go = |entity: &Entity<_, N>| {
            entity.id < before && operators.deadline(&entity.state).min(entity.idle()) >= due
        };
        for (key, mut entity) in self.table.extract(can_go) {
            entity.disarm(env);
            env.vacate(key);
        }
    }
}
