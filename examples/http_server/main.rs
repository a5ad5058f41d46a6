//! An HTTP/1.1 server written as a promise-stream chain. Ctrl-C shuts it down gracefully.
//!
//! ```sh
//! cargo run --features net --example http_server 127.0.0.1:8080
//! ```

mod connection;
mod server;

use std::process::ExitCode;

fn main() -> ExitCode {
    let Some(address) = std::env::args().nth(1) else {
        eprintln!("usage: http_server ADDRESS, such as 127.0.0.1:8080");
        return ExitCode::from(2);
    };
    rondel::block_on(async {
        match rondel::net::TcpListener::bind(&address).await {
            Ok(listener) => server::serve_until_ctrl_c(listener).await,
            Err(error) => {
                eprintln!("cannot listen on {address}: {error}");
                ExitCode::FAILURE
            }
        }
    })
}
