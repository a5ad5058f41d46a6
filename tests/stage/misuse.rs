//! Each misuse is refused with a message that says what to do.

use std::time::Duration;

use rondel::channel::{Sender, bounded};
use rondel::stage::{self, Handler, Outlet, Overflow, Stage};

use crate::support::*;

fn with_callback(misuse: impl FnOnce(&Handler, &Outlet<u8>)) {
    let stage = Stage::new("s", ());
    misuse(&stage.callback("call"), &outlet(&stage, "out").0);
}

#[test]
#[should_panic(expected = "\"call\" cannot be held back: use `buffered`")]
fn a_plain_link_on_a_callback() {
    with_callback(|callback, out| drop(callback.link(out)));
}

#[test]
#[should_panic(expected = "\"call\" cannot be held back: use `buffered`")]
fn backpressure_on_a_callback() {
    with_callback(|callback, out| drop(link(callback, out, TEN)));
}

#[test]
#[should_panic(expected = "\"call\" cannot be held back: use an input")]
fn a_stopper_on_a_callback() {
    with_callback(|callback, _| drop(callback.stopper("stop")));
}

#[test]
#[should_panic(expected = "size of 0: use 1")]
fn a_buffer_of_nothing() {
    with_callback(|callback, out| drop(callback.buffered(out, 0, Overflow::DropNew)));
}

#[test]
#[should_panic(expected = "\"out\" belongs to another stage")]
fn a_link_to_another_stages_outlet() {
    with_callback(|_, out| drop(Stage::new("other", ()).repeat("next").link(out)));
}

#[test]
#[should_panic(expected = "\"s: in -> out\" is pushed to outside its own handler")]
fn a_push_from_outside() {
    let stage = Stage::new("s", ());
    forward(&stage, "in", &outlet(&stage, "out").0, None)
        .1
        .push(1);
}

#[test]
fn a_push_to_another_handlers_link_or_a_removed_one_fails_the_stage() {
    for (removed, advice) in [
        (false, "outside its own handler"),
        (true, "has been removed"),
    ] {
        run(async {
            let stage = Stage::new("s", ());
            let (out, rx) = outlet(&stage, "out");
            let (tx, link, _) = forward(&stage, "in", &out, None);
            if removed {
                link.remove();
                tx.try_send(1).unwrap();
            } else {
                stage.repeat("thief").on_tick(move |_| link.push(1));
            }
            let error = stage.start().await.unwrap_err().to_string();
            assert!(error.contains(advice), "{error}");
            assert_eq!(collect(rx).await, []);
        });
    }
}

#[test]
#[should_panic(expected = "\"in\" of the stage \"s\" has no handler")]
fn an_input_with_no_handler() {
    let stage = Stage::new("s", ());
    let _input = stage.input("in", filled([1]));
    drop(run(async { stage.start().await }));
}

#[test]
#[should_panic(expected = "has been started before")]
fn a_second_start() {
    let stage = Stage::new("s", ());
    run(async { drop((stage.start(), stage.start())) });
}

#[test]
#[should_panic(expected = "Executor::enter")]
fn a_start_with_no_executor() {
    drop(Stage::new("s", ()).start());
}

#[test]
#[should_panic(expected = "use `repeat`")]
fn a_period_of_nothing() {
    drop(Stage::new("s", ()).every("tick", Duration::ZERO));
}

#[test]
#[should_panic(expected = "a burst of 0")]
fn a_burst_of_nothing() {
    drop(Stage::new("s", ()).input("in", filled([1])).burst(0));
}

#[test]
#[should_panic(expected = "every item would be lost")]
fn a_broadcast_to_nobody() {
    drop(stage::broadcast("s", filled([1]), Vec::<Sender<u8>>::new()));
}

#[test]
#[should_panic(expected = "a throttle of 0 items")]
fn a_throttle_of_nothing() {
    drop(stage::throttle("s", filled([1]), bounded(1).0, 0, secs(1)));
}
