//! Trivial jobs on a worker pool, and a stream from one.

use rondel::Executor;
use rondel::thread::{produce, unblock};
use rondel_peers::{Sample, Workload};

use crate::{on_tokio, sum_below};

pub fn workloads() -> Vec<Workload> {
    vec![
        jobs("job-one", "Worker job, one at a time", 2_000, 1),
        jobs("job-burst", "Worker job, 1,000 at a time", 20_000, 1_000),
        task_stream(),
    ]
}

/// Each runtime, and so its pool, lives across the runs.
fn jobs(name: &str, title: &str, count: u64, burst: u64) -> Workload {
    let executor = Executor::new();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .expect("a runtime");
    Workload::new(name, title, count, sum_below(count))
        .rondel("", move || {
            let work = run(count, burst, |n| unblock(move || n), Result::unwrap);
            Sample::time(|| executor.block_on(work))
        })
        .peer("tokio", move || {
            let start = |n| tokio::task::spawn_blocking(move || n);
            Sample::time(|| runtime.block_on(run(count, burst, start, Result::unwrap)))
        })
        .peer("blocking + futures", move || {
            let work = run(count, burst, |n| blocking::unblock(move || n), |n| n);
            Sample::time(|| futures_executor::block_on(work))
        })
}

async fn run<F: Future>(
    count: u64,
    burst: u64,
    start: impl Fn(u64) -> F,
    value: impl Fn(F::Output) -> u64,
) -> u64 {
    let (mut sum, mut jobs) = (0, Vec::new());
    for first in (0..count).step_by(burst as usize) {
        jobs.extend((first..first + burst).map(&start));
        for job in jobs.drain(..) {
            sum += value(job.await);
        }
    }
    sum
}

fn task_stream() -> Workload {
    const COUNT: u64 = 400_000;
    let on_rondel = async || {
        let numbers = produce::<_, _, ()>(512, |out| {
            (0..COUNT).for_each(|number| out.write(number));
            Ok(())
        });
        let outcome = numbers.stream_with(0, |sum, number| *sum += number).await;
        outcome.expect("no failure").0
    };
    let by_hand = async || {
        // As much room as the task stream has on its two threads together.
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1024);
        let worker = tokio::task::spawn_blocking(move || {
            (0..COUNT).all(|n| sender.blocking_send(n).is_ok())
        });
        let mut sum = 0;
        while let Some(number) = receiver.recv().await {
            sum += number;
        }
        assert!(worker.await.expect("no panic"));
        sum
    };
    Workload::new(
        "task-stream",
        "Task stream, per datum",
        COUNT,
        sum_below(COUNT),
    )
    .rondel("", move || Sample::time(|| rondel::block_on(on_rondel())))
    .peer("tokio", move || Sample::time(|| on_tokio(by_hand())))
}
