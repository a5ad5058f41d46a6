//! Counts words on any number of machines, with the topology of `word_count`.
//!
//! ```sh
//! cargo build --release --features redis --example word_count_cluster
//! word_count_cluster --redis redis://127.0.0.1 publish FILE
//! word_count_cluster --redis redis://127.0.0.1 work --drain
//! word_count_cluster --redis redis://127.0.0.1 report
//! ```

#[path = "word_count/words.rs"]
mod words;

use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use rondel::thread;
use rondel::topology::redis::{Distributed, Options};
use words::{Text, count_words};

const USAGE: &str = "usage: word_count_cluster --redis URL [OPTIONS] COMMAND

Commands:
  publish FILE    send the words of FILE to be counted
  work            count words until stopped
  work --drain    count words until none is left, taking over from dead workers
  report          print `COUNT WORD` for each word, the most frequent first
Options:
  --cluster       URL is a node of a Redis Cluster
  --partitions N  the same for all commands (default 16)
  --lease-ms N    how long a silent worker keeps its partitions (default 5000)
  --producer ID   make `publish` safe to run again after a crash: one ID for each file";

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Arguments {
    url: Option<String>,
    producer: Option<String>,
    partitions: Option<u32>,
    lease_ms: Option<u64>,
    cluster: bool,
    drain: bool,
    help: bool,
    command: Vec<OsString>,
}

fn parse(args: impl IntoIterator<Item = OsString>) -> Outcome<Arguments> {
    fn value<T: std::str::FromStr>(option: &str, arg: Option<OsString>) -> Outcome<Option<T>> {
        let value = arg.and_then(|arg| arg.to_str()?.parse().ok());
        Ok(Some(value.ok_or(format!(
            "{option} lacks a usable value\n\n{USAGE}"
        ))?))
    }
    let (mut args, mut parsed) = (args.into_iter(), Arguments::default());
    while let Some(arg) = args.next() {
        match arg.to_str() {
            Some(option @ "--redis") => parsed.url = value(option, args.next())?,
            Some(option @ "--producer") => parsed.producer = value(option, args.next())?,
            Some(option @ "--partitions") => parsed.partitions = value(option, args.next())?,
            Some(option @ "--lease-ms") => parsed.lease_ms = value(option, args.next())?,
            Some("--cluster") => parsed.cluster = true,
            Some("--drain") => parsed.drain = true,
            Some("-h" | "--help") => parsed.help = true,
            _ => parsed.command.push(arg),
        }
    }
    Ok(parsed)
}

/// Does what the command line says, and writes a report to `out`.
pub async fn run(args: impl IntoIterator<Item = OsString>, mut out: impl Write) -> Outcome<()> {
    let args = parse(args)?;
    if args.help {
        return Ok(writeln!(out, "{USAGE}")?);
    }
    let url = args.url.ok_or(format!("--redis is missing\n\n{USAGE}"))?;
    let mut options = if args.cluster {
        Options::cluster("word-count", [url])
    } else {
        Options::new("word-count", url)
    };
    if let Some(partitions) = args.partitions {
        options = options.partitions(partitions);
    }
    if let Some(millis) = args.lease_ms {
        options = options.lease(Duration::from_millis(millis));
    }
    let connect = async |options| -> Outcome<Distributed<[u8], u64>> {
        Ok(Distributed::connect(options)
            .await?
            .on_error(|error| eprintln!("word_count_cluster: {error}")))
    };

    match &args.command[..] {
        [command, file] if command == "publish" => {
            let (mut text, words) = (Text::open(file.as_ref())?, connect(options).await?);
            let producer = args
                .producer
                .map_or_else(|| words.producer(), |id| words.producer_with_id(&id))?;
            while let Some(piece) = text.next_piece()? {
                for word in piece {
                    producer.publish(word, 1).await?;
                }
            }
            producer.flush().await?;
            if let count @ 1.. = producer.passed_over() {
                eprintln!("word_count_cluster: this producer had sent {count} of the words before");
            }
            Ok(())
        }
        [command] if command == "work" && args.drain => Ok(connect(options)
            .await?
            .drain(|bus| count_words(bus, drop))
            .await?),
        [command] if command == "work" => {
            let (stop, mut stopped) = thread::channel(1);
            ctrlc::set_handler(move || _ = stop.try_send(()))?;
            let words = connect(options.patience(Duration::MAX)).await?;
            Ok(words
                .work(|bus| count_words(bus, drop), async {
                    _ = stopped.recv().await
                })
                .await?)
        }
        [command] if command == "report" => {
            let mut totals = Vec::new();
            connect(options)
                .await?
                .read("count", |word, count| totals.push((word, count)))
                .await?;
            Ok(words::print(totals, out)?)
        }
        // The arguments are not repeated, since a misplaced URL may hold a password.
        _ => Err(format!("the command or an option is not one of these\n\n{USAGE}").into()),
    }
}

fn main() -> ExitCode {
    let Err(error) = rondel::block_on(run(std::env::args_os().skip(1), std::io::stdout().lock()))
    else {
        return ExitCode::SUCCESS;
    };
    eprintln!("word_count_cluster: {error}");
    ExitCode::FAILURE
}
