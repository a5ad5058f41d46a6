//! Seeded operations on a channel, beside a model of its order, its room and its wakes.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use rondel::channel::{SendError, TryRecvError, TrySendError};
use rondel::thread::{Permit, channel};

use crate::support::Bell;

type Reserve<'a> = Pin<Box<dyn Future<Output = Result<Permit<'a, u32>, SendError<()>>> + 'a>>;

#[test]
fn a_channel_matches_its_model() {
    (0..500).for_each(check);
}

fn check(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let capacity = random.usize(1..6);
    let (tx, mut rx) = channel(capacity);
    let (mut values, mut closed) = (VecDeque::new(), false);
    let mut permits: Vec<Permit<'_, u32>> = Vec::new();
    // In the order of arrival, so the first `room` of them hold grants.
    let mut line: Vec<(Reserve<'_>, Arc<Bell>)> = Vec::new();
    for value in 0..200 {
        let room = capacity - values.len() - permits.len();
        match random.u8(..100) {
            0..20 => {
                let expected = match () {
                    () if closed => Err(TrySendError::Closed(value)),
                    () if room <= line.len() => Err(TrySendError::Full(value)),
                    () => Ok(()),
                };
                assert_eq!(tx.try_send(value), expected, "seed {seed}");
                values.extend(expected.ok().map(|()| value));
            }
            20..45 => {
                let empty = match closed && permits.is_empty() {
                    true => TryRecvError::Disconnected,
                    false => TryRecvError::Empty,
                };
                assert_eq!(
                    rx.try_recv(),
                    values.pop_front().ok_or(empty),
                    "seed {seed}"
                );
            }
            choice @ 45..78 => {
                if choice < 60 || line.is_empty() {
                    line.push((Box::pin(tx.reserve()), Arc::default()));
                }
                let place = if choice < 60 {
                    line.len() - 1
                } else {
                    random.usize(..line.len())
                };
                let (reserve, bell) = &mut line[place];
                let poll = bell.poll(reserve.as_mut());
                assert_eq!(poll.is_ready(), closed || place < room, "seed {seed}");
                if let Poll::Ready(permit) = poll {
                    assert_eq!(permit.is_err(), closed, "seed {seed}");
                    permits.extend(permit);
                    drop(line.remove(place));
                }
            }
            78..84 if !line.is_empty() => drop(line.remove(random.usize(..line.len()))),
            84..95 if !permits.is_empty() => {
                permits.remove(0).send(value);
                values.push_back(value);
            }
            95..99 => drop(permits.pop()),
            99 => {
                tx.close();
                closed = true;
            }
            _ => {}
        }
        let room = capacity - values.len() - permits.len();
        for (place, (_, bell)) in line.iter().enumerate() {
            assert_eq!(bell.rings() > 0, closed || place < room, "seed {seed}");
        }
        let readable = !values.is_empty() || closed && permits.is_empty();
        assert_eq!(
            (rx.len(), rx.readable().is_ready()),
            (values.len(), readable),
            "seed {seed}"
        );
    }
}
