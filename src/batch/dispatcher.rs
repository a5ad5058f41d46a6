//! Batches of values, answered by position.

use std::fmt;
use std::iter;
use std::panic::Location;
use std::rc::Rc;

use super::schedule::{Flush, Owner, Ticket, fail_all};
use crate::promise::{Error, Promise, Resolver, catch_panic};
use crate::task::JoinError;

/// Gathers values from many callers, and passes them to one function. Clones share it, settings
/// included, and dropping the last sends what it holds.
///
/// Values go in the order of the adds, duplicates included, and result `i` goes to add `i`. The
/// function runs in a coroutine of its own, and adds made meanwhile form a new batch. Its error or
/// panic reaches every caller of its batch, so `E` is `Clone`: put any other error in an [`Rc`].
///
/// ```
/// use std::{io, rc::Rc};
/// use rondel::batch::BatchDispatcher;
///
/// fn append(lines: &[String]) -> io::Result<Vec<usize>> {
///     Ok(lines.iter().map(String::len).collect())
/// }
///
/// rondel::block_on(async {
///     let log: BatchDispatcher<String, usize, Rc<io::Error>> =
///         BatchDispatcher::new(async |lines| Ok(append(&lines).map_err(Rc::new)?));
///     let (first, second) = (log.add("one".into()), log.add("three".into()));
///     assert_eq!(first.await.unwrap() + second.await.unwrap(), 8);
/// });
/// ```
pub struct BatchDispatcher<V: 'static, R: 'static, E: 'static>(Rc<Owner<Call<V, R, E>>>);

/// The value is taken out when its batch starts.
type Call<V, R, E> = (Option<V>, Resolver<R, E>);

impl<V, R, E: Clone> BatchDispatcher<V, R, E> {
    /// A dispatcher on the current executor, with [`Flush::InOrder`] and no limits.
    ///
    /// `dispatch` returns one result for each value. Any other number fails the whole batch with
    /// [`Error::Panicked`].
    ///
    /// # Panics
    ///
    /// With no current executor.
    #[track_caller]
    pub fn new(dispatch: impl AsyncFn(Vec<V>) -> Result<Vec<R>, Error<E>> + 'static) -> Self {
        Self::answering(dispatch, Ok)
    }

    /// Like [`new`](Self::new), for a function that can also fail one value and not the others.
    #[track_caller]
    pub fn with_item_errors(
        dispatch: impl AsyncFn(Vec<V>) -> Result<Vec<Result<R, Error<E>>>, Error<E>> + 'static,
    ) -> Self {
        Self::answering(dispatch, |outcome| outcome)
    }

    #[track_caller]
    fn answering<A>(
        dispatch: impl AsyncFn(Vec<V>) -> Result<Vec<A>, Error<E>> + 'static,
        outcome: impl Fn(A) -> Result<R, Error<E>> + Copy + 'static,
    ) -> Self
    where
        A: 'static,
    {
        let dispatch = Rc::new(dispatch);
        let run = move |mut ticket: Ticket<Call<V, R, E>>| {
            let dispatch = dispatch.clone();
            async move {
                if ticket.is_early() && !ticket.wait().await {
                    return;
                }
                let mut calls = ticket.take();
                let answers = catch_panic(ticket.site(), async {
                    let mut values = Vec::with_capacity(calls.len());
                    values.extend(calls.iter_mut().filter_map(|(value, _)| value.take()));
                    dispatch(values).await
                });
                let error = match answers.await {
                    Ok(answers) if answers.len() == calls.len() => {
                        let callers = iter::from_fn(|| calls.pop_front());
                        for (answer, (_, caller)) in answers.into_iter().zip(callers) {
                            caller.settle(outcome(answer));
                        }
                        return ticket.recycle(calls);
                    }
                    Ok(answers) => miscounted(answers.len(), calls.len(), ticket.site()),
                    Err(error) => error,
                };
                fail_all(calls.into_iter().map(|(_, caller)| caller), error);
            }
        };
        Self(Rc::new(Owner::new("batch dispatcher", Flush::InOrder, run)))
    }

    /// Sends a batch as soon as it has `size` values.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[must_use]
    #[track_caller]
    pub fn max_batch(self, size: usize) -> Self {
        self.0.set_max_batch(size);
        self
    }

    /// Runs the function for at most this many batches at once. The others wait in order, and the
    /// newest goes on filling meanwhile.
    ///
    /// # Panics
    ///
    /// If `batches` is zero.
    #[must_use]
    #[track_caller]
    pub fn max_in_flight(self, batches: usize) -> Self {
        self.0.set_max_in_flight(batches);
        self
    }

    /// Sets when a batch is sent.
    #[must_use]
    pub fn flush_when(self, when: Flush) -> Self {
        self.0.set_flush(when);
        self
    }

    /// Puts `value` in the batch now, not when the promise is awaited. Dropping the promise does
    /// not take it out, and affects no other caller.
    #[inline]
    #[track_caller]
    pub fn add(&self, value: V) -> Promise<R, E> {
        let (resolver, promise) = self.0.pending();
        self.0.push(|| (Some(value), resolver));
        promise
    }

    /// Sends the values gathered so far, if there are any. The function never runs inside this call.
    pub fn flush(&self) {
        self.0.flush();
    }
}

#[cold]
fn miscounted<E>(results: usize, values: usize, site: &'static Location<'static>) -> Error<E> {
    let message = format!(
        "a batch function must return one result for each value, but returned {results} for {values}"
    );
    Error::from_join_error(JoinError::from_message(message).at(site))
}

impl<V, R, E> Clone for BatchDispatcher<V, R, E> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<V, R, E> fmt::Debug for BatchDispatcher<V, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug("BatchDispatcher", f)
    }
}
