//! Where a handler's failure goes.

use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Core;
use crate::topology::failure::Failure;
use crate::topology::key::BusKey;
use crate::{JoinError, task};

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Core<K, V, S> {
    #[cold]
    pub(super) fn hand_out(&self, key: &K, failure: Failure) {
        let Some(handler) = self.on_error.borrow().clone() else {
            return self.report(failure.into());
        };
        let handle = AssertUnwindSafe(|| handler.borrow_mut()(key, failure));
        if let Err(payload) = catch_unwind(handle) {
            self.report(JoinError::from_panic(payload));
        }
    }

    pub(super) fn report(&self, error: JoinError) {
        let own = self
            .shared
            .executor
            .get()
            .filter(|executor| !executor.is_closed());
        match own.cloned().or_else(task::try_spawner) {
            Some(executor) => executor.report(error),
            None => _ = self.unhandled.borrow_mut().get_or_insert(error),
        }
    }
}
