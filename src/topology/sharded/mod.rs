//! Sharded dispatch.

mod lane;
mod shard;

use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::{fmt, io};

use self::lane::{BATCH, Claim, Common, Lane, Message, Order, lock};
use super::bus::Bus;
use super::closing::{Closing, GAVE_UP, Step};
use super::counters::Counters;
use super::key::BusKey;
use super::room::Room;
use crate::channel::SendError;
use crate::thread::{self, ShardError, Shards};
use crate::{Event, Executor, Group, JoinError, task};

/// How many batches wait in a shard's inbox.
const INBOX: usize = 8;

/// Sharded dispatch: a topology on several threads, each with its share of the keys.
///
/// Each thread has its own executor and bus, on which it calls the one `build` function. Whatever is
/// published, from here or by a handler, goes to the thread that owns its key. Values and keys must
/// be `Send`, but states and handlers need not be. A failure that no [error handler](Bus::on_error)
/// takes is reported to the executor on which this was made.
///
/// End it with [`close`](Sharded::close). Dropping it cancels the shards with all that they hold.
///
/// ```
/// use rondel::topology::Sharded;
///
/// let (totals, results) = std::sync::mpsc::channel();
/// rondel::block_on(async {
///     let words = Sharded::<str, u32>::new(2, move |bus| {
///         bus.matching(|_| true)
///             .fold(0, |count, n| *count += n)
///             .with_key()
///             .try_consume(move |total| totals.send(total));
///     })?;
///     for word in ["to", "be", "to"] {
///         words.publish(word, 1).await?;
///     }
///     assert_eq!(words.close().await?.values_in, 3);
///     Ok::<(), Box<dyn std::error::Error>>(())
/// })?;
/// let mut results = Vec::from_iter(results);
/// results.sort();
/// assert_eq!(results, [("be".into(), 1), ("to".into(), 2)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping it cancels the shards"]
pub struct Sharded<K: ?Sized + BusKey, V> {
    lanes: Rc<[(Lane<K, V>, Room)]>,
    common: Arc<Common<K::Owned>>,
    /// Pulsed when `common` has news.
    news: Event,
    _coroutines: Group,
    shards: Shards<Message<K::Owned, V>, Counters>,
}

impl<K: ?Sized + BusKey<Owned: Send>, V: Clone + Send + 'static> Sharded<K, V> {
    /// Starts `shards` threads, each of which calls a clone of `build`.
    ///
    /// # Errors
    ///
    /// If the system refuses a thread.
    ///
    /// # Panics
    ///
    /// If `shards` is 0, or outside an executor.
    #[track_caller]
    pub fn new(
        shards: usize,
        build: impl FnOnce(&Bus<K, V>) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        Self::with_hasher(shards, RandomState::new(), build)
    }

    /// Like [`new`](Sharded::new), for buses with another hasher.
    #[track_caller]
    pub fn with_hasher<S: BuildHasher + Clone + Send + 'static>(
        shards: usize,
        hasher: S,
        build: impl FnOnce(&Bus<K, V, S>) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let (coroutines, news) = (Group::new(), Event::new());
        news.label("shards draining");
        let (tell, mut told) = thread::channel(1);
        let common = Arc::new(Common {
            claims: 0.into(),
            congested: 0.into(),
            subscriptions: 0.into(),
            found: false.into(),
            failures: Default::default(),
            spare_keys: Default::default(),
            news: tell,
        });
        let (for_executor, for_main) = (common.clone(), common.clone());
        let executor = move |_| {
            let pass_on = move |failure| {
                lock(&for_executor.failures).push(failure);
                _ = for_executor.news.try_send(());
            };
            Executor::builder().on_unhandled(pass_on).build()
        };
        let main = move |shard| shard::run(shard, for_main, Bus::with_hasher(hasher), build);
        let shards = Shards::with_executors(shards, INBOX, executor, main)?;

        let lanes: Rc<[_]> = shards
            .senders()
            .iter()
            .map(|_| {
                (
                    Lane::new(&common),
                    Room::new(BATCH, "room on the way to a shard"),
                )
            })
            .collect();
        for (index, inbox) in shards.senders().iter().cloned().enumerate() {
            let (lanes, common, news) = (lanes.clone(), common.clone(), news.clone());
            coroutines.spawn_named("lane to a shard", async move {
                let (lane, room) = &lanes[index];
                let _refuses_more = Shut(room);
                loop {
                    lane.loaded().await;
                    while common.congested.load(SeqCst) > 0 {
                        news.wait().await;
                    }
                    let Some(sent) = lane.send(&inbox).await else {
                        break;
                    };
                    room.give_back(sent);
                }
            });
        }
        coroutines.spawn_named("news from shards", {
            let (common, news) = (common.clone(), news.clone());
            async move {
                while told.recv().await.is_some() {
                    report_failures(&common);
                    news.pulse();
                }
            }
        });
        Ok(Sharded {
            lanes,
            common,
            news,
            _coroutines: coroutines,
            shards,
        })
    }

    /// Waits for room, and sends the value on its way. Values travel in batches, which leave when
    /// they are full or this coroutine yields. Gives the value back once a shard has failed.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, nothing has been published.
    #[inline]
    #[expect(clippy::manual_async_fn, reason = "only so can the poll be inlined")]
    pub fn publish(&self, key: &K, value: V) -> impl Future<Output = Result<(), SendError<V>>> {
        #[inline(always)]
        async move {
            let (lane, room) = &self.lanes[shard::shard_of(key, self.lanes.len())];
            // Only a full lane yields, which keeps the batches large.
            if !room.take_leased() && room.try_take().is_err() && !room.take().await {
                return Err(SendError(value));
            }
            lane.push(key, value);
            Ok(())
        }
    }

    /// Waits until no value is queued or on its way, and no async map is running for one.
    ///
    /// # Cancel safety
    ///
    /// It only watches.
    pub async fn drained(&self) {
        while self.common.claims.load(SeqCst) > 0 {
            self.news.wait().await;
        }
    }

    /// The sum of the shards' counters.
    ///
    /// # Cancel safety
    ///
    /// It only watches.
    pub async fn counters(&self) -> Counters {
        let (reply, mut replies) = thread::channel(self.lanes.len());
        self.order(move || Order::Count(reply.clone())).await;
        let mut all = Vec::new();
        while let Some(counters) = replies.recv().await {
            all.push(counters);
        }
        all.into_iter().sum()
    }

    async fn order(&self, order: impl Fn() -> Order<K::Owned, V>) {
        for inbox in self.shards.senders() {
            // A shard that is gone has failed, and `close` says so.
            _ = inbox
                .send(Message {
                    order: order(),
                    claim: Claim::new(&self.common),
                })
                .await;
        }
    }

    /// Delivers everything, ends every entity as [`Bus::close`] does, stops the threads, and gives
    /// the sum of their counters.
    ///
    /// # Errors
    ///
    /// If `build` panicked, or made a topology that cannot be sharded.
    ///
    /// # Cancel safety
    ///
    /// Dropping it cancels the shards.
    pub async fn close(self) -> Result<Counters, ShardError> {
        self.order(|| Order::BeginClosing).await;
        let mut closing = Closing::default();
        loop {
            self.drained().await;
            let (found, count) = (
                self.common.found.swap(false, SeqCst),
                self.common.subscriptions.load(SeqCst),
            );
            match closing.step(found, count, |id| (id < count).then_some(id)) {
                Step::End(id) => self.order(|| Order::EndEntities(id)).await,
                Step::Done => break,
                Step::GiveUp => break task::report(JoinError::from_message(GAVE_UP)),
            }
        }
        let counters = self.shards.shutdown().await;
        report_failures(&self.common);
        Ok(counters?.into_iter().sum())
    }
}

fn report_failures<O>(common: &Common<O>) {
    let failures = std::mem::take(&mut *lock(&common.failures));
    failures.into_iter().for_each(task::report);
}

/// Closes a lane when its coroutine ends, so that no value goes in that nobody would send.
struct Shut<'a>(&'a Room);

impl Drop for Shut<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl<K: ?Sized + BusKey, V> fmt::Debug for Sharded<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharded")
            .field("shards", &self.lanes.len())
            .finish_non_exhaustive()
    }
}
