//! UDP, over IPv4 and IPv6.

use std::io;
use std::net::SocketAddr;
use std::panic::Location;

use super::address::{ToSocketAddrs, try_each};
use super::fd::{Fd, Kind, Site};
use super::wrapper::wrap;
use crate::kernel::Direction;

/// A UDP socket. For broadcast or multicast, set up a [`std::net::UdpSocket`] and pass it to
/// [`from_std`](Self::from_std).
///
/// ```
/// use rondel::net::UdpSocket;
///
/// rondel::block_on(async {
///     let socket = UdpSocket::bind("127.0.0.1:0").await?;
///     socket.send_to(b"ping", socket.local_addr()?).await?;
///     assert_eq!(socket.recv(&mut [0; 16]).await?, 4);
///     Ok::<_, std::io::Error>(())
/// })
/// .unwrap();
/// ```
pub struct UdpSocket(Fd<mio::net::UdpSocket>);

wrap!(UdpSocket: std(std::net::UdpSocket), local_addr(SocketAddr), peer_addr(SocketAddr), datagram(SocketAddr));

impl UdpSocket {
    fn adopt(socket: mio::net::UdpSocket, site: Site) -> UdpSocket {
        UdpSocket(Fd::adopt(socket, Kind::Socket, site))
    }

    /// Binds the first of the addresses that can be bound. With port 0 the system picks one.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has bound nothing.
    #[track_caller]
    pub fn bind(address: impl ToSocketAddrs) -> impl Future<Output = io::Result<UdpSocket>> {
        let site = Location::caller();
        try_each(address, async move |address| {
            Ok(UdpSocket::adopt(mio::net::UdpSocket::bind(address)?, site))
        })
    }

    /// Sets where [`send`](Self::send) sends to, and takes datagrams only from there.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has changed nothing.
    pub async fn connect(&self, address: impl ToSocketAddrs) -> io::Result<()> {
        try_each(address, async |address| self.0.io.connect(address)).await
    }

    /// Sends a datagram to the first of the addresses that this socket can send to.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has sent nothing.
    pub async fn send_to(&self, bytes: &[u8], target: impl ToSocketAddrs) -> io::Result<usize> {
        let send = async |target| (self.0.write_with(|socket| socket.send_to(bytes, target))).await;
        try_each(target, send).await
    }

    /// Like [`send_to`](Self::send_to), but fails with [`WouldBlock`](io::ErrorKind::WouldBlock)
    /// instead of waiting.
    pub fn try_send_to(&self, bytes: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.0
            .try_call(Direction::Write, |socket| socket.send_to(bytes, target))
    }
}
