//! Connections and bytes as promise streams.

use std::cell::Cell;
use std::io::ErrorKind;
use std::rc::Rc;

use rondel::net::{Fd, TcpStream, UnixListener, UnixStream};
use rondel::promise::{Action, Error};
use rondel::{Event, idle, join, timeout};

use crate::support::{listener, ms, reset_on_close, run, tcp_pair};

#[test]
fn chunks_carry_every_byte_and_then_the_count() {
    run(async {
        let (client, server) = tcp_pair().await;
        let sent = Vec::from_iter((0..1_000_000).map(|n| (n % 251) as u8));
        let collected = server
            .chunks()
            .stream_with(Vec::new(), |all, chunk| all.extend(chunk));
        client.write_all(&sent).await.unwrap();
        drop(client);
        assert!(collected.await.unwrap() == (sent, 1_000_000));
    });
}

#[test]
fn chunks_come_from_halves_and_descriptors_too() {
    run(async {
        let (near, far) = UnixStream::pair().unwrap();
        let (reader, writer) = std::io::pipe().unwrap();
        far.write_all(b"abc").await.unwrap();
        Fd::new(writer).unwrap().write_all(b"ab").await.unwrap();
        drop(far);
        assert_eq!(near.into_split().0.chunks().discard().await.unwrap(), 3);
        assert_eq!(
            Fd::new(reader).unwrap().chunks().discard().await.unwrap(),
            2
        );
    });
}

#[test]
fn a_reset_rejects_the_chunks() {
    run(async {
        let (client, server) = tcp_pair().await;
        let outcome = server.chunks().discard();
        reset_on_close(&client);
        drop(client);
        assert!(
            matches!(outcome.await, Err(Error::Rejected(e)) if e.kind() == ErrorKind::ConnectionReset)
        );
    });
}

#[test]
fn unconsumed_chunks_hold_the_peer_back_and_dropping_them_closes_the_socket() {
    run(async {
        let (near, far) = UnixStream::pair().unwrap();
        let chunks = near.chunks();
        assert!(
            timeout(ms(30), far.write_all(&vec![0; 8 << 20]))
                .await
                .is_err()
        );
        drop(chunks);
        assert!(far.write_all(&vec![0; 8 << 20]).await.is_err());

        let (near, far) = UnixStream::pair().unwrap();
        let chunks = near.chunks();
        idle().await;
        drop(chunks);
        assert_eq!(far.read(&mut [0]).await.unwrap(), 0);
    });
}

#[test]
fn stop_closes_the_listener() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    run(async {
        let served = UnixListener::bind(&path)
            .unwrap()
            .incoming()
            .stream(|_| Action::Stop);
        let (served, client) = join!(served, UnixStream::connect(&path));
        assert!(served.is_ok() && client.is_ok());
        assert!(UnixStream::connect(&path).await.is_err());
    });
}

#[test]
fn a_server_outlives_a_panic_and_finishes_its_calls_at_shutdown() {
    run(async {
        let (listener, stop, failures) = (listener().await, Event::new(), Rc::new(Cell::new(0)));
        let (address, stopped, count) = (
            listener.local_addr().unwrap(),
            stop.clone(),
            failures.clone(),
        );
        let server = listener
            .incoming_until(async move { stopped.wait().await })
            .stream_concurrent(
                8,
                async |stream| {
                    let mut byte = [0];
                    while stream.read(&mut byte).await? == 1 {
                        assert_ne!(&byte, b"!", "on purpose");
                        stream.write_all(&byte).await?;
                    }
                    Ok(())
                },
                move |_| count.set(count.get() + 1),
            );
        let ask = async |stream: &TcpStream, byte| {
            stream.write_all(&[byte]).await.unwrap();
            stream.read(&mut [0]).await.unwrap()
        };
        let (good, bad) = (
            TcpStream::connect(address).await.unwrap(),
            TcpStream::connect(address).await.unwrap(),
        );
        assert_eq!((ask(&bad, b'!').await, ask(&good, b'a').await), (0, 1));
        stop.set();
        idle().await;
        assert_eq!(ask(&good, b'b').await, 1);
        drop(good);
        server.await.unwrap();
        assert_eq!(failures.get(), 1);
    });
}
