//! Sockets under a host's loop.

use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Waker};
use std::time::Duration;

use rondel::net::UnixStream;
use rondel::{Clock, Event, Executor, Next, sleep};
use rustix::event::{PollFd, PollFlags, poll};

use crate::support::{PATIENCE, ms};

fn turns_readable(descriptor: &OwnedFd, within: Duration) -> bool {
    let mut fds = [PollFd::new(descriptor, PollFlags::IN)];
    poll(&mut fds, Some(&within.try_into().unwrap())).unwrap() == 1
}

fn is_readable(descriptor: &OwnedFd) -> bool {
    turns_readable(descriptor, Duration::ZERO)
}

fn counting_wakes() -> (Executor, impl Fn() -> usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let shared = count.clone();
    let on_wake = move || _ = shared.fetch_add(1, Ordering::Relaxed);
    let executor = Executor::builder()
        .clock(Clock::Virtual)
        .on_wake(on_wake)
        .build();
    (executor, move || count.swap(0, Ordering::Relaxed))
}

#[test]
fn a_host_without_the_descriptor_is_asked_to_keep_looking() {
    let executor = Executor::with_clock(Clock::Virtual);
    let (near, far) = UnixStream::pair().unwrap();
    let reader = executor.spawn(async move { near.read(&mut [0]).await.map(|_| near) });
    assert_eq!(executor.tick().next, Next::After(ms(1)));
    far.try_write(b"x").unwrap();
    assert_eq!(executor.tick().next, Next::Idle);
    assert!(reader.is_finished());
}

#[test]
fn a_socket_wait_that_begins_outside_a_step_calls_the_host_once() {
    let (executor, wakes) = counting_wakes();
    let (near, _far) = UnixStream::pair().unwrap();
    {
        let mut watch = pin!(near.readable().into_future());
        for _ in 0..2 {
            let poll =
                executor.enter(|| watch.as_mut().poll(&mut Context::from_waker(Waker::noop())));
            assert!(poll.is_pending());
        }
        assert_eq!(wakes(), 1);
    }
    assert_eq!(executor.tick().next, Next::Idle);

    executor.block_on(async {
        rondel::spawn(async move { near.readable().await });
        rondel::yield_now().await;
    });
    assert_eq!(wakes(), 1);
}

#[test]
fn the_descriptor_is_readable_just_when_a_step_is_needed() {
    let (executor, wakes) = counting_wakes();
    let descriptor = executor.descriptor().unwrap();
    let step = |calls| {
        assert!(is_readable(&descriptor));
        assert_eq!(wakes(), calls);
        let next = executor.tick().next;
        assert!(!is_readable(&descriptor));
        next
    };
    assert_eq!(step(0), Next::Idle);

    let ((near, far), event) = (UnixStream::pair().unwrap(), Event::new());
    let (set, (sender, mut receiver)) = (event.clone(), rondel::thread::channel(1));
    let script = executor.spawn(async move {
        near.read(&mut [0]).await.unwrap();
        event.wait().await;
        receiver.recv().await;
        sleep(ms(7)).await;
    });
    assert_eq!(step(1), Next::Idle);
    far.try_write(b"x").unwrap();
    assert_eq!(step(0), Next::Idle);
    // Nobody reads this, and it must not keep the host spinning.
    far.try_write(b"x").unwrap();
    assert_eq!(step(0), Next::Idle);
    set.set();
    assert_eq!(step(1), Next::Idle);
    std::thread::spawn(move || sender.try_send(()))
        .join()
        .unwrap()
        .unwrap();
    assert_eq!(step(1), Next::After(ms(7)));
    executor.advance(ms(7));
    executor.tick();
    assert!(script.is_finished());
}

#[test]
fn block_on_does_not_eat_a_call_to_the_host() {
    let executor = Executor::new();
    let descriptor = executor.descriptor().unwrap();
    executor.tick();
    executor.spawn(async { sleep(PATIENCE).await });
    executor.block_on(async { sleep(ms(1)).await });
    assert!(is_readable(&descriptor));
}

#[test]
fn one_step_takes_in_every_event() {
    let executor = Executor::new();
    let descriptor = executor.descriptor().unwrap();
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    for _ in 0..600 {
        let near = UnixStream::from_std(near.try_clone().unwrap()).unwrap();
        executor.spawn(async move { near.readable().await });
    }
    executor.tick();
    drop(far);
    assert_eq!(executor.tick().polls, 600);
    assert!(!is_readable(&descriptor));
}

#[test]
fn a_host_that_waits_on_the_descriptor_misses_no_wake() {
    use std::io::{Read, Write};

    let executor = Executor::new();
    let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
    let (sender, mut receiver) = rondel::thread::channel(1);
    let near = UnixStream::from_std(near).unwrap();
    let echo = executor.spawn(async move {
        while let Some(byte) = receiver.recv().await {
            near.write_all(&[byte]).await.unwrap();
            near.read(&mut [0]).await.unwrap();
        }
    });
    let peer = std::thread::spawn(move || {
        for _ in 0..3000 {
            sender.blocking_send(1).unwrap();
            far.read_exact(&mut [0]).unwrap();
            far.write_all(b"x").unwrap();
        }
    });
    let (descriptor, mut next) = (executor.descriptor().unwrap(), Next::Idle);
    while !echo.is_finished() {
        assert!(next == Next::Now || turns_readable(&descriptor, PATIENCE));
        next = executor.tick().next;
    }
    peer.join().unwrap();
}
