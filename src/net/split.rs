//! The two halves of a stream.

use std::os::fd::OwnedFd;
use std::rc::Rc;

use super::fd::Fd;
use super::wrapper::wrap;

/// The reading half of a TCP or Unix stream. The socket closes when both halves are gone.
pub struct ReadHalf(Rc<Fd<OwnedFd>>);

/// The writing half of a TCP or Unix stream. When it is dropped, the peer reads the end.
pub struct WriteHalf(Rc<Fd<OwnedFd>>);

pub(super) fn split(stream: Fd<OwnedFd>) -> (ReadHalf, WriteHalf) {
    let stream = Rc::new(stream);
    (ReadHalf(stream.clone()), WriteHalf(stream))
}

wrap!(ReadHalf: read);
wrap!(WriteHalf: write);

impl Drop for WriteHalf {
    fn drop(&mut self) {
        // A socket that has failed tells its reading half.
        let _ = self.0.end_writing();
    }
}
