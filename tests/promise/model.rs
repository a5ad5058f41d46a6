//! Seeded random programs, checked against a plain model of a stream.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use fastrand::Rng;
use rondel::promise::{self, Action, Error, Promise, PromiseStream, StreamState};
use rondel::{Clock, Event, Executor, yield_now};

use crate::support::{Log, boom};

/// A number, and what the consumer does on seeing it.
type Datum = (u32, Reply);

#[derive(Clone, Copy, PartialEq, Debug)]
enum Reply {
    Answer(Action),
    Fail,
    Panic,
}

impl Reply {
    fn draw(rng: &mut Rng) -> Reply {
        match rng.u8(..24) {
            0 => Reply::Answer(Action::Discard),
            1 => Reply::Answer(Action::Stop),
            2 => Reply::Fail,
            3 => Reply::Panic,
            _ => Reply::Answer(Action::Continue),
        }
    }

    fn give(self) -> Result<Action, Error<&'static str>> {
        match self {
            Reply::Answer(action) => Ok(action),
            Reply::Fail => Err("consumer")?,
            Reply::Panic => boom(),
        }
    }

    fn failure(self) -> Option<&'static str> {
        match self {
            Reply::Answer(_) => None,
            Reply::Fail => Some("consumer"),
            Reply::Panic => Some("panicked"),
        }
    }
}

const SETTLEMENTS: [(Result<(), Error<&str>>, &str); 3] = [
    (Ok(()), "resolved"),
    (Err(Error::Rejected("producer")), "producer"),
    (Err(Error::Abandoned), "abandoned"),
];

fn name(outcome: Result<(), Error<&'static str>>) -> &'static str {
    match outcome {
        Ok(()) => "resolved",
        Err(Error::Rejected(text)) => text,
        Err(Error::Abandoned) => "abandoned",
        Err(_) => "panicked",
    }
}

#[derive(Default)]
struct Model {
    buffer: VecDeque<Datum>,
    running: Vec<Datum>,
    seen: Vec<u32>,
    /// How many calls may run. Zero with no consumer.
    limit: usize,
    is_plain: bool,
    written: bool,
    discarding: bool,
    stopping: bool,
    settlement: Option<&'static str>,
    failure: Option<&'static str>,
}

impl Model {
    fn step(&mut self) {
        while self.running.len() < self.limit
            && let Some(datum) = self.buffer.pop_front()
        {
            self.seen.push(datum.0);
            match self.is_plain {
                true => self.obey(datum.1),
                false => self.running.push(datum),
            }
        }
    }

    fn obey(&mut self, reply: Reply) {
        if reply != Reply::Answer(Action::Continue) {
            self.buffer.clear();
            self.discarding = true;
            self.stopping |= reply != Reply::Answer(Action::Discard);
        }
        if reply.failure().is_some() {
            self.failure = reply.failure();
            self.running.clear();
        }
    }

    fn state(&self) -> StreamState {
        match self.settlement {
            _ if self.failure.is_some() => StreamState::Completed,
            None if self.written => StreamState::Streaming,
            None => StreamState::Pending,
            _ if !self.buffer.is_empty() => StreamState::Draining,
            _ if !self.running.is_empty() => StreamState::Finishing,
            _ => StreamState::Completed,
        }
    }

    fn outcome(&self) -> Option<&'static str> {
        (self.failure.or(self.settlement)).filter(|_| self.state() == StreamState::Completed)
    }
}

type Gates = Rc<RefCell<HashMap<u32, Event>>>;

/// Ends the stream in one of six ways. An async call lasts until its gate is set.
fn attach(
    stream: PromiseStream<Datum, (), &'static str>,
    way: u8,
    model: &mut Model,
    (log, gates): (Log<u32>, Gates),
) -> Option<Promise<(), &'static str>> {
    let plain_log = log.clone();
    let gated = async move |(number, reply): Datum| {
        log.push(number);
        let gate = Event::new();
        gates.borrow_mut().insert(number, gate.clone());
        gate.wait().await;
        reply.give()
    };
    match way {
        0 => {
            model.obey(Reply::Answer(Action::Stop));
            None
        }
        1 => {
            model.obey(Reply::Answer(Action::Stop));
            Some(stream.stop())
        }
        2 => {
            model.obey(Reply::Answer(Action::Discard));
            Some(stream.discard())
        }
        3..6 => {
            (model.limit, model.is_plain) = (1, true);
            Some(stream.stream(move |(number, reply)| {
                plain_log.push(number);
                reply.give()
            }))
        }
        6..9 => {
            model.limit = 1;
            Some(stream.stream_async(gated))
        }
        _ => {
            model.limit = 3;
            Some(stream.stream_concurrent(3, gated, Err::<(), _>))
        }
    }
}

/// Drives a stream from the host, one operation at a time. Gives the states and the outcome met.
fn check_step_by_step(seed: u64) -> (Vec<StreamState>, Option<&'static str>) {
    let mut rng = Rng::with_seed(seed);
    let executor = Executor::with_clock(Clock::Virtual);
    let capacity = rng.usize(1..5);
    let (producer, stream) = promise::stream(capacity);
    let monitor = stream.monitor();
    let (mut producer, mut stream, mut promise) = (Some(producer), Some(stream), None);
    let ((seen, log), gates) = (Log::pair(), Gates::default());
    let (mut model, mut states, mut outcome) = (Model::default(), vec![monitor.state()], None);

    for number in 0..60 {
        let mut steps = rng.bool();
        match (rng.u8(..20), &producer) {
            (0, Some(_)) => {
                let (settlement, name) = SETTLEMENTS[rng.usize(..3)].clone();
                model.settlement = Some(name);
                match (producer.take().unwrap(), settlement) {
                    (producer, Err(Error::Abandoned)) => drop(producer),
                    (producer, settlement) => producer.settle(settlement),
                }
            }
            (1..3, _) if stream.is_some() => {
                let (stream, way, probes) = (
                    stream.take().unwrap(),
                    rng.u8(..12),
                    (log.clone(), gates.clone()),
                );
                promise = executor.enter(|| attach(stream, way, &mut model, probes));
            }
            (3..12, Some(producer)) => {
                let datum = (number, Reply::draw(&mut rng));
                let fits = model.buffer.len() < capacity;
                assert_eq!(producer.try_write(datum).is_ok(), fits, "seed {seed}");
                model.written |= fits;
                model
                    .buffer
                    .extend(Some(datum).filter(|_| fits && !model.discarding));
            }
            _ => {
                executor.tick();
                model.step();
                steps = true;
                if !model.running.is_empty() {
                    let (number, reply) = model.running.remove(rng.usize(..model.running.len()));
                    gates.borrow()[&number].set();
                    model.obey(reply);
                }
            }
        }
        if steps {
            executor.tick();
            model.step();
            if let Some(promise) = &mut promise {
                outcome = outcome.or_else(|| promise.try_take().map(name));
                assert_eq!(outcome, model.outcome(), "seed {seed}");
            }
        }
        assert_eq!(seen.take(), std::mem::take(&mut model.seen), "seed {seed}");
        assert_eq!(monitor.state(), model.state(), "seed {seed}");
        assert_eq!(
            monitor.completed().is_ready(),
            model.state() == StreamState::Completed,
            "seed {seed}"
        );
        if let Some(producer) = &producer {
            let flags = (producer.is_discarding(), producer.is_stopping());
            assert_eq!(flags, (model.discarding, model.stopping), "seed {seed}");
        }
        states.push(monitor.state());
    }
    assert!(states.is_sorted(), "seed {seed}: {states:?}");
    assert!(
        outcome.is_none() || executor.live_tasks() == 0,
        "seed {seed}"
    );
    (states, outcome)
}

#[test]
fn a_stream_follows_the_model_step_by_step() {
    let (states, outcomes): (Vec<_>, HashSet<_>) = (0..3000).map(check_step_by_step).unzip();
    // The seeds reach all five states, all five outcomes, and a stream that is left unfinished.
    assert_eq!(
        HashSet::<_>::from_iter(states.into_iter().flatten()).len(),
        5
    );
    assert_eq!(outcomes.len(), 6);
}

async fn dawdle(rng: &mut Rng) {
    for _ in 0..rng.u8(..4) {
        yield_now().await;
    }
}

#[test]
fn a_pipeline_gives_the_same_data_and_outcome_under_any_schedule() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let data = Vec::from_iter((0..rng.u32(..20)).map(|number| (number, Reply::draw(&mut rng))));
        let (settlement, settled_as) = SETTLEMENTS[rng.usize(..3)].clone();
        let last = data
            .iter()
            .position(|datum| datum.1 != Reply::Answer(Action::Continue));
        let expected_seen = Vec::from_iter(0..last.map_or(data.len(), |last| last + 1) as u32);
        let expected = last
            .and_then(|last| data[last].1.failure())
            .unwrap_or(settled_as);

        let executor = Executor::builder()
            .clock(Clock::Virtual)
            .seed(seed)
            .shuffle(true)
            .build();
        let (seen, log) = Log::pair();
        let outcome = executor.block_on(async {
            let mut pace = rng.fork();
            let mut stream = promise::produce(rng.usize(1..4), async move |out| {
                for datum in data {
                    dawdle(&mut pace).await;
                    out.write(datum).await;
                }
                settlement
            });
            let mut monitors = vec![stream.monitor()];
            for _ in 0..rng.u8(..3) {
                stream = stream.map(|datum| datum);
                monitors.push(stream.monitor());
            }
            let outcome = stream.stream_async(async move |(number, reply)| {
                log.push(number);
                dawdle(&mut rng).await;
                reply.give()
            });
            let mut states = vec![StreamState::Pending; monitors.len()];
            while states.iter().any(|&state| state != StreamState::Completed) {
                for (state, monitor) in states.iter_mut().zip(&monitors) {
                    assert!(
                        std::mem::replace(state, monitor.state()) <= *state,
                        "seed {seed}"
                    );
                }
                yield_now().await;
            }
            outcome.await
        });
        assert_eq!(
            (seen.take(), name(outcome)),
            (expected_seen, expected),
            "seed {seed}"
        );
    }
}
