//! Linked stages beside the same graphs of tokio tasks, and of hand-written rondel coroutines.
//!
//! In every graph plain tasks make the numbers and sum them, so only the middle differs.

mod idle;
mod parts;
mod stages;
mod tasks;

use std::process::ExitCode;

use rondel_peers::{Floor, Sample, Workload};

/// The length of the chain, and the width of the fan-out and the fan-in.
const WIDTH: u64 = 4;

/// Runs a graph with channels of some capacity on some count of items, and gives the sum.
type Graph = fn(usize, u64) -> u64;

fn sum_below(count: u64) -> u64 {
    count * (count - 1) / 2
}

fn graphs(capacity: usize, items: u64) -> [Workload; 3] {
    let workload = |name, title, expected, graphs: [Graph; 4]| {
        let [stages, by_hand, tokio, tokio_batched] =
            graphs.map(|graph| move || Sample::time(|| graph(capacity, items)));
        let (name, title) = (
            format!("{name}-{capacity}"),
            format!("{title}, channels of {capacity}"),
        );
        Workload::new(&name, &title, items, expected)
            .floor(Floor::Fastest(5.0))
            .floor(Floor::Against("by hand", 0.67))
            .rondel("", stages)
            .reference("coroutines by hand", by_hand)
            .peer("tokio", tokio)
            .peer("tokio recv_many", tokio_batched)
    };
    macro_rules! contenders {
        ($graph:ident) => {
            [
                stages::$graph,
                tasks::by_hand::$graph,
                tasks::on_tokio::$graph,
                tasks::on_tokio_batched::$graph,
            ]
        };
    }
    let sum = sum_below(items);
    [
        workload(
            "chain",
            "Chain of 4",
            sum + WIDTH * items,
            contenders!(chain),
        ),
        workload("fan-out", "Fan-out to 4", WIDTH * sum, contenders!(fan_out)),
        workload(
            "fan-in",
            "Fan-in from 4",
            WIDTH * sum_below(items / WIDTH),
            contenders!(fan_in),
        ),
    ]
}

fn main() -> ExitCode {
    let mut workloads = Vec::new();
    workloads.extend(graphs(64, 200_000));
    workloads.extend(graphs(8, 100_000));
    workloads.extend(graphs(1, 40_000));
    workloads.extend(idle::workloads());
    workloads.extend(parts::workloads());
    rondel_peers::run("Linked stages", workloads)
}
