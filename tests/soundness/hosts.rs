//! Hosts that step only when told to, and that call back in when they are told.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use rondel::sync::Semaphore;
use rondel::{Executor, Next, channel};

use crate::support::{
    Boxed, Count, boxed, executor, explode, hold, hosted, on_drop, poll, unwinds, waiting,
};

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
fn the_host_is_told_when_block_on_ends_before_it_has_passed_a_grant_on() {
    let (executor, calls) = hosted();
    let (tx, rx) = channel::unbounded();
    let _abandoned = waiting(rx.recv(), Waker::noop());
    let behind = rx.clone();
    let mut handle = executor.spawn(async move { behind.recv().await });
    assert_eq!(executor.tick().next, Next::Idle);
    calls();
    executor.block_on(tx.send(7)).unwrap();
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
        poll_fn(|cx| Poll::Ready(wait.as_mut().poll(cx).is_pending())).await;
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

/// Leaves `wait` linked, as the wait of a coroutine of `executor` that has ended.
fn leave_behind<'a>(executor: &Executor, wait: impl IntoFuture + 'a) -> Boxed<'a> {
    let mut wait = boxed(wait);
    assert!(executor.block_on(poll_fn(|cx| Poll::Ready(
        poll(&mut wait, cx.waker()).is_pending()
    ))));
    wait
}

#[test]
fn waits_left_by_an_executor_that_is_gone_do_not_keep_the_host_from_being_told() {
    let (live, calls) = hosted();
    let (tx, rx) = channel::unbounded();
    let _left = [(); 2].map(|()| leave_behind(&executor(), rx.recv()));
    let behind = rx.clone();
    let handle = live.spawn(async move { behind.recv().await });
    assert_eq!(live.tick().next, Next::Idle);
    calls();
    tx.try_send(7).unwrap();
    assert_eq!(calls(), 1);
    live.tick();
    assert!(handle.is_finished());
}

#[test]
fn an_executor_that_is_dropped_instead_of_stepped_still_passes_a_grant_on() {
    let ((live, calls), doomed) = (hosted(), executor());
    let (tx, rx) = channel::unbounded();
    let _abandoned = waiting(rx.recv(), Waker::noop());
    let [_, handle] = [&doomed, &live].map(|executor| {
        let rx = rx.clone();
        let handle = executor.spawn(async move { rx.recv().await });
        assert_eq!(executor.tick().next, Next::Idle);
        handle
    });
    calls();
    tx.try_send(7).unwrap();
    drop(doomed);
    assert_eq!(calls(), 1);
    live.tick();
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
