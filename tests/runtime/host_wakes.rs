//! `Next` and `on_wake` tell the host when to step, once each time.

use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;
use std::thread;

use rondel::{Executor, JoinError, Next, channel, next_frame, sleep, spawn, yield_now};

use crate::support::{Counter, Log, builder, catch, hold, ms, own_waker, poll_with, secs, spin};

fn hosted_with(builder: rondel::Builder) -> (Executor, Arc<Counter>) {
    let calls = Counter::new();
    let counted = calls.clone();
    (builder.on_wake(move || counted.add()).build(), calls)
}

fn hosted() -> (Executor, Arc<Counter>) {
    hosted_with(builder())
}

#[test]
fn next_says_when_to_step_again() {
    let (executor, _) = hosted();
    let idle = executor.tick();
    assert_eq!(
        (idle.polls, idle.next, idle.wants_frame),
        (0, Next::Idle, false)
    );
    let (soon, _late) = (executor.spawn(sleep(ms(30))), executor.spawn(sleep(ms(70))));
    assert_eq!(executor.tick().next, Next::After(ms(30)));
    executor.advance(ms(10));
    assert_eq!(executor.tick().next, Next::After(ms(20)));
    soon.cancel();
    let framed = executor.spawn(next_frame());
    let tick = executor.tick();
    assert_eq!((tick.next, tick.wants_frame), (Next::After(ms(60)), true));
    framed.cancel();
    assert!(!executor.tick().wants_frame);
}

#[test]
fn a_host_that_obeys_next_meets_every_deadline_of_a_crowd() {
    let (executor, calls) = hosted();
    for number in 0..3000u64 {
        executor.spawn(async move {
            let deadline = rondel::time::now() + secs(100) + ms(number * 7919 % 1000);
            rondel::time::sleep_until(deadline).await;
            assert_eq!(rondel::time::now(), deadline);
        });
    }
    let mut steps = 0;
    while let Next::After(wait) = executor.tick().next {
        executor.advance(wait);
        steps += 1;
    }
    assert_eq!((executor.live_tasks(), calls.take()), (0, 1));
    assert!(steps < 1100, "{steps} steps");
}

#[test]
fn a_new_executor_counts_as_idle() {
    let (executor, calls) = hosted();
    assert_eq!(calls.take(), 0);
    executor.spawn(async {});
    executor.spawn(async {});
    assert_eq!(calls.take(), 1);
}

#[test]
fn the_host_is_called_once_each_time_that_it_must_act() {
    let (executor, calls) = hosted();
    let ((tx, rx), wakers) = (channel::unbounded(), Log::new());
    let slot = wakers.clone();
    executor.spawn(async move {
        slot.push(own_waker().await);
        while let Some(()) = rx.recv().await {
            spawn(yield_now());
        }
    });
    executor.tick();
    let (waker, remote) = (wakers.take().remove(0), executor.remote());
    let causes: [&dyn Fn(); 6] = [
        &|| drop(executor.spawn(async { drop(spawn(async {})) })),
        &|| tx.try_send(()).unwrap(),
        &|| waker.wake_by_ref(),
        &|| {
            thread::scope(|scope| drop(scope.spawn(|| (0..1000).for_each(|_| waker.wake_by_ref()))))
        },
        &|| remote.spawn(|| async {}).unwrap(),
        &|| Executor::new().block_on(tx.send(())).unwrap(),
    ];
    assert_eq!(calls.take(), 1);
    for expected in [Next::Idle, Next::After(secs(9))] {
        for (first, second) in causes
            .iter()
            .flat_map(|first| causes.iter().map(move |second| (first, second)))
        {
            first();
            assert_eq!(calls.take(), 1);
            second();
            assert_eq!((executor.tick().next, calls.take()), (expected, 0));
        }
        executor.spawn(sleep(secs(9)));
        executor.tick();
        calls.take();
    }
}

#[test]
fn the_host_is_not_called_for_what_needs_no_step() {
    let (executor, calls) = hosted_with(builder().poll_budget(5));
    let (tx, _rx) = channel::unbounded();
    let (mut finished, parked) = (executor.spawn(own_waker()), executor.spawn(hold(())));
    executor.tick();
    calls.take();
    tx.try_send(1).unwrap();
    finished.try_take().unwrap().unwrap().wake();
    parked.cancel();
    executor.dump();
    assert_eq!(calls.take(), 0);
    executor.spawn(spin());
    assert_eq!((executor.tick().next, calls.take()), (Next::Now, 1));
    executor.spawn(async {});
    drop(executor);
    assert_eq!(calls.take(), 0);
}

#[test]
fn a_timer_that_the_host_arms_calls_it_only_if_it_is_sooner() {
    let (executor, calls) = hosted();
    executor.spawn(sleep(secs(5)));
    executor.tick();
    calls.take();
    for (seconds, expected) in [(9, 0), (2, 1)] {
        assert!(
            executor
                .enter(|| poll_with(pin!(sleep(secs(seconds))), Waker::noop()))
                .is_pending()
        );
        assert_eq!(calls.take(), expected);
    }
}

#[test]
fn a_step_that_unwinds_calls_the_host() {
    let (executor, calls) = hosted();
    executor.spawn(async { panic!("lost") });
    let left = executor.spawn(async {});
    calls.take();
    assert!(catch(|| executor.tick()).is_err());
    assert_eq!(calls.take(), 1);
    executor.tick();
    assert!(left.is_finished());
}

#[test]
fn a_failure_between_steps_calls_the_host() {
    let (executor, calls) = hosted_with(builder().on_unhandled(drop));
    executor
        .spawner()
        .report(JoinError::from_message("between steps"));
    assert_eq!(calls.take(), 1);
}

#[test]
fn block_on_tells_the_host_of_what_it_leaves_behind() {
    let (executor, calls) = hosted();
    executor.block_on(yield_now());
    assert_eq!(calls.take(), 0);
    executor.block_on(async { drop(spawn(async {})) });
    assert_eq!(calls.take(), 1);
    executor.tick();
    executor.block_on(async {
        spawn(sleep(secs(1)));
        yield_now().await;
    });
    assert_eq!(calls.take(), 1);
}

#[test]
fn a_value_held_up_by_a_wait_outside_the_executor_calls_the_host() {
    let (executor, calls) = hosted();
    let (tx, rx) = channel::unbounded();
    let other = rx.clone();
    let mut neglected = pin!(other.recv());
    assert!(poll_with(neglected.as_mut(), Waker::noop()).is_pending());
    let waiter = executor.spawn(async move { rx.recv().await });
    assert_eq!((executor.tick().next, calls.take()), (Next::Idle, 1));
    tx.try_send(1).unwrap();
    assert_eq!(calls.take(), 1);
    executor.tick();
    assert!(waiter.is_finished());
}

#[test]
fn a_value_held_up_in_another_executor_is_passed_on_and_calls_the_host() {
    let ((executor, calls), (other, _)) = (hosted(), hosted());
    let (tx, rx) = channel::unbounded();
    let first = rx.clone();
    other.spawn(async move { crate::support::neglect(first.recv()).await });
    other.tick();
    let waiter = executor.spawn(async move { rx.recv().await });
    executor.tick();
    calls.take();
    tx.try_send(1).unwrap();
    other.tick();
    assert_eq!(calls.take(), 1);
    executor.tick();
    assert!(waiter.is_finished());
}

#[test]
fn a_hook_that_panics_loses_no_coroutine() {
    let executor = builder().on_wake(|| panic!("hook")).build();
    let log = Log::new();
    assert!(catch(|| executor.spawn(log.on_poll(()))).is_err());
    executor.tick();
    assert_eq!(log.take(), [()]);
}

#[test]
fn a_hook_may_step_the_executor_at_once() {
    thread_local!(static EXECUTOR: Executor = builder().on_wake(|| _ = EXECUTOR.with(Executor::tick)).build());
    let (tx, rx) = channel::bounded(1);
    let mut sum = EXECUTOR.with(|executor| {
        executor.spawn(async move { rx.recv().await.unwrap() + rx.recv().await.unwrap() })
    });
    tx.try_send(1).unwrap();
    tx.try_send(2).unwrap();
    assert_eq!(sum.try_take().unwrap().unwrap(), 3);
}

#[test]
fn a_host_that_sleeps_until_called_misses_no_wake_from_a_thread() {
    let (call, called) = std::sync::mpsc::channel();
    let executor = builder().on_wake(move || _ = call.send(())).build();
    let (tx, rx) = async_channel::bounded(1);
    let mut sum = executor.spawn(futures_util::StreamExt::fold(rx, 0, async |sum, value| {
        sum + value
    }));
    let feeder =
        thread::spawn(move || (1..=2000).for_each(|value| tx.send_blocking(value).unwrap()));
    while !sum.is_finished() {
        called.recv().unwrap();
        while executor.tick().next == Next::Now {}
    }
    feeder.join().unwrap();
    assert_eq!(sum.try_take().unwrap().unwrap(), 2_001_000);
}
