//! What one thread allocates. A channel's halves behave the same when they share a thread.

use rondel::thread::channel;
use rondel::{time, timeout, wait_any};

use crate::heap::{Meter, allocations_so_far};
use crate::support::*;

#[test]
fn memory_comes_back_after_a_burst() {
    const BURST: usize = 200_000;
    let (tx, mut rx) = channel(BURST);
    let meter = Meter::start();
    (0..BURST).for_each(|value| tx.try_send(value).unwrap());
    let peak = meter.live();
    assert!(std::iter::from_fn(|| rx.try_recv().ok()).eq(0..BURST));
    for value in 0..100 {
        tx.try_send(value).unwrap();
        assert_eq!(rx.try_recv(), Ok(value));
    }
    assert!(meter.live() < peak / 10);
}

#[test]
fn steady_waits_allocate_nothing() {
    let (tx, mut rx) = channel(1);
    run(async {
        let mut round = async || {
            let before = allocations_so_far();
            assert!(timeout(SECOND, rx.recv()).await.is_err());
            assert_eq!(wait_any([rx.readable(), time::after(SECOND)]).await, 1);
            tx.send(1).await.unwrap();
            let (sent, first) = rondel::join!(tx.send(2), async {
                rondel::yield_now().await;
                rx.recv().await
            });
            assert_eq!((sent, first, rx.recv().await), (Ok(()), Some(1), Some(2)));
            allocations_so_far() - before
        };
        round().await;
        round().await;
        for _ in 0..100 {
            assert_eq!(round().await, 0);
        }
    });
}
