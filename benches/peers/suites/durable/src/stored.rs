//! A word count on a store with default settings, beside the same count in memory.
//!
//! Each run goes from nothing to the total of all counts, so it includes opening, reading and closing.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use rondel::topology::Bus;
use rondel::topology::store::Store;
use rondel_peers::{Floor, Sample, Workload};

use crate::text::{Text, count_words};

fn in_memory(text: &Text) -> Sample {
    let pieces = text.pieces();
    Sample::time(|| {
        let (bus, total) = (Bus::new(), Rc::new(Cell::new(0)));
        let sum = total.clone();
        count_words(&bus, move |count| sum.update(|sum| sum + count));
        pieces.flatten().for_each(|word| bus.publish(word, 1));
        bus.close();
        total.get()
    })
}

fn stored(text: &Text, path: &Path) -> Sample {
    let (pieces, start) = (text.pieces(), Instant::now());
    let total = rondel::block_on(async {
        let store = Store::open(path, |bus| count_words(bus, drop)).await?;
        for (offset, words) in (store.offset() + 1..).zip(pieces) {
            store
                .input(offset, |bus| words.for_each(|word| bus.publish(word, 1)))
                .await?;
        }
        let mut total = 0;
        store.read("count", |_, count: u64| total += count).await?;
        store.close().await.map(|()| total)
    });
    Sample::new(start.elapsed(), total.unwrap())
}

fn workload(name: &str, title: &str, words: u64, vocabulary: u64) -> Workload {
    let text = Text::new(words, vocabulary);
    let (first, second) = (text.clone(), text.clone());
    let new = move || stored(&first, &tempfile::tempdir().unwrap().path().join("store"));
    // Here each word is looked for on disk when it first comes.
    let reopened = move || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store");
        let before = stored(&Text::new(words / 10, vocabulary), &path).result;
        let mut sample = stored(&second, &path);
        sample.result -= before;
        sample
    };
    Workload::new(name, title, words, words)
        .floor(Floor::Against("in memory", 0.5))
        .rondel("new store", new)
        .rondel("reopened store", reopened)
        .reference("in memory", move || in_memory(&text))
}

pub fn workloads() -> Vec<Workload> {
    vec![
        workload("store-short", "4M words of 50,000", 4_000_000, 50_000),
        workload("store-long", "40M words of 50,000", 40_000_000, 50_000),
        workload("store-wide", "40M words of 1M", 40_000_000, 1_000_000),
    ]
}
