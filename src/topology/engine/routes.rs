//! Which subscribers a key has.
//!
//! They are found once, and kept as the key's route for as long as it has an entity. Keys that have
//! none are remembered too, up to a limit.

use std::collections::{BTreeMap, HashSet};
use std::hash::BuildHasher;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::topology::key::BusKey;
use crate::topology::table::Table;

/// How many keys that matched nothing, and how many distinct routes, are remembered.
const REMEMBERED: usize = 4096;

/// Slots of subscribers, in the order in which they subscribed.
#[derive(Clone)]
pub enum Route {
    Nowhere,
    One(usize),
    Many(Rc<[usize]>),
}

impl Route {
    fn new(slots: &[usize], many: impl FnOnce(&[usize]) -> Rc<[usize]>) -> Route {
        match *slots {
            [] => Route::Nowhere,
            [slot] => Route::One(slot),
            _ => Route::Many(many(slots)),
        }
    }

    #[inline]
    pub fn slots(&self) -> &[usize] {
        match self {
            Route::Nowhere => &[],
            Route::One(slot) => std::slice::from_ref(slot),
            Route::Many(slots) => slots,
        }
    }
}

type Few<T> = SmallVec<[T; 4]>;

/// Slots by their subscribers' ids.
type Slots = BTreeMap<u64, usize>;

pub struct Routes<K: ?Sized + BusKey, S> {
    matchers: Slots,
    /// The slot in `matchers`, if there is exactly one.
    only_matcher: Option<usize>,
    named: Table<K, Slots, S>,
    by_key: Table<K, Route, S>,
    /// Lets keys with the same matchers share a route.
    shared: HashSet<Rc<[usize]>>,
    unmatched: Table<K, (), S>,
}

impl<K: ?Sized + BusKey, S: BuildHasher + Clone> Routes<K, S> {
    pub fn new(hasher: S) -> Self {
        Routes {
            matchers: Slots::new(),
            only_matcher: None,
            named: Table::new(hasher.clone()),
            by_key: Table::new(hasher.clone()),
            shared: HashSet::new(),
            unmatched: Table::new(hasher),
        }
    }

    pub fn hasher(&self) -> &S {
        self.named.hasher()
    }

    /// Adds a subscriber of `key`, or a matcher.
    pub fn add(&mut self, key: Option<&K>, id: u64, slot: usize) {
        self.change(key, |slots| _ = slots.insert(id, slot));
    }

    pub fn remove(&mut self, key: Option<&K>, id: u64) {
        self.change(key, |slots| _ = slots.remove(&id));
    }

    /// Changes the subscribers of `key`, or the matchers, and forgets what was found with them.
    fn change(&mut self, key: Option<&K>, change: impl FnOnce(&mut Slots)) {
        let Some(key) = key else {
            change(&mut self.matchers);
            let first = self.matchers.values().next().copied();
            self.only_matcher = first.filter(|_| self.matchers.len() == 1);
            self.shared = HashSet::new();
            drop((self.by_key.take_all(), self.unmatched.take_all()));
            return;
        };
        let hash = self.named.hash(key);
        let listed = self.named.remove(hash, key);
        let (owned, mut slots) = listed.unwrap_or_else(|| (key.to_owned(), Slots::new()));
        change(&mut slots);
        if !slots.is_empty() {
            self.named.insert(hash, owned, slots);
        }
        self.by_key.remove(hash, key);
        self.unmatched.remove(hash, key);
    }

    /// The one matcher, if nobody else could want the key. Such a key needs no route.
    #[inline(always)]
    pub fn only_candidate(&self, hash: u64, key: &K) -> Option<usize> {
        self.only_matcher
            .filter(|_| self.named.len() == 0 || !self.is_named(hash, key))
    }

    #[inline(never)]
    fn is_named(&self, hash: u64, key: &K) -> bool {
        self.named.contains(hash, key)
    }

    /// Whether the only candidate wants the key. A refusal is remembered.
    #[inline]
    pub fn ask(&mut self, hash: u64, key: &K, matches: impl FnOnce() -> Option<bool>) -> bool {
        if self.unmatched.contains(hash, key) {
            return false;
        }
        let verdict = matches();
        if verdict == Some(false) {
            self.remember_unmatched(hash, key);
        }
        verdict == Some(true)
    }

    /// The key's route, if that is known.
    #[inline]
    pub fn get(&self, hash: u64, key: &K) -> Option<&[usize]> {
        match self.by_key.get(hash, key) {
            Some(route) => Some(route.slots()),
            None => self.unmatched.contains(hash, key).then_some(&[]),
        }
    }

    /// Finds a route that is not known, and keeps it unless `matches` fails to answer for a matcher.
    pub fn find(
        &mut self,
        hash: u64,
        key: &K,
        mut matches: impl FnMut(usize) -> Option<bool>,
    ) -> Route {
        let mut certain = true;
        let matched = self.matchers.iter().filter(|&(_, &slot)| {
            let verdict = matches(slot);
            certain &= verdict.is_some();
            verdict == Some(true)
        });
        let route = if let Some(named) = self.named.get(hash, key) {
            let mut all = Few::from_iter(matched.chain(named));
            all.sort_unstable();
            let slots = Few::from_iter(all.into_iter().map(|(_, &slot)| slot));
            Route::new(&slots, |slots| slots.into())
        } else {
            let slots = Few::from_iter(matched.map(|(_, &slot)| slot));
            Route::new(&slots, |slots| self.share(slots))
        };
        if certain && !route.slots().is_empty() {
            self.by_key.insert(hash, key.to_owned(), route.clone());
        } else if certain && !self.matchers.is_empty() {
            self.remember_unmatched(hash, key);
        }
        route
    }

    fn share(&mut self, slots: &[usize]) -> Rc<[usize]> {
        self.shared.get(slots).cloned().unwrap_or_else(|| {
            if self.shared.len() == REMEMBERED {
                self.shared.clear();
            }
            let route = Rc::<[usize]>::from(slots);
            self.shared.insert(route.clone());
            route
        })
    }

    fn remember_unmatched(&mut self, hash: u64, key: &K) {
        if self.unmatched.len() == REMEMBERED {
            self.unmatched.clear();
        }
        self.unmatched.insert(hash, key.to_owned(), ());
    }

    /// Forgets the key's route, unless one of the slots on it still has a use for it.
    pub fn forget_unless(&mut self, hash: u64, key: &K, in_use: impl FnMut(usize) -> bool) {
        let route = self.by_key.get(hash, key);
        if route.is_some_and(|route| !route.slots().iter().copied().any(in_use)) {
            self.by_key.remove(hash, key);
        }
    }

    /// The slots that want the key, and perhaps others, without asking any predicate.
    #[cfg(feature = "store")]
    pub fn candidates(&self, hash: u64, key: &K) -> Few<usize> {
        self.get(hash, key).map(Into::into).unwrap_or_else(|| {
            let named = self.named.get(hash, key).into_iter().flatten();
            named.chain(&self.matchers).map(|(_, &slot)| slot).collect()
        })
    }
}
