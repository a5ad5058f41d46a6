//! A worker: it keeps its place on the list of workers, and holds its even share of the partitions.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ErrorHandler;
use super::link::{Link, Server};
use super::message::unique_name;
use super::partition::{Ended, Handle, Partition};
use crate::time::{self, Instant};
use crate::topology::bus::Bus;
use crate::topology::durable::{DurableBus, Error, ErrorKind, StoredKey, check_schema};
use crate::{JoinError, JoinHandle, spawn_named, task, timeout};

/// How often a worker that drains asks whether anything is left.
const LOOK: Duration = Duration::from_millis(10);

type Build<K, V, S> = Box<dyn Fn(&Bus<K, V, S>)>;

struct Held {
    handle: Rc<Handle>,
    coroutine: JoinHandle<Ended>,
}

pub struct Worker<K: ?Sized + StoredKey, V, S> {
    server: Arc<Server>,
    link: Link,
    name: String,
    build: Build<K, V, S>,
    on_error: Option<ErrorHandler>,
    held: BTreeMap<u32, Held>,
    next_beat: Instant,
    /// Since when a partition's requests have failed, or under `None` the worker's own.
    failing: BTreeMap<Option<u32>, Instant>,
}

impl<K, V, S> Worker<K, V, S>
where
    K: ?Sized + StoredKey,
    V: Clone + Serialize + DeserializeOwned + 'static,
    S: BuildHasher + Clone + Default + 'static,
{
    /// Checks the topology against the stored one, before it takes any partition from anybody.
    pub async fn join(
        server: &Arc<Server>,
        build: Build<K, V, S>,
        on_error: Option<ErrorHandler>,
    ) -> Result<Self, Error> {
        let (link, schema) = (
            Link::new(server)?,
            DurableBus::new(S::default(), &build)?.schema,
        );
        let own = schema.clone();
        check_schema(
            &link.call(move |redis| redis.join(&own)).await?,
            &schema,
            &server.place(),
        )?;
        Ok(Worker {
            server: server.clone(),
            link,
            name: unique_name(),
            build,
            on_error,
            held: BTreeMap::new(),
            next_beat: time::now(),
            failing: BTreeMap::new(),
        })
    }

    pub async fn run(
        mut self,
        stop: impl Future<Output = ()>,
        until_consumed: bool,
    ) -> Result<(), Error> {
        let mut stop = pin!(stop);
        let pause = if until_consumed {
            LOOK
        } else {
            self.beat_interval()
        };
        let outcome = loop {
            let trouble = match self.turn(until_consumed).await {
                Ok(true) => break Ok(()),
                Ok(false) => Ok(_ = self.failing.remove(&None)),
                Err(error) => self.bear(None, error),
            };
            if let Err(error) = trouble.and_then(|()| self.reap()) {
                break Err(error);
            }
            if timeout(pause, &mut stop).await.is_ok() {
                break Ok(());
            }
        };
        outcome.and(self.leave().await)
    }

    fn beat_interval(&self) -> Duration {
        Duration::from_millis(100).min(self.server.options.lease / 5)
    }

    /// Says whether the work is done.
    async fn turn(&mut self, until_consumed: bool) -> Result<bool, Error> {
        if time::now() >= self.next_beat {
            self.take_share().await?;
            self.next_beat = time::now() + self.beat_interval();
        }
        Ok(until_consumed && self.link.call(|redis| redis.is_consumed()).await?)
    }

    /// Says that the worker is alive, and takes and gives up partitions.
    async fn take_share(&mut self) -> Result<(), Error> {
        let name = self.name.clone();
        let workers = self.link.call(move |redis| redis.beat(&name, true)).await?;
        let (partitions, count) = (
            self.server.options.partitions as usize,
            workers.len().max(1),
        );
        let rank = workers.iter().filter(|&other| *other < self.name).count();
        let share = partitions / count + usize::from(rank < partitions % count);

        let staying = self
            .held
            .values()
            .filter(|held| !held.handle.leave.is_set());
        staying.skip(share).for_each(|held| held.handle.leave.set());
        // Each worker looks from another place, so that they seldom ask for the same lease.
        for partition in
            (0..partitions).map(|step| ((step + rank * partitions / count) % partitions) as u32)
        {
            if self.held.len() < share && !self.held.contains_key(&partition) {
                self.take(partition).await?;
            }
        }
        // A partition that has failed and has not been taken again is another worker's trouble.
        self.failing
            .retain(|partition, _| partition.is_none_or(|number| self.held.contains_key(&number)));
        Ok(())
    }

    async fn take(&mut self, number: u32) -> Result<(), Error> {
        let name = self.name.clone();
        let Some(lease) = self
            .link
            .call(move |redis| redis.take(number, name))
            .await?
        else {
            return Ok(());
        };
        let partition = Partition::new(&self.server, lease, &*self.build)?;
        let (handle, on_error) = (Rc::new(Handle::default()), self.on_error.clone());
        let shared = handle.clone();
        let run = async move {
            let notify = |notice: Error| match &on_error {
                Some(handler) => handler(notice),
                None => task::report(JoinError::from_message(notice.to_string())),
            };
            let Err(ended) = partition.run(&shared, &notify).await;
            ended
        };
        let coroutine = spawn_named(format!("partition {number}"), run).cancel_on_drop();
        self.held.insert(number, Held { handle, coroutine });
        Ok(())
    }

    /// Forgets the partitions that have ended.
    fn reap(&mut self) -> Result<(), Error> {
        let mut ended = Vec::new();
        self.held.retain(|&partition, held| {
            if held.handle.has_committed.get() {
                self.failing.remove(&Some(partition));
            }
            held.coroutine
                .try_take()
                .map(|outcome| ended.push((partition, outcome)))
                .is_none()
        });
        ended
            .into_iter()
            .try_for_each(|(partition, outcome)| match failure_of(outcome) {
                Some(error) => self.bear(Some(partition), error),
                None => Ok(()),
            })
    }

    /// Puts up with a failure of the server, for as long as the patience lasts.
    fn bear(&mut self, partition: Option<u32>, error: Error) -> Result<(), Error> {
        let is_first = !self.failing.contains_key(&partition);
        let since = *self.failing.entry(partition).or_insert_with(time::now);
        let may_pass = matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Server);
        if !may_pass || time::now() - since >= self.server.options.patience {
            return Err(error);
        }
        if is_first && let Some(handler) = &self.on_error {
            handler(error);
        }
        Ok(())
    }

    /// Commits each partition and lets its lease go, so that others need not wait for it to run out.
    async fn leave(mut self) -> Result<(), Error> {
        self.held.values().for_each(|held| held.handle.leave.set());
        let mut outcome = Ok(());
        while let Some((_, held)) = self.held.pop_first() {
            outcome = outcome.and(failure_of(held.coroutine.await).map_or(Ok(()), Err));
        }
        let name = self.name.clone();
        outcome.and(
            self.link
                .call(move |redis| redis.beat(&name, false))
                .await
                .map(drop),
        )
    }
}

fn failure_of(outcome: Result<Ended, JoinError>) -> Option<Error> {
    match outcome {
        Ok(Ended::Left | Ended::Replaced) => None,
        Ok(Ended::Failed(error)) => Some(error),
        Err(panic) => Some(Error::new(ErrorKind::Handler, panic.to_string())),
    }
}
