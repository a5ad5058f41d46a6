//! Processes that are killed, and a disk that fills.

use std::path::Path;
use std::time::Duration;

use rondel::topology::Bus;
use rondel::topology::store::{Options, Store};

use crate::process::{Process, serve_as_child, write_text};
use crate::support::{place, read_sums, sums};

#[allow(dead_code, reason = "the tests call `run`, not `main`")]
#[path = "../../examples/word_count/main.rs"]
mod word_count;

fn count(setup: &str, store: &Path) -> Process {
    let text = store.with_file_name("text");
    let [text, path] = [&text, store].map(|path| path.to_str().unwrap());
    let arguments = [text, "--store", path, "--checkpoint-ms", "1"];
    Process::example(setup, &arguments, &store.with_file_name("out"))
}

/// How far the word count has got. It looks at a copy, so that the next run recovers the file.
fn offset_in(store: &Path) -> u64 {
    let copy = store.with_extension("copy");
    if !store.exists() {
        return 0;
    }
    std::fs::copy(store, &copy).unwrap();
    let build = |bus: &Bus<[u8], u64>| {
        let counts = bus.matching(|_| true).fold(0, |count, n| *count += n);
        counts.stored("count", 1).consume(drop);
    };
    rondel::block_on(async { Store::open(&copy, build).await.unwrap().offset() })
}

fn count_to_the_end(store: &Path) -> String {
    count("", store).finish().unwrap();
    std::fs::read_to_string(store.with_file_name("out")).unwrap()
}

#[test]
fn word_count_killed_again_and_again_prints_what_a_clean_run_prints() {
    serve_as_child(word_count::run);
    let (path, _folder) = place();
    let expected = write_text(&path.with_file_name("text"), 60_000, 1000, 1);
    assert!(count_to_the_end(&path) == expected);
    let len = path.with_file_name("text").metadata().unwrap().len();

    // The longest life follows the machine's speed, so that kills fall all over a run.
    let (mut seed, mut kills_halfway, mut longest) = (0, 0, Duration::from_millis(20));
    while seed < 6 || kills_halfway < 12 {
        assert!(seed < 100, "only {kills_halfway} kills came halfway");
        let mut random = fastrand::Rng::with_seed(seed);
        let (path, mut before) = (path.with_extension(seed.to_string()), 0);
        while before < len {
            let mut killed = count("", &path);
            std::thread::sleep(longest.mul_f64(random.f64()));
            let exit = killed.0.try_wait().unwrap();
            assert!(
                exit.is_none_or(|exit| exit.success()),
                "{:?}",
                killed.finish()
            );
            drop(killed);
            let offset = offset_in(&path);
            assert!(
                offset >= before && longest < Duration::from_secs(30),
                "seed {seed}"
            );
            kills_halfway += u32::from(before < offset && offset < len);
            longest = longest.mul_f64(match offset - before {
                0 => 1.2,
                step if step > len / 4 => 0.7,
                _ => 1.0,
            });
            before = offset;
        }
        assert!(count_to_the_end(&path) == expected, "seed {seed}");
        seed += 1;
    }
}

#[test]
fn word_count_goes_on_only_with_the_file_that_it_began() {
    serve_as_child(word_count::run);
    let (path, _folder) = place();
    let write = |text| std::fs::write(path.with_file_name("text"), text).unwrap();
    write("to be or");
    assert_eq!(count_to_the_end(&path), "1 be\n1 or\n1 to\n");
    for other in ["to", "to do or", "be to or not", "to be ordinary"] {
        write(other);
        let error = count("", &path).finish().unwrap_err();
        assert!(error.contains("is not the file"), "{other}: {error}");
    }
    write("to be or not to be");
    assert_eq!(count_to_the_end(&path), "2 be\n2 to\n1 not\n1 or\n");
}

/// Checkpoints come every few milliseconds and entities are evicted, so kills land inside commits.
#[test]
fn after_a_kill_the_state_is_that_of_the_stored_offset() {
    const KEYS: u64 = 500;
    serve_as_child(|arguments, _| {
        rondel::block_on(async {
            let options = Options::default()
                .checkpoint_every(Duration::from_millis(2))
                .cache_entities(200);
            let store = Store::open_with(&arguments[0], options, sums).await?;
            eprintln!();
            for offset in store.offset() + 1.. {
                store
                    .input(offset, |bus| {
                        [offset % KEYS, KEYS]
                            .iter()
                            .for_each(|key| bus.publish(&key.to_string(), 1))
                    })
                    .await?;
                if offset % 50 == 0 {
                    rondel::sleep(Duration::from_millis(1)).await;
                }
            }
            Ok(())
        })
    });
    let ((path, _folder), mut random, mut offsets) =
        (place(), fastrand::Rng::with_seed(1), Vec::new());
    while offsets.len() < 40 {
        let mut child =
            Process::example("", &[path.to_str().unwrap()], &path.with_file_name("out"));
        std::io::Read::read_exact(child.0.stderr.as_mut().unwrap(), &mut [0]).unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..80_000)));
        assert!(
            child.0.try_wait().unwrap().is_none(),
            "{:?}",
            child.finish()
        );
        drop(child);
        // The copy is checked, so that the next run is the one that recovers the file.
        let copy = path.with_extension("copy");
        std::fs::copy(&path, &copy).unwrap();
        rondel::block_on(async {
            let store = Store::open(&copy, sums).await.unwrap();
            let (offset, all) = (store.offset(), read_sums(&store).await);
            let sum = |key: u64| all.get(&key.to_string()).copied().unwrap_or(0);
            assert_eq!(sum(KEYS), offset);
            assert!((1..=KEYS).all(|key| sum(key % KEYS) == (offset + KEYS - key) / KEYS));
            offsets.push(offset);
        });
    }
    assert!(offsets.is_sorted() && offsets[39] > 0, "{offsets:?}");
}

#[test]
fn a_disk_that_fills_is_an_error_and_loses_nothing() {
    serve_as_child(word_count::run);
    let (path, _folder) = place();
    let text = path.with_file_name("text");
    std::fs::write(&text, "first ").unwrap();
    assert_eq!(count_to_the_end(&path), "1 first\n");

    let words: Vec<_> = (0..3000).map(|n| format!("{n:01000}")).collect();
    std::fs::write(&text, format!("first {}", words.join(" "))).unwrap();
    // With a limit on the size of files, writes fail as they do on a full disk.
    let blocks = std::fs::metadata(&path).unwrap().len().div_ceil(512);
    let error = count(&format!("trap '' XFSZ; ulimit -f {blocks}"), &path)
        .finish()
        .unwrap_err();
    assert!(
        error.contains("cannot be read or written") && error.contains("too large"),
        "{error}"
    );

    let expected: String = words.iter().map(|word| format!("1 {word}\n")).collect();
    assert!(count_to_the_end(&path) == expected + "1 first\n");
}
