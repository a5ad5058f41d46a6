//! The thread that owns the file.

use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Disk, Fault, describe};
use crate::thread;
use crate::topology::durable::{Error, ErrorKind, Helper};

/// Calls run in order, so a read always sees the commits that were asked for before it.
pub struct Writer {
    helper: Helper<Result<Disk, Error>>,
    path: Arc<Path>,
    _thread: Joining,
}

/// Waits for the thread, so that the file is unlocked by the time that its store is gone.
struct Joining(Option<std::thread::JoinHandle<()>>);

impl Drop for Joining {
    fn drop(&mut self) {
        self.0.take().map(std::thread::JoinHandle::join);
    }
}

pub fn stopped() -> Error {
    Error::new(
        ErrorKind::Stopped,
        "the store has stopped, as its executor is gone",
    )
}

impl Writer {
    pub fn new(path: PathBuf) -> Result<Writer, Error> {
        let (helper, thread) = Helper::start("rondel-store", Err(stopped()))?;
        Ok(Writer {
            helper,
            path: path.into(),
            _thread: Joining(Some(thread)),
        })
    }

    pub async fn open<R: Send + 'static>(
        &self,
        open: impl FnOnce(&Path) -> Result<(Disk, R), Fault> + Send + 'static,
    ) -> Result<R, Error> {
        self.run(|disk, path| {
            let (opened, found) = open(path)?;
            *disk = Ok(opened);
            Ok(found)
        })
        .await
    }

    pub async fn call<R: Send + 'static>(
        &self,
        job: impl FnOnce(&Disk) -> Result<R, Fault> + Send + 'static,
    ) -> Result<R, Error> {
        self.run(|disk, _| job(disk.as_ref().map_err(|error| Fault::Other(error.clone()))?))
            .await
    }

    /// Calls `visit` with the id and record of each entity whose id begins with `prefix`.
    pub async fn scan(
        &self,
        prefix: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut after = Bound::Included(prefix.to_vec());
        loop {
            let prefix = prefix.to_vec();
            let next = move |disk: &Disk| disk.scan(&prefix, after.as_ref().map(Vec::as_slice));
            let mut page = self.call(next).await?;
            page.iter().try_for_each(|(id, record)| visit(id, record))?;
            let Some((last, _)) = page.pop() else {
                return Ok(());
            };
            after = Bound::Excluded(last);
        }
    }

    pub async fn close(&self) -> Result<(), Error> {
        self.run(|disk, _| {
            std::mem::replace(disk, Err(stopped()))
                .map_err(Fault::Other)?
                .close()
        })
        .await
    }

    /// The first failure closes the file, and is the answer to every later call.
    async fn run<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Result<Disk, Error>, &Path) -> Result<R, Fault> + Send + 'static,
    ) -> Result<R, Error> {
        let path = self.path.clone();
        let mut answer = self.helper.submit(move |disk| {
            // redb may panic on a file that something else has changed.
            let broken = || {
                Error::new(
                    ErrorKind::Damaged,
                    format!("{} is damaged: reading it panicked", describe(&path)),
                )
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                job(disk, &path).map_err(|fault| fault.explain(&path))
            }));
            outcome
                .unwrap_or_else(|_| Err(broken()))
                .inspect_err(|error| *disk = Err(error.clone()))
        });
        // Waiting in `unblock` keeps a virtual clock from jumping past the disk.
        thread::unblock(move || answer.blocking_recv())
            .await
            .ok()
            .flatten()
            .unwrap_or_else(|| Err(stopped()))
    }
}
