//! Two collections of a stage's parts.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// Remembers its index in the one [`Roster`] that it is in.
pub(super) trait Placed {
    fn place(&self) -> &Cell<usize>;
}

/// An unordered set with constant-time removal.
pub(super) struct Roster<T>(RefCell<Vec<Rc<T>>>);

impl<T: Placed> Roster<T> {
    pub fn new() -> Self {
        Roster(RefCell::default())
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Rc<T>> {
        self.0.borrow().get(index).cloned()
    }

    #[inline]
    pub fn push(&self, member: Rc<T>) {
        let mut members = self.0.borrow_mut();
        member.place().set(members.len());
        members.push(member);
    }

    #[inline]
    pub fn pop(&self) -> Option<Rc<T>> {
        self.0.borrow_mut().pop()
    }

    /// Removes `member` if it is here. The last member takes its index.
    #[inline]
    pub fn remove(&self, member: &T) -> Option<Rc<T>> {
        let (mut members, index) = (self.0.borrow_mut(), member.place().get());
        if !std::ptr::eq(&**members.get(index)?, member) {
            return None;
        }
        members.last()?.place().set(index);
        Some(members.swap_remove(index))
    }
}

/// Lists parts in the order of their ids, and keeps none alive.
pub(super) struct Registry<T>(RefCell<BTreeMap<u64, Weak<T>>>);

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Registry(RefCell::default())
    }
}

impl<T> Registry<T> {
    pub fn add(&self, id: u64, part: T) -> Rc<T> {
        let part = Rc::new(part);
        self.0.borrow_mut().insert(id, Rc::downgrade(&part));
        part
    }

    pub fn remove(&self, id: u64) {
        self.0.borrow_mut().remove(&id);
    }

    pub fn all(&self) -> Vec<Rc<T>> {
        self.0.borrow().values().filter_map(Weak::upgrade).collect()
    }
}
