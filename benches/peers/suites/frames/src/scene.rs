//! The entities, their script, and how frames are timed.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rondel_peers::Sample;

pub const ENTITIES: u32 = 100_000;

pub type SharedWorld = Rc<RefCell<World>>;

pub struct World {
    /// Counts from 1, the frame in which every script starts.
    frame: u32,
    positions: Vec<u32>,
}

impl World {
    /// Moves `entity` by the frame's number, so that acting early or late changes the checksum.
    #[inline]
    pub fn act(&mut self, entity: u32) {
        self.positions[entity as usize] += self.frame;
    }
}

/// Every entity acts when it starts, waits, and from then on acts once in each period.
#[derive(Clone, Copy, PartialEq)]
pub enum Due {
    All,
    OnePercent,
    None,
}

impl Due {
    fn period(self) -> u32 {
        match self {
            Self::All => 1,
            Self::OnePercent => 100,
            Self::None => 1_000_000_000,
        }
    }

    /// The frames that `entity` waits at first, which spread the entities evenly over a period.
    fn first_wait(self, entity: u32) -> u32 {
        self.period() - entity % self.period()
    }

    fn timed_frames(self) -> u32 {
        match self {
            Self::All => 5,
            Self::OnePercent => 100,
            Self::None => 0,
        }
    }

    /// The checksum, worked out with no executor.
    pub fn expected(self) -> u64 {
        let last_frame = UNTIMED_FRAMES + self.timed_frames();
        checksum((0..ENTITIES).map(|entity| {
            let frames = 1 + self.first_wait(entity)..=last_frame;
            1 + frames.step_by(self.period() as usize).sum::<u32>()
        }))
    }
}

/// An entity's script, the same on every executor. `wait` takes a number of frames.
pub async fn script<W: Future>(
    due: Due,
    entity: u32,
    mut act: impl FnMut(u32),
    wait: impl Fn(u32) -> W,
) {
    let mut frames = due.first_wait(entity);
    loop {
        act(entity);
        wait(frames).await;
        frames = due.period();
    }
}

/// These start the scripts and grow the queues.
const UNTIMED_FRAMES: u32 = 3;

/// The mean cost of a frame. `start` spawns the scripts, and gives what runs one frame.
pub fn measure<F: FnMut()>(due: Due, start: impl FnOnce(Due, SharedWorld) -> F) -> Sample {
    let positions = vec![0; ENTITIES as usize];
    let world = Rc::new(RefCell::new(World {
        frame: 0,
        positions,
    }));
    let mut run_frame = start(due, world.clone());
    let mut time_frames = |frames: u32| {
        let start = Instant::now();
        for _ in 0..frames {
            world.borrow_mut().frame += 1;
            run_frame();
        }
        start.elapsed()
    };
    time_frames(UNTIMED_FRAMES);

    let mut frames = due.timed_frames().max(1);
    let mut elapsed = time_frames(frames);
    // An idle frame takes nanoseconds on some executors and milliseconds on others.
    while due == Due::None && elapsed < Duration::from_millis(10) {
        frames *= 2;
        elapsed = time_frames(frames);
    }
    Sample {
        cost: elapsed.as_nanos() as f64 / f64::from(frames),
        result: checksum(world.borrow().positions.iter().copied()),
    }
}

fn checksum(positions: impl Iterator<Item = u32>) -> u64 {
    let weighted = positions.zip(1..);
    weighted
        .map(|(position, weight)| u64::from(position) * weight)
        .sum()
}
