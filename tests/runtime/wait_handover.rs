//! Every kind of wait is served in order, and a waiter that goes away strands nobody.

use std::sync::Arc;
use std::task::Waker;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rondel::{Event, Next, select};

use crate::scenes::{Serves, for_every_wait};
use crate::support::{Counter, Log, neglect, poll_once, poll_with, spin};

#[test]
fn waiters_are_served_in_order_of_arrival() {
    for_every_wait(|scene| {
        let log = Log::new();
        for number in 0..5 {
            scene.executor.spawn(log.after(scene.wait(), number));
        }
        scene.executor.tick();
        assert_eq!(log.take(), []);
        if scene.serves == Serves::One {
            for number in 0..5 {
                scene.serve();
                assert_eq!(log.take(), [number]);
            }
        } else {
            scene.serve();
            assert_eq!(log.take(), [0, 1, 2, 3, 4]);
        }
    });
}

#[test]
fn a_newcomer_does_not_take_what_a_woken_waiter_was_given() {
    for_every_wait(|scene| {
        let log = Log::new();
        scene.executor.spawn(log.after(scene.wait(), "waiter"));
        scene.executor.tick();
        scene.executor.spawn(log.after(scene.wait(), "newcomer"));
        scene.serve();
        let served = log.take();
        assert!(served.contains(&"waiter"));
        assert!(scene.serves != Serves::One || served.len() == 1);
    });
}

#[test]
fn waiters_cost_no_polls() {
    for_every_wait(|scene| {
        for _ in 0..20 {
            scene.executor.spawn(scene.wait());
        }
        scene.executor.tick();
        let expected = if scene.serves == Serves::AllByPolling {
            20
        } else {
            0
        };
        for _ in 0..10 {
            assert_eq!(scene.executor.tick().polls, expected);
        }
    });
}

#[test]
fn a_needless_poll_keeps_the_place_in_the_queue() {
    for_every_wait(|scene| {
        let (log, nudge) = (Log::new(), Event::new());
        let (mut first, nudged) = (scene.wait(), nudge.clone());
        let restless = async move {
            select! { biased; () = &mut first => unreachable!(), () = nudged.wait() => first.await }
        };
        scene.executor.spawn(log.after(restless, 1));
        scene.executor.spawn(log.after(scene.wait(), 2));
        scene.executor.tick();
        nudge.set();
        scene.executor.tick();
        scene.serve();
        assert_eq!(log.take()[0], 1);
    });
}

#[test]
fn a_waiter_cancelled_before_its_turn_is_skipped() {
    for cancelled in 0..3 {
        for_every_wait(|scene| {
            let log = Log::new();
            let handles =
                [0, 1, 2].map(|number| scene.executor.spawn(log.after(scene.wait(), number)));
            scene.executor.tick();
            handles[cancelled].cancel();
            scene.serve();
            scene.serve();
            assert_eq!(
                log.take(),
                Vec::from_iter((0..3).filter(|&number| number != cancelled))
            );
        });
    }
}

#[test]
fn a_waiter_cancelled_after_its_wake_passes_it_on() {
    for_every_wait(|scene| {
        let log = Log::new();
        let first = scene.executor.spawn(log.after(scene.wait(), 1));
        scene.executor.spawn(log.after(scene.wait(), 2));
        scene.executor.tick();
        (scene.fire)();
        first.cancel();
        scene.executor.frame();
        assert_eq!(log.take(), [2]);
    });
}

#[test]
fn a_woken_waiter_that_takes_another_arm_passes_it_on() {
    for_every_wait(|scene| {
        let (log, other) = (Log::new(), Event::new());
        let (wait, arm) = (scene.wait(), other.clone());
        let chooser = async move {
            select! { biased; () = arm.wait() => {} () = wait => unreachable!() }
        };
        scene.executor.spawn(log.after(chooser, 1));
        scene.executor.spawn(log.after(scene.wait(), 2));
        scene.executor.tick();
        (scene.fire)();
        other.set();
        scene.executor.frame();
        assert_eq!(log.take(), [1, 2]);
    });
}

#[test]
fn waits_that_nobody_polls_strand_no_earlier_arrival() {
    for_every_wait(|scene| {
        let log = Log::new();
        for _ in 0..3 {
            scene.executor.spawn(neglect(scene.wait()));
        }
        scene.executor.spawn(log.after(scene.wait(), ()));
        scene.executor.tick();
        scene.serve();
        assert_eq!(log.take(), [()]);
    });
}

#[test]
fn a_wait_that_nobody_polls_strands_no_later_arrival() {
    for_every_wait(|scene| {
        scene.executor.spawn(neglect(scene.wait()));
        scene.executor.tick();
        scene.serve();
        let late = scene.executor.spawn(scene.wait());
        scene.executor.tick();
        if scene.serves != Serves::One {
            scene.serve();
        }
        assert!(late.is_finished());
    });
}

#[test]
fn a_kept_wait_does_not_block_the_next_of_its_own_coroutine() {
    for_every_wait(|scene| {
        let (mut first, second) = (scene.wait(), scene.wait());
        let both = scene.executor.spawn(async move {
            assert!(poll_once(first.as_mut()).await.is_pending());
            second.await;
            first.await;
        });
        scene.executor.tick();
        scene.serve();
        assert_eq!(both.is_finished(), scene.serves != Serves::One);
        scene.serve();
        assert!(matches!(both.now_or_never(), Some(Ok(()))));
    });
}

#[test]
fn a_busy_executor_passes_on_what_nobody_claims() {
    for_every_wait(|scene| {
        let log = Log::new();
        scene.executor.spawn(neglect(scene.wait()));
        scene.executor.spawn(log.after(scene.wait(), ()));
        scene.executor.tick();
        let spinner = scene.executor.spawn(spin());
        let (task, seen) = (spinner.task(), log.clone());
        let mut watcher = scene.executor.spawn(async move {
            let mut rounds = 0;
            while seen.take().is_empty() && rounds < 1000 {
                rondel::yield_now().await;
                rounds += 1;
            }
            task.cancel();
            rounds
        });
        scene.serve();
        assert!(watcher.try_take().unwrap().unwrap() < 1000);
    });
}

#[test]
fn a_wait_that_the_host_neglects_strands_no_coroutine() {
    for_every_wait(|scene| {
        let mut first = scene.wait();
        assert!(
            scene
                .executor
                .enter(|| poll_with(first.as_mut(), Waker::noop()))
                .is_pending()
        );
        let second = scene.executor.spawn(scene.wait());
        scene.executor.tick();
        (scene.fire)();
        assert_ne!(scene.executor.frame().next, Next::Now);
        assert!(second.is_finished());
    });
}

#[test]
fn the_latest_waker_is_the_one_woken() {
    for_every_wait(|scene| {
        let (old, new, mut wait) = (Counter::new(), Counter::new(), scene.wait());
        let mut poll = |counter: &Arc<Counter>| {
            scene
                .executor
                .enter(|| poll_with(wait.as_mut(), &counter.clone().into()))
        };
        assert!(poll(&old).is_pending());
        assert!(poll(&new).is_pending());
        scene.serve();
        assert!(new.take() > 0);
        assert!(poll(&new).is_ready());
        drop(wait);
        assert_eq!(Arc::strong_count(&old), 1);
    });
}

#[test]
fn a_begun_wait_can_move_to_another_coroutine() {
    for_every_wait(|scene| {
        let (log, mut wait) = (Log::new(), scene.wait());
        let record = log.clone();
        scene.executor.spawn(async move {
            assert!(poll_once(wait.as_mut()).await.is_pending());
            rondel::spawn(record.after(wait, ()));
        });
        scene.executor.tick();
        scene.serve();
        assert_eq!(log.take(), [()]);
    });
}

#[test]
fn waits_work_inside_futures_unordered_and_shared() {
    for_every_wait(|scene| {
        let set: FuturesUnordered<_> = (0..3).map(|_| scene.wait()).collect();
        let shared = scene.wait().shared();
        let mut count = scene.executor.spawn(set.count());
        let sharers = [shared.clone(), shared].map(|shared| scene.executor.spawn(shared));
        scene.executor.tick();
        (0..4).for_each(|_| scene.serve());
        assert_eq!(count.try_take().unwrap().unwrap(), 3);
        assert!(sharers.iter().all(|sharer| sharer.is_finished()));
    });
}

#[test]
fn every_wait_shows_in_a_dump() {
    for_every_wait(|scene| {
        let id = scene.executor.spawn(scene.wait()).id();
        scene.executor.tick();
        let dump = scene.executor.dump();
        let task = dump.tasks().iter().find(|task| task.id == id).unwrap();
        assert!(!task.waits.is_empty(), "{dump}");
    });
}
