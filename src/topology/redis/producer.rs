//! Publishing to a distributed topology.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ErrorHandler;
use super::link::{Link, Server};
use super::message::Messages;
use crate::topology::durable::{Error, ErrorKind, StoredKey};
use crate::{Event, JoinError, sleep, spawn_named, task, time};

/// Publishing waits while this many values, or this many bytes, wait to be sent.
const BATCH: (usize, usize) = (16 * 1024, 4 << 20);

struct Sending {
    waiting: RefCell<Messages>,
    acknowledged: Cell<u64>,
    passed_over: Cell<u64>,
    failure: OnceCell<Error>,
    /// Whether somebody has been given the failure.
    seen: Cell<bool>,
    abandoned: Cell<bool>,
    /// Pulsed when any of this changes.
    changed: Event,
}

/// Publishes values to their partitions. See [`Distributed::producer`](super::Distributed::producer).
///
/// A coroutine sends them in batches, in order, and sends again what fails. Each value has a sequence
/// number, by which the server takes it only once. Call [`flush`](Producer::flush) before the program
/// ends: values that have not been sent go with the executor.
#[must_use]
pub struct Producer<K: ?Sized, V> {
    sending: Rc<Sending>,
    partitions: u32,
    types: PhantomData<fn(&K, V)>,
}

impl<K: ?Sized + StoredKey, V: Serialize + DeserializeOwned> Producer<K, V> {
    #[track_caller]
    pub(super) fn start(
        server: &Arc<Server>,
        id: String,
        remember: Option<Duration>,
        on_error: Option<ErrorHandler>,
    ) -> Result<Self, Error> {
        let sending = Rc::new(Sending {
            waiting: RefCell::default(),
            acknowledged: Cell::new(0),
            passed_over: Cell::new(0),
            failure: OnceCell::new(),
            seen: Cell::new(false),
            abandoned: Cell::new(false),
            changed: Event::new(),
        });
        let sender = Sender {
            sending: sending.clone(),
            link: Link::new(server)?,
            id,
            remember,
            patience: server.options.patience,
            on_error,
        };
        spawn_named("Redis producer", sender.run());
        Ok(Producer {
            sending,
            partitions: server.options.partitions,
            types: PhantomData,
        })
    }

    /// Waits for room, and queues the value to be sent.
    ///
    /// # Errors
    ///
    /// If the key or value cannot be encoded, which affects no other. Or if sending has failed for
    /// longer than the [patience](super::Options::patience), which ends the producer.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, nothing has been published.
    pub async fn publish(&self, key: &K, value: V) -> Result<(), Error> {
        let sending = &*self.sending;
        self.until(|waiting| waiting.len() < BATCH.0 && waiting.byte_len() < BATCH.1)
            .await?;
        sending
            .waiting
            .borrow_mut()
            .push(key, &value, self.partitions, None)?;
        if sending.waiting.borrow().len() == 1 {
            sending.changed.pulse();
        }
        Ok(())
    }

    /// Waits until the server has all that has been published.
    ///
    /// # Cancel safety
    ///
    /// It only watches.
    pub async fn flush(&self) -> Result<(), Error> {
        let last = self.sending.waiting.borrow().last_sequence();
        self.until(|_| self.acknowledged() >= last).await
    }

    /// How many of the first values the server is known to have.
    pub fn acknowledged(&self) -> u64 {
        self.sending.acknowledged.get()
    }

    /// How many of those the server had already: from an earlier run with the same id, or from a try
    /// whose answer was lost.
    pub fn passed_over(&self) -> u64 {
        self.sending.passed_over.get()
    }

    async fn until(&self, done: impl Fn(&Messages) -> bool) -> Result<(), Error> {
        task::cooperate().await;
        loop {
            if let Some(error) = self.sending.failure.get() {
                self.sending.seen.set(true);
                return Err(error.clone());
            }
            if done(&self.sending.waiting.borrow()) {
                return Ok(());
            }
            self.sending.changed.wait().await;
        }
    }
}

impl<K: ?Sized, V> Drop for Producer<K, V> {
    fn drop(&mut self) {
        self.sending.abandoned.set(true);
        self.sending.changed.pulse();
    }
}

impl<K: ?Sized, V> fmt::Debug for Producer<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer")
            .field("acknowledged", &self.sending.acknowledged.get())
            .finish_non_exhaustive()
    }
}

impl Drop for Sending {
    /// Values are never lost in silence.
    fn drop(&mut self) {
        let unsent = self.waiting.get_mut().last_sequence() - self.acknowledged.get();
        if let Some(error) = self
            .failure
            .get()
            .filter(|_| unsent > 0 && !self.seen.get())
        {
            task::report(JoinError::from_message(format!(
                "up to {unsent} values have not reached Redis: {error}"
            )));
        }
    }
}

struct Sender {
    sending: Rc<Sending>,
    link: Link,
    id: String,
    remember: Option<Duration>,
    patience: Duration,
    on_error: Option<ErrorHandler>,
}

impl Sender {
    async fn run(self) {
        let sending = &*self.sending;
        loop {
            if sending.waiting.borrow().is_empty() {
                if sending.abandoned.get() {
                    return;
                }
                sending.changed.wait().await;
                continue;
            }
            let batch = Arc::new(sending.waiting.borrow_mut().take());
            sending.changed.pulse();
            match self.send(&batch).await {
                Ok(known) => sending.passed_over.update(|count| count + known),
                Err(error) => {
                    _ = sending.failure.set(error);
                    return;
                }
            }
            sending.acknowledged.set(batch.last_sequence());
            sending.changed.pulse();
        }
    }

    async fn send(&self, batch: &Arc<Messages>) -> Result<u64, Error> {
        let mut on_first_error = self.on_error.as_ref();
        let (give_up, mut pause) = (time::now() + self.patience, Duration::from_millis(10));
        loop {
            let (batch, id, remember) = (batch.clone(), self.id.clone(), self.remember);
            match self
                .link
                .call(move |redis| redis.append(&id, remember, &batch))
                .await
            {
                Err(error) if time::now() < give_up => {
                    on_first_error.take().map(|tell| tell(error))
                }
                outcome => return outcome,
            };
            sleep(pause).await;
            pause = Duration::from_millis(500).min(pause * 2);
        }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        _ = self.sending.failure.set(Error::new(
            ErrorKind::Stopped,
            "the producer's executor is gone: `flush` before it ends",
        ));
        self.sending.changed.pulse();
    }
}
