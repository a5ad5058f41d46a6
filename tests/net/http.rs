//! The HTTP server of the examples.

use std::net::SocketAddr;
use std::process::ExitCode;

use futures_util::AsyncReadExt;
use rondel::net::TcpStream;
use rondel::promise::Promise;
use rondel::{Event, idle, sleep, spawn};

use crate::support::{PATIENCE, listener, ms, reset_on_close, run};
use connection::Limits;

#[path = "../../examples/http_server/connection.rs"]
mod connection;
#[path = "../../examples/http_server/server.rs"]
#[expect(dead_code, reason = "`process.rs` tests Ctrl-C")]
mod server;

const GET: &str = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";

struct Server {
    address: SocketAddr,
    shutdown: Event,
    outcome: Promise<ExitCode, std::io::Error>,
}

impl Server {
    async fn start(idle: std::time::Duration) -> Server {
        let (listener, shutdown) = (listener().await, Event::new());
        let limits = Limits {
            idle,
            ..Limits::default()
        };
        Server {
            address: listener.local_addr().unwrap(),
            outcome: server::serve(listener, limits, shutdown.clone()),
            shutdown,
        }
    }

    async fn send(&self, request: &str) -> TcpStream {
        let stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }
}

/// The status of each answer until the server closes the connection.
async fn statuses(mut stream: TcpStream) -> Vec<u16> {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    (text
        .split("HTTP/1.1 ")
        .skip(1)
        .map(|rest| rest[..3].parse().unwrap()))
    .collect()
}

async fn expect_ok(stream: &TcpStream) {
    let mut buffer = [0; 512];
    let count = stream.read(&mut buffer).await.unwrap();
    assert!(buffer.starts_with(b"HTTP/1.1 200 OK\r\n") && buffer[..count].ends_with(b"rondel\n"));
}

#[test]
fn each_request_gets_its_status_and_costs_no_other_connection() {
    let close = "GET / HTTP/1.1\r\nConnection: Close\r\n\r\n";
    let post = |headers: &str| format!("POST / HTTP/1.1\r\n{headers}\r\n\r\n");
    let cases: [(String, &[u16]); _] = [
        (format!("{GET}{GET}{close}{GET}"), &[200, 200, 200]),
        (
            format!("GET /x HTTP/1.1\n\nHEAD /?q HTTP/1.1\r\n\r\n{close}"),
            &[404, 200, 200],
        ),
        (format!("GET / HTTP/1.0\r\n\r\n{GET}"), &[200]),
        (
            format!("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n{close}"),
            &[200, 200],
        ),
        (
            post("Content-Length: 70000") + &"x".repeat(70_000) + close,
            &[405, 200],
        ),
        (post("Content-Length: 99999999999999999999999"), &[413]),
        (post("Content-Length: +1"), &[400]),
        (post("Content-Length: 1\r\nContent-Length: 2"), &[400]),
        (post("Transfer-Encoding: chunked"), &[501]),
        (post(&format!("Big: {}", "x".repeat(100_000))), &[431]),
        (post(&["A: b"; 200].join("\r\n")), &[431]),
        ("\0\u{1}nonsense\r\n\r\n".into(), &[400]),
    ];
    run(async {
        let server = Server::start(PATIENCE).await;
        let bystander = server.send("").await;
        for (request, expected) in cases {
            assert_eq!(
                statuses(server.send(&request).await).await,
                expected,
                "{request:.60}"
            );
            let rude = server.send(&GET[..10]).await;
            reset_on_close(&rude);
            drop(rude);
            bystander.write_all(GET.as_bytes()).await.unwrap();
            expect_ok(&bystander).await;
        }
    });
}

#[test]
fn idle_stalled_and_dribbling_clients_are_cut_off() {
    run(async {
        let server = Server::start(ms(100)).await;
        let (silent, stalled) = (server.send("").await, server.send(&GET[..10]).await);
        let (mut reader, writer) = server.send("GET / HTTP/1.1\r\nSlow: ").await.into_split();
        spawn(async move {
            while writer.write(b"x").await.is_ok() {
                sleep(ms(10)).await;
            }
        });
        assert!(statuses(silent).await.is_empty());
        assert_eq!(statuses(stalled).await, [408]);
        let mut status = [0; 12];
        reader.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 408");
    });
}

#[test]
fn shutdown_closes_idle_connections_and_finishes_begun_requests() {
    run(async {
        let server = Server::start(PATIENCE).await;
        let (kept, begun) = (
            server.send(GET).await,
            server.send(&format!("{GET}{}", &GET[..10])).await,
        );
        expect_ok(&kept).await;
        expect_ok(&begun).await;
        server.shutdown.set();
        idle().await;
        assert!(statuses(kept).await.is_empty());
        begun.write_all(&GET.as_bytes()[10..]).await.unwrap();
        assert_eq!(statuses(begun).await, [200]);
        assert_eq!(server.outcome.await.unwrap(), ExitCode::SUCCESS);
    });
}
