//! The peers' sides. Each function spawns the scripts, and gives what runs one frame.

use cosync::{Cosync, CosyncInput};
use futures_util::task::LocalSpawnExt;
use ticked_async_executor::TickedAsyncExecutor;

use crate::hand_clock::{self, HandClock};
use crate::scene::{Due, ENTITIES, SharedWorld, World, script};

/// cosync with its own `sleep_ticks`, which polls every sleeper in every frame.
pub fn cosync(due: Due, world: SharedWorld) -> impl FnMut() {
    let mut executor = cosync_with(due, |frames| cosync::sleep_ticks(frames as usize));
    move || executor.run(&mut world.borrow_mut())
}

pub fn cosync_by_hand(due: Due, world: SharedWorld) -> impl FnMut() {
    let (mut executor, clock) = (cosync_with(due, hand_clock::wait), HandClock);
    move || {
        clock.advance();
        executor.run(&mut world.borrow_mut());
    }
}

fn cosync_with<W: Future + Send>(
    due: Due,
    wait: impl Fn(u32) -> W + Copy + Send + 'static,
) -> Cosync<World> {
    let mut executor = Cosync::new();
    for entity in 0..ENTITIES {
        executor.queue(move |mut world: CosyncInput<World>| {
            script(due, entity, move |entity| world.get().act(entity), wait)
        });
    }
    executor
}

/// ticked_async_executor with the faster of its timers, which visits every sleeper in every frame.
pub fn ticked(due: Due, world: SharedWorld) -> impl FnMut() {
    // A closure, unlike the default observer, is not called through a pointer.
    let mut executor = TickedAsyncExecutor::new(|_| {});
    for entity in 0..ENTITIES {
        let timer = executor.create_timer_from_timer_registration();
        let wait = move |frames| timer.sleep_for(f64::from(frames));
        executor
            .spawn_local((), script(due, entity, act_on(&world), wait))
            .detach();
    }
    move || executor.tick(1.0, None)
}

pub fn ticked_by_hand(due: Due, world: SharedWorld) -> impl FnMut() {
    let mut executor = TickedAsyncExecutor::new(|_| {});
    let clock = HandClock;
    hand_scripts(due, &world).for_each(|script| executor.spawn_local((), script).detach());
    move || {
        clock.advance();
        executor.tick(1.0, None);
    }
}

pub fn async_executor_by_hand(due: Due, world: SharedWorld) -> impl FnMut() {
    let executor = async_executor::LocalExecutor::new();
    let clock = HandClock;
    hand_scripts(due, &world).for_each(|script| executor.spawn(script).detach());
    move || {
        clock.advance();
        while executor.try_tick() {}
    }
}

pub fn local_pool_by_hand(due: Due, world: SharedWorld) -> impl FnMut() {
    let (mut pool, clock) = (futures_executor::LocalPool::new(), HandClock);
    for script in hand_scripts(due, &world) {
        pool.spawner()
            .spawn_local(script)
            .expect("the pool is alive");
    }
    move || {
        clock.advance();
        pool.run_until_stalled();
    }
}

fn hand_scripts(
    due: Due,
    world: &SharedWorld,
) -> impl Iterator<Item = impl Future<Output = ()> + use<>> {
    (0..ENTITIES).map(move |entity| script(due, entity, act_on(world), hand_clock::wait))
}

fn act_on(world: &SharedWorld) -> impl FnMut(u32) + use<> {
    let world = world.clone();
    move |entity| world.borrow_mut().act(entity)
}
