//! Ready-made stages. They use only the public API.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use super::handler::Stopper;
use super::input::InputBuilder;
use super::link::Link;
use super::owner::Stage;
use crate::channel::{Receiver, Sender};
use crate::promise::Promise;
use crate::time::{self, Instant};

/// Starts a stage that sends each item to every outlet, at the pace of the slowest. An outlet whose
/// receivers are gone is left out. The outlets are named `out0`, `out1` and so on.
///
/// # Panics
///
/// With no current executor, or no outlets.
#[track_caller]
pub fn broadcast<T: Clone + 'static>(
    name: impl Into<Cow<'static, str>>,
    input: Receiver<T>,
    outlets: impl IntoIterator<Item = Sender<T>>,
) -> Promise<(), Infallible> {
    let stage = Stage::new(name, ());
    let (input, mut links) = (stage.input("in", input), Vec::new());
    for (index, sender) in outlets.into_iter().enumerate() {
        links.push(input.link(&stage.outlet(format!("out{index}"), sender)));
    }
    let last = links.pop().expect(NO_OUTLETS);
    input.on_item(move |_, item: T| {
        links.iter().for_each(|link| link.push(item.clone()));
        last.push(item);
    });
    stage.start()
}

const NO_OUTLETS: &str = "with no outlets every item would be lost: give the stage at least one";

/// Starts a stage that sends the items of all inputs to one outlet, and ends when they all have.
/// Busy inputs share the outlet's room evenly. The inputs are named `in0`, `in1` and so on.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn merge<T: 'static>(
    name: impl Into<Cow<'static, str>>,
    inputs: impl IntoIterator<Item = Receiver<T>>,
    outlet: Sender<T>,
) -> Promise<(), Infallible> {
    let stage = Stage::new(name, ());
    let outlet = stage.outlet("out", outlet);
    for (index, receiver) in inputs.into_iter().enumerate() {
        let input = stage.input(format!("in{index}"), receiver);
        let out = input.link(&outlet);
        input.on_item(move |_, item| out.push(item));
    }
    stage.start()
}

/// Starts a stage that sends each item to one outlet. Those with room take turns, and one whose
/// receivers are gone gets no more.
///
/// # Panics
///
/// With no current executor, or no outlets.
#[track_caller]
pub fn balance<T: 'static>(
    name: impl Into<Cow<'static, str>>,
    input: Receiver<T>,
    outlets: impl IntoIterator<Item = Sender<T>>,
) -> Promise<(), Infallible> {
    let stage = Stage::new(name, ());
    let mut outlets = outlets.into_iter().enumerate().peekable();
    assert!(outlets.peek().is_some(), "{NO_OUTLETS}");
    // Each outlet has an input of its own, and they compete for the one channel.
    for (index, sender) in outlets {
        let input = stage.input(format!("in{index}"), input.clone()).burst(1);
        let outlet = stage.outlet(format!("out{index}"), sender);
        let out = input.link(&outlet).required();
        let input = input.on_end(|cx| cx.stage.complete());
        input.on_item(move |_, item| out.push(item));
    }
    stage.start()
}

/// Starts a stage that pairs the items of two inputs, named `left` and `right`, and ends with the
/// shorter. It promises the item that it had taken and found no partner for, if there is one.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn zip<A: 'static, B: 'static>(
    name: impl Into<Cow<'static, str>>,
    left: Receiver<A>,
    right: Receiver<B>,
    outlet: Sender<(A, B)>,
) -> Promise<(Option<A>, Option<B>), Infallible> {
    let stage = Stage::new(name, (None, None));
    let outlet = stage.outlet("out", outlet);
    let a = stage.input("left", left.clone());
    let b = stage.input("right", right.clone());
    let (stop_a, stop_b) = (a.stopper("unpaired item"), b.stopper("unpaired item"));
    let (out_a, out_b) = (a.link(&outlet), b.link(&outlet));
    let (stops_a, stops_b) = ([stop_a.clone(), stop_b.clone()], [stop_b, stop_a]);
    zip_side(a, right, stops_a, out_a, |(a, b)| (a, b), |a, b| (a, b));
    zip_side(b, left, stops_b, out_b, |(a, b)| (b, a), |b, a| (a, b));
    stage.start()
}

/// One input of a zip. It pairs its item with one that the other input holds or has waiting, or
/// else holds it and stops.
fn zip_side<Own: 'static, Other: 'static, S: 'static, Pair: 'static>(
    input: InputBuilder<Own, S>,
    others: Receiver<Other>,
    [stopper, other_stopper]: [Stopper; 2],
    out: Link<Pair>,
    held: impl Fn(&mut S) -> (&mut Option<Own>, &mut Option<Other>) + 'static,
    pair: impl Fn(Own, Other) -> Pair + 'static,
) {
    stopper.lift();
    let input = input.on_end(|cx| cx.stage.complete());
    input.on_item(move |cx, item| {
        let (own, other) = held(cx.state);
        let waited = other.take().inspect(|_| other_stopper.lift());
        match waited.or_else(|| others.try_recv().ok()) {
            Some(other) => out.push(pair(item, other)),
            None => {
                *own = Some(item);
                stopper.set();
            }
        }
    });
}

/// Starts a stage that passes on at most `items` in any stretch of `period`, and drops none.
///
/// # Panics
///
/// With no current executor, or if `items` is zero.
#[track_caller]
pub fn throttle<T: 'static>(
    name: impl Into<Cow<'static, str>>,
    input: Receiver<T>,
    outlet: Sender<T>,
    items: usize,
    period: Duration,
) -> Promise<(), Infallible> {
    assert!(items > 0, "a throttle of 0 items passes nothing: use 1");
    let stage = Stage::new(name, ());
    let input = stage.input("in", input);
    let out = input.link(&stage.outlet("out", outlet));
    let stopper = input.stopper("rate");
    stopper.lift();
    // When each item of the last period stops counting.
    let mut expiries = VecDeque::<Instant>::new();
    input.on_item(move |cx, item| {
        out.push(item);
        let now = time::now();
        expiries.push_back(now + period);
        while expiries.pop_front_if(|expiry| *expiry <= now).is_some() {}
        if expiries.len() == items {
            stopper.set();
            let stopper = stopper.clone();
            // Unlike a one-shot timer, a periodic one does not put off the stage's end.
            let timer = cx.stage.every("rate", expiries[0] - now);
            timer.on_tick(move |cx| {
                stopper.lift();
                cx.handler.cancel();
            });
        }
    });
    stage.start()
}
