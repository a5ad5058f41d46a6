//! A store's settings.

use std::time::{Duration, SystemTime};

/// Settings for [`Store::open_with`](super::Store::open_with).
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(super) interval: Duration,
    pub(super) entities: usize,
    pub(super) page_bytes: usize,
    pub(super) start_time: Option<SystemTime>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            interval: Duration::from_secs(1),
            entities: 1_000_000,
            page_bytes: 64 << 20,
            start_time: None,
        }
    }
}

impl Options {
    /// The time from the end of one checkpoint to the start of the next. The default is a second.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn checkpoint_every(mut self, interval: Duration) -> Options {
        assert!(
            !interval.is_zero(),
            "checkpoints need an interval above zero: call `Store::checkpoint` for one at once"
        );
        self.interval = interval;
        self
    }

    /// How many entities stay in memory. With more, a checkpoint is taken and the oldest are evicted.
    /// The default is a million.
    pub fn cache_entities(mut self, entities: usize) -> Options {
        self.entities = entities;
        self
    }

    /// How many bytes of the file stay in memory. The default is 64 MiB.
    pub fn cache_bytes(mut self, bytes: usize) -> Options {
        self.page_bytes = bytes;
        self
    }

    /// The time at which the store opens, against which stored deadlines are read. The default is the
    /// system's, so give one in tests on a virtual clock.
    pub fn start_time(mut self, time: SystemTime) -> Options {
        self.start_time = Some(time);
        self
    }
}
