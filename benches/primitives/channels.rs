//! Channels of each kind.

use std::hint::black_box;

use criterion::Criterion;
use rondel::channel::{self, Receiver, Sender};
use rondel::{Clock, spawn};

use crate::measure::{single, sized, start};

pub fn bench(criterion: &mut Criterion) {
    single(criterion, "channel/try_send_and_try_recv", async |rounds| {
        let (sender, receiver) = channel::bounded(1);
        rounds.time_host(|| {
            assert!(black_box(&sender).try_send(1_u64).is_ok());
            assert!(black_box(&receiver).try_recv().is_ok());
        })
    });

    single(criterion, "channel/ping_pong", async |rounds| {
        let ((ping, pinged), (pong, ponged)) = (channel::bounded(1), channel::bounded(1));
        drop(spawn(forward(pinged, pong)));
        let round = async || {
            assert!(ping.send(1).await.is_ok());
            assert_eq!(ponged.recv().await, Some(1));
        };
        rounds.time(round).await
    });

    sized(
        criterion,
        "channel/many_senders",
        Clock::Real,
        async |size, rounds| {
            let (sender, receiver) = channel::bounded(64);
            let send = |index| {
                let sender = sender.clone();
                async move { while sender.send(index).await.is_ok() {} }
            };
            start(size, send).await;
            rounds.time(async || drain(&receiver, size).await).await
        },
    );

    sized(
        criterion,
        "channel/many_receivers",
        Clock::Real,
        async |size, rounds| {
            let ((jobs, queued), (done, results)) = (channel::unbounded(), channel::unbounded());
            start(size, |_| forward(queued.clone(), done.clone())).await;
            let round = async || {
                (0..size).for_each(|job| assert!(jobs.try_send(job).is_ok()));
                drain(&results, size).await;
            };
            rounds.time(round).await
        },
    );

    sized(
        criterion,
        "channel/recv_many",
        Clock::Real,
        async |size, rounds| {
            let (sender, receiver) = channel::unbounded();
            let mut values = Vec::new();
            let round = async || {
                values.clear();
                (0..size).for_each(|value| assert!(sender.try_send(value).is_ok()));
                assert_eq!(
                    receiver.recv_many(&mut values, usize::MAX).await as u64,
                    size
                );
            };
            rounds.time(round).await
        },
    );

    single(criterion, "channel/oneshot", async |rounds| {
        let round = async || {
            let (sender, receiver) = black_box(channel::oneshot());
            assert!(sender.send(1_u64).is_ok());
            assert!(receiver.await.is_ok());
        };
        rounds.time(round).await
    });

    sized(
        criterion,
        "channel/latest",
        Clock::Real,
        async |size, rounds| {
            let (sender, receiver) = channel::latest(0_u64);
            let follow = |_| {
                let mut receiver = receiver.clone();
                async move { while receiver.changed().await.is_ok() {} }
            };
            start(size, follow).await;
            let round = async || {
                assert!(sender.send(1).is_ok());
                rondel::yield_now().await;
            };
            rounds.time(round).await
        },
    );
}

async fn forward(from: Receiver<u64>, to: Sender<u64>) {
    while let Some(value) = from.recv().await
        && to.send(value).await.is_ok()
    {}
}

async fn drain(receiver: &Receiver<u64>, count: u64) {
    for _ in 0..count {
        assert!(receiver.recv().await.is_some());
    }
}
