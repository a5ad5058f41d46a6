//! Random chains agree with the same operations on a `Vec`, for each key, form and dispatch.

use std::collections::BTreeMap;
use std::sync::mpsc;

use fastrand::Rng;
use rondel::topology::{Bus, Chain, Operator, Sharded, Subscription};
use rondel::{block_on, yield_now};

/// A value goes from stage to stage under the key (stage, entity).
type Key = (usize, u8);
const ENTITIES: u8 = 5;

#[derive(Clone, Copy, Debug)]
enum Op {
    Map(u64),
    Filter(u64),
    FilterMap,
    FlatMap,
    MapWith,
    Scan,
    Partition(usize),
    PartitionWhen,
    Slide(usize),
    Group(u64),
    MapAsync,
    Fused(usize),
    Fold,
}

impl Op {
    fn random(random: &mut Rng) -> Op {
        let (number, size) = (random.u64(2..6), random.usize(1..6));
        use Op::*;
        let all = [
            Map(number),
            Filter(number),
            FilterMap,
            FlatMap,
            MapWith,
            Scan,
            Partition(size),
            PartitionWhen,
            Slide(size),
            Group(number),
            MapAsync,
            Fused(size),
            Fold,
        ];
        random.choice(all).unwrap()
    }
}

/// A number that depends on every value and on their order.
fn digest<'a>(values: impl IntoIterator<Item = &'a u64>) -> u64 {
    values.into_iter().fold(0, |digest, &n| mix(digest, n))
}

fn mix(digest: u64, n: u64) -> u64 {
    (digest * 31 + n) % 1_000_003
}

fn model(op: Op, values: Vec<u64>) -> Vec<u64> {
    let each = values.iter().copied();
    let mut so_far = (1..=values.len()).map(|len| &values[..len]);
    match op {
        Op::Map(add) => each.map(|n| n + add).collect(),
        Op::Filter(by) => each.filter(|n| n % by != 0).collect(),
        Op::FilterMap => each.filter_map(|n| (n % 7).checked_sub(2)).collect(),
        Op::FlatMap => each.flat_map(|n| n..n + n % 3).collect(),
        Op::MapWith | Op::Scan => so_far.map(digest).collect(),
        Op::Partition(size) => values.chunks(size).map(digest).collect(),
        Op::PartitionWhen => values.split_inclusive(|n| n % 3 == 0).map(digest).collect(),
        Op::Slide(size) => so_far
            .map(|all| digest(&all[all.len().saturating_sub(size)..]))
            .collect(),
        Op::Group(by) => so_far
            .map(|all| digest(all.iter().filter(|&n| n % by == all[all.len() - 1] % by)))
            .collect(),
        Op::MapAsync => values,
        Op::Fused(size) => [
            Op::Partition(size),
            Op::MapAsync,
            Op::Slide(size),
            Op::Filter(2),
            Op::Partition(2),
            Op::Scan,
        ]
        .into_iter()
        .fold(values, |values, op| model(op, values)),
        Op::Fold => so_far.next_back().map(digest).into_iter().collect(),
    }
}

async fn dawdle(n: u64) -> u64 {
    for _ in 0..n % 4 {
        yield_now().await;
    }
    n
}

fn onward(chain: Chain<Key, u64, impl Operator<Key, u64, Out = u64>>) -> Subscription {
    chain.divide(|&(stage, entity), _| (stage + 1, entity))
}

fn subscribe(op: Op, chain: Chain<Key, u64, impl Operator<Key, u64, Out = u64>>) -> Subscription {
    let add = |digest: &mut u64, n| *digest = mix(*digest, n);
    match op {
        Op::Map(add) => onward(chain.map(move |n| n + add)),
        Op::Filter(by) => onward(chain.filter(move |n| n % by != 0)),
        Op::FilterMap => onward(chain.filter_map(|n| (n % 7).checked_sub(2))),
        Op::FlatMap => onward(chain.flat_map(|n| n..n + n % 3)),
        Op::MapWith => onward(chain.map_with(0, |atom, n| atom.swap(|&digest| mix(digest, n)))),
        Op::Scan => onward(chain.scan(0, add)),
        Op::Partition(size) => onward(chain.partition(size).map(|window| digest(&window))),
        Op::PartitionWhen => onward(
            chain
                .partition_when(|window| window.last().unwrap() % 3 == 0)
                .map(|window| digest(&window)),
        ),
        Op::Slide(size) => onward(chain.slide(size).map(|window| digest(&window))),
        Op::Group(by) => onward(
            chain
                .group(move |n| n % by)
                .map(|(_, group)| digest(&group)),
        ),
        Op::MapAsync => onward(chain.map_async(dawdle)),
        Op::Fused(size) => {
            let chain = chain
                .partition(size)
                .map(|window| digest(&window))
                .map_async(dawdle);
            let chain = chain
                .slide(size)
                .map(|window| digest(&window))
                .filter(|n| n % 2 != 0);
            onward(
                chain
                    .partition(2)
                    .map(|window| digest(&window))
                    .scan(0, add),
            )
        }
        Op::Fold => onward(chain.fold(0, add)),
    }
}

#[test]
fn random_chains_agree_with_a_vec() {
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let stages: Vec<_> = (0..random.usize(1..6))
            .map(|_| (Op::random(random), random.bool()))
            .collect();
        let inputs: Vec<_> = (0..random.usize(..200))
            .map(|_| ((0, random.u8(..ENTITIES)), random.u64(..100)))
            .collect();
        let expected: BTreeMap<u8, Vec<u64>> = (0..ENTITIES)
            .map(|entity| {
                let own = inputs
                    .iter()
                    .filter(|(key, _)| key.1 == entity)
                    .map(|&(_, n)| n)
                    .collect();
                (
                    entity,
                    stages
                        .iter()
                        .fold(own, |values, &(op, _)| model(op, values)),
                )
            })
            .collect();

        for dispatch in ["inline", "queued", "sharded"] {
            let ((done, results), plan) = (mpsc::channel(), stages.clone());
            let build = move |bus: &Bus<Key, u64>| {
                for (stage, &(op, matched)) in plan.iter().enumerate() {
                    if matched {
                        subscribe(op, bus.matching(move |key| key.0 == stage));
                    } else {
                        (0..ENTITIES)
                            .for_each(|entity| _ = subscribe(op, bus.on(&(stage, entity))));
                    }
                }
                bus.matching(move |key| key.0 == plan.len())
                    .consume_keyed(move |key, n| done.send((key.1, n)).unwrap());
            };
            block_on(async {
                if dispatch == "sharded" {
                    let sharded = Sharded::new(random.usize(1..4), build).unwrap();
                    for (key, n) in &inputs {
                        sharded.publish(key, *n).await.unwrap();
                    }
                    sharded.close().await.unwrap();
                    return;
                }
                let bus = Bus::new();
                build(&bus);
                let queue = (dispatch == "queued").then(|| bus.queued(random.usize(1..20)));
                for (key, n) in &inputs {
                    match &queue {
                        Some(queue) => queue.publish(key, *n).await.unwrap(),
                        None => bus.publish(key, *n),
                    }
                }
                bus.close();
                bus.closed().await;
            });
            let mut found: BTreeMap<_, _> =
                (0..ENTITIES).map(|entity| (entity, Vec::new())).collect();
            results
                .iter()
                .for_each(|(entity, n)| found.get_mut(&entity).unwrap().push(n));
            assert_eq!(found, expected, "seed {seed}, {dispatch}, {stages:?}");
        }
    }
}
