//! Hosts that step only when told to, and that call back in when they are told.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::Waker;

use rondel::sync::Semaphore;
use rondel::{Executor, Next, channel};

use crate::support::{Count, explode, hold, hosted, on_drop, unwinds, waiting};

#[test]
fn the_host_is_told_when_its_send_is_granted_to_a_wait_that_nobody_polls() {
    let (executor, calls) = hosted();
    let (tx, rx) = channel::unbounded();
    let _abandoned = waiting(rx.recv(), Waker::noop());
    let behind = rx.clone();
    let mut handle = executor.spawn(async move { behind.recv().await });
    assert_eq!(executor.tick().next, Next::Idle);
    calls();
    tx.try_send(7).unwrap();
    assert_eq!(calls(), 1);
    executor.tick();
    assert_eq!(handle.try_take().unwrap().unwrap(), Some(7));
}

#[test]
fn the_host_is_told_when_a_permit_is_granted_to_the_wait_of_a_dead_coroutine() {
    let (executor, calls) = hosted();
    let semaphore = Semaphore::new(0);
    let (first, second) = (semaphore.clone(), semaphore.clone());
    let _keeps_the_wait = executor.spawn(async move {
        let mut wait = Box::pin(async move { first.acquire().await });
        std::future::poll_fn(|cx| std::task::Poll::Ready(wait.as_mut().poll(cx).is_pending()))
            .await;
        Some(wait)
    });
    let handle = executor.spawn(async move { second.acquire().await });
    assert_eq!(executor.tick().next, Next::Idle);
    calls();
    semaphore.add_permits(1);
    assert_eq!(calls(), 1);
    executor.tick();
    assert!(handle.is_finished());
}

thread_local! {
    static HOSTED: RefCell<Option<Rc<Executor>>> = const { RefCell::new(None) };
}

fn host(on_wake: fn()) -> rondel::Spawner {
    let executor = Executor::builder().on_wake(on_wake).build();
    let spawner = executor.spawner();
    HOSTED.set(Some(Rc::new(executor)));
    spawner
}

#[test]
fn on_wake_can_step_at_once() {
    let spawner = host(|| _ = HOSTED.with_borrow(Clone::clone).unwrap().tick());
    let (tx, rx) = channel::bounded(1);
    let mut sum = spawner.spawn(async move {
        let mut sum = 0;
        while let Some(value) = rx.recv().await {
            sum += value;
        }
        sum
    });
    (1..=4).for_each(|value| tx.try_send(value).unwrap());
    drop(tx);
    assert_eq!(sum.try_take().unwrap().unwrap(), 10);
}

#[test]
fn on_wake_can_drop_the_executor() {
    let (spawner, dropped) = (host(|| drop(HOSTED.take())), Count::default());
    let handle = spawner.spawn(hold(on_drop(dropped.adder())));
    assert!(handle.is_finished() && spawner.is_closed());
    assert_eq!(dropped.get(), 1);
}

#[test]
fn a_panic_in_on_wake_does_not_lose_the_coroutine() {
    let executor = Executor::builder().on_wake(explode).build();
    let ran = Count::default();
    let add = ran.adder();
    assert!(unwinds(|| drop(executor.spawn(async move { add() }))));
    executor.tick();
    assert_eq!(ran.get(), 1);
}
