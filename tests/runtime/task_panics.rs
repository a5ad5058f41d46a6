//! A panic ends only its coroutine, and somebody always sees it.

use std::future::poll_fn;
use std::task::Poll;

use rondel::{Executor, JoinError, Next, spawn, task, yield_now};

use crate::support::{Log, builder, executor, hold, on_drop, panic_message, run};

async fn fail(message: &'static str) {
    panic!("{message}");
}

/// An executor that records the message of each unhandled failure.
fn recording() -> (Executor, Log<String>) {
    let log = Log::new();
    let record = log.clone();
    let handler = move |error: JoinError| record.push(error.message().unwrap().to_owned());
    (builder().on_unhandled(handler).build(), log)
}

#[test]
fn a_panic_reaches_the_handle_with_name_place_and_payload() {
    run(async {
        let (handle, line) = (rondel::spawn_named("baker", fail("no flour")), line!());
        let id = handle.id();
        let error = handle.await.unwrap_err();
        assert!(error.is_panic() && !error.is_cancelled());
        assert_eq!((error.id(), error.message()), (Some(id), Some("no flour")));
        let text = error.to_string();
        assert!(
            text.contains("baker") && text.contains(&format!("{}:{line}", file!())),
            "{text}"
        );
        let error = spawn(async { std::panic::panic_any(7u8) })
            .await
            .unwrap_err();
        assert_eq!(error.into_panic().downcast_ref(), Some(&7u8));
    });
}

#[test]
fn a_panic_in_a_destructor_reaches_the_handle() {
    let executor = executor();
    let bomb = || on_drop(|| panic!("in drop"));
    let cancelled = executor.spawn(hold(bomb()));
    let held = bomb();
    let finished = executor.spawn(poll_fn(move |_| {
        let _held = &held;
        Poll::Ready(())
    }));
    let shut_down = executor.spawn(hold(bomb()));
    executor.tick();
    cancelled.cancel();
    drop(executor);
    for mut handle in [cancelled, finished, shut_down] {
        assert_eq!(
            handle.try_take().unwrap().unwrap_err().message(),
            Some("in drop")
        );
    }
}

#[test]
fn panics_in_both_the_poll_and_the_destructor_are_both_seen() {
    let (executor, unhandled) = recording();
    let bomb = on_drop(|| panic!("in drop"));
    let mut handle = executor.spawn(poll_fn(move |_| -> Poll<()> {
        let _held = &bomb;
        panic!("in poll")
    }));
    executor.tick();
    assert_eq!(
        handle.try_take().unwrap().unwrap_err().message(),
        Some("in poll")
    );
    assert_eq!(unhandled.take(), ["in drop"]);
}

#[test]
fn a_panic_in_the_destructor_of_an_unwanted_output_is_reported() {
    let (executor, unhandled) = recording();
    executor.spawn(async { on_drop(|| panic!("output")) });
    executor.tick();
    assert_eq!(
        (unhandled.take(), executor.live_tasks()),
        (vec!["output".to_owned()], 0)
    );
}

#[test]
fn a_detached_panic_reaches_the_driver_and_the_others_go_on() {
    let drivers: [fn(&Executor); 3] = [
        |executor| _ = executor.tick(),
        |executor| _ = executor.frame(),
        |executor| executor.block_on(rondel::idle()),
    ];
    for drive in drivers {
        let (executor, log) = (executor(), Log::new());
        executor.spawn(log.after(yield_now(), 1));
        executor.spawn(fail("lost"));
        executor.spawn(log.after(yield_now(), 3));
        assert_eq!(panic_message(|| drive(&executor)), "lost");
        drive(&executor);
        assert_eq!((log.take(), executor.live_tasks()), (vec![1, 3], 0));
    }
}

#[test]
fn a_handle_dropped_unread_hands_its_panic_to_the_next_step() {
    let executor = executor();
    let handles = ["first", "second"].map(|message| executor.spawn(fail(message)));
    executor.tick();
    drop(handles);
    assert_eq!(panic_message(|| executor.tick()), "first");
    assert_eq!(panic_message(|| executor.block_on(async {})), "second");
    assert_eq!(executor.tick().next, Next::Idle);
}

#[test]
fn a_handle_dropped_as_block_on_ends_still_reports() {
    let message = panic_message(|| {
        run(async {
            let _unread = spawn(fail("late"));
            yield_now().await;
        })
    });
    assert_eq!(message, "late");
}

#[test]
fn a_failure_still_unseen_resumes_out_of_the_drop() {
    let (executor, log) = (executor(), Log::new());
    executor.spawn(hold(on_drop(|| panic!("at shutdown"))));
    executor.spawn(hold(log.on_drop(())));
    assert_eq!(panic_message(|| drop(executor)), "at shutdown");
    assert_eq!(log.take(), [()]);
}

#[test]
fn an_unread_handle_held_by_a_coroutine_reports_at_shutdown() {
    let (executor, unhandled) = recording();
    executor.spawn(hold(executor.spawn(fail("held"))));
    executor.tick();
    drop(executor);
    assert_eq!(unhandled.take(), ["held"]);
}

#[test]
fn a_panic_of_the_root_resumes_and_leaves_the_executor_usable() {
    let (executor, unhandled) = recording();
    let survivor = executor.spawn(async { yield_now().await });
    assert_eq!(panic_message(|| executor.block_on(fail("root"))), "root");
    executor.block_on(survivor).unwrap();
    assert!(unhandled.take().is_empty());
}

#[test]
fn the_root_is_dropped_before_a_background_panic_leaves_block_on() {
    let (executor, log) = (executor(), Log::new());
    executor.spawn(async {
        spawn(fail("background"));
    });
    assert_eq!(
        panic_message(|| executor.block_on(hold(log.on_drop(())))),
        "background"
    );
    assert_eq!((log.take(), executor.live_tasks()), (vec![()], 0));
}

#[test]
fn on_unhandled_takes_every_failure_that_no_handle_sees() {
    let (executor, unhandled) = recording();
    executor.spawn(fail("one"));
    executor.spawn(async { task::report(JoinError::from_message("a library's")) });
    let mut seen = executor.spawn(fail("seen"));
    executor.spawn(hold(())).cancel();
    executor.spawn(fail("two"));
    executor.tick();
    assert!(seen.try_take().unwrap().is_err());
    drop((seen, executor));
    assert_eq!(unhandled.take(), ["one", "a library's", "two"]);
}

#[test]
fn a_reported_failure_resumes_with_its_message() {
    let executor = executor();
    executor
        .spawner()
        .report(JoinError::from_message("disk full"));
    assert!(panic_message(|| executor.tick()).contains("disk full"));
}

#[test]
fn a_handler_that_panics_leaves_the_executor_usable() {
    let executor = builder().on_unhandled(|_| panic!("handler")).build();
    executor.spawn(fail("first"));
    assert_eq!(panic_message(|| executor.tick()), "handler");
    assert_eq!(executor.block_on(async { 1 }), 1);
}

#[test]
fn a_condition_that_panics_ends_only_its_coroutine() {
    let (executor, unhandled) = recording();
    let mut tests = 0;
    executor.spawn(rondel::wait_until(move || {
        tests += 1;
        assert!(tests < 2, "condition");
        false
    }));
    assert!(executor.tick().wants_frame);
    assert!(!executor.tick().wants_frame);
    assert_eq!(unhandled.take(), ["condition"]);
}
