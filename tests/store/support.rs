use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rondel::topology::Bus;
use rondel::topology::store::{Options, Store};
use rondel::{Clock, Executor};

pub fn simulate<T>(test: impl Future<Output = T>) -> T {
    Executor::with_clock(Clock::Virtual).block_on(test)
}

/// A path for a store, and what deletes its folder.
pub fn place() -> (PathBuf, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (folder.path().join("test.store"), folder)
}

/// Options for a run that starts this many seconds after a fixed time.
pub fn at(seconds: u64) -> Options {
    Options::default()
        .start_time(SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + seconds))
}

pub fn sums(bus: &Bus<str, u64>) {
    bus.matching(|_| true)
        .scan(0, |sum, n| *sum += n)
        .stored("sum", 1)
        .consume(drop);
}

pub async fn read_sums(store: &Store<str, u64>) -> BTreeMap<String, u64> {
    let mut all = BTreeMap::new();
    store
        .read("sum", |key, sum| assert!(all.insert(key, sum).is_none()))
        .await
        .unwrap();
    all
}
