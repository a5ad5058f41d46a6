//! Running a chain for one entity, and keeping that entity's timer.

use super::entity::Entity;
use crate::topology::agenda::Address;
use crate::topology::failure::Origin;
use crate::topology::key::BusKey;
use crate::topology::node::{Env, Limits};
use crate::topology::operator::{Context, Operator};
use crate::topology::shared::{NEVER, Time};

/// A chain with its end: all that is common to the entities.
pub(in crate::topology) struct Runner<O, F> {
    pub operators: O,
    pub sink: F,
    pub origin: Origin,
    pub limits: Limits,
    /// The subscription's id and slot.
    pub id: u64,
    pub slot: usize,
}

/// What an entity is made to do.
pub enum Act<V> {
    Push(V),
    Wake,
    Flush(usize),
}

impl<O, F> Runner<O, F> {
    #[inline]
    pub fn address<T, const N: usize>(&self, hash: u64, entity: &Entity<T, N>) -> Address {
        Address {
            id: entity.id(),
            slot: self.slot,
            hash,
        }
    }

    #[inline(always)]
    pub fn run<K: ?Sized + BusKey, V>(
        &mut self,
        address: Address,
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
            address,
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
    pub fn now<K: ?Sized + BusKey, V>(&self, env: &Env<K>) -> Time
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
    pub fn push<K: ?Sized + BusKey, V, const N: usize>(
        &mut self,
        hash: u64,
        key: &K,
        entity: &mut Entity<O::State, N>,
        value: V,
        now: Time,
        env: &mut Env<K>,
    ) where
        O: Operator<K, V>,
        F: FnMut(&Context<'_, K>, O::Out),
    {
        let address = self.address(hash, entity);
        self.run(address, key, &mut entity.state, Act::Push(value), now, env);
        if let Some(stamps) = entity.stamps.first_mut() {
            stamps.idle = now.saturating_add(self.limits.idle.unwrap_or(NEVER));
            stamps.used = env.next_id();
            self.arm(hash, entity, env);
        }
    }

    /// Sees that the entity is woken no later than its deadline.
    #[inline]
    pub fn arm<K: ?Sized + BusKey, V, const N: usize>(
        &self,
        hash: u64,
        entity: &mut Entity<O::State, N>,
        env: &mut Env<K>,
    ) where
        O: Operator<K, V>,
    {
        let deadline = self.operators.deadline(&entity.state).min(entity.idle());
        if N > 0 && deadline < entity.armed() {
            entity.disarm(env);
            entity.stamps[0].armed = deadline;
            env.set_timer(deadline, self.address(hash, entity));
        }
    }

    /// Fires the entity's deadlines up to `now`, and says whether it has expired.
    #[inline]
    pub fn catch_up<K: ?Sized + BusKey, V, const N: usize>(
        &mut self,
        hash: u64,
        key: &K,
        entity: &mut Entity<O::State, N>,
        now: Time,
        env: &mut Env<K>,
    ) -> bool
    where
        O: Operator<K, V>,
        F: FnMut(&Context<'_, K>, O::Out),
    {
        if entity.armed() > now {
            return false;
        }
        entity.disarm(env);
        let address = self.address(hash, entity);
        loop {
            let deadline = self.operators.deadline(&entity.state);
            if deadline > now.min(entity.idle()) {
                return entity.idle() <= now;
            }
            self.run(address, key, &mut entity.state, Act::Wake, deadline, env);
        }
    }
}
