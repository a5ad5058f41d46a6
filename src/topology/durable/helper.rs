//! A thread that owns a database or a connection, and does the blocking calls on it.

use std::sync::mpsc;

use super::error::{Error, ErrorKind};
use crate::thread::{self, Receiver};

type Job<T> = Box<dyn FnOnce(&mut T) + Send>;

/// The thread ends when this is dropped and its jobs are done.
pub struct Helper<T>(mpsc::Sender<Job<T>>);

impl<T: Send + 'static> Helper<T> {
    pub fn start(
        name: &str,
        mut owned: T,
    ) -> Result<(Helper<T>, std::thread::JoinHandle<()>), Error> {
        let (jobs, queue) = mpsc::channel::<Job<T>>();
        let serve = move || queue.into_iter().for_each(|job| job(&mut owned));
        let thread = std::thread::Builder::new().name(name.into()).spawn(serve);
        Ok((
            Helper(jobs),
            thread.map_err(|error| {
                Error::new(ErrorKind::Io, format!("cannot start a thread: {error}"))
            })?,
        ))
    }

    /// Queues a job behind the others. If one has panicked, the channel ends with no answer.
    pub fn submit<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> Receiver<R> {
        let (reply, answer) = thread::channel(1);
        _ = self
            .0
            .send(Box::new(move |owned| _ = reply.try_send(job(owned))));
        answer
    }
}
