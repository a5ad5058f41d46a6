//! hyper 1.x on rondel. The service's state is a plain `Rc<Cell>`, since nothing has to be `Send`.
//!
//! ```sh
//! cargo run --features net --example hyper_server 127.0.0.1:8080
//! ```

mod io;

use std::cell::Cell;
use std::error::Error;
use std::rc::Rc;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use rondel::net::TcpListener;

use io::HyperIo;

fn main() -> Result<(), Box<dyn Error>> {
    let address = std::env::args()
        .nth(1)
        .ok_or("usage: hyper_server ADDRESS")?;
    rondel::block_on(async {
        let listener = TcpListener::bind(address).await?;
        println!("listening on http://{}", listener.local_addr()?);

        let count = Rc::new(Cell::new(0_u64));
        let service = service_fn(move |request: Request<_>| {
            count.set(count.get() + 1);
            let text = format!("request {} is for {}\n", count.get(), request.uri().path());
            let response = Response::builder().header("content-type", "text/plain");
            std::future::ready(response.body(Full::new(Bytes::from(text))))
        });
        loop {
            let (stream, peer) = listener.accept().await?;
            let connection =
                http1::Builder::new().serve_connection(HyperIo::new(stream), service.clone());
            rondel::spawn(async move {
                if let Err(error) = connection.await {
                    eprintln!("{peer}: {error}");
                }
            });
        }
    })
}
