//! Steps, frames and budgets keep the host in control.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use rondel::{
    Event, Executor, Next, channel, idle, next_frame, sleep, spawn, wait_until, yield_now,
};

use crate::support::{Log, builder, elapsed, executor, hold, ms, run, secs, spin};

#[test]
fn a_yielder_neither_hangs_a_frame_nor_starves_a_timer() {
    let executor = executor();
    executor.spawn(spin());
    let sleeper = executor.spawn(sleep(secs(1)));
    let first = executor.frame();
    assert_eq!((first.polls, first.next), (100_002, Next::Now));
    for due in [false, true] {
        executor.advance(ms(500));
        executor.frame();
        assert_eq!(sleeper.is_finished(), due);
    }
}

#[test]
fn the_default_budget_covers_everything_ready_at_the_start() {
    let executor = executor();
    (0..110_000).for_each(|_| drop(executor.spawn(next_frame())));
    assert_eq!(executor.frame().polls, 110_000);
    assert_eq!(
        (executor.frame().polls, executor.live_tasks()),
        (110_000, 0)
    );
}

#[test]
fn a_step_returns_whatever_its_coroutines_do() {
    fn respawn() {
        spawn(async { respawn() });
    }
    let endless: [fn(); 3] = [
        respawn,
        || {
            drop(spawn(async {
                loop {
                    idle().await
                }
            }))
        },
        || {
            drop(spawn(async {
                loop {
                    sleep(Duration::ZERO).await
                }
            }))
        },
    ];
    for start in endless {
        let executor = builder().poll_budget(500).build();
        executor.enter(start);
        let tick = executor.tick();
        assert_eq!((tick.polls, tick.next), (500, Next::Now));
    }
}

#[test]
fn a_poll_budget_is_a_hard_cap_and_the_next_step_carries_on() {
    for budget in [1, 3, 127, 128, 1000] {
        let (executor, log) = (builder().poll_budget(budget).build(), Log::new());
        (0..3 * budget).for_each(|number| drop(executor.spawn(log.on_poll(number))));
        for (step, next) in [Next::Now, Next::Now, Next::Idle].into_iter().enumerate() {
            let tick = executor.tick();
            assert_eq!((tick.polls, tick.next), (budget, next));
            assert_eq!(
                log.take(),
                Vec::from_iter(step * budget..(step + 1) * budget)
            );
        }
    }
}

#[test]
fn a_time_budget_ends_a_step_within_one_poll() {
    let (executor, log) = (builder().time_budget(ms(4)).build(), Log::new());
    for number in 0..1000 {
        executor.spawn(log.after(async { std::thread::sleep(ms(1)) }, number));
    }
    let mut polls = 0;
    for _ in 0..5 {
        // A slow machine can only make the step shorter in polls.
        let tick = executor.tick();
        assert!(
            (1..=4).contains(&tick.polls) && tick.next == Next::Now,
            "{tick:?}"
        );
        polls += tick.polls;
    }
    assert_eq!(log.take(), Vec::from_iter(0..polls));
}

#[test]
fn a_time_budget_of_zero_still_makes_progress() {
    let executor = builder().time_budget(Duration::ZERO).build();
    executor.spawn(hold(())).cancel();
    executor.spawn(spin());
    assert_eq!(executor.tick().polls, 1);
}

#[test]
fn a_step_inside_a_step_does_nothing() {
    let drivers: [fn(&Executor); 2] = [
        |executor| _ = executor.tick(),
        |executor| executor.block_on(idle()),
    ];
    for drive in drivers {
        let (executor, log) = (Rc::new(executor()), Log::new());
        let (same, record) = (executor.clone(), log.clone());
        executor.spawn(log.after(next_frame(), "frame"));
        executor.spawn(async move {
            for tick in [same.tick(), same.frame()] {
                assert_eq!((tick.polls, tick.next), (0, Next::Idle));
            }
            record.push("dialog");
        });
        executor.spawn(log.on_poll("next"));
        drive(&executor);
        assert_eq!(log.take(), ["dialog", "next"]);
    }
}

#[test]
fn a_one_frame_wait_takes_one_frame_however_it_began() {
    let (executor, log) = (executor(), Log::new());
    let (tx, rx) = channel::oneshot();
    executor.spawn(log.after(async { (rx.await, next_frame().await) }, "channel"));
    executor.spawn(log.after(async { (sleep(ms(5)).await, next_frame().await) }, "timer"));
    let record = log.clone();
    executor.spawn(async move {
        next_frame().await;
        spawn(record.after(next_frame(), "spawn"));
        tx.send(())
    });
    executor.frame();
    executor.advance(ms(5));
    executor.frame();
    executor.tick();
    assert!(log.take().is_empty());
    executor.frame();
    assert_eq!(log.take(), ["timer", "spawn", "channel"]);
}

#[test]
fn next_frame_gives_the_time_between_the_last_two_frames() {
    let (executor, log) = (executor(), Log::new());
    let record = log.clone();
    executor.spawn(async move {
        loop {
            record.push(next_frame().await);
        }
    });
    executor.frame();
    for millis in [16, 0, 40] {
        executor.advance(ms(millis / 2));
        executor.tick();
        executor.advance(ms(millis / 2));
        executor.frame();
    }
    assert_eq!(log.take(), [ms(16), ms(0), ms(40)]);
}

#[test]
fn a_condition_is_tested_when_first_polled_and_once_per_step() {
    let (executor, tests) = (executor(), Rc::new(Cell::new(0)));
    let counted = tests.clone();
    let waiter = executor.spawn(async move {
        let condition = wait_until(|| counted.replace(counted.get() + 1) == 3);
        rondel::join!(condition, async {
            for _ in 0..500 {
                yield_now().await;
            }
        });
    });
    for step in 1..=4 {
        let tick = if step % 2 == 0 {
            executor.frame()
        } else {
            executor.tick()
        };
        assert_eq!((tests.get(), tick.next), (step, Next::Idle));
        assert_eq!(
            (tick.wants_frame, waiter.is_finished()),
            (step < 4, step == 4)
        );
    }
}

#[test]
fn block_on_tests_conditions_before_the_clock_jumps() {
    run(async {
        let stage = Rc::new(Cell::new(0));
        for awaited in [2, 1] {
            let stage = stage.clone();
            spawn(async move {
                wait_until(|| stage.get() == awaited).await;
                stage.set(awaited + 1);
            });
        }
        let starter = stage.clone();
        spawn(async move {
            sleep(secs(1)).await;
            starter.set(1);
            sleep(secs(1)).await;
        });
        wait_until(|| stage.get() == 3).await;
        assert_eq!(elapsed(), secs(1));
    });
}

#[test]
fn block_on_tests_conditions_again_and_again() {
    for (executor, busy) in [
        (Executor::new(), false),
        (Executor::new(), true),
        (executor(), false),
        (executor(), true),
    ] {
        if busy {
            executor.spawn(spin());
        }
        let mut tests = 0;
        executor.block_on(wait_until(|| {
            tests += 1;
            tests == 5
        }));
        assert_eq!(tests, 5);
    }
}

#[test]
fn a_paused_world_and_a_running_menu_share_channels_and_events() {
    let (world, menu, log, resumed) = (executor(), executor(), Log::new(), Event::new());
    let (tx, rx) = channel::bounded(1);
    let (record, flag) = (log.clone(), resumed.clone());
    let script = world.spawn(async move {
        record.push(rx.recv().await.unwrap());
        flag.set();
    });
    world.spawn(log.after(sleep(secs(1)), "world timer"));
    world.frame();
    menu.spawn(log.after(
        async move { (sleep(secs(1)).await, tx.send("order").await) },
        "sent",
    ));
    menu.spawn(log.after(async move { resumed.wait().await }, "event"));
    menu.spawn(log.after(script, "joined"));
    menu.frame();
    menu.advance(secs(1));
    menu.frame();
    assert_eq!(log.take(), ["sent"]);
    world.frame();
    assert_eq!(log.take(), ["order"]);
    menu.frame();
    assert_eq!(log.take(), ["event", "joined"]);
}

#[test]
fn a_paused_executor_keeps_what_its_waiters_were_given() {
    let (paused, running) = (executor(), executor());
    let (tx, rx) = channel::unbounded();
    let [mut first, second] = [&paused, &running].map(|executor| {
        let rx = rx.clone();
        let handle = executor.spawn(async move { rx.recv().await });
        executor.tick();
        handle
    });
    tx.try_send(1).unwrap();
    (0..5).for_each(|_| assert_eq!(running.tick().next, Next::Idle));
    paused.tick();
    assert_eq!(
        (first.try_take().unwrap().unwrap(), second.is_finished()),
        (Some(1), false)
    );
}

#[test]
fn a_coroutine_can_drive_another_executor() {
    run(async {
        let (inner, me) = (executor(), rondel::task::current());
        let (tx, rx) = channel::oneshot();
        inner.block_on(async {
            sleep(secs(5)).await;
            spawn(hold(()));
            tx.send(elapsed()).unwrap();
        });
        assert_eq!(
            (rx.await, elapsed(), inner.live_tasks()),
            (Ok(secs(5)), secs(0), 1)
        );
        inner.cancel(me.id());
        yield_now().await;
        assert_eq!(rondel::task::current(), me);
    });
}

#[test]
fn an_inner_executor_can_cancel_the_coroutine_that_drives_it() {
    let (outer, log) = (executor(), Log::new());
    let record = log.clone();
    outer.spawn(async move {
        let (me, _probe) = (rondel::task::current(), record.on_drop("dropped"));
        run(async { me.cancel() });
        record.push("returned");
        hold(()).await;
    });
    outer.tick();
    assert_eq!(log.take(), ["returned", "dropped"]);
}

#[test]
fn hundreds_of_executors_live_on_one_thread() {
    let event = Event::new();
    let executors: Vec<_> = (0..200).map(|_| executor()).collect();
    for executor in &executors {
        let event = event.clone();
        executor.spawn(async move { event.wait().await });
        executor.tick();
    }
    event.set();
    assert!(executors.iter().all(|executor| executor.tick().polls == 1));
}
