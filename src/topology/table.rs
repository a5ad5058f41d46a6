//! Where a subscription keeps its entities.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use super::key::BusKey;

pub(super) enum Table<K: ?Sized + BusKey, T, S> {
    /// A named subscription is only ever given its own key, so it does not look at keys.
    One(Option<(K::Owned, T)>),
    Many(HashMap<K::Owned, T, S>),
}

impl<K: ?Sized + BusKey, T, S: BuildHasher> Table<K, T, S> {
    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut T> {
        match self {
            Table::One(entry) => entry.as_mut().map(|(_, entity)| entity),
            Table::Many(map) => map.get_mut(key),
        }
    }

    pub fn contains(&self, key: &K) -> bool {
        match self {
            Table::One(entry) => entry.as_ref().is_some_and(|(own, _)| own.borrow() == key),
            Table::Many(map) => map.contains_key(key),
        }
    }

    #[inline]
    pub fn insert(&mut self, key: K::Owned, entity: T) -> &mut T {
        match self {
            Table::One(entry) => &mut entry.insert((key, entity)).1,
            Table::Many(map) => map.entry(key).insert_entry(entity).into_mut(),
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<(K::Owned, T)> {
        match self {
            Table::One(entry) => entry.take(),
            Table::Many(map) => remove_and_shrink(map, key),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Table::One(entry) => usize::from(entry.is_some()),
            Table::Many(map) => map.len(),
        }
    }

    /// Removes the entities that `pick` chooses, in no particular order.
    pub fn extract(&mut self, mut pick: impl FnMut(&T) -> bool) -> Vec<(K::Owned, T)> {
        match self {
            Table::One(entry) => entry
                .take_if(|(_, entity)| pick(entity))
                .into_iter()
                .collect(),
            Table::Many(map) => {
                let picked = map.extract_if(|_, entity| pick(entity)).collect();
                shrink(map);
                picked
            }
        }
    }
}

pub(super) fn remove_and_shrink<K: ?Sized + BusKey, T>(
    map: &mut HashMap<K::Owned, T, impl BuildHasher>,
    key: &K,
) -> Option<(K::Owned, T)> {
    let entry = map.remove_entry(key);
    shrink(map);
    entry
}

fn shrink<O: Hash + Eq, T>(map: &mut HashMap<O, T, impl BuildHasher>) {
    if map.capacity() > 64 && map.len() < map.capacity() / 8 {
        map.shrink_to(map.len() * 2);
    }
}
