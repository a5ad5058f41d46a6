//! Waiting out failures whose end no event announces.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::io::Errno;

use super::fd::Fd;
use crate::kernel::Direction;
use crate::time::sleep;

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);

/// Repeats `call`, with ever longer pauses, while it fails with one of `passing`.
pub(super) async fn patiently<R>(
    passing: &[Errno],
    mut call: impl AsyncFnMut() -> io::Result<R>,
) -> io::Result<R> {
    let mut pause = FIRST_PAUSE;
    loop {
        match call().await {
            Err(error) if is_among(&error, passing) => sleep(pause).await,
            result => return result,
        }
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

fn is_among(error: &io::Error, codes: &[Errno]) -> bool {
    Errno::from_io_error(error).is_some_and(|code| codes.contains(&code))
}

/// The process or the system has run out of something, for now.
const SHORTAGES: &[Errno] = &[
    Errno::MFILE,
    Errno::NFILE,
    Errno::NOBUFS,
    Errno::NOMEM,
    Errno::NOSPC,
];

/// The connection failed before it was accepted, which says nothing about the listener.
const STILLBORN: &[Errno] = &[
    Errno::CONNABORTED,
    Errno::CONNRESET,
    Errno::PROTO,
    Errno::NETDOWN,
    Errno::NETUNREACH,
    Errno::HOSTDOWN,
    Errno::HOSTUNREACH,
    Errno::NOPROTOOPT,
];

/// Makes an `accept` call, and passes over connections that have failed already.
fn accept_now<R>(accept: impl Fn() -> io::Result<R>) -> io::Result<R> {
    loop {
        match accept() {
            Err(error) if is_among(&error, STILLBORN) => {}
            result => return result,
        }
    }
}

/// Waits for a connection, also through a shortage of descriptors.
pub(super) async fn accept<T: AsFd, R>(
    listener: &Fd<T>,
    accept: fn(&T) -> io::Result<R>,
) -> io::Result<R> {
    let once = async || (listener.read_with(|listener| accept_now(|| accept(listener)))).await;
    patiently(SHORTAGES, once).await
}

pub(super) fn try_accept<T: AsFd, R>(
    listener: &Fd<T>,
    accept: fn(&T) -> io::Result<R>,
) -> io::Result<R> {
    listener.try_call(Direction::Read, |listener| accept_now(|| accept(listener)))
}
