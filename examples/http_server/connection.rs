//! The requests of one connection.

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use rondel::net::TcpStream;
use rondel::time::{self, Instant, timeout_at};
use rondel::{Event, select, timeout};

#[derive(Clone, Copy)]
pub struct Limits {
    /// The most bytes in the request line and headers.
    pub head: usize,
    /// The most bytes in a body, which this server reads and ignores.
    pub body: usize,
    /// How long a client may take to begin a request, to send all of it, and to take the answer.
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            head: 8 * 1024,
            body: 1024 * 1024,
            idle: Duration::from_secs(10),
        }
    }
}

const OK: &str = "200 OK";
const BAD_REQUEST: &str = "400 Bad Request";
const NOT_FOUND: &str = "404 Not Found";
const NOT_ALLOWED: &str = "405 Method Not Allowed";
const TIMEOUT: &str = "408 Request Timeout";
const BODY_TOO_LARGE: &str = "413 Content Too Large";
const HEAD_TOO_LARGE: &str = "431 Request Header Fields Too Large";
const NOT_IMPLEMENTED: &str = "501 Not Implemented";

/// How long a client that is still sending gets to read a last answer.
const LINGER: Duration = Duration::from_secs(1);

struct Answer {
    status: &'static str,
    head_only: bool,
    keep_alive: bool,
}

impl Answer {
    fn refusal(status: &'static str) -> Answer {
        Answer {
            status,
            head_only: false,
            keep_alive: false,
        }
    }
}

pub struct Connection {
    stream: TcpStream,
    limits: Limits,
    /// Read, and not yet a part of any answered request.
    input: Vec<u8>,
    output: Vec<u8>,
}

impl Connection {
    pub fn new(stream: TcpStream, limits: Limits) -> Connection {
        Connection {
            stream,
            limits,
            input: Vec::new(),
            output: Vec::new(),
        }
    }

    pub async fn serve(mut self, shutdown: &Event) -> io::Result<()> {
        self.stream.set_nodelay(true)?;
        loop {
            if self.input.is_empty() {
                select! {
                    biased;
                    () = self.stream.readable() => {}
                    () = shutdown.wait() => return Ok(()),
                    () = rondel::sleep(self.limits.idle) => return Ok(()),
                }
            }
            let deadline = time::now() + self.limits.idle;
            let mut answer = match self.read_request(deadline).await {
                Ok(answer) => answer,
                Err(error) if error.kind() == ErrorKind::TimedOut => Answer::refusal(TIMEOUT),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
                Err(error) => return Err(error),
            };
            answer.keep_alive &= !shutdown.is_set();
            self.write(&answer).await?;
            if !answer.keep_alive {
                return self.close().await;
            }
        }
    }

    async fn read_request(&mut self, deadline: Instant) -> io::Result<Answer> {
        let (answer, mut length) = loop {
            match parse(&self.input, self.limits) {
                Ok(Some(request)) => break request,
                Ok(None) => self.read_more(deadline).await?,
                Err(status) => return Ok(Answer::refusal(status)),
            }
        };
        while length > self.input.len() {
            length -= self.input.len();
            self.input.clear();
            self.read_more(deadline).await?;
        }
        self.input.drain(..length);
        Ok(answer)
    }

    async fn read_more(&mut self, deadline: Instant) -> io::Result<()> {
        let known = self.input.len();
        self.input.resize(known + 2048, 0);
        let count = timeout_at(deadline, self.stream.read(&mut self.input[known..])).await??;
        self.input.truncate(known + count);
        match count {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    async fn write(&mut self, answer: &Answer) -> io::Result<()> {
        let Answer {
            status,
            head_only,
            keep_alive,
        } = *answer;
        let text = if status == OK {
            "Hello from rondel"
        } else {
            status
        };
        let connection = if keep_alive { "keep-alive" } else { "close" };
        self.output.clear();
        write!(
            self.output,
            "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\
             Allow: GET, HEAD\r\nConnection: {connection}\r\n\r\n",
            text.len() + 1,
        )?;
        if !head_only {
            writeln!(self.output, "{text}")?;
        }
        timeout(self.limits.idle, self.stream.write_all(&self.output)).await?
    }

    /// Closing with unread input resets the connection, which could cost the client its answer.
    async fn close(mut self) -> io::Result<()> {
        self.stream.shutdown(std::net::Shutdown::Write)?;
        let deadline = time::now() + LINGER;
        while self.read_more(deadline).await.is_ok() && time::now() < deadline {
            self.input.clear();
        }
        Ok(())
    }
}

/// The answer to the request that `input` starts with, and that request's length with its body.
/// `None` if its head is not all there. An error is the status to refuse it with.
fn parse(input: &[u8], limits: Limits) -> Result<Option<(Answer, usize)>, &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let head = match request.parse(&input[..input.len().min(limits.head)]) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) if input.len() < limits.head => return Ok(None),
        Ok(_) | Err(httparse::Error::TooManyHeaders) => return Err(HEAD_TOO_LARGE),
        Err(_) => return Err(BAD_REQUEST),
    };
    let values = |name| {
        let named = request
            .headers
            .iter()
            .filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.flat_map(|header| {
            header
                .value
                .split(|&byte| byte == b',')
                .map(<[u8]>::trim_ascii)
        })
    };

    if values("transfer-encoding").next().is_some() {
        return Err(NOT_IMPLEMENTED);
    }
    let length = values("content-length").next().unwrap_or(b"0");
    let is_number = !length.is_empty() && length.iter().all(u8::is_ascii_digit);
    if !is_number || values("content-length").any(|other| other != length) {
        return Err(BAD_REQUEST);
    }
    let body = String::from_utf8_lossy(length).parse().ok();
    let body: usize = body
        .filter(|&body| body <= limits.body)
        .ok_or(BODY_TOO_LARGE)?;

    let asks = |option: &[u8]| values("connection").any(|value| value.eq_ignore_ascii_case(option));
    let path = request.path.and_then(|target| target.split('?').next());
    let answer = Answer {
        status: match (request.method, path) {
            (Some("GET" | "HEAD"), Some("/")) => OK,
            (Some("GET" | "HEAD"), _) => NOT_FOUND,
            _ => NOT_ALLOWED,
        },
        head_only: request.method == Some("HEAD"),
        keep_alive: !asks(b"close") && (request.version == Some(1) || asks(b"keep-alive")),
    };
    Ok(Some((answer, head + body)))
}
