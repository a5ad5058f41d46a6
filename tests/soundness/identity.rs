//! Wakers and ids that outlive their coroutine, its slot or its executor.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use rondel::{Event, Executor, JoinHandle, task};

use crate::support::{executor, hold};

fn stale_waker(executor: &Executor) -> Waker {
    executor.block_on(poll_fn(|cx| Poll::Ready(cx.waker().clone())))
}

/// More spawns into one slot than a waker has generations for.
#[test]
fn an_id_never_comes_round_again() {
    let executor = executor();
    let (old, waker) = executor.block_on(poll_fn(|cx| {
        Poll::Ready((task::current(), cx.waker().clone()))
    }));
    for _ in 0..70_000 {
        let handle = executor.spawn(hold(()));
        old.cancel();
        waker.wake_by_ref();
        assert!(old.is_finished() && !handle.is_finished());
        handle.cancel();
    }
    assert_eq!(executor.tick().polls, 0);
}

#[test]
fn an_id_does_not_reach_a_later_executor() {
    let old = executor().spawn(hold(())).task();
    let executor = executor();
    let handle = executor.spawn(hold(()));
    old.cancel();
    executor.cancel(old.id());
    assert!(!handle.is_finished());
}

#[test]
fn a_waker_does_not_reach_a_later_executor() {
    let waker = stale_waker(&executor());
    let executor = executor();
    executor.spawn(hold(()));
    executor.tick();
    waker.wake();
    assert_eq!(executor.tick().polls, 0);
}

/// The table moves the survivors of a burst, here also the coroutine that is being polled.
#[test]
fn waits_wakers_and_ids_follow_a_coroutine_that_the_table_moves() {
    let (executor, event) = (executor(), Event::new());
    let crowd: Rc<RefCell<Vec<JoinHandle<()>>>> = Rc::default();
    let spawn_crowd = || {
        let handles = (0..5_000).map(|_| executor.spawn(hold(())).cancel_on_drop());
        crowd.borrow_mut().extend(handles);
    };
    let mut survivors = Vec::new();
    for _ in 0..3 {
        spawn_crowd();
        let (event, dying) = (event.clone(), Rc::clone(&crowd));
        let mut polled = false;
        let waiter = executor.spawn(async move {
            poll_fn(|cx| {
                if std::mem::replace(&mut polled, true) {
                    return Poll::Ready(());
                }
                let waker = cx.waker().clone();
                drop(dying.take());
                waker.wake();
                Poll::Pending
            })
            .await;
            event.wait().await;
        });
        survivors.push((waiter, executor.spawn(hold(())).task()));
        executor.tick();
    }
    spawn_crowd();
    event.set();
    survivors.iter().for_each(|(_, task)| task.cancel());
    executor.tick();
    assert!(survivors.iter().all(|(waiter, _)| waiter.is_finished()));
    assert_eq!(executor.live_tasks(), 5_000);
}
