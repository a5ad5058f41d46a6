//! Connections and bytes as promise streams.

use std::io;
use std::os::fd::AsFd;
use std::pin::pin;

use super::fd::Fd;
use crate::promise::{PromiseStream, produce};
use crate::select;

/// The most bytes in one chunk.
const CHUNK: usize = 16 * 1024;

/// Accepts until `stop` ends or the consumer stops. It takes no connection that it has no room for,
/// so the rest wait in the system's queue and hold no descriptor.
#[track_caller]
pub(super) fn incoming<S: 'static>(
    accept: impl AsyncFn() -> io::Result<S> + 'static,
    stop: impl IntoFuture + 'static,
) -> PromiseStream<S, (), io::Error> {
    produce(1, async move |out| {
        let mut stop = pin!(stop.into_future());
        loop {
            let next = async {
                out.writable().await;
                accept().await
            };
            let connection = select! {
                biased;
                _ = &mut stop => return Ok(()),
                () = out.stopping() => return Ok(()),
                connection = next => connection?,
            };
            out.write(connection).await;
        }
    })
}

#[track_caller]
pub(super) fn chunks<O: 'static, T: AsFd>(
    owner: O,
    fd: impl Fn(&O) -> &Fd<T> + 'static,
) -> PromiseStream<Vec<u8>, u64, io::Error> {
    produce(1, async move |out| {
        let (fd, mut total) = (fd(&owner), 0);
        // The buffer is on the thread's stack, so a quiet connection holds none.
        let read = |_: &T| {
            let mut buffer = [0; CHUNK];
            let count = fd.read_now(&mut buffer)?;
            Ok(buffer[..count].to_vec())
        };
        loop {
            let chunk = select! {
                biased;
                () = out.stopping() => return Ok(total),
                chunk = fd.read_with(read) => chunk?,
            };
            if chunk.is_empty() {
                return Ok(total);
            }
            total += chunk.len() as u64;
            out.write(chunk).await;
        }
    })
}

impl<T: AsFd + 'static> Fd<T> {
    /// The incoming bytes as a promise stream, like [`TcpStream::chunks`](super::TcpStream::chunks).
    ///
    /// # Panics
    ///
    /// With no current executor.
    #[track_caller]
    pub fn chunks(self) -> PromiseStream<Vec<u8>, u64, io::Error> {
        chunks(self, |fd| fd)
    }
}
