//! A subscription's entities, as records.

use std::borrow::Borrow;
use std::hash::BuildHasher;

use super::Entities;
use super::journal::Journal;
use crate::topology::key::BusKey;
use crate::topology::node::{Env, Journaled, Writer};
use crate::topology::operator::{Context, Operator};
use crate::topology::record::Times;
use crate::topology::table::Table;

impl<K, V, O, F, S, const N: usize> Journaled<K> for Entities<K, V, O, F, S, N>
where
    K: ?Sized + BusKey,
    O: Operator<K, V>,
    F: FnMut(&Context<'_, K>, O::Out),
    S: BuildHasher + Clone,
{
    fn begin(&mut self) {
        self.journal = Some(Journal {
            changed: Vec::new(),
            ended: Table::new(self.table.hasher().clone()),
        });
    }

    fn must_load(&self, hash: u64, key: &K) -> bool {
        self.journal.as_ref().is_some_and(|journal| {
            !self.table.contains(hash, key) && !journal.ended.contains(hash, key)
        })
    }

    fn restore(
        &mut self,
        hash: u64,
        key: K::Owned,
        record: Option<&[u8]>,
        env: &mut Env<K>,
    ) -> Result<(), String> {
        let mut entity = self.fresh(env);
        if let Some(mut record) = record {
            let times = Times::take(&mut record)?;
            self.runner.operators.load(&mut entity.state, &mut record)?;
            if let (Some(stamps), Some(idle)) = (entity.stamps.first_mut(), self.runner.limits.idle)
            {
                stamps.idle = times.idle.min(env.shared.now().saturating_add(idle));
            }
            self.runner.arm(hash, &mut entity, env);
        }
        self.table.insert(hash, key, entity);
        Ok(())
    }

    fn take_changes(&mut self, write: &mut Writer<'_, K>) -> Result<(), String> {
        let Some(journal) = &mut self.journal else {
            return Ok(());
        };
        for (key, ()) in journal.ended.take_all() {
            let key = key.borrow();
            if !self.table.contains(self.table.hash(key), key) {
                write(key, None)?;
            }
        }
        let mut record = Vec::new();
        for (hash, id) in std::mem::take(&mut journal.changed) {
            if let Some((key, entity)) = self.table.find(hash, |entity| entity.id() == id) {
                entity.mark(false);
                let (operators, idle) = (&self.runner.operators, entity.idle());
                let deadline = operators.deadline(&entity.state).min(idle);
                record.clear();
                Times { deadline, idle }.put(&mut record)?;
                operators.save(&entity.state, &mut record)?;
                write(key, Some(&record))?;
            }
        }
        Ok(())
    }

    #[cfg(feature = "store")]
    fn evict(&mut self, before: u64, due: crate::topology::shared::Time, env: &mut Env<K>) {
        let operators = &self.runner.operators;
        let evicted = self.table.extract(|entity| {
            entity.id() < before && operators.deadline(&entity.state).min(entity.idle()) >= due
        });
        for (key, mut entity) in evicted {
            entity.disarm(env);
            env.vacate(self.table.hash(key.borrow()), key);
        }
    }
}
