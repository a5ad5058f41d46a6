//! The coroutine that takes checkpoints, and moves entities between memory and disk.

use std::cell::{Cell, OnceCell};
use std::hash::BuildHasher;
use std::rc::Rc;
use std::time::Duration;

use super::disk::{Checkpoint, Loaded};
use super::options::Options;
use super::writer::{Writer, stopped};
use crate::topology::durable::{AHEAD, DurableBus, Error, ErrorKind, StoredKey};
use crate::topology::shared::{Time, flag, span};
use crate::{time, wait_any};

/// How many values may wait for loads or async maps before inputs are held back.
const BACKLOG: usize = 8192;

/// Everybody waits on the bus's `rested` event, which is pulsed whenever any of this changes.
pub struct Keeper<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> {
    pub bus: DurableBus<K, V, S>,
    pub writer: Writer,
    options: Options,
    /// The offset of the last input that has been published.
    pub offset: Cell<u64>,
    /// The offset of the last input that is on disk.
    pub committed: Cell<u64>,
    /// Set while an input is being published, and so for good if that panics.
    pub torn: Cell<bool>,
    pub failure: OnceCell<Error>,
    /// Checkpoints are numbered from 1.
    wanted: Cell<u64>,
    begun: Cell<u64>,
    finished: Cell<u64>,
    draining: Cell<bool>,
    /// With more entities than this in memory, inputs wait for an eviction.
    most_entities: Cell<u64>,
    /// The id that parts the entities from before the last eviction from the rest.
    generation: Cell<u64>,
    /// How many of the first queued values from outside have had their entities loaded.
    looked_at: Cell<usize>,
    /// How many entities are on disk.
    stored: Cell<u64>,
    /// How many values have waited for loads since all the entities were last in memory.
    waited: Cell<u64>,
}

impl<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Keeper<K, V, S> {
    pub fn new(
        bus: DurableBus<K, V, S>,
        writer: Writer,
        options: Options,
        offset: u64,
        stored: u64,
    ) -> Self {
        Keeper {
            bus,
            writer,
            most_entities: Cell::new(options.entities as u64),
            options,
            offset: Cell::new(offset),
            committed: Cell::new(offset),
            torn: Cell::new(false),
            failure: OnceCell::new(),
            wanted: Cell::new(0),
            begun: Cell::new(0),
            finished: Cell::new(0),
            draining: Cell::new(false),
            generation: Cell::new(0),
            looked_at: Cell::new(0),
            stored: Cell::new(stored),
            waited: Cell::new(0),
        }
    }

    pub async fn until(&self, done: impl Fn() -> bool) -> Result<(), Error> {
        loop {
            self.check()?;
            if done() {
                return Ok(());
            }
            self.bus.core().rested.wait().await;
        }
    }

    #[inline]
    pub fn check(&self) -> Result<(), Error> {
        if self.torn.get() {
            self.fail(Error::new(
                ErrorKind::Handler,
                "an input panicked halfway, so nothing since the last checkpoint is stored",
            ));
        }
        self.failure
            .get()
            .map_or(Ok(()), |error| Err(error.clone()))
    }

    #[cold]
    pub fn fail(&self, error: Error) {
        _ = self.failure.set(error);
        self.bus.core().halt();
    }

    #[inline]
    pub fn takes_input(&self) -> bool {
        let core = self.bus.core();
        if core.shared.tally.entities.get() > self.most_entities.get() {
            self.ask_for_checkpoint();
            return false;
        }
        !self.draining.get() && core.queued() + core.shared.in_flight.get() < BACKLOG
    }

    /// Gives the number of a checkpoint that has not begun yet.
    fn ask_for_checkpoint(&self) -> u64 {
        let next = self.begun.get() + 1;
        if self.wanted.replace(next) != next {
            self.bus.core().rested.pulse();
        }
        next
    }

    pub async fn checkpoint(&self) -> Result<(), Error> {
        let number = self.ask_for_checkpoint();
        self.until(|| self.finished.get() >= number).await
    }

    pub fn run(self: Rc<Self>) -> impl Future<Output = ()> {
        let running = Running(self);
        async move {
            let keeper = &running.0;
            let Err(error) = keeper.keep().await;
            _ = keeper.writer.close().await;
            keeper.fail(error);
        }
    }

    async fn keep(&self) -> Result<std::convert::Infallible, Error> {
        let core = self.bus.core();
        let mut next = time::now() + self.options.interval;
        let mut next_look = time::now() + self.look_interval();
        loop {
            self.check()?;
            if self.wanted.get() > self.begun.get() || time::now() >= next {
                self.take_checkpoint().await?;
                self.load_due().await?;
                next = time::now() + self.options.interval;
                next_look = time::now() + self.look_interval();
            } else if time::now() >= next_look {
                self.load_due().await?;
                next_look = time::now() + self.look_interval();
            } else if core.shared.has(flag::STALLED) {
                self.load().await?;
            } else {
                wait_any([core.rested.wait(), time::at(next.min(next_look))]).await;
            }
        }
    }

    async fn take_checkpoint(&self) -> Result<(), Error> {
        let core = self.bus.core();
        self.draining.set(true);
        loop {
            self.until(|| core.is_drained() || core.shared.has(flag::STALLED))
                .await?;
            if core.is_drained() {
                break;
            }
            self.load().await?;
        }
        if core.is_closing() {
            return Err(Error::new(
                ErrorKind::Setup,
                "the store's bus has been closed: close the store instead",
            ));
        }
        self.begun.update(|number| number + 1);
        let changes = self.bus.take_changes()?;
        let checkpoint = Checkpoint {
            offset: self.offset.get(),
            time: core.shared.now(),
        };
        // A load waits for the commit, and a failed commit ends the store, so this need not wait.
        self.evict();
        self.draining.set(false);
        core.rested.pulse();

        if !changes.is_empty() || checkpoint.offset != self.committed.get() {
            let commit = self
                .writer
                .call(move |disk| disk.commit(&changes, checkpoint));
            self.stored.set(commit.await?);
        }
        self.committed.set(checkpoint.offset);
        self.finished.set(self.begun.get());
        core.rested.pulse();
        Ok(())
    }

    /// Entities with a deadline before this are kept in memory, so that they fire on time.
    fn horizon(&self) -> Time {
        let now = self.bus.core().shared.now();
        now.saturating_add(span(self.look_interval() * 2))
    }

    /// The longest time between two looks on disk for deadlines that are near.
    fn look_interval(&self) -> Duration {
        self.options.interval.min(Duration::from_secs(60))
    }

    fn evict(&self) {
        let (core, cache) = (self.bus.core(), self.options.entities as u64);
        let entities = &core.shared.tally.entities;
        if entities.get() > cache {
            let engine = &mut *core.engine.borrow_mut();
            let older = self.generation.replace(engine.env.next_id());
            engine.evict(older, self.horizon());
            if entities.get() > cache / 4 * 3 {
                engine.evict(u64::MAX, self.horizon());
            }
            self.most_entities.set(cache.max(entities.get() * 2));
        }
    }

    /// Loads the entities that queued values wait for.
    async fn load(&self) -> Result<(), Error> {
        // Loading all the rest costs about as much as the waiting so far, and ends it.
        self.waited
            .update(|count| count + self.bus.core().queued() as u64);
        if self.stored.get() <= self.waited.get().min(self.options.entities as u64 / 8 * 7) {
            return self.load_all().await;
        }
        let end = self.queued_from_outside().min(AHEAD);
        let ids = self
            .bus
            .unloaded(self.looked_at.replace(end).min(end)..end)?;
        if ids.is_empty() {
            // The subscription that was waited for has been cancelled, or no longer wants the key.
            self.resume();
            let stuck =
                self.bus.core().shared.has(flag::STALLED) && self.bus.unloaded(0..0)?.is_empty();
            let fickle = || {
                Error::new(
                    ErrorKind::Setup,
                    "a matcher's predicate gives different answers for one key",
                )
            };
            return if stuck { Err(fickle()) } else { Ok(()) };
        }
        let loaded = self.writer.call(move |disk| disk.load(ids)).await?;
        self.restore(&loaded).map(drop)
    }

    async fn load_all(&self) -> Result<(), Error> {
        let restore = |id: &[u8], record: &[u8]| self.bus.restore(id, Some(record)).map(drop);
        self.writer.scan(&[], restore).await?;
        self.bus.core().engine.borrow_mut().partly_loaded = false;
        self.waited.set(0);
        self.resume();
        Ok(())
    }

    /// Loads entities whose deadlines are near.
    pub async fn load_due(&self) -> Result<(), Error> {
        let core = self.bus.core();
        if core.engine.borrow().partly_loaded {
            let (time, most) = (self.horizon(), self.options.entities / 2 + 1);
            let due = self
                .writer
                .call(move |disk| disk.load_due(time, most))
                .await?;
            // Once these have fired and are stored, the next lot comes first on disk.
            if self.restore(&due)? && due.len() == most {
                self.ask_for_checkpoint();
            }
        }
        Ok(())
    }

    fn restore(&self, loaded: &[Loaded]) -> Result<bool, Error> {
        let mut any = false;
        for (id, record) in loaded {
            any |= self.bus.restore(id, record.as_deref())?;
        }
        self.resume();
        Ok(any)
    }

    fn resume(&self) {
        let before = self.queued_from_outside();
        self.bus.resume();
        let delivered = before.saturating_sub(self.queued_from_outside());
        self.looked_at
            .update(|count| count.saturating_sub(delivered));
        self.bus.core().rested.pulse();
    }

    fn queued_from_outside(&self) -> usize {
        self.bus.core().queues.borrow().outer.len()
    }
}

/// Fails the store if its coroutine is dropped.
struct Running<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + 'static>(
    Rc<Keeper<K, V, S>>,
);

impl<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Drop
    for Running<K, V, S>
{
    fn drop(&mut self) {
        self.0.fail(if std::thread::panicking() {
            let cause =
                "the store has stopped, as a key or state panicked on its way to or from disk";
            Error::new(ErrorKind::Handler, cause)
        } else {
            stopped()
        });
    }
}
