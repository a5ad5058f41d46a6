//! Other shapes of topology, each at two sizes, to show how the cost of a value grows.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rondel::topology::{Bus, Chain, Operator, Sharded, Subscription};
use rondel::{Clock, Executor};
use rondel_peers::{Sample, Workload};

use crate::{Input, checksum};

const VALUES: u64 = 2_000_000;

fn input(keys: u64) -> Input {
    Input {
        keys,
        values: VALUES,
    }
}

fn total() -> u64 {
    input(1).pairs().map(|(_, value)| value).sum()
}

fn feed(bus: &Bus<u64, u64>, keys: u64) {
    let pairs = input(keys).pairs();
    pairs.for_each(|(key, value)| bus.publish(&key, value));
}

fn running_sum(
    chain: Chain<u64, u64, impl Operator<u64, u64, Out = u64>>,
    out: impl Fn(u64) + 'static,
) -> Subscription {
    chain.scan(0, |sum, n| *sum += n).consume(out)
}

fn names(keys: u64) -> Vec<String> {
    (0..keys).map(|key| format!("sensor/{key}")).collect()
}

fn strings(keys: u64) -> Sample {
    let (bus, (sum, add), names) = (Bus::<str, u64>::new(), checksum(), names(keys));
    let sums = bus.matching(|_| true).scan(0, |sum, n| *sum += n);
    sums.consume(add);
    Sample::time(|| {
        let pairs = input(keys).pairs();
        pairs.for_each(|(key, value)| bus.publish(&names[key as usize], value));
        sum.get()
    })
}

fn strings_by_hand(keys: u64) -> Sample {
    let (mut sums, names) = (HashMap::<String, u64>::new(), names(keys));
    let step = |(key, value)| {
        let name = &names[key as usize];
        let Some(sum) = sums.get_mut(name) else {
            sums.insert(name.clone(), value);
            return value;
        };
        *sum += value;
        *sum
    };
    Sample::time(|| input(keys).pairs().map(step).sum())
}

fn named(keys: u64) -> Sample {
    let (bus, (sum, add)) = (Bus::new(), checksum());
    (0..keys).for_each(|key| _ = running_sum(bus.on(&key), add.clone()));
    Sample::time(|| {
        feed(&bus, keys);
        sum.get()
    })
}

/// Each of 10,000 keys matches one of the matchers.
fn matchers(count: u64) -> Sample {
    let (bus, (sum, add)) = (Bus::new(), checksum());
    for own in 0..count {
        running_sum(bus.matching(move |key| key % count == own), add.clone());
    }
    Sample::time(|| {
        feed(&bus, 10_000);
        sum.get()
    })
}

fn unmatched(keys: u64) -> Sample {
    let bus = Bus::new();
    running_sum(bus.matching(|&key| key == u64::MAX), drop);
    Sample::time(|| {
        feed(&bus, keys);
        bus.counters().dropped
    })
}

/// Subscribes, gives each subscription a value, and cancels, `live` subscriptions at a time.
fn churn(live: u64) -> Sample {
    let (bus, (sum, add)) = (Bus::new(), checksum());
    Sample::time(|| {
        for _ in 0..VALUES / 10 / live {
            let all = Vec::from_iter((0..live).map(|key| running_sum(bus.on(&key), add.clone())));
            (0..live).for_each(|key| bus.publish(&key, 1));
            all.iter().for_each(Subscription::cancel);
        }
        sum.get()
    })
}

/// A pipeline through named keys. The cost is for each hop.
fn hops(count: u64) -> Sample {
    let (bus, (sum, add)) = (Bus::<u64, u64>::new(), checksum());
    (1..count).for_each(|key| _ = bus.on(&key).map(|n| n + 1).publish(&(key + 1)));
    bus.on(&count).consume(add);
    Sample::time(|| {
        (0..VALUES / count).for_each(|_| bus.publish(&1, 1));
        sum.get()
    })
}

/// Closes pipelines of folds that were subscribed from last to first. The cost is for each fold.
fn closing(count: u64) -> Sample {
    let (sum, add) = checksum();
    let buses = Vec::from_iter((0..VALUES / 10 / count).map(|_| {
        let bus = Bus::<u64, u64>::new();
        bus.on(&count).consume(add.clone());
        for key in (0..count).rev() {
            bus.on(&key).fold(1, |sum, n| *sum += n).publish(&(key + 1));
        }
        bus.publish(&0, 0);
        bus
    }));
    Sample::time(|| {
        buses.iter().for_each(Bus::close);
        sum.get()
    })
}

/// Feeds a chain on a virtual clock, one value a microsecond, and closes the bus. `build` is given
/// the time in which as many values come as there are keys.
fn timed<O: Operator<u64, u64, Out = u64>>(
    keys: u64,
    build: impl FnOnce(&Bus<u64, u64>, Duration) -> Chain<u64, u64, O>,
) -> Sample {
    let (executor, bus, (sum, add)) =
        (Executor::with_clock(Clock::Virtual), Bus::new(), checksum());
    executor.enter(|| build(&bus, Duration::from_micros(keys)).consume(add));
    Sample::time(|| {
        for (n, (key, value)) in input(keys).pairs().enumerate() {
            bus.publish(&key, value);
            executor.advance(Duration::from_micros(1));
            if n % 100 == 0 {
                executor.tick();
            }
        }
        bus.close();
        executor.block_on(async { bus.closed().await });
        sum.get()
    })
}

/// About two in three values find their entity alive.
fn expiry(keys: u64) -> Sample {
    timed(keys, |bus, round| {
        let all = bus.matching(|_| true).expire_after(round);
        all.fold(0, |sum, n| *sum += n)
    })
}

fn limit(keys: u64) -> Sample {
    timed(keys, |bus, _| {
        let all = bus.matching(|_| true).max_entities(keys as usize / 2);
        all.fold(0, |sum, n| *sum += n)
    })
}

fn periods(keys: u64) -> Sample {
    timed(keys, |bus, round| {
        let windows = bus.matching(|_| true).partition_every(round);
        windows.map(|window| window.iter().sum())
    })
}

fn calls(keys: u64) -> Sample {
    timed(keys, |bus, _| bus.matching(|_| true).map_async(async |n| n))
}

/// Each window is kept until the next has been made.
fn kept(size: u64) -> Sample {
    let (bus, (sum, add), mut latest) = (Bus::new(), checksum(), None);
    bus.on(&0).slide(size as usize).consume(move |window| {
        add(*latest.insert(window).last().unwrap());
    });
    Sample::time(|| {
        feed(&bus, 1);
        sum.get()
    })
}

/// Each value is published again under another key, which in half the cases is on the other shard.
fn crossing(keys: u64) -> Sample {
    rondel::block_on(async {
        let total = Arc::new(AtomicU64::new(0));
        let shared = total.clone();
        let build = move |bus: &Bus<u64, u64>| {
            bus.matching(move |&key| key < keys)
                .divide(move |key, _| key + keys);
            bus.matching(move |&key| key >= keys)
                .fold(0, |sum, n| *sum += n)
                .consume(move |sum| _ = shared.fetch_add(sum, Ordering::Relaxed));
        };
        let (shards, start) = (Sharded::new(2, build).unwrap(), std::time::Instant::now());
        for (key, value) in input(keys).pairs() {
            shards.publish(&key, value).await.unwrap();
        }
        shards.close().await.unwrap();
        Sample::new(start.elapsed(), total.load(Ordering::Relaxed))
    })
}

/// A name, a title with `#` for the size, two sizes, and the code.
type Shape = (&'static str, &'static str, [u64; 2], fn(u64) -> Sample);

pub fn all() -> Vec<Workload> {
    let mut all = Vec::new();
    let (tiny, few, many) = ([10, 1_000], [1_000, 100_000], [10_000, 1_000_000]);
    for keys in few {
        let (name, title) = (format!("strings-{keys}"), format!("{keys} string keys"));
        let workload = Workload::new(&name, &title, VALUES, input(keys).running_sums())
            .rondel("", move || strings(keys))
            .reference("HashMap loop", move || strings_by_hand(keys));
        all.push(workload);
    }
    let mut add = |(name, title, sizes, run): Shape, count, expected: &dyn Fn(u64) -> u64| {
        for size in sizes {
            let title = title.replace('#', &size.to_string());
            let workload = Workload::new(&format!("{name}-{size}"), &title, count, expected(size));
            all.push(workload.rondel("", move || run(size)));
        }
    };
    let sums = |keys| input(keys).running_sums();
    let shape: Shape = ("named", "# named subscriptions", few, named);
    add(shape, VALUES, &sums);
    let shape: Shape = ("matchers", "# matchers", tiny, matchers);
    add(shape, VALUES, &|_| sums(10_000));

    // These count their operations.
    let counting: [(Shape, u64); 4] = [
        (("unmatched", "# unmatched keys", few, unmatched), VALUES),
        (("hops", "One hop of # in a row", tiny, hops), VALUES),
        (("churn", "Subscribe and cancel #", few, churn), VALUES / 10),
        (("closing", "Close # folds", few, closing), VALUES / 10),
    ];
    for (shape, count) in counting {
        add(shape, count, &|_| count);
    }

    // These pass on every value once.
    let summing: [Shape; 6] = [
        ("expiry", "Idle expiry over # keys", many, expiry),
        ("limit", "Room for half of # keys", many, limit),
        ("periods", "Windows by time over # keys", many, periods),
        ("calls", "An async map over # keys", few, calls),
        ("kept", "Keeping each sliding window of #", tiny, kept),
        ("crossing", "Two hops on two shards, # keys", few, crossing),
    ];
    for shape in summing {
        add(shape, VALUES, &|_| total());
    }
    all
}
