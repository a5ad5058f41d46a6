//! Search as you type, inside a calloop event loop. The search waits for a pause in the typing.
//!
//! The loop owns the thread and never polls: it sleeps for as long as the executor's `Next` says,
//! and `on_wake` pings it if a step is needed sooner. Idle, it makes no wake-ups.
//!
//! `cargo run --example event_loop`. With no terminal, a script does the typing.

use std::error::Error;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use calloop::EventLoop;
use calloop::channel::{Channel, Event as Delivery, Sender};
use crossterm::event::{self, KeyCode, KeyModifiers};
use crossterm::terminal;
use rondel::channel::{self, Receiver};
use rondel::{Executor, Next, timeout};

const PAUSE: Duration = Duration::from_millis(200);
const BACKSPACE: char = '\u{8}';
const WORDS: &str = "cancel channel clock close condition coroutine deadline deadlock event \
    executor frame group select semaphore sleep spawn step timeout timer wake watch";

/// Calls `search` with the query whenever the typing pauses or ends.
async fn debounce(keys: Receiver<char>, mut search: impl FnMut(&str)) {
    let mut query = String::new();
    // No timer runs while this waits for the first key of a burst.
    while let Some(first) = keys.recv().await {
        let mut next = Some(first);
        while let Some(key) = next {
            match key {
                BACKSPACE => drop(query.pop()),
                key => query.push(key),
            }
            next = timeout(PAUSE, keys.recv()).await.ok().flatten();
        }
        search(&query);
    }
}

/// Runs the event loop until `input` closes, and counts the times that it wakes.
fn run(
    input: Channel<char>,
    wake_ups: &AtomicUsize,
    search: impl FnMut(&str) + 'static,
) -> Result<(), Box<dyn Error>> {
    let mut event_loop = EventLoop::<()>::try_new()?;
    let sources = event_loop.handle();

    // The ping has only to end the loop's sleep, since a step follows every wake-up.
    let (ping, pings) = calloop::ping::make_ping()?;
    sources.insert_source(pings, |(), (), ()| {})?;
    let executor = Executor::builder().on_wake(move || ping.ping()).build();

    // The loop's own callbacks reach coroutines through ordinary channels.
    let (keys_tx, keys) = channel::unbounded();
    sources.insert_source(input, move |delivery, (), ()| match delivery {
        Delivery::Msg(key) => keys_tx
            .try_send(key)
            .expect("the search reads until the end"),
        Delivery::Closed => keys_tx.close(),
    })?;
    let searcher = executor
        .spawn_named("search", debounce(keys, search))
        .task();

    loop {
        let sleep_for = match executor.tick().next {
            _ if searcher.is_finished() => return Ok(()),
            Next::Now => Some(Duration::ZERO),
            Next::After(wait) => Some(wait),
            Next::Idle => None,
        };
        event_loop.dispatch(sleep_for, &mut ())?;
        wake_ups.fetch_add(1, Relaxed);
    }
}

/// Passes on keys until Esc or Ctrl-C.
fn read_keyboard(input: &Sender<char>) -> Result<(), Box<dyn Error + Send + Sync>> {
    loop {
        let Some(key) = event::read()?.as_key_press_event() else {
            continue;
        };
        match key.code {
            KeyCode::Esc => return Ok(()),
            KeyCode::Char('c' | 'd') if key.modifiers == KeyModifiers::CONTROL => return Ok(()),
            KeyCode::Char(letter) => input.send(letter)?,
            KeyCode::Backspace => input.send(BACKSPACE)?,
            _ => {}
        }
    }
}

/// Types two bursts, and reports the wake-ups of an idle second after each.
fn type_script(
    input: &Sender<char>,
    wake_ups: &AtomicUsize,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    for burst in ["dead", "lx\u{8}o"] {
        for key in burst.chars() {
            input.send(key)?;
            thread::sleep(PAUSE / 10);
        }
        thread::sleep(2 * PAUSE);
        let before = wake_ups.load(Relaxed);
        thread::sleep(Duration::from_secs(1));
        println!("idle for 1 s: {} wake-ups", wake_ups.load(Relaxed) - before);
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let interactive = io::stdin().is_terminal();
    if interactive {
        println!("Type the start of a word, such as \"c\" or \"time\". Esc ends.");
        terminal::enable_raw_mode()?;
    }
    let (input_tx, input) = calloop::channel::channel();
    let wake_ups = Arc::new(AtomicUsize::new(0));
    let (for_typist, for_search) = (wake_ups.clone(), wake_ups.clone());
    let typist = thread::spawn(move || match interactive {
        true => read_keyboard(&input_tx),
        false => type_script(&input_tx, &for_typist),
    });

    // A terminal in raw mode does not go back to the margin by itself.
    let margin = if interactive { "\r" } else { "" };
    let outcome = run(input, &wake_ups, move |query| {
        let found: Vec<_> = WORDS
            .split(' ')
            .filter(|word| word.starts_with(query))
            .collect();
        let so_far = for_search.load(Relaxed);
        println!("{query:?} finds {found:?} ({so_far} wake-ups so far){margin}");
    });
    if interactive {
        terminal::disable_raw_mode()?;
    }
    outcome?;
    let typed = typist.join().expect("the typist does not panic");
    typed.map_err(|error| error as _)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_burst_of_keys_makes_one_search() {
        let (tx, keys) = channel::unbounded();
        let executor = Executor::with_clock(rondel::Clock::Virtual);
        executor.spawn(async move {
            let (short, long) = (PAUSE * 9 / 10, PAUSE * 11 / 10);
            for (key, gap) in [('a', short), ('b', short), ('c', long), (BACKSPACE, short)] {
                tx.try_send(key).unwrap();
                rondel::sleep(gap).await;
            }
        });
        let mut searches = Vec::new();
        executor.block_on(debounce(keys, |query| searches.push(query.to_owned())));
        assert_eq!(searches, ["abc", "ab"]);
    }

    #[test]
    fn an_idle_loop_makes_no_wake_ups() {
        let (input_tx, input) = calloop::channel::channel();
        let (searched, searches) = mpsc::channel();
        let wake_ups = &AtomicUsize::new(0);
        thread::scope(|scope| {
            scope.spawn(move || {
                input_tx.send('a').unwrap();
                assert_eq!(searches.recv().unwrap(), "a");
                let before = wake_ups.load(Relaxed);
                thread::sleep(2 * PAUSE);
                assert_eq!(wake_ups.load(Relaxed), before);
            });
            run(input, wake_ups, move |query| {
                searched.send(query.to_owned()).unwrap()
            })
            .unwrap();
        });
    }
}
