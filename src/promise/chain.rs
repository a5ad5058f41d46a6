//! The steps of a chain. Each is a coroutine, so a chain of any length needs no stack.

use std::fmt;
use std::panic::Location;

use super::error::Error;
use super::pair::Promise;
use super::run::{promised, start};
use crate::task::{self, JoinError};

/// Each step starts a coroutine on the current executor, and panics if there is none. A panic in
/// the step's callback becomes [`Error::Panicked`].
impl<T: 'static, E: 'static> Promise<T, E> {
    /// Transforms the value. A failure skips the step.
    #[track_caller]
    pub fn then<U: 'static>(self, step: impl FnOnce(T) -> U + 'static) -> Promise<U, E> {
        promised("`then`", async move { Ok(step(self.await?)) })
    }

    /// Like [`then`](Self::then), for a step that can fail.
    #[track_caller]
    pub fn try_then<U: 'static>(
        self,
        step: impl FnOnce(T) -> Result<U, Error<E>> + 'static,
    ) -> Promise<U, E> {
        promised("`try_then`", async move { step(self.await?) })
    }

    /// Like [`then`](Self::then), for an async step, or a closure that returns a promise.
    ///
    /// ```
    /// use rondel::promise::{self, Promise};
    ///
    /// fn double(number: u32) -> Promise<u32, String> {
    ///     promise::resolved(number * 2)
    /// }
    ///
    /// rondel::block_on(async {
    ///     let chain = double(1)
    ///         .then_async(double)
    ///         .then_async(async |number| Ok(double(number).await? + 1));
    ///     assert_eq!(chain.await, Ok(9));
    /// });
    /// ```
    #[track_caller]
    pub fn then_async<U: 'static>(
        self,
        step: impl AsyncFnOnce(T) -> Result<U, Error<E>> + 'static,
    ) -> Promise<U, E> {
        promised("`then_async`", async move {
            let value = self.await?;
            step(value).await
        })
    }

    /// Turns any failure into a value. A value skips the step.
    #[track_caller]
    pub fn except(self, handler: impl FnOnce(Error<E>) -> T + 'static) -> Promise<T, E> {
        promised(
            "`except`",
            async move { Ok(self.await.unwrap_or_else(handler)) },
        )
    }

    /// Like [`except`](Self::except), for a handler that can fail, or pass the failure on.
    #[track_caller]
    pub fn try_except(
        self,
        handler: impl FnOnce(Error<E>) -> Result<T, Error<E>> + 'static,
    ) -> Promise<T, E> {
        promised("`try_except`", async move { self.await.or_else(handler) })
    }

    /// Like [`except`](Self::except), for an async handler, or a closure that returns a promise.
    #[track_caller]
    pub fn except_async(
        self,
        handler: impl AsyncFnOnce(Error<E>) -> Result<T, Error<E>> + 'static,
    ) -> Promise<T, E> {
        promised("`except_async`", async move {
            match self.await {
                Ok(value) => Ok(value),
                Err(error) => handler(error).await,
            }
        })
    }

    /// Changes the type of a rejection, so that chains with different errors can be joined.
    #[track_caller]
    pub fn map_err<F: 'static>(self, convert: impl FnOnce(E) -> F + 'static) -> Promise<T, F> {
        promised("`map_err`", async move {
            self.await.map_err(|error| error.map(convert))
        })
    }

    /// Runs `cleanup` whatever the outcome is, and passes that on.
    #[track_caller]
    pub fn finally(self, cleanup: impl FnOnce() + 'static) -> Promise<T, E> {
        self.cleaned_up("`finally`", async || {
            cleanup();
            Ok(())
        })
    }

    /// Like [`finally`](Self::finally). If `cleanup` fails, its error replaces the outcome.
    #[track_caller]
    pub fn try_finally(
        self,
        cleanup: impl FnOnce() -> Result<(), Error<E>> + 'static,
    ) -> Promise<T, E> {
        self.cleaned_up("`try_finally`", async || cleanup())
    }

    /// Like [`try_finally`](Self::try_finally), for async work, or a closure that returns a promise.
    #[track_caller]
    pub fn finally_async(
        self,
        cleanup: impl AsyncFnOnce() -> Result<(), Error<E>> + 'static,
    ) -> Promise<T, E> {
        self.cleaned_up("`finally_async`", cleanup)
    }

    #[track_caller]
    fn cleaned_up(
        self,
        call: &'static str,
        cleanup: impl AsyncFnOnce() -> Result<(), Error<E>> + 'static,
    ) -> Promise<T, E> {
        promised(call, async move {
            let outcome = self.unseen().await;
            cleanup().await?;
            outcome
        })
    }

    /// Ends a chain that nobody awaits. Any failure that reaches this point is
    /// [reported](task::report) as unhandled.
    #[track_caller]
    pub fn detach(self)
    where
        E: fmt::Debug,
    {
        let site = Location::caller();
        start("`detach`", async move {
            let message = match self.await {
                Ok(_) => return,
                Err(Error::Rejected(error)) => {
                    format!("a detached promise was rejected: {error:?}")
                }
                Err(Error::Abandoned) => "a detached promise was abandoned".to_owned(),
                Err(Error::Panicked(panic)) => format!("in a detached promise, {panic}"),
                Err(Error::Overflow(link)) => format!("in a detached promise, {link}"),
            };
            task::report(JoinError::from_message(message).at(site));
        });
    }
}
