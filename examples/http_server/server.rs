//! The chain that accepts and serves connections.

use std::io;
use std::process::ExitCode;

use rondel::Event;
use rondel::net::TcpListener;
use rondel::promise::Promise;

use super::connection::{Connection, Limits};

/// More than this wait in the listener's queue.
const MOST_CONNECTIONS: usize = 16_384;

/// Serves until `shutdown` is set, and then until the requests that have begun are answered.
pub fn serve(
    listener: TcpListener,
    limits: Limits,
    shutdown: Event,
) -> Promise<ExitCode, io::Error> {
    let stop = shutdown.clone();
    listener
        .incoming_until(async move { stop.wait().await })
        .stream_concurrent(
            MOST_CONNECTIONS,
            async move |stream| Ok(Connection::new(stream, limits).serve(&shutdown).await?),
            |error| eprintln!("a connection failed: {error}"),
        )
        .then(|()| ExitCode::SUCCESS)
        .except(|error| {
            eprintln!("the listener failed: {error}");
            ExitCode::FAILURE
        })
}

pub async fn serve_until_ctrl_c(listener: TcpListener) -> ExitCode {
    // The handler runs on a thread of its own.
    let (interrupt, mut interrupts) = rondel::thread::channel(1);
    ctrlc::set_handler(move || _ = interrupt.try_send(())).expect("no other handler is set");

    let address = listener.local_addr().expect("a listener has an address");
    println!("listening on http://{address}");
    let shutdown = Event::new();
    let server = serve(listener, Limits::default(), shutdown.clone());
    rondel::spawn(async move {
        interrupts.recv().await;
        eprintln!("shutting down");
        shutdown.set();
    });
    server.await.unwrap_or(ExitCode::FAILURE)
}
