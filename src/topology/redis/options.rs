//! A distributed topology's settings.

use std::fmt;
use std::time::Duration;

/// Settings for [`Distributed::connect`](super::Distributed::connect).
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(super) name: String,
    pub(super) urls: Vec<String>,
    pub(super) is_cluster: bool,
    pub(super) partitions: u32,
    pub(super) lease: Duration,
    pub(super) timeout: Duration,
    pub(super) patience: Duration,
}

impl Options {
    /// The topology called `name` on one server, such as `redis://:password@host:6379`.
    ///
    /// The name may have ASCII letters, digits, `-`, `_` and `.`.
    pub fn new(name: impl Into<String>, url: impl Into<String>) -> Options {
        Options {
            is_cluster: false,
            ..Options::cluster(name, [url])
        }
    }

    /// The topology called `name` on a Redis Cluster, which is found through any of `urls`.
    pub fn cluster(
        name: impl Into<String>,
        urls: impl IntoIterator<Item: Into<String>>,
    ) -> Options {
        Options {
            name: name.into(),
            urls: urls.into_iter().map(Into::into).collect(),
            is_cluster: true,
            partitions: 16,
            lease: Duration::from_secs(5),
            timeout: Duration::from_secs(5),
            patience: Duration::from_secs(60),
        }
    }

    /// How many partitions the keys are spread over, from 1 to 1,024: the most workers that can share
    /// the work. It is fixed by the first process to connect. The default is 16.
    pub fn partitions(mut self, partitions: u32) -> Options {
        self.partitions = partitions;
        self
    }

    /// How long a silent worker keeps its partitions, from 100 ms to a day. The default is 5 s.
    pub fn lease(mut self, lease: Duration) -> Options {
        self.lease = lease;
        self
    }

    /// How long the server has to answer a request, from 1 ms to a day. The default is 5 s.
    pub fn timeout(mut self, timeout: Duration) -> Options {
        self.timeout = timeout;
        self
    }

    /// How long producers and workers keep trying while requests fail. The default is a minute.
    pub fn patience(mut self, patience: Duration) -> Options {
        self.patience = patience;
        self
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        let lasts_from = |millis, time| {
            (Duration::from_millis(millis)..=Duration::from_secs(86_400)).contains(&time)
        };
        let rules = [
            (
                crate::topology::durable::is_plain_name(&self.name),
                "a topology's name must be made of ASCII letters, digits, `-`, `_` and `.`",
            ),
            (
                !self.urls.is_empty(),
                "a Redis Cluster needs at least one URL",
            ),
            (
                (1..=1024).contains(&self.partitions),
                "the number of partitions must be from 1 to 1,024",
            ),
            (
                lasts_from(100, self.lease),
                "the lease must be from 100 ms to a day",
            ),
            (
                lasts_from(1, self.timeout),
                "the timeout must be from 1 ms to a day",
            ),
        ];
        rules
            .into_iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, rule)| Err(rule))
    }
}

impl fmt::Debug for Options {
    /// Leaves out the URLs, which may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("name", &self.name)
            .field("partitions", &self.partitions)
            .finish_non_exhaustive()
    }
}
