//! Reading text a line at a time.

use std::future::poll_fn;
use std::io::{self, BufRead, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, str};

use futures_io::AsyncRead;

use crate::kernel::budget;

/// The first size of the buffer, and the size that it goes back to after a long line.
const USUAL_SIZE: usize = 4096;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// Reads lines of UTF-8 text, up to a length limit, and loses none when a read is cancelled.
///
/// A line ends at `\n`, `\r\n` or the end of the input. A byte order mark at the start is dropped.
///
/// ```
/// use rondel::net::LineReader;
///
/// rondel::block_on(async {
///     let mut lines = LineReader::new(&b"one\r\nmuch too long\ntwo"[..], 8);
///     assert_eq!(lines.next_line().await.unwrap().unwrap(), "one");
///     assert!(lines.next_line().await.is_err());
///     assert_eq!(lines.next_line().await.unwrap().unwrap(), "two");
///     assert_eq!(lines.next_line().await.unwrap(), None);
/// });
/// ```
pub struct LineReader<R> {
    reader: R,
    limit: usize,
    /// `start..end` has been read and not given out, and `start..scanned` has no newline.
    buffer: Vec<u8>,
    start: usize,
    scanned: usize,
    end: usize,
    at_first_line: bool,
    /// The present line has been refused, and is dropped as it comes.
    skipping: bool,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    /// Reads from `reader` lines of at most `limit` bytes, not counting the line's end.
    pub fn new(reader: R, limit: usize) -> LineReader<R> {
        LineReader {
            reader,
            limit,
            buffer: Vec::new(),
            start: 0,
            scanned: 0,
            end: 0,
            at_first_line: true,
            skipping: false,
        }
    }

    /// The next line without its end, or `None` when the input has ended.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](ErrorKind::InvalidData) for a line that is not UTF-8, and for one that is too
    /// long as soon as it is. The next call goes on with the line after it. Also the reader's errors.
    ///
    /// # Cancel safety
    ///
    /// What a dropped future has read stays here for the next call.
    pub fn next_line(&mut self) -> impl Future<Output = io::Result<Option<String>>> {
        poll_fn(|cx| budget::metered(cx, |cx| self.poll_line(cx)))
    }

    /// The reader, for instance to write an answer to.
    pub fn get_ref(&self) -> &R {
        &self.reader
    }

    /// Gives back the reader, and the bytes that have been read from it but not given out.
    pub fn into_parts(self) -> (R, Vec<u8>) {
        (self.reader, self.buffer[self.start..self.end].to_vec())
    }

    fn poll_line(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<String>>> {
        loop {
            // The standard library's search for a byte looks at many at a time.
            self.scanned += (&self.buffer[self.scanned..self.end]).skip_until(b'\n')?;
            let complete = self.buffer[self.start..self.scanned].ends_with(b"\n");
            if self.skipping {
                (self.start, self.skipping) = (self.scanned, !complete);
                if complete {
                    continue;
                }
            } else if complete {
                return Poll::Ready(self.take_line().map(Some));
            } else if self.is_hopeless() {
                self.skipping = true;
                return Poll::Ready(self.take_line().map(Some));
            }
            // Each read counts, since a reader that is always ready could be skipped for ever.
            if ready!(budget::metered(cx, |cx| self.poll_fill(cx)))? == 0 {
                let last = self.line().is_empty() && !self.unread().ends_with(b"\r");
                return Poll::Ready((!last).then(|| self.take_line()).transpose());
            }
        }
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.scanned]
    }

    /// What has been scanned of the present line, without what is, or may become, its end.
    fn line(&self) -> &[u8] {
        let line = self.unread();
        let line = line
            .strip_prefix(BOM)
            .filter(|_| self.at_first_line)
            .unwrap_or(line);
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }

    /// Whether the unfinished line is too long whatever comes next.
    fn is_hopeless(&self) -> bool {
        self.line().len() > self.limit && !(self.at_first_line && BOM.starts_with(self.unread()))
    }

    fn take_line(&mut self) -> io::Result<String> {
        let (line, limit) = (self.line(), self.limit);
        let text = match line.len() > limit {
            true => Err(format!("a line is longer than the limit of {limit} bytes")),
            false => (str::from_utf8(line).map(String::from))
                .map_err(|error| format!("a line is not UTF-8: {error}")),
        };
        (self.start, self.at_first_line) = (self.scanned, false);
        text.map_err(|message| io::Error::new(ErrorKind::InvalidData, message))
    }

    /// Reads more. All that is in the buffer has been scanned.
    fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            self.scanned = self.end;
        }
        let size = USUAL_SIZE.max(2 * self.end);
        if self.end == self.buffer.len() || self.buffer.len() > 2 * size {
            self.buffer.resize(size, 0);
            self.buffer.shrink_to_fit();
        }
        let count = ready!(Pin::new(&mut self.reader).poll_read(cx, &mut self.buffer[self.end..]))?;
        self.end += count;
        Poll::Ready(Ok(count))
    }
}

impl<R: fmt::Debug> fmt::Debug for LineReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LineReader")
            .field("reader", &self.reader)
            .field("limit", &self.limit)
            .field("buffered", &(self.end - self.start))
            .finish()
    }
}
