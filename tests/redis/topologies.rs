//! Values that cross partitions, deadlines and slow handlers.

use std::collections::BTreeMap;
use std::time::Duration;

use rondel::topology::redis::{Distributed, Options};
use rondel::topology::{Bus, Channel};
use rondel::{block_on, sleep, timeout};

use crate::proxy::Proxy;
use crate::server::Server;

type Topology = Distributed<u32, u32>;

async fn connect(server: &Server) -> Topology {
    Distributed::connect(
        Options::new("test", server.url())
            .partitions(4)
            .lease(Duration::from_millis(300)),
    )
    .await
    .unwrap()
}

async fn publish(topology: &Topology, values: impl IntoIterator<Item = (u32, u32)>) {
    let producer = topology.producer().unwrap();
    for (key, value) in values {
        producer.publish(&key, value).await.unwrap();
    }
    producer.flush().await.unwrap();
}

/// The values of key `k` go on through `k + 10`, `k + 20` and `k + 30`, each of which lists them.
fn relay(bus: &Bus<u32, u32>) {
    bus.matching(|_| true)
        .fold(Vec::new(), Vec::push)
        .stored("seen", 1)
        .consume(drop);
    bus.matching(|&key| key < 30).divide(|key, _| key + 10);
}

async fn assert_relayed(topology: &Topology, values: u32) {
    let mut seen = BTreeMap::new();
    topology
        .read("seen", |key, values: Vec<u32>| _ = seen.insert(key, values))
        .await
        .unwrap();
    assert_eq!(
        seen,
        (0..40)
            .map(|key| (key, (key % 10..values).step_by(10).collect()))
            .collect()
    );
}

#[test]
fn values_cross_partitions_once_and_in_order_through_crashes() {
    let (server, mut random) = (Server::start(&[]), fastrand::Rng::with_seed(1));
    block_on(async {
        let topology = connect(&server).await;
        for round in 0..10 {
            publish(
                &topology,
                (round * 200..(round + 1) * 200).map(|n| (n % 10, n)),
            )
            .await;
            _ = timeout(
                Duration::from_millis(random.u64(5..60)),
                topology.work(relay, std::future::pending()),
            )
            .await;
            // The next worker need not wait for the leases, and epochs alone keep the last one out.
            server
                .query::<()>(
                    "DEL",
                    ["rondel:{test}:workers".into()]
                        .into_iter()
                        .chain((0..4).map(|n| format!("rondel:{{test:{n}}}:lease")))
                        .collect::<Vec<_>>(),
                )
                .unwrap();
        }
        topology.drain(relay).await.unwrap();
        assert_relayed(&topology, 2000).await;
    });
}

#[test]
fn workers_empty_a_full_server_through_other_partitions() {
    let server = Server::start(&[]);
    block_on(async {
        let topology = connect(&server).await.on_error(|error| panic!("{error}"));
        publish(&topology, (0..200).map(|n| (n % 10, n))).await;
        server
            .query::<()>("CONFIG", ("SET", "maxmemory", 1))
            .unwrap();
        topology.drain(relay).await.unwrap();
        assert_relayed(&topology, 200).await;
    });
}

#[test]
fn outputs_that_a_partition_refuses_wait_in_the_outbox() {
    let server = Server::start(&[]);
    block_on(async {
        let (teller, errors) = Channel::new().split();
        let topology = connect(&server)
            .await
            .on_error(move |error| _ = teller.tell(error));
        publish(&topology, (0..200).map(|n| (n % 10, n))).await;
        let in_the_way = [0, 1, 2].map(|n| format!("rondel:{{test:3}}:producer:partition:{n}"));
        for key in &in_the_way {
            server.query::<()>("SADD", (key, "in the way")).unwrap();
        }
        let clear_the_way = async {
            assert!(
                errors
                    .recv()
                    .await
                    .unwrap()
                    .to_string()
                    .contains("WRONGTYPE")
            );
            server.query::<()>("DEL", &in_the_way).unwrap();
        };
        rondel::join!(topology.drain(relay), clear_the_way)
            .0
            .unwrap();
        assert_relayed(&topology, 200).await;
    });
}

#[test]
fn a_deadline_moves_with_its_partition_and_an_expired_entity_is_deleted() {
    let server = Server::start(&[]);
    block_on(async {
        let (topology, (teller, out)) = (connect(&server).await, Channel::new().split());
        let build = move |bus: &Bus<u32, u32>| {
            bus.matching(|_| true)
                .expire_after(Duration::from_secs(1))
                .partition(9)
                .stored("window", 1)
                .tell(teller.clone());
        };
        publish(&topology, [(1, 1), (1, 2)]).await;
        topology.drain(build.clone()).await.unwrap();
        topology
            .work(build, async {
                assert_eq!(out.recv().await.unwrap(), [1, 2])
            })
            .await
            .unwrap();
        topology
            .read("window", |_, _: Option<Vec<u32>>| panic!("it has expired"))
            .await
            .unwrap();
    });
}

#[test]
fn a_lease_outlasts_a_slow_async_map() {
    let server = Server::start(&[]);
    block_on(async {
        let options = Options::new("test", server.url())
            .partitions(1)
            .lease(Duration::from_secs(1));
        let (topology, (teller, calls)) = (
            Topology::connect(options).await.unwrap(),
            Channel::new().split(),
        );
        let build = move |bus: &Bus<u32, u32>| {
            _ = bus
                .on(&1)
                .map_async(async |_| sleep(Duration::from_secs(2)).await)
                .tell(teller.clone())
        };
        publish(&topology, [(1, 1)]).await;
        let watch = async {
            sleep(Duration::from_millis(1600)).await;
            assert!(topology.status().await.unwrap()[0].worker.is_some());
        };
        rondel::join!(topology.drain(build), watch).0.unwrap();
        assert_eq!(calls.drain(), [()]);
    });
}

#[test]
fn slow_handlers_are_checkpointed_as_they_go_and_hand_over_soon() {
    let server = Server::start(&[]);
    block_on(async {
        let options = Options::new("test", server.url()).partitions(1);
        let topology = Topology::connect(options).await.unwrap();
        publish(&topology, (0..3000).map(|n| (n, n))).await;
        // The first are quick, so that the slow ones come in a long page.
        let build = |bus: &Bus<u32, u32>| {
            let slow = bus.matching(|&key| key >= 1400);
            slow.consume(|_| std::thread::sleep(Duration::from_millis(20)));
        };
        let backlog = async || topology.status().await.unwrap()[0].backlog;
        let some_slow_ones = async { while backlog().await >= 1600 {} };
        topology.work(build, some_slow_ones).await.unwrap();
        assert!(backlog().await > 0);
    });
}

#[test]
fn a_worker_that_stalls_past_its_lease_commits_nothing() {
    let server = Server::start(&[]);
    let options = Options::new("test", server.url())
        .partitions(1)
        .lease(Duration::from_millis(200));
    let sums = |bus: &Bus<u32, u32>| {
        bus.on(&1)
            .fold(0, |sum, n| *sum += n)
            .stored("sum", 1)
            .consume(drop);
    };
    block_on(async {
        let topology = Topology::connect(options.clone()).await.unwrap();
        publish(&topology, [(1, 1)]).await;
        let (teller, stalls) = Channel::new().split();
        // While this handler blocks, another worker counts its value and one more.
        let stalling = move |bus: &Bus<u32, u32>| {
            sums(bus);
            let options = options.clone();
            let stall = move |_| {
                let options = options.clone();
                let take_over = async move || {
                    let topology = Topology::connect(options).await.unwrap();
                    publish(&topology, [(1, 10)]).await;
                    topology.drain(sums).await.unwrap();
                };
                std::thread::spawn(move || block_on(take_over()))
                    .join()
                    .unwrap()
            };
            bus.on(&1).map(stall).tell(teller.clone());
        };
        topology.drain(stalling).await.unwrap();
        let mut total = 0;
        topology
            .read("sum", |_, sum: u32| total += sum)
            .await
            .unwrap();
        assert_eq!((stalls.drain().len(), total), (1, 11));
    });
}

/// A cluster's client sends a request again when its connection breaks, and both copies may arrive.
#[test]
fn a_late_copy_of_a_checkpoint_is_refused() {
    let server = Server::start(&[]);
    let proxy = Proxy::to(&server);
    block_on(async {
        let options = Options::new("test", &proxy.url).partitions(1);
        let topology = Topology::connect(options.lease(Duration::from_millis(200)))
            .await
            .unwrap();
        let replay = async {
            while proxy.scripts("A partition's checkpoint").len() < 3 {
                sleep(Duration::from_millis(10)).await;
            }
            let first = &proxy.scripts("A partition's checkpoint")[0];
            assert_eq!(server.query("EVAL", first), Ok(0));
        };
        topology.work(relay, replay).await.unwrap();
    });
}
