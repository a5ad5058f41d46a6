//! Dumps and deadlock reports.

use std::pin::pin;
use std::rc::Rc;
use std::thread;

use rondel::executor::TaskState;
use rondel::sync::{Mutex, Semaphore};
use rondel::{
    Event, Executor, Group, channel, next_frame, select, sleep, spawn, timeout, yield_now,
};

use crate::support::{
    Log, builder, executor, hold, ms, own_waker, panic_message, poll_once, run, secs, spin,
};

fn place(line: u32) -> String {
    format!("{}:{line}:", file!())
}

/// The one line of `table` that has `text` in it.
#[track_caller]
fn row<'a>(table: &'a str, text: &str) -> &'a str {
    let rows: Vec<_> = table.lines().filter(|row| row.contains(text)).collect();
    assert_eq!(rows.len(), 1, "{text} in\n{table}");
    rows[0]
}

#[test]
fn a_deadlock_names_each_coroutine_its_place_and_its_source() {
    for executor in [executor(), Executor::new()] {
        let ((full, _unread), full_line) = (channel::bounded(1), line!());
        let (_unused, empty) = channel::bounded::<u8>(1);
        empty.label("orders");
        let producer = async move { while full.send(()).await.is_ok() {} };
        let (_, spawn_line) = (executor.spawn_named("producer", producer), line!());
        let consumer = executor.spawn_named("consumer", async move { empty.recv().await });
        let report = executor.try_block_on(consumer).unwrap_err().to_string();
        let producer = row(&report, "full channel");
        for part in ["producer", &place(spawn_line), &place(full_line)] {
            assert!(producer.contains(part), "{part} in\n{report}");
        }
        assert!(row(&report, "empty channel").contains("orders"));
        assert!(row(&report, "block_on").contains("consumer"));
    }
}

#[test]
fn block_on_panics_with_the_table_and_the_executor_stays_usable() {
    let (executor, event, log) = (executor(), Event::new(), Log::new());
    event.label("the door");
    let same = event.clone();
    let waiter = executor.spawn(async move { same.wait().await });
    let message = panic_message(|| executor.block_on(hold(log.on_drop(()))));
    assert!(
        message.contains("deadlock") && message.contains("the door"),
        "{message}"
    );
    assert_eq!(log.take(), [()]);
    event.set();
    executor.block_on(waiter).unwrap();
}

#[test]
fn every_source_is_shown_with_the_place_where_it_was_made() {
    let mut first = 0;
    let deadlock = executor()
        .try_block_on(async {
            first = line!();
            let (_tx, rx) = channel::unbounded::<u8>();
            let (_tx, once) = channel::oneshot::<u8>();
            let (_tx, mut latest) = channel::latest(0);
            let event = Event::default();
            let semaphore = Semaphore::new(0);
            let mutex = Mutex::new(());
            let group = Group::new();
            let child = group.spawn(hold(()));
            let _guard = mutex.lock().await;
            _ = rondel::join!(
                rx.recv(),
                once,
                latest.changed(),
                event.wait(),
                semaphore.acquire(),
                mutex.lock(),
                group.emptied(),
                child
            );
        })
        .unwrap_err();
    let root = &deadlock.dump().tasks()[0];
    let mut places: Vec<_> = root
        .waits
        .iter()
        .map(|wait| wait.made_at.unwrap())
        .map(|at| (at.file(), at.line()))
        .collect();
    places.sort();
    assert_eq!(
        places,
        Vec::from_iter((1..=8).map(|offset| (file!(), first + offset)))
    );
}

#[test]
fn a_dump_shows_states_and_timers_and_disturbs_nothing() {
    let executor = Rc::new(executor());
    executor.spawn(sleep(secs(3)));
    executor.tick();
    executor.advance(secs(1));
    let same = executor.clone();
    let mut dumper = executor.spawn(async move { same.dump() });
    executor.spawn(async {});
    assert_eq!(executor.tick().polls, 2);
    let dump = dumper.try_take().unwrap().unwrap();
    let states: Vec<_> = dump.tasks().iter().map(|task| task.state).collect();
    assert_eq!(
        states,
        [TaskState::Waiting, TaskState::Running, TaskState::Ready]
    );
    assert_eq!(dump.tasks()[0].waits[0].due_in, Some(secs(2)));
}

#[test]
fn a_dump_shows_only_the_waits_that_go_on() {
    let executor = executor();
    executor.spawn(async {
        let (event, (_tx, rx)) = (Event::new(), channel::bounded::<u8>(1));
        select! { _ = rx.recv() => {} () = sleep(secs(1)) => {} () = yield_now() => {} }
        event.wait().await;
    });
    executor.tick();
    let waits: Vec<_> = executor.dump().tasks()[0]
        .waits
        .iter()
        .map(|wait| wait.what)
        .collect();
    assert_eq!(waits, ["an event"]);
}

#[test]
fn like_coroutines_fold_into_one_line() {
    let executor = executor();
    for number in 0..20_000 {
        executor.spawn_named(format!("entity {number}"), async move {
            let alarm = Event::new();
            alarm.label(format!("alarm {number}"));
            select! { () = alarm.wait() => {} () = sleep(ms(number + 1)) => {} }
        });
    }
    executor.spawn_named("boss", next_frame());
    executor.tick();
    let dump = executor.dump();
    let table = dump.to_string();
    assert_eq!(dump.tasks().len(), 20_001);
    assert!(table.len() < 1000, "{table}");
    assert!(row(&table, "entity").trim_start().starts_with("20000 "));
    assert!(row(&table, "boss").contains("frame"));
}

#[test]
fn names_and_labels_cannot_break_the_table() {
    let (executor, event) = (executor(), Event::new());
    event.label("two\nlines");
    executor.spawn_named("a\r\n\x1b[2Jb", async move { event.wait().await });
    executor.tick();
    let table = executor.dump().to_string();
    assert_eq!(
        (table.lines().count(), table.contains('\x1b')),
        (3, false),
        "{table}"
    );
}

#[test]
fn a_spent_budget_points_at_the_spinner() {
    for builder in [builder(), builder().poll_budget(400)] {
        let executor = builder.build();
        let handles: Vec<_> = (0..100)
            .map(|number| {
                executor.spawn_named(format!("entity {number}"), async move {
                    if number == 57 {
                        spin().await
                    } else {
                        hold(()).await
                    }
                })
            })
            .collect();
        executor.frame();
        let dump = executor.dump();
        assert_eq!(dump.busiest().unwrap().id, handles[57].id());
        assert!(
            dump.to_string()
                .lines()
                .nth(2)
                .unwrap()
                .contains("entity 57"),
            "{dump}"
        );
        handles[57].cancel();
        executor.frame();
        assert!(executor.dump().busiest().is_none());
    }
}

#[test]
fn a_finite_timer_puts_off_the_report() {
    let executor = executor();
    executor.spawn(sleep(secs(100)));
    assert!(executor.try_block_on(hold(())).is_err());
    assert_eq!(executor.now() - rondel::time::Instant::ZERO, secs(100));
}

#[test]
fn a_wait_for_a_frame_that_cannot_come_is_reported() {
    assert!(
        executor()
            .try_block_on(next_frame())
            .unwrap_err()
            .to_string()
            .contains("next frame")
    );
}

#[test]
fn a_waker_or_remote_on_another_thread_puts_off_the_report_until_it_is_gone() {
    for use_remote in [false, true] {
        let (executor, gone) = (executor(), crate::support::Counter::new());
        let mut holder = None;
        let outcome = executor.try_block_on(async {
            let hope: Box<dyn Send> = if use_remote {
                Box::new(executor.remote())
            } else {
                Box::new(own_waker().await)
            };
            let gone = gone.clone();
            holder = Some(thread::spawn(move || {
                // Gives a false report its chance. The outcome does not depend on the length.
                thread::sleep(ms(20));
                gone.add();
                drop(hope);
            }));
            hold(()).await;
        });
        assert_eq!((outcome.is_err(), gone.take()), (true, 1));
        holder.unwrap().join().unwrap();
    }
}

#[test]
fn the_waker_of_a_coroutine_that_has_ended_hides_no_deadlock() {
    let executor = executor();
    let _stale = executor.block_on(own_waker());
    assert!(executor.try_block_on(hold(())).is_err());
}

#[test]
fn foreign_futures_that_have_ended_hide_no_deadlock() {
    let outcome = executor().try_block_on(async {
        let (tx, rx) = tokio::sync::oneshot::channel();
        spawn(async { tx.send(1) });
        rx.await.unwrap();
        let (_tx, rx) = async_channel::bounded::<u8>(1);
        assert!(timeout(secs(1), rx.recv()).await.is_err());
        hold(()).await;
    });
    assert!(outcome.is_err());
}

#[test]
fn a_wait_that_was_begun_elsewhere_hides_no_deadlock() {
    let event = Event::new();
    let mut wait = pin!(event.wait().into_future());
    assert!(run(poll_once(wait.as_mut())).is_pending());
    assert!(
        executor()
            .try_block_on(wait)
            .unwrap_err()
            .to_string()
            .contains("an event")
    );
}
