//! Waits that are leaked, or outlive what they wait on, while they are linked.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::task::Waker;
use std::time::Duration;

use rondel::sync::{Mutex, Semaphore};
use rondel::{Event, channel, idle, next_frame, sleep, wait_all, wait_any, wait_until};

use crate::support::{Boxed, executor, hold, poll, waiting};

/// Polls a wait once and leaks it. It stays reachable, so that leak checkers report only real leaks.
#[track_caller]
fn forget(wait: impl IntoFuture) {
    static LEAKED: std::sync::Mutex<Vec<usize>> = std::sync::Mutex::new(Vec::new());
    let wait = ManuallyDrop::new(waiting(wait, Waker::noop()));
    let address = std::ptr::from_ref(&**wait).addr();
    LEAKED.lock().unwrap().push(address);
}

#[test]
fn sources_can_be_fired_dumped_and_dropped_under_forgotten_waits() {
    for fire in [false, true] {
        let executor = executor();
        let text = String::from("borrowed");
        let (tx, rx) = channel::bounded(1);
        let (event, semaphore, mutex) = (Event::new(), Semaphore::new(0), Mutex::new(()));
        let guard = mutex.try_lock().unwrap();
        forget(rx.recv());
        forget(rx.readable());
        tx.try_send(text.as_str()).unwrap();
        forget(tx.send(&text));
        forget(tx.reserve());
        forget(tx.closed());
        forget(semaphore.acquire_many(2));
        forget(mutex.lock());
        forget(wait_any([event.wait(), tx.writable()]));
        forget(wait_all([event.wait(), rx.readable()]));
        if fire {
            event.set();
            semaphore.add_permits(2);
            drop(guard);
            tx.close();
        } else {
            drop(guard);
        }
        drop((tx, rx, event, semaphore, mutex));
        drop(text);
        assert_eq!(executor.tick().polls, 0);
        executor.spawn(hold(()));
        assert_eq!(executor.dump().tasks().len(), 1);
    }
}

#[test]
fn a_forgotten_receive_strands_nobody() {
    let executor = executor();
    let (tx, rx) = channel::unbounded();
    forget(rx.recv());
    let received = executor.block_on(async { rondel::join!(rx.recv(), tx.send(7)).0 });
    assert_eq!(received, Some(7));
}

#[test]
fn an_executor_can_be_stepped_and_dropped_under_forgotten_waits() {
    for step in [false, true] {
        let executor = executor();
        let handle = executor.spawn(hold(()));
        executor.enter(|| {
            forget(sleep(Duration::from_secs(1)));
            forget(sleep(Duration::MAX));
            forget(next_frame());
            forget(idle());
            forget(wait_until(|| false));
            forget(handle.exited());
        });
        if step {
            executor.advance(Duration::from_secs(2));
            assert!(!executor.frame().wants_frame);
        }
        drop(executor);
        assert!(handle.is_finished());
    }
}

#[test]
fn a_wait_outlives_its_executor_and_ends_in_the_next() {
    let first = executor();
    let waits: Vec<Boxed> = first.enter(|| {
        let waker = Waker::noop();
        vec![
            waiting(sleep(Duration::from_secs(1)), waker),
            waiting(idle(), waker),
            waiting(rondel::spawn(hold(())).exited(), waker),
        ]
    });
    drop(first);
    let second = executor();
    waits.into_iter().for_each(|wait| second.block_on(wait));
    assert_eq!(second.now().as_nanos(), 1_000_000_000);
}

#[test]
fn a_linked_wait_moves_between_live_executors() {
    let (first, second) = (executor(), executor());
    let frame = RefCell::new(first.enter(|| waiting(next_frame(), Waker::noop())));
    let poll_in = |executor: &rondel::Executor| {
        executor.enter(|| poll(&mut *frame.borrow_mut(), Waker::noop()))
    };
    assert!(poll_in(&second).is_pending());
    assert!(!first.frame().wants_frame);
    assert!(poll_in(&second).is_pending());
    second.frame();
    assert!(poll_in(&first).is_ready());
}

#[cfg(feature = "futures")]
#[test]
fn an_interval_stream_can_be_reset_outside_its_executor() {
    use futures_util::StreamExt;

    let (executor, second) = (executor(), Duration::from_secs(1));
    let mut interval = executor.enter(|| rondel::time::interval(second));
    let first = executor.enter(|| poll(&mut interval.next(), Waker::noop()));
    assert!(first.is_pending());
    interval.reset();
    executor.advance(second);
    executor.tick();
    let tick = executor.block_on(interval.next()).unwrap();
    assert_eq!(tick.as_nanos(), 2_000_000_000);
}
