//! What a subscription keeps for one key.

use crate::topology::agenda::Address;
use crate::topology::key::BusKey;
use crate::topology::node::Env;
use crate::topology::shared::{NEVER, Time, flag};

/// The bit of an id that says that the entity has changed since the last checkpoint.
const CHANGED: u64 = 1;

/// `N` is 1 if it has stamps, and else 0.
pub struct Entity<T, const N: usize> {
    id: u64,
    pub stamps: [Stamps; N],
    pub state: T,
}

/// A value only moves the stamps. The agendas are put right when they are read.
#[derive(Clone, Copy)]
pub struct Stamps {
    /// The time under which the entity is in the timers.
    pub armed: Time,
    /// When it expires.
    pub idle: Time,
    /// The id that it would have if its latest value had been its first.
    pub used: u64,
}

impl<T, const N: usize> Entity<T, N> {
    #[inline]
    pub fn new(id: u64, state: T) -> Self {
        let stamps = Stamps {
            armed: NEVER,
            idle: NEVER,
            used: id,
        };
        Entity {
            id,
            stamps: [stamps; N],
            state,
        }
    }

    /// Tells the entity at `address` from others.
    #[inline]
    pub fn at(address: Address) -> impl Fn(&Self) -> bool {
        move |entity| entity.id() == address.id
    }

    #[inline]
    pub fn id(&self) -> u64 {
        self.id & !CHANGED
    }

    #[inline]
    pub fn armed(&self) -> Time {
        self.stamps.first().map_or(NEVER, |stamps| stamps.armed)
    }

    #[inline]
    pub fn idle(&self) -> Time {
        self.stamps.first().map_or(NEVER, |stamps| stamps.idle)
    }

    #[inline]
    pub fn used(&self) -> u64 {
        self.stamps.first().map_or(self.id(), |stamps| stamps.used)
    }

    /// Sets whether it has changed since the last checkpoint, and gives what was set before.
    #[inline]
    pub fn mark(&mut self, changed: bool) -> bool {
        let was = self.id & CHANGED != 0;
        self.id = self.id() | u64::from(changed);
        was
    }

    /// Withdraws its timer, if it has one.
    #[inline]
    pub fn disarm<K: ?Sized + BusKey>(&mut self, env: &mut Env<K>) {
        if self.armed() != NEVER {
            self.stamps[0].armed = NEVER;
            env.timers.withdraw();
            if env.timers.is_overgrown() {
                env.shared.raise(flag::WORK);
            }
        }
    }
}
