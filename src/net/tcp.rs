//! TCP, over IPv4 and IPv6.

use std::io;
use std::net::SocketAddr;
use std::panic::Location;

use super::address::{ToSocketAddrs, try_each};
use super::fd::{Fd, Kind, Site};
use super::wrapper::wrap;

/// How many connections may wait to be accepted. The system lowers it to its own limit.
const BACKLOG: i32 = 65_535;

/// A TCP socket that accepts connections.
pub struct TcpListener(Fd<mio::net::TcpListener>);

wrap!(TcpListener: std(std::net::TcpListener), local_addr(SocketAddr), listener(TcpStream));

impl TcpListener {
    fn adopt(listener: mio::net::TcpListener, site: Site) -> TcpListener {
        TcpListener(Fd::adopt(listener, Kind::Socket, site))
    }

    /// Listens on the first of the addresses that can be bound. With port 0 the system picks one.
    ///
    /// It sets `SO_REUSEADDR`, and asks for the longest queue of connections that the system allows.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has bound nothing.
    #[track_caller]
    pub fn bind(address: impl ToSocketAddrs) -> impl Future<Output = io::Result<TcpListener>> {
        let site = Location::caller();
        try_each(address, async move |address| {
            let listener = mio::net::TcpListener::bind(address)?;
            rustix::net::listen(&listener, BACKLOG)?;
            Ok(TcpListener::adopt(listener, site))
        })
    }
}

/// A TCP connection.
///
/// Its own methods take `&self`, so one coroutine can read while another writes. For futures-io's
/// traits on both sides at once, use [`into_split`](Self::into_split). Options that have no method
/// here can be set through [`AsFd`](std::os::fd::AsFd).
pub struct TcpStream(Fd<mio::net::TcpStream>);

wrap!(TcpStream: std(std::net::TcpStream), local_addr(SocketAddr), peer_addr(SocketAddr), stream);

impl TcpStream {
    fn adopt(stream: mio::net::TcpStream, site: Site) -> TcpStream {
        TcpStream(Fd::adopt(stream, Kind::Tcp, site))
    }

    /// Connects to the first of the addresses that answers.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future closes the socket.
    #[track_caller]
    pub fn connect(address: impl ToSocketAddrs) -> impl Future<Output = io::Result<TcpStream>> {
        let site = Location::caller();
        try_each(address, async move |address| {
            let stream = TcpStream::adopt(mio::net::TcpStream::connect(address)?, site);
            stream.0.write_with(connected).await?;
            Ok(stream)
        })
    }

    /// Like [`read`](Self::read), but leaves the bytes to be read again.
    ///
    /// # Cancel safety
    ///
    /// It takes nothing.
    pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_with(|stream| stream.peek(buffer)).await
    }

    /// Sets `TCP_NODELAY`: small writes go out at once, instead of waiting to be joined.
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.0.io.set_nodelay(nodelay)
    }

    /// Whether `TCP_NODELAY` is set.
    pub fn nodelay(&self) -> io::Result<bool> {
        self.0.io.nodelay()
    }
}

/// How a connection attempt has ended, or `WouldBlock` while it goes on.
fn connected(stream: &mio::net::TcpStream) -> io::Result<()> {
    match stream.peer_addr() {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Err(stream
            .take_error()?
            .unwrap_or(io::ErrorKind::WouldBlock.into())),
        Err(error) => Err(stream.take_error()?.unwrap_or(error)),
        Ok(_) => Ok(()),
    }
}
