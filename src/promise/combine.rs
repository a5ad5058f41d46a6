//! One promise from several.
//!
//! A coroutine waits for each, so outcomes are seen in the order in which they came, and each costs
//! the same however many there are.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::error::Error;
use super::pair::{Outcome, Promise, Resolver, pending};
use crate::task::Group;

/// A promise of every value, in argument order, or of the first failure. It takes a tuple of up to
/// twelve promises, or any list or iterator. An empty list is ready at once.
///
/// ```
/// use rondel::promise::{all, resolved};
///
/// rondel::block_on(async {
///     assert_eq!(all((1..=3).map(resolved::<_, ()>)).await, Ok(vec![1, 2, 3]));
///     assert_eq!(all((resolved::<_, ()>(1), resolved("two"))).await, Ok((1, "two")));
/// });
/// ```
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn all<P: Promises<Shape>, Shape>(promises: P) -> Promise<P::Values, P::Rejection> {
    promises.all()
}

/// A promise of the first value. If all fail it has the last failure, and if there are none it is
/// abandoned.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn any<T: 'static, E: 'static>(
    promises: impl IntoIterator<Item = Promise<T, E>>,
) -> Promise<T, E> {
    first(promises, |outcome, is_last| outcome.is_ok() || is_last)
}

/// A promise of the first outcome, good or bad. If there are no promises it is abandoned.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn race<T: 'static, E: 'static>(
    promises: impl IntoIterator<Item = Promise<T, E>>,
) -> Promise<T, E> {
    first(promises, |_, _| true)
}

#[track_caller]
fn first<T: 'static, E: 'static>(
    promises: impl IntoIterator<Item = Promise<T, E>>,
    wins: fn(&Outcome<T, E>, bool) -> bool,
) -> Promise<T, E> {
    let promises = Vec::from_iter(promises);
    let (contest, winner) = Contest::new(());
    for promise in promises {
        contest.enter(promise, move |(), outcome, is_last| {
            wins(&outcome, is_last).then_some(outcome)
        });
    }
    winner
}

/// Promises that decide one outcome between them. The rest are then dropped.
struct Contest<S, T, E> {
    state: RefCell<S>,
    left: Cell<usize>,
    resolver: Cell<Option<Resolver<T, E>>>,
    waiters: Group,
}

impl<S: 'static, T: 'static, E: 'static> Contest<S, T, E> {
    #[track_caller]
    fn new(state: S) -> (Rc<Self>, Promise<T, E>) {
        let (resolver, promise) = pending();
        let contest = Contest {
            state: RefCell::new(state),
            left: Cell::new(0),
            resolver: Cell::new(Some(resolver)),
            waiters: Group::new(),
        };
        (Rc::new(contest), promise)
    }

    /// `judge` is told whether the outcome is the last, and may decide the contest.
    #[track_caller]
    fn enter<U: 'static>(
        self: &Rc<Self>,
        promise: Promise<U, E>,
        judge: impl FnOnce(&mut S, Outcome<U, E>, bool) -> Option<Outcome<T, E>> + 'static,
    ) {
        self.left.update(|left| left + 1);
        let contest = self.clone();
        self.waiters.spawn(async move {
            let outcome = promise.unseen().await;
            contest.left.update(|left| left - 1);
            let is_last = contest.left.get() == 0;
            let decision = judge(&mut contest.state.borrow_mut(), outcome, is_last);
            if let Some(outcome) = decision
                && let Some(resolver) = contest.resolver.take()
            {
                resolver.settle(outcome);
                contest.waiters.cancel_all();
            }
        });
    }

    /// Enters a promise whose value is needed: `store` keeps it, and `finish` joins them all.
    #[track_caller]
    fn require<U: 'static>(
        self: &Rc<Self>,
        promise: Promise<U, E>,
        store: impl FnOnce(&mut S, U) + 'static,
        finish: fn(&mut S) -> Option<T>,
    ) {
        self.enter(promise, move |state, outcome, is_last| match outcome {
            Ok(value) => {
                store(state, value);
                is_last.then(|| finish(state).ok_or(Error::Abandoned))
            }
            Err(error) => Some(Err(error)),
        });
    }
}

mod shape {
    #[derive(Debug)]
    pub enum List {}
    #[derive(Debug)]
    pub enum Tuple {}
}

/// What [`all`] takes: a tuple of promises, or anything that iterates over them. `Shape` is inferred.
pub trait Promises<Shape> {
    /// A tuple or a `Vec` of the values.
    type Values;
    /// The `E` that the promises have in common.
    type Rejection;

    #[doc(hidden)]
    #[track_caller]
    fn all(self) -> Promise<Self::Values, Self::Rejection>;
}

impl<T: 'static, E: 'static, I: IntoIterator<Item = Promise<T, E>>> Promises<shape::List> for I {
    type Values = Vec<T>;
    type Rejection = E;

    fn all(self) -> Promise<Vec<T>, E> {
        let promises = Vec::from_iter(self);
        if promises.is_empty() {
            return Promise::from(Ok(Vec::new()));
        }
        let (contest, values) = Contest::new(Vec::from_iter(promises.iter().map(|_| None)));
        for (index, promise) in promises.into_iter().enumerate() {
            contest.require(
                promise,
                move |slots, value| slots[index] = Some(value),
                |slots| std::mem::take(slots).into_iter().collect(),
            );
        }
        values
    }
}

macro_rules! tuples {
    ([$($name:ident $index:tt)*]) => {};
    ([$($name:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        tuples!(@impl $($name $index)* $next $next_index);
        tuples!([$($name $index)* $next $next_index] $($rest)*);
    };
    (@impl $($name:ident $index:tt)*) => {
        impl<$($name: 'static,)* E: 'static> Promises<shape::Tuple> for ($(Promise<$name, E>,)*) {
            type Values = ($($name,)*);
            type Rejection = E;

            fn all(self) -> Promise<Self::Values, E> {
                let (contest, values) = Contest::new(($(None::<$name>,)*));
                let finish: fn(&mut ($(Option<$name>,)*)) -> _ = |slots| Some(($(slots.$index.take()?,)*));
                $(contest.require(self.$index, |slots, value| slots.$index = Some(value), finish);)*
                values
            }
        }
    };
}

tuples!([] T0 0 T1 1 T2 2 T3 3 T4 4 T5 5 T6 6 T7 7 T8 8 T9 9 T10 10 T11 11);
