//! Events, locks, and waiting on several things.

use std::{rc::Rc, time::Duration};

use criterion::Criterion;
use rondel::channel::{self, Receiver};
use rondel::sync::{Mutex, Semaphore};
use rondel::{Clock, Event, spawn, time, yield_now};

use crate::measure::{single, sized, start};

const TIMEOUT: Duration = Duration::from_secs(10);

pub fn bench(criterion: &mut Criterion) {
    sized(
        criterion,
        "event/pulse",
        Clock::Real,
        async |size, rounds| {
            let event = Event::new();
            let wait = |_| {
                let event = event.clone();
                async move {
                    loop {
                        event.wait().await;
                    }
                }
            };
            start(size, wait).await;
            let round = async || {
                event.pulse();
                yield_now().await;
            };
            rounds.time(round).await
        },
    );

    // Waiters are served in order, so each takes one turn in a round.
    sized(
        criterion,
        "sync/mutex",
        Clock::Real,
        async |size, rounds| {
            let mutex = Rc::new(Mutex::new(0_u64));
            let turn = async |mutex: &Mutex<u64>| {
                let mut count = mutex.lock().await;
                *count += 1;
                yield_now().await;
            };
            start(size - 1, |_| take_turns(mutex.clone(), turn)).await;
            rounds.time(async || turn(&mutex).await).await
        },
    );

    sized(
        criterion,
        "sync/semaphore",
        Clock::Real,
        async |size, rounds| {
            let semaphore = Rc::new(Semaphore::new(8));
            let turn = async |semaphore: &Semaphore| {
                let _permit = semaphore.acquire().await;
                yield_now().await;
            };
            start(size - 1, |_| take_turns(semaphore.clone(), turn)).await;
            rounds.time(async || turn(&semaphore).await).await
        },
    );

    single(criterion, "wait/select", async |rounds| {
        let [a, b, c] = three_channels();
        let round = async || {
            rondel::select! {
                value = a.recv() => assert!(value.is_some()),
                value = b.recv() => assert!(value.is_some()),
                value = c.recv() => assert!(value.is_some()),
                _ = time::sleep(TIMEOUT) => panic!("the sender stalled"),
            }
        };
        rounds.time(round).await
    });

    single(criterion, "wait/wait_any", async |rounds| {
        let receivers = three_channels();
        let round = async || {
            let watches = receivers.iter().map(Receiver::readable);
            let ready = rondel::wait_any(watches.chain([time::after(TIMEOUT)])).await;
            assert!(receivers[ready].try_recv().is_ok());
        };
        rounds.time(round).await
    });

    sized(
        criterion,
        "wait/wait_all",
        Clock::Real,
        async |size, rounds| {
            let mut handles = Vec::new();
            let round = async || {
                handles.clear();
                handles.extend((0..size).map(|_| spawn(async {})));
                rondel::wait_all(handles.iter().map(|handle| handle.exited())).await;
            };
            rounds.time(round).await
        },
    );

    single(criterion, "wait/join", async |rounds| {
        rounds
            .time(async || _ = rondel::join!(yield_now(), yield_now(), yield_now()))
            .await
    });
}

async fn take_turns<T>(shared: Rc<T>, turn: impl AsyncFn(&T)) {
    loop {
        turn(&shared).await;
    }
}

/// Channels that a coroutine feeds in turn, slowly enough that the receiver waits each time.
fn three_channels() -> [Receiver<()>; 3] {
    let [a, b, c] = [1; 3].map(channel::bounded);
    let senders = [a.0, b.0, c.0];
    drop(spawn(async move {
        for sender in senders.iter().cycle() {
            if sender.send(()).await.is_err() {
                break;
            }
            yield_now().await;
            yield_now().await;
        }
    }));
    [a.1, b.1, c.1]
}
