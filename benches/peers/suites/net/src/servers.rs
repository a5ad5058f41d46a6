//! The servers. Each runs on one thread, with one task for each connection, until it is killed.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;

use futures_util::{AsyncReadExt as _, AsyncWriteExt as _};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use monoio::io::{AsyncReadRent as _, AsyncWriteRentExt as _, IntoPollIo as _};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

#[path = "../../../../../examples/hyper_server/io.rs"]
mod hyper_io;
use hyper_io::HyperIo;

const BUFFER: usize = 4096;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Service {
    Echo,
    Http,
}

pub type Server = fn(TcpListener, Service) -> io::Result<()>;

pub const SERVERS: [(&str, Server); 4] = [
    ("rondel", rondel),
    ("tokio", tokio),
    ("smol", smol),
    ("monoio", monoio),
];

async fn http(io: impl hyper::rt::Read + hyper::rt::Write + Unpin) -> io::Result<()> {
    let hello = service_fn(async |_| {
        Ok::<_, Infallible>(hyper::Response::new(Full::new(Bytes::from_static(
            b"Hello, world!\n",
        ))))
    });
    let served = http1::Builder::new().serve_connection(io, hello).await;
    served.map_err(io::Error::other)
}

/// The same loop for each runtime whose reads borrow their buffer.
macro_rules! echo {
    ($stream:ident) => {
        async move {
            let mut buffer = vec![0; BUFFER];
            loop {
                match $stream.read(&mut buffer).await? {
                    0 => return io::Result::Ok(()),
                    count => $stream.write_all(&buffer[..count]).await?,
                }
            }
        }
    };
}

fn rondel(listener: TcpListener, service: Service) -> io::Result<()> {
    use rondel::net::TcpStream;

    async fn echo(stream: &TcpStream) -> io::Result<()> {
        echo!(stream).await
    }

    rondel::block_on(async {
        let listener = rondel::net::TcpListener::from_std(listener)?;
        loop {
            let (stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            match service {
                Service::Echo => rondel::spawn(async move { echo(&stream).await }),
                Service::Http => rondel::spawn(http(HyperIo::new(stream))),
            };
        }
    })
}

fn tokio(listener: TcpListener, service: Service) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        loop {
            let (mut stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            match service {
                Service::Echo => tokio::spawn(echo!(stream)),
                Service::Http => tokio::spawn(http(TokioIo::new(stream))),
            };
        }
    })
}

/// The two crates that smol's executor and sockets are re-exported from.
fn smol(listener: TcpListener, service: Service) -> io::Result<()> {
    let executor = async_executor::LocalExecutor::new();
    async_io::block_on(executor.run(async {
        let listener = async_io::Async::new(listener)?;
        loop {
            let (mut stream, _) = listener.accept().await?;
            stream.get_ref().set_nodelay(true)?;
            match service {
                Service::Echo => executor.spawn(echo!(stream)).detach(),
                Service::Http => executor.spawn(http(HyperIo::new(stream))).detach(),
            }
        }
    }))
}

/// On io_uring where the system has it. hyper needs monoio's readiness-based sockets.
fn monoio(listener: TcpListener, service: Service) -> io::Result<()> {
    async fn echo(mut stream: monoio::net::TcpStream) -> io::Result<()> {
        let mut buffer = Vec::with_capacity(BUFFER);
        loop {
            let (count, filled) = stream.read(buffer).await;
            if count? == 0 {
                return Ok(());
            }
            let (written, emptied) = stream.write_all(filled).await;
            written?;
            buffer = emptied;
        }
    }

    listener.set_nonblocking(!monoio::utils::detect_uring())?;
    let mut runtime = monoio::RuntimeBuilder::<monoio::FusionDriver>::new().build()?;
    runtime.block_on(async {
        let listener = monoio::net::TcpListener::from_std(listener)?;
        loop {
            let (stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            match service {
                Service::Echo => monoio::spawn(echo(stream)),
                Service::Http => monoio::spawn(http(TokioIo::new(stream.into_poll_io()?))),
            };
        }
    })
}
