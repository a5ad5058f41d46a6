//! What one thread allocates. A channel's halves behave the same when they share a thread.

#![allow(unsafe_code, reason = "a counting allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rondel::thread::channel;
use rondel::{time, timeout, wait_any};

use crate::support::*;

thread_local! {
    static BYTES: Cell<isize> = const { Cell::new(0) };
    static CALLS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set(BYTES.get() + layout.size() as isize);
        CALLS.set(CALLS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BYTES.set(BYTES.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn memory_comes_back_after_a_burst() {
    const BURST: usize = 200_000;
    let (tx, mut rx) = channel(BURST);
    let start = BYTES.get();
    (0..BURST).for_each(|value| tx.try_send(value).unwrap());
    let peak = BYTES.get() - start;
    assert!(std::iter::from_fn(|| rx.try_recv().ok()).eq(0..BURST));
    for value in 0..100 {
        tx.try_send(value).unwrap();
        assert_eq!(rx.try_recv(), Ok(value));
    }
    assert!(BYTES.get() - start < peak / 10);
}

#[test]
fn steady_waits_allocate_nothing() {
    let (tx, mut rx) = channel(1);
    run(async {
        let mut round = async || {
            let before = CALLS.get();
            assert!(timeout(SECOND, rx.recv()).await.is_err());
            assert_eq!(wait_any([rx.readable(), time::after(SECOND)]).await, 1);
            tx.send(1).await.unwrap();
            let (sent, first) = rondel::join!(tx.send(2), async {
                rondel::yield_now().await;
                rx.recv().await
            });
            assert_eq!((sent, first, rx.recv().await), (Ok(()), Some(1), Some(2)));
            CALLS.get() - before
        };
        round().await;
        round().await;
        for _ in 0..100 {
            assert_eq!(round().await, 0);
        }
    });
}
