//! Running user code in a coroutine, so that its result or its panic settles a promise.

use std::borrow::Cow;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::error::Error;
use super::pair::{Outcome, Promise, pending};
use crate::kernel::{Drive, Wait, with_core};
use crate::task::{JoinError, spawn_on};

/// Runs `future` in a coroutine of its own, and gives a promise of its result.
///
/// ```
/// use rondel::promise;
///
/// rondel::block_on(async {
///     let number = promise::from_future(async { Ok("7".parse::<u8>()?) });
///     let outcome: Result<u8, promise::Error<std::num::ParseIntError>> = number.await;
///     assert_eq!(outcome, Ok(7));
/// });
/// ```
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn from_future<T: 'static, E: 'static>(
    future: impl IntoFuture<Output = Result<T, Error<E>>, IntoFuture: 'static>,
) -> Promise<T, E> {
    promised("`from_future`", future.into_future())
}

/// Turns a panic in `future` into [`Error::Panicked`], blaming `site`. It is for libraries that
/// call their users' code.
///
/// # Cancel safety
///
/// That of `future`.
#[inline]
pub fn catch_panic<T, E>(
    site: &'static Location<'static>,
    future: impl IntoFuture<Output = Result<T, Error<E>>>,
) -> impl Future<Output = Result<T, Error<E>>> {
    Wait::new(Catch(site), future.into_future())
}

struct Catch(&'static Location<'static>);

impl<T, E, F: Future<Output = Outcome<T, E>>> Drive<F> for Catch {
    type Output = Outcome<T, E>;

    #[inline]
    fn poll(&mut self, future: Pin<&mut F>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        panic::catch_unwind(AssertUnwindSafe(|| future.poll(cx))).unwrap_or_else(|payload| {
            let error = JoinError::from_panic(payload).at(self.0);
            Poll::Ready(Err(Error::from_join_error(error)))
        })
    }
}

/// Hands a future's output to a function. Unlike an `async` block, it stores the future only once.
pub(super) struct Finish<G>(Option<G>);

impl<G> Finish<G> {
    #[inline(always)]
    pub fn after<F: Future, U>(future: F, finish: G) -> impl Future<Output = U>
    where
        G: FnOnce(F::Output) -> U,
    {
        Wait::new(Finish(Some(finish)), future)
    }
}

impl<F: Future, U, G: FnOnce(F::Output) -> U> Drive<F> for Finish<G> {
    type Output = U;

    #[inline(always)]
    fn poll(&mut self, future: Pin<&mut F>, cx: &mut Context<'_>) -> Poll<U> {
        let output = std::task::ready!(future.poll(cx));
        let finish = self.0.take();
        Poll::Ready(finish.expect("a future was polled after it had finished")(
            output,
        ))
    }
}

/// Spawns the coroutine behind a public `call`, whose name is given in backticks.
#[inline]
#[track_caller]
pub(super) fn start(call: &'static str, future: impl Future<Output = ()> + 'static) {
    let site = Location::caller();
    let name = Cow::Borrowed(&call[1..call.len() - 1]);
    with_core(call, |core| drop(spawn_on(core, name, future, site)));
}

/// Like [`start`], with a promise of the future's result or panic.
#[inline]
#[track_caller]
pub(super) fn promised<T: 'static, E: 'static>(
    call: &'static str,
    future: impl Future<Output = Outcome<T, E>> + 'static,
) -> Promise<T, E> {
    let (resolver, promise) = pending();
    let future = catch_panic(Location::caller(), future);
    start(
        call,
        Finish::after(future, |outcome| resolver.settle(outcome)),
    );
    promise
}
