//! A flag that coroutines wait for.

use std::borrow::Cow;
use std::fmt;

use crate::kernel::{Signal, Source, State};
use crate::watch::Watch;

/// A flag that any number of coroutines can wait for. Clones share it.
///
/// ```
/// rondel::block_on(async {
///     let shutdown = rondel::Event::new();
///     let watcher = shutdown.clone();
///     let worker = rondel::spawn(async move { watcher.wait().await });
///     shutdown.set();
///     worker.await.unwrap();
/// });
/// ```
#[derive(Clone)]
pub struct Event(Source<Flag>);

struct Flag;

impl State for Flag {
    type Lists = Signal;
    const WAITS: &'static [&'static str] = &["an event"];
}

impl Event {
    /// An event that is not set.
    #[inline]
    #[track_caller]
    pub fn new() -> Event {
        Event(Source::new(Flag))
    }

    /// Sets the flag and wakes every waiter, in order. They go on even if it is reset before they run.
    #[inline]
    pub fn set(&self) {
        self.0.lists().set_and_wake();
    }

    /// Clears the flag.
    #[inline]
    pub fn reset(&self) {
        self.0.lists().reset();
    }

    /// Whether the flag is set.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.lists().is_set()
    }

    /// Readies every watch made so far, polled or not, and leaves the flag as it is.
    #[inline]
    pub fn pulse(&self) {
        self.0.lists().pulse();
    }

    /// A watch that is ready while the flag is set, or from the next pulse on.
    #[inline]
    pub fn wait(&self) -> Watch<'_> {
        Watch::signal(self.0.lists())
    }

    /// Names the event in dumps and deadlock reports.
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.0.set_label(label.into());
    }
}

impl Default for Event {
    #[track_caller]
    fn default() -> Event {
        Event::new()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("is_set", &self.is_set())
            .finish()
    }
}
