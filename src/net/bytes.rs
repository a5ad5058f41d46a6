//! Reading and writing bytes, written once for streams, their halves and [`Fd`].

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::AsFd;
use std::task::{Context, Poll};

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags, Shutdown};

use super::fd::{Fd, Kind};
use super::wrapper::{async_read, async_write};
use crate::kernel::Direction;

/// A write to a closed socket is an error, not a signal.
#[cfg(not(target_vendor = "apple"))]
const SEND: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
const SEND: SendFlags = SendFlags::empty();
/// The most buffers that the system takes in one call.
const MOST_SLICES: usize = 1024;

impl<T: AsFd> Fd<T> {
    #[inline]
    pub(super) fn read_now(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len();
        let count = match self.kind {
            _ if room == 0 => 0,
            Kind::File => rustix::io::read(&self.io, buffer)?,
            _ => rustix::net::recv(&self.io, buffer, RecvFlags::empty())?.0,
        };
        if self.kind == Kind::Tcp && 0 < count && count < room {
            self.ready().note_short_read();
        }
        Ok(count)
    }

    #[inline]
    fn write_now(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(match self.kind {
            Kind::File => rustix::io::write(&self.io, bytes)?,
            _ => rustix::net::send(&self.io, bytes, SEND)?,
        })
    }

    fn write_slices_now(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let slices = &slices[..slices.len().min(MOST_SLICES)];
        Ok(match (self.kind, slices) {
            (_, [bytes]) => self.write_now(bytes)?,
            (Kind::File, _) => rustix::io::writev(&self.io, slices)?,
            _ => rustix::net::sendmsg(&self.io, slices, &mut SendAncillaryBuffer::default(), SEND)?,
        })
    }

    /// Tells a socket's peer that nothing more comes. Other descriptors can only be dropped.
    pub(super) fn end_writing(&self) -> io::Result<()> {
        match rustix::net::shutdown(&self.io, Shutdown::Write) {
            Ok(()) | Err(Errno::NOTSOCK | Errno::NOTCONN) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Waits for bytes, reads as many as fit, and gives their number: 0 at the end.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has read nothing.
    #[inline]
    pub fn read(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
        self.read_with(move |_| self.read_now(buffer))
    }

    /// Reads what is there, or fails with [`WouldBlock`](ErrorKind::WouldBlock).
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.try_call(Direction::Read, |_| self.read_now(buffer))
    }

    /// Waits for room, writes as much as fits, and gives the number of bytes.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has written nothing.
    #[inline]
    pub fn write(&self, bytes: &[u8]) -> impl Future<Output = io::Result<usize>> {
        self.write_with(move |_| self.write_now(bytes))
    }

    /// Writes what fits, or fails with [`WouldBlock`](ErrorKind::WouldBlock).
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.try_call(Direction::Write, |_| self.write_now(bytes))
    }

    /// Writes all of `bytes`. Coroutines that write whole messages to one descriptor need a
    /// [`Mutex`](crate::sync::Mutex), or their parts can mix.
    ///
    /// # Cancel safety
    ///
    /// A dropped future may have written a part. To go on from there, loop over [`write`](Self::write).
    #[inline]
    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.write(bytes).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn poll_read_shared(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_call(Direction::Read, cx, |_| self.read_now(buffer))
    }

    #[inline]
    pub(super) fn poll_write_shared(
        &self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_call(Direction::Write, cx, |_| self.write_slices_now(slices))
    }
}

async_read!(Fd<T> where T);
async_write!(Fd<T> where T);
