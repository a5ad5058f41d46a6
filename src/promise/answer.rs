//! What a consumer says after each datum.

use super::error::Error;

/// What a consumer wants next. None is an error: the outcome is still what the producer settles with.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Action {
    /// Call me with the next datum.
    #[default]
    Continue,
    /// Never call me again, and drop the rest.
    Discard,
    /// Like `Discard`, and [`is_stopping`](super::Producer::is_stopping) turns true for the producer.
    Stop,
}

/// What a consumer can return: `()`, which means [`Action::Continue`], an [`Action`], or a
/// `Result<_, Error<E>>` of either.
#[diagnostic::on_unimplemented(
    note = "a consumer returns `()`, an `Action`, or a `Result<_, promise::Error<E>>` of either"
)]
pub trait Answer<E> {
    /// The answer in its fullest form.
    fn into_action(self) -> Result<Action, Error<E>>;
}

impl<E> Answer<E> for () {
    #[inline]
    fn into_action(self) -> Result<Action, Error<E>> {
        Ok(Action::Continue)
    }
}

impl<E> Answer<E> for Action {
    #[inline]
    fn into_action(self) -> Result<Action, Error<E>> {
        Ok(self)
    }
}

impl<E, A: Answer<E>> Answer<E> for Result<A, Error<E>> {
    #[inline]
    fn into_action(self) -> Result<Action, Error<E>> {
        self?.into_action()
    }
}
