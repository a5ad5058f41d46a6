//! Runs rounds of a burst and then light traffic on one executor, and fails unless memory ends flat.
//!
//! `cargo run --release -p soak-suite -- SECONDS`, by default 600. Time for which the process is
//! suspended does not count.

mod loads;
mod memory;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use loads::Loads;
use memory::Sample;

/// The run is cut into this many parts, with a line for each.
const PARTS: usize = 20;
const LARGEST_BURST: u64 = 30_000;
const KIB: usize = 1024;
/// What recycled task memory and spare buffers may differ by, from one quiet moment to another.
const HEAP_SLACK: usize = 64 * KIB;

static PART: AtomicUsize = AtomicUsize::new(0);

/// Counts naps, so that a suspension lengthens only one of them.
fn keep_time(seconds: usize) {
    for _ in 0..PARTS {
        (0..seconds).for_each(|_| std::thread::sleep(Duration::from_secs(1) / PARTS as u32));
        PART.fetch_add(1, Relaxed);
    }
}

/// Of the quiet moments: the least heap, which a leak lifts and chance does not, and the most
/// resident memory. And the highest peak.
fn summarise(samples: &[Sample]) -> Sample {
    let all = |field: fn(&Sample) -> usize| samples.iter().map(field);
    Sample {
        heap: all(|sample| sample.heap).min().unwrap_or(0),
        peak: all(|sample| sample.peak).max().unwrap_or(0),
        resident: all(|sample| sample.resident).max().unwrap_or(0),
    }
}

async fn soak() -> [Sample; PARTS] {
    let (loads, mut random) = (Loads::new(), fastrand::Rng::with_seed(1));
    let (mut parts, mut rounds) = ([Sample::default(); PARTS], 0);
    println!("part  rounds  quiet heap KiB  peak heap KiB  resident KiB");
    for (index, part) in parts.iter_mut().enumerate() {
        let mut summary = None;
        while summary.is_none() || PART.load(Relaxed) <= index {
            loads.mix(|| random.u64(..LARGEST_BURST)).await;
            for _ in 0..10 {
                loads.mix(|| 20).await;
                rondel::sleep(Duration::from_millis(2)).await;
            }
            let sample = memory::sample();
            summary = Some(summarise(&[summary.unwrap_or(sample), sample]));
            rounds += 1;
        }
        *part = summary.unwrap_or_default();
        let [heap, peak, resident] = [part.heap, part.peak, part.resident].map(|bytes| bytes / KIB);
        println!(
            "{:4}  {rounds:6}  {heap:14}  {peak:13}  {resident:12}",
            index + 1
        );
    }
    parts
}

fn main() -> ExitCode {
    let Ok(seconds) = std::env::args().nth(1).map_or(Ok(600), |text| text.parse()) else {
        eprintln!("usage: soak-suite [SECONDS]");
        return ExitCode::from(2);
    };
    std::thread::spawn(move || keep_time(seconds));
    let parts = rondel::block_on(soak());
    // The first quarter warms up.
    let early = summarise(&parts[PARTS / 4..PARTS / 2]);
    let late = summarise(&parts[PARTS - PARTS / 4..]);
    let checks = [
        (
            "the quiet heap is flat",
            late.heap <= early.heap + HEAP_SLACK,
        ),
        (
            "resident memory is flat",
            late.resident <= early.resident + early.resident / 10,
        ),
        (
            "the quiet heap is below a tenth of the peak",
            late.heap < late.peak / 10,
        ),
    ];
    for (claim, holds) in checks {
        println!("{}: {claim}", if holds { "ok" } else { "FAILED" });
    }
    ExitCode::from(u8::from(checks.iter().any(|(_, holds)| !holds)))
}
