//! Handlers that outside code calls.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;
use std::ops::Deref;

use super::call::{Caller, Context, Outcome};
use super::handler::Handler;
use super::input::InputBuilder;
use super::life::Kind;
use super::owner::Stage;
use crate::channel::{self, SendError, Sender};

/// A callback that waits for its handler. It derefs to the [`Handler`], for links.
#[must_use = "a callback does nothing until `on_call` gives it a handler"]
pub struct CallbackBuilder<S, E = Infallible>(Caller<S, E>);

impl<S: 'static, E: 'static> Stage<S, E> {
    /// Begins a callback. It cannot be held back, so it takes no stoppers, and its links must be
    /// [buffered](Handler::buffered) with a strategy that drops or fails.
    #[track_caller]
    pub fn callback(&self, name: impl Into<Cow<'static, str>>) -> CallbackBuilder<S, E> {
        CallbackBuilder(Caller::new(self, name.into(), Kind::Callback))
    }
}

impl<S: 'static, E: 'static> CallbackBuilder<S, E> {
    /// Calls `handler` with the value of each [`Callback::call`].
    #[track_caller]
    pub fn on_call<T: 'static, R: Outcome<E>>(
        self,
        mut handler: impl FnMut(Context<'_, S, E>, T) -> R + 'static,
    ) -> Callback<T> {
        let (calls, receiver) = channel::unbounded();
        let handler = InputBuilder::new(self.0, receiver).on_item(move |cx, value| {
            cx.handler.0.calls.update(|count| count - 1);
            handler(cx, value)
        });
        Callback { calls, handler }
    }
}

impl<S, E> Deref for CallbackBuilder<S, E> {
    type Target = Handler;

    fn deref(&self) -> &Handler {
        self.0.handler()
    }
}

impl<S, E> fmt::Debug for CallbackBuilder<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CallbackBuilder").field(&**self).finish()
    }
}

/// Runs a handler in a stage, from any code on its thread. It keeps the stage alive until the last
/// clone is dropped.
#[must_use = "dropping the callback ends its handler"]
pub struct Callback<T> {
    calls: Sender<T>,
    handler: Handler,
}

impl<T> Callback<T> {
    /// Has the handler run with `value`, in the order of the calls, when its turn comes in the run
    /// queue: an input that is queued ahead of it runs first. Gives `value` back if the stage is ending or the handler has been cancelled.
    pub fn call(&self, value: T) -> Result<(), SendError<T>> {
        if self.handler.is_finished() || !self.handler.0.graph.life.is_open() {
            return Err(SendError(value));
        }
        let sent = self.calls.try_send(value);
        sent.map_err(|refused| SendError(refused.into_inner()))?;
        self.handler.0.calls.update(|count| count + 1);
        Ok(())
    }

    /// The handler, to link or cancel it.
    pub fn handler(&self) -> &Handler {
        &self.handler
    }
}

impl<T> Clone for Callback<T> {
    fn clone(&self) -> Self {
        Callback {
            calls: self.calls.clone(),
            handler: self.handler.clone(),
        }
    }
}

impl<T> fmt::Debug for Callback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Callback").field(&self.handler).finish()
    }
}
