//! The cost of one frame with 100,000 scripted entities, of which all, 1% or none are due.
//!
//! Every executor runs the same script, and the world's checksum shows that each entity acted in
//! just the right frames. rondel runs the loop that its manual gives: `advance`, then `frame` inside
//! `lend`. cosync and ticked_async_executor run with their own timers, and every peer also runs
//! with a frame clock written by hand, on which a sleeper costs a frame nothing.
//!
//! From `benches/peers`: `cargo run --release -p frames-suite`.

mod hand_clock;
mod rivals;
mod scene;

use std::{hint::black_box, process::ExitCode, time::Duration};

use rondel::{Clock, Executor};
use rondel_peers::{Floor, Sample, Workload};
use scene::{Due, ENTITIES, SharedWorld, World, measure, script};

const FRAME: Duration = Duration::from_nanos(16_666_667);

fn main() -> ExitCode {
    let workloads = vec![
        frame("all", "Frame, all due", Due::All),
        frame("one-percent", "Frame, 1% due", Due::OnePercent),
        frame("none", "Frame, none due", Due::None),
        empty_tick(),
    ];
    rondel_peers::run("Frames of 100,000 entities", workloads)
}

fn frame(name: &str, title: &str, due: Due) -> Workload {
    Workload::new(name, title, 1, due.expected())
        .floor(Floor::Fastest(3.0))
        .rondel("", move || measure(due, on_rondel))
        .peer("cosync", move || measure(due, rivals::cosync))
        .peer("cosync + hand clock", move || {
            measure(due, rivals::cosync_by_hand)
        })
        .peer("ticked_async_executor", move || {
            measure(due, rivals::ticked)
        })
        .peer("ticked_async_executor + hand clock", move || {
            measure(due, rivals::ticked_by_hand)
        })
        .peer("async-executor + hand clock", move || {
            measure(due, rivals::async_executor_by_hand)
        })
        .peer("LocalPool + hand clock", move || {
            measure(due, rivals::local_pool_by_hand)
        })
}

fn on_rondel(due: Due, world: SharedWorld) -> impl FnMut() {
    let executor = Executor::with_clock(Clock::Virtual);
    let act = |entity| rondel::with(|world: &mut World| world.act(entity));
    for entity in 0..ENTITIES {
        drop(match due {
            Due::All => executor.spawn(script(due, entity, act, |_| rondel::next_frame())),
            _ => executor.spawn(script(due, entity, act, |frames| {
                rondel::sleep(FRAME * frames)
            })),
        });
    }
    move || {
        executor.advance(FRAME);
        let _ = rondel::lend(&mut *world.borrow_mut(), || executor.frame());
    }
}

fn empty_tick() -> Workload {
    const TICKS: u64 = 1_000_000;
    Workload::new("empty-tick", "Empty tick", TICKS, TICKS)
        .floor(Floor::AtMost(30.0))
        .rondel("", || {
            let executor = Executor::with_clock(Clock::Virtual);
            let is_empty = |_: &u64| black_box(&executor).tick().polls == 0;
            Sample::time(|| (0..TICKS).filter(is_empty).count() as u64)
        })
}
