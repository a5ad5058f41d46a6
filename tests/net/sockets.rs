//! Each kind of socket does its job.

use std::io::{ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::process::{Command, Stdio};

use futures_util::{AsyncReadExt, AsyncWriteExt};
use rondel::net::{
    Fd, TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream, lookup_host,
};
use rondel::{idle, join, spawn, timeout};

use crate::support::{fill, listener, ms, reset_on_close, run, tcp_pair};

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[test]
fn tcp_connects_over_ipv4_and_ipv6() {
    for address in ["127.0.0.1:0", "[::1]:0"] {
        run(async {
            let listener = TcpListener::bind(address).await.unwrap();
            let client = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            let (server, peer) = listener.accept().await.unwrap();
            assert_eq!(peer, client.local_addr().unwrap());
            assert_eq!(client.peer_addr().unwrap(), listener.local_addr().unwrap());
            client.set_nodelay(true).unwrap();
            assert!(client.nodelay().unwrap());

            client.write_all(b"hello").await.unwrap();
            let mut buffer = [0; 8];
            assert_eq!(server.peek(&mut buffer).await.unwrap(), 5);
            assert_eq!(server.read(&mut []).await.unwrap(), 0);
            assert_eq!(server.read(&mut buffer).await.unwrap(), 5);
            assert_eq!(&buffer[..5], b"hello");
        });
    }
}

#[test]
fn names_resolve_and_each_address_is_tried() {
    run(async {
        let open = listener().await;
        let port = open.local_addr().unwrap().port();
        let found = lookup_host(("localhost", port)).await.unwrap();
        assert!(!found.is_empty());
        assert!(
            found
                .iter()
                .all(|found| found.ip().is_loopback() && found.port() == port)
        );

        // A port that is bound and not listening refuses, and nobody else can take it.
        let (holder, _other) = tcp_pair().await;
        let closed = holder.local_addr().unwrap();
        let refused = TcpStream::connect(closed).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
        let both = [closed, open.local_addr().unwrap()];
        assert_eq!(
            TcpStream::connect(&both[..])
                .await
                .unwrap()
                .peer_addr()
                .unwrap(),
            both[1]
        );

        let named = TcpListener::bind("localhost:0").await.unwrap();
        assert!(named.local_addr().unwrap().ip().is_loopback());
    });
}

#[test]
fn bad_addresses_are_errors_that_say_why() {
    run(async {
        let error = TcpStream::connect("localhost").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("\"localhost\""), "{error}");
        let none: &[SocketAddr] = &[];
        assert_eq!(
            TcpListener::bind(none).await.unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
        let taken = listener().await;
        let error = TcpListener::bind(taken.local_addr().unwrap())
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrInUse);
    });
}

#[test]
fn halves_echo_more_than_the_buffers_hold() {
    run(async {
        let (client, server) = tcp_pair().await;
        spawn(async {
            let (reader, mut writer) = server.into_split();
            futures_util::io::copy(reader, &mut writer).await.unwrap();
        });
        let sent = noise(1, 16 << 20);
        let (mut reader, writer) = client.into_split();
        let mut echoed = Vec::new();
        let write = async {
            writer.write_all(&sent).await.unwrap();
            drop(writer);
        };
        join!(write, reader.read_to_end(&mut echoed)).1.unwrap();
        assert!(echoed == sent);
    });
}

#[test]
fn reads_that_are_cancelled_at_random_lose_nothing() {
    for seed in 0..20 {
        rondel::Executor::builder()
            .seed(seed)
            .shuffle(true)
            .build()
            .block_on(async {
                let (client, server) = tcp_pair().await;
                client.set_nodelay(true).unwrap();
                let sent = noise(seed, 20_000);
                let (mut random, copy) = (fastrand::Rng::with_seed(seed), sent.clone());
                let mut sizes = random.fork();
                spawn(async move {
                    let mut rest = &copy[..];
                    while !rest.is_empty() {
                        let part = &rest[..sizes.usize(1..=rest.len().min(500))];
                        rest = &rest[client.write(part).await.unwrap()..];
                        idle().await;
                    }
                });
                let (mut received, mut buffer) = (Vec::new(), [0; 500]);
                loop {
                    let room = &mut buffer[..random.usize(1..=500)];
                    let count = rondel::select! {
                        count = server.read(room) => count.unwrap(),
                        () = server.readable(), if random.bool() => server.try_read(room).unwrap(),
                        () = rondel::yield_now(), if random.bool() => continue,
                    };
                    if count == 0 {
                        break;
                    }
                    received.extend_from_slice(&buffer[..count]);
                }
                assert!(received == sent, "seed {seed}");
            });
    }
}

#[test]
fn the_end_is_seen_when_it_comes_with_the_last_bytes() {
    run(async {
        let (client, mut server) = tcp_pair().await;
        let reader = spawn(async move {
            let mut text = String::new();
            server.read_to_string(&mut text).await.map(|_| text)
        });
        idle().await;
        client.try_write(b"last").unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(reader.await.unwrap().unwrap(), "last");
    });
}

#[test]
fn bytes_behind_urgent_data_are_read() {
    run(async {
        let (client, mut server) = tcp_pair().await;
        client.set_nodelay(true).unwrap();
        let reader = spawn(async move {
            let mut text = [0; 4];
            server.read_exact(&mut text).await.map(|()| text)
        });
        idle().await;
        client.try_write(b"ab").unwrap();
        rustix::net::send(&client, b"!", rustix::net::SendFlags::OOB).unwrap();
        client.try_write(b"cd").unwrap();
        assert_eq!(&reader.await.unwrap().unwrap(), b"abcd");
    });
}

#[test]
fn a_reset_wakes_the_reader_and_the_writer() {
    run(async {
        let (client, server) = tcp_pair().await;
        let (reader, writer) = server.into_split();
        let reader = spawn(async move { reader.read(&mut [0]).await });
        let writer = spawn(async move { writer.write_all(&vec![0; 64 << 20]).await });
        idle().await;
        reset_on_close(&client);
        drop(client);
        assert!(writer.await.unwrap().is_err());
        assert!(!matches!(reader.await.unwrap(), Ok(1..)));
    });
}

#[test]
fn vectored_writes_and_close_work_through_the_traits() {
    run(async {
        let (mut client, mut server) = tcp_pair().await;
        let slices = vec![IoSlice::new(b"ab"); 5000];
        let count = client.write_vectored(&slices).await.unwrap();
        client.close().await.unwrap();
        let mut text = String::new();
        server.read_to_string(&mut text).await.unwrap();
        assert!(count > 2);
        assert_eq!(text, "ab".repeat(count / 2));
    });
}

#[test]
fn a_slow_reader_slows_only_itself() {
    run(async {
        let listener = listener().await;
        let address = listener.local_addr().unwrap();
        spawn(async move {
            loop {
                let (reader, mut writer) = listener.accept().await.unwrap().0.into_split();
                spawn(async move { futures_util::io::copy(reader, &mut writer).await });
            }
        });
        let mut slow = TcpStream::connect(address).await.unwrap();
        let mut stuck = 0;
        while let Ok(count) = timeout(ms(50), slow.write(&[7; 1 << 16])).await {
            stuck += count.unwrap();
            assert!(stuck < 256 << 20, "the server buffers without bound");
        }

        let quick = TcpStream::connect(address).await.unwrap();
        for _ in 0..1000 {
            quick.write_all(b"x").await.unwrap();
            assert_eq!(quick.read(&mut [0; 8]).await.unwrap(), 1);
        }
        slow.read_exact(&mut vec![0; stuck]).await.unwrap();
    });
}

#[test]
fn a_socket_goes_to_another_thread_and_back() {
    run(async {
        let (client, server) = tcp_pair().await;
        assert!(timeout(ms(1), server.read(&mut [0])).await.is_err());
        let server = server.into_std();
        let worker = rondel::thread::unblock(move || {
            let server = TcpStream::from_std(server).unwrap();
            assert_eq!(run(server.read(&mut [0])).unwrap(), 1);
            server.into_std()
        });
        client.write_all(b"12").await.unwrap();
        let server = TcpStream::from_std(worker.await.unwrap()).unwrap();
        assert_eq!(server.read(&mut [0; 8]).await.unwrap(), 1);
    });
}

#[test]
fn udp_keeps_datagrams_apart() {
    for address in ["127.0.0.1:0", "[::1]:0"] {
        run(async {
            let (a, b) = (
                UdpSocket::bind(address).await.unwrap(),
                UdpSocket::bind(address).await.unwrap(),
            );
            let (from, to) = (a.local_addr().unwrap(), b.local_addr().unwrap());
            let mut buffer = [0; 16];
            assert_eq!(
                b.try_recv(&mut buffer).unwrap_err().kind(),
                ErrorKind::WouldBlock
            );
            let send = async {
                a.send_to(b"one", to).await.unwrap();
                a.try_send_to(b"", to).unwrap();
                a.connect(to).await.unwrap();
                a.send(b"three").await.unwrap();
            };
            assert_eq!(join!(b.recv_from(&mut buffer), send).0.unwrap(), (3, from));
            assert_eq!(b.recv(&mut buffer).await.unwrap(), 0);
            b.readable().await;
            assert_eq!(b.try_recv_from(&mut buffer).unwrap(), (5, from));
        });
    }
}

#[test]
fn unix_streams_connect_by_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    run(async {
        assert_eq!(
            UnixStream::connect(&path).await.unwrap_err().kind(),
            ErrorKind::NotFound
        );
        let listener = UnixListener::bind(&path).unwrap();
        let (server, client) = join!(listener.accept(), UnixStream::connect(&path));
        let (mut server, client) = (server.unwrap().0, client.unwrap());
        assert_eq!(client.peer_addr().unwrap().as_pathname(), Some(&*path));
        let (sent, mut received) = (noise(2, 4 << 20), Vec::new());
        let write = async {
            client.write_all(&sent).await.unwrap();
            drop(client);
        };
        join!(write, server.read_to_end(&mut received)).1.unwrap();
        assert!(received == sent);
        assert_eq!(
            server.write(b"x").await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_unix_connect_waits_for_room_in_the_queue() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    run(async {
        let listener = UnixListener::bind(&path).unwrap();
        rustix::net::listen(&listener, 1).unwrap();
        let clients = Vec::from_iter((0..8).map(|_| spawn(UnixStream::connect(path.clone()))));
        idle().await;
        assert!(!clients[7].is_finished());
        for _ in &clients {
            listener.accept().await.unwrap();
        }
        for client in clients {
            client.await.unwrap().unwrap();
        }
    });
}

#[test]
fn unix_datagrams_wait_for_a_full_peer() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    for connected in [false, true] {
        run(async {
            let (receiver, sender) = (
                UnixDatagram::bind(&path).unwrap(),
                UnixDatagram::unbound().unwrap(),
            );
            if connected {
                sender.connect(&path).unwrap();
            }
            let send = async {
                for number in 0..600_u16 {
                    match connected {
                        true => sender.send(&number.to_le_bytes()).await.unwrap(),
                        false => sender.send_to(&number.to_le_bytes(), &path).await.unwrap(),
                    };
                }
            };
            let receive = async {
                rondel::sleep(ms(10)).await;
                for number in 0..600 {
                    let mut buffer = [0; 2];
                    receiver.recv(&mut buffer).await.unwrap();
                    assert_eq!(u16::from_le_bytes(buffer), number);
                }
            };
            join!(send, receive);
        });
        std::fs::remove_file(&path).unwrap();
    }
}

#[test]
fn fd_pipes_through_a_child_process() {
    let mut command = Command::new("cat");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let input = Fd::new(child.stdin.take().unwrap()).unwrap();
    let mut output = Fd::new(child.stdout.take().unwrap()).unwrap();
    let (sent, mut received) = (noise(3, 1 << 20), Vec::new());
    let write = async {
        input.write_all(&sent).await.unwrap();
        drop(input);
    };
    run(async { join!(write, output.read_to_end(&mut received)).1.unwrap() });
    assert!(received == sent && child.wait().unwrap().success());
}

#[test]
fn fd_wakes_a_writer_when_the_pipe_closes() {
    let (reader, writer) = std::io::pipe().unwrap();
    let writer = Fd::new(writer).unwrap();
    fill(|bytes| writer.try_write(bytes));
    let write = writer.write_with(|mut pipe| pipe.write(b"x"));
    let (written, ()) = run(async { join!(write, async { drop(reader) }) });
    assert_eq!(written.unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn fd_takes_a_regular_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "text").unwrap();
    let file = Fd::new(file.reopen().unwrap()).unwrap();
    run(async {
        file.readable().await;
        assert_eq!(
            file.read_with(|mut file| file.read(&mut [0; 8]))
                .await
                .unwrap(),
            4
        );
        assert_eq!(file.read(&mut [0; 8]).await.unwrap(), 0);
    });
}
