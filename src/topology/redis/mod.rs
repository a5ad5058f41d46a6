//! Topologies that spread over machines, on Redis Streams.
//!
//! Keys are spread over a fixed number of *partitions*. [`Producer`]s add values to the partitions'
//! streams, and *workers* share the partitions between them, each under a lease. A partition's states,
//! its outputs to other partitions and its offset are committed together, so **each value changes
//! state exactly once. What handlers do to the outside happens at least once.**
//!
//! That needs Redis 7 or later with `appendonly yes`, `appendfsync always` and
//! `maxmemory-policy noeviction`, and an executor with a real clock.
//!
//! ```no_run
//! use rondel::topology::Bus;
//! use rondel::topology::redis::{Distributed, Error, Options};
//!
//! fn count(bus: &Bus<str, u64>) {
//!     bus.matching(|_| true).scan(0, |sum, n| *sum += n).stored("count", 1).consume(drop);
//! }
//!
//! rondel::block_on(async {
//!     let words = Distributed::connect(Options::new("words", "redis://127.0.0.1")).await?;
//!
//!     let producer = words.producer()?;
//!     producer.publish("hello", 1).await?;
//!     producer.flush().await?;
//!
//!     // On any number of machines:
//!     words.drain(count).await?;
//!
//!     words.read("count", |word, count: u64| println!("{count} {word}")).await
//! })?;
//! # Ok::<(), Error>(())
//! ```

mod entry;
mod link;
mod message;
mod options;
mod partition;
mod producer;
mod wire;
mod worker;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::entry::PartitionStatus;
use self::link::{Link, Server};
pub use self::options::Options;
pub use self::producer::Producer;
use self::worker::Worker;
use super::bus::Bus;
pub use super::durable::{Error, ErrorKind};
use super::durable::{Schema, StateReader, StoredKey, is_plain_name};

type ErrorHandler = Rc<dyn Fn(Error)>;

/// A topology on Redis, to publish to, work on and read. See the [module](self).
pub struct Distributed<K: ?Sized, V, S = RandomState> {
    server: Arc<Server>,
    on_error: Option<ErrorHandler>,
    types: PhantomData<fn(&K, V, S)>,
}

impl<K, V, S> Distributed<K, V, S>
where
    K: ?Sized + StoredKey,
    V: Clone + Serialize + DeserializeOwned + 'static,
    S: BuildHasher + Clone + Default + 'static,
{
    /// Reaches the server, and sets the topology up there if it is new.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, refuses or is older than Redis 7, or the topology there has another format or number
    /// of partitions. No error holds the password.
    ///
    /// # Cancel safety
    ///
    /// Setting up is one step, which is taken or not.
    pub async fn connect(options: Options) -> Result<Self, Error> {
        let server = Server::new(options)?;
        Link::new(&server)?
            .call(|redis| {
                redis
                    .check_server()
                    .and_then(|()| redis.join(&Schema::new()))
            })
            .await?;
        Ok(Distributed {
            server,
            on_error: None,
            types: PhantomData,
        })
    }

    /// Sets what workers and producers do with the errors that they go on after: a message that has been set
    /// aside, a failure that the bus has no [handler](Bus::on_error) for, and the first of a run of
    /// failed requests.
    ///
    /// Without a handler the first two are [reported](crate::task::report) like an unhandled panic,
    /// after their checkpoint, so that they do not come again.
    #[must_use]
    pub fn on_error(mut self, handler: impl Fn(Error) + 'static) -> Self {
        self.on_error = Some(Rc::new(handler));
        self
    }

    /// A producer with an id of its own.
    ///
    /// # Panics
    ///
    /// Outside an executor.
    #[track_caller]
    pub fn producer(&self) -> Result<Producer<K, V>, Error> {
        // Its numbers must outlast its retries, and are of no use after that.
        let remember = self
            .server
            .options
            .patience
            .saturating_add(Duration::from_secs(7 * 86_400));
        Producer::start(
            &self.server,
            message::unique_name(),
            (remember.as_secs() < 1 << 32).then_some(remember),
            self.on_error.clone(),
        )
    }

    /// A producer that can be run again. It counts its values from the start, and the server takes only
    /// those past the ones that it has had under `id`. So it must publish the same values in the same
    /// order each time. Other values under the same id are [passed over](Producer::passed_over) too.
    ///
    /// # Errors
    ///
    /// If `id` has anything but ASCII letters, digits, `-`, `_` and `.`.
    ///
    /// # Panics
    ///
    /// Outside an executor.
    #[track_caller]
    pub fn producer_with_id(&self, id: &str) -> Result<Producer<K, V>, Error> {
        if !is_plain_name(id) {
            return Err(Error::new(
                ErrorKind::Setup,
                format!(
                    "the producer id {id:?} must be made of ASCII letters, digits, `-`, `_` and `.`"
                ),
            ));
        }
        Producer::start(&self.server, id.to_owned(), None, self.on_error.clone())
    }

    /// Works on an even share of the partitions until `stop` ends, and then hands them over.
    ///
    /// Each partition has its own bus, so `build` is called whenever one is taken, and once at the
    /// start as a check. A handler's values for keys of other partitions go there through Redis.
    ///
    /// # Errors
    ///
    /// If the topology cannot be stored or differs from the stored one, or requests fail for longer
    /// than the [patience](Options::patience).
    ///
    /// # Cancel safety
    ///
    /// Dropping it is like a crash: nothing is lost, and others take over when its leases run out.
    pub async fn work(
        &self,
        build: impl Fn(&Bus<K, V, S>) + 'static,
        stop: impl IntoFuture<Output = ()>,
    ) -> Result<(), Error> {
        Worker::join(&self.server, Box::new(build), self.on_error.clone())
            .await?
            .run(stop.into_future(), false)
            .await
    }

    /// Like [`work`](Distributed::work), until no partition has a message left. It does not wait for
    /// timers: their deadlines stay stored.
    ///
    /// # Cancel safety
    ///
    /// As for `work`.
    pub async fn drain(&self, build: impl Fn(&Bus<K, V, S>) + 'static) -> Result<(), Error> {
        Worker::join(&self.server, Box::new(build), self.on_error.clone())
            .await?
            .run(std::future::pending(), true)
            .await
    }

    /// Calls `visit` with each entity's key and its committed state for the operator that is stored as
    /// `name`. Beside running workers, entities are seen at different moments.
    ///
    /// # Errors
    ///
    /// Also if no worker has had such an operator, or its state is not a `T`.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing.
    pub async fn read<T: DeserializeOwned>(
        &self,
        name: &str,
        mut visit: impl FnMut(K::Owned, T),
    ) -> Result<(), Error> {
        let link = Link::new(&self.server)?;
        let reader = StateReader::new(&link.call(|redis| redis.join(&Schema::new())).await?, name)?;
        for partition in 0..self.server.options.partitions {
            let all = link.call(move |redis| {
                let (mut cursor, mut all) = (0, BTreeMap::new());
                loop {
                    let (next, entities) = redis.scan(partition, cursor)?;
                    all.extend(entities);
                    cursor = next;
                    if cursor == 0 {
                        return Ok(all);
                    }
                }
            });
            for (id, record) in all.await? {
                if let Some((key, state)) = reader.read::<K, T>(&id, &record)? {
                    visit(key, state);
                }
            }
        }
        Ok(())
    }

    /// Each partition's backlog and worker.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing.
    pub async fn status(&self) -> Result<Vec<PartitionStatus>, Error> {
        let partitions = self.server.options.partitions;
        Link::new(&self.server)?
            .call(move |redis| {
                (0..partitions)
                    .map(|partition| redis.status(partition))
                    .collect()
            })
            .await
    }
}

impl<K: ?Sized, V, S> fmt::Debug for Distributed<K, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Distributed")
            .field("options", &self.server.options)
            .finish_non_exhaustive()
    }
}
