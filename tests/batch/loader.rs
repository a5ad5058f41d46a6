//! The keyed form, and its cache.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;

use rondel::batch::Loader;
use rondel::promise::{Error, all};
use rondel::time::now;
use rondel::{idle, sleep, spawn, yield_now};

use crate::dispatcher::join;
use crate::support::{Log, SECOND, boom, panic_of, run};

pub type Numbers = Loader<u32, u32, &'static str>;

/// Multiplies by ten, takes `delay` over it, and logs each batch as it starts. It has no key 0.
pub fn times_ten(delay: Duration) -> (Numbers, Log<Vec<u32>>) {
    let (batches, log) = Log::pair();
    let loader = Numbers::new(async move |keys| {
        log.push(keys.clone());
        sleep(delay).await;
        Ok(keys
            .into_iter()
            .filter(|&key| key > 0)
            .map(|key| (key, key * 10))
            .collect())
    });
    (loader, batches)
}

/// The batches that are sent when these rounds of keys are loaded one after another.
fn batches(configure: impl FnOnce(Numbers) -> Numbers, rounds: &[&[u32]]) -> Vec<Vec<u32>> {
    run(async {
        let (loader, batches) = times_ten(Duration::ZERO);
        let loader = configure(loader);
        for keys in rounds {
            let expected = keys
                .iter()
                .map(|&key| (key > 0).then_some(key * 10))
                .collect();
            assert_eq!(loader.load_many(keys.iter().copied()).await, Ok(expected));
        }
        batches.take()
    })
}

#[test]
fn each_key_is_sent_once_in_first_seen_order_and_a_missing_one_is_none() {
    assert_eq!(batches(|l| l, &[&[3, 0, 3, 1, 0], &[]]), [[3, 0, 1]]);
    let twice = Vec::from_iter((1..=100).rev().chain(1..=100));
    assert_eq!(
        batches(|l| l, &[&twice, &twice]),
        [&twice[..100], &twice[..100]]
    );
}

#[test]
fn a_key_in_a_full_batch_that_has_not_started_is_not_sent_again() {
    assert_eq!(
        batches(|l| l.max_batch(2), &[&[1, 2, 1, 3]]),
        [vec![1, 2], vec![3]]
    );
}

#[test]
fn the_cache_is_off_by_default_and_saves_calls_when_on() {
    let rounds: &[&[u32]] = &[&[1, 2], &[1, 3], &[1, 2, 3]];
    assert_eq!(batches(|l| l, rounds), rounds);
    assert_eq!(batches(|l| l.cache(10), rounds), [vec![1, 2], vec![3]]);
    assert_eq!(batches(|l| l.cache(10), &[&[0], &[0]]), [[0]]);
}

#[test]
fn the_cache_evicts_the_key_used_least_recently() {
    assert_eq!(
        batches(|l| l.cache(2), &[&[1], &[2], &[1], &[3], &[1], &[2]]),
        [[1], [2], [3], [2]]
    );
}

#[test]
fn fifty_users_and_then_their_teams_take_two_calls() {
    run(async {
        let ((users, user_calls), (teams, team_calls)) = (times_ten(SECOND), times_ten(SECOND));
        join((1..=50).map(|id| {
            let (users, teams) = (users.clone(), teams.clone());
            spawn(async move {
                let user = users.load(id).await.unwrap().unwrap();
                assert_eq!(
                    teams.load(user % 7 + 1).await,
                    Ok(Some((user % 7 + 1) * 10))
                );
            })
        }))
        .await;
        assert_eq!(Vec::from_iter(user_calls.take().iter().map(Vec::len)), [50]);
        assert_eq!(Vec::from_iter(team_calls.take().iter().map(Vec::len)), [7]);
    });
}

#[test]
fn callers_many_yields_apart_share_a_batch_at_no_cost_in_time() {
    run(async {
        let ((loader, batches), start) = (times_ten(Duration::ZERO), now());
        join((1..=100).map(|key| {
            let loader = loader.clone();
            spawn(async move {
                for _ in 0..key % 51 {
                    yield_now().await;
                }
                assert_eq!(loader.load(key).await, Ok(Some(key * 10)));
            })
        }))
        .await;
        assert_eq!((batches.take().len(), now()), (1, start));
    });
}

#[test]
fn a_key_in_flight_is_shared_only_with_a_cache() {
    for (cached, calls) in [(false, 2), (true, 1)] {
        run(async {
            let (loader, batches) = times_ten(SECOND);
            let loader = if cached { loader.cache(1) } else { loader };
            let first = loader.load(1);
            sleep(SECOND / 2).await;
            assert_eq!(all([first, loader.load(1)]).await, Ok(vec![Some(10); 2]));
            assert_eq!(batches.take().len(), calls);
        });
    }
}

#[test]
fn prime_and_clear_take_borrowed_keys_and_send_only_what_is_missing() {
    run(async {
        let lengths = Loader::<String, usize, ()>::new(async |words| {
            Ok(words
                .into_iter()
                .map(|word| (word.clone(), word.len()))
                .collect())
        });
        let lengths = lengths.cache(8);
        let load = || lengths.load_many(["a".to_owned(), "bb".to_owned()]);
        lengths.prime("a".into(), 100);
        assert_eq!(load().await, Ok(vec![Some(100), Some(2)]));
        lengths.prime("bb".into(), 200);
        lengths.clear("a");
        assert_eq!(load().await, Ok(vec![Some(1), Some(200)]));
        lengths.clear_all();
        assert_eq!(load().await, Ok(vec![Some(1), Some(2)]));
    });
}

#[test]
fn an_answer_in_flight_never_undoes_a_clear_or_a_prime() {
    type Change = fn(&Numbers);
    let changes: [(Change, u32); 3] = [
        (|l| l.clear(&1), 2),
        (Numbers::clear_all, 2),
        (|l| l.prime(1, 99), 99),
    ];
    for (change, fresh) in changes {
        run(async {
            let calls = Cell::new(0);
            // The first call is the slower, so its stale answer comes last.
            let versions = Numbers::new(async move |keys| {
                let version = calls.get() + 1;
                calls.set(version);
                sleep((10 - 4 * version) * SECOND).await;
                Ok(HashMap::from([(keys[0], version)]))
            });
            let versions = versions.cache(8);
            let first = versions.load(1);
            sleep(SECOND).await;
            let latecomer = versions.load(1);
            change(&versions);
            assert_eq!(versions.load(1).await, Ok(Some(fresh)));
            assert_eq!(all([first, latecomer]).await, Ok(vec![Some(1); 2]));
            assert_eq!(versions.load(1).await, Ok(Some(fresh)));
        });
    }
}

#[test]
fn a_failed_batch_reaches_every_caller_and_is_not_cached() {
    run(async {
        let calls = Cell::new(0);
        let flaky = Numbers::new(async move |keys| {
            sleep(SECOND).await;
            match calls.replace(calls.get() + 1) {
                0 => Err("down")?,
                1 => boom(),
                _ => Ok(keys.into_iter().map(|key| (key, key)).collect()),
            }
        });
        let flaky = flaky.cache(8);
        let early = [1, 2, 1].map(|key| flaky.load(key));
        idle().await;
        sleep(SECOND / 2).await;
        for answer in early.into_iter().chain([flaky.load(2)]) {
            assert_eq!(answer.await, Err(Error::Rejected("down")));
        }
        assert!(flaky.load_many([1, 2]).await.unwrap_err().is_panic());
        assert_eq!(flaky.load(1).await, Ok(Some(1)));
    });
}

#[test]
fn dropping_one_caller_of_a_key_or_the_loader_strands_nobody() {
    run(async {
        let loader = times_ten(SECOND).0.flush_when(rondel::batch::Flush::Manual);
        drop(loader.load(1));
        let second = loader.load(1);
        drop(loader);
        assert_eq!(second.await, Ok(Some(10)));
    });
}

#[test]
fn misuse_says_what_to_do() {
    assert!(panic_of(|| times_ten(SECOND)).contains("Executor::enter"));
    run(async {
        assert!(panic_of(|| times_ten(SECOND).0.cache(0)).contains("at least 1"));
        assert!(panic_of(|| times_ten(SECOND).0.prime(1, 1)).contains(".cache(capacity)"));
    });
}
