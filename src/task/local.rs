//! Values that belong to one future and whatever it awaits.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, mem, thread};

use crate::kernel::{Drive, TaskId, Wait, current_task};

/// Declares keys to values that a future carries with it: see [`LocalKey`](crate::task::LocalKey).
///
/// ```
/// rondel::task_local! {
///     static REQUEST: u32;
/// }
///
/// rondel::block_on(REQUEST.scope(7, async {
///     rondel::yield_now().await;
///     assert_eq!(REQUEST.get(), 7);
/// }));
/// ```
#[macro_export]
macro_rules! task_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $kind:ty);* $(;)?) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::task::LocalKey<$kind> = {
            ::std::thread_local! {
                static __VALUE: ::core::cell::RefCell<(::core::option::Option<$kind>, ::core::option::Option<$crate::TaskId>)> =
                    const { ::core::cell::RefCell::new((::core::option::Option::None, ::core::option::Option::None)) };
            }
            $crate::task::LocalKey { __value: &__VALUE }
        };
    )*};
}

/// A key made by [`task_local!`]. Coroutines that are spawned inside a scope do not inherit its value.
pub struct LocalKey<T: 'static> {
    #[doc(hidden)]
    pub __value: &'static thread::LocalKey<RefCell<Slot<T>>>,
}

/// A value, and the coroutine that entered its scope. Another can run further down the stack, when
/// it is cancelled or its executor is stepped, and must not see the value.
type Slot<T> = (Option<T>, Option<TaskId>);

/// A task-local value was read outside its scope.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct AccessError;

impl<T> LocalKey<T> {
    /// Runs `future` with the key set to `value`, in each of its polls and in its destructors.
    ///
    /// # Cancel safety
    ///
    /// That of `future`.
    pub fn scope<F: IntoFuture>(
        &'static self,
        value: T,
        future: F,
    ) -> impl Future<Output = F::Output> {
        Wait::new(
            Scope {
                key: self,
                value: (Some(value), None),
            },
            Some(future.into_future()),
        )
    }

    /// Runs `f` with the key set to `value`.
    #[track_caller]
    pub fn sync_scope<R>(&'static self, value: T, f: impl FnOnce() -> R) -> R {
        Scope {
            key: self,
            value: (Some(value), None),
        }
        .enter(f)
        .expect(NO_SCOPE)
    }

    /// Calls `f` with the value.
    ///
    /// # Panics
    ///
    /// Outside a scope of this key.
    #[track_caller]
    pub fn with<R>(&'static self, f: impl FnOnce(&T) -> R) -> R {
        match self.try_with(f) {
            Ok(output) => output,
            Err(error) => panic!("{error}"),
        }
    }

    /// Calls `f` with the value, if this is inside a scope of the key.
    pub fn try_with<R>(&'static self, f: impl FnOnce(&T) -> R) -> Result<R, AccessError> {
        self.__value
            .try_with(|slot| {
                let (value, owner) = &*slot.borrow();
                let foreign = owner
                    .zip(current_task())
                    .is_some_and(|(owner, reader)| owner != reader);
                value.as_ref().filter(|_| !foreign).map(f)
            })
            .ok()
            .flatten()
            .ok_or(AccessError)
    }

    /// A copy of the value.
    ///
    /// # Panics
    ///
    /// Outside a scope of this key.
    #[track_caller]
    pub fn get(&'static self) -> T
    where
        T: Clone,
    {
        self.with(T::clone)
    }

    /// A copy of the value, if this is inside a scope of the key.
    pub fn try_get(&'static self) -> Result<T, AccessError>
    where
        T: Clone,
    {
        self.try_with(T::clone)
    }
}

const NO_SCOPE: &str = "a task-local scope cannot be entered inside `with` of the same key, or while the thread is ending";

struct Scope<T: 'static> {
    key: &'static LocalKey<T>,
    /// While the scope is entered, the value that it hides.
    value: Slot<T>,
}

impl<T> Scope<T> {
    fn swap(&mut self) -> Option<()> {
        let swapped = self.key.__value.try_with(|cell| {
            cell.try_borrow_mut()
                .map(|mut value| mem::swap(&mut *value, &mut self.value))
        });
        swapped.ok()?.ok()
    }

    fn enter<R>(&mut self, f: impl FnOnce() -> R) -> Option<R> {
        struct Leave<'a, T: 'static>(&'a mut Scope<T>);

        impl<T> Drop for Leave<'_, T> {
            fn drop(&mut self) {
                self.0.swap();
            }
        }

        self.value.1 = current_task();
        self.swap()?;
        let _leave = Leave(self);
        Some(f())
    }
}

impl<T, F: Future> Drive<Option<F>> for Scope<T> {
    type Output = F::Output;

    fn poll(&mut self, future: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.enter(|| {
            future
                .as_pin_mut()
                .map_or(Poll::Pending, |future| future.poll(cx))
        })
        .expect(NO_SCOPE)
    }

    /// If the scope cannot be entered, the future is dropped outside it.
    fn release(&mut self, mut future: Pin<&mut Option<F>>) {
        self.enter(|| future.set(None));
    }
}

impl<T> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalKey").finish_non_exhaustive()
    }
}

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task-local value is not set here: run this code inside the key's `scope`")
    }
}

impl std::error::Error for AccessError {}
