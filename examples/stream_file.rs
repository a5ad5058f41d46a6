//! Counts the bytes, lines and words of a file of any size, in constant memory.
//!
//! A producer reads chunks into a stream of four. A consumer with state counts them, and answers
//! `Stop` once it has seen as many lines as were asked for, so the rest is never read.
//!
//! `cargo run --release --example stream_file [FILE [MAX_LINES]]`
//!
//! With no arguments it counts its own program.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use rondel::promise::{self, Action, Error, PromiseStream};

const CHUNK_BYTES: u64 = 64 * 1024;
const CHUNKS_AHEAD: usize = 4;

/// The chunks of `source`, and then how many bytes were read.
///
/// The reads block the executor, which has nothing else to do here. A server would read on a
/// worker thread, with the same consumer.
fn chunks(mut source: impl Read + 'static) -> PromiseStream<Vec<u8>, u64, io::Error> {
    promise::produce(CHUNKS_AHEAD, async move |out| {
        let mut total = 0;
        while !out.is_stopping() {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            if source.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
                break;
            }
            total += chunk.len() as u64;
            out.write(chunk).await;
        }
        Ok(total)
    })
}

#[derive(Default, Debug)]
struct Counts {
    bytes: u64,
    /// A last line counts whether or not it has a newline.
    lines: u64,
    words: u64,
    in_line: bool,
    in_word: bool,
}

impl Counts {
    fn add(&mut self, chunk: &[u8], max_lines: u64) -> Action {
        for &byte in chunk {
            if !self.in_line && self.lines == max_lines {
                return Action::Stop;
            }
            let in_word = !byte.is_ascii_whitespace();
            self.bytes += 1;
            self.lines += u64::from(!self.in_line);
            self.words += u64::from(in_word && !self.in_word);
            (self.in_line, self.in_word) = (byte != b'\n', in_word);
        }
        Action::Continue
    }
}

/// The counts, and how many bytes were read to get them.
fn count(source: impl Read + 'static, max_lines: u64) -> Result<(Counts, u64), Error<io::Error>> {
    rondel::block_on(async {
        chunks(source)
            .stream_with(Counts::default(), move |counts, chunk| {
                counts.add(&chunk, max_lines)
            })
            .await
    })
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args_os().skip(1);
    let path = args
        .next()
        .map(PathBuf::from)
        .map_or_else(std::env::current_exe, Ok)?;
    let max_lines = args
        .next()
        .map_or(Ok(u64::MAX), |text| text.to_string_lossy().parse());
    let max_lines =
        max_lines.map_err(|error| format!("MAX_LINES must be a whole number: {error}"))?;

    let counted = File::open(&path)
        .map_err(Error::from)
        .and_then(|file| count(file, max_lines));
    let (counts, read) =
        counted.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let Counts {
        bytes,
        lines,
        words,
        ..
    } = counts;
    println!("{lines} lines, {words} words, {bytes} bytes");
    if bytes < read {
        println!("stopped early, having read {read} bytes");
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, Write};

    use super::*;

    #[test]
    fn counts_a_file_across_chunks() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all("one two\tthree\n".repeat(50_000).as_bytes())
            .unwrap();
        file.rewind().unwrap();
        let (counts, read) = count(file, u64::MAX).unwrap();
        assert_eq!(
            (counts.lines, counts.words, counts.bytes, read),
            (50_000, 150_000, 700_000, 700_000)
        );
    }

    #[test]
    fn line_endings_do_not_change_the_counts() {
        for text in ["a b\nc\n", "a b\nc", "a b\r\nc\r\n", "\u{feff}a b\nc\n"] {
            let (counts, _) = count(text.as_bytes(), u64::MAX).unwrap();
            assert_eq!((counts.lines, counts.words), (2, 3), "{text:?}");
        }
        assert_eq!(count(io::empty(), u64::MAX).unwrap().0.lines, 0);
    }

    #[test]
    fn stops_an_endless_source_within_the_buffer() {
        let (counts, read) = count(io::repeat(b'\n'), 10).unwrap();
        assert_eq!((counts.lines, counts.bytes), (10, 10));
        assert!(read <= (CHUNKS_AHEAD as u64 + 1) * CHUNK_BYTES, "{read}");
    }

    #[test]
    fn a_failed_read_is_the_outcome() {
        let folder = tempfile::tempdir().unwrap();
        let error = count(File::open(folder.path()).unwrap(), u64::MAX).unwrap_err();
        assert_eq!(
            error.rejection().map(io::Error::kind),
            Some(io::ErrorKind::IsADirectory)
        );
    }
}
