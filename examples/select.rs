//! Waits on two channels and a timeout, first with `select!` and then with `wait_any`.
//!
//! `cargo run --example select`

use std::time::Duration;

use rondel::channel::{self, Receiver, TryRecvError};
use rondel::{select, sleep, spawn, time, wait_any};

const PATIENCE: Duration = Duration::from_millis(100);

fn main() {
    rondel::block_on(async {
        println!("select!:  {}", with_select().await.join(", "));
        println!("wait_any: {}", with_wait_any().await.join(", "));
    });
}

/// `select!` runs futures. The arms that lose have taken nothing.
async fn with_select() -> Vec<String> {
    let (numbers, words) = start_senders();
    let mut seen = Vec::new();
    loop {
        select! {
            Some(number) = numbers.recv() => seen.push(number.to_string()),
            Some(word) = words.recv() => seen.push(word.to_owned()),
            () = sleep(PATIENCE) => break,
        }
    }
    seen.push("timed out".to_owned());
    seen
}

/// `wait_any` takes any number of watches, and says which is ready. It consumes nothing.
async fn with_wait_any() -> Vec<String> {
    let (numbers, words) = start_senders();
    let mut seen = Vec::new();
    loop {
        let watches = [numbers.readable(), words.readable(), time::after(PATIENCE)];
        let next: Result<_, TryRecvError> = match wait_any(watches).await {
            0 => numbers.try_recv().map(|number| number.to_string()),
            1 => words.try_recv().map(str::to_owned),
            _ => break,
        };
        seen.push(next.expect("a readable channel that is open has a value"));
    }
    seen.push("timed out".to_owned());
    seen
}

/// Sends on each channel in turn, and then falls silent with both still open.
fn start_senders() -> (Receiver<u32>, Receiver<&'static str>) {
    let (number_tx, numbers) = channel::bounded(1);
    let (word_tx, words) = channel::bounded(1);
    spawn(async move {
        for (number, word) in [(1, "one"), (2, "two")] {
            number_tx.send(number).await.expect("the receiver waits");
            sleep(PATIENCE / 10).await;
            word_tx.send(word).await.expect("the receiver waits");
            sleep(PATIENCE / 10).await;
        }
        rondel::join!(number_tx.closed(), word_tx.closed());
    });
    (numbers, words)
}

#[test]
fn both_ways_see_every_value_and_then_the_timeout() {
    let executor = rondel::Executor::with_clock(rondel::Clock::Virtual);
    let expected = ["1", "one", "2", "two", "timed out"];
    assert_eq!(executor.block_on(with_select()), expected);
    assert_eq!(executor.block_on(with_wait_any()), expected);
}
