//! Each error names its cause, and loses and overwrites nothing.

use std::time::Duration;

use rondel::block_on;
use rondel::topology::redis::{Distributed, Error, ErrorKind, Options};
use rondel::topology::{Bus, Channel};

use crate::server::Server;

type Topology = Distributed<str, u64>;

fn options(server: &Server) -> Options {
    Options::new("test", server.url())
        .partitions(1)
        .patience(Duration::from_millis(200))
}

fn sums(version: u32) -> impl Fn(&Bus<str, u64>) {
    move |bus| {
        _ = bus
            .matching(|_| true)
            .map(|n| 60 / n)
            .scan(0, |sum, n| *sum += n)
            .stored("sum", version)
            .consume(drop)
    }
}

async fn publish(topology: &Topology, n: u64) -> Result<(), Error> {
    let producer = topology.producer()?;
    producer.publish("n", n).await?;
    producer.flush().await
}

async fn drained_sum(topology: &Topology) -> u64 {
    topology.drain(sums(1)).await.unwrap();
    let mut total = 0;
    topology
        .read("sum", |_, sum: u64| total += sum)
        .await
        .unwrap();
    total
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
    assert!(!format!("{error:?}").contains("sesame"), "{error:?}");
}

#[test]
fn other_partitions_operators_and_formats_are_refused() {
    let server = Server::start(&[]);
    block_on(async {
        let topology = Topology::connect(options(&server)).await.unwrap();
        publish(&topology, 1).await.unwrap();
        assert_eq!(drained_sum(&topology).await, 60);
        publish(&topology, 2).await.unwrap();

        assert_fails(
            Topology::connect(options(&server).partitions(8)).await,
            ErrorKind::Partitions,
            "has 1 partitions, not 8",
        );
        assert_fails(
            Topology::connect(options(&server).partitions(0)).await,
            ErrorKind::Setup,
            "from 1 to 1,024",
        );
        assert_fails(
            Topology::connect(Options::new("a}b", server.url())).await,
            ErrorKind::Setup,
            "name",
        );
        assert_fails(
            topology.drain(sums(2)).await,
            ErrorKind::Version,
            "`sum v1 scan`, but the topology has `sum v2 scan`",
        );
        assert_fails(
            topology.drain(|_| ()).await,
            ErrorKind::Version,
            "no such operator",
        );
        server
            .query::<()>("HSET", ("rondel:{test}:settings", "format", 2))
            .unwrap();
        assert_fails(
            Topology::connect(options(&server)).await,
            ErrorKind::Format,
            "format version 2",
        );
        server
            .query::<()>("HSET", ("rondel:{test}:settings", "format", 1))
            .unwrap();
        assert_eq!(drained_sum(&topology).await, 90);
    });
}

#[test]
fn a_server_that_is_gone_is_named_and_nothing_that_it_took_is_lost() {
    let mut server = Server::start(&[]);
    block_on(async {
        let topology = Topology::connect(options(&server)).await.unwrap();
        publish(&topology, 1).await.unwrap();
        server.kill();
        let address = format!("127.0.0.1:{} is unreachable", server.port);
        assert_fails(
            publish(&topology, 2).await,
            ErrorKind::Unreachable,
            &address,
        );
        assert_fails(
            topology.drain(sums(1)).await,
            ErrorKind::Unreachable,
            &address,
        );
        assert_fails(
            Topology::connect(options(&server)).await,
            ErrorKind::Unreachable,
            &address,
        );
        server.restart();
        assert_eq!(drained_sum(&topology).await, 60);
    });
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let options = Options::new(
        "test",
        format!("redis://:sesame@{}", silent.local_addr().unwrap()),
    );
    assert_fails(
        block_on(Topology::connect(
            options.timeout(Duration::from_millis(50)),
        )),
        ErrorKind::Unreachable,
        "no answer came in 50ms",
    );
}

#[test]
fn no_error_holds_the_password() {
    let server = Server::start(&["--requirepass", "open-sesame"]);
    let connect = |url: String| block_on(Topology::connect(Options::new("test", url)));
    let port = server.port;
    assert!(
        !format!(
            "{:?}",
            connect(format!("redis://:open-sesame@127.0.0.1:{port}")).unwrap()
        )
        .contains("sesame")
    );
    assert_fails(
        connect(format!("redis://:shut-sesame@127.0.0.1:{port}")),
        ErrorKind::Server,
        "WRONGPASS",
    );
    assert_fails(
        connect(format!("redis://:sesame@127.0.0.1:{port}/?protocol=sesame")),
        ErrorKind::Setup,
        "URL",
    );
    let unescaped = connect(format!("redis://:open@sesame#1@127.0.0.1:{port}"));
    assert_fails(unescaped, ErrorKind::Setup, "percent-encoded");
    let encrypted = connect(format!("rediss://:open-sesame@127.0.0.1:{port}"));
    assert_fails(encrypted, ErrorKind::Setup, "TLS");
    let no_auth = Server::start(&["--rename-command", "AUTH", ""]);
    let repeated = connect(format!("redis://:sesame@127.0.0.1:{}", no_auth.port));
    assert_fails(repeated, ErrorKind::Server, "unknown command");
    let through_cluster =
        Options::cluster("test", [format!("redis://:shut-sesame@127.0.0.1:{port}")]);
    assert!(
        !format!(
            "{:?}",
            block_on(Topology::connect(through_cluster)).unwrap_err()
        )
        .contains("sesame")
    );
}

#[test]
fn bad_messages_are_set_aside_and_block_nothing() {
    let server = Server::start(&[]);
    block_on(async {
        let (teller, errors) = Channel::new().split();
        let topology = Topology::connect(options(&server))
            .await
            .unwrap()
            .on_error(move |error| teller.tell(error).unwrap());
        publish(&topology, 1).await.unwrap();
        for (field, bytes) in [("m", &b"\x01n\xff"[..]), ("other", b"field")] {
            server
                .query::<()>("XADD", ("rondel:{test:0}:stream", "*", field, bytes))
                .unwrap();
        }
        for n in [0, 2] {
            publish(&topology, n).await.unwrap();
        }
        assert_eq!(drained_sum(&topology).await, 90);

        let next = || Err::<(), _>(errors.get().unwrap());
        assert_fails(
            next(),
            ErrorKind::Undecodable,
            "its value cannot be decoded",
        );
        assert_fails(next(), ErrorKind::Undecodable, "the one field");
        assert_fails(next(), ErrorKind::Handler, "divide by zero");
        let dead: Vec<redis::Value> = server
            .query("XRANGE", ("rondel:{test:0}:dead", "-", "+"))
            .unwrap();
        let (_, fields): (String, Vec<Vec<u8>>) = redis::from_redis_value_ref(&dead[0]).unwrap();
        assert_eq!((dead.len(), &fields[5][..]), (2, &b"\x01n\xff"[..]));
    });
}

#[test]
fn with_no_handler_a_bad_message_is_reported_once() {
    let server = Server::start(&[]);
    server
        .query::<()>("XADD", ("rondel:{test:0}:stream", "*", "m", "\x7f"))
        .unwrap();
    let options = options(&server).lease(Duration::from_millis(200));
    let run = || {
        block_on(async {
            let topology = Topology::connect(options.clone()).await.unwrap();
            publish(&topology, 1).await.unwrap();
            drained_sum(&topology).await
        })
    };
    assert!(std::panic::catch_unwind(run).is_err());
    assert_eq!(run(), 120);
}

#[test]
fn a_checkpoint_that_would_fail_halfway_writes_nothing() {
    let server = Server::start(&[]);
    block_on(async {
        let topology = Topology::connect(options(&server).lease(Duration::from_millis(200)))
            .await
            .unwrap();
        publish(&topology, 1).await.unwrap();
        server
            .query::<()>("XADD", ("rondel:{test:0}:stream", "*", "not", "a message"))
            .unwrap();
        server
            .query::<()>("SET", ("rondel:{test:0}:dead", "in the way"))
            .unwrap();
        assert_fails(
            topology.drain(sums(1)).await,
            ErrorKind::Server,
            "rondel:{test:0}:dead is a string",
        );
        server.query::<()>("DEL", "rondel:{test:0}:dead").unwrap();
        assert_eq!(drained_sum(&topology.on_error(drop)).await, 60);
    });
}

#[test]
fn values_that_a_producer_never_sent_are_reported() {
    let server = Server::start(&[]);
    let (teller, reports) = Channel::new().split();
    let executor = rondel::Executor::builder()
        .on_unhandled(move |error| _ = teller.tell(error.to_string()))
        .build();
    executor.block_on(async {
        let topology = Topology::connect(options(&server)).await.unwrap();
        server
            .query::<()>("CONFIG", ("SET", "maxmemory", 1))
            .unwrap();
        topology.producer().unwrap().publish("n", 1).await.unwrap();
        assert!(
            reports
                .recv()
                .await
                .unwrap()
                .contains("up to 1 values have not reached Redis")
        );
    });
}

#[test]
fn a_producer_waits_for_room_on_a_full_server_and_says_so() {
    let server = Server::start(&[]);
    let limit = |bytes: u32| {
        server
            .query::<()>("CONFIG", ("SET", "maxmemory", bytes))
            .unwrap()
    };
    block_on(async {
        let (teller, errors) = Channel::new().split();
        let topology = Topology::connect(options(&server).patience(Duration::MAX))
            .await
            .unwrap();
        let topology = topology.on_error(move |error| teller.tell(error).unwrap());
        limit(1);
        let make_room = async {
            assert_fails(
                Err::<(), _>(errors.recv().await.unwrap()),
                ErrorKind::Server,
                "maxmemory",
            );
            limit(0);
        };
        rondel::join!(publish(&topology, 1), make_room).0.unwrap();
        assert_eq!(drained_sum(&topology).await, 60);
    });
}

#[test]
fn a_value_that_no_worker_could_read_is_refused_by_its_producer() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(u8),
    }
    let server = Server::start(&[]);
    block_on(async {
        let topology = Distributed::<str, Untagged>::connect(options(&server)).await;
        let producer = topology.unwrap().producer().unwrap();
        for _ in 0..2 {
            let outcome = producer.publish("n", Untagged::Number(1)).await;
            assert_fails(outcome, ErrorKind::Encode, "cannot be read back");
        }
    });
}

#[test]
fn a_message_whose_decoding_panics_is_set_aside() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    #[serde(from = "u64")]
    struct Share(u64);
    impl From<u64> for Share {
        fn from(parts: u64) -> Share {
            Share(60 / parts)
        }
    }
    let server = Server::start(&[]);
    block_on(async {
        let numbers = Topology::connect(options(&server)).await.unwrap();
        for n in [0, 2] {
            publish(&numbers, n).await.unwrap();
        }
        let (teller, told) = Channel::new().split();
        let (errors, shares) = (
            teller.clone(),
            Distributed::connect(options(&server)).await.unwrap(),
        );
        let shares = shares.on_error(move |error| errors.tell(error.to_string()).unwrap());
        let build = move |bus: &Bus<str, Share>| {
            bus.on("n")
                .map(|share| share.0.to_string())
                .tell(teller.clone());
        };
        shares.drain(build).await.unwrap();
        let mut told = told.drain();
        told.sort();
        assert!(
            told[0] == "30" && told[1].ends_with("decoding it panicked"),
            "{told:?}"
        );
    });
}

#[test]
fn a_program_that_ends_without_a_flush_is_told_so() {
    let server = Server::start(&[]);
    let forgetful = async {
        let topology = Topology::connect(options(&server)).await.unwrap();
        topology.producer().unwrap().publish("n", 1).await.unwrap();
    };
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| block_on(forgetful)));
    let message = panic.unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("`flush` before it ends"), "{message}");
}
