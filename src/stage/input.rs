//! Handlers for the items of a channel.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;
use std::ops::Deref;

use super::call::{BURST, Caller, Context, Outcome, Pause};
use super::demand::Blocker;
use super::handler::Handler;
use super::life::Kind;
use super::owner::Stage;
use super::turn::Turn;
use crate::channel::Receiver;
use crate::promise::Error;
use crate::yield_now;

type OnEnd<S, E> = Box<dyn FnOnce(Context<'_, S, E>) -> Result<(), Error<E>>>;

/// An input that waits for its handler. It derefs to the [`Handler`], for links and stoppers.
#[must_use = "an input does nothing until `on_item` gives it a handler"]
pub struct InputBuilder<T, S, E = Infallible> {
    caller: Caller<S, E>,
    receiver: Receiver<T>,
    burst: usize,
    on_end: Option<OnEnd<S, E>>,
}

impl<S: 'static, E: 'static> Stage<S, E> {
    /// Begins an input. The stage drops `receiver` when the input or the stage ends, which closes
    /// the channel unless that has other receivers.
    #[track_caller]
    pub fn input<T: 'static>(
        &self,
        name: impl Into<Cow<'static, str>>,
        receiver: Receiver<T>,
    ) -> InputBuilder<T, S, E> {
        InputBuilder::new(Caller::new(self, name.into(), Kind::Input), receiver)
    }
}

impl<T: 'static, S: 'static, E: 'static> InputBuilder<T, S, E> {
    pub(super) fn new(caller: Caller<S, E>, receiver: Receiver<T>) -> Self {
        InputBuilder {
            caller,
            receiver,
            burst: BURST,
            on_end: None,
        }
    }

    /// Handles at most `items` in a row before other handlers and coroutines get a turn. The
    /// default is 128. With 1, busy inputs take strict turns, at the cost of a poll for each item.
    ///
    /// # Panics
    ///
    /// If `items` is zero.
    #[track_caller]
    pub fn burst(mut self, items: usize) -> Self {
        assert!(items > 0, "a burst of 0 would handle nothing: use 1");
        self.burst = items;
        self
    }

    /// Calls `handler` when the channel is closed and drained, and no stopper is set. It can push
    /// to the input's links, and does not wait for them to be ready.
    pub fn on_end<R: Outcome<E>>(
        mut self,
        handler: impl FnOnce(Context<'_, S, E>) -> R + 'static,
    ) -> Self {
        self.on_end = Some(Box::new(|cx| handler(cx).into_result()));
        self
    }

    /// Calls `handler` with each item, whenever all the input's links are ready and no stopper is
    /// set. Until then items stay in the channel.
    pub fn on_item<R: Outcome<E>>(
        self,
        mut handler: impl FnMut(Context<'_, S, E>, T) -> R + 'static,
    ) -> Handler {
        let InputBuilder {
            caller,
            receiver,
            burst,
            on_end,
        } = self;
        caller.launch(async move |caller| {
            let is_callback = caller.handler().0.kind == Kind::Callback;
            let has_ended = || receiver.is_closed() && receiver.is_empty();
            let mut turn = Turn::default();
            loop {
                // Calls cannot be held back, so a callback must keep up with any number of them.
                let limit = match is_callback {
                    true => burst.max(receiver.len()),
                    false => burst.min(turn.share()),
                };
                let pause = caller.burst(
                    limit,
                    || !receiver.is_empty(),
                    #[inline(always)]
                    |cx| receiver.try_recv().ok().map(|item| handler(cx, item)),
                );
                match pause {
                    Pause::Blocked(Blocker::Over) => return,
                    Pause::Blocked(blocker) => turn.wait(blocker).await,
                    Pause::Spent if !receiver.is_empty() => yield_now().await,
                    Pause::Spent | Pause::Idle => {
                        turn.leave();
                        receiver.readable().await;
                        if has_ended() {
                            break;
                        }
                    }
                }
            }
            if let Some(on_end) = on_end {
                caller.last_call(on_end).await;
            }
        })
    }
}

impl<T, S, E> Deref for InputBuilder<T, S, E> {
    type Target = Handler;

    fn deref(&self) -> &Handler {
        self.caller.handler()
    }
}

impl<T, S, E> fmt::Debug for InputBuilder<T, S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InputBuilder").field(&**self).finish()
    }
}
