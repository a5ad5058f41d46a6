//! The life of one shard.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::lane::{BATCH, Claim, Common, Lane, Message, Order, lock};
use crate::thread::Shard;
use crate::topology::bus::Bus;
use crate::topology::counters::Counters;
use crate::topology::key::{BusKey, Placement};
use crate::topology::pump::Halting;
use crate::topology::shared::flag;
use crate::{Event, spawn_named, yield_now};

#[inline]
pub fn shard_of<K: ?Sized + BusKey>(key: &K, shards: usize) -> usize {
    let mut placement = Placement::new();
    key.hash(&mut placement);
    placement.among(shards)
}

pub async fn run<K, V, S>(
    mut shard: Shard<Message<K::Owned, V>>,
    common: Arc<Common<K::Owned>>,
    bus: Bus<K, V, S>,
    build: impl FnOnce(&Bus<K, V, S>),
) -> Counters
where
    K: ?Sized + BusKey,
    V: Clone + 'static,
    S: BuildHasher + Clone + 'static,
{
    // Entities end by the owner's orders. One shard alone would give out partial results.
    let halting = Halting(bus.core.clone());
    let core = &halting.0;
    let queue = bus.queued(BATCH);
    let (own, count) = (shard.index, shard.router.senders().len());
    let lanes: Rc<[Lane<K, V>]> = (0..count).map(|_| Lane::new(&common)).collect();
    for other in (0..count).filter(|&other| other != own) {
        let (lanes, inbox) = (lanes.clone(), shard.router.senders()[other].clone());
        spawn_named("lane between shards", async move {
            loop {
                lanes[other].loaded().await;
                lanes[other].send(&inbox).await;
            }
        });
    }
    core.route_by(move |key, value| match shard_of(key, count) {
        owner if owner == own => Some(value),
        owner => {
            lanes[owner].push(key, value);
            None
        }
    });
    build(&bus);
    core.check_state_is_here()
        .unwrap_or_else(|problem| panic!("{problem}"));
    common.subscriptions.fetch_max(core.next_id.get(), SeqCst);

    // One claim stands for all that the bus still has to do.
    let (held, holding) = (Rc::new(RefCell::new(None::<Claim<K::Owned>>)), Event::new());
    spawn_named("shard's claim", {
        let (core, held, holding) = (core.clone(), held.clone(), holding.clone());
        async move {
            loop {
                holding.wait().await;
                core.drained().await;
                holding.reset();
                held.take();
            }
        }
    });

    while let Some(Message { order, claim }) = shard.inbox.recv().await {
        match order {
            Order::Deliver(keys, values) => {
                for (key, value) in keys.iter().zip(values) {
                    if core.shared.has(flag::WORK) || core.shared.in_flight.get() >= BATCH {
                        if queue.publish(key.borrow(), value).await.is_err() {
                            core.shared.tally.dropped.add(1);
                        }
                    } else {
                        core.accept(key.borrow(), value);
                    }
                }
                let mut spare = lock(&common.spare_keys);
                if keys.len() <= BATCH && spare.len() < 4 * count {
                    spare.push(keys);
                }
            }
            Order::Count(reply) => _ = reply.try_send(bus.counters()),
            Order::BeginClosing => {
                core.timers_stopped.set(true);
                core.finish_inflows();
            }
            Order::EndEntities(id) => {
                let common = common.clone();
                core.change(move |engine| {
                    _ = common.found.fetch_or(engine.end_entities(id), SeqCst)
                });
            }
        }
        if !core.is_drained() {
            held.replace(Some(claim));
            holding.set();
        }
        yield_now().await;
    }
    core.halt();
    bus.counters()
}
