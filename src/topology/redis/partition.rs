//! One partition on the worker that holds its lease: load, then read, handle and commit.
//!
//! Memory is trusted only while every request succeeds. After any failure the partition is dropped,
//! and whoever takes the lease next starts from what the server has.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::entry::{Checkpoint, DeadLetter, EntryId, Lease, Page};
use super::link::{BLOCK, Link, Server};
use super::message::{self, Messages};
use super::wire::PAGE;
use crate::time::{self, Instant};
use crate::topology::bus::Bus;
use crate::topology::durable::{
    Changes, DurableBus, Error, ErrorKind, StoredKey, Turn, check_schema,
};
use crate::{Event, select, timeout};

/// How many entries are asked for at first, and while handlers are slow.
const SHORT_PAGE: usize = 64;
/// About the most bytes that are asked for at a time.
const PAGE_BYTES: usize = 4 << 20;

/// Why a worker gives a partition up.
pub enum Ended {
    /// It was asked to, and has let the lease go.
    Left,
    /// Another worker has taken the lease.
    Replaced,
    Failed(Error),
}

impl From<Error> for Ended {
    fn from(error: Error) -> Ended {
        Ended::Failed(error)
    }
}

/// What a partition and its worker tell each other.
#[derive(Default)]
pub struct Handle {
    pub leave: Event,
    pub has_committed: Cell<bool>,
}

/// What handlers have given since the last checkpoint.
#[derive(Default)]
struct Given {
    outputs: Messages,
    /// Told once the checkpoint is taken, so that a failure that ends the process does not come again.
    notices: Vec<Error>,
    unencodable: Option<Error>,
}

pub struct Partition<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> {
    bus: DurableBus<K, V, S>,
    server: Arc<Server>,
    link: Link,
    lease: Lease,
    renewed: Instant,
    /// Behind a backlog, when the next checkpoint is taken.
    due: Instant,
    /// The last entry that has been handled, whether or not that is committed.
    offset: EntryId,
    given: Rc<RefCell<Given>>,
    dead: Vec<DeadLetter>,
}

impl<K, V, S> Partition<K, V, S>
where
    K: ?Sized + StoredKey,
    V: Clone + Serialize + DeserializeOwned + 'static,
    S: BuildHasher + Clone + Default + 'static,
{
    pub fn new(
        server: &Arc<Server>,
        lease: Lease,
        build: &dyn Fn(&Bus<K, V, S>),
    ) -> Result<Self, Error> {
        let given = Rc::new(RefCell::new(Given {
            outputs: Messages::after(lease.outputs),
            ..Given::default()
        }));
        let (own, partitions) = (lease.partition, server.options.partitions);
        let (routed, failed) = (given.clone(), given.clone());
        let bus = DurableBus::new(S::default(), |bus: &Bus<K, V, S>| {
            bus.core.route_by(move |key, value| {
                let given = &mut *routed.borrow_mut();
                let sent = given.outputs.push(key, &value, partitions, Some(own));
                sent.map_err(|error| given.unencodable = Some(error))
                    .is_ok_and(|sent| !sent)
                    .then_some(value)
            });
            bus.on_error(move |_, failure| {
                failed
                    .borrow_mut()
                    .notices
                    .push(Error::new(ErrorKind::Handler, failure.to_string()))
            });
            build(bus);
        })?;
        bus.set_time(lease.time);
        let (server, link, offset) = (server.clone(), Link::new(server)?, lease.offset);
        Ok(Partition {
            bus,
            server,
            link,
            lease,
            renewed: time::now(),
            due: time::now(),
            offset,
            given,
            dead: Vec::new(),
        })
    }

    pub async fn run(
        mut self,
        handle: &Handle,
        notify: &dyn Fn(Error),
    ) -> Result<std::convert::Infallible, Ended> {
        self.load().await?;
        let mut most = SHORT_PAGE;
        while !handle.leave.is_set() {
            let (page, start) = (self.read(most, handle).await?, time::now());
            let turn = Turn::begin();
            for (id, bytes, is_message) in &page.entries {
                self.accept(*id, &page.bytes[bytes.clone()], *is_message);
                if turn.is_over() {
                    turn.pass().await;
                    if handle.leave.is_set() {
                        break;
                    }
                    if time::now() >= self.due {
                        self.commit(false, notify).await?;
                    }
                }
            }
            self.settle().await?;
            let is_slow = time::now() - start > self.longest_gap();
            // Behind a backlog, one checkpoint covers several pages.
            if page.entries.len() < most || time::now() >= self.due {
                self.commit(false, notify).await?;
                handle.has_committed.set(true);
            }
            if let Some(size) = page.bytes.len().checked_div(page.entries.len()) {
                let by_time = if is_slow {
                    most / 2
                } else {
                    page.entries.len() * 4
                };
                most = by_time
                    .clamp(SHORT_PAGE, PAGE)
                    .min(PAGE_BYTES / (size + 1) + 1);
            }
        }
        self.commit(true, notify).await?;
        Err(Ended::Left)
    }

    /// The next entries. It waits for some only if all is committed, and not once it is told to leave.
    async fn read(&mut self, most: usize, handle: &Handle) -> Result<Page, Error> {
        let (partition, offset) = (self.lease.partition, self.offset);
        let waits = offset == self.lease.offset;
        select! {
            page = self.link.call(move |redis| redis.read(partition, offset, most, waits)) => return page,
            () = handle.leave.wait() => {}
        }
        // That connection is taken until its read ends.
        self.link = Link::new(&self.server)?;
        Ok(Page::default())
    }

    fn longest_gap(&self) -> Duration {
        self.server.options.lease / 4
    }

    async fn load(&mut self) -> Result<(), Ended> {
        // A worker with more chains may have run since this one started.
        let (partition, schema) = (self.lease.partition, self.bus.schema.clone());
        let stored = self.link.call(move |redis| redis.join(&schema)).await?;
        check_schema(&stored, &self.bus.schema, &self.server.place())?;

        let mut cursor = 0;
        loop {
            let (next, entities) = self
                .link
                .call(move |redis| redis.scan(partition, cursor))
                .await?;
            entities
                .iter()
                .try_for_each(|(id, record)| self.bus.restore(id, Some(record)).map(drop))?;
            self.renew().await?;
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
        loop {
            let left = self.link.call(move |redis| redis.outbox(partition)).await?;
            if left.is_empty() {
                break;
            }
            self.link
                .call(move |redis| redis.relay(partition, &left))
                .await?;
            self.renew().await?;
        }
        self.bus.resume();
        Ok(())
    }

    /// Publishes an entry's value, or sets the entry aside.
    fn accept(&mut self, id: EntryId, bytes: &[u8], is_message: bool) {
        let (partition, partitions) = (self.lease.partition, self.server.options.partitions);
        let decoded = match is_message {
            true => message::decode::<K, V>(bytes, partition, partitions),
            false => Err("it does not have the one field `m`".to_owned()),
        };
        match decoded {
            Ok((key, value)) => self
                .bus
                .core()
                .accept(std::borrow::Borrow::borrow(&key), value),
            Err(reason) => {
                let place = self.server.place();
                let notice = format!(
                    "entry {id} of partition {partition} of {place} is set aside: {reason}"
                );
                let notice = Error::new(ErrorKind::Undecodable, notice);
                self.given.borrow_mut().notices.push(notice);
                let message = bytes.to_vec();
                self.dead.push(DeadLetter {
                    id,
                    reason,
                    message,
                });
            }
        }
        self.offset = id;
    }

    /// Keeps the lease, if it is time to, and stores nothing.
    async fn renew(&mut self) -> Result<(), Ended> {
        if time::now() - self.renewed < self.longest_gap() {
            return Ok(());
        }
        let outputs = Messages::after(self.lease.outputs);
        self.send(Checkpoint {
            offset: self.lease.offset,
            changes: Changes::default(),
            outputs,
            dead: Vec::new(),
            keep_lease: true,
        })
        .await
        .map(drop)
    }

    /// Waits for async maps, and keeps the lease meanwhile.
    async fn settle(&mut self) -> Result<(), Ended> {
        while !self.bus.core().is_drained() {
            _ = timeout(self.server.options.lease / 5, self.bus.core().drained()).await;
            self.renew().await?;
        }
        Ok(())
    }

    async fn commit(&mut self, leaving: bool, notify: &dyn Fn(Error)) -> Result<(), Ended> {
        self.settle().await?;
        self.due = time::now() + self.longest_gap().min(BLOCK * 2);
        let (outputs, notices) = {
            let given = &mut *self.given.borrow_mut();
            given.unencodable.take().map_or(Ok(()), Err)?;
            (given.outputs.take(), std::mem::take(&mut given.notices))
        };
        let changes = self.bus.take_changes()?;
        if !leaving && self.offset == self.lease.offset && changes.is_empty() && outputs.is_empty()
        {
            notices.into_iter().for_each(notify);
            return self.renew().await;
        }
        if leaving {
            self.bus.core().halt();
        }
        let dead = std::mem::take(&mut self.dead);
        let outputs = self
            .send(Checkpoint {
                offset: self.offset,
                changes,
                outputs,
                dead,
                keep_lease: !leaving,
            })
            .await?;
        notices.into_iter().for_each(notify);
        if !outputs.is_empty() {
            let partition = self.lease.partition;
            self.link
                .call(move |redis| redis.relay(partition, &outputs))
                .await?;
        }
        Ok(())
    }

    /// Gives back the checkpoint's outputs.
    async fn send(&mut self, checkpoint: Checkpoint) -> Result<Messages, Ended> {
        let (lease, offset) = (self.lease.clone(), checkpoint.offset);
        self.renewed = time::now();
        let taken = self
            .link
            .call(move |redis| {
                Ok(redis
                    .commit(&lease, &checkpoint)?
                    .then_some(checkpoint.outputs))
            })
            .await?;
        let outputs = taken.ok_or(Ended::Replaced)?;
        (self.lease.offset, self.lease.outputs) = (offset, outputs.last_sequence());
        self.lease.commits += 1;
        Ok(outputs)
    }
}
