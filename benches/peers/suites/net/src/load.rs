//! The clients, which are the same for every server and use none of the runtimes.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token};

const MESSAGE: [u8; 64] = [b'x'; 64];

/// What the clients saw.
pub struct Load {
    pub requests: u64,
    pub p99: Duration,
}

/// Has `requests` messages echoed, with one in flight on each connection.
pub fn echo(address: SocketAddr, connections: usize, requests: usize) -> io::Result<Load> {
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(connections));
    let mut clients = Vec::new();
    for token in 0..connections {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let mut stream = mio::net::TcpStream::from_std(stream);
        poll.registry()
            .register(&mut stream, Token(token), Interest::READABLE)?;
        clients.push((stream, Instant::now()));
    }
    for (stream, sent_at) in &mut clients {
        *sent_at = Instant::now();
        stream.write_all(&MESSAGE)?;
    }
    let mut latencies = Vec::with_capacity(requests);
    while latencies.len() < requests {
        poll.poll(&mut events, Some(Duration::from_secs(5)))?;
        if events.is_empty() {
            return Err(io::Error::other("the server has stopped answering"));
        }
        for event in &events {
            let (stream, sent_at) = &mut clients[event.token().0];
            let mut answer = [0; MESSAGE.len()];
            match stream.read(&mut answer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                count => assert_eq!(answer[..count?], MESSAGE, "the echo differs"),
            }
            let now = Instant::now();
            latencies.push(now - std::mem::replace(sent_at, now));
            if latencies.len() + connections <= requests {
                stream.write_all(&MESSAGE)?;
            }
        }
    }
    Ok(Load {
        requests: requests as u64,
        p99: *latencies.select_nth_unstable(requests * 99 / 100).1,
    })
}

/// Runs wrk for a quarter of a second. Its own limit counts whole seconds, and a signal ends it cleanly.
pub fn wrk(address: SocketAddr, connections: usize) -> io::Result<Load> {
    let output = Command::new("timeout")
        .args(["--signal=INT", "0.25", "wrk"])
        .args(["--threads=1", "--duration=1s", "--latency"])
        .arg(format!("--connections={connections}"))
        .arg(format!("http://{address}/"))
        .output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    let errors = String::from_utf8_lossy(&output.stderr);
    read_report(&report)
        .ok_or_else(|| io::Error::other(format!("wrk has failed:\n{errors}{report}")))
}

fn read_report(report: &str) -> Option<Load> {
    if report.contains("Socket errors") || report.contains("Non-2xx") {
        return None;
    }
    let requests = report.split_once(" requests in")?.0.rsplit(' ').next()?;
    let p99 = report.split_once(" 99%")?.1.split_whitespace().next()?;
    let (number, unit) = p99.split_at(p99.find(char::is_alphabetic)?);
    let (_, seconds) = [("us", 1e-6), ("ms", 1e-3), ("s", 1.0)]
        .into_iter()
        .find(|u| u.0 == unit)?;
    Some(Load {
        requests: requests.parse().ok()?,
        p99: Duration::from_secs_f64(number.parse::<f64>().ok()? * seconds),
    })
}
