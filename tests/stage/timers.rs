//! Timers, and what they do to a stage's life.

use std::time::Duration;

use rondel::channel::unbounded;
use rondel::stage::Stage;
use rondel::{Clock, Executor, sleep, timeout};

use crate::support::*;

#[test]
fn ticks_missed_while_blocked_fold_into_one() {
    run(async {
        let stage = Stage::new("s", ());
        let ((out1, rx1), (out2, rx2)) = (outlet(&stage, "1"), outlet(&stage, "2"));
        let timer = stage.every("tick", secs(1));
        let links = [timer.link(&out1), timer.link(&out2)];
        timer.on_tick(move |_| links.iter().for_each(|link| link.push(seconds_passed())));
        stage.start().detach();
        assert_eq!(rx1.recv().await, Some(1));
        assert!(
            timeout(Duration::from_millis(9500), rx1.recv())
                .await
                .is_err()
        );
        assert_eq!(drain(&rx2).await, [1, 10]);
        assert_eq!(drain(&rx1).await, [10]);
        assert_eq!(rx1.recv().await, Some(11));
        assert_eq!(rondel::time::now().as_nanos(), 11_000_000_000);
    });
}

#[test]
fn timers_have_first_delays_and_are_added_and_cancelled_anywhere() {
    run(async {
        let stage = Stage::new("s", Vec::new());
        let slow = stage.every("slow", secs(10)).first_after(secs(1));
        let slow = slow.on_tick(|cx| cx.state.push(("slow", seconds_passed())));
        let never = stage
            .after("never", Duration::MAX)
            .on_tick(|cx| cx.state.clear());
        stage.after("once", secs(5)).on_tick(move |cx| {
            cx.state.push(("once", seconds_passed()));
            never.cancel();
            cx.stage.every("inner", secs(2)).on_tick(|cx| {
                cx.state.push(("inner", seconds_passed()));
                cx.handler.cancel();
            });
        });
        let ticks = stage.start();
        sleep(secs(15)).await;
        slow.cancel();
        let late = stage.after("late", secs(20));
        late.on_tick(|cx| cx.state.push(("late", seconds_passed())));
        let expected = [
            ("slow", 1),
            ("once", 5),
            ("inner", 7),
            ("slow", 11),
            ("late", 35),
        ];
        assert_eq!(ticks.await.unwrap(), expected);
    });
}

#[test]
fn only_a_one_shot_timer_outlives_the_inputs() {
    run(async {
        let stage = Stage::new("s", 0);
        stage.input("in", filled([(); 0])).on_item(|_, ()| ());
        stage.every("tick", secs(2)).on_tick(|cx| *cx.state += 1);
        stage.after("last", secs(7)).on_tick(|_| ());
        assert_eq!((stage.start().await, seconds_passed()), (Ok(3), 7));
    });
}

#[test]
fn a_stopper_holds_a_timer() {
    run(async {
        let stage = Stage::new("s", 0);
        let timer = stage.after("once", secs(1));
        let stopper = timer.stopper("not yet");
        timer.on_tick(|cx| *cx.state = seconds_passed());
        let ticked_at = stage.start();
        sleep(secs(4)).await;
        stopper.lift();
        assert_eq!(ticked_at.await, Ok(4));
    });
}

#[test]
fn time_counts_from_the_start_or_from_the_hosts_call() {
    let (executor, stage) = (
        Executor::with_clock(Clock::Virtual),
        Stage::new("s", Vec::new()),
    );
    let add = || {
        let timer = stage.after("timer", secs(5));
        timer.on_tick(|cx| cx.state.push(seconds_passed()));
    };
    add();
    executor.advance(secs(10));
    let ticks = executor.enter(|| stage.start());
    executor.advance(secs(1));
    add();
    executor.advance(secs(1));
    assert_eq!(executor.block_on(ticks).unwrap(), [15, 16]);
}

#[test]
fn timers_that_come_and_go_leave_nothing_behind() {
    run(async {
        let (stage, (tx, rx)) = (Stage::new("delay", ()), unbounded());
        let out = stage.outlet("out", tx);
        stage
            .input("in", filled(0..1000))
            .on_item(move |cx, number| {
                let timer = cx.stage.after("due", secs(1));
                let out = timer.link(&out);
                timer.on_tick(move |_| out.push(number));
            });
        stage.start().await.unwrap();
        assert_eq!(collect(rx).await, Vec::from_iter(0..1000));
        assert_eq!(stage.counters(), []);
        assert!(!stage.mermaid().contains("due"));
    });
}
