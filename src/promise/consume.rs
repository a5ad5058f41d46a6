//! Consumers that take one datum at a time.

use super::answer::Answer;
use super::pair::Promise;
use super::run::promised;
use super::stream::PromiseStream;

/// Calls a consumer for each datum, and then waits for the result. It is a macro so that the
/// loop of a plain consumer has no future in it but the channel's.
macro_rules! consume {
    ($stream:ident, |$datum:ident| $call:expr) => {{
        let PromiseStream { intake, result } = $stream;
        while let Some($datum) = intake.data.recv().await {
            intake.begin_call();
            intake.end_call($call.into_action()?);
        }
        result.await
    }};
}

/// Each consumer runs in a coroutine on the current executor, and these panic if there is none. It
/// returns an [`Answer`]: nothing, an [`Action`](super::Action), or a `Result` of either.
impl<D: 'static, R: 'static, E: 'static> PromiseStream<D, R, E> {
    /// Calls `consumer` with each datum, and gives a promise of the result.
    #[track_caller]
    pub fn stream<A: Answer<E>>(self, mut consumer: impl FnMut(D) -> A + 'static) -> Promise<R, E> {
        promised("`stream`", async move {
            consume!(self, |datum| consumer(datum))
        })
    }

    /// Like [`stream`](Self::stream), with state that comes back beside the result.
    #[track_caller]
    pub fn stream_with<S: 'static, A: Answer<E>>(
        self,
        mut state: S,
        mut consumer: impl FnMut(&mut S, D) -> A + 'static,
    ) -> Promise<(S, R), E> {
        promised("`stream_with`", async move {
            let result = consume!(self, |datum| consumer(&mut state, datum))?;
            Ok((state, result))
        })
    }

    /// Like [`stream`](Self::stream). Each call is awaited before the next begins.
    #[track_caller]
    pub fn stream_async<A: Answer<E>>(
        self,
        mut consumer: impl AsyncFnMut(D) -> A + 'static,
    ) -> Promise<R, E> {
        promised("`stream_async`", async move {
            consume!(self, |datum| consumer(datum).await)
        })
    }

    /// Like [`stream_with`](Self::stream_with). Each call is awaited before the next begins.
    #[track_caller]
    pub fn stream_with_async<S: 'static, A: Answer<E>>(
        self,
        mut state: S,
        mut consumer: impl AsyncFnMut(&mut S, D) -> A + 'static,
    ) -> Promise<(S, R), E> {
        promised("`stream_with_async`", async move {
            let result = consume!(self, |datum| consumer(&mut state, datum).await)?;
            Ok((state, result))
        })
    }
}
