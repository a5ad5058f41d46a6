//! Readiness as watches, and sockets that several coroutines share.

use std::cell::RefCell;
use std::io::{ErrorKind, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use futures_util::poll;
use rondel::net::{Fd, UdpSocket, UnixDatagram, UnixStream};
use rondel::{Clock, Executor, channel, join, spawn, time, wait_all, wait_any};

use crate::support::{PATIENCE, fill, listener, ms, run, tcp_pair};

#[test]
fn one_wait_holds_a_socket_a_channel_and_a_timeout() {
    Executor::with_clock(Clock::Virtual).block_on(async {
        let (near, far) = UnixStream::pair().unwrap();
        let (sender, receiver) = channel::bounded(1);
        spawn(async move {
            rondel::sleep(ms(1)).await;
            far.write_all(b"x").await.unwrap();
            rondel::sleep(ms(1)).await;
            sender.send(()).await.unwrap();
            rondel::sleep(PATIENCE).await;
        });
        let wait = || wait_any([near.readable(), receiver.readable(), time::after(ms(10))]);
        let start = time::now();
        assert_eq!((wait().await, time::now() - start), (0, ms(1)));
        // The read fills its buffer, so only asking the system shows that nothing is left.
        assert_eq!(near.try_read(&mut [0]).unwrap(), 1);
        assert_eq!((wait().await, time::now() - start), (1, ms(2)));
        receiver.try_recv().unwrap();
        assert_eq!((wait().await, time::now() - start), (2, ms(12)));
    });
}

#[test]
fn watches_follow_the_state_of_the_socket() {
    let (near, far) = UnixStream::pair().unwrap();
    assert!(near.writable().is_ready() && !far.readable().is_ready());
    let filled = fill(|bytes| near.try_write(bytes));
    assert!(!near.writable().is_ready() && far.readable().is_ready());
    run(async {
        let drain = async { assert_eq!(far.read(&mut vec![0; filled]).await.unwrap(), filled) };
        join!(near.writable(), drain);
        assert!(near.try_write(b"x").is_ok());
        for _ in 0..3 {
            far.readable().await;
        }
    });
}

#[test]
fn a_readable_listener_has_a_connection() {
    run(async {
        let listener = listener().await;
        assert_eq!(
            listener.try_accept().unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        let address = listener.local_addr().unwrap();
        let (_, client) = join!(
            listener.readable(),
            rondel::net::TcpStream::connect(address)
        );
        assert_eq!(
            listener.try_accept().unwrap().1,
            client.unwrap().local_addr().unwrap()
        );
        assert!(poll!(pin!(listener.readable().into_future())).is_pending());
    });
}

#[test]
fn a_watch_notices_a_read_made_behind_its_back() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let reader = Fd::new(reader).unwrap();
    let mut pipe = reader.get_ref();
    run(async {
        for _ in 0..3 {
            let mut watch = pin!(reader.readable().into_future());
            assert!(poll!(&mut watch).is_pending());
            writer.write_all(b"x").unwrap();
            watch.await;
            pipe.read_exact(&mut [0]).unwrap();
        }
    });
}

#[test]
fn wait_all_remembers_each_socket() {
    run(async {
        let ((a, to_a), (b, to_b)) = (tcp_pair().await, tcp_pair().await);
        let mut all = pin!(wait_all([a.readable(), b.readable()]));
        assert!(poll!(&mut all).is_pending());
        to_b.write_all(b"x").await.unwrap();
        b.read(&mut [0]).await.unwrap();
        assert!(poll!(&mut all).is_pending());
        to_a.write_all(b"x").await.unwrap();
        all.await;
    });
}

#[test]
fn a_socket_wins_against_a_watch_that_is_always_ready() {
    for clock in [Clock::Real, Clock::Virtual] {
        for pause in [None, Some(ms(1))] {
            Executor::with_clock(clock).block_on(async {
                let ((near, far), event) = (UnixStream::pair().unwrap(), rondel::Event::new());
                event.set();
                assert_eq!(wait_any([near.readable(), event.wait()]).await, 1);
                far.write_all(b"x").await.unwrap();
                let mut tries = if pause.is_some() { 100 } else { 1_000_000 };
                while wait_any([near.readable(), event.wait()]).await == 1 {
                    tries -= 1;
                    assert!(tries > 0, "the socket is starved");
                    if let Some(pause) = pause {
                        rondel::sleep(pause).await;
                    }
                }
            });
        }
    }
}

#[test]
fn waiters_take_turns_in_order() {
    for by_watch in [false, true] {
        let executor = Executor::with_clock(Clock::Virtual);
        let (near, far) = UnixDatagram::pair().unwrap();
        let (near, served) = (Rc::new(near), Rc::new(RefCell::new(Vec::new())));
        for waiter in 0..3 {
            let (near, served) = (near.clone(), served.clone());
            executor.spawn(async move {
                loop {
                    if by_watch {
                        near.readable().await;
                        near.try_recv(&mut [0]).unwrap();
                    } else {
                        near.recv(&mut [0]).await.unwrap();
                    }
                    served.borrow_mut().push(waiter);
                }
            });
        }
        executor.tick();
        for _ in 0..6 {
            far.try_send(b"x").unwrap();
            let polls = executor.tick().polls;
            assert!(by_watch || polls == 1, "one datagram wakes one waiter");
        }
        assert_eq!(*served.borrow(), [0, 1, 2, 0, 1, 2]);
    }
}

#[test]
fn a_waiter_that_is_woken_and_never_polled_strands_nobody() {
    run(async {
        let (near, far) = UnixStream::pair().unwrap();
        let mut unused = [0];
        let mut first = pin!(near.read(&mut unused));
        assert!(poll!(&mut first).is_pending());
        far.write_all(b"x").await.unwrap();
        assert_eq!(near.read(&mut [0]).await.unwrap(), 1);
    });
}

#[test]
fn a_waiter_that_is_woken_and_cancelled_passes_its_turn_on() {
    let executor = Executor::builder()
        .clock(Clock::Virtual)
        .poll_budget(1)
        .build();
    let (near, far) = UnixStream::pair().unwrap();
    let near = Rc::new(near);
    let [first, second] =
        [near.clone(), near].map(|near| executor.spawn(async move { near.read(&mut [0]).await }));
    executor.tick();
    executor.tick();
    far.try_write(b"x").unwrap();
    executor.spawn(async move { first.cancel() });
    assert_eq!(executor.block_on(second).unwrap().unwrap(), 1);
}

#[test]
fn a_call_that_panics_passes_its_turn_on() {
    run(async {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let reader = Rc::new(Fd::new(reader).unwrap());
        let shared = reader.clone();
        let failed = spawn(async move { shared.read_with::<()>(|_| panic!("on purpose")).await });
        assert!(failed.await.unwrap_err().is_panic());
        writer.write_all(b"x").unwrap();
        assert_eq!(reader.read(&mut [0]).await.unwrap(), 1);
    });
}

#[test]
fn a_waker_that_panics_costs_no_other_socket_its_event() {
    struct Bomb;

    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {
            panic!("on purpose");
        }
    }

    let executor = Executor::new();
    let ((a, to_a), (b, to_b)) = (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
    let (bomb, mut watch) = (
        Waker::from(Arc::new(Bomb)),
        pin!(a.readable().into_future()),
    );
    assert!(
        executor
            .enter(|| watch.as_mut().poll(&mut Context::from_waker(&bomb)))
            .is_pending()
    );
    let reader = executor.spawn(async move { b.read(&mut [0]).await });
    executor.tick();
    to_a.try_write(b"x").unwrap();
    to_b.try_write(b"x").unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| executor.tick())).is_err());
    executor.tick();
    assert!(reader.is_finished());
}

#[test]
#[cfg(target_os = "linux")]
fn an_error_that_a_send_has_taken_leaves_nothing_to_read() {
    run(async {
        // A socket that is connected elsewhere keeps its port, and refuses others' datagrams.
        let (socket, deaf) = (
            UdpSocket::bind("127.0.0.1:0"),
            UdpSocket::bind("127.0.0.1:0"),
        );
        let (socket, deaf) = (socket.await.unwrap(), deaf.await.unwrap());
        deaf.connect(deaf.local_addr().unwrap()).await.unwrap();
        socket.connect(deaf.local_addr().unwrap()).await.unwrap();

        let mut watch = pin!(socket.readable().into_future());
        assert!(poll!(&mut watch).is_pending());
        socket.send(b"x").await.unwrap();
        rondel::idle().await;
        assert_eq!(
            socket.try_send(b"x").unwrap_err().kind(),
            ErrorKind::ConnectionRefused
        );
        assert!(poll!(&mut watch).is_pending());
    });
}

/// Takes datagrams, each time in another way. Every way but the last can be cut short.
async fn take_at_random(
    socket: Rc<UnixDatagram>,
    mut random: fastrand::Rng,
    taken: Rc<RefCell<Vec<u8>>>,
) {
    loop {
        let (mut byte, patience) = ([0], ms(random.u64(..3)));
        let got = match random.u8(..5) {
            0 => rondel::timeout(patience, socket.recv(&mut byte))
                .await
                .is_ok(),
            1 => {
                let ready = wait_any([socket.readable(), time::after(patience)]).await == 0;
                ready && socket.try_recv(&mut byte).unwrap() == 1
            }
            2 => {
                wait_all([socket.readable(), time::after(patience)]).await;
                socket.try_recv(&mut byte).is_ok()
            }
            3 => {
                let mut neglected = pin!(socket.readable().into_future());
                _ = poll!(&mut neglected);
                socket.recv(&mut byte).await.is_ok()
            }
            _ => socket.recv(&mut byte).await.is_ok(),
        };
        if got {
            taken.borrow_mut().push(byte[0]);
        }
    }
}

#[test]
fn any_mix_of_waiters_takes_each_datagram_once_and_strands_none() {
    for seed in 0..300 {
        let builder = Executor::builder().clock(Clock::Virtual).seed(seed);
        builder.shuffle(seed % 2 == 0).build().block_on(async {
            let (near, far) = UnixDatagram::pair().unwrap();
            let (near, taken) = (Rc::new(near), Rc::new(RefCell::new(Vec::new())));
            let mut random = fastrand::Rng::with_seed(seed);
            let taker = |random| {
                spawn(take_at_random(near.clone(), random, taken.clone())).cancel_on_drop()
            };
            let mut takers = Vec::from_iter((0..random.usize(1..5)).map(|_| taker(random.fork())));
            for number in 0..60 {
                far.send(&[number]).await.unwrap();
                match random.u8(..4) {
                    0 => rondel::yield_now().await,
                    1 => {
                        let index = random.usize(..takers.len());
                        takers[index] = taker(random.fork());
                    }
                    2 => {
                        rondel::sleep(ms(500)).await;
                        assert_eq!(*taken.borrow(), Vec::from_iter(0..=number), "seed {seed}");
                    }
                    _ => {}
                }
            }
        });
    }
}
