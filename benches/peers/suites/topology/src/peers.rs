//! A keyed running sum and a keyed sliding window.
//!
//! Every contender hashes with the standard library's `RandomState`, gets the same keys in the same
//! random order, makes its state as keys first appear, and adds each output into a checksum. Freeing
//! the state is not timed.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rondel::topology::{Bus, Sharded};
use rondel_peers::{Floor, Sample, Workload, heap};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;

use crate::{Input, checksum};

const WINDOW: usize = 10;
const QUEUE: usize = 1024;

/// One job, written by hand and as a chain.
trait Job: Default + 'static {
    const NAME: &str;
    fn step(&mut self, value: u64) -> u64;
    fn subscribe(bus: &Bus<u64, u64>, out: impl FnMut(u64) + 'static);
    /// The checksum, worked out in a third way.
    fn expected(input: Input) -> u64;
}

#[derive(Default)]
struct Sum(u64);

impl Job for Sum {
    const NAME: &str = "sum";

    fn step(&mut self, value: u64) -> u64 {
        self.0 += value;
        self.0
    }

    fn subscribe(bus: &Bus<u64, u64>, out: impl FnMut(u64) + 'static) {
        bus.matching(|_| true)
            .scan(0, |sum, n| *sum += n)
            .consume(out);
    }

    fn expected(input: Input) -> u64 {
        input.running_sums()
    }
}

struct Window(VecDeque<u64>);

impl Default for Window {
    fn default() -> Window {
        Window(VecDeque::with_capacity(WINDOW))
    }
}

impl Job for Window {
    const NAME: &str = "window";

    fn step(&mut self, value: u64) -> u64 {
        if self.0.len() == WINDOW {
            self.0.pop_front();
        }
        self.0.push_back(value);
        self.0.iter().sum()
    }

    fn subscribe(bus: &Bus<u64, u64>, out: impl FnMut(u64) + 'static) {
        bus.matching(|_| true)
            .slide(WINDOW)
            .map(|window| window.iter().sum())
            .consume(out);
    }

    fn expected(input: Input) -> u64 {
        let mut windows = vec![0_u128; input.keys as usize];
        let step = |(key, value)| {
            let window = &mut windows[key as usize];
            *window = *window << 8 | u128::from(value);
            let newest = window.to_le_bytes().into_iter().take(WINDOW);
            newest.map(u64::from).sum::<u64>()
        };
        input.pairs().map(step).sum()
    }
}

fn by_hand<J: Job>(input: Input) -> Sample {
    let mut states = HashMap::<u64, J>::new();
    Sample::time(|| {
        input
            .pairs()
            .map(|(key, value)| states.entry(key).or_default().step(value))
            .sum()
    })
}

fn inline<J: Job>(input: Input) -> Sample {
    let (bus, (sum, add)) = (Bus::new(), checksum());
    J::subscribe(&bus, add);
    Sample::time(|| {
        input
            .pairs()
            .for_each(|(key, value)| bus.publish(&key, value));
        sum.get()
    })
}

fn queued<J: Job>(input: Input) -> Sample {
    let (executor, bus, (sum, add)) = (rondel::Executor::new(), Bus::new(), checksum());
    J::subscribe(&bus, add);
    Sample::time(|| {
        executor.block_on(async {
            let queue = bus.queued(QUEUE);
            for (key, value) in input.pairs() {
                queue.publish(&key, value).await.unwrap();
            }
            bus.drained().await;
            sum.get()
        })
    })
}

fn sharded<J: Job>(input: Input) -> Sample {
    /// Adds a shard's checksum to the total when the shard ends.
    struct Share(u64, Arc<AtomicU64>);
    impl Share {
        fn add(&mut self, n: u64) {
            self.0 += n;
        }
    }
    impl Drop for Share {
        fn drop(&mut self) {
            self.1.fetch_add(self.0, Ordering::Relaxed);
        }
    }
    rondel::block_on(async {
        let total = Arc::new(AtomicU64::new(0));
        let shared = total.clone();
        let build = move |bus: &Bus<u64, u64>| {
            let mut share = Share(0, shared);
            J::subscribe(bus, move |n| share.add(n));
        };
        let (shards, start) = (Sharded::new(2, build).unwrap(), std::time::Instant::now());
        for (key, value) in input.pairs() {
            shards.publish(&key, value).await.unwrap();
        }
        shards.drained().await;
        let elapsed = start.elapsed();
        shards.close().await.unwrap();
        Sample::new(elapsed, total.load(Ordering::Relaxed))
    })
}

fn task_per_key<J: Job>(input: Input) -> Sample {
    let (runtime, (sum, add)) = (tokio::runtime::LocalRuntime::new().unwrap(), checksum());
    let (mut inboxes, handled) = (HashMap::new(), Rc::new(Cell::new(0)));
    Sample::time(|| {
        runtime.block_on(async {
            for (key, value) in input.pairs() {
                let inbox = inboxes.entry(key).or_insert_with(|| {
                    let (inbox, mut values) = tokio::sync::mpsc::channel(QUEUE);
                    let (add, handled, mut state) = (add.clone(), handled.clone(), J::default());
                    tokio::task::spawn_local(async move {
                        while let Some(value) = values.recv().await {
                            add(state.step(value));
                            handled.set(handled.get() + 1);
                        }
                    });
                    inbox
                });
                inbox.send(value).await.unwrap();
            }
            while handled.get() < input.values {
                tokio::task::yield_now().await;
            }
            sum.get()
        })
    })
}

fn timely<J: Job>(input: Input) -> Sample {
    timely::execute_directly(move |worker| {
        let (sum, add) = checksum();
        let mut handle = timely::dataflow::InputHandle::new();
        worker.dataflow::<u64, _, _>(|scope| {
            let mut states = HashMap::<u64, J>::new();
            handle.to_stream(scope).container::<Vec<(u64, u64)>>().sink(
                Pipeline,
                "states",
                move |(input, _)| {
                    input.for_each(|_, batch| {
                        batch.drain(..).for_each(|(key, value)| {
                            add(states.entry(key).or_default().step(value))
                        })
                    });
                },
            );
        });
        Sample::time(|| {
            for (n, pair) in input.pairs().enumerate() {
                handle.send(pair);
                if n % QUEUE == QUEUE - 1 {
                    worker.step();
                }
            }
            handle.flush();
            worker.step();
            sum.get()
        })
    })
}

fn workloads<J: Job>(keys: u64, label: &str, values: u64) -> [Workload; 2] {
    let input = Input { keys, values };
    let expected = J::expected(input);
    let workload = |dispatch| {
        let name = format!("{}-{label}-{dispatch}", J::NAME);
        let title = format!("Keyed {} over {label} keys, {dispatch}", J::NAME);
        Workload::new(&name, &title, values, expected)
    };
    let direct = workload("inline")
        .floor(Floor::Against("HashMap", 0.667))
        .rondel("", move || inline::<J>(input))
        .reference("HashMap loop", move || by_hand::<J>(input))
        .reference("timely", move || timely::<J>(input))
        .reference("two shards", move || sharded::<J>(input));
    let through_queue = workload("queued")
        .floor(Floor::Against("tokio", 5.0))
        .rondel("", move || queued::<J>(input))
        .peer("tokio", move || task_per_key::<J>(input));
    [
        direct,
        if keys > 1_000_000 {
            through_queue.once()
        } else {
            through_queue
        },
    ]
}

/// The heap that `entities` entities take, less their keys.
fn fill(bus: &Bus<u64, u64>, entities: u64) -> Sample {
    heap::start();
    (0..entities).for_each(|key| bus.publish(&key, 1));
    Sample {
        cost: (heap::stop() as u64 - 8 * entities) as f64,
        result: bus.counters().entities,
    }
}

fn entity_bytes(entities: u64) -> Workload {
    let measure = move || {
        let bus = Bus::new();
        Sum::subscribe(&bus, drop);
        fill(&bus, entities)
    };
    let title =
        format!("Heap for each of {entities} entities with 8 bytes of state, besides the key");
    Workload::new(&format!("heap-{entities}"), &title, entities, entities)
        .in_bytes()
        .once()
        .floor(Floor::AtMost(100.0))
        .rondel("", measure)
}

fn expiring_entity_bytes(entities: u64) -> Workload {
    let measure = move || {
        let (executor, bus) = (rondel::Executor::new(), Bus::<u64, u64>::new());
        let all = bus
            .matching(|_| true)
            .expire_after(Duration::from_secs(3600));
        executor.enter(|| all.scan(0, |sum, n| *sum += n).consume(drop));
        fill(&bus, entities)
    };
    let title = format!("Heap for each of {entities} such entities that expire");
    Workload::new(
        &format!("heap-expiring-{entities}"),
        &title,
        entities,
        entities,
    )
    .in_bytes()
    .once()
    .rondel("", measure)
}

pub fn all() -> Vec<Workload> {
    let mut all = Vec::new();
    for (keys, label, values) in [
        (100, "100", 2_000_000),
        (100_000, "100k", 2_000_000),
        (5_000_000, "5m", 10_000_000),
    ] {
        all.extend(workloads::<Sum>(keys, label, values));
        all.extend(workloads::<Window>(keys, label, values));
    }
    // The second number is just past a doubling of the table, which is the worst case.
    all.extend([100_000, 114_689, 5_000_000].map(entity_bytes));
    all.extend([100_000, 114_689].map(expiring_entity_bytes));
    all
}
