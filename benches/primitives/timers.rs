//! Arming, cancelling and firing timers.

use std::{pin::pin, time::Duration};

use criterion::Criterion;
use futures_util::poll;
use rondel::{Clock, sleep, time, timeout, yield_now};

use crate::measure::{single, sized, start};

const HOUR: Duration = Duration::from_secs(3_600);

pub fn bench(criterion: &mut Criterion) {
    sized(
        criterion,
        "timer/arm_and_cancel",
        Clock::Real,
        async |size, rounds| {
            start(size - 1, |index| sleep(HOUR + scatter(index))).await;
            let round = async || {
                for index in 0..size {
                    assert!(poll!(pin!(sleep(HOUR + scatter(index)))).is_pending());
                }
            };
            rounds.time(round).await
        },
    );

    // On the virtual clock no time goes to sleeping. Each timer fires once in a round.
    sized(
        criterion,
        "timer/arm_and_fire",
        Clock::Virtual,
        async |size, rounds| {
            let sleeper = async |index| {
                sleep(scatter(index)).await;
                loop {
                    sleep(SPREAD).await;
                }
            };
            start(size - 1, sleeper).await;
            rounds.time(async || sleep(SPREAD).await).await
        },
    );

    single(criterion, "timer/timeout", async |rounds| {
        rounds
            .time(async || assert!(timeout(HOUR, yield_now()).await.is_ok()))
            .await
    });

    sized(
        criterion,
        "timer/interval",
        Clock::Virtual,
        async |size, rounds| {
            let ticker = async |_| {
                let mut interval = time::interval(SPREAD);
                loop {
                    interval.tick().await;
                }
            };
            start(size - 1, ticker).await;
            let mut interval = time::interval(SPREAD);
            rounds.time(async || _ = interval.tick().await).await
        },
    );
}

const SPREAD: Duration = Duration::from_secs(1);

/// A duration below [`SPREAD`] that follows no order of `index`.
fn scatter(index: u64) -> Duration {
    let hash = index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    Duration::from_nanos(hash % SPREAD.as_nanos() as u64)
}
