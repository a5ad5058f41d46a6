//! Random operations on channels and semaphores, with random cancelling, against simple models.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use rondel::channel::{self, Receiver, Sender, TryRecvError, TrySendError};
use rondel::sync::Semaphore;
use rondel::{JoinHandle, select, wait_any};

use crate::support::{Boxed, Log, builder, catch, executor, neglect};

fn for_seeds(seeds: u64, case: impl Fn(u64, &mut Rng)) {
    for seed in 0..seeds {
        let outcome = catch(|| case(seed, &mut Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "seed {seed}: {outcome:?}");
    }
}

/// Coroutines that wait on one side of a source, oldest first, each with what it asked for.
#[derive(Default)]
struct Line(Vec<(JoinHandle<()>, usize)>);

impl Line {
    fn cancel_one(&mut self, rng: &mut Rng) {
        if !self.0.is_empty() {
            // The first is the likeliest to have been woken.
            let index = if rng.bool() {
                0
            } else {
                rng.usize(..self.0.len())
            };
            self.0.remove(index).0.cancel();
        }
    }

    /// Removes those that have been served. Returns whether they were the first in line.
    fn settle(&mut self) -> bool {
        let in_order = self.0.is_sorted_by_key(|(handle, _)| !handle.is_finished());
        self.0
            .retain_mut(|(handle, _)| handle.try_take().map(Result::unwrap).is_none());
        in_order
    }
}

/// The values that a channel must hold.
#[derive(Clone)]
struct Contents(Rc<RefCell<VecDeque<u32>>>, usize);

impl Contents {
    fn sent(&self, value: u32) {
        self.0.borrow_mut().push_back(value);
        assert!(self.len() <= self.1, "over capacity");
    }

    fn received(&self, value: Option<u32>) {
        assert_eq!(value, self.0.borrow_mut().pop_front());
    }

    fn len(&self) -> usize {
        self.0.borrow().len()
    }
}

fn some_send(rng: &mut Rng, tx: &Sender<u32>, model: &Contents) -> Boxed<'static> {
    let (tx, model, value, way) = (tx.clone(), model.clone(), rng.u32(..), rng.u8(..4));
    Box::pin(async move {
        let sent = match way {
            0 => tx.send(value).await.is_ok(),
            1 => tx.reserve().await.map(|permit| permit.send(value)).is_ok(),
            2 => tx
                .send_timeout(value, std::time::Duration::MAX)
                .await
                .is_ok(),
            _ => {
                wait_any([tx.writable(), tx.closed()]).await;
                let result = tx.try_send(value);
                assert!(!matches!(result, Err(TrySendError::Full(_))));
                result.is_ok()
            }
        };
        assert_eq!(sent, !tx.is_closed());
        if sent {
            model.sent(value);
        }
    })
}

fn some_receive(rng: &mut Rng, rx: &Receiver<u32>, model: &Contents) -> Boxed<'static> {
    let (rx, model, way) = (rx.clone(), model.clone(), rng.u8(..4));
    Box::pin(async move {
        let mut values = Vec::new();
        match way {
            0 => values.extend(rx.recv().await),
            1 => _ = rx.recv_many(&mut values, 3).await,
            2 => values.extend(select! { value = rx.recv() => value, value = rx.recv() => value }),
            _ => {
                rx.readable().await;
                let result = rx.try_recv();
                assert_ne!(result, Err(TryRecvError::Empty));
                values.extend(result);
            }
        }
        assert!(!values.is_empty() || rx.is_closed() && model.len() == 0);
        values
            .into_iter()
            .for_each(|value| model.received(Some(value)));
    })
}

/// With `unruly`, some waits are never polled again and some watches take nothing.
fn exercise_channel(seed: u64, rng: &mut Rng, shuffle: bool, unruly: bool) {
    let executor = builder()
        .seed(seed)
        .shuffle(shuffle)
        .poll_budget(rng.usize(1..6))
        .build();
    let capacity = rng.usize(1..5);
    let (tx, rx) = channel::bounded(capacity);
    let model = Contents(Rc::default(), capacity);
    let (mut senders, mut receivers, mut others) =
        (Line::default(), Line::default(), Line::default());
    for turn in 0..150 {
        match rng.u8(..16) {
            0..3 => senders
                .0
                .push((executor.spawn(some_send(rng, &tx, &model)), 1)),
            3..6 => receivers
                .0
                .push((executor.spawn(some_receive(rng, &rx, &model)), 1)),
            6 => {
                if tx.try_send(turn).is_ok() {
                    model.sent(turn);
                }
            }
            7 => rx
                .try_recv()
                .into_iter()
                .for_each(|value| model.received(Some(value))),
            8 => senders.cancel_one(rng),
            9 => receivers.cancel_one(rng),
            10 if unruly => {
                let (tx, rx) = (tx.clone(), rx.clone());
                let handle = match rng.u8(..4) {
                    0 => executor.spawn(neglect(some_send(rng, &tx, &model))),
                    1 => executor.spawn(neglect(some_receive(rng, &rx, &model))),
                    2 => executor.spawn(async move { tx.writable().await }),
                    _ => executor.spawn(async move { rx.readable().await }),
                };
                others.0.push((handle, 1));
            }
            11 if turn > 120 => tx.close(),
            11 if rng.bool() => others.cancel_one(rng),
            11..14 => _ = executor.tick(),
            _ => {
                while executor.tick().next == rondel::Next::Now {}
                let in_order = senders.settle() & receivers.settle();
                others.settle();
                assert!(in_order || shuffle || unruly, "a waiter was overtaken");
                assert!(
                    senders.0.is_empty() || model.len() == capacity && !tx.is_closed(),
                    "a sender is stranded"
                );
                assert!(
                    receivers.0.is_empty() || model.len() == 0 && !tx.is_closed(),
                    "a receiver is stranded"
                );
            }
        }
        assert_eq!(rx.len(), model.len());
    }
    tx.close();
    executor.block_on(async {
        while let Some(value) = rx.recv().await {
            model.received(Some(value));
        }
    });
    model.received(None);
}

#[test]
fn a_channel_keeps_order_and_loses_nothing() {
    for_seeds(400, |seed, rng| exercise_channel(seed, rng, false, false));
}

#[test]
fn a_channel_strands_nobody_behind_unruly_waiters() {
    for_seeds(400, |seed, rng| exercise_channel(seed, rng, false, true));
}

#[test]
fn a_shuffled_channel_loses_nothing() {
    for_seeds(400, |seed, rng| exercise_channel(seed, rng, true, true));
}

#[test]
fn a_semaphore_matches_a_queue_of_requests() {
    for_seeds(300, |_, rng| {
        let (executor, semaphore, log) = (executor(), Semaphore::new(0), Log::new());
        let (mut free, mut waiting) = (0, VecDeque::<(u32, usize, JoinHandle<()>)>::new());
        for turn in 0..100 {
            let (semaphore, record, wanted) = (semaphore.clone(), log.clone(), rng.usize(1..5));
            match rng.u8(..4) {
                0 => {
                    semaphore.add_permits(wanted);
                    free += wanted;
                }
                1 if !waiting.is_empty() => waiting
                    .remove(rng.usize(..waiting.len()))
                    .unwrap()
                    .2
                    .cancel(),
                2 => {
                    let taken = semaphore
                        .try_acquire_many(wanted)
                        .map(|permit| permit.forget());
                    assert_eq!(taken.is_ok(), waiting.is_empty() && free >= wanted);
                    free -= if taken.is_ok() { wanted } else { 0 };
                }
                _ => {
                    let request = executor.spawn(async move {
                        semaphore.acquire_many(wanted).await.unwrap().forget();
                        record.push(turn);
                    });
                    waiting.push_back((turn, wanted, request));
                }
            }
            executor.tick();
            let mut served = Vec::new();
            while let Some((name, wanted, _)) =
                waiting.pop_front_if(|(_, wanted, _)| *wanted <= free)
            {
                free -= wanted;
                served.push(name);
            }
            assert_eq!(log.take(), served);
        }
        assert_eq!(semaphore.available_permits(), free);
    });
}

#[test]
fn a_semaphore_keeps_its_count_when_woken_waiters_are_cancelled() {
    const PERMITS: usize = 6;
    for_seeds(400, |seed, rng| {
        let shuffle = seed % 2 == 1;
        let executor = builder().seed(seed).shuffle(shuffle).build();
        let (semaphore, held) = (Semaphore::new(PERMITS), Rc::new(RefCell::new(Vec::new())));
        let mut line = Line::default();
        for _ in 0..150 {
            match rng.u8(..8) {
                0..3 => {
                    let (semaphore, held, wanted) =
                        (semaphore.clone(), held.clone(), rng.usize(1..=4));
                    let request = executor.spawn(async move {
                        let permit = semaphore.acquire_many(wanted).await.unwrap();
                        held.borrow_mut().push(permit);
                    });
                    line.0.push((request, wanted));
                }
                3..5 => drop(held.borrow_mut().pop()),
                5 => line.cancel_one(rng),
                _ => {
                    executor.tick();
                    assert!(line.settle() || shuffle, "a waiter was overtaken");
                    let free = PERMITS
                        - held
                            .borrow()
                            .iter()
                            .map(|permit| permit.num_permits())
                            .sum::<usize>();
                    assert_eq!(semaphore.available_permits(), free);
                    let mut candidates = line.0.iter().take(if shuffle { usize::MAX } else { 1 });
                    assert!(
                        line.0.is_empty() || candidates.any(|(_, wanted)| *wanted > free),
                        "a waiter is stranded"
                    );
                }
            }
        }
        drop((executor, held));
        assert_eq!(semaphore.available_permits(), PERMITS);
    });
}
