//! The line reader.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::{AsyncRead, FutureExt};
use rondel::net::{LineReader, UnixStream};
use rondel::{Clock, Executor, timeout};

use crate::support::{ms, run};

/// Gives its input in pieces of random length, and is often not ready.
struct Dribble<'a>(&'a [u8], fastrand::Rng);

impl AsyncRead for Dribble<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if self.1.bool() {
            return Poll::Pending;
        }
        let most = [1, 3, 50, 10_000][self.1.usize(..4)];
        let room = self.1.usize(1..=most).min(buffer.len());
        Poll::Ready(io::Read::read(&mut self.0, &mut buffer[..room]))
    }
}

/// Each line, or `None` for one that is refused. Every read that has to wait is cancelled.
fn read_all(input: &[u8], limit: usize, seed: u64) -> Vec<Option<String>> {
    let mut reader = LineReader::new(Dribble(input, fastrand::Rng::with_seed(seed)), limit);
    let mut lines = Vec::new();
    loop {
        match reader.next_line().now_or_never() {
            None => {}
            Some(Ok(None)) => return lines,
            Some(line) => lines.push(line.ok().flatten()),
        }
    }
}

fn model(input: &[u8], limit: usize) -> Vec<Option<String>> {
    let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let lines = input.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        String::from_utf8(line.to_vec())
            .ok()
            .filter(|line| line.len() <= limit)
    });
    lines.collect()
}

#[test]
fn lines_match_a_model_however_they_are_cut_and_cancelled() {
    let long = "y".repeat(5000);
    let pieces: [&[u8]; 9] = [
        b"a",
        b"bc",
        b"\n",
        b"\n",
        b"\r\n",
        b"\r",
        b"\xff",
        "\u{feff}".as_bytes(),
        long.as_bytes(),
    ];
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let input: Vec<_> = (0..random.usize(..12))
            .flat_map(|_| pieces[random.usize(..9)])
            .copied()
            .collect();
        let limit = [0, 1, 2, 4, 5001, usize::MAX][random.usize(..6)];
        assert!(
            read_all(&input, limit, seed) == model(&input, limit),
            "seed {seed}"
        );
    }
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    for text in ["ab\n\ncd\n", "ab\r\n\r\ncd\r\n", "\u{feff}ab\n\ncd"] {
        assert_eq!(
            read_all(text.as_bytes(), 2, 0),
            ["ab", "", "cd"].map(|line| Some(line.into()))
        );
    }
}

#[test]
fn a_line_survives_a_timeout_and_a_long_one_is_refused_before_it_ends() {
    Executor::with_clock(Clock::Virtual).block_on(async {
        let (near, far) = UnixStream::pair().unwrap();
        let mut lines = LineReader::new(near, 5);
        far.write_all(b"hel").await.unwrap();
        assert!(timeout(ms(1), lines.next_line()).await.is_err());
        far.write_all(b"lo\ntoo long").await.unwrap();
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "hello");
        let error = lines.next_line().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        assert!(error.to_string().contains("limit of 5 bytes"));
        far.write_all(b" by far\nok\nrest").await.unwrap();
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "ok");
        assert_eq!(lines.into_parts().1, b"rest");
    });
}

#[test]
fn skipping_a_line_that_never_ends_leaves_room_for_a_timeout() {
    run(async {
        let mut lines = LineReader::new(futures_util::io::repeat(b'x'), 10);
        assert!(lines.next_line().await.is_err());
        assert!(timeout(ms(5), lines.next_line()).await.is_err());
    });
}
