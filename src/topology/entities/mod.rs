//! The life of a subscription's entities: made by a first value, woken by deadlines, ended by expiry.

mod entity;
mod journal;
mod runner;
#[cfg(any(feature = "store", feature = "redis"))]
mod storage;

use std::borrow::Borrow;
use std::hash::BuildHasher;

use self::entity::Entity;
use self::journal::Journal;
use self::runner::Act;
pub(super) use self::runner::Runner;
use super::agenda::{Address, Agenda, Entry};
use super::key::BusKey;
use super::node::{Env, Node};
use super::operator::{Context, Operator};
use super::shared::{Ticket, Time};
use super::table::Table;

/// An entity that has begun to end, and waits for an async call.
struct Ending<K: ?Sized + BusKey, V, T> {
    address: Address,
    state: T,
    flushed: usize,
    /// Values for the entity that will follow it.
    waiting: Vec<(V, Ticket<K>)>,
}

/// `N` is 1 if the subscription has deadlines or limits and else 0, so others pay nothing for them.
pub(super) struct Entities<K: ?Sized + BusKey, V, O: Operator<K, V>, F, S, const N: usize> {
    runner: Runner<O, F>,
    table: Table<K, Entity<O::State, N>, S>,
    /// If there is a limit on entities: each under one of its uses, perhaps not the latest.
    by_use: Agenda,
    ending: Table<K, Ending<K, V, O::State>, S>,
    journal: Option<Journal<K, S>>,
}

impl<K, V, O, F, S, const N: usize> Entities<K, V, O, F, S, N>
where
    K: ?Sized + BusKey,
    O: Operator<K, V>,
    F: FnMut(&Context<'_, K>, O::Out),
    S: BuildHasher + Clone,
{
    pub fn new(runner: Runner<O, F>, hasher: S) -> Self {
        Entities {
            runner,
            table: Table::new(hasher.clone()),
            by_use: Agenda::default(),
            ending: Table::new(hasher),
            journal: None,
        }
    }

    #[inline]
    fn fresh(&self, env: &mut Env<K>) -> Entity<O::State, N> {
        let entity = Entity::new(env.next_id(), self.runner.operators.start());
        env.shared.tally.entities.add(1);
        if self.table.len() == 0 {
            env.occupied.insert(self.runner.id);
        }
        entity
    }

    /// Ends the entity that has gone longest without a value.
    fn make_room(&mut self, now: Time, env: &mut Env<K>) {
        while let Some((listed, address)) = self.by_use.pop() {
            let Some((key, entity)) = self.table.find(address.hash, Entity::at(address)) else {
                continue;
            };
            if entity.used() == listed {
                self.runner.catch_up(address.hash, key, entity, now, env);
                return self.expire(address, now, env);
            }
            self.by_use.add((entity.used(), address));
            self.by_use.withdraw();
        }
    }

    fn expire(&mut self, address: Address, now: Time, env: &mut Env<K>) {
        let Some((key, entity)) = self.table.take(address.hash, Entity::at(address)) else {
            return;
        };
        if self.runner.limits.entities.is_some() {
            self.by_use.withdraw();
            if self.by_use.is_overgrown() {
                let table = &mut self.table;
                self.by_use
                    .weed(|&(_, other)| table.find(other.hash, Entity::at(other)).is_some());
            }
        }
        self.end(address.hash, key, entity, now, env);
    }

    fn end(
        &mut self,
        hash: u64,
        key: K::Owned,
        mut entity: Entity<O::State, N>,
        now: Time,
        env: &mut Env<K>,
    ) {
        entity.disarm(env);
        if let Some(journal) = &mut self.journal {
            journal.note_end(hash, key.borrow());
        }
        let ending = Ending {
            address: self.runner.address(hash, &entity),
            state: entity.state,
            flushed: 0,
            waiting: Vec::new(),
        };
        self.go_on_ending(key, ending, now, env);
    }

    /// Flushes the operators in turn, each once those before it have nothing more to give.
    fn go_on_ending(
        &mut self,
        owned: K::Owned,
        mut ending: Ending<K, V, O::State>,
        now: Time,
        env: &mut Env<K>,
    ) {
        let (key, address) = (owned.borrow(), ending.address);
        loop {
            if self.runner.operators.is_busy(&ending.state) {
                self.ending.insert(address.hash, owned, ending);
                return;
            }
            if ending.flushed == O::LEN {
                break;
            }
            let flush = Act::Flush(ending.flushed);
            self.runner
                .run(address, key, &mut ending.state, flush, now, env);
            ending.flushed += 1;
        }
        env.shared
            .guard(key, &self.runner.origin, || drop(ending.state));
        for (value, _ticket) in ending.waiting {
            self.give(address.hash, key, value, env);
        }
        env.vacate(address.hash, owned);
    }

    /// Takes all entities out, oldest first if `sorted`.
    fn take_all(&mut self, sorted: bool, env: &mut Env<K>) -> Vec<(K::Owned, Entity<O::State, N>)> {
        self.by_use = Agenda::default();
        env.occupied.remove(&self.runner.id);
        let mut all = Vec::from_iter(self.table.take_all());
        if sorted {
            all.sort_unstable_by_key(|(_, entity)| entity.id());
        }
        all
    }
}

impl<K, V, O, F, S, const N: usize> Node<K, V> for Entities<K, V, O, F, S, N>
where
    K: ?Sized + BusKey,
    O: Operator<K, V>,
    F: FnMut(&Context<'_, K>, O::Out),
    S: BuildHasher + Clone,
{
    #[inline]
    fn offer(&mut self, hash: u64, key: &K, value: V, env: &mut Env<K>) -> Result<(), V> {
        let Some(entity) = self.table.get_mut(hash, key) else {
            return Err(value);
        };
        let now = if N == 0 { 0 } else { self.runner.now(env) };
        if N > 0 && self.runner.catch_up(hash, key, entity, now, env) {
            let address = self.runner.address(hash, entity);
            self.expire(address, now, env);
            return Err(value);
        }
        self.runner.push(hash, key, entity, value, now, env);
        Journal::note_change(&mut self.journal, hash, entity);
        Ok(())
    }

    #[inline(never)]
    fn admit(&mut self, hash: u64, key: &K, value: V, env: &mut Env<K>) {
        if O::TIMED
            && let Some(ending) = self.ending.get_mut(hash, key)
        {
            return ending.waiting.push((value, Ticket::new(&env.shared)));
        }
        let now = self.runner.now(env);
        let most = self.runner.limits.entities.filter(|_| N > 0);
        if most.is_some_and(|most| self.table.len() >= most) {
            self.make_room(now, env);
        }
        let (owned, entity) = (key.to_owned(), self.fresh(env));
        let entity = self.table.insert(hash, owned, entity);
        self.runner.push(hash, key, entity, value, now, env);
        if most.is_some() {
            self.by_use
                .add((entity.used(), self.runner.address(hash, entity)));
        }
        Journal::note_change(&mut self.journal, hash, entity);
    }

    fn holds(&self, hash: u64, key: &K) -> bool {
        self.table.contains(hash, key) || self.ending.contains(hash, key)
    }

    fn is_armed(&mut self, (time, address): Entry) -> bool {
        let found = self.table.find(address.hash, Entity::at(address));
        found.is_some_and(|(_, entity)| entity.armed() == time)
    }

    fn wake(&mut self, address: Address, now: Time, env: &mut Env<K>) {
        let hash = address.hash;
        if let Some((key, entity)) = self.table.find(hash, Entity::at(address)) {
            let expired = self.runner.catch_up(hash, key, entity, now, env);
            if self.runner.operators.is_busy(&entity.state) {
                self.runner
                    .run(address, key, &mut entity.state, Act::Wake, now, env);
            }
            if expired {
                return self.expire(address, now, env);
            }
            self.runner.arm(hash, entity, env);
            Journal::note_change(&mut self.journal, hash, entity);
        } else if let Some((owned, mut ending)) =
            self.ending.take(hash, |ending| ending.address == address)
        {
            let key = owned.borrow();
            self.runner
                .run(address, key, &mut ending.state, Act::Wake, now, env);
            self.go_on_ending(owned, ending, now, env);
        }
    }

    fn end_all(&mut self, env: &mut Env<K>) -> bool {
        let (now, all) = (self.runner.now(env), self.take_all(true, env));
        let any = !all.is_empty();
        for (key, mut entity) in all {
            let hash = self.table.hash(key.borrow());
            self.runner
                .catch_up(hash, key.borrow(), &mut entity, now, env);
            self.end(hash, key, entity, now, env);
        }
        any
    }

    fn discard_all(&mut self, env: &mut Env<K>) {
        let mut ending = Vec::from_iter(self.ending.take_all());
        ending.sort_unstable_by_key(|(_, ending)| ending.address);
        let mut all = self.take_all(std::mem::needs_drop::<O::State>(), env);
        all.iter_mut().for_each(|(_, entity)| entity.disarm(env));
        let count = all.len() + ending.len();
        env.shared.tally.entities.subtract(count as u64);
    }

    #[cfg(any(feature = "store", feature = "redis"))]
    fn journal(&mut self) -> &mut dyn super::node::Journaled<K> {
        self
    }
}
