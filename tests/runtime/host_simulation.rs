//! Seeds replay a program exactly, and `shuffle` tries other schedules.

use std::collections::BTreeSet;
use std::process::Command;

use rondel::sync::Semaphore;
use rondel::{Builder, Event, channel, random_u64, select, sleep, spawn, wait_any, yield_now};

use crate::support::{Log, builder, elapsed, hold, ms, secs};

/// The polls, choices and drops of a program that uses every source of chance.
fn trace(builder: Builder) -> String {
    let log = Log::new();
    builder.build().block_on(async {
        let ((tx, rx), semaphore) = (channel::bounded(2), Semaphore::new(2));
        for worker in 0..5 {
            let (rx, semaphore, log) = (rx.clone(), semaphore.clone(), log.clone());
            spawn(async move {
                let _probe = log.on_drop(format!("drop {worker}"));
                loop {
                    let job = select! { job = rx.recv() => job, () = sleep(ms(2)) => None };
                    let _permit = semaphore.acquire().await;
                    let choice =
                        wait_any([0, 0].map(|_| rondel::time::after(ms(random_u64() % 2)))).await;
                    log.push(format!("{worker} {job:?} {choice} {:?}", elapsed()));
                }
            });
        }
        for job in 0..40 {
            tx.send(job).await.unwrap();
        }
    });
    log.take().join(",")
}

#[test]
fn a_seed_replays_its_run_and_another_gives_another() {
    for (shuffle, random_receivers) in [(false, false), (false, true), (true, false)] {
        let seeded = |seed| {
            trace(
                builder()
                    .seed(seed)
                    .shuffle(shuffle)
                    .random_receivers(random_receivers),
            )
        };
        let first = seeded(1);
        assert_ne!(seeded(2), first);
        assert_eq!(seeded(1), first);
    }
}

#[test]
fn a_seed_replays_its_run_in_another_process() {
    const CHILD: &str = "RONDEL_TEST_PRINT_TRACE";
    let trace = trace(builder().seed(7).shuffle(true));
    if std::env::var_os(CHILD).is_some() {
        return println!("{trace}");
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["a_seed_replays_its_run_in_another_process", "--nocapture"])
        .env(CHILD, "1")
        .output()
        .unwrap();
    assert!(String::from_utf8(child.stdout).unwrap().contains(&trace));
}

#[test]
fn random_numbers_follow_the_seed_alone() {
    let numbers = |builder: Builder, selects| {
        builder.build().block_on(async {
            for _ in 0..selects {
                select! { () = yield_now() => {} () = hold(()) => {} }
            }
            [(); 4].map(|()| random_u64())
        })
    };
    let first = numbers(builder().seed(3), 0);
    assert_eq!(BTreeSet::from(first).len(), 4);
    assert_eq!(numbers(builder().seed(3).shuffle(true), 5), first);
    assert_ne!(numbers(builder().seed(4), 0), first);
}

/// How many different logs `case` leaves over many seeds.
fn outcomes(builder: fn() -> Builder, case: impl AsyncFn(&Log<u8>)) -> usize {
    let run = |seed| {
        let log = Log::new();
        builder().seed(seed).build().block_on(async {
            case(&log).await;
            sleep(secs(9)).await;
        });
        log.take()
    };
    (0..100).map(run).collect::<BTreeSet<_>>().len()
}

async fn spawns(log: &Log<u8>) {
    (0..3).for_each(|number| drop(spawn(log.on_poll(number))));
}

async fn timer_ties(log: &Log<u8>) {
    for number in 0..3 {
        spawn(log.after(sleep(secs(1)), number));
        rondel::idle().await;
    }
}

async fn distinct_deadlines(log: &Log<u8>) {
    (0..3).for_each(|number| drop(spawn(log.after(sleep(ms(1 + u64::from(number))), number))));
}

async fn event_waiters(log: &Log<u8>) {
    let event = Event::new();
    for number in 0..3 {
        let event = event.clone();
        spawn(log.after(async move { event.wait().await }, number));
        rondel::idle().await;
    }
    event.set();
}

async fn receivers(log: &Log<u8>) {
    let (tx, rx) = channel::unbounded();
    for number in 0..3 {
        let rx = rx.clone();
        spawn(log.after(async move { rx.recv().await }, number));
        rondel::idle().await;
    }
    for _ in 0..3 {
        tx.try_send(()).unwrap();
        rondel::idle().await;
    }
}

async fn senders(log: &Log<u8>) {
    let (tx, rx) = channel::bounded(1);
    tx.try_send(9).unwrap();
    for number in 0..3 {
        let tx = tx.clone();
        spawn(async move { tx.send(number).await });
        rondel::idle().await;
    }
    for _ in 0..4 {
        log.push(rx.recv().await.unwrap());
    }
}

fn orders(builder: fn() -> Builder) -> [usize; 6] {
    [
        outcomes(builder, spawns),
        outcomes(builder, timer_ties),
        outcomes(builder, event_waiters),
        outcomes(builder, senders),
        outcomes(builder, receivers),
        outcomes(builder, distinct_deadlines),
    ]
}

#[test]
fn the_seed_alone_changes_no_order() {
    assert_eq!(orders(builder), [1; 6]);
}

#[test]
fn random_receivers_changes_only_who_receives() {
    assert_eq!(
        orders(|| builder().random_receivers(true)),
        [1, 1, 1, 1, 6, 1]
    );
}

#[test]
fn shuffle_reaches_every_order_but_keeps_deadlines() {
    assert_eq!(orders(|| builder().shuffle(true)), [6, 6, 6, 6, 6, 1]);
}
