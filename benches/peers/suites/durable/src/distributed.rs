//! A word count over Redis with default settings, beside bare commands on the same entries.
//!
//! Each run has a new server, with `appendfsync always`.

use std::future::pending;
use std::time::{Duration, Instant};

use redis::{Connection, Value, cmd};
use rondel::topology::Bus;
use rondel::topology::redis::{Distributed, Options};
use rondel::{block_on, select, sleep};
use rondel_peers::{Floor, Sample, Workload};

use crate::server::Server;
use crate::text::{Text, count_words};

type Words = Distributed<[u8], u64>;

const PARTITIONS: usize = 16;
const VOCABULARY: u64 = 50_000;

fn topology(bus: &Bus<[u8], u64>) {
    count_words(bus, drop);
}

async fn connect(server: &Server) -> Words {
    let options = Options::new("words", server.url());
    Words::connect(options).await.unwrap()
}

async fn publish(words: &Words, text: impl Iterator<Item: AsRef<[u8]>>) {
    let producer = words.producer().unwrap();
    for word in text {
        producer.publish(word.as_ref(), 1).await.unwrap();
    }
    producer.flush().await.unwrap();
}

async fn total(words: &Words) -> u64 {
    let mut total = 0;
    let add = |_, count: u64| total += count;
    words.read("count", add).await.unwrap();
    total
}

async fn backlog(words: &Words) -> u64 {
    let status = words.status().await.unwrap();
    status.iter().map(|partition| partition.backlog).sum()
}

fn stream(partition: usize) -> String {
    format!("rondel:{{words:{partition}}}:stream")
}

fn bare_connection(server: &Server) -> Connection {
    let client = redis::Client::open(server.url()).unwrap();
    client.get_connection().unwrap()
}

/// A server that holds the text, with no rewrite of its log still to come.
fn filled(text: &Text) -> Server {
    let server = Server::start(&["--auto-aof-rewrite-percentage", "0"]);
    block_on(async { publish(&connect(&server).await, text.pieces().flatten()).await });
    server
}

fn work(server: &Server, build: fn(&Bus<[u8], u64>)) -> Sample {
    block_on(async {
        let (words, start) = (connect(server).await, Instant::now());
        words.drain(build).await.unwrap();
        Sample::new(start.elapsed(), total(&words).await)
    })
}

/// Only counts the entries: nothing is decoded, stored or trimmed.
fn bare_read(connection: &mut Connection, partition: usize) -> u64 {
    let (mut offset, mut count) = (Value::BulkString("0".into()), 0);
    loop {
        let id: String = redis::from_redis_value(offset).unwrap();
        let arguments = ("COUNT", 4096, "STREAMS", stream(partition), id);
        let answer: Value = cmd("XREAD").arg(arguments).query(connection).unwrap();
        let Some([stream]) = answer.as_sequence() else {
            return count;
        };
        let entries = stream.as_sequence().unwrap()[1].as_sequence().unwrap();
        count += entries.len() as u64;
        offset = entries.last().unwrap().as_sequence().unwrap()[0].clone();
    }
}

fn bare_reads(server: &Server, threads: usize) -> Sample {
    let read = |first| {
        let mut connection = bare_connection(server);
        let own = (first..PARTITIONS).step_by(threads);
        move || own.map(|n| bare_read(&mut connection, n)).sum::<u64>()
    };
    let readers: Vec<_> = (0..threads).map(read).collect();
    Sample::time(|| {
        let threads: Vec<_> = readers.into_iter().map(std::thread::spawn).collect();
        threads.into_iter().map(|t| t.join().unwrap()).sum()
    })
}

fn working(name: &str, title: &str, words: u64) -> Workload {
    let text = Text::new(words, VOCABULARY);
    let (one, many) = (text.clone(), text.clone());
    Workload::new(name, title, words, words)
        .floor(Floor::Against("XREAD", 0.5))
        .rondel("", move || work(&filled(&text), topology))
        .reference("XREAD loop", move || bare_reads(&filled(&one), 1))
        .reference("XREAD loop for each partition", move || {
            bare_reads(&filled(&many), PARTITIONS)
        })
}

/// Each word goes to another key, and so most often to another partition, and is counted there.
fn relaying(name: &str, title: &str, words: u64) -> Workload {
    let text = Text::new(words, VOCABULARY);
    let build = |bus: &Bus<[u8], u64>| {
        let is_marked = |word: &[u8]| word[0] == b'#';
        let plain = bus.matching(move |word| !is_marked(word));
        plain.divide(|word, _| [b"#", word].concat());
        let counts = bus.matching(is_marked).fold(0, |count, n| *count += n);
        counts.stored("count", 1).consume(drop);
    };
    Workload::new(name, title, words, words).rondel("", move || work(&filled(&text), build))
}

fn publishing(words: u64) -> Workload {
    let run = |send: fn(&Server, &Text)| {
        let text = Text::new(words, VOCABULARY);
        move || {
            let server = Server::start(&[]);
            text.pieces().count();
            let start = Instant::now();
            send(&server, &text);
            let elapsed = start.elapsed();
            Sample::new(
                elapsed,
                block_on(async { backlog(&connect(&server).await).await }),
            )
        }
    };
    let produce = |server: &Server, text: &Text| {
        block_on(async { publish(&connect(server).await, text.pieces().flatten()).await })
    };
    let pipeline = |server: &Server, text: &Text| {
        let (mut connection, streams) = (bare_connection(server), (0..PARTITIONS).map(stream));
        let streams: Vec<_> = streams.collect();
        for piece in text.pieces() {
            let mut pipeline = redis::pipe();
            for (word, stream) in piece.zip(streams.iter().cycle()) {
                pipeline.cmd("XADD").arg((stream, "*", "m", word)).ignore();
            }
            pipeline.exec(&mut connection).unwrap();
        }
    };
    Workload::new("redis-publish", "Publish 500,000 words", words, words)
        .rondel("", run(produce))
        .reference("pipelined XADD", run(pipeline))
}

/// From the death of one of two workers until the other has handled a value in each partition.
async fn take_over(server: &Server, lease: Duration, entities: u64) -> Sample {
    let options = Options::new("words", server.url()).lease(lease);
    let words = Words::connect(options).await.unwrap();
    let until = async |done: &dyn Fn(&[Option<String>]) -> bool| loop {
        let status = words.status().await.unwrap();
        let is_idle = status.iter().all(|partition| partition.backlog == 0);
        let workers: Vec<_> = status.into_iter().map(|p| p.worker).collect();
        if is_idle && done(&workers) {
            return;
        }
        sleep(Duration::from_millis(10)).await;
    };
    let keys = |count| (0..count).map(u64::to_le_bytes);
    let mut elapsed = Duration::ZERO;
    let scene = async {
        let shared_evenly = |workers: &[Option<String>]| {
            let first = workers.iter().filter(|&worker| *worker == workers[0]);
            first.count() == PARTITIONS / 2 && workers.iter().all(Option::is_some)
        };
        let prepare = async {
            publish(&words, keys(entities)).await;
            until(&shared_evenly).await;
        };
        // A worker that is dropped says nothing to the server, like one that is killed.
        select! {
            ended = words.work(topology, pending()) => panic!("{ended:?}"),
            () = prepare => {}
        }
        let death = Instant::now();
        publish(&words, keys(1000)).await;
        until(&|_| true).await;
        elapsed = death.elapsed();
    };
    words.work(topology, scene).await.unwrap();
    Sample::new(elapsed, total(&words).await)
}

fn taking_over(seconds: u64, entities: u64) -> Workload {
    let name = format!("redis-takeover-{seconds}s-{entities}");
    let title = format!("Take over, lease {seconds} s, {entities} entities");
    let lease = Duration::from_secs(seconds);
    Workload::new(&name, &title, 1, entities + 1000)
        .once()
        .rondel("", move || {
            block_on(take_over(&Server::start(&[]), lease, entities))
        })
}

pub fn workloads() -> Vec<Workload> {
    vec![
        working("redis-work-short", "Count 200,000 words", 200_000),
        working("redis-work-long", "Count 2M words", 2_000_000),
        relaying(
            "redis-relay-short",
            "Pass on and count 50,000 words",
            50_000,
        ),
        relaying(
            "redis-relay-long",
            "Pass on and count 500,000 words",
            500_000,
        ),
        publishing(500_000),
        taking_over(5, 1000),
        taking_over(1, 1000),
        taking_over(1, 1_000_000),
    ]
}
