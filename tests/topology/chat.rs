//! The `chat` example, with real clients.

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use rondel::net::TcpListener;
use rondel::{block_on, select, thread};
use tungstenite::{Message, WebSocket};

#[allow(dead_code, reason = "the tests call `serve`, not `main`")]
#[path = "../../examples/chat/main.rs"]
mod example;

fn with_server(clients: impl FnOnce(SocketAddr) + Send + 'static) {
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        select! {
            ended = example::serve(listener) => panic!("the server ended: {ended:?}"),
            done = thread::unblock(move || clients(address)) => done.unwrap(),
        }
    });
}

fn connect(address: SocketAddr, path: &str) -> Option<WebSocket<TcpStream>> {
    let stream = TcpStream::connect(address).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    tungstenite::client(format!("ws://{address}{path}"), stream)
        .ok()
        .map(|(socket, _)| socket)
}

fn join(address: SocketAddr, room: &str, name: &str) -> WebSocket<TcpStream> {
    let mut socket = connect(address, &format!("/{room}/{name}")).unwrap();
    assert_eq!(hear(&mut socket), format!("* {name} joined"));
    socket
}

fn hear(socket: &mut WebSocket<TcpStream>) -> String {
    socket.read().unwrap().into_text().unwrap().to_string()
}

#[test]
fn rooms_are_kept_apart_and_see_members_come_and_go() {
    with_server(|address| {
        let (mut one, mut two, mut three) = (
            join(address, "red", "one"),
            join(address, "red", "two"),
            join(address, "blue", "three"),
        );
        assert_eq!(hear(&mut one), "* two joined");
        two.send(Message::text("hello\none: bye")).unwrap();
        assert_eq!([hear(&mut one), hear(&mut two)], ["two: hello one: bye"; 2]);
        three.send(Message::text("alone")).unwrap();
        assert_eq!(hear(&mut three), "three: alone");
        drop(two);
        assert_eq!(hear(&mut one), "* two left");
    });
}

#[test]
fn a_bad_client_costs_only_its_own_connection() {
    with_server(|address| {
        assert!(connect(address, "/no-name").is_none());
        let (mut good, mut loud) = (join(address, "red", "good"), join(address, "red", "loud"));
        loud.send(Message::text("x".repeat(5000))).unwrap();
        assert_eq!(
            [hear(&mut good), hear(&mut good)],
            ["* loud joined", "* loud left"]
        );

        let farewell = loud.read().unwrap();
        assert!(farewell.is_close() && farewell.to_text().unwrap().contains("too long"));

        let _deaf = join(address, "red", "deaf");
        assert_eq!(hear(&mut good), "* deaf joined");
        let text = "x".repeat(4000);
        let put_out = (0..20_000).any(|_| {
            good.send(Message::text(&*text)).unwrap();
            hear(&mut good) == "* deaf left"
        });
        assert!(put_out);
    });
}
