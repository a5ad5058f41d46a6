//! An entity's state.

use std::ops::{Deref, DerefMut};

/// The state that [`Chain::map_with`](super::Chain::map_with) keeps for each entity.
///
/// It is just the value: an entity lives in one place and takes one value at a time, so there is no
/// lock. It also dereferences to the value, for changes in place.
///
/// ```
/// use rondel::topology::Atom;
///
/// let mut sum = Atom::new(2);
/// assert_eq!(sum.swap(|sum| sum + 3), 5);
/// assert_eq!(sum.get(), 5);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    any(feature = "store", feature = "redis"),
    derive(serde::Serialize, serde::Deserialize),
    serde(transparent)
)]
pub struct Atom<T>(T);

impl<T> Atom<T> {
    /// An atom that holds `value`.
    pub fn new(value: T) -> Atom<T> {
        Atom(value)
    }
}

impl<T: Clone> Atom<T> {
    /// A copy of the value.
    pub fn get(&self) -> T {
        self.0.clone()
    }

    /// Replaces the value with what `change` makes of it, and returns the new value. If `change`
    /// panics, the old value stays.
    pub fn swap(&mut self, change: impl FnOnce(&T) -> T) -> T {
        self.0 = change(&self.0);
        self.get()
    }
}

impl<T> Deref for Atom<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Atom<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
