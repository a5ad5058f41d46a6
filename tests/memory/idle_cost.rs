//! An idle `block_on` sleeps.

#![allow(unsafe_code)]

use std::thread;
use std::time::Duration;

use rondel::{Clock, Executor};

/// This thread's processor time, and how often it has gone to sleep.
fn usage() -> (Duration, i64) {
    // SAFETY: zeroes are a valid `rusage`, and the call only writes to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &mut usage), 0);
        usage
    };
    let span = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (span(usage.ru_utime) + span(usage.ru_stime), usage.ru_nvcsw)
}

/// Both counts are of this thread alone, so other load on the machine does not raise them.
#[test]
fn waiting_for_a_timer_or_a_thread_neither_spins_nor_polls() {
    const WAIT: Duration = Duration::from_millis(300);
    let waits: [fn(Duration); 2] = [
        |wait| rondel::block_on(rondel::sleep(wait)),
        |wait| {
            let (tx, rx) = async_channel::bounded(1);
            let sender = thread::spawn(move || {
                thread::sleep(wait);
                tx.send_blocking(())
            });
            Executor::with_clock(Clock::Virtual)
                .block_on(rx.recv())
                .unwrap();
            sender.join().unwrap().unwrap();
        },
    ];
    for wait in waits {
        wait(WAIT / 10);
        let before = usage();
        wait(WAIT);
        let after = usage();
        assert!(
            after.0 - before.0 < WAIT / 4 && after.1 - before.1 < 50,
            "{before:?} to {after:?}"
        );
    }
}
