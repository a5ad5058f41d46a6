//! A WebSocket chat server with one entity for each room.
//!
//! ```sh
//! cargo run --features topology,net --example chat 127.0.0.1:8080
//! ```
//!
//! A client connects to `ws://127.0.0.1:8080/ROOM/NAME`, and each text that it sends goes to the room.
//! A connection is one end of a two-way channel. The other end is a stream into the bus, and the room
//! keeps its telling half.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use async_tungstenite::WebSocketStream;
use futures_util::StreamExt;
use rondel::net::{TcpListener, TcpStream};
use rondel::topology::{Bus, Channel, Key, Teller};
use rondel::{select, time, timeout};
use tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tungstenite::http::StatusCode;
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tungstenite::{Message, Utf8Bytes};

/// Connections show that they are there this often, so a room expires only once it is empty.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// How long a client has for its handshake, and to take a line.
const PATIENCE: Duration = Duration::from_secs(10);
/// A member that is this many lines behind is put out.
const MOST_BEHIND: usize = 4096;
const LONGEST_MESSAGE: usize = 4096;
/// What a closing frame can hold.
const LONGEST_REASON: usize = 123;

#[derive(Clone)]
enum Event {
    Joined(Rc<str>, Teller<Utf8Bytes>),
    Said(Utf8Bytes),
    Present,
    Left,
}

/// An event, and the number of the connection that it comes from.
type Post = (u64, Event);

#[derive(Clone, Default)]
struct Room {
    members: BTreeMap<u64, (Rc<str>, Teller<Utf8Bytes>)>,
}

impl Room {
    fn handle(&mut self, (from, event): Post) {
        let line = match event {
            Event::Joined(name, teller) => {
                self.members.insert(from, (name.clone(), teller));
                Some(format!("* {name} joined"))
            }
            // A line break would let one member write a line that seems to be another's.
            Event::Said(text) => self
                .members
                .get(&from)
                .map(|(name, _)| format!("{name}: {}", text.replace(char::is_control, " "))),
            Event::Left => self
                .members
                .remove(&from)
                .map(|(name, _)| format!("* {name} left")),
            Event::Present => None,
        };
        let Some(line) = line.map(Utf8Bytes::from) else {
            return;
        };
        let mut behind = Vec::new();
        for (&member, (_, teller)) in &self.members {
            // One that refuses has gone, and its own `Left` is on the way.
            if teller.tell(line.clone()).is_ok() && teller.len() == MOST_BEHIND {
                behind.push(member);
            }
        }
        behind
            .into_iter()
            .for_each(|member| self.handle((member, Event::Left)));
    }
}

fn rooms(bus: &Bus<Key, Post>) {
    bus.matching(|key| key.starts_with(["room"]))
        .label("rooms")
        .expire_after(HEARTBEAT * 3)
        .map_with(Room::default(), |room, post| room.handle(post))
        .consume(drop);
}

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// The room and the name in `/ROOM/NAME`.
fn parse(path: &str) -> Option<(Key, Rc<str>)> {
    let is_plain = |part: &str| {
        (1..=32).contains(&part.len())
            && part
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let (room, name) = path.strip_prefix('/')?.split_once('/')?;
    (is_plain(room) && is_plain(name)).then(|| (["room", room].into(), name.into()))
}

async fn connection(bus: &Bus<Key, Post>, number: u64, stream: TcpStream) -> Outcome {
    stream.set_nodelay(true)?;
    let mut place = None;
    #[allow(clippy::result_large_err, reason = "tungstenite chooses the type")]
    let check = |request: &Request, response: Response| {
        place = parse(request.uri().path());
        let mut refusal = ErrorResponse::new(Some(
            "connect to /ROOM/NAME, each up to 32 letters, digits or dashes".into(),
        ));
        *refusal.status_mut() = StatusCode::NOT_FOUND;
        if place.is_some() {
            Ok(response)
        } else {
            Err(refusal)
        }
    };
    let limit = Some(LONGEST_MESSAGE);
    let limits = WebSocketConfig::default()
        .read_buffer_size(LONGEST_MESSAGE)
        .max_message_size(limit)
        .max_frame_size(limit);
    let mut socket = timeout(
        PATIENCE,
        async_tungstenite::accept_hdr_async_with_config(stream, check, Some(limits)),
    )
    .await??;
    let (room, name) = place.ok_or("no room is given")?;

    let (client, server) = Channel::pair();
    let (to_client, from_client) = server.split();
    from_client.into_stream(bus, &room);
    client
        .tell((number, Event::Joined(name, to_client)))
        .map_err(|_| "the server is closing")?;
    let outcome = converse(&mut socket, &client, number).await;
    _ = client.tell((number, Event::Left));
    if let Err(error) = &outcome {
        let mut reason = error.to_string();
        reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
        let farewell = CloseFrame {
            code: CloseCode::Policy,
            reason: reason.into(),
        };
        _ = timeout(PATIENCE, socket.close(Some(farewell))).await;
    }
    outcome
}

async fn converse(
    socket: &mut WebSocketStream<TcpStream>,
    room: &Channel<Post, Utf8Bytes>,
    number: u64,
) -> Outcome {
    let mut heartbeat = time::interval(HEARTBEAT);
    loop {
        // Lines go out before more come in, so a client cannot talk faster than it listens.
        let event = select! {
            biased;
            _ = heartbeat.tick() => Event::Present,
            line = room.recv() => {
                let line = line.ok_or("the client is too far behind")?;
                timeout(PATIENCE, socket.send(Message::Text(line))).await??;
                continue;
            }
            message = socket.next() => match message.transpose()? {
                Some(Message::Text(text)) => Event::Said(text),
                Some(_) => continue,
                None => return Ok(()),
            },
        };
        room.tell((number, event))
            .map_err(|_| "the server is closing")?;
        rondel::yield_now().await;
    }
}

/// Runs the rooms for the clients of `listener`, until that fails.
pub async fn serve(listener: TcpListener) -> Result<(), Box<dyn Error>> {
    let (bus, connections) = (Bus::new(), std::cell::Cell::new(0));
    rooms(&bus);
    let serve_one = async move |stream| {
        let number = connections.replace(connections.get() + 1);
        Ok(connection(&bus, number, stream)
            .await
            .map_err(io::Error::other)?)
    };
    Ok(listener
        .incoming()
        .stream_concurrent(10_000, serve_one, |error| {
            eprintln!("a connection failed: {error}")
        })
        .await?)
}

fn main() -> ExitCode {
    let Some(address) = std::env::args().nth(1).filter(|arg| !arg.starts_with('-')) else {
        eprintln!("usage: chat ADDRESS, such as 127.0.0.1:8080");
        return ExitCode::FAILURE;
    };
    let Err(error) = rondel::block_on(async {
        let listener = TcpListener::bind(address).await?;
        println!("listening on ws://{}/ROOM/NAME", listener.local_addr()?);
        serve(listener).await
    }) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("chat: {error}");
    ExitCode::FAILURE
}
