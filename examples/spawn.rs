//! Starts coroutines, waits for their results, cancels one, and ends a group of them together.
//!
//! `cargo run --example spawn`

use std::time::Duration;

use rondel::{Group, JoinError, sleep, spawn, spawn_named, yield_now};

fn main() -> Result<(), JoinError> {
    rondel::block_on(async {
        // Coroutines run in the order in which they were spawned or woken: a 1, b 1, a 2, b 2.
        let [a, b] = ["a", "b"].map(|name| {
            spawn(async move {
                for turn in 1..=2 {
                    println!("{name} {turn}");
                    yield_now().await;
                }
                name.to_uppercase()
            })
        });
        println!("joined {} and {}", a.await?, b.await?);

        // Cancelling drops the future at once, and the handle says what happened.
        let sleeper = spawn_named("sleeper", sleep(Duration::from_secs(3600)));
        sleeper.cancel();
        if let Err(error) = sleeper.await {
            println!("{error}");
        }

        // A group counts its coroutines, and cancels those that are left when it is dropped.
        let group = Group::new();
        for millis in [30, 10, 20] {
            group.spawn(async move {
                sleep(Duration::from_millis(millis)).await;
                println!("slept {millis} ms");
            });
        }
        group.emptied().await;
        Ok(())
    })
}
