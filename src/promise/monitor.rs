//! How far a stream has come. The state is worked out from a few counts when someone asks.

use std::cell::Cell;
use std::fmt;

use crate::kernel::{Signal, Source, State};
use crate::watch::Watch;

/// How far a stream has come. It only moves forward, and may skip states.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum StreamState {
    /// Nothing has been written, and there is no result.
    Pending,
    /// Something has been written, and there is no result.
    Streaming,
    /// There is a result, and data is left.
    Draining,
    /// There is a result and no data, and a consumer call is running.
    Finishing,
    /// Nothing is left to do, or the consumer has failed.
    Completed,
}

/// Shows the state of one stream. It holds neither data nor result, and keeps neither end open.
#[derive(Clone)]
pub struct Monitor(pub(super) Source<Progress>);

#[derive(Default)]
pub(super) struct Progress {
    pub written: Cell<bool>,
    /// The data in the buffer. It matters, and is counted, only once the producer has settled.
    pub left: Cell<usize>,
    /// Consumer calls that have begun and not succeeded.
    pub running: Cell<usize>,
    pub settled: Cell<bool>,
    pub discarding: Cell<bool>,
    pub failed: Cell<bool>,
}

impl State for Progress {
    type Lists = (Signal, Signal);
    const WAITS: &'static [&'static str] = &["a stream to be stopped", "a stream to complete"];
}

impl Monitor {
    #[track_caller]
    pub(super) fn new() -> Monitor {
        Monitor(Source::new(Progress::default()))
    }

    /// The state now.
    pub fn state(&self) -> StreamState {
        let progress = &*self.0;
        let has_data = !progress.discarding.get() && progress.left.get() > 0;
        match progress.settled.get() {
            _ if progress.failed.get() => StreamState::Completed,
            false if !progress.written.get() => StreamState::Pending,
            false => StreamState::Streaming,
            true if has_data => StreamState::Draining,
            true if progress.running.get() > 0 => StreamState::Finishing,
            true => StreamState::Completed,
        }
    }

    /// A watch that is ready once the state is [`StreamState::Completed`].
    pub fn completed(&self) -> Watch<'_> {
        Watch::signal(&self.0.lists().1)
    }

    #[inline]
    pub(super) fn stop_signal(&self) -> &Signal {
        &self.0.lists().0
    }

    #[cold]
    pub(super) fn fail(&self) {
        self.0.failed.set(true);
        self.0.lists().1.set_and_wake();
    }

    /// Follows each other change that may complete the stream.
    #[inline]
    pub(super) fn announce(&self) {
        #[cold]
        fn check(monitor: &Monitor) {
            if monitor.state() == StreamState::Completed {
                monitor.0.lists().1.set_and_wake();
            }
        }
        if self.0.settled.get() {
            check(self);
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Monitor").field(&self.state()).finish()
    }
}
