//! Runs random programs of rondel's public operations, on two executors, and checks that
//!
//! - channels behave as queues, and semaphores as counts;
//! - no wait ends early, and none stays pending once it could end, under a host that steps only
//!   when it is told to;
//! - coroutines start in order, are never polled after a cancel, and are dropped once;
//! - every value and waker is dropped in the end.
//!
//! Wakers, destructors and `on_wake` run operations too, and may panic.

#![no_main]

mod hosting;
mod model;
mod ops;
mod program;
mod waits;
mod wakers;
mod world;

use std::rc::Rc;

use hosting::{contain, new_host};
use program::{Op, Program};
use world::{WORLD, World};

libfuzzer_sys::fuzz_target!(|program: Program| run(program));

fn run(Program { settings, ops }: Program) {
    let world = Rc::new(World {
        settings,
        perform: ops::perform,
        things: Default::default(),
        counts: Default::default(),
        on_wake: Default::default(),
        queues: Default::default(),
        probes: Default::default(),
        forgotten: Default::default(),
        ending: Default::default(),
    });
    WORLD.set(Some(Rc::clone(&world)));
    let things = &world.things;
    things
        .hosts
        .replace(vec![new_host(settings), new_host(settings)]);
    things
        .channels
        .replace((0..3).map(|index| world.channel(index)).collect());
    ops::replace_events_and_semaphore(&world);

    let finale = [
        Op::Settle,
        Op::ReplaceExecutor(0),
        Op::Settle,
        Op::ReplaceExecutor(1),
        Op::Settle,
    ];
    for op in ops.into_iter().chain(finale) {
        contain(|| ops::perform(&world, op, None));
    }
    end(&world);
    WORLD.take();
}

fn end(world: &World) {
    let things = &world.things;
    world.ending.set(true);
    things.host_waits.iter().for_each(|wait| wait.set(None));
    drop((
        things.abandoned.take(),
        things.stash.take(),
        things.crowd.take(),
    ));
    // A panic that nobody has seen comes out of its executor's drop.
    for host in things.hosts.take() {
        contain(|| drop(host));
    }
    drop((things.coroutines.take(), things.channels.take()));
    drop((things.events.take(), things.semaphores.take()));
    assert_eq!(world.counts.tokens_live.get(), 0, "values leaked");
    assert_eq!(world.counts.wakers_live.get(), 0, "wakers leaked");
    for (memory, layout) in world.forgotten.take() {
        // SAFETY: it is a box's memory, and every list that it was linked into is gone.
        unsafe { std::alloc::dealloc(memory, layout) };
    }
}
