use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use rondel::channel::TrySendError;
use rondel::thread::{Shard, Shards, channel};
use rondel::{Clock, Executor, sleep, time, timeout};

use crate::support::*;

async fn collect<M>(mut shard: Shard<M>) -> Vec<M> {
    let mut seen = Vec::new();
    while shard.inbox.recv_many(&mut seen, usize::MAX).await > 0 {}
    seen
}

#[test]
fn a_key_has_one_shard_and_keeps_its_order() {
    let shards = Shards::new(3, 4, collect).unwrap();
    let router = shards.router();
    let seen = run(async {
        for count in 0..9_000 {
            let key = format!("key {}", count % 300);
            shards.by_key(&key).send((key, count / 300)).await.unwrap();
        }
        shards.shutdown().await.unwrap()
    });
    let mut counts = BTreeMap::<_, Vec<_>>::new();
    for (index, messages) in seen.into_iter().enumerate() {
        assert!(messages.len() > 2_000, "keys spread over the shards");
        for (key, count) in messages {
            assert_eq!(router.index_of(key.as_str()), index);
            counts.entry(key).or_default().push(count);
        }
    }
    assert_eq!(counts.len(), 300);
    assert!(
        counts
            .into_values()
            .all(|counts| counts.into_iter().eq(0..30))
    );
}

#[test]
fn work_goes_round_in_turn_and_shutdown_drains_it() {
    let shards = Shards::new(3, 8, collect).unwrap();
    let router = shards.router();
    (0..7).for_each(|number| shards.in_turn().blocking_send(number).unwrap());
    assert_eq!(
        shards.blocking_shutdown().unwrap(),
        [vec![0, 3, 6], vec![1, 4], vec![2, 5]]
    );
    assert_eq!(router.in_turn().try_send(7), Err(TrySendError::Closed(7)));
}

#[test]
fn coroutines_stay_on_their_shards_own_thread() {
    let shards = Shards::new(3, 1, async |shard: Shard<()>| {
        let home = Rc::new(std::thread::current().id());
        let name = format!("rondel-shard-{}", shard.index);
        assert_eq!(std::thread::current().name(), Some(&*name));
        let child = rondel::spawn(async move {
            sleep(SECOND / 1000).await;
            assert_eq!(std::thread::current().id(), *home);
            *home
        });
        child.await.unwrap()
    });
    let threads = shards.unwrap().blocking_shutdown().unwrap();
    assert_eq!(HashSet::<_>::from_iter(threads).len(), 3);
}

#[test]
fn shards_send_to_each_other() {
    let shards = Shards::new(3, 1, async |mut shard: Shard<u32>| {
        let mut hops = 0;
        while let Some(left) = shard.inbox.recv().await {
            hops += 1;
            match left {
                0 => shard.router.close(),
                _ => shard.router.senders()[(shard.index + 1) % 3]
                    .send(left - 1)
                    .await
                    .unwrap(),
            }
        }
        hops
    })
    .unwrap();
    shards.in_turn().blocking_send(299).unwrap();
    run(shards.exited().into_future());
    assert_eq!(shards.blocking_shutdown().unwrap(), [100; 3]);
}

#[test]
fn a_panic_ends_every_wait_and_is_returned() {
    for in_child in [false, true] {
        let (answer, mut answers) = channel::<()>(1);
        let shards = Shards::new(3, 1, async move |mut shard: Shard<()>| {
            let _answer = answer;
            while let Some(()) = shard.inbox.recv().await {
                assert!(in_child, "bad message");
                rondel::spawn(async { panic!("bad message") });
            }
        })
        .unwrap();
        run(async {
            assert!(!shards.failed().is_ready());
            shards.senders()[1].send(()).await.unwrap();
            shards.failed().await;
            assert_eq!(answers.recv().await, None);
            let error = shards.shutdown().await.unwrap_err();
            let [(1, failure)] = &error.failures[..] else {
                panic!("{error}")
            };
            assert_eq!(failure.message(), Some("bad message"));
            assert!(error.to_string().starts_with("shard 1 failed: "));
        });
    }
}

#[test]
fn a_failure_that_nobody_has_seen_is_reported_on_drop() {
    let (executor, failures) = recording();
    executor.block_on(async {
        let shards = Shards::new(1, 1, async |_: Shard<()>| panic!("unseen")).unwrap();
        shards.failed().await;
    });
    executor.tick();
    assert_eq!(failures.borrow().len(), 1);
    assert_eq!(failures.borrow()[0].message(), Some("unseen"));
}

#[test]
fn dropping_or_timing_out_cancels_and_waits_for_the_threads() {
    for round in 0..40 {
        let value = Arc::new(());
        let copy = value.clone();
        let shards = Shards::new(2, 1, async move |_shard: Shard<Arc<()>>| {
            let _held = copy;
            sleep(3600 * SECOND).await;
        })
        .unwrap();
        shards.in_turn().try_send(value.clone()).unwrap();
        match round % 2 {
            0 => drop(shards),
            _ => assert!(run(timeout(SECOND, shards.shutdown())).is_err()),
        }
        assert_eq!(Arc::strong_count(&value), 1);
    }
}

#[test]
fn each_shard_builds_its_own_executor() {
    let executor = |index| {
        Executor::builder()
            .clock(Clock::Virtual)
            .seed(index as u64)
            .build()
    };
    let shards = Shards::with_executors(2, 1, executor, async |_: Shard<()>| {
        let start = time::now();
        sleep(3600 * SECOND).await;
        (time::now() - start, rondel::random_u64())
    });
    let expected = [0, 1].map(|index| (3600 * SECOND, executor(index).enter(rondel::random_u64)));
    assert_eq!(shards.unwrap().blocking_shutdown().unwrap(), expected);
}

#[test]
fn misuse_says_what_to_do() {
    assert!(panic_message(|| Shards::new(0, 1, collect::<()>)).contains("use 1"));
    assert!(panic_message(|| Shards::new(1, 0, collect::<()>)).contains("use 1"));
    let shards = Shards::new(1, 1, collect::<()>).unwrap();
    let message = panic_message(|| run(async { shards.blocking_shutdown() }));
    assert!(message.contains("await `shutdown`"));
}
