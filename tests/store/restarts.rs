//! What survives closing, dropping and eviction.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use rondel::topology::store::Store;
use rondel::topology::{Bus, Channel, Key, Teller};
use rondel::{sleep, time, yield_now};

use crate::support::{at, place, read_sums, simulate, sums};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn only_checkpointed_inputs_survive_and_a_replay_counts_each_once() {
    let (path, _folder) = place();
    simulate(async {
        let store = Store::open(&path, sums).await.unwrap();
        store.input(1, |bus| bus.publish("a", 1)).await.unwrap();
        let start = time::now();
        store.acknowledged(1).await.unwrap();
        assert_eq!(time::now() - start, SECOND);
        store.input(2, |bus| bus.publish("a", 10)).await.unwrap();
        drop(store);

        let store = Store::open(&path, sums).await.unwrap();
        assert_eq!((store.offset(), read_sums(&store).await["a"]), (1, 1));
        for (offset, n) in [(1, 1), (2, 10)] {
            store
                .input(offset, |bus| bus.publish("a", n))
                .await
                .unwrap();
        }
        assert_eq!(read_sums(&store).await["a"], 11);
    });
}

/// Every stateful operator without a timer, on keys from outside and from handlers.
fn everything(bus: &Bus<(u8, u8), u64>, out: Teller<((u8, u8), u64)>) {
    let mix = |window: rondel::topology::Window<u64>| {
        window.iter().fold(0, |mix, n| (mix * 31 + n) % 1009)
    };
    let windows = bus
        .matching(|key| key.0 == 0)
        .slide(3)
        .stored("slide", 1)
        .map(mix)
        .partition(2)
        .stored("pairs", 1);
    windows.map(mix).divide(|_, n| (1, (n % 40) as u8));
    let groups = bus
        .matching(|key| key.0 == 1)
        .group(|n| n % 3)
        .stored("groups", 1)
        .map(move |(_, group)| mix(group));
    groups
        .map_with(0, |last, n| last.swap(|last| (last + n) % 1009))
        .stored("last", 2)
        .with_key()
        .tell(out.clone());
    let slowly = async |n| {
        yield_now().await;
        n
    };
    bus.on(&(0, 0))
        .map_async(slowly)
        .scan(0, |sum, n| *sum += n)
        .stored("named", 1)
        .with_key()
        .tell(out);
}

#[test]
fn restarts_and_evictions_change_no_result() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let inputs: Vec<_> = (0..300)
            .map(|_| ((0, random.u8(..30)), random.u64(..100)))
            .collect();
        let by_key = |outputs: Vec<((u8, u8), u64)>| {
            let mut all = BTreeMap::<_, Vec<_>>::new();
            outputs
                .into_iter()
                .for_each(|(key, n)| all.entry(key).or_default().push(n));
            all
        };
        let (path, _folder) = place();
        simulate(async {
            let ((teller, out), bus) = (Channel::new().split(), Bus::new());
            everything(&bus, teller.clone());
            inputs.iter().for_each(|(key, n)| bus.publish(key, *n));
            bus.drained().await;
            let expected = by_key(out.drain());

            let (mut outputs, mut next) = (Vec::new(), 0);
            while next < inputs.len() {
                let options = at(0).cache_entities(random.usize(10..100));
                let store = Store::open_with(&path, options, |bus| everything(bus, teller.clone()))
                    .await
                    .unwrap();
                assert_eq!(store.offset(), next as u64);
                for (key, n) in inputs.iter().skip(next).take(random.usize(1..150)) {
                    next += 1;
                    store
                        .input(next as u64, |bus| bus.publish(key, *n))
                        .await
                        .unwrap();
                }
                store.close().await.unwrap();
                outputs.extend(out.drain());
            }
            assert_eq!(by_key(outputs), expected, "seed {seed}");
        });
    }
}

#[test]
fn ten_times_the_cache_stays_within_it() {
    let (path, _folder) = place();
    simulate(async {
        let store = Store::open_with(&path, at(0).cache_entities(2000), sums)
            .await
            .unwrap();
        for offset in 1..=40_000 {
            store
                .input(offset, |bus| bus.publish(&(offset % 20_000).to_string(), 1))
                .await
                .unwrap();
            assert!(store.counters().entities <= 2000 + 8192);
        }
        let all = read_sums(&store).await;
        assert!(all.len() == 20_000 && all.values().all(|&sum| sum == 2));
        assert!(store.counters().entities <= 2000);
    });
}

#[test]
fn entities_load_on_first_use_and_all_at_once_when_many_are_used() {
    let (path, _folder) = place();
    let keys = |count: u32| (0..count).map(|n| n.to_string());
    simulate(async {
        let store = Store::open(&path, sums).await.unwrap();
        store
            .input(1, |bus| keys(1000).for_each(|key| bus.publish(&key, 1)))
            .await
            .unwrap();
        store.close().await.unwrap();

        let store = Store::open(&path, sums).await.unwrap();
        for (offset, used, loaded) in [
            (2, 0, 0),
            (3, 10, 10),
            (4, 600, 600),
            (5, 1100, 1100),
            (6, 1, 1100),
        ] {
            store
                .input(offset, |bus| {
                    keys(used).for_each(|key| bus.publish(&key, 1))
                })
                .await
                .unwrap();
            store.checkpoint().await.unwrap();
            assert_eq!(store.counters().entities, loaded);
        }
        let all = read_sums(&store).await;
        assert_eq!(
            ["0", "9", "599", "999", "1099"].map(|key| all[key]),
            [5, 4, 3, 2, 1]
        );
    });
}

#[test]
fn a_stored_deadline_is_kept_between_rare_checkpoints() {
    let (path, _folder) = place();
    let (teller, out) = Channel::new().split();
    let build = |bus: &Bus<str, u64>| {
        bus.on("n")
            .debounce(SECOND * 600)
            .stored("quiet", 1)
            .tell(teller.clone());
    };
    simulate(async {
        let options = at(0).checkpoint_every(Duration::MAX);
        let store = Store::open_with(&path, options.clone(), build)
            .await
            .unwrap();
        store.input(1, |bus| bus.publish("n", 7)).await.unwrap();
        store.close().await.unwrap();
        let _store = Store::open_with(&path, options, build).await.unwrap();
        assert_eq!(rondel::timeout(SECOND * 601, out.recv()).await, Ok(Some(7)));
        assert_eq!(time::now().as_nanos(), 600_000_000_000);
    });
}

#[test]
fn a_stored_window_takes_the_size_that_the_topology_now_has() {
    let (path, _folder) = place();
    let (teller, out) = Channel::new().split();
    for (size, values, last) in [
        (100, 1..=100, 1..=100),
        (2, 101..=101, 100..=101),
        (70, 102..=200, 131..=200),
    ] {
        let build = |bus: &Bus<str, u64>| {
            bus.on("n")
                .slide(size)
                .stored("recent", 1)
                .tell(teller.clone());
        };
        simulate(async {
            let store = Store::open(&path, build).await.unwrap();
            store
                .input(*values.end(), |bus| {
                    values.for_each(|n| bus.publish("n", n))
                })
                .await
                .unwrap();
            store.close().await.unwrap();
        });
        assert_eq!(out.drain().pop().unwrap().to_vec(), Vec::from_iter(last));
    }
}

#[test]
fn deadlines_go_on_across_a_restart_and_fire_if_they_were_missed() {
    let (path, _folder) = place();
    let (teller, out) = Channel::new().split();
    let run = |start, offset, key: &'static str, lasts| {
        simulate(async {
            let build = |bus: &Bus<str, u64>| {
                let timed = |n| (n, time::now().as_nanos() / 1_000_000_000);
                bus.matching(|_| true)
                    .debounce(SECOND * 60)
                    .stored("quiet", 1)
                    .map(timed)
                    .tell(teller.clone());
            };
            let store = Store::open_with(&path, at(start), build).await.unwrap();
            store
                .input(offset, |bus| bus.publish(key, offset))
                .await
                .unwrap();
            sleep(SECOND * lasts).await;
            store.close().await.unwrap();
            out.drain()
        })
    };
    assert_eq!(run(0, 1, "a", 10), []);
    assert_eq!(run(20, 2, "b", 50), [(1, 40)]);
    assert_eq!(run(1000, 3, "b", 1), [(2, 0)]);
}

#[test]
fn evicted_entities_expire_on_time_and_stay_deleted() {
    let (path, _folder) = place();
    let (teller, out) = Channel::new().split();
    let build = |bus: &Bus<str, u64>| {
        let totals = bus
            .matching(|_| true)
            .expire_after(SECOND * 30)
            .fold(0, |sum, n| *sum += n)
            .stored("sum", 1);
        totals.tell(teller.clone());
    };
    simulate(async {
        let store = Store::open_with(&path, at(0).cache_entities(10), build)
            .await
            .unwrap();
        store
            .input(1, |bus| {
                (0..100).for_each(|n| bus.publish(&n.to_string(), 1))
            })
            .await
            .unwrap();
        sleep(SECOND * 10).await;
        assert_eq!((store.counters().entities, out.drain()), (0, vec![]));
        sleep(SECOND * 20 + SECOND / 10).await;
        assert_eq!(out.drain(), [1; 100]);
        store.input(2, |bus| bus.publish("99", 5)).await.unwrap();
        store.close().await.unwrap();

        let store = Store::open_with(&path, at(31), build).await.unwrap();
        assert_eq!(read_sums(&store).await, [("99".to_owned(), 5)].into());
    });
}

fn fixture_topology(bus: &Bus<Key, u64>, out: Teller<Vec<u64>>) {
    let sensors = bus
        .matching(|key| key.starts_with(["sensor"]))
        .expire_after(SECOND * 3600);
    let windows = sensors
        .scan(0, |sum, n| *sum += n)
        .stored("sum", 1)
        .slide(3)
        .stored("recent", 4);
    windows.map(|window| window.to_vec()).tell(out.clone());
    bus.on(&"door".into())
        .debounce(SECOND * 60)
        .stored("quiet", 1)
        .map(|n| vec![n])
        .tell(out);
}

/// The fixture is `fixture_topology`, opened `at(0)` and closed after one input with the offset 42:
/// 1, 2, 3 and 4 under `["sensor", "kiln"]`, and 7 under `"door"`.
#[test]
fn a_store_of_format_version_1_opens() {
    let (path, _folder) = place();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/store/fixtures/format-1.store");
    std::fs::copy(fixture, &path).unwrap();
    simulate(async {
        let (teller, out) = Channel::new().split();
        let store = Store::open_with(&path, at(50), |bus| fixture_topology(bus, teller))
            .await
            .unwrap();
        assert_eq!(store.offset(), 42);
        store
            .input(43, |bus| bus.publish(&["sensor", "kiln"].into(), 5))
            .await
            .unwrap();
        assert_eq!(out.recv().await.unwrap(), [6, 10, 15]);
        assert_eq!(
            (out.recv().await.unwrap(), time::now().as_nanos()),
            (vec![7], 10_000_000_000)
        );
    });
}
