//! Semaphores and mutexes.

use std::rc::Rc;

use rondel::sync::{Mutex, Semaphore, TryAcquireError};
use rondel::{Group, idle, sleep, spawn, yield_now};

use crate::support::{Log, elapsed, hold, run, secs};

#[test]
fn a_semaphore_limits_how_many_run_at_once() {
    run(async {
        let (semaphore, group, starts) = (Semaphore::new(2), Group::new(), Log::new());
        for _ in 0..5 {
            let (permit, starts) = (semaphore.acquire().await.unwrap(), starts.clone());
            group.spawn(async move {
                starts.push(elapsed().as_secs());
                sleep(secs(1)).await;
                drop(permit);
            });
        }
        group.emptied().await;
        assert_eq!(
            (starts.take(), semaphore.available_permits()),
            (vec![0, 0, 1, 1, 2], 2)
        );
    });
}

#[test]
fn a_large_request_holds_up_small_ones_until_it_is_cancelled() {
    run(async {
        let semaphore = Semaphore::new(2);
        let [large, small] = [3, 1].map(|permits| {
            let semaphore = semaphore.clone();
            spawn(async move { semaphore.acquire_many(permits).await.unwrap().num_permits() })
        });
        idle().await;
        assert!(!small.is_finished());
        assert_eq!(
            semaphore.try_acquire().unwrap_err(),
            TryAcquireError::NoPermits
        );
        large.cancel();
        assert_eq!(small.await.unwrap(), 1);
        assert_eq!(semaphore.available_permits(), 2);
    });
}

#[test]
fn closing_a_semaphore_fails_present_and_later_requests() {
    run(async {
        let semaphore = Semaphore::new(1);
        let (permit, same) = (semaphore.try_acquire().unwrap(), semaphore.clone());
        let waiter = spawn(async move { same.acquire().await });
        idle().await;
        semaphore.close();
        drop(permit);
        assert!(waiter.await.unwrap().is_err() && semaphore.acquire_many(0).await.is_err());
        assert_eq!(
            semaphore.try_acquire().unwrap_err(),
            TryAcquireError::Closed
        );
    });
}

#[test]
fn requests_for_no_permits_and_for_the_most_work() {
    run(async {
        let semaphore = Semaphore::new(usize::MAX);
        let all = semaphore.acquire_many(usize::MAX).await.unwrap();
        assert_eq!(semaphore.acquire_many(0).await.unwrap().num_permits(), 0);
        spawn(async { drop(all) });
        semaphore.acquire_many(usize::MAX).await.unwrap().forget();
        semaphore.add_permits(1);
        assert_eq!(semaphore.available_permits(), 1);
    });
}

#[test]
fn a_mutex_is_held_across_awaits_and_taken_in_turn() {
    run(async {
        let (mutex, group) = (Rc::new(Mutex::new(String::new())), Group::new());
        for name in ['a', 'b', 'c'] {
            let mutex = mutex.clone();
            group.spawn(async move {
                for _ in 0..2 {
                    let mut text = mutex.lock().await;
                    text.push(name);
                    yield_now().await;
                    text.push(name);
                }
            });
        }
        group.emptied().await;
        assert_eq!(Rc::into_inner(mutex).unwrap().into_inner(), "aabbccaabbcc");
    });
}

#[test]
fn a_mutex_is_freed_when_its_holder_is_cancelled_or_panics() {
    run(async {
        let mutex = Rc::new(Mutex::new(0));
        let (first, second) = (mutex.clone(), mutex.clone());
        let holder = spawn(async move { hold(first.lock().await).await });
        let failing = spawn(async move {
            let mut value = second.lock().await;
            *value = 1;
            panic!("holding the lock");
        });
        idle().await;
        assert!(mutex.try_lock().is_err());
        holder.cancel();
        assert_eq!(*mutex.lock().await, 1);
        assert!(failing.await.unwrap_err().is_panic());
    });
}
