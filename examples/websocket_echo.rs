//! A WebSocket echo server with async-tungstenite, which takes rondel's streams as they are.
//!
//! ```sh
//! cargo run --features net --example websocket_echo 127.0.0.1:8080
//! ```

use std::error::Error;
use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use rondel::net::{TcpListener, TcpStream};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

async fn echo(stream: TcpStream) -> Result<(), Box<dyn Error + Send + Sync>> {
    let handshake = async_tungstenite::accept_async(stream);
    let mut socket = rondel::timeout(HANDSHAKE_LIMIT, handshake).await??;
    while let Some(message) = socket.next().await.transpose()? {
        // The library answers pings and closes by itself.
        if message.is_text() || message.is_binary() {
            socket.send(message).await?;
        }
    }
    Ok(())
}

/// Echoes the messages of each client that connects.
pub async fn serve(listener: TcpListener) -> Result<(), Box<dyn Error>> {
    let server = listener.incoming().stream_concurrent(
        10_000,
        async |stream| Ok(echo(stream).await.map_err(io::Error::other)?),
        |error| eprintln!("a connection failed: {error}"),
    );
    Ok(server.await?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let address = std::env::args()
        .nth(1)
        .ok_or("usage: websocket_echo ADDRESS")?;
    rondel::block_on(async {
        let listener = TcpListener::bind(address).await?;
        println!("listening on ws://{}", listener.local_addr()?);
        serve(listener).await
    })
}
