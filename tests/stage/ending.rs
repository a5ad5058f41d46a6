//! How a stage ends, and what it leaves.

use std::cell::RefCell;
use std::rc::Rc;

use rondel::channel::{bounded, unbounded};
use rondel::promise::Error;
use rondel::stage::{Flow, Overflow, Stage};
use rondel::{Clock, Executor, idle};

use crate::support::*;

#[test]
fn completing_drains_the_buffers_and_leaves_the_rest_of_the_input() {
    run(async {
        let (stage, items) = (Stage::new("s", 0), filled(1..=9));
        let (out, rx) = outlet(&stage, "out");
        let input = stage.input("in", items.clone());
        let out = link(&input, &out, TEN);
        input.on_item(move |cx, number| {
            *cx.state += number;
            if number == 4 {
                cx.stage.complete();
            }
            out.push(number);
        });
        let sum = stage.start();
        idle().await;
        assert!(!sum.is_settled());
        assert_eq!(collect(rx).await, [1, 2, 3, 4]);
        assert_eq!((sum.await, items.len()), (Ok(10), 5));
    });
}

#[test]
fn each_outlet_closes_as_soon_as_it_has_drained() {
    run(async {
        let stage = Stage::new("s", ());
        let ((out1, rx1), (out2, rx2)) = (outlet(&stage, "1"), outlet(&stage, "2"));
        let input = stage.input("in", filled(0..5));
        let links = [link(&input, &out1, TEN), link(&input, &out2, TEN)];
        input.on_item(move |_, item| links.iter().for_each(|link| link.push(item)));
        stage.start().detach();
        assert_eq!(collect(rx2).await, collect(rx1).await);
    });
}

#[test]
fn the_end_of_an_input_is_handled_even_with_the_outlet_full() {
    run(async {
        let stage = Stage::new("s", ());
        let (out, rx) = outlet(&stage, "out");
        let input = stage.input("in", filled(["item"]));
        let out = input.link(&out);
        let last = out.clone();
        let input = input.on_end(move |_| last.push("end"));
        let input = input.on_item(move |_, item| out.push(item));
        stage.start().detach();
        idle().await;
        assert!(input.is_finished());
        assert_eq!(collect(rx).await, ["item", "end"]);
    });
}

#[test]
fn the_end_of_an_input_waits_for_its_stopper() {
    run(async {
        let stage = Stage::new("s", false);
        let input = stage.input("in", filled([(); 0]));
        let stopper = input.stopper("wait");
        input.on_end(|cx| *cx.state = true).on_item(|_, ()| ());
        let ended = stage.start();
        idle().await;
        assert!(!ended.is_settled());
        stopper.lift();
        assert_eq!(ended.await, Ok(true));
    });
}

#[test]
fn an_input_whose_stopper_nobody_can_lift_ends_unhandled() {
    run(async {
        let stage = Stage::new("s", 0);
        let secrets = stage.input("secrets", filled([1, 2]));
        let stopper = secrets.stopper("handshake");
        secrets.on_item(|cx, _| *cx.state += 1);
        let hellos = stage.input("hellos", filled([(); 0]));
        hellos.on_item(move |_, ()| stopper.lift());
        assert_eq!(stage.start().await, Ok(0));
    });
}

#[test]
fn a_stage_ends_with_its_last_reader() {
    run(async {
        let stage = Stage::new("s", ());
        let ((out1, rx1), (out2, rx2)) = (outlet(&stage, "1"), outlet(&stage, "2"));
        let (tx1, link1, _) = forward(&stage, "a", &out1, Some((2, Overflow::Backpressure)));
        let (tx2, link2, _) = forward(&stage, "b", &out2, None);
        let done = stage.start();
        offer(&tx1, 0..5).await;
        offer(&tx2, 0..5).await;
        drop(rx1);
        idle().await;
        assert!(out1.is_closed() && !done.is_settled());
        assert_eq!((link1.counters().sent, link1.counters().dropped), (1, 4));
        drop(rx2);
        done.await.unwrap();
        assert!(tx1.is_closed() && tx2.is_closed());
        assert_eq!(link2.counters().pushed, 1);
    });
}

#[test]
fn a_stage_with_nothing_to_run_ends_at_once() {
    assert_eq!(run(async { Stage::new("s", 7).start().await }), Ok(7));
}

#[test]
fn calls_made_before_completing_still_run_and_later_ones_come_back() {
    for seed in 0..20 {
        let executor = Executor::builder().shuffle(true).seed(seed).build();
        executor.block_on(async {
            let stage = Stage::new("s", Vec::new());
            let add = stage
                .callback("add")
                .on_call(|cx, item| cx.state.push(item));
            add.call(1).unwrap();
            let items = stage.start();
            add.call(2).unwrap();
            stage.complete();
            assert_eq!(add.call(3).unwrap_err().0, 3);
            assert_eq!(items.await.unwrap(), [1, 2]);
        });
    }
}

#[test]
fn an_error_closes_the_ports_and_rejects_the_promise() {
    run(async {
        let ((tx, input), (out, rx)) = (unbounded::<&str>(), bounded(1));
        let flow = Flow::fallible("parse", input, out).buffered(5, Overflow::Backpressure);
        let done = flow.start(|text, out| {
            out.push(text.parse::<u8>()?);
            Ok(())
        });
        offer(&tx, ["1", "2", "x"]).await;
        assert_eq!(
            done.await,
            Err(Error::Rejected("x".parse::<u8>().unwrap_err()))
        );
        assert!(tx.is_closed());
        assert_eq!(collect(rx).await, [1]);
    });
}

#[test]
fn an_error_overrides_completion_in_the_same_call() {
    run(async {
        let stage = Stage::fallible("s", ());
        stage.after("once", secs(1)).on_tick(|cx| {
            cx.stage.complete();
            Err(Error::Rejected("late"))
        });
        assert_eq!(stage.start().await, Err(Error::Rejected("late")));
    });
}

fn panics() -> Done {
    let stage = Stage::new("s", ());
    let input = stage.input("in", filled([1]));
    input.on_item(|_, number| assert!(number == 0, "boom"));
    stage.start()
}

#[test]
fn a_panic_reaches_the_promise_with_the_handlers_place() {
    let Err(Error::Panicked(panic)) = run(async { panics().await }) else {
        panic!("it did not panic");
    };
    assert_eq!(
        (panic.message(), panic.location().file()),
        (Some("boom"), file!())
    );
}

#[test]
fn a_panic_that_nobody_sees_is_reported() {
    let reports = Rc::new(RefCell::new(Vec::new()));
    let log = reports.clone();
    let builder = Executor::builder().on_unhandled(move |error| log.borrow_mut().push(error));
    builder.build().block_on(async {
        drop(panics());
        idle().await;
    });
    assert_eq!(reports.borrow().len(), 1);
    assert_eq!(reports.borrow()[0].message(), Some("boom"));
}

#[test]
fn nothing_outlives_a_stage_however_it_ends() {
    for ending in ["unstarted", "completed", "executor dropped"] {
        let (executor, token) = (Executor::with_clock(Clock::Virtual), Rc::new(()));
        let stage = Stage::new("s", token.clone());
        let (out, rx) = outlet(&stage, "out");
        let (tx, _kept_link, _kept_handler) = forward(&stage, "in", &out, TEN);
        let held = token.clone();
        stage
            .every("tick", secs(1))
            .on_tick(move |_| drop(held.clone()));
        (0..20).for_each(|_| tx.try_send(token.clone()).unwrap());
        if ending == "unstarted" {
            drop(stage);
        } else {
            let mut done = executor.enter(|| stage.start());
            executor.tick();
            if ending == "completed" {
                stage.complete();
                executor.block_on(drain(&rx));
                assert_eq!(executor.live_tasks(), 0);
            }
            drop(executor);
            let outcome = done.try_take().unwrap();
            assert_eq!(
                outcome.err(),
                (ending != "completed").then_some(Error::Abandoned)
            );
        }
        assert!(tx.is_closed() && rx.is_closed(), "{ending}");
        drop(rx);
        assert_eq!(Rc::strong_count(&token), 1, "{ending}");
    }
}

#[test]
fn parts_added_after_the_end_are_dropped_at_once() {
    run(async {
        let stage = Stage::new("s", ());
        stage.start().await.unwrap();
        let (out, rx) = outlet::<u8, _, _>(&stage, "out");
        let (tx, link, input) = forward(&stage, "in", &out, None);
        assert!(tx.is_closed() && rx.is_closed() && input.is_finished() && !link.is_linked());
    });
}

#[test]
fn a_dropped_item_may_use_the_stage() {
    struct Item(Stage<()>);

    impl Drop for Item {
        fn drop(&mut self) {
            assert_eq!(self.0.counters().len(), 1);
            self.0.complete();
        }
    }

    run(async {
        let stage = Stage::new("s", ());
        let (out, rx) = outlet(&stage, "out");
        let (tx, link, _) = forward(&stage, "in", &out, Some((1, Overflow::DropBuffer)));
        let done = stage.start();
        offer(&tx, (0..3).map(|_| Item(stage.clone()))).await;
        drop(rx);
        done.await.unwrap();
        assert_eq!(link.counters().dropped, 2);
    });
}
