//! Each error names its cause, and loses and overwrites nothing.

use std::path::Path;

use redb::TableDefinition;
use rondel::topology::Bus;
use rondel::topology::store::{ErrorKind, Store};

use crate::support::{place, read_sums, simulate, sums};

fn fill(path: &Path) {
    simulate(async {
        let store = Store::open(path, sums).await.unwrap();
        store
            .input(1, |bus| bus.publish("needle", 7))
            .await
            .unwrap();
        store.close().await.unwrap();
    });
}

fn assert_whole(path: &Path) {
    simulate(async {
        let store = Store::open(path, sums).await.unwrap();
        assert_eq!(
            (store.offset(), read_sums(&store).await),
            (1, [("needle".to_owned(), 7)].into())
        );
    });
}

#[track_caller]
fn assert_refused(path: &Path, build: impl FnOnce(&Bus<str, u64>), kind: ErrorKind, words: &str) {
    let error = simulate(Store::open(path, build)).unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
}

#[test]
fn a_store_that_is_open_is_locked() {
    let (path, _folder) = place();
    fill(&path);
    simulate(async {
        let _open = Store::open(&path, sums).await.unwrap();
        assert_eq!(
            Store::open(&path, sums).await.unwrap_err().kind(),
            ErrorKind::Locked
        );
    });
    assert_whole(&path);
}

#[test]
fn other_operators_are_refused_and_new_ones_are_not() {
    let (path, _folder) = place();
    fill(&path);
    let with = |name, version| {
        move |bus: &Bus<str, u64>| {
            _ = bus
                .matching(|_| true)
                .scan(0, |sum, n| *sum += n)
                .stored(name, version)
                .consume(drop)
        }
    };
    assert_refused(
        &path,
        with("sum", 2),
        ErrorKind::Version,
        "`sum v1 scan`, but the topology has `sum v2 scan`",
    );
    assert_refused(
        &path,
        with("total", 1),
        ErrorKind::Version,
        "no such operator",
    );
    assert_whole(&path);
    simulate(async {
        let store = Store::open(&path, |bus| {
            ["new", "sum"]
                .into_iter()
                .for_each(|name| with(name, 1)(bus))
        })
        .await
        .unwrap();
        assert_eq!(read_sums(&store).await["needle"], 7);
    });
}

#[test]
fn a_state_of_another_type_is_not_overwritten() {
    let (path, _folder) = place();
    fill(&path);
    simulate(async {
        let pairs = |bus: &Bus<str, u64>| {
            _ = bus
                .matching(|_| true)
                .scan((0, 0), |pair, n| *pair = (n, n))
                .stored("sum", 1)
                .consume(drop)
        };
        let store = Store::open(&path, pairs).await.unwrap();
        store
            .input(2, |bus| bus.publish("needle", 1))
            .await
            .unwrap();
        assert_eq!(
            store.checkpoint().await.unwrap_err().kind(),
            ErrorKind::Version
        );
        assert!(store.input(3, |_| ()).await.is_err());
    });
    assert_whole(&path);
}

#[test]
fn a_topology_that_cannot_be_stored_is_refused() {
    let (path, _folder) = place();
    assert_refused(
        &path,
        |bus| _ = bus.on("n").slide(2).consume(drop),
        ErrorKind::Setup,
        "`slide` in the subscription at tests/store/errors.rs",
    );
    assert_refused(
        &path,
        |bus| _ = bus.on("n").max_entities(2).consume(drop),
        ErrorKind::Setup,
        "max_entities",
    );
    assert_refused(
        &path,
        |bus| (0..2).for_each(|_| sums(bus)),
        ErrorKind::Setup,
        "two operators",
    );
    assert_refused(
        &path,
        |bus| bus.publish("n", 1),
        ErrorKind::Setup,
        "while it is built",
    );
    let second_bus = |bus: &Bus<str, u64>| {
        let other = Bus::new();
        sums(&other);
        bus.on("n").publish_to(&other, "n");
    };
    assert_refused(&path, second_bus, ErrorKind::Setup, "another bus");
    assert!(!path.exists());
}

#[test]
fn a_newer_format_and_a_foreign_database_are_refused() {
    let (path, _folder) = place();
    let set = |path: &Path, table, number: u64| {
        let database = redb::Database::create(path).unwrap();
        let writing = database.begin_write().unwrap();
        writing
            .open_table(TableDefinition::<&str, u64>::new(table))
            .unwrap()
            .insert("format", number)
            .unwrap();
        writing.commit().unwrap();
    };
    fill(&path);
    set(&path, "meta", 2);
    assert_refused(&path, sums, ErrorKind::Format, "format version 2");
    set(&path, "meta", 1);
    assert_whole(&path);

    let other = path.with_extension("other");
    set(&other, "theirs", 1);
    assert_refused(&other, sums, ErrorKind::Format, "another program's");
}

#[test]
fn a_damaged_file_is_refused_and_can_still_be_mended() {
    let (path, _folder) = place();
    fill(&path);
    let whole = std::fs::read(&path).unwrap();
    let flip = |bytes: &mut Vec<u8>| {
        let needle = whole
            .windows(6)
            .position(|bytes| bytes == b"needle")
            .unwrap();
        bytes[needle] ^= 1;
    };
    let mut flipped = whole.clone();
    flip(&mut flipped);
    for damaged in [
        b"notes that must not be lost".to_vec(),
        whole[..whole.len() / 2].to_vec(),
        flipped,
    ] {
        std::fs::write(&path, &damaged).unwrap();
        assert_refused(&path, sums, ErrorKind::Damaged, "is damaged");
        // redb may mark in its header that the file needs repair.
        let after = std::fs::read(&path).unwrap();
        assert!(
            after.len() == damaged.len() && (after == damaged || after[4096..] == damaged[4096..])
        );
    }
    let mut mended = std::fs::read(&path).unwrap();
    flip(&mut mended);
    std::fs::write(&path, mended).unwrap();
    assert_whole(&path);
}

#[test]
fn half_an_input_and_a_falling_offset_are_never_stored() {
    let (path, _folder) = place();
    fill(&path);
    simulate(async {
        let store = std::rc::Rc::new(Store::open(&path, sums).await.unwrap());
        assert_eq!(
            store
                .input(0, |bus| bus.publish("needle", 1))
                .await
                .unwrap_err()
                .kind(),
            ErrorKind::Setup
        );
        let shared = store.clone();
        let torn = rondel::spawn(async move {
            let publish = |bus: &rondel::topology::Publisher<str, u64>| {
                bus.publish("needle", 1);
                panic!("halfway");
            };
            shared.input(2, publish).await
        });
        assert!(torn.await.is_err());
        assert!(
            store
                .checkpoint()
                .await
                .unwrap_err()
                .to_string()
                .contains("panicked halfway")
        );
    });
    assert_whole(&path);
}

#[test]
fn a_missing_folder_is_named() {
    let (path, _folder) = place();
    assert_refused(
        &path.join("deeper"),
        sums,
        ErrorKind::Io,
        "test.store/deeper",
    );
}

#[test]
fn a_state_that_could_not_be_read_back_is_never_acknowledged() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(u64),
    }
    let build = |bus: &Bus<str, u64>| {
        let last = bus
            .on("n")
            .fold(Untagged::Number(0), |last, n| *last = Untagged::Number(n));
        last.stored("last", 1).consume(drop);
    };
    let (path, _folder) = place();
    simulate(async {
        let store = Store::open(&path, build).await.unwrap();
        store.input(1, |bus| bus.publish("n", 1)).await.unwrap();
        let error = store.acknowledged(1).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Encode);
        assert!(
            error.to_string().contains("\"last\" cannot be read back"),
            "{error}"
        );
        assert_eq!(Store::open(&path, build).await.unwrap().offset(), 0);
    });
}

/// In a closed store, and in one that a crash has left open.
#[test]
fn a_flipped_bit_anywhere_is_an_error_or_does_no_harm() {
    let ((path, _folder), mut random) = (place(), fastrand::Rng::with_seed(1));
    fill(&path);
    let closed = std::fs::read(&path).unwrap();
    std::fs::remove_file(&path).unwrap();
    let crashed = simulate(async {
        let store = Store::open(&path, sums).await.unwrap();
        store
            .input(1, |bus| bus.publish("needle", 7))
            .await
            .unwrap();
        store.checkpoint().await.unwrap();
        std::fs::read(&path).unwrap()
    });
    // The byte that says which of redb's last two commits is the newer has no checksum.
    const UNCHECKED: usize = 9;
    for whole in [closed, crashed] {
        let is_in_use = |&at: &usize| at != UNCHECKED && !matches!(whole[at], 0 | 0xff);
        let (in_use, mut refused) = (Vec::from_iter((0..whole.len()).filter(is_in_use)), 0);
        for _ in 0..40 {
            let mut damaged = whole.clone();
            damaged[*random.choice(&in_use).unwrap()] ^= 1 << random.u8(..8);
            std::fs::write(&path, damaged).unwrap();
            match simulate(async { Store::open(&path, sums).await.map(drop) }) {
                Ok(()) => assert_whole(&path),
                Err(error) => {
                    assert!(
                        matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Format),
                        "{error}"
                    );
                    refused += 1;
                }
            }
        }
        assert!(refused > 0);
    }
}
