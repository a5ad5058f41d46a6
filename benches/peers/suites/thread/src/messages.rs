//! Bounded channels. Each runs the same code, on its own runtime; flume has none, and runs both on
//! tokio's and on the barest `block_on`.

use std::thread;

use rondel_peers::{Floor, Sample, Workload};

use crate::{on_tokio, sum_below};

/// A channel, and the runtime that waits on it.
trait Kit {
    type Sender: Clone + Send + 'static;
    type Receiver: Send + 'static;

    fn channel(capacity: usize) -> (Self::Sender, Self::Receiver);
    fn block_on<T>(future: impl Future<Output = T>) -> T;
    fn blocking_send(sender: &Self::Sender, value: u64);
    async fn send(sender: &Self::Sender, value: u64);
    async fn recv(receiver: &mut Self::Receiver) -> Option<u64>;
}

macro_rules! kit {
    ($name:ident, $($module:ident)::+, $channel:ident, $block_on:path, $blocking_send:ident, $send:ident, |$receiver:ident| $recv:expr) => {
        struct $name;

        impl Kit for $name {
            type Sender = $($module)::+::Sender<u64>;
            type Receiver = $($module)::+::Receiver<u64>;

            fn channel(capacity: usize) -> (Self::Sender, Self::Receiver) {
                $($module)::+::$channel(capacity)
            }

            fn block_on<T>(future: impl Future<Output = T>) -> T {
                $block_on(future)
            }

            fn blocking_send(sender: &Self::Sender, value: u64) {
                sender.$blocking_send(value).expect("the receiver is there");
            }

            async fn send(sender: &Self::Sender, value: u64) {
                sender.$send(value).await.expect("the receiver is there");
            }

            async fn recv($receiver: &mut Self::Receiver) -> Option<u64> {
                $recv
            }
        }
    };
}

kit! { Rondel, rondel::thread, channel, rondel::block_on, blocking_send, send, |rx| rx.recv().await }
kit! { Tokio, tokio::sync::mpsc, channel, on_tokio, blocking_send, send, |rx| rx.recv().await }
kit! { FlumeOnTokio, flume, bounded, on_tokio, send, send_async, |rx| rx.recv_async().await.ok() }
kit! { Flume, flume, bounded, futures_executor::block_on, send, send_async, |rx| rx.recv_async().await.ok() }

macro_rules! workload {
    ($name:literal, $title:literal, $count:expr, $run:ident($($argument:expr),*)) => {
        Workload::new($name, $title, $count, sum_below($count))
            .floor(Floor::Fastest(1.0))
            .rondel("", || Sample::time(|| $run::<Rondel>($count, $($argument),*)))
            .peer("tokio", || Sample::time(|| $run::<Tokio>($count, $($argument),*)))
            .peer("flume + tokio", || Sample::time(|| $run::<FlumeOnTokio>($count, $($argument),*)))
            .peer("flume + futures", || Sample::time(|| $run::<Flume>($count, $($argument),*)))
    };
}

#[rustfmt::skip]
pub fn workloads() -> Vec<Workload> {
    vec![
        workload!("send-1024", "Thread to coroutine, capacity 1,024", 400_000, from_threads(1024, 1)),
        workload!("send-16", "Thread to coroutine, capacity 16", 40_000, from_threads(16, 1)),
        workload!("send-four", "Four threads to a coroutine, capacity 1,024", 200_000, from_threads(1024, 4)),
        workload!("async-1024", "Coroutine to coroutine, capacity 1,024", 400_000, from_coroutine(1024)),
        workload!("async-16", "Coroutine to coroutine, capacity 16", 40_000, from_coroutine(16)),
        workload!("round-trip", "Round trip between two executors", 2_000, round_trips()),
    ]
}

async fn total<K: Kit>(mut receiver: K::Receiver) -> u64 {
    let mut sum = 0;
    while let Some(value) = K::recv(&mut receiver).await {
        sum += value;
    }
    sum
}

fn from_threads<K: Kit>(count: u64, capacity: usize, threads: usize) -> u64 {
    let (sender, receiver) = K::channel(capacity);
    thread::scope(|scope| {
        for (first, sender) in (0..).zip(vec![sender; threads]) {
            let values = (first..count).step_by(threads);
            scope.spawn(move || values.for_each(|value| K::blocking_send(&sender, value)));
        }
        K::block_on(total::<K>(receiver))
    })
}

fn from_coroutine<K: Kit>(count: u64, capacity: usize) -> u64 {
    let (sender, receiver) = K::channel(capacity);
    thread::scope(|scope| {
        scope.spawn(move || {
            K::block_on(async {
                for value in 0..count {
                    K::send(&sender, value).await;
                }
            });
        });
        K::block_on(total::<K>(receiver))
    })
}

fn round_trips<K: Kit>(count: u64) -> u64 {
    let ((ask, mut questions), (answer, mut answers)) = (K::channel(1), K::channel(1));
    thread::scope(|scope| {
        scope.spawn(move || {
            K::block_on(async {
                while let Some(value) = K::recv(&mut questions).await {
                    K::send(&answer, value).await;
                }
            });
        });
        K::block_on(async move {
            let mut sum = 0;
            for value in 0..count {
                K::send(&ask, value).await;
                sum += K::recv(&mut answers).await.expect("an answer");
            }
            sum
        })
    })
}
