//! Topologies whose entities survive restarts, in one file.
//!
//! Inputs carry rising offsets. A *checkpoint* is taken between inputs, with the bus drained, and
//! saves in one durable transaction the entities that have changed or ended and the last offset. After
//! a crash, go on from [`Store::offset`]: **each input then changes state exactly once. What handlers
//! do to the outside happens at least once.**
//!
//! ```
//! use rondel::topology::Bus;
//! use rondel::topology::store::{Error, Store};
//!
//! fn count(bus: &Bus<str, u64>) {
//!     bus.matching(|_| true).scan(0, |sum, n| *sum += n).stored("count", 1).consume(drop);
//! }
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("words.store");
//! let log = ["to", "be", "to"];
//! for written in [2, 3] {
//!     rondel::block_on(async {
//!         let store = Store::open(&path, count).await?;
//!         for at in store.offset() as usize..written {
//!             store.input(at as u64 + 1, |bus| bus.publish(log[at], 1)).await?;
//!         }
//!         let mut total = 0;
//!         store.read("count", |_word, count: u64| total += count).await?;
//!         assert_eq!(total, written as u64);
//!         store.close().await
//!     })?;
//! }
//! # Ok::<(), Error>(())
//! ```

mod disk;
mod keeper;
mod options;
mod writer;

use std::cell::Cell;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

use serde::de::DeserializeOwned;

use self::disk::Disk;
use self::keeper::Keeper;
pub use self::options::Options;
use self::writer::Writer;
use super::bus::{Bus, Publisher};
use super::counters::Counters;
use super::durable::{DurableBus, StateReader, StoredKey, Turn};
pub use super::durable::{Error, ErrorKind};
use super::shared::span;
use crate::{JoinHandle, spawn_named, task};

/// A topology with its entities in a file. See the [module](self).
///
/// The disk is used only by a thread of its own. After an error in storing, every call gives that
/// error. The commit that failed may have landed, so open the store again and go on from its offset.
///
/// Dropping it is like a crash: inputs since the last checkpoint are not stored. It also blocks until
/// that thread has let go of the file, which [`close`](Store::close) does not.
#[must_use = "dropping a store loses what has come since its last checkpoint"]
pub struct Store<
    K: ?Sized + StoredKey,
    V: Clone + 'static,
    S: BuildHasher + Clone + 'static = RandomState,
> {
    coroutine: JoinHandle<()>,
    keeper: Rc<Keeper<K, V, S>>,
    publisher: Publisher<K, V, S>,
    /// The offset of the last input, even if it was passed over.
    last_offered: Cell<u64>,
    turn: Turn,
}

impl<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + Default + 'static>
    Store<K, V, S>
{
    /// Opens the store at `path`, or makes one, for the topology that `build` makes.
    ///
    /// # Errors
    ///
    /// If a stateful operator is not [`stored`](super::Chain::stored), or the file is locked, damaged,
    /// or from another format or other operator versions. What the file holds is then left as it was.
    ///
    /// # Cancel safety
    ///
    /// Dropping it leaves no store or a whole one.
    pub async fn open(
        path: impl AsRef<Path>,
        build: impl FnOnce(&Bus<K, V, S>),
    ) -> Result<Self, Error> {
        Self::open_with(path, Options::default(), build).await
    }

    /// Like [`open`](Store::open), with other settings.
    ///
    /// # Cancel safety
    ///
    /// Dropping it leaves no store or a whole one.
    pub async fn open_with(
        path: impl AsRef<Path>,
        options: Options,
        build: impl FnOnce(&Bus<K, V, S>),
    ) -> Result<Self, Error> {
        let bus = DurableBus::new(S::default(), build)?;
        let writer = Writer::new(path.as_ref().to_owned())?;
        let (schema, cache) = (bus.schema.clone(), options.page_bytes);
        let open = move |path: &Path| {
            Disk::open(path, &schema, cache).map(|(disk, last, count)| (disk, (last, count)))
        };
        let (last, stored) = writer.open(open).await?;

        let start = options.start_time.unwrap_or_else(SystemTime::now);
        bus.set_time(
            span(
                start
                    .duration_since(SystemTime::UNIX_EPOCH)
                    .unwrap_or_default(),
            )
            .max(last.time),
        );
        bus.core().engine.borrow_mut().partly_loaded = stored > 0;
        let publisher = bus.bus.publisher();
        let keeper = Rc::new(Keeper::new(bus, writer, options, last.offset, stored));
        keeper.load_due().await?;
        keeper.bus.resume();
        let coroutine = spawn_named("store", keeper.clone().run()).cancel_on_drop();
        Ok(Store {
            coroutine,
            keeper,
            publisher,
            last_offered: Cell::new(0),
            turn: Turn::begin(),
        })
    }

    /// The offset of the last input that has changed state: 0 in a new store.
    pub fn offset(&self) -> u64 {
        self.keeper.offset.get()
    }

    /// Takes one input: `publish` publishes its values, and a checkpoint has all of them or none.
    ///
    /// `offset` is the place in the source just after this input. An input that the store has had in
    /// an earlier run is passed over, so a source may replay from further back, if it ends its inputs
    /// at the same offsets.
    ///
    /// It waits while the bus drains for a checkpoint or has a long queue, but not until the input
    /// is on disk: [`acknowledged`](Store::acknowledged) does that.
    ///
    /// # Errors
    ///
    /// If the store has failed, or `offset` is not above 0 and that of the input before it.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, `publish` has not been called.
    #[inline]
    pub async fn input(
        &self,
        offset: u64,
        publish: impl FnOnce(&Publisher<K, V, S>),
    ) -> Result<(), Error> {
        let keeper = &*self.keeper;
        task::cooperate().await;
        if self.turn.is_over() {
            self.turn.pass().await;
        }
        keeper.check()?;
        if !keeper.takes_input() {
            keeper.until(|| keeper.takes_input()).await?;
        }
        let last = self.last_offered.get();
        if offset <= last {
            return Err(Error::new(
                ErrorKind::Setup,
                format!("offsets must rise from 1, but {offset} comes after {last}"),
            ));
        }
        self.last_offered.set(offset);
        if offset > keeper.offset.get() {
            keeper.torn.set(true);
            publish(&self.publisher);
            keeper.torn.set(false);
            keeper.offset.set(offset);
        }
        Ok(())
    }

    /// Waits until the inputs up to `offset` are on disk. The source may then forget them.
    ///
    /// # Cancel safety
    ///
    /// It only watches.
    pub async fn acknowledged(&self, offset: u64) -> Result<(), Error> {
        task::cooperate().await;
        if self.keeper.committed.get() >= offset {
            return Ok(());
        }
        self.keeper
            .until(|| self.keeper.committed.get() >= offset)
            .await
    }

    /// Takes a checkpoint now, and waits until it is on disk.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, the checkpoint is still taken.
    pub async fn checkpoint(&self) -> Result<(), Error> {
        self.keeper.checkpoint().await
    }

    /// Takes a checkpoint, and calls `visit` with each entity's key and its state for the operator
    /// that is stored as `name`. The order is that of the encoded keys. Beside further inputs, entities are
    /// seen at different checkpoints.
    ///
    /// # Errors
    ///
    /// Also if there is no such operator, or its state is not a `T`.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing.
    pub async fn read<T: DeserializeOwned>(
        &self,
        name: &str,
        mut visit: impl FnMut(K::Owned, T),
    ) -> Result<(), Error> {
        let reader = StateReader::new(&self.keeper.bus.schema, name)?;
        self.checkpoint().await?;
        let pick = |id: &[u8], record: &[u8]| {
            if let Some((key, state)) = reader.read::<K, T>(id, record)? {
                visit(key, state);
            }
            Ok(())
        };
        self.keeper.writer.scan(&reader.prefix, pick).await
    }

    /// What the bus has done since the store was opened.
    pub fn counters(&self) -> Counters {
        self.keeper.bus.bus.counters()
    }

    /// Takes a last checkpoint and closes the file. Entities do not end: their windows and deadlines
    /// are there when the store is next opened.
    ///
    /// # Cancel safety
    ///
    /// Dropping it drops the store.
    pub async fn close(self) -> Result<(), Error> {
        self.keeper.bus.core().timers_stopped.set(true);
        self.keeper.bus.core().finish_inflows();
        self.checkpoint().await?;
        self.coroutine.cancel();
        self.keeper.writer.close().await
    }
}

impl<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> fmt::Debug
    for Store<K, V, S>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store")
            .field("offset", &self.keeper.offset.get())
            .finish_non_exhaustive()
    }
}
