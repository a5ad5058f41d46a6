//! Fireflies: a game in the terminal, with thousands of entities that coroutines script.
//!
//! Catch the fireflies that are lit. A wasp's sting empties your jar, and a clap clears the air.
//!
//! ```text
//! cargo run --release --example game
//! cargo run --release --example game -- --headless --frames 3600 --seed 7
//! ```
//!
//! Headless, or with no terminal, an autopilot plays and the last line is a checksum of the world.
//! Start with `scripts.rs` for the coroutines, and `game.rs` for the loop that drives them.

mod game;
mod menu;
mod screen;
mod scripts;
mod world;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use crossterm::event::{self, KeyCode, KeyModifiers};
use rondel::{Executor, channel, lend};

use game::{FRAME, Game};
use menu::Controls;
use screen::Screen;

const USAGE: &str = "usage: game [--seed S] [--headless [--frames N]]";
/// After a longer stall, such as a suspended process, the game does not race to catch up.
const LONGEST_STALL: Duration = Duration::from_millis(250);

#[derive(PartialEq, Debug)]
struct Options {
    headless: bool,
    frames: u64,
    seed: u64,
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Options, String> {
    let mut options = Options {
        headless: false,
        frames: 600,
        seed: 0,
    };
    while let Some(flag) = arguments.next() {
        let mut number = || {
            let number = arguments.next().and_then(|text| text.parse().ok());
            number.ok_or(format!("{flag} needs a whole number"))
        };
        match flag.as_str() {
            "--headless" => options.headless = true,
            "--frames" => options.frames = number()?,
            "--seed" => options.seed = number()?,
            _ => return Err(format!("unknown option {flag:?}")),
        }
    }
    Ok(options)
}

fn play_in_terminal(game: &mut Game) -> io::Result<()> {
    let (keyboard, keys) = channel::unbounded();
    let interface = Executor::new();
    interface.spawn_named("keys", menu::read_keys(keys, game.commands.clone()));
    let mut controls = Controls::default();

    let mut screen = Screen::open()?;
    let mut last = Instant::now();
    while !controls.quit {
        if event::poll(FRAME.saturating_sub(last.elapsed()))?
            && let Some(key) = event::read()?.as_key_press_event()
        {
            if (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL) {
                break;
            }
            keyboard
                .try_send(key.code)
                .expect("the keys are read until the end");
        }
        let now = Instant::now();
        if now - last >= FRAME {
            lend(&mut controls, || interface.frame());
            game.play(controls.game_time((now - last).min(LONGEST_STALL)));
            screen.draw(game, &controls)?;
            last = now;
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let options = match parse(std::env::args().skip(1)) {
        Ok(options) => options,
        Err(problem) => {
            eprintln!("{problem}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    if options.headless || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let mut game = Game::with_autopilot(options.seed);
        (0..options.frames).for_each(|_| game.play(FRAME));
        let world = &game.world;
        println!(
            "after {} frames: {} entities, {} coroutines, best jar {}, {} stings",
            options.frames,
            world.entities.len(),
            game.executor.live_tasks(),
            world.best,
            world.stings,
        );
        println!("checksum {:016x}", world.checksum());
        return ExitCode::SUCCESS;
    }
    let mut game = Game::new(options.seed);
    if let Err(error) = play_in_terminal(&mut game) {
        eprintln!("the terminal failed: {error}");
        return ExitCode::FAILURE;
    }
    println!("Your best jar held {} fireflies.", game.world.best);
    ExitCode::SUCCESS
}

#[test]
fn options_are_read_and_mistakes_are_named() {
    let parse = |line: &str| parse(line.split(' ').map(String::from));
    let expected = Options {
        headless: true,
        frames: 5,
        seed: 7,
    };
    assert_eq!(parse("--headless --frames 5 --seed 7"), Ok(expected));
    assert_eq!(
        parse("--frames -1").unwrap_err(),
        "--frames needs a whole number"
    );
    assert_eq!(parse("--seed").unwrap_err(), "--seed needs a whole number");
    assert_eq!(parse("--fast").unwrap_err(), r#"unknown option "--fast""#);
}
