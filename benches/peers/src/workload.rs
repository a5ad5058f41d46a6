//! What a suite declares: workloads, their contenders and their floors.

use std::time::{Duration, Instant};

pub(crate) const USUAL_RUNS: usize = 7;

/// What one run of one contender cost, and what it computed.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Nanoseconds or bytes, for all the operations of the run.
    pub cost: f64,
    /// A count or checksum that shows that the work was done.
    pub result: u64,
}

impl Sample {
    /// Times `work`, which returns the result.
    pub fn time(work: impl FnOnce() -> u64) -> Self {
        let start = Instant::now();
        let result = work();
        Self::new(start.elapsed(), result)
    }

    /// A run that timed itself, so as to leave out its set-up.
    pub fn new(elapsed: Duration, result: u64) -> Self {
        let cost = elapsed.as_nanos() as f64;
        Self { cost, result }
    }
}

/// What each of rondel's rows in a workload must reach.
#[derive(Clone, Copy, Debug)]
pub enum Floor {
    /// This many times as fast as the fastest peer.
    Fastest(f64),
    /// This many times as fast as the fastest other contender with this text in its name.
    Against(&'static str, f64),
    /// At most this many nanoseconds or bytes per operation.
    AtMost(f64),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Rondel,
    Peer,
    Reference,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Nanoseconds,
    Bytes,
}

pub(crate) struct Contender {
    pub name: String,
    pub role: Role,
    pub run: Box<dyn FnMut() -> Sample>,
}

/// One job, and everyone who does it.
#[must_use]
pub struct Workload {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) operations: u64,
    pub(crate) expected: u64,
    pub(crate) unit: Unit,
    pub(crate) runs: usize,
    pub(crate) floors: Vec<Floor>,
    pub(crate) contenders: Vec<Contender>,
}

impl Workload {
    /// A workload that the command line calls `name` and the report calls `title`.
    ///
    /// The cost of a run is divided by `operations`, and its result must be `expected`.
    pub fn new(name: &str, title: &str, operations: u64, expected: u64) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            operations,
            expected,
            unit: Unit::Nanoseconds,
            runs: USUAL_RUNS,
            floors: Vec::new(),
            contenders: Vec::new(),
        }
    }

    /// Reads costs as bytes, and keeps the workload out of the geometric means.
    pub fn in_bytes(mut self) -> Self {
        self.unit = Unit::Bytes;
        self
    }

    /// Runs each contender once unless `--runs` asks for more: for a workload that takes seconds,
    /// or whose cost never varies.
    pub fn once(mut self) -> Self {
        self.runs = 1;
        self
    }

    /// Adds a floor.
    pub fn floor(mut self, floor: Floor) -> Self {
        self.floors.push(floor);
        self
    }

    /// Adds a row for rondel. `variant` tells several rows apart, and is empty for a lone one.
    pub fn rondel(self, variant: &str, run: impl FnMut() -> Sample + 'static) -> Self {
        self.contender(format!("rondel {variant}").trim_end(), Role::Rondel, run)
    }

    /// Adds a peer. One named just `tokio` also gets a column of its own.
    pub fn peer(self, name: &str, run: impl FnMut() -> Sample + 'static) -> Self {
        self.contender(name, Role::Peer, run)
    }

    /// Adds a contender that does a narrower job, and so never counts as the fastest peer.
    /// [`Floor::Against`] can name it.
    pub fn reference(self, name: &str, run: impl FnMut() -> Sample + 'static) -> Self {
        self.contender(name, Role::Reference, run)
    }

    fn contender(mut self, name: &str, role: Role, run: impl FnMut() -> Sample + 'static) -> Self {
        let (name, run) = (name.into(), Box::new(run));
        self.contenders.push(Contender { name, role, run });
        self
    }
}
