//! Finds an ordering bug by trying seeds, and replays it.
//!
//! A reader fills a cache from a database, while a writer updates the database and then clears the
//! cache. The bug: a slow reader can put the old price back after the cache was cleared.
//!
//! `cargo run --example simulation` searches; `cargo run --example simulation -- SEED` replays.

use std::cell::{Cell, RefCell};
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use rondel::time::{self, Instant};
use rondel::{Clock, Executor, Group, random_u64, sleep};

const SEEDS: u64 = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Buggy,
    Fixed,
}

struct Shop {
    database: Cell<u32>,
    cache: Cell<Option<u32>>,
    /// How many times the cache has been cleared.
    clearings: Cell<u32>,
    opened: Instant,
    log: RefCell<Vec<String>>,
}

impl Shop {
    fn note(&self, event: String) {
        let millis = (time::now() - self.opened).as_millis();
        self.log
            .borrow_mut()
            .push(format!("{millis:>3} ms  {event}"));
    }
}

/// A trip over the network takes 1 to 3 ms, by the seed.
async fn network() {
    sleep(Duration::from_millis(1 + random_u64() % 3)).await;
}

async fn reader(shop: Rc<Shop>, version: Version) {
    let clearings = shop.clearings.get();
    network().await;
    let price = shop.database.get();
    shop.note(format!("the reader gets {price} from the database"));
    network().await;
    if version == Version::Buggy || shop.clearings.get() == clearings {
        shop.cache.set(Some(price));
        shop.note(format!("the reader puts {price} in the cache"));
    }
}

async fn writer(shop: Rc<Shop>, price: u32) {
    sleep(Duration::from_millis(2)).await;
    network().await;
    shop.database.set(price);
    shop.note(format!("the writer puts {price} in the database"));
    network().await;
    shop.cache.set(None);
    shop.clearings.update(|count| count + 1);
    shop.note("the writer clears the cache".to_owned());
}

#[derive(PartialEq, Debug)]
struct Run {
    cache_is_stale: bool,
    log: Vec<String>,
}

/// The seed decides every delay, and the order of whatever happens at the same moment.
fn simulate(seed: u64, version: Version) -> Run {
    let builder = Executor::builder().clock(Clock::Virtual).seed(seed);
    builder.shuffle(true).build().block_on(async {
        let shop = Rc::new(Shop {
            database: Cell::new(100),
            cache: Cell::new(None),
            clearings: Cell::new(0),
            opened: time::now(),
            log: RefCell::default(),
        });
        let clients = Group::new();
        clients.spawn_named("reader", reader(shop.clone(), version));
        clients.spawn_named("writer", writer(shop.clone(), 120));
        clients.emptied().await;
        Run {
            cache_is_stale: (shop.cache.get()).is_some_and(|price| price != shop.database.get()),
            log: shop.log.take(),
        }
    })
}

fn failing_seeds(version: Version) -> Vec<u64> {
    (0..SEEDS)
        .filter(|&seed| simulate(seed, version).cache_is_stale)
        .collect()
}

fn replay(seed: u64) {
    let run = simulate(seed, Version::Buggy);
    println!("seed {seed}:\n{}", run.log.join("\n"));
    println!(
        "the cache is {}",
        if run.cache_is_stale { "stale" } else { "right" }
    );
}

fn main() -> ExitCode {
    if let Some(argument) = std::env::args().nth(1) {
        let Ok(seed) = argument.parse() else {
            eprintln!("the seed must be a whole number, not {argument:?}");
            return ExitCode::from(2);
        };
        replay(seed);
        return ExitCode::SUCCESS;
    }
    let failing = failing_seeds(Version::Buggy);
    println!(
        "{} of {SEEDS} seeds leave a stale price in the cache\n",
        failing.len()
    );
    if let Some(&seed) = failing.first() {
        replay(seed);
    }
    println!(
        "\nwith the fix, {} of {SEEDS} do",
        failing_seeds(Version::Fixed).len()
    );
    ExitCode::SUCCESS
}

#[test]
fn a_few_seeds_find_the_bug_and_each_replays_exactly() {
    let failing = failing_seeds(Version::Buggy);
    assert!((1..200).contains(&failing.len()), "{failing:?}");
    for seed in failing {
        assert_eq!(
            simulate(seed, Version::Buggy),
            simulate(seed, Version::Buggy)
        );
    }
}

#[test]
fn no_seed_breaks_the_fix() {
    assert_eq!(failing_seeds(Version::Fixed), [0u64; 0]);
}
