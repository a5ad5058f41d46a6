//! The executor's promises hold with sockets open: no starving, true deadlock reports, clocks.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use futures_util::{AsyncReadExt, StreamExt, stream::FuturesUnordered};
use rondel::net::{Fd, UnixStream};
use rondel::{Clock, Event, Executor, idle, sleep, spawn, time, timeout, yield_now};

use crate::support::{PATIENCE, listener, ms, run};

const CLOCKS: [Clock; 2] = [Clock::Real, Clock::Virtual];

/// A stream that another thread writes one byte to, a little later.
fn late_byte() -> UnixStream {
    let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
    thread::spawn(move || {
        thread::sleep(ms(20));
        far.write_all(b"x")
    });
    UnixStream::from_std(near).unwrap()
}

#[test]
fn a_socket_that_nobody_waits_on_hides_no_deadlock() {
    for (clock, hosted) in [
        (Clock::Real, false),
        (Clock::Virtual, false),
        (Clock::Real, true),
    ] {
        let executor = Executor::with_clock(clock);
        let _descriptor = hosted.then(|| executor.descriptor().unwrap());
        let outcome = executor.try_block_on(async {
            let listener = listener().await;
            assert!(timeout(ms(1), listener.accept()).await.is_err());
            assert!(timeout(ms(1), listener.readable()).await.is_err());
            Event::new().wait().await;
        });
        assert!(outcome.unwrap_err().to_string().contains("an event"));
    }
}

#[test]
fn a_deadlock_is_reported_once_the_last_socket_wait_ends() {
    let outcome = Executor::new().try_block_on(async {
        let mut stream = late_byte();
        stream.read_exact(&mut [0]).await.unwrap();
        Event::new().wait().await;
    });
    assert!(outcome.is_err());
}

#[test]
fn an_awaited_socket_is_no_deadlock() {
    for clock in CLOCKS {
        let executor = Executor::with_clock(clock);
        assert_eq!(executor.block_on(late_byte().read(&mut [0])).unwrap(), 1);
        executor.block_on(late_byte().read_exact(&mut [0])).unwrap();
        executor.block_on(late_byte().readable());
        let reads = (0..3).map(|_| async { late_byte().read(&mut [0]).await.unwrap() });
        let reads = FuturesUnordered::from_iter(reads);
        assert_eq!(executor.block_on(reads.collect::<Vec<_>>()), [1; 3]);
    }
}

#[test]
fn a_dump_names_the_socket_and_where_it_was_made() {
    let executor = Executor::new();
    let ((near, _far), line) = (UnixStream::pair().unwrap(), line!());
    near.label("upstream");
    executor.spawn(async move { near.read(&mut [0]).await });
    executor.tick();
    let dump = executor.dump();
    let wait = &dump.tasks()[0].waits[0];
    assert_eq!(
        (wait.what, wait.label.as_deref()),
        ("a socket to be readable", Some("upstream"))
    );
    assert_eq!(
        wait.made_at.map(|site| (site.file(), site.line())),
        Some((file!(), line))
    );
}

#[test]
fn busy_coroutines_do_not_starve_a_socket() {
    for clock in CLOCKS {
        for style in ["yield", "idle", "sleep", "closed channel"] {
            let start = Instant::now();
            Executor::with_clock(clock).block_on(async {
                spawn(async move {
                    let (_, closed) = rondel::channel::unbounded::<()>();
                    loop {
                        assert!(start.elapsed() < PATIENCE, "{style} starves the socket");
                        match style {
                            "yield" => yield_now().await,
                            "idle" => idle().await,
                            "sleep" => sleep(Duration::from_nanos(1)).await,
                            _ => _ = closed.recv().await,
                        }
                    }
                });
                late_byte().read(&mut [0]).await.unwrap();
            });
        }
    }
}

#[test]
fn a_descriptor_that_is_always_ready_does_not_starve_timers() {
    run(async {
        let mut zeros = Fd::new(std::fs::File::open("/dev/zero").unwrap()).unwrap();
        let own = async { while zeros.read(&mut [1]).await.is_ok() {} };
        assert!(timeout(ms(5), own).await.is_err());
        let by_trait = async { while zeros.read_exact(&mut [1]).await.is_ok() {} };
        assert!(timeout(ms(5), by_trait).await.is_err());
        let by_watch = async {
            loop {
                zeros.readable().await;
            }
        };
        assert!(timeout(ms(5), by_watch).await.is_err());
    });
}

#[test]
fn a_step_returns_while_two_sockets_play_ping_pong() {
    let executor = Executor::builder()
        .clock(Clock::Virtual)
        .poll_budget(50)
        .build();
    let (left, right) = UnixStream::pair().unwrap();
    let hits = Rc::new(Cell::new(0));
    left.try_write(b"x").unwrap();
    for end in [left, right] {
        let hits = hits.clone();
        executor.spawn(async move {
            while end.read(&mut [0]).await.is_ok() && end.write(b"x").await.is_ok() {
                hits.set(hits.get() + 1);
            }
        });
    }
    let sleeper = executor.spawn(async { sleep(ms(50)).await });
    for _ in 0..100 {
        assert!(executor.tick().polls <= 50);
        executor.advance(ms(1));
    }
    assert!(hits.get() >= 100 && sleeper.is_finished());
}

#[test]
fn a_virtual_clock_takes_in_what_has_arrived_before_it_jumps() {
    Executor::with_clock(Clock::Virtual).block_on(async {
        let ((near, far), start) = (UnixStream::pair().unwrap(), time::now());
        let writer = spawn(async move { far.write(b"x").await.map(|_| far) });
        timeout(ms(500), near.read(&mut [0]))
            .await
            .unwrap()
            .unwrap();
        assert_eq!(time::now(), start);
        assert!(timeout(ms(500), near.read(&mut [0])).await.is_err());
        assert_eq!(time::now() - start, ms(500));
        drop(writer);
    });
}

#[test]
fn sleeps_are_fine_grained_and_never_early() {
    for with_socket in [false, true] {
        run(async {
            let (near, _far) = UnixStream::pair().unwrap();
            if with_socket {
                spawn(async move { near.readable().await });
            }
            // A wait that is rounded up to a millisecond could not end this soon even once.
            let (nap, mut best) = (Duration::from_micros(100), Duration::MAX);
            while best >= Duration::from_micros(900) {
                let start = Instant::now();
                sleep(nap).await;
                best = best.min(start.elapsed());
            }
            assert!(best >= nap);
            let start = Instant::now();
            sleep(Duration::from_micros(2500)).await;
            assert!(start.elapsed() >= Duration::from_micros(2500));
        });
    }
}

#[test]
fn the_longest_sleep_leaves_a_socket_working() {
    rondel::block_on(async {
        for far_off in [Duration::MAX, Duration::from_secs(1 << 33)] {
            timeout(far_off, late_byte().read(&mut [0]))
                .await
                .unwrap()
                .unwrap();
        }
    });
}

#[test]
fn other_threads_wake_an_executor_that_waits_on_a_socket() {
    run(async {
        let (near, _far) = UnixStream::pair().unwrap();
        spawn(async move { near.readable().await });
        for number in 0..2000 {
            assert_eq!(
                rondel::thread::unblock(move || number).await.unwrap(),
                number
            );
        }
    });
}

#[test]
fn a_socket_outlives_its_executor() {
    let (near, far) = UnixStream::pair().unwrap();
    for _ in 0..3 {
        let (count, _) =
            run(async { rondel::join!(async { near.read(&mut [0]).await }, far.write(b"x")) });
        assert_eq!(count.unwrap(), 1);
    }
}

#[test]
fn two_executors_share_a_socket() {
    let (world, menu) = (Executor::new(), Executor::new());
    let (near, far) = UnixStream::pair().unwrap();
    let filled = crate::support::fill(|bytes| near.try_write(bytes));
    let (reader, writer) = near.into_split();
    let read = world.spawn(async move { reader.read(&mut [0]).await });
    let write = menu.spawn(async move { writer.write(b"x").await });
    world.tick();
    menu.tick();

    far.try_write(b"x").unwrap();
    world.tick();
    assert!(read.is_finished() && !write.is_finished());
    far.try_read(&mut vec![0; filled]).unwrap();
    menu.tick();
    assert!(write.is_finished());
}

#[test]
#[should_panic(expected = "Executor::enter")]
fn a_wait_with_no_executor_says_what_to_do() {
    let (near, _far) = UnixStream::pair().unwrap();
    futures_executor::block_on(near.read(&mut [0])).unwrap();
}
