//! More entities than the cache holds. Each gets two values, too far apart to stay in memory.
//!
//! Each run is a process of its own, so that its peak resident size is its own too.

use std::process::Command;
use std::time::Instant;

use rondel::topology::Bus;
use rondel::topology::store::{Error, Options, Store};
use rondel_peers::{Sample, Workload};

const CACHE: u64 = 100_000;
const ENTITIES: &str = "DURABLE_SUITE_ENTITIES";

/// Gives the number of entities that have had both values.
async fn count_twice(entities: u64) -> Result<u64, Error> {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::default()
        .cache_entities(CACHE as usize)
        .cache_bytes(8 << 20);
    let build = |bus: &Bus<u64, u64>| {
        let counts = bus.matching(|_| true).fold(0, |count, n| *count += n);
        counts.stored("count", 1).consume(drop);
    };
    let store = Store::open_with(folder.path().join("store"), options, build).await?;
    for offset in 1..=2 * entities {
        let key = (offset % entities).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        store.input(offset, |bus| bus.publish(&key, 1)).await?;
    }
    let mut twice = 0;
    let visit = |_, count: u64| twice += u64::from(count == 2);
    store.read("count", visit).await?;
    store.close().await.map(|()| twice)
}

/// In a child process, prints the result, the nanoseconds and the peak bytes, and exits.
pub fn serve_as_child() {
    let Ok(entities) = std::env::var(ENTITIES) else {
        return;
    };
    let start = Instant::now();
    let result = rondel::block_on(count_twice(entities.parse().unwrap())).unwrap();
    let nanos = start.elapsed().as_nanos();
    let status = std::fs::read_to_string("/proc/self/status").expect("this runs on Linux");
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let peak: u64 = peak.unwrap().trim().parse().unwrap();
    println!("{result} {nanos} {}", peak * 1024);
    std::process::exit(0);
}

/// The time and the peak memory.
fn in_child(entities: u64) -> [Sample; 2] {
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.env(ENTITIES, entities.to_string()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let line = String::from_utf8(output.stdout).unwrap();
    let mut numbers = line.split_whitespace().map(|n| n.parse::<u64>().unwrap());
    let result = numbers.next().unwrap();
    [(); 2].map(|()| Sample {
        cost: numbers.next().unwrap() as f64,
        result,
    })
}

pub fn workloads() -> Vec<Workload> {
    let pair = |times: u64| {
        let entities = times * CACHE;
        let workload = |what, operations| {
            let title = format!("{times} times the cache: {what}");
            Workload::new(
                &format!("store-{what}-{times}x"),
                &title,
                operations,
                entities,
            )
            .once()
        };
        [
            workload("time", 2 * entities).rondel("", move || in_child(entities)[0]),
            (workload("memory", 1).in_bytes()).rondel("", move || in_child(entities)[1]),
        ]
    };
    [1, 3, 10, 30].into_iter().flat_map(pair).collect()
}
