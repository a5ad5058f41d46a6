//! The totals of `word_count_cluster` stay exact, whatever happens to its processes.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rondel::block_on;
use rondel::topology::redis::{Distributed, Options, PartitionStatus};

use crate::process::{Process, serve_as_child, write_text};
use crate::proxy::Proxy;
use crate::server::{Server, free_port, wait_for};

#[allow(dead_code, reason = "the tests call `run`, not `main`")]
#[path = "../../examples/word_count_cluster.rs"]
mod example;

struct Count {
    url: String,
    is_cluster: bool,
    folder: tempfile::TempDir,
}

impl Count {
    /// Every test begins with this, which is where a child process turns into the example.
    fn begin() -> Server {
        serve_as_child(|arguments, out| block_on(example::run(arguments, out)));
        Server::start(&[])
    }

    fn on(url: String) -> Count {
        let count = Count {
            url,
            is_cluster: false,
            folder: tempfile::tempdir().unwrap(),
        };
        count.expected(1);
        count
    }

    fn expected(&self, copies: u64) -> String {
        write_text(&self.folder.path().join("text"), 12_000, 500, copies)
    }

    fn start(&self, command: &[&str]) -> Process {
        let mut arguments = vec![
            "--redis",
            &self.url,
            "--partitions",
            "6",
            "--lease-ms",
            "600",
        ];
        arguments.extend(self.is_cluster.then_some("--cluster").iter().chain(command));
        Process::example("", &arguments, &self.folder.path().join(command[0]))
    }

    fn publish(&self, options: &[&str]) -> Process {
        self.start(
            &[
                &["publish", self.folder.path().join("text").to_str().unwrap()],
                options,
            ]
            .concat(),
        )
    }

    fn status(&self) -> Vec<PartitionStatus> {
        let options = if self.is_cluster {
            Options::cluster("word-count", [&self.url])
        } else {
            Options::new("word-count", &self.url)
        };
        block_on(async {
            Distributed::<[u8], u64>::connect(options.partitions(6))
                .await?
                .status()
                .await
        })
        .unwrap()
    }

    fn backlog(&self) -> u64 {
        self.status()
            .iter()
            .map(|partition| partition.backlog)
            .sum()
    }

    /// Waits until the workers hold these numbers of partitions.
    #[track_caller]
    fn wait_for_shares(&self, expected: &[usize]) {
        wait_for("even shares", || {
            let mut shares = BTreeMap::new();
            self.status()
                .into_iter()
                .filter_map(|partition| partition.worker)
                .for_each(|worker| *shares.entry(worker).or_insert(0) += 1);
            shares.values().eq(expected)
        });
    }

    #[track_caller]
    fn assert_exact(&self, copies: u64) {
        self.start(&["work", "--drain"]).finish().unwrap();
        self.start(&["report"]).finish().unwrap();
        assert!(
            std::fs::read_to_string(self.folder.path().join("report")).unwrap()
                == self.expected(copies)
        );
    }
}

fn signal(process: &Process, name: &str) {
    let command = format!("kill -{name} {}", process.0.id());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &command])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn workers_are_killed_in_the_middle_of_their_work() {
    let server = Count::begin();
    let (count, mut random) = (Count::on(server.url()), fastrand::Rng::with_seed(1));
    let (mut copies, mut interrupted) = (0, 0);
    wait_for("three kills with work left", || {
        count.publish(&[]).finish().unwrap();
        copies += 1;
        let (before, killed) = (count.backlog(), count.start(&["work"]));
        wait_for("a first checkpoint", || count.backlog() < before);
        std::thread::sleep(Duration::from_millis(random.u64(..30)));
        drop(killed);
        interrupted += u32::from(count.backlog() > 0);
        interrupted == 3
    });
    count.assert_exact(copies);
}

#[test]
fn a_worker_is_paused_past_its_lease_and_resumed() {
    let server = Count::begin();
    let count = Count::on(server.url());
    let paused = count.start(&["work"]);
    count.wait_for_shares(&[6]);
    // It wakes with old states in memory, and reads on from its old offsets.
    signal(&paused, "STOP");
    count.publish(&[]).finish().unwrap();
    count.assert_exact(1);
    signal(&paused, "CONT");
    count.publish(&[]).finish().unwrap();
    wait_for("the resumed worker", || count.backlog() == 0);
    count.assert_exact(2);
}

#[test]
fn workers_join_and_leave_and_share_evenly() {
    let server = Count::begin();
    let (count, mut workers, mut publishers) = (Count::on(server.url()), Vec::new(), Vec::new());
    for shares in [&[6][..], &[3, 3], &[2, 2, 2]] {
        workers.push(count.start(&["work"]));
        publishers.push(count.publish(&[]));
        count.wait_for_shares(shares);
    }
    for shares in [&[3, 3][..], &[6], &[]] {
        let worker = workers.remove(0);
        signal(&worker, "INT");
        worker.finish().unwrap();
        count.wait_for_shares(shares);
    }
    publishers
        .into_iter()
        .for_each(|publisher| publisher.finish().unwrap());
    count.assert_exact(3);
}

#[test]
fn a_publisher_retries_after_lost_replies() {
    let server = Count::begin();
    let proxy = Proxy::to(&server);
    proxy.losses.store(4, Ordering::SeqCst);
    let mut count = Count::on(proxy.url.clone());
    count.publish(&[]).finish().unwrap();
    assert_eq!(proxy.losses.load(Ordering::SeqCst), 0);
    count.url = server.url();
    count.assert_exact(1);
}

#[test]
fn a_publisher_with_an_id_is_killed_and_run_again() {
    let server = Count::begin();
    let count = Count::on(server.url());
    let killed = count.publish(&["--producer", "nightly"]);
    wait_for("its first batch", || count.backlog() > 0);
    drop(killed);
    (0..2).for_each(|_| count.publish(&["--producer", "nightly"]).finish().unwrap());
    count.assert_exact(1);
}

#[test]
fn redis_is_killed_and_restarted() {
    let mut server = Count::begin();
    let count = Count::on(server.url());
    let _worker = count.start(&["work"]);
    count.wait_for_shares(&[6]);
    for _ in 0..2 {
        let (before, publisher) = (count.status(), count.publish(&[]));
        wait_for("a first batch", || {
            count
                .status()
                .iter()
                .zip(&before)
                .any(|(now, before)| now.offset != before.offset || now.backlog > 0)
        });
        server.restart();
        publisher.finish().unwrap();
        wait_for("the worker to go on", || count.backlog() == 0);
    }
    count.assert_exact(2);
}

#[test]
fn a_cluster_of_three_nodes_holds_the_partitions() {
    drop(Count::begin());
    let nodes = [0, 1, 2].map(|_| {
        let gossip = free_port();
        (
            Server::start(&[
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                &gossip.to_string(),
            ]),
            gossip,
        )
    });
    for ((node, gossip), slots) in nodes
        .iter()
        .zip([(0, 5460), (5461, 10_922), (10_923, 16_383)])
    {
        node.query::<()>("CLUSTER", ("ADDSLOTSRANGE", slots))
            .unwrap();
        nodes[0]
            .0
            .query::<()>("CLUSTER", ("MEET", "127.0.0.1", node.port, gossip))
            .unwrap();
    }
    wait_for("the cluster", || {
        nodes.iter().all(|(node, _)| {
            node.query::<String>("CLUSTER", "INFO")
                .unwrap()
                .contains("cluster_state:ok")
        })
    });

    let count = Count {
        is_cluster: true,
        ..Count::on(nodes[0].0.url())
    };
    let as_one_server = Count::on(count.url.clone());
    let error = as_one_server.publish(&[]).finish().unwrap_err();
    assert!(error.contains("is a node of a Redis Cluster"), "{error}");
    let mut workers = vec![count.start(&["work"]), count.start(&["work"])];
    count.wait_for_shares(&[3, 3]);
    let publisher = count.publish(&[]);
    workers.pop();
    publisher.finish().unwrap();
    count.assert_exact(1);
    assert!(
        nodes
            .iter()
            .all(|(node, _)| node.query::<u64>("DBSIZE", None::<u8>).unwrap() > 0)
    );
}
