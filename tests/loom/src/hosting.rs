//! A host that was told to wait is called when a step is needed, and only once.

use std::sync::{Arc, OnceLock};

use loom::model;

use crate::executor::{Executor, Ping, Waker};
use crate::inbox::Inbox;

fn hosted() -> (Executor, Ping) {
    let host = Ping::default();
    (Executor::new(Some(host.hook())), host)
}

/// Steps until two other threads' wakes have come, and sleeps on `host` whenever it is told to.
fn run_event_loop(mut executor: Executor, host: &Ping) {
    executor.lend(1, Waker::wake);
    executor.lend(2, Waker::wake);
    loop {
        let idle = executor.step();
        if executor.woken.len() == 2 {
            return;
        } else if idle {
            host.wait();
        }
    }
}

#[test]
fn an_event_loop_sleeps_through_no_wake() {
    model(|| {
        let (executor, host) = hosted();
        run_event_loop(executor, &host);
    });
}

#[test]
fn a_host_that_waits_on_the_drivers_descriptor_sleeps_through_no_wake() {
    model(|| {
        let mut executor = Executor::new(None);
        let descriptor = executor.add_driver();
        assert!(executor.step());
        run_event_loop(executor, &descriptor);
    });
}

#[test]
fn a_host_with_no_hook_gets_the_wake_in_a_later_step() {
    model(|| {
        let mut executor = Executor::new(None);
        let waker = executor.lend(1, Waker::wake);
        executor.step();
        waker.join().unwrap();
        assert!(executor.step());
        assert_eq!(executor.woken, [1]);
    });
}

#[test]
fn wakes_from_the_host_and_two_threads_make_one_call() {
    model(|| {
        let (mut executor, host) = hosted();
        let wakers = [1, 2].map(|word| executor.lend(word, Waker::wake));
        executor.wake_locally();
        for waker in wakers {
            waker.join().unwrap();
        }
        assert_eq!(host.total(), 1);
    });
}

#[test]
fn a_wake_during_a_step_is_read_or_asks_for_a_step_or_calls_the_host() {
    model(|| {
        let (mut executor, host) = hosted();
        // This uses up the new executor's call, so any other is for the step below.
        executor.wake_locally();
        let waker = executor.lend(1, Waker::wake);
        let idle = executor.step();
        waker.join().unwrap();
        let outcomes = executor.woken.len() + usize::from(!idle) + (host.total() - 1);
        assert_eq!(outcomes, 1);
    });
}

#[test]
fn a_wake_around_a_block_on_is_read_or_calls_the_host() {
    model(|| {
        let (mut executor, host) = hosted();
        let waker = executor.lend(1, Waker::wake);
        executor.block_on(0, None);
        waker.join().unwrap();
        assert!(executor.woken == [1] || host.total() == 1);
        assert!(host.total() <= 1);
    });
}

#[test]
fn a_hosted_executor_can_park() {
    model(|| {
        let (mut executor, _) = hosted();
        executor.lend(1, Waker::wake);
        assert!(executor.block_on(1, None));
    });
}

#[test]
fn on_wake_may_itself_wake() {
    model(|| {
        let inbox = Arc::new(OnceLock::<std::sync::Weak<Inbox>>::new());
        let in_hook = inbox.clone();
        let mut executor = Executor::new(Some(Arc::new(move || {
            in_hook
                .get()
                .unwrap()
                .upgrade()
                .unwrap()
                .post_wake(Some(2), 0);
        })));
        inbox.set(Arc::downgrade(&executor.inbox)).unwrap();
        let waker = executor.lend(1, Waker::wake);
        executor.wake_locally();
        waker.join().unwrap();
        executor.step();
        executor.woken.sort();
        assert_eq!(executor.woken, [1, 2]);
    });
}
