//! The keyboard and the menu. They run on a second executor, which goes on while the world is paused.

use std::time::Duration;

use crossterm::event::KeyCode;
use rondel::channel::{Receiver, Sender};
use rondel::time::interval;
use rondel::{select, with};

use crate::scripts::Command;
use crate::world::Point;

pub const ITEMS: [&str; 3] = ["Resume", "Slow motion", "Quit"];

/// What the menu's executor is lent.
#[derive(Default)]
pub struct Controls {
    /// The world is paused while the menu is open.
    pub menu: Option<Menu>,
    pub slow_motion: bool,
    pub quit: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Menu {
    pub selected: usize,
    pub cursor_hidden: bool,
}

impl Controls {
    /// How much game time passes in this much real time.
    pub fn game_time(&self, real: Duration) -> Duration {
        match self {
            Controls { menu: Some(_), .. } => Duration::ZERO,
            Controls {
                slow_motion: true, ..
            } => real / 4,
            _ => real,
        }
    }
}

/// Turns keys into commands for the player, whose script is on the world's executor.
pub async fn read_keys(keys: Receiver<KeyCode>, player: Sender<Command>) {
    let order = |command| {
        player
            .try_send(command)
            .expect("the player's script never ends")
    };
    let walk = |x, y| order(Command::Move(Point { x, y }));
    while let Some(key) = keys.recv().await {
        match key {
            KeyCode::Left | KeyCode::Char('a') => walk(-2, 0),
            KeyCode::Right | KeyCode::Char('d') => walk(2, 0),
            KeyCode::Up | KeyCode::Char('w') => walk(0, -1),
            KeyCode::Down | KeyCode::Char('s') => walk(0, 1),
            KeyCode::Char(' ') => order(Command::Clap),
            KeyCode::Esc | KeyCode::Char('p') => show_menu(&keys).await,
            key => shortcut(key),
        }
    }
}

/// The keys that work with the menu open or closed.
fn shortcut(key: KeyCode) {
    with(|controls: &mut Controls| match key {
        KeyCode::Char('m') => controls.slow_motion ^= true,
        KeyCode::Char('q') => controls.quit = true,
        _ => {}
    });
}

async fn show_menu(keys: &Receiver<KeyCode>) {
    let mut menu = Menu::default();
    let mut blink = interval(Duration::from_millis(400));
    loop {
        with(|controls: &mut Controls| controls.menu = Some(menu));
        let key = select! {
            key = keys.recv() => key.unwrap_or(KeyCode::Esc),
            _ = blink.tick() => {
                menu.cursor_hidden ^= true;
                continue;
            }
        };
        menu.cursor_hidden = false;
        match (key, menu.selected) {
            (KeyCode::Up | KeyCode::Char('w'), item) => menu.selected = item.saturating_sub(1),
            (KeyCode::Down | KeyCode::Char('s'), item) => {
                menu.selected = (item + 1).min(ITEMS.len() - 1)
            }
            (KeyCode::Esc | KeyCode::Char('p'), _) | (KeyCode::Enter, 0) => break,
            (KeyCode::Enter, 1) => shortcut(KeyCode::Char('m')),
            (KeyCode::Enter, _) => shortcut(KeyCode::Char('q')),
            _ => shortcut(key),
        }
    }
    with(|controls: &mut Controls| controls.menu = None);
}

#[cfg(test)]
mod tests {
    use rondel::{Clock, Executor, channel, lend};

    use super::*;

    #[test]
    fn the_menu_runs_while_the_world_is_paused() {
        let second = Duration::from_secs(1);
        let ((keyboard, keys), (player, commands)) = (channel::unbounded(), channel::unbounded());
        let executor = Executor::with_clock(Clock::Virtual);
        executor.spawn(read_keys(keys, player));
        let mut controls = Controls::default();
        let press = |controls: &mut Controls, keys: &[KeyCode]| {
            keys.iter().for_each(|&key| keyboard.try_send(key).unwrap());
            lend(controls, || executor.tick());
        };

        press(&mut controls, &[KeyCode::Char(' '), KeyCode::Esc]);
        assert_eq!(commands.try_recv(), Ok(Command::Clap));
        assert_eq!(controls.game_time(second), Duration::ZERO);
        executor.advance(second / 2);
        press(&mut controls, &[]);
        assert!(controls.menu.unwrap().cursor_hidden);

        press(
            &mut controls,
            &[KeyCode::Down, KeyCode::Enter, KeyCode::Esc],
        );
        assert_eq!(controls.game_time(second), second / 4);
        assert!(
            commands.is_empty(),
            "the menu's keys do not move the player"
        );
    }
}
