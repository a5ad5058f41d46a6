//! When a stage runs, and when it ends.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use crate::Event;
use crate::promise::Overflowed;

pub(super) type Name = Cow<'static, str>;

/// A stage only moves down this list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Phase {
    /// Handlers run, or will once it is started.
    Open,
    /// Outside code has completed it. Only the calls that callbacks have accepted still run.
    Closing,
    /// No handler runs again. Buffers still go out.
    Draining,
    /// No handler runs again, and buffers are given up.
    Failed,
    Ended,
}

/// What a handler responds to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    Input,
    Callback,
    OneShot,
    Periodic,
}

/// The part of a stage that does not depend on its types.
pub(super) struct Life {
    pub name: Name,
    phase: Cell<Phase>,
    /// Pulsed when the stage may be ready for its next phase.
    pub changed: Event,
    /// The link whose overflow failed the stage.
    pub overflow: OnceCell<Overflowed>,
    /// Inputs, callbacks and one-shot timers that could still run.
    finite: Cell<usize>,
    periodic: Cell<usize>,
    had_inputs: Cell<bool>,
    open_outlets: Cell<usize>,
}

impl Life {
    #[track_caller]
    pub fn new(name: Name) -> Life {
        let changed = Event::new();
        changed.label(format!("{name}: the stage's end"));
        Life {
            name,
            phase: Cell::new(Phase::Open),
            changed,
            overflow: OnceCell::new(),
            finite: Cell::new(0),
            periodic: Cell::new(0),
            had_inputs: Cell::new(false),
            open_outlets: Cell::new(0),
        }
    }

    #[inline]
    pub fn phase(&self) -> Phase {
        self.phase.get()
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.phase() == Phase::Open
    }

    /// Moves on to `phase`. False if the stage has got that far already.
    pub fn advance(&self, phase: Phase) -> bool {
        let moves = phase > self.phase();
        if moves {
            self.phase.set(phase);
            self.changed.pulse();
        }
        moves
    }

    fn count_of(&self, kind: Kind) -> &Cell<usize> {
        match kind {
            Kind::Periodic => &self.periodic,
            _ => &self.finite,
        }
    }

    pub fn add_handler(&self, kind: Kind) {
        self.count_of(kind).update(|count| count + 1);
        self.had_inputs.update(|had| had || kind == Kind::Input);
    }

    pub fn remove_handler(&self, kind: Kind) {
        self.count_of(kind).update(|count| count - 1);
        if !self.has_work() {
            self.changed.pulse();
        }
    }

    /// Whether some handler keeps the stage alive.
    pub fn has_work(&self) -> bool {
        self.finite.get() > 0 || self.periodic.get() > 0 && !self.had_inputs.get()
    }

    pub fn add_outlet(&self) {
        self.open_outlets.update(|count| count + 1);
    }

    pub fn remove_outlet(&self) {
        self.open_outlets.update(|count| count - 1);
        if !self.has_outlets() {
            self.advance(Phase::Draining);
            self.changed.pulse();
        }
    }

    pub fn has_outlets(&self) -> bool {
        self.open_outlets.get() > 0
    }
}
