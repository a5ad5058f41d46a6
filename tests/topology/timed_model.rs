//! Random timed chains with expiry agree with the same operations on a `Vec` of times and values.

use fastrand::Rng;
use rondel::sleep;
use rondel::topology::{Bus, Chain, Getter, Operator};

use crate::support::{clock, ms, simulate};

/// Values with their times, in milliseconds.
type Timeline = Vec<(u64, u64)>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Debounce,
    Throttle,
    Sample,
    SumEvery,
}

type Op = (Kind, u64);

/// What `op` makes of the values of an entity that expires at `expiry`.
fn model((kind, period): Op, values: &[(u64, u64)], expiry: u64) -> Timeline {
    let (mut out, mut rest) = (Timeline::new(), values);
    while let Some(&(start, first)) = rest.first() {
        let mut end = start + period;
        let mut take_before = |end| {
            let count = rest.partition_point(|&(time, _)| time < end);
            rest.split_off(..count).unwrap()
        };
        match kind {
            Kind::SumEvery => out.push((end, take_before(end).iter().map(|value| value.1).sum())),
            Kind::Debounce => {
                let mut latest = first;
                while let Some(&(time, value)) = take_before(end).last() {
                    (end, latest) = (time + period, value);
                }
                out.push((end, latest));
            }
            Kind::Throttle | Kind::Sample => {
                let mut held = take_before(end);
                if kind == Kind::Throttle {
                    out.push((start, first));
                    held = &held[1..];
                }
                while let Some(&(_, latest)) = held.last() {
                    out.push((end, latest));
                    end += period;
                    held = take_before(end);
                }
            }
        }
    }
    let early = |(time, value): (u64, u64)| (time.min(expiry), value);
    out.into_iter().map(early).collect()
}

/// Goes on with `$then` for a chain of whichever type `$op` makes.
macro_rules! apply {
    ($op:expr, $chain:expr, $then:expr) => {{
        let period = ms($op.1);
        match $op.0 {
            Kind::Debounce => $then($chain.debounce(period)),
            Kind::Throttle => $then($chain.throttle(period)),
            Kind::Sample => $then($chain.sample(period)),
            Kind::SumEvery => {
                let windows = $chain.partition_every(period);
                $then(windows.map(|window| window.iter().sum::<u64>()))
            }
        }
    }};
}

type Results = Getter<(usize, (u64, u64))>;

fn end(chain: Chain<usize, u64, impl Operator<usize, u64, Out = u64>>) -> Results {
    chain.map(|n| (clock(), n)).with_key().collect()
}

fn second(op: Op, chain: Chain<usize, u64, impl Operator<usize, u64, Out = u64>>) -> Results {
    apply!(op, chain, end)
}

#[test]
fn random_timed_chains_agree_with_a_vec() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let kinds = [Kind::Debounce, Kind::Throttle, Kind::Sample, Kind::SumEvery];
        let ops = [(); 2].map(|()| (random.choice(kinds).unwrap(), random.u64(1..12)));
        let (idle, keys) = (random.choice([3, 15, 5000]).unwrap(), random.usize(1..60));
        let mut time = 0;
        let inputs = Vec::from_iter((0..2000).map(|n| {
            time += u64::from(random.usize(..keys) < 5);
            (random.usize(..keys), (time, n))
        }));

        let expected = Vec::from_iter((0..keys).map(|key| {
            let own = inputs.iter().filter(|input| input.0 == key);
            let own = Timeline::from_iter(own.map(|input| input.1));
            let lives = own.chunk_by(|a, b| b.0 - a.0 < idle);
            Timeline::from_iter(lives.flat_map(|life| {
                let expiry = life[life.len() - 1].0 + idle;
                model(ops[1], &model(ops[0], life, expiry), expiry)
            }))
        }));

        let found = simulate(async {
            let bus = Bus::<usize, u64>::new();
            let chain = bus.matching(|_| true).expire_after(ms(idle));
            let out = apply!(ops[0], chain, |chain| second(ops[1], chain));
            let queue = random.bool().then(|| bus.queued(random.usize(1..200)));
            for &(key, (time, n)) in &inputs {
                if time > clock() {
                    sleep(ms(time - clock())).await;
                }
                match &queue {
                    Some(queue) => queue.publish(&key, n).await.unwrap(),
                    None => bus.publish(&key, n),
                }
            }
            sleep(ms(idle + 1)).await;
            assert_eq!(bus.counters().entities, 0);
            let mut found = vec![Timeline::new(); keys];
            for (key, value) in out.drain() {
                found[key].push(value);
            }
            found
        });
        assert_eq!(found, expected, "seed {seed}, {ops:?}, idle {idle}");
    }
}
