//! Other crates, unchanged, against clients that know nothing of rondel.

use std::convert::Infallible;
use std::process::Command;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response};
use rondel::net::TcpStream;
use rondel::spawn;
use rondel::thread::unblock;
use tungstenite::Message;

use crate::support::{listener, run};
use hyper_io::HyperIo;

#[path = "../../examples/hyper_server/io.rs"]
mod hyper_io;
#[path = "../../examples/websocket_echo.rs"]
#[expect(dead_code, reason = "the example's `main`")]
mod websocket_echo;

/// Starts a hyper server that answers with the request's path and body.
async fn hyper_echo() -> std::net::SocketAddr {
    let listener = listener().await;
    let address = listener.local_addr().unwrap();
    let echo = service_fn(async |request: Request<Incoming>| {
        let mut answer = request.uri().path().as_bytes().to_vec();
        answer.extend_from_slice(&request.collect().await.unwrap().to_bytes());
        Ok::<_, Infallible>(Response::new(Full::new(Bytes::from(answer))))
    });
    spawn(async move {
        loop {
            let io = HyperIo::new(listener.accept().await.unwrap().0);
            spawn(hyper::server::conn::http1::Builder::new().serve_connection(io, echo));
        }
    });
    address
}

#[test]
fn hyper_serves_curl_over_one_connection() {
    run(async {
        let address = hyper_echo().await;
        let mut curl = Command::new("curl");
        curl.args([
            "-q",
            "-sS",
            "--noproxy",
            "*",
            "-d",
            "=1",
            "-w",
            " %{num_connects}\\n",
        ]);
        curl.args(["a", "b"].map(|path| format!("http://{address}/{path}")));
        let output = unblock(move || curl.output())
            .await
            .unwrap()
            .expect("curl is installed");
        assert_eq!(String::from_utf8_lossy(&output.stdout), "/a=1 1\n/b=1 0\n");
    });
}

#[test]
fn hyper_is_a_client_too_with_a_large_body() {
    run(async {
        let stream = TcpStream::connect(hyper_echo().await).await.unwrap();
        let (mut client, connection) = hyper::client::conn::http1::handshake(HyperIo::new(stream))
            .await
            .unwrap();
        spawn(connection);
        let body = Bytes::from("0123456789".repeat(1 << 20));
        let request = Request::post("/").body(Full::new(body.clone())).unwrap();
        let response = client.send_request(request).await.unwrap();
        assert!(response.collect().await.unwrap().to_bytes()[1..] == body);
    });
}

#[test]
fn async_tungstenite_echoes_for_a_blocking_client() {
    run(async {
        let listener = listener().await;
        let address = listener.local_addr().unwrap();
        spawn(websocket_echo::serve(listener));
        let stranger = TcpStream::connect(address).await.unwrap();
        stranger
            .write_all(b"not a handshake\r\n\r\n")
            .await
            .unwrap();

        let client = unblock(move || {
            let stream = std::net::TcpStream::connect(address).unwrap();
            let (mut socket, _) = tungstenite::client(format!("ws://{address}"), stream).unwrap();
            for message in [Message::text("hello"), Message::binary(vec![9; 1 << 20])] {
                socket.send(message.clone()).unwrap();
                assert!(socket.read().unwrap() == message);
            }
            socket.send(Message::Ping("there?".into())).unwrap();
            assert_eq!(socket.read().unwrap(), Message::Pong("there?".into()));
            socket.close(None).unwrap();
            assert!(socket.read().unwrap().is_close());
        });
        client.await.unwrap();
    });
}
