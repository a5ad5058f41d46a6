//! Clocks, sleeps, timeouts and intervals.

use std::cell::{Cell, RefCell};
use std::future::{poll_fn, ready};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use rondel::time::{self, Elapsed, Instant, Interval, interval, now, sleep_until, timeout_at};
use rondel::{Executor, Next, channel, sleep, spawn, timeout, yield_now};

use crate::support::{Boxed, Log, builder, elapsed, executor, hold, ms, poll_once, run, secs};

fn count_ticks(executor: &Executor, mut interval: Interval) -> Rc<Cell<u32>> {
    let ticks = Rc::new(Cell::new(0));
    let counted = ticks.clone();
    executor.spawn(async move {
        loop {
            interval.tick().await;
            counted.set(counted.get() + 1);
        }
    });
    executor.tick();
    ticks
}

#[test]
fn a_virtual_clock_moves_only_when_told_or_when_block_on_has_nothing_to_run() {
    let executor = executor();
    let sleeper = executor.spawn(sleep(secs(5)));
    executor.tick();
    executor.frame();
    executor.block_on(async {
        for _ in 0..1000 {
            yield_now().await;
        }
    });
    assert_eq!(executor.now(), Instant::ZERO);
    executor.block_on(sleeper).unwrap();
    assert_eq!(executor.now(), Instant::ZERO + secs(5));
}

#[test]
fn ties_go_to_the_timer_that_began_waiting_first() {
    let log = Log::new();
    run(async {
        let (made_first, made_second) = (sleep(secs(1)), sleep(secs(1)));
        spawn(log.after(made_second, 1));
        spawn(log.after(made_first, 2));
        sleep(ms(999)).await;
        log.after(sleep(ms(1)), 3).await;
    });
    assert_eq!(log.take(), [1, 2, 3]);
}

#[test]
fn real_timers_never_fire_early() {
    rondel::block_on(async {
        let sleepers = [3000, 1, 700, 0, 12_000, 1500].map(|micros| {
            spawn(async move {
                let (span, start) = (Duration::from_micros(micros), std::time::Instant::now());
                sleep(span).await;
                start.elapsed() >= span
            })
        });
        for sleeper in sleepers {
            assert!(sleeper.await.unwrap());
        }
    });
}

#[test]
fn a_pile_of_real_timers_wakes_in_deadline_order() {
    let order = rondel::block_on(async {
        let (tx, rx) = channel::unbounded();
        let shared = |_| Rc::new(RefCell::new(Box::pin(sleep(secs(60)))));
        let sleeps = Vec::from_iter((0..1000).map(shared));
        for (index, sleep) in sleeps.iter().cloned().enumerate() {
            let tx = tx.clone();
            spawn(async move {
                poll_fn(|cx| sleep.borrow_mut().as_mut().poll(cx)).await;
                tx.try_send(index * 7 % 1000)
            });
        }
        yield_now().await;
        // All are armed. They are moved within one poll, so none can fire ahead of an earlier one.
        let first = now() + ms(2);
        for (index, sleep) in sleeps.iter().enumerate() {
            let offset = Duration::from_nanos(index as u64 * 7 % 1000);
            sleep.borrow_mut().as_mut().reset(first + offset);
        }
        drop(tx);
        let mut order = Vec::new();
        while rx.recv_many(&mut order, 1000).await > 0 {}
        order
    });
    assert_eq!(order, Vec::from_iter(0..1000));
}

#[test]
fn a_deadline_is_fixed_when_made_or_else_at_the_first_poll() {
    let executor = executor();
    let (outside, inside) = (sleep(secs(5)), executor.enter(|| sleep(secs(5))));
    let limited = timeout(secs(5), hold(()));
    executor.advance(secs(3));
    executor.block_on(async {
        inside.await;
        assert_eq!(elapsed(), secs(5));
        outside.await;
        assert_eq!(elapsed(), secs(10));
        assert_eq!((limited.await, elapsed()), (Err(Elapsed), secs(15)));
    });
}

#[test]
fn a_sleep_can_be_moved_before_and_after_it_ends() {
    run(async {
        let mut nap = pin!(sleep(secs(10)));
        assert!(poll_once(nap.as_mut()).await.is_pending());
        for seconds in [2, 20] {
            nap.as_mut().reset(Instant::ZERO + secs(seconds));
            assert!(!nap.is_elapsed());
            nap.as_mut().await;
            assert_eq!((elapsed(), nap.deadline()), (secs(seconds), Some(now())));
        }
        nap.as_mut().reset(Instant::ZERO);
        nap.await;
        assert_eq!(elapsed(), secs(20));
    });
}

#[test]
fn a_sleep_moved_after_its_wake_does_not_end_early() {
    run(async {
        let mut nap = pin!(sleep(secs(1)));
        assert!(poll_once(nap.as_mut()).await.is_pending());
        sleep(secs(2)).await;
        nap.as_mut().reset(now() + secs(3));
        nap.await;
        assert_eq!(elapsed(), secs(5));
    });
}

#[test]
fn a_timeout_prefers_the_value() {
    run(async {
        assert_eq!(timeout(Duration::ZERO, ready(1)).await, Ok(1));
        assert_eq!(timeout_at(Instant::ZERO, ready(1)).await, Ok(1));
        assert_eq!(
            timeout(secs(1), async { sleep(secs(1)).await }).await,
            Ok(())
        );
        assert_eq!(
            timeout(secs(1), sleep(secs(1) + Duration::from_nanos(1))).await,
            Err(Elapsed)
        );
    });
}

#[test]
fn a_finished_timeout_leaves_no_timer_and_no_future() {
    let (executor, log) = (executor(), Log::new());
    executor.spawn(async move {
        let mut expired = pin!(timeout(Duration::ZERO, hold(log.on_drop(()))));
        assert_eq!(
            (expired.as_mut().await, log.take()),
            (Err(Elapsed), vec![()])
        );
        let mut met = pin!(timeout(secs(1), yield_now()));
        hold(met.as_mut().await).await;
    });
    assert_eq!(executor.tick().next, Next::Idle);
}

#[test]
fn the_largest_duration_means_never() {
    const MAX: Duration = Duration::MAX;
    let waits: [fn() -> Boxed<'static>; 8] = [
        || Box::pin(sleep(MAX)),
        || Box::pin(sleep_until(now() + MAX)),
        || Box::pin(time::after(MAX).into_future()),
        || Box::pin(time::at(now() + MAX + MAX).into_future()),
        || Box::pin(async { _ = timeout(MAX, hold(())).await }),
        || Box::pin(async { _ = interval(MAX).tick().await }),
        || {
            Box::pin(async {
                let mut rare = time::interval_at(now(), MAX).catch_up();
                rare.tick().await;
                rare.tick().await;
            })
        },
        || {
            Box::pin(async {
                let (tx, _rx) = channel::bounded(1);
                tx.try_send(()).unwrap();
                _ = tx.send_timeout((), MAX).await;
            })
        },
    ];
    for wait in waits {
        assert!(
            Executor::new()
                .try_block_on(async { wait().await })
                .is_err()
        );
        let executor = builder().time_budget(MAX).build();
        executor.advance(secs(1));
        let waiter = executor.spawn(async move { wait().await });
        assert_eq!(executor.tick().next, Next::Idle);
        assert!(executor.try_block_on(waiter.exited()).is_err());
        assert_eq!(executor.now(), Instant::ZERO + secs(1));
        executor.advance(MAX);
        executor.advance(MAX);
        assert_eq!(
            (executor.frame().next, waiter.is_finished()),
            (Next::Idle, false)
        );
    }
}

#[test]
fn an_interval_keeps_its_grid_and_folds_missed_ticks() {
    run(async {
        let (mut ticks, mut seen) = (interval(ms(100)), Vec::new());
        for work in [30, 350, 0, 0] {
            let tick = ticks.tick().await - Instant::ZERO;
            seen.push((tick.as_millis(), elapsed().as_millis()));
            sleep(ms(work)).await;
        }
        assert_eq!(seen, [(100, 100), (200, 200), (500, 550), (600, 600)]);
    });
}

#[test]
fn an_interval_that_catches_up_delivers_each_tick() {
    run(async {
        let mut ticks = interval(ms(100)).catch_up();
        sleep(ms(350)).await;
        for (tick, at) in [(100, 350), (200, 350), (300, 350), (400, 400)] {
            assert_eq!(
                (ticks.tick().await - Instant::ZERO, elapsed()),
                (ms(tick), ms(at))
            );
        }
    });
}

#[test]
fn a_dropped_wait_uses_no_tick_and_reset_starts_a_new_grid() {
    run(async {
        let mut ticks = interval(ms(100));
        {
            let mut tick = pin!(ticks.tick());
            assert!(poll_once(tick.as_mut()).await.is_pending());
            sleep(ms(130)).await;
        }
        assert_eq!(ticks.tick().await - Instant::ZERO, ms(100));
        ticks.reset();
        assert_eq!(ticks.tick().await - Instant::ZERO, ms(230));
    });
}

#[test]
fn frame_time_is_not_rounded() {
    let executor = executor();
    let sleeper = executor.spawn(sleep(secs(300)));
    let ticks = count_ticks(&executor, interval(ms(100)));
    let mut frames = 0;
    while !sleeper.is_finished() {
        executor.advance(secs(1) / 60);
        executor.frame();
        frames += 1;
    }
    assert!((17_999..=18_001).contains(&frames), "{frames}");
    assert!((2999..=3001).contains(&ticks.get()), "{ticks:?}");
}

#[test]
fn game_speed_does_not_change_the_count_of_ticks() {
    for (rate, speed) in [(30, 1), (144, 1), (30, 8), (144, 8)] {
        let executor = executor();
        let ticks = count_ticks(&executor, interval(ms(110)).catch_up());
        for _ in 0..60 * rate / speed {
            executor.advance(secs(1) * speed / rate);
            executor.frame();
        }
        assert_eq!(ticks.get(), 545, "{rate} frames a second at {speed}x");
    }
}
