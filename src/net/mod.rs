//! TCP, UDP, Unix sockets and any file descriptor, on Unix systems.
//!
//! ```
//! use rondel::net::{LineReader, TcpListener, TcpStream};
//!
//! rondel::block_on(async {
//!     let listener = TcpListener::bind("127.0.0.1:0").await?;
//!     let address = listener.local_addr()?;
//!     rondel::spawn(async move {
//!         let (peer, _) = listener.accept().await?;
//!         peer.write_all(b"hello\n").await
//!     });
//!
//!     let mut lines = LineReader::new(TcpStream::connect(address).await?, 1024);
//!     assert_eq!(lines.next_line().await?.as_deref(), Some("hello"));
//!     Ok::<_, std::io::Error>(())
//! })
//! .unwrap();
//! ```
//!
//! A socket belongs to its thread, not to an executor: it can be made anywhere, and is watched by
//! whichever executor is current when it has to wait. A wait with none current panics. Coroutines
//! that share a socket are served first come, first served.

mod address;
mod bytes;
mod fd;
mod lines;
mod reactor;
mod ready;
mod retry;
mod split;
mod streams;
mod tcp;
mod udp;
mod unix;
mod wrapper;

pub use address::{ToSocketAddrs, lookup_host};
pub use fd::Fd;
pub use lines::LineReader;
pub use split::{ReadHalf, WriteHalf};
pub use tcp::{TcpListener, TcpStream};
pub use udp::UdpSocket;
pub use unix::{UnixDatagram, UnixListener, UnixStream};
