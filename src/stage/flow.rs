//! Stages with at most one input and one outlet.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;

use super::call::Outcome;
use super::link::Link;
use super::overflow::Overflow;
use super::owner::Stage;
use crate::channel::{Receiver, Sender};
use crate::promise::{Error, Promise};

/// A stage with one input, named `in`, and one outlet, named `out`.
///
/// ```
/// use rondel::{channel::bounded, stage::{self, Flow}};
///
/// rondel::block_on(async {
///     let ((text, lines), (found, matches)) = (bounded(8), bounded(8));
///     stage::source("file", ["tea", "coffee", "steam"], text).detach();
///     let grep = Flow::new("grep", lines, found).start(|line: &str, out| {
///         if line.contains("tea") {
///             out.push(line);
///         }
///     });
///     let all = stage::sink("collect", matches, Vec::new(), Vec::push);
///     assert_eq!(all.await.unwrap(), ["tea", "steam"]);
///     grep.await.unwrap();
/// });
/// ```
#[must_use = "a flow does nothing until it is started"]
pub struct Flow<T, U, E = Infallible> {
    name: Cow<'static, str>,
    input: Receiver<T>,
    outlet: Sender<U>,
    buffer: Option<(usize, Overflow)>,
    error: PhantomData<E>,
}

impl<T: 'static, U: 'static> Flow<T, U> {
    /// A flow over a plain link, whose handler returns no errors.
    pub fn new(name: impl Into<Cow<'static, str>>, input: Receiver<T>, outlet: Sender<U>) -> Self {
        Flow::fallible(name, input, outlet)
    }
}

impl<T: 'static, U: 'static, E: 'static> Flow<T, U, E> {
    /// A flow over a plain link, whose handler may return `Result<(), Error<E>>`.
    pub fn fallible(
        name: impl Into<Cow<'static, str>>,
        input: Receiver<T>,
        outlet: Sender<U>,
    ) -> Self {
        Flow {
            name: name.into(),
            input,
            outlet,
            buffer: None,
            error: PhantomData,
        }
    }

    /// Makes the link [buffered](super::Handler::buffered).
    pub fn buffered(mut self, size: usize, overflow: Overflow) -> Self {
        self.buffer = Some((size, overflow));
        self
    }

    /// Starts the flow. `handler` gets each item, and the link to push any number of results to.
    ///
    /// # Panics
    ///
    /// With no current executor, or with a buffer of size zero.
    #[track_caller]
    pub fn start<R: Outcome<E>>(
        self,
        mut handler: impl FnMut(T, &Link<U>) -> R + 'static,
    ) -> Promise<(), E> {
        self.start_with((), move |(), item, out| handler(item, out))
    }

    /// Like [`start`](Self::start), with a state that the promise gives back.
    #[track_caller]
    pub fn start_with<S: 'static, R: Outcome<E>>(
        self,
        state: S,
        mut handler: impl FnMut(&mut S, T, &Link<U>) -> R + 'static,
    ) -> Promise<S, E> {
        let stage = Stage::fallible(self.name, state);
        let outlet = stage.outlet("out", self.outlet);
        let input = stage.input("in", self.input);
        let out = match self.buffer {
            Some((size, overflow)) => input.buffered(&outlet, size, overflow),
            None => input.link(&outlet),
        };
        input.on_item(move |cx, item| handler(cx.state, item, &out));
        stage.start()
    }
}

impl<T, U, E> fmt::Debug for Flow<T, U, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flow")
            .field("name", &self.name)
            .field("buffer", &self.buffer)
            .finish()
    }
}

/// Starts a stage that sends `items` to `outlet`. It takes an item only when there is room for it,
/// so the iterator may be endless.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn source<T: 'static>(
    name: impl Into<Cow<'static, str>>,
    items: impl IntoIterator<Item = T, IntoIter: 'static>,
    outlet: Sender<T>,
) -> Promise<(), Infallible> {
    let (stage, mut items) = (Stage::new(name, ()), items.into_iter());
    let next = stage.repeat("next");
    let out = next.link(&stage.outlet("out", outlet));
    next.on_tick(move |cx| {
        // An iterator that knows that it is spent need not wait for room to say so.
        let pushed = items.next().map(|item| out.push(item));
        if pushed.is_none() || items.size_hint().1 == Some(0) {
            cx.stage.complete();
        }
    });
    stage.start()
}

/// Starts a stage that folds the items of `input` into `state`, and promises that.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn sink<T: 'static, S: 'static>(
    name: impl Into<Cow<'static, str>>,
    input: Receiver<T>,
    state: S,
    mut handler: impl FnMut(&mut S, T) + 'static,
) -> Promise<S, Infallible> {
    try_sink(name, input, state, move |state, item| {
        handler(state, item);
        Ok(())
    })
}

/// Like [`sink`], with a handler that may fail.
#[track_caller]
pub fn try_sink<T: 'static, S: 'static, E: 'static>(
    name: impl Into<Cow<'static, str>>,
    input: Receiver<T>,
    state: S,
    mut handler: impl FnMut(&mut S, T) -> Result<(), Error<E>> + 'static,
) -> Promise<S, E> {
    let stage = Stage::fallible(name, state);
    let input = stage.input("in", input);
    input.on_item(move |cx, item| handler(cx.state, item));
    stage.start()
}
