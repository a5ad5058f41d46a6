//! A bus whose entities go to storage and come back.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
#[cfg(feature = "store")]
use std::ops::Range;
use std::panic::Location;

use super::error::{Error, ErrorKind};
use super::schema::{self, Schema};
use super::stored::{StoredKey, read_back};
use crate::topology::bus::Bus;
use crate::topology::driver;
use crate::topology::pump::{Core, Halting};
use crate::topology::record;
use crate::topology::shared::{Time, flag};

/// How many queued values are looked through at a time for entities to load.
#[cfg(feature = "store")]
pub const AHEAD: usize = 16 * 1024;

/// An entity's id and record.
pub type Entity = (Vec<u8>, Vec<u8>);

/// The entities that have changed or ended since the last checkpoint.
#[derive(Default)]
pub struct Changes {
    bytes: Vec<u8>,
    /// Where each id begins, where its record begins, and where that ends.
    spans: Vec<[usize; 3]>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Each id, once, with its record or `None` if the entity has ended.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.spans.iter().map(|&[id, record, end]| {
            (
                &self.bytes[id..record],
                (record < end).then(|| &self.bytes[record..end]),
            )
        })
    }
}

/// Dropping it ends no entity: they live on in storage.
pub struct DurableBus<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> {
    halting: Halting<K, V, S>,
    #[cfg_attr(
        not(feature = "store"),
        expect(dead_code, reason = "it keeps the bus open")
    )]
    pub bus: Bus<K, V, S>,
    pub schema: Schema,
    /// For each chain with state, by its subscription's id: how its entities' ids begin.
    prefixes: Vec<(u64, Vec<u8>)>,
    /// The ids of those subscriptions, by name.
    chains: HashMap<String, u64>,
}

impl<K: ?Sized + StoredKey, V: Clone + 'static, S: BuildHasher + Clone + 'static>
    DurableBus<K, V, S>
{
    /// Builds the topology. The bus delivers nothing until it is [resumed](Self::resume).
    pub fn new(hasher: S, build: impl FnOnce(&Bus<K, V, S>)) -> Result<Self, Error> {
        let bus = Bus::with_hasher(hasher);
        let halting = Halting(bus.core.clone());
        let core = &halting.0;
        core.shared.raise(flag::STALLED);
        driver::bind(core, Location::caller());
        build(&bus);

        let refuse = |problem| Err(Error::new(ErrorKind::Setup, problem));
        core.check_state_is_here().or_else(refuse)?;
        if core.queued() > 0 {
            refuse(
                "the topology publishes while it is built, which would happen again at each start: \
                 make those values inputs"
                    .into(),
            )?;
        }
        let (mut schema, mut prefixes, mut chains, mut names) =
            (Schema::new(), Vec::new(), HashMap::new(), HashSet::new());
        for (&id, plan) in core.plans.borrow().iter() {
            let origin = &plan.origin;
            if plan.limits.entities.is_some() {
                refuse(format!(
                    "{origin} has `max_entities`, whose order of use is not stored: use `expire_after`"
                ))?;
            }
            let mut operators = Vec::new();
            for operator in plan.operators.iter().filter(|operator| operator.stateful) {
                let kind = operator.kind;
                match &operator.stored {
                    None => refuse(format!(
                        "`{kind}` in {origin} keeps state: follow it with `.stored(name, version)`"
                    ))?,
                    Some((name, _)) if !names.insert(name.clone()) => {
                        refuse(format!("two operators are stored as {name:?}"))?
                    }
                    Some((name, version)) => operators.push(format!("{name} v{version} {kind}")),
                }
            }
            if let Some((chain, _)) = plan
                .operators
                .iter()
                .find_map(|operator| operator.stored.as_ref())
            {
                schema.insert(chain.clone(), operators.join(", "));
                prefixes.push((id, schema::prefix(chain)));
                chains.insert(chain.clone(), id);
                core.engine.borrow_mut().begin_journal(id);
            }
        }
        Ok(DurableBus {
            halting,
            bus,
            schema,
            prefixes,
            chains,
        })
    }

    pub fn core(&self) -> &Core<K, V, S> {
        &self.halting.0
    }

    /// Sets the bus's clock.
    pub fn set_time(&self, unix_nanos: Time) {
        let shared = &self.core().shared;
        shared
            .shift
            .update(|shift| shift.wrapping_add(unix_nanos.wrapping_sub(shared.now())));
    }

    /// Delivers what has been waiting, and fires the timers that are due.
    pub fn resume(&self) {
        let shared = &self.core().shared;
        shared.lower(flag::STALLED);
        shared.signal.set();
        self.core().pump(usize::MAX, Some(shared.now()));
    }

    /// Makes an entity from its record, or afresh, unless memory knows better. Says whether it did.
    pub fn restore(&self, mut id: &[u8], record: Option<&[u8]>) -> Result<bool, Error> {
        let damaged = || {
            Error::new(
                ErrorKind::Damaged,
                "a stored entity belongs to no stored operator",
            )
        };
        let name: &str = record::take(&mut id).map_err(|_| damaged())?;
        let &chain = self.chains.get(name).ok_or_else(damaged)?;
        let restore = |key| self.core().engine.borrow_mut().restore(chain, key, record);
        record::whole(id)
            .and_then(restore)
            .map_err(|why| schema::misfit(name, why))
    }

    /// The bus must be drained.
    pub fn take_changes(&self) -> Result<Changes, Error> {
        let mut changes = Changes::default();
        for (id, prefix) in &self.prefixes {
            let mut write = |key: &K, record: Option<&[u8]>| {
                let start = changes.bytes.len();
                changes.bytes.extend_from_slice(prefix);
                record::put(key, &mut changes.bytes)?;
                let middle = changes.bytes.len();
                if changes.spans.is_empty() {
                    read_back::<K::Owned>("a key", &changes.bytes[start + prefix.len()..])?;
                }
                changes.bytes.extend_from_slice(record.unwrap_or_default());
                changes.spans.push([start, middle, changes.bytes.len()]);
                Ok(())
            };
            self.core()
                .engine
                .borrow_mut()
                .take_changes(*id, &mut write)
                .map_err(unencodable)?;
        }
        Ok(changes)
    }

    /// The ids of the entities that queued values need and only storage can have. It looks at the first
    /// values from handlers, and at this range of those from outside.
    #[cfg(feature = "store")]
    pub fn unloaded(&self, outer: Range<usize>) -> Result<Vec<Vec<u8>>, Error> {
        let (core, mut ids) = (self.core(), Vec::new());
        let (queues, engine) = (core.queues.borrow(), &mut *core.engine.borrow_mut());
        let outer = queues.outer.range(outer);
        let mut subscriptions = Vec::new();
        for (key, _) in queues.inner.iter().take(AHEAD).chain(outer) {
            let key: &K = std::borrow::Borrow::borrow(key);
            engine.list_unloaded(key, &mut subscriptions);
            for subscription in subscriptions.drain(..) {
                let at = self
                    .prefixes
                    .binary_search_by_key(&subscription, |(id, _)| *id);
                let mut id = self.prefixes[at.expect("only stored chains are loaded")]
                    .1
                    .clone();
                record::put(key, &mut id).map_err(unencodable)?;
                ids.push(id);
            }
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }
}

pub fn unencodable(why: String) -> Error {
    Error::new(
        ErrorKind::Encode,
        format!("a key, value or state cannot be encoded with postcard: {why}"),
    )
}
