//! Closing a bus, which ends its entities, and halting it, which does not.

use std::hash::BuildHasher;
use std::rc::{Rc, Weak};

use super::{Core, Queues, STRETCH};
use crate::JoinError;
use crate::topology::closing::{Closing, GAVE_UP, Step};
use crate::topology::engine::Engine;
use crate::topology::key::BusKey;
use crate::topology::shared::flag;

/// A buffer that feeds the bus from outside.
pub(in crate::topology) trait Inflow {
    /// Takes no more values, and publishes those that it has.
    fn finish(&self);
}

/// Halts a bus when it is dropped, where closing would end entities that must live on.
pub(in crate::topology) struct Halting<
    K: ?Sized + BusKey,
    V: Clone + 'static,
    S: BuildHasher + Clone + 'static,
>(pub Rc<Core<K, V, S>>);

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Drop
    for Halting<K, V, S>
{
    fn drop(&mut self) {
        self.0.halt();
    }
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Core<K, V, S> {
    /// Takes the next step of closing, if the bus is closing and has drained.
    pub(super) fn go_on_closing(&self, engine: &mut Engine<K, V, S>) -> bool {
        let Some((mut closing, found)) = self
            .closing
            .get()
            .filter(|_| self.shared.in_flight.get() == 0)
        else {
            return false;
        };
        match closing.step(found, engine.subscribers.len() as u64, |id| {
            engine.first_id_from(id)
        }) {
            Step::End(id) => self.closing.set(Some((closing, engine.end_entities(id)))),
            Step::Done => self.shut(engine),
            Step::GiveUp => {
                self.shut(engine);
                self.report(JoinError::from_message(GAVE_UP));
            }
        }
        true
    }

    pub fn is_closing(&self) -> bool {
        self.closing.get().is_some() || self.shared.has(flag::CLOSED)
    }

    pub fn add_inflow(&self, inflow: Weak<dyn Inflow>) {
        let mut inflows = self.inflows.borrow_mut();
        if inflows.len() == inflows.capacity() {
            inflows.retain(|inflow| inflow.strong_count() > 0);
            let live = inflows.len();
            inflows.reserve(live);
        }
        inflows.push(inflow);
        drop(inflows);
        if self.is_closing() {
            self.finish_inflows();
        }
    }

    pub fn finish_inflows(&self) {
        self.inflows
            .take()
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|inflow| inflow.finish());
    }

    pub fn close(&self) {
        self.finish_inflows();
        if !self.is_closing() {
            self.closing.set(Some((Closing::default(), false)));
            self.timers_stopped.set(true);
            self.bound.get().inspect(|bound| bound.room.close());
        }
        self.shared.raise(flag::WORK);
        // This is ample for all that is queued or held back, and still ends beside an endless cycle.
        let ample = (self.queued() + self.shared.tally.entities.get() as usize + STRETCH)
            .saturating_mul(64);
        let more = self.pump(
            if self.bound.get().is_some() {
                ample
            } else {
                usize::MAX
            },
            None,
        );
        if more
            && self
                .shared
                .executor
                .get()
                .is_some_and(|executor| executor.is_closed())
        {
            self.halt();
        }
    }

    /// Closes without ending the entities: what they hold back is not given out.
    pub fn halt(&self) {
        self.shared.raise(flag::CLOSED);
        self.finish_inflows();
        self.change(Engine::unsubscribe_all);
        self.drop_the_rest();
    }

    fn shut(&self, engine: &mut Engine<K, V, S>) {
        self.shared.raise(flag::CLOSED);
        engine.unsubscribe_all();
        self.drop_the_rest();
    }

    fn drop_the_rest(&self) {
        self.shared.tally.dropped.add(self.queued() as u64);
        drop((self.queues.replace(Queues::new()), self.on_error.take()));
        self.bound.get().inspect(|bound| bound.room.close());
        self.shared.signal.set();
        self.rested.pulse();
        self.closed.set();
    }
}
