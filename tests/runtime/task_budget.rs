//! A loop over operations that are always ready yields by itself.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rondel::sync::{Mutex, Semaphore};
use rondel::{
    Event, Group, Next, channel, join, select, sleep, spawn, task, time, timeout, wait_all,
    wait_any, wait_until,
};

use crate::support::{Boxed, builder, executor, ms, run, spin};

/// Long enough that a loop which never yields is caught, and does not hang the test.
const LAPS: usize = 100_000;

macro_rules! loops {
    ($($name:literal: $state:pat = $make:expr => $operation:expr;)*) => {
        [$(($name, Box::pin(async {
            let $state = $make;
            for _ in 0..LAPS {
                let _ = $operation.await;
            }
        }) as Boxed<'static>)),*]
    };
}

fn set_event() -> Event {
    let event = Event::new();
    event.set();
    event
}

fn ready_loops() -> impl Iterator<Item = (&'static str, Boxed<'static>)> {
    loops! {
        "recv": rx = channel::bounded::<u8>(1).1 => rx.recv();
        "recv_many": rx = channel::bounded::<u8>(1).1 => rx.recv_many(&mut Vec::new(), 4);
        "readable": rx = channel::bounded::<u8>(1).1 => rx.readable();
        "send": (tx, _rx) = channel::unbounded() => tx.send(());
        "send_timeout": (tx, _rx) = channel::unbounded() => tx.send_timeout((), ms(1));
        "reserve": (tx, _rx) = channel::bounded::<u8>(1) => tx.reserve();
        "oneshot": () = () => { let (_, rx) = channel::oneshot::<u8>(); rx };
        "latest": mut rx = channel::latest(0).1 => rx.changed();
        "event": event = set_event() => event.wait();
        "acquire": semaphore = Semaphore::new(1) => semaphore.acquire();
        "lock": mutex = Mutex::new(()) => mutex.lock();
        "sleep": () = () => sleep(Duration::ZERO);
        "timeout": () = () => timeout(ms(1), async {});
        "emptied": group = Group::new() => group.emptied();
        "wait_any": event = set_event() => wait_any([event.wait()]);
        "wait_all": () = () => wait_all([]);
        "wait_until": () = () => wait_until(|| true);
        "select": () = () => async { select! { () = async {} => {} } };
        "cooperate": () = () => task::cooperate();
        "join handle": () = () => { let handle = spawn(async {}); handle.cancel(); handle };
    }
    .into_iter()
}

#[test]
fn a_ready_loop_lets_others_run_and_its_timeout_fire() {
    for (name, busy) in ready_loops() {
        let executor = builder().poll_budget(4).build();
        let mut limited = executor.spawn(timeout(ms(10), busy));
        let other = executor.spawn(async {});
        assert_eq!(executor.tick().next, Next::Now, "{name}");
        assert!(other.is_finished() && !limited.is_finished(), "{name}");
        executor.advance(ms(10));
        while executor.tick().next == Next::Now {}
        assert!(limited.try_take().unwrap().unwrap().is_err(), "{name}");
    }
}

#[test]
fn a_ready_loop_starves_no_sibling_in_its_own_coroutine() {
    type Pair = fn(Boxed<'static>, Boxed<'static>) -> Boxed<'static>;
    let pairs: [Pair; 3] = [
        |busy, other| Box::pin(async { _ = join!(busy, other) }),
        |busy, other| {
            Box::pin(async {
                select! { () = busy => {} () = other => {} }
            })
        },
        |busy, other| Box::pin(FuturesUnordered::from_iter([busy, other]).collect()),
    ];
    for (way, pair) in pairs.into_iter().enumerate() {
        for (name, busy) in ready_loops() {
            let (executor, done) = (builder().poll_budget(20).build(), Rc::new(Cell::new(false)));
            let flag = done.clone();
            executor.spawn(pair(
                busy,
                Box::pin(async move {
                    sleep(ms(10)).await;
                    flag.set(true);
                }),
            ));
            executor.tick();
            executor.advance(ms(10));
            executor.tick();
            assert!(done.get(), "{name} in combinator {way}");
        }
    }
}

#[test]
fn a_real_timeout_ends_an_endless_loop() {
    rondel::block_on(async {
        spawn(spin());
        let (rx, start) = (channel::bounded::<u8>(1).1, time::now());
        assert!(
            timeout(ms(10), async { while rx.recv().await.is_none() {} })
                .await
                .is_err()
        );
        assert!(time::now() - start >= ms(10));
    });
}

#[test]
fn a_forced_yield_never_changes_which_arm_wins() {
    run(async {
        let event = set_event();
        for operations in 0..300 {
            rondel::yield_now().await;
            for _ in 0..operations {
                event.wait().await;
            }
            let two_operations = async {
                event.wait().await;
                event.wait().await;
            };
            select! { biased; () = two_operations => {} () = async {} => panic!("after {operations}") }
            select! { biased; () = event.wait() => {} () = async {} => panic!("after {operations}") }
        }
    });
}

#[test]
fn a_forced_yield_does_not_turn_a_ready_value_into_a_timeout() {
    run(async {
        let event = set_event();
        for operations in 0..300 {
            rondel::yield_now().await;
            for _ in 0..operations {
                event.wait().await;
            }
            assert_eq!(
                timeout(Duration::ZERO, event.wait()).await,
                Ok(()),
                "after {operations}"
            );
            assert_eq!(
                timeout(Duration::ZERO, timeout(ms(1), event.wait())).await,
                Ok(Ok(())),
                "after {operations}"
            );
        }
    });
}

#[test]
fn a_forced_yield_never_hangs_another_crates_block_on() {
    let nested = || {
        futures_executor::block_on(async {
            let event = set_event();
            for _ in 0..2000 {
                event.wait().await;
                select! { () = event.wait() => {} () = async { event.wait().await; event.wait().await } => {} }
                join!(event.wait(), event.wait());
            }
            "done"
        })
    };
    assert_eq!(nested(), "done");
    assert_eq!(executor().enter(nested), "done");
    assert_eq!(run(async { nested() }), "done");
}
