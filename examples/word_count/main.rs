//! Counts the words of a file, with one entity for each word, under three wirings of one topology.
//!
//! ```sh
//! cargo run --release --features topology --example word_count -- FILE [--shards N]
//! cargo run --release --features store --example word_count -- FILE --store PATH
//! ```

mod words;

use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use rondel::topology::{Bus, Sharded};
use words::{Text, Total, count_words};

const USAGE: &str = "usage: word_count FILE [--shards N | --store PATH [--checkpoint-ms N]]

Prints `COUNT WORD` for each word of FILE, the most frequent first.
  --shards N         count on N threads, from 1 to 256
  --store PATH       keep the counts in PATH, and go on from where the last run got to
  --checkpoint-ms N  the time between the store's checkpoints (default 1000)";

type Outcome<T> = Result<T, Box<dyn Error>>;

fn inline(mut text: Text) -> Outcome<Vec<Total>> {
    let (bus, (done, totals)) = (Bus::new(), mpsc::channel());
    count_words(&bus, move |total| _ = done.send(total));
    while let Some(words) = text.next_piece()? {
        words.for_each(|word| bus.publish(word, 1));
    }
    bus.close();
    Ok(totals.try_iter().collect())
}

async fn sharded(mut text: Text, shards: usize) -> Outcome<Vec<Total>> {
    let (done, totals) = mpsc::channel();
    let sharded = Sharded::new(shards, move |bus| {
        count_words(bus, move |total| _ = done.send(total))
    })?;
    while let Some(words) = text.next_piece()? {
        for word in words {
            sharded.publish(word, 1).await?;
        }
    }
    sharded.close().await?;
    Ok(totals.try_iter().collect())
}

#[cfg(feature = "store")]
async fn stored(mut text: Text, path: &Path, interval: Option<Duration>) -> Outcome<Vec<Total>> {
    use rondel::topology::store::{Options, Store};

    // No word is empty, so that key's count can add up the checksums of what has been counted.
    let totals_and_checksum = async |store: &Store<[u8], u64>| -> Outcome<_> {
        let (mut totals, mut checksum) = (Vec::new(), 0);
        let sort = |word: Vec<u8>, count| match word.is_empty() {
            true => checksum = count,
            false => totals.push((word, count)),
        };
        store.read("count", sort).await?;
        Ok((totals, checksum))
    };
    let options = interval
        .into_iter()
        .fold(Options::default(), Options::checkpoint_every);
    let store = Store::open_with(path, options, |bus| count_words(bus, drop)).await?;
    text.resume(store.offset(), totals_and_checksum(&store).await?.1)?;
    while text.advance()? {
        let input = store.input(text.offset(), |bus| {
            text.words().for_each(|word| bus.publish(word, 1));
            bus.publish(b"", text.checksum());
        });
        input.await?;
    }
    let (totals, _) = totals_and_checksum(&store).await?;
    store.close().await?;
    Ok(totals)
}

#[cfg(not(feature = "store"))]
async fn stored(_: Text, _: &Path, _: Option<Duration>) -> Outcome<Vec<Total>> {
    Err("--store needs a build with `--features store`".into())
}

/// Does what the command line asks, and writes the counts to `out`.
pub fn run(args: impl IntoIterator<Item = OsString>, mut out: impl Write) -> Outcome<()> {
    let (mut args, mut file, mut shards, mut store) = (args.into_iter(), None, None, None);
    let mut interval = None;
    while let Some(arg) = args.next() {
        match arg.to_str() {
            Some("-h" | "--help") => return Ok(writeln!(out, "{USAGE}")?),
            Some("--shards") => {
                let count = args.next().and_then(|count| count.to_str()?.parse().ok());
                shards = Some(
                    count
                        .filter(|count| (1..=256).contains(count))
                        .ok_or("--shards needs a number from 1 to 256")?,
                );
            }
            Some("--store") => {
                store = Some(PathBuf::from(args.next().ok_or("--store needs a path")?))
            }
            Some("--checkpoint-ms") => {
                let millis = args.next().and_then(|millis| millis.to_str()?.parse().ok());
                let millis = millis.filter(|&millis| millis > 0);
                interval = Some(Duration::from_millis(
                    millis.ok_or("--checkpoint-ms needs a number above 0")?,
                ));
            }
            text if file.is_some() || text.is_some_and(|text| text.starts_with("--")) => {
                return Err(format!("unexpected argument {arg:?}\n\n{USAGE}").into());
            }
            _ => file = Some(PathBuf::from(arg)),
        }
    }
    let text = Text::open(&file.ok_or(format!("no file is given\n\n{USAGE}"))?)?;
    let totals = match (shards, store) {
        (_, None) if interval.is_some() => Err("--checkpoint-ms needs --store".into()),
        (None, None) => inline(text),
        (Some(shards), None) => rondel::block_on(sharded(text, shards)),
        (None, Some(path)) => rondel::block_on(stored(text, &path, interval)),
        (Some(_), Some(_)) => Err("--shards and --store cannot be combined".into()),
    };
    Ok(words::print(totals?, out)?)
}

fn main() -> ExitCode {
    let Err(error) = run(std::env::args_os().skip(1), std::io::stdout().lock()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("word_count: {error}");
    ExitCode::FAILURE
}
