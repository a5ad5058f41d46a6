//! A go-between that records requests and loses replies.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::server::Server;

#[derive(Default)]
pub struct Proxy {
    pub url: String,
    /// How many more replies that are a number are lost, each with its connection.
    pub losses: AtomicUsize,
    /// The bytes that each connection has sent.
    sent: Mutex<Vec<Vec<u8>>>,
}

impl Proxy {
    pub fn to(server: &Server) -> Arc<Proxy> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Arc::new(Proxy {
            url: format!("redis://{}", listener.local_addr().unwrap()),
            ..Proxy::default()
        });
        let (shared, port) = (proxy.clone(), server.port);
        thread::spawn(move || {
            for (number, client) in listener.incoming().enumerate() {
                let client = Arc::new(client.unwrap());
                let redis = Arc::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
                shared.sent.lock().unwrap().push(Vec::new());
                let (proxy, from, to) = (shared.clone(), client.clone(), redis.clone());
                thread::spawn(move || {
                    pass(&from, &to, |bytes| {
                        proxy.sent.lock().unwrap()[number].extend(bytes);
                        true
                    })
                });
                let proxy = shared.clone();
                let lose = move || {
                    proxy
                        .losses
                        .try_update(SeqCst, SeqCst, |n| n.checked_sub(1))
                };
                thread::spawn(move || {
                    pass(&redis, &client, |bytes| bytes[0] != b':' || lose().is_err())
                });
            }
        });
        proxy
    }

    /// The arguments of each request so far that ran the script with `words` in it.
    pub fn scripts(&self, words: &str) -> Vec<Vec<Vec<u8>>> {
        let mut requests = Vec::new();
        for bytes in self.sent.lock().unwrap().iter() {
            let (mut parser, mut rest) = (redis::Parser::new(), &bytes[..]);
            while let Ok(request) = parser.parse_value(&mut rest) {
                let request: Vec<Vec<u8>> = redis::from_redis_value(request).unwrap();
                if request[0] == b"EVAL" && String::from_utf8_lossy(&request[1]).contains(words) {
                    requests.push(request[1..].to_vec());
                }
            }
        }
        requests
    }
}

fn pass(mut from: &TcpStream, mut to: &TcpStream, mut goes_on: impl FnMut(&[u8]) -> bool) {
    let mut bytes = vec![0; 64 * 1024];
    while let Ok(len @ 1..) = from.read(&mut bytes)
        && goes_on(&bytes[..len])
        && to.write_all(&bytes[..len]).is_ok()
    {}
    _ = to.shutdown(Shutdown::Both);
}
