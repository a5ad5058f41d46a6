//! Whatever a virtual clock offers works with no system clock and no threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rondel::{Clock, Event, Executor, Next, channel, random_u64, select, sleep, time, yield_now};

#[unsafe(no_mangle)]
extern "C" fn test_block_on_jumps_to_deadlines_beyond_32_bits() {
    let executor = Executor::with_clock(Clock::Virtual);
    let (tx, woken) = channel::unbounded();
    let start = executor.now();
    let delays = [0, 1, 31, 32, 33, 48, 60].map(|bits| Duration::from_nanos(1 << bits));
    for delay in delays.into_iter().rev() {
        let tx = tx.clone();
        executor.spawn(async move {
            sleep(delay).await;
            tx.try_send(time::now() - start).unwrap();
        });
    }
    for delay in delays {
        assert_eq!(executor.block_on(woken.recv()), Some(delay));
    }
}

#[unsafe(no_mangle)]
extern "C" fn test_a_deadlock_is_reported() {
    let door = Event::new();
    door.label("door");
    let executor = Executor::with_clock(Clock::Virtual);
    let report = executor.try_block_on(door.wait()).unwrap_err().to_string();
    assert!(report.contains(r#"an event "door""#), "{report}");
}

#[unsafe(no_mangle)]
extern "C" fn test_a_step_returns_and_names_the_spinner() {
    let executor = Executor::with_clock(Clock::Virtual);
    executor.spawn_named("spinner", async {
        loop {
            yield_now().await;
        }
    });
    assert_eq!(executor.tick().next, Next::Now);
    assert_eq!(
        executor.dump().busiest().unwrap().name.as_deref(),
        Some("spinner")
    );
}

#[unsafe(no_mangle)]
extern "C" fn test_the_host_is_called_once() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let builder = Executor::builder().clock(Clock::Virtual);
    let executor = builder
        .on_wake(move || _ = counter.fetch_add(1, Relaxed))
        .build();
    for round in 1..=3 {
        executor.remote().spawn(|| async {}).unwrap();
        executor.spawn(async {});
        assert_eq!(calls.load(Relaxed), round);
        assert_eq!(executor.tick().polls, 2);
    }
}

#[unsafe(no_mangle)]
extern "C" fn test_the_seed_decides_every_choice() {
    let choices = |seed| {
        let builder = Executor::builder().clock(Clock::Virtual).seed(seed);
        builder.shuffle(true).build().block_on(async {
            let mut arms = 0u64;
            for _ in 0..64 {
                arms = arms << 1 | select! { () = async {} => 0, () = async {} => 1 };
            }
            (arms, random_u64())
        })
    };
    assert_eq!(choices(1), choices(1));
    assert_ne!(choices(1).0, choices(2).0);
    assert_ne!(choices(1).1, choices(2).1);
}
