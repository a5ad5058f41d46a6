//! The world with its executor, stepped at a fixed rate.

use std::time::Duration;

use rondel::channel::{self, Sender};
use rondel::{Clock, Executor, lend};

use crate::scripts::{self, Command};
use crate::world::World;

pub const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 60);

pub struct Game {
    pub world: World,
    /// Its clock is game time, which stands still unless the game advances it.
    pub executor: Executor,
    pub commands: Sender<Command>,
    /// Game time that has passed, but does not yet make a whole frame.
    owed: Duration,
}

impl Game {
    pub fn new(seed: u64) -> Game {
        let executor = Executor::builder().clock(Clock::Virtual).seed(seed).build();
        let (commands, orders) = channel::unbounded();
        let mut world = World::new();
        executor.enter(|| scripts::populate(&mut world, orders));
        Game {
            world,
            executor,
            commands,
            owed: Duration::ZERO,
        }
    }

    pub fn with_autopilot(seed: u64) -> Game {
        let game = Game::new(seed);
        let autopilot = scripts::autopilot(game.commands.clone());
        game.executor.spawn_named("autopilot", autopilot);
        game
    }

    /// Lets game time pass. Frames are all of one length, so the speed of play changes no outcome.
    pub fn play(&mut self, time: Duration) {
        self.owed += time;
        while let Some(rest) = self.owed.checked_sub(FRAME) {
            self.owed = rest;
            self.executor.advance(FRAME);
            lend(&mut self.world, || self.executor.frame());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::Kind;

    fn checksum(seed: u64, slices: u32, slice: Duration) -> u64 {
        let mut game = Game::with_autopilot(seed);
        (0..slices).for_each(|_| game.play(slice));
        game.world.checksum()
    }

    #[test]
    fn the_seed_decides_the_world_and_the_speed_of_play_does_not() {
        let expected = checksum(1, 240, FRAME);
        assert_eq!(checksum(1, 240, FRAME), expected);
        assert_eq!(checksum(1, 480, FRAME / 2), expected);
        assert_eq!(checksum(1, 30, FRAME * 8), expected);
        assert_ne!(checksum(2, 240, FRAME), expected);
    }

    #[test]
    fn scripts_end_with_their_entities() {
        let mut game = Game::with_autopilot(3);
        game.play(FRAME * 1200);
        let world = &game.world;
        assert!(world.best > 0, "some fireflies were caught");
        let scripts = world.entities.iter().map(|(_, entity)| match entity.kind {
            Kind::Firefly { .. } | Kind::Wasp { .. } => 2,
            Kind::Hive | Kind::Shockwave { .. } => 1,
        });
        let of_the_player = 3 + usize::from(!world.can_clap);
        assert_eq!(
            game.executor.live_tasks(),
            scripts.sum::<usize>() + of_the_player
        );

        game.world.entities.clear();
        assert_eq!(game.executor.live_tasks(), of_the_player);
    }
}
