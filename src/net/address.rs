//! Turning names into addresses, off the executor's thread.

use std::io::{self, ErrorKind};
use std::net::{self, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use crate::thread::unblock;
use sealed::{Sealed, Target};

/// What a socket can be bound or connected to: the same types as for [`std::net::ToSocketAddrs`].
///
/// A numeric address is used at once. A name is looked up with [`unblock`](crate::thread::unblock).
pub trait ToSocketAddrs: Sealed {}

impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

mod sealed {
    use std::net::SocketAddr;

    #[derive(Debug)]
    pub enum Target {
        One(SocketAddr),
        Many(Vec<SocketAddr>),
        /// With the port, unless that is a part of the name.
        Name(String, Option<u16>),
    }

    pub trait Sealed {
        fn target(&self) -> Target;
    }
}

macro_rules! targets {
    ($($($type:ty),+ => |$this:ident| $target:expr;)*) => {$($(
        impl Sealed for $type {
            fn target(&self) -> Target {
                let $this = self;
                $target
            }
        }
    )+)*};
}

targets! {
    SocketAddr => |address| Target::One(*address);
    SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16) =>
        |address| Target::One((*address).into());
    [SocketAddr], Vec<SocketAddr> => |addresses| Target::Many(addresses.to_vec());
    str, String => |text| text.parse().map_or_else(|_| Target::Name(text.into(), None), Target::One);
    (&str, u16), (String, u16) => |pair| match pair.0.parse() {
        Ok(ip) => Target::One(SocketAddr::new(ip, pair.1)),
        Err(_) => Target::Name(pair.0.to_string(), Some(pair.1)),
    };
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        T::target(self)
    }
}

/// The addresses of `host`, such as `"localhost:80"`. An error names the host.
///
/// # Cancel safety
///
/// A look-up that has begun runs to its end on its thread, and its answer is dropped.
pub async fn lookup_host(host: impl ToSocketAddrs) -> io::Result<Vec<SocketAddr>> {
    match host.target() {
        Target::One(address) => Ok(vec![address]),
        Target::Many(addresses) => Ok(addresses),
        Target::Name(name, port) => {
            let answer = unblock(move || look_up(&name, port)).cancel_on_drop().await;
            answer.unwrap_or_else(|error| Err(io::Error::other(error.to_string())))
        }
    }
}

/// Blocks until the system has answered.
fn look_up(name: &str, port: Option<u16>) -> io::Result<Vec<SocketAddr>> {
    let found = match port {
        Some(port) => net::ToSocketAddrs::to_socket_addrs(&(name, port)),
        None => net::ToSocketAddrs::to_socket_addrs(name),
    };
    found
        .map(Vec::from_iter)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot resolve {name:?}: {error}")))
}

/// Tries each address of `host` in turn, and gives the first success or else the last error.
pub(super) async fn try_each<R>(
    host: impl ToSocketAddrs,
    mut attempt: impl AsyncFnMut(SocketAddr) -> io::Result<R>,
) -> io::Result<R> {
    if let Target::One(address) = host.target() {
        return attempt(address).await;
    }
    let mut failure = None;
    for address in lookup_host(host).await? {
        match attempt(address).await {
            Ok(success) => return Ok(success),
            Err(error) => failure = Some(error),
        }
    }
    Err(failure
        .unwrap_or_else(|| io::Error::new(ErrorKind::InvalidInput, "there is no address to try")))
}
