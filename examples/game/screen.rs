//! Draws the part of the meadow around the player, a status line and the menu.

use std::io::{self, Write};

use crossterm::style::{Color, Print, ResetColor, SetForegroundColor};
use crossterm::{cursor, execute, queue, terminal};

use crate::game::Game;
use crate::menu::{Controls, ITEMS, Menu};
use crate::world::{HEIGHT, Kind, Point, WIDTH, World};

const HELP: &str =
    " arrows: catch lit fireflies   space: clap at wasps   m: slow   p: menu   q: quit";
const MENU_WIDTH: usize = 24;

type Glyph = (char, Color);
const BLANK: Glyph = (' ', Color::Reset);

/// The terminal, in raw mode and on its alternate screen until this is dropped.
pub struct Screen {
    shown: Picture,
}

impl Screen {
    pub fn open() -> io::Result<Screen> {
        terminal::enable_raw_mode()?;
        let screen = Screen {
            shown: Picture::new((0, 0)),
        };
        execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)?;
        Ok(screen)
    }

    /// Writes only the cells that have changed.
    pub fn draw(&mut self, game: &Game, controls: &Controls) -> io::Result<()> {
        let mut picture = Picture::new(terminal::size()?);
        picture.meadow(&game.world);
        picture.status(game, controls);
        if let Some(menu) = controls.menu {
            picture.menu(menu, controls.slow_motion);
        }

        let resized = (picture.width, picture.height) != (self.shown.width, self.shown.height);
        let mut out = Vec::new();
        for (index, &(symbol, colour)) in picture.cells.iter().enumerate() {
            if resized || self.shown.cells[index] != (symbol, colour) {
                let (x, y) = (index as i32 % picture.width, index as i32 / picture.width);
                let place = cursor::MoveTo(x as u16, y as u16);
                queue!(out, place, SetForegroundColor(colour), Print(symbol))?;
            }
        }
        self.shown = picture;
        io::stdout().write_all(&out)?;
        io::stdout().flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // If the terminal is gone, there is nothing to restore and nowhere to say so.
        let _ = execute!(
            io::stdout(),
            ResetColor,
            cursor::Show,
            terminal::LeaveAlternateScreen
        );
        let _ = terminal::disable_raw_mode();
    }
}

struct Picture {
    width: i32,
    height: i32,
    cells: Vec<Glyph>,
}

impl Picture {
    fn new((columns, rows): (u16, u16)) -> Picture {
        Picture {
            width: columns.into(),
            height: rows.into(),
            cells: vec![BLANK; usize::from(columns) * usize::from(rows)],
        }
    }

    fn put(&mut self, x: i32, y: i32, glyph: Glyph) {
        if (0..self.width).contains(&x) && (0..self.height).contains(&y) {
            self.cells[(y * self.width + x) as usize] = glyph;
        }
    }

    fn text(&mut self, left: i32, y: i32, text: &str, colour: Color) {
        (left..)
            .zip(text.chars())
            .for_each(|(x, symbol)| self.put(x, y, (symbol, colour)));
    }

    fn meadow(&mut self, world: &World) {
        // The view follows the player, and stops at the edges. The first and last rows hold text.
        let left = (world.player.x - self.width / 2)
            .min(WIDTH - self.width)
            .max(0);
        let top = (world.player.y - self.height / 2)
            .min(HEIGHT + 1 - self.height)
            .max(-1);
        let mut put = |at: Point, glyph| self.put(at.x - left, at.y - top, glyph);
        for (_, entity) in &world.entities {
            let at = entity.at;
            match entity.kind {
                Kind::Firefly { lit: true } => put(at, ('*', Color::Yellow)),
                Kind::Firefly { lit: false } => put(at, ('·', Color::DarkGreen)),
                Kind::Wasp { angry: true } => put(at, ('W', Color::Red)),
                Kind::Wasp { angry: false } => put(at, ('w', Color::Magenta)),
                Kind::Hive => put(at, ('▲', Color::Magenta)),
                Kind::Shockwave { radius } => (-radius..=radius)
                    .flat_map(|x| (-radius..=radius).map(move |y| at.moved(Point { x, y })))
                    .filter(|cell| (radius - 1..=radius).contains(&cell.distance(at)))
                    .for_each(|cell| put(cell, ('○', Color::Cyan))),
            }
        }
        put(world.player, ('@', Color::White));
    }

    fn status(&mut self, game: &Game, controls: &Controls) {
        let world = &game.world;
        let status = format!(
            " jar {}  best {}  stings {}  clap {}  |  {} entities, {} coroutines{}",
            world.jar,
            world.best,
            world.stings,
            if world.can_clap { "ready" } else { "....." },
            world.entities.len(),
            game.executor.live_tasks(),
            if controls.slow_motion {
                "  |  slow"
            } else {
                ""
            },
        );
        let width = self.width as usize;
        self.text(0, 0, &format!("{status:width$}"), Color::White);
        self.text(0, self.height - 1, &format!("{HELP:width$}"), Color::Grey);
    }

    fn menu(&mut self, menu: Menu, slow_motion: bool) {
        let items = ITEMS.iter().enumerate().map(|(index, item)| {
            let cursor = if index == menu.selected && !menu.cursor_hidden {
                '>'
            } else {
                ' '
            };
            let state = if index == 1 && slow_motion {
                ": on"
            } else {
                ""
            };
            format!("│{:MENU_WIDTH$}│", format!("  {cursor} {item}{state}"))
        });
        let lines = [format!("┌{:─^MENU_WIDTH$}┐", " Paused ")]
            .into_iter()
            .chain(items)
            .chain([format!("└{:─^MENU_WIDTH$}┘", "")]);
        let left = (self.width - MENU_WIDTH as i32) / 2 - 1;
        for (y, line) in (self.height / 4..).zip(lines) {
            self.text(left, y, &line, Color::White);
        }
    }
}
