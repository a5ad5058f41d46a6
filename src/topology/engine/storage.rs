//! Moving entities to and from storage. A subscription that has been cancelled is passed over.

use std::borrow::Borrow;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Engine, Predicate, Subscriber};
use crate::topology::key::BusKey;
use crate::topology::node::Writer;

impl<K: ?Sized + BusKey, V> Subscriber<K, V> {
    /// Whether it takes the key, and only storage can tell if it has an entity for it.
    fn awaits(&mut self, hash: u64, key: &K) -> bool {
        // A predicate that panics is reported when a value is delivered.
        let accepts = |predicate: &Predicate<K>| {
            catch_unwind(AssertUnwindSafe(|| predicate(key))).unwrap_or(false)
        };
        let is_own = |own: &K::Owned| own.borrow() == key;
        self.must_load(hash, key)
            && (self.predicate.as_ref().is_some_and(accepts)
                || self.plan.key.as_ref().is_some_and(is_own))
    }
}

impl<K: ?Sized + BusKey, V: Clone, S: BuildHasher + Clone> Engine<K, V, S> {
    pub fn begin_journal(&mut self, id: u64) {
        self.subscribers[self.slots[&id]].node.journal().begin();
    }

    pub fn take_changes(&mut self, id: u64, write: &mut Writer<'_, K>) -> Result<(), String> {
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
        let Some(subscriber) = self.slots.get(&id).map(|&slot| &mut self.subscribers[slot]) else {
            return Ok(false);
        };
        let hash = self.routes.hasher().hash_one::<&K>(key.borrow());
        let wanted = subscriber.awaits(hash, key.borrow());
        if wanted {
            let entities = subscriber.node.journal();
            entities.restore(hash, key, record, &mut self.env)?;
        }
        Ok(wanted)
    }

    /// Lists the subscriptions whose entity for the key must be looked for in storage.
    #[cfg(feature = "store")]
    pub fn list_unloaded(&mut self, key: &K, ids: &mut Vec<u64>) {
        let hash = self.routes.hasher().hash_one(key);
        for slot in self.routes.candidates(hash, key) {
            let subscriber = &mut self.subscribers[slot];
            if subscriber.awaits(hash, key) {
                ids.push(subscriber.id);
            }
        }
    }

    /// See [`Journaled::evict`](crate::topology::node::Journaled::evict).
    #[cfg(feature = "store")]
    pub fn evict(&mut self, before: u64, due: crate::topology::shared::Time) {
        self.partly_loaded = true;
        for (_, subscriber) in &mut self.subscribers {
            subscriber.node.journal().evict(before, due, &mut self.env);
        }
        self.tidy();
    }
}
