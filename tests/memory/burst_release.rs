//! Memory comes back after a burst, and what survives the burst still works.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use rondel::{
    Clock, Event, Executor, Group, JoinHandle, Next, channel, lend, sleep, spawn, task, with,
    yield_now,
};

use crate::heap::Meter;

const MILLION: u64 = 1_000_000;
const SECOND: Duration = Duration::from_secs(1);

fn executor() -> Executor {
    Executor::with_clock(Clock::Virtual)
}

fn light_traffic(executor: &Executor) {
    for _ in 0..200 {
        executor.block_on(async { spawn(sleep(SECOND)).await.unwrap() });
    }
}

#[test]
fn after_a_million_coroutines() {
    let (meter, executor) = (Meter::start(), executor());
    (0..MILLION).for_each(|_| drop(executor.spawn(async {})));
    executor.tick();
    light_traffic(&executor);
    meter.assert_below_a_tenth_of_peak();
}

#[test]
fn after_a_million_timers() {
    let (meter, executor) = (Meter::start(), executor());
    (0..MILLION).for_each(|number| {
        drop(executor.spawn(sleep(Duration::from_micros(1 + number * 7919 % MILLION))))
    });
    executor.tick();
    executor.advance(SECOND);
    executor.tick();
    assert_eq!(executor.live_tasks(), 0);
    light_traffic(&executor);
    meter.assert_below_a_tenth_of_peak();
}

#[test]
fn after_a_million_messages_and_after_later_bursts() {
    for (tx, rx) in [channel::unbounded(), channel::bounded(usize::MAX)] {
        let meter = Meter::start();
        for (burst, batch) in [
            (MILLION, 1000),
            (MILLION / 10, 1),
            (MILLION / 10, usize::MAX),
        ] {
            let peak = Meter::start();
            (0..burst).for_each(|value| tx.try_send(value).unwrap());
            executor().block_on(async {
                let mut values = Vec::new();
                while !rx.is_empty() {
                    rx.recv_many(&mut values, batch).await;
                    values.clear();
                }
                for value in 0..200 {
                    tx.send(value).await.unwrap();
                    assert_eq!(rx.recv().await, Some(value));
                }
            });
            assert!(
                meter.live() < peak.peak() / 10,
                "{} of {}",
                meter.live(),
                peak.peak()
            );
        }
    }
}

#[test]
fn after_a_burst_in_a_group_that_lives_on() {
    for cancel_inside_with in [false, true] {
        let (meter, executor) = (Meter::start(), executor());
        let group = executor.enter(Group::new);
        group.spawn(pending::<()>());
        (0..200_000).for_each(|_| drop(group.spawn(yield_now())));
        if cancel_inside_with {
            lend(&mut (), || with(|(): &mut ()| group.cancel_all()));
        }
        while executor.tick().next == Next::Now {}
        light_traffic(&executor);
        meter.assert_below_a_tenth_of_peak();
    }
}

#[test]
fn steady_churn_does_not_grow_the_heap() {
    let executor = executor();
    let group = executor.enter(Group::new);
    let (parked, event) = (group.spawn(pending::<()>()), Event::new());
    let churn = |laps| {
        executor.block_on(async {
            for _ in 0..laps {
                group.spawn(async {}).await.unwrap();
                group.spawn(sleep(SECOND)).cancel();
                rondel::wait_any([parked.exited(), event.wait(), rondel::time::after(SECOND)])
                    .await;
            }
        })
    };
    churn(1000);
    let meter = Meter::start();
    churn(20_000);
    assert!(meter.peak() < 4096, "{} bytes", meter.peak());
}

#[test]
fn wakes_from_a_thread_do_not_pile_up_in_an_executor_that_is_not_run() {
    let executor = executor();
    let (tx, rx) = std::sync::mpsc::channel();
    for tx in [tx.clone(), tx] {
        executor.spawn(poll_fn(move |cx| {
            _ = tx.send(cx.waker().clone());
            Poll::<()>::Pending
        }));
    }
    executor.tick();
    let wakers: Vec<_> = rx.try_iter().collect();
    let waking = thread::spawn(move || {
        let meter = Meter::start();
        wakers
            .iter()
            .cycle()
            .take(200_000)
            .for_each(Waker::wake_by_ref);
        meter.peak()
    });
    assert!(waking.join().unwrap() < 100_000);
    assert_eq!(executor.tick().polls, 2);
}

#[test]
fn a_dropped_executor_leaves_nothing_behind_whatever_its_coroutines_hold() {
    let live_and_drop = || {
        let (executor, event) = (executor(), Event::new());
        for _ in 0..3000 {
            let (spawner, remote, event) = (executor.spawner(), executor.remote(), event.clone());
            executor.spawn_named("named".to_owned(), async move {
                let (group, waker) = (
                    Group::new(),
                    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await,
                );
                let child = group.spawn(pending::<()>());
                let _cycle = (spawner, remote, task::current(), waker);
                _ = rondel::join!(sleep(SECOND), event.wait(), child.exited(), child);
            });
        }
        executor.tick();
    };
    // The first run pays for what libraries set up once in a process.
    live_and_drop();
    let meter = Meter::start();
    live_and_drop();
    assert_eq!(meter.live(), 0);
}

/// A coroutine that lives through bursts, with each kind of reference to it taken beforehand.
struct Survivor {
    handle: JoinHandle<()>,
    id: rondel::TaskId,
    waker: Waker,
    polls: Rc<Cell<usize>>,
    event: Event,
    watcher: JoinHandle<()>,
}

impl Survivor {
    fn new(executor: &Executor) -> Survivor {
        let (polls, event, waker) = (
            Rc::new(Cell::new(0)),
            Event::new(),
            Rc::new(RefCell::new(None)),
        );
        let (counted, awaited, slot) = (polls.clone(), event.clone(), waker.clone());
        let handle = executor.spawn(async move {
            let count = poll_fn(|cx| {
                counted.set(counted.get() + 1);
                slot.borrow_mut().get_or_insert_with(|| cx.waker().clone());
                Poll::Pending
            });
            rondel::select! { biased; () = count => {} () = awaited.wait() => {} () = sleep(SECOND * 1000) => {} }
        });
        let watcher = executor.spawn(handle.exited());
        executor.tick();
        Survivor {
            id: handle.id(),
            handle,
            waker: waker.take().unwrap(),
            polls,
            event,
            watcher,
        }
    }
}

#[test]
fn survivors_of_bursts_are_still_reached_by_wakers_ids_and_watches() {
    let (meter, executor) = (Meter::start(), executor());
    let mut survivors = Vec::new();
    for size in [100_000, 20_000, 60_000] {
        let end = Event::new();
        for number in 1..=size {
            let end = end.clone();
            executor.spawn(async move { end.wait().await });
            if number % 2500 == 0 {
                survivors.push(Survivor::new(&executor));
            }
        }
        end.set();
        executor.tick();
        light_traffic(&executor);
        meter.assert_below_a_tenth_of_peak();
    }
    assert!(
        executor
            .dump()
            .tasks()
            .iter()
            .all(|task| !task.waits.is_empty())
    );
    // Each is reached in one way only, since a poll renews the links that it made before the bursts.
    for (number, survivor) in survivors.iter().enumerate() {
        assert_eq!(
            (survivor.handle.id(), survivor.polls.take()),
            (survivor.id, 1)
        );
        let waker = &survivor.waker;
        let (polled, ended) = match number % 5 {
            0 => {
                waker.wake_by_ref();
                (1, false)
            }
            1 => {
                thread::scope(|scope| drop(scope.spawn(|| waker.wake_by_ref())));
                (1, false)
            }
            2 => {
                survivor.event.set();
                (1, true)
            }
            3 => {
                executor.cancel(survivor.id);
                (0, true)
            }
            _ => (0, false),
        };
        assert_eq!(executor.tick().polls, polled + usize::from(ended));
        assert_eq!(
            (survivor.polls.take(), survivor.watcher.is_finished()),
            (polled, ended)
        );
    }
    executor.advance(SECOND * 1000);
    executor.tick();
    assert_eq!(executor.live_tasks(), 0);
}
