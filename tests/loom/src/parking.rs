//! `block_on` sleeps through no wake, and reports a deadlock exactly when nobody can wake it.

use std::sync::mpsc;
use std::time::Duration;

use loom::{model, thread};

use crate::executor::{Executor, Waker};

/// Two threads wake a coroutine each, at any moment around the parks.
fn both_wakes_arrive(mut executor: Executor, timeout: Option<Duration>) {
    executor.lend(1, Waker::wake);
    executor.lend(2, Waker::wake);
    assert!(executor.block_on(2, timeout));
    executor.woken.sort();
    assert_eq!(executor.woken, [1, 2]);
}

#[test]
fn wakes_end_a_park_on_the_bell() {
    model(|| both_wakes_arrive(Executor::new(None), None));
}

#[test]
fn wakes_end_a_park_before_its_timeout() {
    model(|| both_wakes_arrive(Executor::new(None), Some(Duration::MAX)));
}

#[test]
fn wakes_end_a_park_in_the_driver() {
    model(|| {
        let mut executor = Executor::new(None);
        executor.add_driver();
        both_wakes_arrive(executor, None);
    });
}

#[test]
fn dropping_the_last_waker_ends_in_a_deadlock_report() {
    model(|| {
        let mut executor = Executor::new(None);
        executor.lend(1, Waker::discard);
        executor.lend(2, Waker::discard);
        assert!(!executor.block_on(1, None));
    });
}

#[test]
fn no_deadlock_is_reported_while_one_waker_is_left() {
    model(|| {
        let mut executor = Executor::new(None);
        executor.lend(1, Waker::discard);
        executor.lend(2, Waker::wake);
        assert!(executor.block_on(1, None));
    });
}

#[test]
fn a_wake_just_before_the_last_drop_is_not_a_deadlock() {
    model(|| {
        let mut executor = Executor::new(None);
        executor.lend(1, |waker| {
            waker.wake_by_ref();
            waker.discard();
        });
        assert!(executor.block_on(1, None));
        assert!(!executor.block_on(2, None));
    });
}

#[test]
fn a_clone_outlives_its_original() {
    model(|| {
        let mut executor = Executor::new(None);
        executor.lend(1, |waker| {
            let clone = waker.duplicate();
            waker.discard();
            clone.wake();
        });
        assert!(executor.block_on(1, None));
    });
}

/// As when a poll shows its waker to a scoped thread.
#[test]
fn a_waker_that_was_only_ever_cloned_elsewhere_counts() {
    model(|| {
        let mut executor = Executor::new(None);
        let clone = executor.share(1, |waker| waker.duplicate()).join().unwrap();
        thread::spawn(move || clone.wake());
        assert!(executor.block_on(1, None));
    });
}

#[test]
fn an_expected_wake_is_waited_for() {
    model(|| {
        let mut executor = Executor::new(None);
        executor.outlook.expecting = true;
        executor.share(1, |waker| waker.wake_by_ref());
        assert!(executor.block_on(1, None));
    });
}

#[test]
fn a_remotes_job_runs_before_its_drop_ends_in_a_deadlock_report() {
    model(|| {
        let mut executor = Executor::new(None);
        let (inbox, tenant) = (executor.inbox.clone(), executor.inbox.tenant());
        let (tx, ran) = mpsc::channel();
        inbox.add_remotes(tenant, 1);
        thread::spawn(move || {
            let job = Box::new(move || tx.send(()).unwrap());
            assert!(inbox.post_job(tenant, job).is_ok());
            inbox.add_remotes(tenant, -1);
        });
        assert!(!executor.block_on(1, None));
        assert_eq!(ran.try_iter().count(), 1);
    });
}
