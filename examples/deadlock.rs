//! A pipeline that deadlocks, and the report that says why.
//!
//! Each reading goes down two branches, which are then zipped. One branch skips readings, so the
//! other fills up and stops the source, while the zip waits for the branch that is empty.
//!
//! `cargo run --example deadlock`

use rondel::channel::{self, Receiver, SendError, Sender};
use rondel::{Executor, spawn_named};

fn main() {
    // `block_on` would panic with the same table.
    match Executor::new().try_block_on(pipeline(2)) {
        Ok(pairs) => println!("with room for 2 readings: {pairs:?}"),
        Err(deadlock) => println!("with room for 2 readings:\n\n{deadlock}\n"),
    }
    let pairs = rondel::block_on(pipeline(32));
    println!("with room for 32 readings: {pairs:?}");
}

async fn pipeline(room: usize) -> Vec<(u32, u32)> {
    let (all_tx, all) = labelled("all readings", room);
    let (unfiltered_tx, unfiltered) = labelled("to filter", room);
    let (tens_tx, tens) = labelled("every tenth", room);

    spawn_named("source", async move {
        for reading in 1..=30 {
            all_tx.send(reading).await?;
            unfiltered_tx.send(reading).await?;
        }
        Ok::<_, SendError<_>>(())
    });
    spawn_named("filter", async move {
        while let Some(reading) = unfiltered.recv().await {
            if reading % 10 == 0 {
                tens_tx.send(reading).await?;
            }
        }
        Ok::<_, SendError<_>>(())
    });
    let zip = spawn_named("zip", async move {
        let mut pairs = Vec::new();
        while let (Some(any), Some(tenth)) = (all.recv().await, tens.recv().await) {
            pairs.push((any, tenth));
        }
        pairs
    });
    zip.await.expect("nothing cancels the zip")
}

/// With `track_caller`, the report gives the line that asked for the channel, not this one.
#[track_caller]
fn labelled(label: &'static str, room: usize) -> (Sender<u32>, Receiver<u32>) {
    let (tx, rx) = channel::bounded(room);
    tx.label(label);
    (tx, rx)
}

#[test]
fn the_report_names_the_full_channel_and_the_empty_one() {
    let report = Executor::new()
        .try_block_on(pipeline(2))
        .unwrap_err()
        .to_string();
    for (name, wait) in [
        (r#""source""#, r#"room in a full channel "all readings""#),
        (r#""zip""#, r#"a value from an empty channel "every tenth""#),
    ] {
        let found = report
            .lines()
            .any(|line| line.contains(name) && line.contains(wait));
        assert!(found, "{report}");
    }
    assert_eq!(rondel::block_on(pipeline(32)), [(1, 10), (2, 20), (3, 30)]);
}
