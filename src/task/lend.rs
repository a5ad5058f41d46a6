//! Lending a host's state to coroutines for the length of a step.

use std::any::type_name;
use std::fmt;

use crate::kernel::lend::{self as loans, WithError};

/// Lends `world` to the code that `f` runs, which reaches it through [`with`].
///
/// Loans nest, and are found by type; the innermost of a type wins.
///
/// ```
/// struct World { score: u32 }
///
/// let executor = rondel::Executor::new();
/// executor.spawn(async { rondel::with(|world: &mut World| world.score += 1) });
///
/// let mut world = World { score: 0 };
/// rondel::lend(&mut world, || executor.frame());
/// assert_eq!(world.score, 1);
/// ```
///
/// What is lent cannot be kept:
///
/// ```compile_fail
/// rondel::lend(&mut 0u8, || {
///     let kept: &mut u8 = rondel::with(|number: &mut u8| number);
/// });
/// ```
#[inline]
pub fn lend<W: 'static, R>(world: &mut W, f: impl FnOnce() -> R) -> R {
    loans::lend(world, f)
}

/// Like [`lend`], for reading only, through [`with_ref`].
#[inline]
pub fn lend_ref<W: 'static, R>(world: &W, f: impl FnOnce() -> R) -> R {
    loans::lend_ref(world, f)
}

/// Calls `f` with the lent value of type `W`.
///
/// Coroutines that are cancelled inside `f` are dropped when it returns, so their destructors can
/// use `with` too.
///
/// # Panics
///
/// If no `W` is lent by [`lend`], or an enclosing `with` is using it.
#[inline]
#[track_caller]
pub fn with<W: 'static, R>(f: impl FnOnce(&mut W) -> R) -> R {
    expect::<W, R>(try_with(f))
}

/// Calls `f` with the value of type `W` that [`lend`] or [`lend_ref`] has lent. These calls can nest.
///
/// # Panics
///
/// If no `W` is lent, or an enclosing [`with`] is using it.
#[inline]
#[track_caller]
pub fn with_ref<W: 'static, R>(f: impl FnOnce(&W) -> R) -> R {
    expect::<W, R>(try_with_ref(f))
}

/// Like [`with`], with an error in place of the panic. Use it in destructors, which also run when
/// the executor is dropped and nothing is lent.
#[inline]
pub fn try_with<W: 'static, R>(f: impl FnOnce(&mut W) -> R) -> Result<R, WithError> {
    loans::with(f)
}

/// Like [`with_ref`], with an error in place of the panic.
#[inline]
pub fn try_with_ref<W: 'static, R>(f: impl FnOnce(&W) -> R) -> Result<R, WithError> {
    loans::with_ref(f)
}

#[inline]
#[track_caller]
fn expect<W, R>(result: Result<R, WithError>) -> R {
    match result {
        Ok(output) => output,
        Err(error) => panic!("cannot reach `{}`: {error}", type_name::<W>()),
    }
}

impl fmt::Display for WithError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            WithError::NotLent => "no value of this type is lent: wrap the step in `rondel::lend`",
            WithError::InUse => "it is already borrowed by an enclosing `with`: use the reference which that one gives",
            WithError::ReadOnly => "it is lent by `lend_ref`, for reading only: use `with_ref`",
        })
    }
}

impl std::error::Error for WithError {}
