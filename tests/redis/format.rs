//! Format version 1, byte for byte. Later releases must go on from what it has left on a server.

use std::collections::BTreeMap;

use rondel::block_on;
use rondel::topology::Bus;
use rondel::topology::redis::{Distributed, Options};

use crate::server::Server;

type Fields = BTreeMap<Vec<u8>, Vec<u8>>;

fn fields(pairs: &[(&[u8], &[u8])]) -> Fields {
    let pairs = pairs.iter();
    pairs
        .map(|&(name, value)| (name.into(), value.into()))
        .collect()
}

async fn connect(server: &Server) -> Distributed<str, u32> {
    let options = Options::new("test", server.url());
    Distributed::connect(options).await.unwrap()
}

#[test]
fn keys_have_the_same_partitions_and_bytes_in_every_build() {
    let server = Server::start(&[]);
    block_on(async {
        let producer = connect(&server).await.producer().unwrap();
        for (word, partition) in [("to", 3), ("be", 3), ("question", 12)] {
            producer.publish(word, 300).await.unwrap();
            producer.flush().await.unwrap();
            let stream = format!("rondel:{{test:{partition}}}:stream");
            let mut entries: Vec<redis::Value> =
                server.query("XRANGE", (stream, "-", "+")).unwrap();
            let (_, found): (String, Fields) =
                redis::from_redis_value(entries.pop().unwrap()).unwrap();
            let message = [&[word.len() as u8], word.as_bytes(), &[0xac, 0x02]].concat();
            assert_eq!(found, fields(&[(b"m", &message)]));
        }
    });
}

/// Partition 3 has counted "to" and has one more waiting. Partition 12 has two outputs for it, and
/// has passed the first on.
#[test]
fn a_worker_goes_on_from_the_keys_of_format_version_1() {
    let server = Server::start(&[]);
    let commands: [&[u8]; 9] = [
        b"HSET rondel:{test}:settings format 1 partitions 16 chain:sum sum_v1_fold",
        b"HSET rondel:{test:3}:progress epoch 4 offset 5-0 outputs 0 commits 9",
        b"HSET rondel:{test:3}:state \x03sum\x02to \x00\x00\x01\x07",
        b"XADD rondel:{test:3}:stream 6-0 m \x02to\x01",
        b"SET rondel:{test:3}:producer:nightly 1",
        b"SET rondel:{test:3}:producer:partition:12 1",
        b"HSET rondel:{test:12}:progress epoch 1 offset 1-0 outputs 2 commits 1",
        b"XADD rondel:{test:12}:outbox 1-0 p 3 m \x02be\x40",
        b"XADD rondel:{test:12}:outbox 2-0 p 3 m \x02be\x02",
    ];
    for command in commands {
        let unescape = |&byte: &u8| if byte == b'_' { b' ' } else { byte };
        let words = command.split(|&byte| byte == b' ');
        let words: Vec<Vec<u8>> = words
            .map(|word| word.iter().map(unescape).collect())
            .collect();
        let name = str::from_utf8(&words[0]).unwrap();
        server.query::<()>(name, &words[1..]).unwrap();
    }
    block_on(async {
        let topology = connect(&server).await;
        let producer = topology.producer_with_id("nightly").unwrap();
        for n in [50, 10] {
            producer.publish("to", n).await.unwrap();
        }
        producer.flush().await.unwrap();
        assert_eq!((producer.acknowledged(), producer.passed_over()), (2, 1));
        let sums = |bus: &Bus<str, u32>| {
            let sums = bus.matching(|_| true).fold(0, |sum, n| *sum += n);
            sums.stored("sum", 1).consume(drop);
        };
        topology.drain(sums).await.unwrap();
    });
    let state: Fields = server.query("HGETALL", "rondel:{test:3}:state").unwrap();
    let to_and_be = fields(&[
        (b"\x03sum\x02to", b"\x00\x00\x01\x12"),
        (b"\x03sum\x02be", b"\x00\x00\x01\x02"),
    ]);
    assert_eq!(state, to_and_be);
    let epoch = server.query("HGET", ("rondel:{test:3}:progress", "epoch"));
    assert_eq!(epoch, Ok(5));
}
