//! A pool of 100,000 coroutines works through a million jobs, of which some fail and some hang.
//!
//! The supervisor waits on results, failures, a shutdown event and a timeout. It retries what failed
//! or timed out, and at the end the program checks that every job was done exactly once.
//!
//! `cargo run --release --example workers`

use std::cell::Cell;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rondel::channel::{self, Receiver, Sender};
use rondel::{Event, Group, Task, select, sleep, spawn, yield_now};

const WORKERS: usize = 100_000;
const JOBS: u32 = 1_000_000;
/// After this long with no news, the jobs that are still out have timed out.
const PATIENCE: Duration = Duration::from_millis(10);
/// The pool is shut down after this long, whatever is left.
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
struct Job {
    id: u32,
    is_retry: bool,
}

/// What the workers and their supervisor share. One thread runs them all, so `Cell` is enough.
struct Pool {
    jobs: Receiver<Job>,
    results: Sender<u64>,
    failures: Sender<Job>,
    /// The job that each worker is busy with.
    in_hand: Vec<Cell<Option<Job>>>,
    /// How many times each job has been done.
    times_done: Vec<Cell<u8>>,
}

#[derive(Default, PartialEq, Debug)]
struct Report {
    done: u32,
    failed: u32,
    timed_out: u32,
    sum: u64,
    each_done_once: bool,
}

/// Doubles the job's number. At the first attempt, one job in 1,000 fails and one in 10,000 hangs.
async fn attempt(job: Job) -> Result<u64, Job> {
    yield_now().await;
    match job.id {
        id if !job.is_retry && id % 1_000 == 7 => Err(job),
        id if !job.is_retry && id % 10_000 == 13 => std::future::pending().await,
        id => Ok(2 * u64::from(id)),
    }
}

async fn worker(pool: Rc<Pool>, index: usize) {
    while let Some(job) = pool.jobs.recv().await {
        pool.in_hand[index].set(Some(job));
        let outcome = attempt(job).await;
        // Nothing below waits, so a worker is never cancelled with a job done but not reported.
        pool.in_hand[index].set(None);
        match outcome {
            Ok(value) => {
                pool.times_done[job.id as usize].update(|times| times + 1);
                post(&pool.results, value);
            }
            Err(job) => post(&pool.failures, job),
        }
    }
}

fn post<T>(channel: &Sender<T>, value: T) {
    (channel.try_send(value)).expect("the channel is unbounded, and outlives the workers");
}

async fn supervise(worker_count: usize, job_count: u32, shutdown: Event) -> Report {
    let (queue, jobs) = channel::unbounded();
    let (results_tx, results) = channel::unbounded();
    let (failures_tx, failures) = channel::unbounded();
    let pool = Rc::new(Pool {
        jobs,
        results: results_tx,
        failures: failures_tx,
        in_hand: vec![Cell::new(None); worker_count],
        times_done: vec![Cell::new(0); job_count as usize],
    });

    // Dropping the group, when this function returns, cancels every worker.
    let group = Group::new();
    let hire = |index| group.spawn(worker(pool.clone(), index)).task();
    let mut workers: Vec<Task> = (0..worker_count).map(hire).collect();
    let submit = |id, is_retry| post(&queue, Job { id, is_retry });
    (0..job_count).for_each(|id| submit(id, false));

    let mut report = Report::default();
    let mut values = Vec::new();
    while report.done < job_count {
        select! {
            biased;
            () = shutdown.wait() => break,
            Some(job) = failures.recv() => {
                report.failed += 1;
                submit(job.id, true);
            }
            count = results.recv_many(&mut values, 4096) => {
                report.done += count as u32;
                report.sum += values.drain(..).sum::<u64>();
            }
            () = sleep(PATIENCE) => {
                for (index, worker) in workers.iter_mut().enumerate() {
                    if let Some(job) = pool.in_hand[index].take() {
                        // The attempt is dropped here and now, so it cannot finish beside its retry.
                        worker.cancel();
                        *worker = hire(index);
                        report.timed_out += 1;
                        submit(job.id, true);
                    }
                }
            }
        }
    }
    report.each_done_once = pool.times_done.iter().all(|times| times.get() == 1);
    report
}

fn main() -> ExitCode {
    let start = Instant::now();
    let report = rondel::block_on(async {
        let shutdown = Event::new();
        let watchdog = shutdown.clone();
        spawn(async move {
            sleep(TIME_LIMIT).await;
            watchdog.set();
        });
        supervise(WORKERS, JOBS, shutdown).await
    });
    let elapsed = start.elapsed();

    println!(
        "{WORKERS} workers did {} of {JOBS} jobs in {elapsed:.0?}",
        report.done
    );
    println!(
        "retried {} that failed and {} that timed out",
        report.failed, report.timed_out
    );
    if !report.each_done_once || report.sum != u64::from(JOBS) * u64::from(JOBS - 1) {
        eprintln!("a job was lost or done twice: {report:?}");
        return ExitCode::FAILURE;
    }
    println!("every job was done exactly once");
    let rate = f64::from(JOBS) / elapsed.as_secs_f64();
    println!("{:.1} million jobs a second", rate / 1e6);
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use rondel::{Clock, Executor};

    use super::*;

    #[test]
    fn every_job_is_done_once_in_any_schedule() {
        // A lone worker is replaced each time that it hangs.
        for (seed, workers) in [(0, 1), (1, 50), (2, 30_000)] {
            let builder = Executor::builder().clock(Clock::Virtual).seed(seed);
            let executor = builder.shuffle(true).build();
            let report = executor.block_on(supervise(workers, 20_000, Event::new()));
            let expected = Report {
                done: 20_000,
                failed: 20,
                timed_out: 2,
                sum: 20_000 * 19_999,
                each_done_once: true,
            };
            assert_eq!(report, expected);
            assert_eq!(executor.live_tasks(), 0);
        }
    }

    #[test]
    fn a_shutdown_stops_the_pool_and_shows_in_the_report() {
        let executor = Executor::with_clock(Clock::Virtual);
        let shutdown = Event::new();
        let (report, ()) = executor.block_on(async {
            rondel::join!(supervise(10, 100, shutdown.clone()), async {
                sleep(PATIENCE / 2).await;
                shutdown.set();
            })
        });
        assert_eq!((report.done, report.each_done_once), (99, false));
        assert_eq!(executor.live_tasks(), 0);
    }
}
