//! Locking without poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under this module's locks, so a panic leaves nothing half-changed.
#[inline]
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
