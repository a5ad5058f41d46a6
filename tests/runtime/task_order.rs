//! Coroutines run in the order in which they were spawned or woken.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use rondel::{Event, channel, idle, next_frame, sleep, spawn, wait_until, yield_now};

use crate::support::{Log, elapsed, executor, ms, poll_once, run, secs, spin};

#[test]
fn spawns_run_in_order_and_never_inline() {
    let (executor, log) = (executor(), Log::new());
    let inner = log.clone();
    executor.spawn(async move {
        spawn(inner.on_poll("child"));
        inner.push("parent");
    });
    executor.spawn_named("named", log.on_poll("named"));
    executor.spawner().spawn(log.on_poll("spawner"));
    executor.enter(|| spawn(log.on_poll("entered")));
    assert!(log.take().is_empty());
    assert_eq!(executor.live_tasks(), 4);
    assert_eq!(executor.tick().polls, 5);
    assert_eq!(
        log.take(),
        ["parent", "named", "spawner", "entered", "child"]
    );
    assert_eq!(executor.live_tasks(), 0);
}

#[test]
fn a_yield_goes_to_the_back() {
    let (executor, log) = (executor(), Log::new());
    for name in ['a', 'b', 'c'] {
        let log = log.clone();
        executor.spawn(async move {
            for _ in 0..3 {
                log.push(name);
                yield_now().await;
            }
        });
    }
    executor.tick();
    assert_eq!(String::from_iter(log.take()), "abcabcabc");
}

#[test]
fn a_woken_coroutine_has_no_fast_lane() {
    let (executor, log) = (executor(), Log::new());
    let (tx, rx) = channel::oneshot();
    executor.spawn(log.after(rx, "woken"));
    executor.spawn(async { tx.send(()) });
    executor.spawn(log.on_poll("queued"));
    executor.tick();
    assert_eq!(log.take(), ["queued", "woken"]);
}

#[test]
fn waking_a_queued_coroutine_changes_nothing() {
    let (executor, log, wakers) = (executor(), Log::new(), Log::new());
    for number in 0..3 {
        let (log, wakers) = (log.clone(), wakers.clone());
        executor.spawn(poll_fn(move |cx| {
            log.push(number);
            wakers.push(cx.waker().clone());
            Poll::<()>::Pending
        }));
    }
    executor.tick();
    let wakers = wakers.take();
    for number in [2, 0, 2, 1, 0, 2] {
        wakers[number].wake_by_ref();
    }
    assert_eq!(executor.tick().polls, 3);
    assert_eq!(log.take(), [0, 1, 2, 2, 0, 1]);
}

#[test]
fn the_future_of_block_on_queues_like_any_other() {
    let (executor, log) = (executor(), Log::new());
    executor.spawn(log.on_poll("earlier"));
    executor.block_on(async {
        log.push("root");
        spawn(log.on_poll("child"));
        yield_now().await;
        log.push("root again");
        spawn(log.on_poll("left"));
    });
    assert_eq!(log.take(), ["earlier", "root", "child", "root again"]);
    executor.tick();
    assert_eq!(log.take(), ["left"]);
}

#[test]
fn a_frame_queues_timers_then_frame_waiters_then_conditions() {
    let (executor, log, flag) = (executor(), Log::new(), Rc::new(Cell::new(false)));
    let seen = flag.clone();
    executor.spawn(log.after(wait_until(move || seen.get()), "condition"));
    executor.spawn(log.after(next_frame(), "frame"));
    executor.spawn(log.after(sleep(ms(5)), "timer"));
    executor.tick();
    executor.spawn(log.on_poll("already queued"));
    flag.set(true);
    executor.advance(ms(5));
    executor.frame();
    assert_eq!(
        log.take(),
        ["already queued", "timer", "frame", "condition"]
    );
}

#[test]
fn a_thousand_waiters_on_one_event_cost_nothing_and_wake_in_order() {
    let (executor, log, event) = (executor(), Log::new(), Event::new());
    for number in 0..1000 {
        let event = event.clone();
        executor.spawn(log.after(async move { event.wait().await }, number));
    }
    executor.frame();
    assert_eq!((0..100).map(|_| executor.frame().polls).sum::<usize>(), 0);
    event.set();
    assert_eq!(executor.frame().polls, 1000);
    assert_eq!(log.take(), Vec::from_iter(0..1000));
}

#[test]
fn idle_waits_for_all_else_but_not_for_the_clock() {
    let log = Log::new();
    run(async {
        spawn(log.after(sleep(secs(1)), "sleeper"));
        spawn(log.after(idle(), "first idler"));
        let worker = async {
            for _ in 0..200 {
                yield_now().await;
            }
        };
        spawn(log.after(worker, "worker"));
        yield_now().await;
        idle().await;
        assert_eq!(log.take(), ["worker", "first idler"]);
        assert_eq!(elapsed(), secs(0));
    });
}

#[test]
fn idle_ends_after_256_rounds_of_a_busy_queue() {
    for spinners in [0, 1, 7, 300] {
        let rounds = Rc::new(Cell::new(0));
        let counted = rounds.clone();
        run(async {
            (0..spinners).for_each(|_| drop(spawn(spin())));
            spawn(async move {
                loop {
                    counted.set(counted.get() + 1);
                    yield_now().await;
                }
            });
            idle().await;
        });
        assert!(
            (255..=258).contains(&rounds.get()),
            "{} rounds",
            rounds.get()
        );
    }
}

#[test]
fn an_idle_wait_that_is_dropped_or_neglected_strands_no_other() {
    let (executor, log) = (executor(), Log::new());
    executor.spawn(async { poll_once(std::pin::pin!(idle())).await });
    executor.spawn(crate::support::neglect(idle()));
    executor.spawn(log.after(idle(), ()));
    executor.tick();
    assert_eq!(log.take(), [()]);
}
