//! The meadow and what lives in it. It is plain data, which the game lends to the scripts.

use std::hash::{DefaultHasher, Hash, Hasher};

use rondel::Group;
use slab::Slab;

pub const WIDTH: i32 = 400;
pub const HEIGHT: i32 = 160;

/// A cell of the meadow, or a step between cells.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

impl Point {
    /// The cell one `step` on, or the nearest in the meadow.
    pub fn moved(self, step: Point) -> Point {
        Point {
            x: (self.x + step.x).clamp(0, WIDTH - 1),
            y: (self.y + step.y).clamp(0, HEIGHT - 1),
        }
    }

    pub fn step_towards(self, goal: Point) -> Point {
        Point {
            x: (goal.x - self.x).signum(),
            y: (goal.y - self.y).signum(),
        }
    }

    /// In columns. A terminal's rows are twice as tall as its columns are wide.
    pub fn distance(self, other: Point) -> i32 {
        ((self.x - other.x).pow(2) + (2 * (self.y - other.y)).pow(2)).isqrt()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    Firefly { lit: bool },
    Wasp { angry: bool },
    Hive,
    Shockwave { radius: i32 },
}

pub struct Entity {
    pub kind: Kind,
    pub at: Point,
    /// Removing the entity drops this, which cancels its scripts, even the one that is running.
    pub scripts: Group,
}

pub struct World {
    pub entities: Slab<Entity>,
    pub player: Point,
    /// Fireflies caught since the last sting.
    pub jar: u32,
    pub best: u32,
    pub stings: u32,
    pub can_clap: bool,
}

impl World {
    pub fn new() -> World {
        World {
            entities: Slab::new(),
            player: Point {
                x: WIDTH / 2,
                y: HEIGHT / 2,
            },
            jar: 0,
            best: 0,
            stings: 0,
            can_clap: true,
        }
    }

    /// Removes the entities that `doomed` picks, and says how many.
    pub fn remove_where(&mut self, doomed: impl Fn(&Entity) -> bool) -> u32 {
        let before = self.entities.len();
        self.entities.retain(|_, entity| !doomed(entity));
        (before - self.entities.len()) as u32
    }

    pub fn checksum(&self) -> u64 {
        // Unlike a `HashMap`'s, this hasher has the same keys in every process.
        let mut hasher = DefaultHasher::new();
        (self.player, self.jar, self.best, self.stings, self.can_clap).hash(&mut hasher);
        for (id, entity) in &self.entities {
            (id, entity.kind, entity.at).hash(&mut hasher);
        }
        hasher.finish()
    }
}
