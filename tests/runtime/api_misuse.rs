//! Misuse panics at the caller's line, with a message that says what to do.

use std::time::Duration;

use rondel::sync::Semaphore;
use rondel::{Executor, Group, Remote, channel, lend, lend_ref, select, task, time, with};

use crate::support::{catch, executor, hold, panic_message, run, secs};

/// The call must be on the line where the macro begins.
macro_rules! refused {
    ($call:expr, $advice:literal) => {{
        let caught = catch(|| _ = $call).expect_err("it should panic");
        assert!(caught.message.contains($advice), "{caught:?}");
        assert_eq!(
            (&*caught.file, caught.line),
            (file!(), line!()),
            "{caught:?}"
        );
    }};
}

#[test]
fn what_needs_an_executor_names_enter() {
    refused!(rondel::spawn(async {}), "Executor::enter");
    refused!(rondel::spawn_named("a", async {}), "Executor::enter");
    refused!(Group::new(), "Executor::enter");
    refused!(task::spawner(), "Executor::enter");
    refused!(Remote::current(), "Executor::enter");
    refused!(rondel::random_u64(), "Executor::enter");
    refused!(time::now(), "Executor::enter");
    refused!(task::current(), "inside a coroutine");
}

#[test]
fn an_executor_is_no_longer_current_once_enter_returns_or_unwinds() {
    let executor = executor();
    executor.enter(|| ());
    assert!(catch(|| executor.enter(|| panic!("inside"))).is_err());
    assert!(task::try_spawner().is_none());
}

#[test]
fn a_timer_polled_with_no_executor_says_so() {
    let message = panic_message(|| futures_executor::block_on(rondel::sleep(secs(1))));
    assert!(message.contains("Executor::enter"), "{message}");
}

#[test]
fn impossible_arguments_are_refused() {
    refused!(channel::bounded::<u8>(0), "use 1");
    refused!(time::interval(Duration::ZERO), "above zero");
    refused!(Executor::builder().poll_budget(0), "use 1");
    refused!(rondel::wait_any([]), "at least one");
    refused!(Semaphore::new(1).add_permits(usize::MAX), "at most");
    refused!(Executor::new().advance(secs(1)), "Clock::Virtual");
}

#[test]
fn a_nested_block_on_says_to_await() {
    let executor = executor();
    executor.block_on(async {
        refused!(executor.block_on(async {}), ".await");
        refused!(executor.try_block_on(async {}), ".await");
        refused!(rondel::block_on(async {}), ".await");
        assert_eq!(executor.tick().polls, 0);
    });
}

#[test]
fn a_block_on_that_cannot_end_panics_at_its_call() {
    refused!(rondel::block_on(hold(())), "deadlock");
    refused!(executor().block_on(hold(())), "deadlock");
    let cancelled = async {
        task::current().cancel();
        hold(()).await
    };
    refused!(executor().block_on(cancelled), "cancelled");
}

#[test]
fn with_names_the_type_and_the_cause() {
    let reach = |_: &mut u32| ();
    refused!(with(reach), "u32");
    refused!(with(reach), "rondel::lend");
    lend_ref(&1u32, || refused!(with(reach), "with_ref"));
    lend(&mut 1u32, || {
        with(|_: &mut u32| refused!(with(reach), "already borrowed"));
    });
}

#[test]
fn a_task_local_outside_its_scope_says_so() {
    rondel::task_local!(static KEY: u8);
    refused!(KEY.get(), "scope");
    KEY.sync_scope(1, || {
        KEY.with(|_| refused!(KEY.sync_scope(2, || ()), "inside `with`"));
    });
}

#[test]
fn a_latest_value_cannot_be_reached_inside_its_own_change() {
    let (tx, rx) = channel::latest(0);
    rx.with(|_| refused!(tx.send(1), "inside its own"));
    tx.modify(|_| refused!(rx.get(), "inside its own"));
    tx.modify(|_| refused!(tx.get(), "inside its own"));
}

#[test]
fn a_select_with_every_arm_disabled_asks_for_else() {
    let disabled = async || select! { Some(()) = async { None } => {} };
    let (caught, line) = (catch(|| run(disabled())).unwrap_err(), line!() - 1);
    assert!(caught.message.contains("`else`"), "{caught:?}");
    assert_eq!((&*caught.file, caught.line), (file!(), line));
}

#[test]
fn a_join_handle_gives_no_second_result() {
    let message = panic_message(|| {
        run(async {
            let mut handle = rondel::spawn(async {});
            (&mut handle).await.unwrap();
            handle.await
        })
    });
    assert!(
        message.contains("after it had given its result"),
        "{message}"
    );
}
