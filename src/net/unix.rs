//! Unix domain sockets.

use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::panic::Location;
use std::path::Path;

use rustix::io::Errno;

use super::fd::{Fd, Kind, Site};
use super::retry;
use super::wrapper::wrap;

/// A Unix socket that accepts connections.
pub struct UnixListener(Fd<mio::net::UnixListener>);

wrap!(UnixListener: std(net::UnixListener), local_addr(SocketAddr), listener(UnixStream));

impl UnixListener {
    fn adopt(listener: mio::net::UnixListener, site: Site) -> UnixListener {
        UnixListener(Fd::adopt(listener, Kind::Socket, site))
    }

    /// Listens at `path`, which must not exist. The file stays when the listener is dropped.
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<UnixListener> {
        Ok(UnixListener::adopt(
            mio::net::UnixListener::bind(path)?,
            Location::caller(),
        ))
    }
}

/// A connection over a Unix socket. It is used like a [`TcpStream`](super::TcpStream).
///
/// ```
/// let (left, right) = rondel::net::UnixStream::pair()?;
/// rondel::block_on(async {
///     left.write_all(b"hi").await?;
///     assert_eq!(right.read(&mut [0; 8]).await?, 2);
///     Ok::<_, std::io::Error>(())
/// })?;
/// # Ok::<_, std::io::Error>(())
/// ```
pub struct UnixStream(Fd<mio::net::UnixStream>);

wrap!(UnixStream: std(net::UnixStream), local_addr(SocketAddr), peer_addr(SocketAddr), stream);

impl UnixStream {
    fn adopt(stream: mio::net::UnixStream, site: Site) -> UnixStream {
        UnixStream(Fd::adopt(stream, Kind::Socket, site))
    }

    /// Connects to the listener at `path`, waiting while its queue is full.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has not connected.
    #[track_caller]
    pub fn connect(path: impl AsRef<Path>) -> impl Future<Output = io::Result<UnixStream>> {
        let site = Location::caller();
        retry::patiently(&[Errno::AGAIN], async move || {
            Ok(UnixStream::adopt(
                mio::net::UnixStream::connect(&path)?,
                site,
            ))
        })
    }

    /// Two streams that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(UnixStream, UnixStream)> {
        let ((left, right), site) = (mio::net::UnixStream::pair()?, Location::caller());
        Ok((
            UnixStream::adopt(left, site),
            UnixStream::adopt(right, site),
        ))
    }
}

/// A Unix socket for datagrams, which arrive whole and in order.
pub struct UnixDatagram(Fd<mio::net::UnixDatagram>);

wrap!(UnixDatagram: std(net::UnixDatagram), local_addr(SocketAddr), peer_addr(SocketAddr), datagram(SocketAddr));

impl UnixDatagram {
    fn adopt(socket: mio::net::UnixDatagram, site: Site) -> UnixDatagram {
        UnixDatagram(Fd::adopt(socket, Kind::Socket, site))
    }

    /// A socket at `path`, which must not exist. The file stays when the socket is dropped.
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<UnixDatagram> {
        Ok(UnixDatagram::adopt(
            mio::net::UnixDatagram::bind(path)?,
            Location::caller(),
        ))
    }

    /// A socket with no address, which can only send.
    #[track_caller]
    pub fn unbound() -> io::Result<UnixDatagram> {
        Ok(UnixDatagram::adopt(
            mio::net::UnixDatagram::unbound()?,
            Location::caller(),
        ))
    }

    /// Two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(UnixDatagram, UnixDatagram)> {
        let ((left, right), site) = (mio::net::UnixDatagram::pair()?, Location::caller());
        Ok((
            UnixDatagram::adopt(left, site),
            UnixDatagram::adopt(right, site),
        ))
    }

    /// Sets where [`send`](Self::send) sends to, and takes datagrams only from there.
    pub fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.io.connect(path)
    }

    /// Sends a datagram to the socket at `path`, waiting while its queue is full.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has sent nothing.
    pub async fn send_to(&self, bytes: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        // The system announces room only at a peer that the socket is connected to.
        retry::patiently(&[Errno::AGAIN], async || self.try_send_to(bytes, &path)).await
    }

    /// Like [`send_to`](Self::send_to), but fails with [`WouldBlock`](io::ErrorKind::WouldBlock)
    /// instead of waiting.
    pub fn try_send_to(&self, bytes: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        self.0.get_ref().send_to(bytes, path)
    }
}
