use std::convert::Infallible;
use std::time::Duration;

use rondel::channel::{Receiver, Sender, bounded, unbounded};
use rondel::stage::{Handler, Link, Outlet, Overflow, Stage};
use rondel::{Clock, Executor, idle};

pub type Done<S = ()> = rondel::promise::Promise<S, Infallible>;

pub fn run<F: Future>(future: F) -> F::Output {
    Executor::with_clock(Clock::Virtual).block_on(future)
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn seconds_passed() -> u64 {
    rondel::time::now().as_nanos() / 1_000_000_000
}

/// A closed channel that holds `items`.
pub fn filled<T>(items: impl IntoIterator<Item = T>) -> Receiver<T> {
    let (tx, rx) = unbounded();
    for item in items {
        tx.try_send(item).unwrap();
    }
    rx
}

/// Sends each item, and lets everything run after it.
pub async fn offer<T>(tx: &Sender<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        tx.try_send(item).unwrap();
        idle().await;
    }
}

/// Reads one item at a time, until no more comes without the clock moving.
pub async fn drain<T>(rx: &Receiver<T>) -> Vec<T> {
    let mut items = Vec::new();
    loop {
        idle().await;
        match rx.try_recv() {
            Ok(item) => items.push(item),
            Err(_) => return items,
        }
    }
}

/// Reads until the channel is closed.
pub async fn collect<T>(rx: Receiver<T>) -> Vec<T> {
    let mut items = Vec::new();
    while rx.recv_many(&mut items, usize::MAX).await > 0 {}
    items
}

/// An outlet that holds one item.
pub fn outlet<T: 'static, S: 'static, E: 'static>(
    stage: &Stage<S, E>,
    name: &'static str,
) -> (Outlet<T>, Receiver<T>) {
    let (tx, rx) = bounded(1);
    (stage.outlet(name, tx), rx)
}

pub fn link<T: 'static>(
    handler: &Handler,
    outlet: &Outlet<T>,
    buffer: Option<(usize, Overflow)>,
) -> Link<T> {
    match buffer {
        Some((size, overflow)) => handler.buffered(outlet, size, overflow),
        None => handler.link(outlet),
    }
}

/// An input that passes its items on to `outlet`.
pub fn forward<T: 'static, S: 'static, E: 'static>(
    stage: &Stage<S, E>,
    name: &'static str,
    outlet: &Outlet<T>,
    buffer: Option<(usize, Overflow)>,
) -> (Sender<T>, Link<T>, Handler) {
    let (tx, rx) = unbounded();
    let input = stage.input(name, rx);
    let out = link(&input, outlet, buffer);
    (
        tx,
        out.clone(),
        input.on_item(move |_, item| out.push(item)),
    )
}

pub const TEN: Option<(usize, Overflow)> = Some((10, Overflow::Backpressure));
