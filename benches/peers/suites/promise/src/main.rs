//! Promise streams beside bare channels, and promises beside the same shapes on tokio.

use std::process::ExitCode;
use std::time::Instant;

use futures_util::{StreamExt, future, stream};
use rondel::promise::{self, PromiseStream};
use rondel_peers::{Floor, Sample, Workload};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;

const ITEMS: u64 = 300_000;
const PROMISES: u64 = 1000;
const ROUNDS: u64 = 50;

async fn timed(work: impl Future<Output = u64>) -> Sample {
    let start = Instant::now();
    let result = work.await;
    Sample::new(start.elapsed(), result)
}

fn on_rondel(work: impl Future<Output = u64>) -> Sample {
    rondel::block_on(timed(work))
}

fn on_tokio(work: impl Future<Output = u64>) -> Sample {
    let runtime = tokio::runtime::Builder::new_current_thread().build_local(Default::default());
    runtime.expect("tokio starts").block_on(timed(work))
}

fn numbers(capacity: usize) -> PromiseStream<u64, (), ()> {
    promise::produce(capacity, async |out| {
        for number in 0..ITEMS {
            out.write(number).await;
        }
        Ok(())
    })
}

async fn plain_consumer(capacity: usize) -> u64 {
    let sum = numbers(capacity).stream_with(0, |sum, number| *sum += number);
    sum.await.unwrap().0
}

async fn async_consumer(capacity: usize) -> u64 {
    let sum = numbers(capacity).stream_with_async(0, async |sum, number| *sum += number);
    sum.await.unwrap().0
}

async fn bare_channel(capacity: usize) -> u64 {
    let (sender, receiver) = rondel::channel::bounded(capacity);
    rondel::spawn(async move {
        for number in 0..ITEMS {
            sender.send(number).await.unwrap();
        }
    });
    let sum = rondel::spawn(async move {
        let mut sum = 0;
        while let Some(number) = receiver.recv().await {
            sum += number;
        }
        sum
    });
    sum.await.unwrap()
}

async fn tokio_stream(capacity: usize) -> u64 {
    let (sender, mut receiver) = mpsc::channel(capacity);
    spawn_local(async move {
        for number in 0..ITEMS {
            sender.send(number).await.unwrap();
        }
    });
    let numbers = stream::poll_fn(move |cx| receiver.poll_recv(cx));
    let sum = spawn_local(numbers.fold(0, |sum, number| future::ready(sum + number)));
    sum.await.unwrap()
}

async fn repeat(round: impl AsyncFn() -> u64) -> u64 {
    let mut sum = 0;
    for _ in 0..ROUNDS {
        sum += round().await;
    }
    sum
}

async fn rondel_chain() -> u64 {
    let first = promise::resolved::<_, ()>(0);
    let last = (0..PROMISES).fold(first, |step, _| step.then(|count| count + 1));
    last.await.unwrap()
}

/// A task for each step makes the chain eager, as a promise is.
async fn tokio_chain() -> u64 {
    let first = spawn_local(async { 0 });
    let last = (0..PROMISES).fold(first, |step, _| {
        spawn_local(async { step.await.unwrap() + 1 })
    });
    last.await.unwrap()
}

async fn rondel_all() -> u64 {
    let (resolvers, promises): (Vec<_>, Vec<_>) =
        (0..PROMISES).map(|_| promise::pending::<_, ()>()).unzip();
    let values = promise::all(promises);
    rondel::spawn(async {
        rondel::yield_now().await;
        resolvers
            .into_iter()
            .for_each(|resolver| resolver.resolve(1));
    });
    values.await.unwrap().iter().sum()
}

async fn tokio_all() -> u64 {
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..PROMISES).map(|_| oneshot::channel()).unzip();
    let values = spawn_local(future::try_join_all(receivers));
    spawn_local(async {
        senders
            .into_iter()
            .for_each(|sender| sender.send(1).unwrap())
    });
    values.await.unwrap().unwrap().iter().sum()
}

fn main() -> ExitCode {
    let mut workloads = Vec::from([1, 30, 1000].map(|capacity| {
        let title = format!("Stream through a buffer of {capacity}, per item");
        Workload::new(
            &format!("stream-{capacity}"),
            &title,
            ITEMS,
            ITEMS * (ITEMS - 1) / 2,
        )
        .floor(Floor::Fastest(5.0))
        // At most 1.5 times its cost.
        .floor(Floor::Against("bare channel", 0.667))
        .rondel("plain consumer", move || {
            on_rondel(plain_consumer(capacity))
        })
        .reference("async consumer", move || {
            on_rondel(async_consumer(capacity))
        })
        .reference("bare channel", move || on_rondel(bare_channel(capacity)))
        .peer("tokio", move || on_tokio(tokio_stream(capacity)))
    }));
    let steps = ROUNDS * PROMISES;
    workloads.extend([
        Workload::new(
            "chain",
            "An eager chain of 1,000 steps, per step",
            steps,
            steps,
        )
        .rondel("", || on_rondel(repeat(rondel_chain)))
        .peer("tokio", || on_tokio(repeat(tokio_chain))),
        Workload::new("all", "Wait for all of 1,000, per promise", steps, steps)
            .rondel("", || on_rondel(repeat(rondel_all)))
            .peer("tokio", || on_tokio(repeat(tokio_all))),
    ]);
    rondel_peers::run("Promises", workloads)
}
