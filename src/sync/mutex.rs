//! Exclusive use of a value across awaits.

use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::kernel::{Gate, Source, State, wait};

/// Gives one coroutine at a time the use of a value, first come, first served, and may be held
/// across an `.await`. For a borrow with no `.await` in it, a `RefCell` is enough.
///
/// A panic does not poison it. Share it through an `Rc`.
///
/// ```
/// rondel::block_on(async {
///     let log = rondel::sync::Mutex::new(String::new());
///     let write = async |text| {
///         let mut log = log.lock().await;
///         log.push('<');
///         rondel::yield_now().await;
///         log.push_str(text);
///     };
///     rondel::join!(write("a>"), write("b>"));
///     assert_eq!(*log.lock().await, "<a><b>");
/// });
/// ```
pub struct Mutex<T: ?Sized> {
    lock: Source<Lock>,
    value: RefCell<T>,
}

struct Lock;

impl State for Lock {
    type Lists = Gate;
    const WAITS: &'static [&'static str] = &["a mutex"];
}

/// The use of a [`Mutex`]'s value, until this is dropped.
#[must_use = "dropping the guard unlocks the mutex"]
pub struct MutexGuard<'a, T: ?Sized> {
    // Dropped in this order, so the next holder finds the value free.
    value: RefMut<'a, T>,
    _unlock: Unlock<'a>,
}

struct Unlock<'a>(&'a Gate);

impl Drop for Unlock<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.give(1);
    }
}

/// The mutex is held, or others wait for it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct TryLockError;

impl<T> Mutex<T> {
    /// An unlocked mutex.
    #[track_caller]
    pub fn new(value: T) -> Mutex<T> {
        let lock = Source::new(Lock);
        lock.lists().give(1);
        Mutex {
            lock,
            value: RefCell::new(value),
        }
    }

    /// The value.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait does not hold the lock, and loses its place in the queue.
    #[inline]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        wait(|node, cx| {
            self.lock
                .lists()
                .poll_take(node, cx, 1)
                .map(|_| self.guard())
        })
    }

    /// Takes the lock if it is free.
    #[inline]
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        self.lock
            .lists()
            .try_take(1)
            .map(|()| self.guard())
            .map_err(|_| TryLockError)
    }

    #[inline]
    fn guard(&self) -> MutexGuard<'_, T> {
        MutexGuard {
            value: self.value.borrow_mut(),
            _unlock: Unlock(self.lock.lists()),
        }
    }

    /// The value, with no need to lock.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// Names the mutex in dumps and deadlock reports.
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.lock.set_label(label.into());
    }
}

impl<T: Default> Default for Mutex<T> {
    #[track_caller]
    fn default() -> Self {
        Mutex::new(T::default())
    }
}

impl<T: ?Sized> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mutex").field(&&self.value).finish()
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for MutexGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl fmt::Display for TryLockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the mutex is locked")
    }
}

impl std::error::Error for TryLockError {}
