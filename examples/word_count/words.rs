//! The topology that counts words, and the reading and printing around it. Every wiring uses it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use rondel::topology::Bus;

/// A word and its count. Words are bytes, so that any file can be counted.
pub type Total = (Vec<u8>, u64);

/// One entity for each word. `done` gets its total when it ends.
pub fn count_words(bus: &Bus<[u8], u64>, done: impl FnMut(Total) + 'static) {
    let counts = bus.matching(|_| true).fold(0, |count, n| *count += n);
    #[cfg(any(feature = "store", feature = "redis"))]
    let counts = counts.stored("count", 1);
    counts.with_key().consume(done);
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// A file, read in pieces that end between words. It shows progress on a terminal.
pub struct Text {
    file: BufReader<File>,
    name: String,
    piece: Vec<u8>,
    offset: u64,
    len: u64,
    next_progress: Option<Instant>,
    progress_shown: bool,
}

const PROGRESS_EVERY: Duration = Duration::from_millis(200);

impl Text {
    pub fn open(path: &Path) -> io::Result<Text> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| about(&name, error))?;
        Ok(Text {
            len: file.metadata()?.len(),
            file: BufReader::new(file),
            name,
            piece: Vec::new(),
            offset: 0,
            next_progress: io::stderr()
                .is_terminal()
                .then(|| Instant::now() + PROGRESS_EVERY),
            progress_shown: false,
        })
    }

    /// The words of the next piece.
    pub fn next_piece(&mut self) -> io::Result<Option<impl Iterator<Item = &[u8]>>> {
        Ok(self.advance()?.then(|| self.words()))
    }

    /// Reads the next piece, and says whether there was one.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.read_piece()
            .map_err(|error| about(&self.name, error))?;
        self.offset += self.piece.len() as u64;
        self.show_progress();
        Ok(!self.piece.is_empty())
    }

    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        let is_first = self.offset == self.piece.len() as u64;
        let text = self
            .piece
            .strip_prefix("\u{feff}".as_bytes())
            .filter(|_| is_first)
            .unwrap_or(&self.piece);
        text.split(is_space).filter(|word| !word.is_empty())
    }

    fn read_piece(&mut self) -> io::Result<()> {
        self.piece.clear();
        self.file
            .by_ref()
            .take(16 * 1024)
            .read_to_end(&mut self.piece)?;
        while self.piece.last().is_some_and(|last| !is_space(last)) {
            let more = self.file.fill_buf()?;
            let len = more
                .iter()
                .position(is_space)
                .map_or(more.len(), |at| at + 1);
            if len == 0 {
                break;
            }
            self.piece.extend_from_slice(&more[..len]);
            self.file.consume(len);
        }
        Ok(())
    }

    fn show_progress(&mut self) {
        if self
            .next_progress
            .is_some_and(|next| Instant::now() >= next)
        {
            let share = (self.offset * 100)
                .checked_div(self.len)
                .map_or(String::new(), |share| format!(" ({share}%)"));
            eprint!("\rcounting: {} MB{share}", self.offset / 1_000_000);
            self.next_progress = Some(Instant::now() + PROGRESS_EVERY);
            self.progress_shown = true;
        }
    }
}

#[allow(dead_code, reason = "only a stored count resumes")]
impl Text {
    /// Where the piece ends.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The piece's checksum. Those of a stretch of text add up to the same wherever it is cut.
    pub fn checksum(&self) -> u64 {
        let start = (self.offset - self.piece.len() as u64) as u32;
        let weigh = |(at, &byte): (usize, &u8)| {
            let weight = start.wrapping_add(at as u32).wrapping_mul(0x9e37_79b9) >> 16 | 1;
            u64::from(weight * (u32::from(byte) + 1))
        };
        self.piece.iter().enumerate().map(weigh).sum()
    }

    /// Reads past what an earlier run has counted, which must be the same and end between words.
    pub fn resume(&mut self, offset: u64, checksum: u64) -> io::Result<()> {
        let mut found = 0;
        while self.offset < offset {
            self.piece.clear();
            let mut next = self.file.by_ref().take((offset - self.offset).min(1 << 16));
            match next
                .read_to_end(&mut self.piece)
                .map_err(|error| about(&self.name, error))?
            {
                0 => break,
                len => self.offset += len as u64,
            }
            found += self.checksum();
        }
        let around = [self.piece.last(), self.file.fill_buf()?.first()];
        if found != checksum
            || around
                .iter()
                .all(|byte| byte.is_some_and(|byte| !is_space(byte)))
        {
            let name = &self.name;
            let problem =
                format!("{name} is not the file whose first {offset} bytes the store has counted");
            return Err(io::Error::other(problem));
        }
        Ok(())
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        if self.progress_shown {
            eprint!("\r\x1b[K");
        }
    }
}

fn about(name: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read {name}: {error}"))
}

/// Writes `COUNT WORD` lines, the most frequent word first.
pub fn print(mut totals: Vec<Total>, out: impl Write) -> io::Result<()> {
    totals.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let mut out = BufWriter::new(out);
    let printed = totals.iter().try_for_each(|(word, count)| {
        write!(out, "{count} ")?;
        out.write_all(word)?;
        out.write_all(b"\n")
    });
    match printed.and_then(|()| out.flush()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(io::Error::new(
            error.kind(),
            format!("cannot write the counts: {error}"),
        )),
        Ok(()) => Ok(()),
    }
}
