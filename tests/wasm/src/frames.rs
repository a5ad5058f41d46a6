//! A program that the host drives a frame at a time.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use rondel::{Clock, Executor, channel, lend, next_frame, sleep, spawn, timeout, with};

#[derive(Default)]
struct World {
    frame: u32,
    delivered: u32,
    timed_out_in_frame: u32,
}

struct Program {
    executor: Executor,
    world: World,
    /// A coroutine that never ends holds a clone.
    token: Rc<()>,
}

thread_local! {
    static PROGRAM: RefCell<Option<Program>> = const { RefCell::new(None) };
}

fn program<R>(f: impl FnOnce(&mut Program) -> R) -> R {
    PROGRAM.with_borrow_mut(|program| f(program.as_mut().expect("the host calls `start` first")))
}

#[unsafe(no_mangle)]
extern "C" fn start() {
    let executor = Executor::with_clock(Clock::Virtual);
    let (post, parcels) = channel::bounded(1);
    let token = Rc::new(());
    let held = token.clone();
    executor.spawn(async move {
        for parcel in 1..=5 {
            sleep(Duration::from_millis(500)).await;
            post.send(parcel).await.unwrap();
        }
        sleep(Duration::MAX).await;
        drop(held);
    });
    executor.spawn(async move {
        while let Ok(Some(parcel)) = timeout(Duration::from_secs(1), parcels.recv()).await {
            spawn(async move {
                sleep(Duration::from_millis(100)).await;
                assert_eq!(next_frame().await, Duration::from_millis(20));
                with(|world: &mut World| world.delivered = parcel);
            });
        }
        with(|world: &mut World| world.timed_out_in_frame = world.frame);
    });
    PROGRAM.set(Some(Program {
        executor,
        world: World::default(),
        token,
    }));
}

#[unsafe(no_mangle)]
extern "C" fn frame(micros: u32) {
    program(
        |Program {
             executor, world, ..
         }| {
            world.frame += 1;
            executor.advance(Duration::from_micros(micros.into()));
            lend(world, || executor.frame());
        },
    );
}

#[unsafe(no_mangle)]
extern "C" fn delivered() -> u32 {
    program(|program| program.world.delivered)
}

#[unsafe(no_mangle)]
extern "C" fn timed_out_in_frame() -> u32 {
    program(|program| program.world.timed_out_in_frame)
}

/// Drops the executor, and returns how many clones of the token went with it.
#[unsafe(no_mangle)]
extern "C" fn stop() -> usize {
    let Program {
        executor, token, ..
    } = PROGRAM.take().expect("the host calls `start` first");
    let before = Rc::strong_count(&token);
    drop(executor);
    before - Rc::strong_count(&token)
}
