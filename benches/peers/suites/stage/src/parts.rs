//! The other kinds of stage, each in one large run and in ten runs of a tenth of the size.

use std::time::Duration;

use rondel::channel::{Receiver, bounded};
use rondel::stage::{self, Flow, Overflow, Stage};
use rondel::{Clock, Executor, idle};
use rondel_peers::{Floor, Sample, Workload};

const ITEMS: u64 = 100_000;

fn numbers(count: u64) -> Receiver<u64> {
    let (tx, rx) = bounded(64);
    stage::source("numbers", 0..count, tx).detach();
    rx
}

async fn count<T: 'static>(inputs: impl IntoIterator<Item = Receiver<T>>) -> u64 {
    let count = |input| stage::sink("count", input, 0, |count, _| *count += 1);
    let counts = rondel::promise::all(Vec::from_iter(inputs.into_iter().map(count)));
    counts.await.expect("they end").iter().sum()
}

/// `run` moves that many items, and counts them.
fn workload(name: &str, title: &str, run: impl AsyncFn(u64) -> u64 + Copy + 'static) -> Workload {
    let time = move |runs: u64| {
        let once = |_| Executor::with_clock(Clock::Virtual).block_on(run(ITEMS / runs));
        Sample::time(|| (0..runs).map(once).sum())
    };
    Workload::new(&format!("part-{name}"), title, ITEMS, ITEMS)
        .floor(Floor::Against("tenth", 0.67))
        .rondel("", move || time(1))
        .reference("a tenth of the size", move || time(10))
}

pub fn workloads() -> Vec<Workload> {
    vec![
        workload("source", "Source to sink", async |items| {
            count([numbers(items)]).await
        }),
        workload("zip", "Zip", async |items| {
            let (tx, rx) = bounded(64);
            stage::zip("zip", numbers(items), numbers(items), tx).detach();
            count([rx]).await
        }),
        workload("balance", "Balance over 4", async |items| {
            let (txs, rxs): (Vec<_>, Vec<_>) = (0..4).map(|_| bounded(64)).unzip();
            stage::balance("balance", numbers(items), txs).detach();
            count(rxs).await
        }),
        workload("throttle", "Throttle to 100 a second", async |items| {
            let (tx, rx) = bounded(64);
            stage::throttle("throttle", numbers(items), tx, 100, Duration::from_secs(1)).detach();
            count([rx]).await
        }),
        workload("buffer", "Fill a buffer, then drain it", async |items| {
            let (tx, rx) = bounded(64);
            let flow = Flow::new("buffer", numbers(items), tx);
            let flow = flow.buffered(items as usize, Overflow::Backpressure);
            flow.start(|item, out| out.push(item)).detach();
            rondel::sleep(Duration::from_secs(1)).await;
            count([rx]).await
        }),
        workload(
            "callback",
            "Callback on a full DropHead link",
            async |items| {
                let (stage, (tx, rx)) = (Stage::new("calls", ()), bounded(64));
                let callback = stage.callback("call");
                let out = callback.buffered(&stage.outlet("out", tx), 64, Overflow::DropHead);
                let callback = callback.on_call(move |_, item| out.push(item));
                stage.start().detach();
                for item in 0..items {
                    callback.call(item).expect("it runs");
                    rondel::task::cooperate().await;
                }
                drop(callback);
                idle().await;
                count([rx]).await + stage.counters()[0].dropped
            },
        ),
        workload(
            "wide-merge",
            "Merge of an input per 100 items",
            async |items| {
                let (tx, rx) = bounded(64);
                stage::merge("merge", (0..items / 100).map(|_| numbers(100)), tx).detach();
                count([rx]).await
            },
        ),
        workload(
            "wide-broadcast",
            "Broadcast to an outlet per 100 items",
            async |items| {
                let (txs, rxs): (Vec<_>, Vec<_>) = (0..items / 100).map(|_| bounded(4)).unzip();
                stage::broadcast("broadcast", numbers(100), txs).detach();
                count(rxs).await
            },
        ),
        workload(
            "wide-balance",
            "Balance over an outlet per 100 items",
            async |items| {
                let (txs, rxs): (Vec<_>, Vec<_>) = (0..items / 100).map(|_| bounded(4)).unzip();
                stage::balance("balance", numbers(items), txs).detach();
                count(rxs).await
            },
        ),
    ]
}
