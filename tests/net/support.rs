use std::time::Duration;

use rondel::net::{TcpListener, TcpStream};

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Long enough for a loaded machine. A test that works never waits for it.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Runs on a real clock, and fails instead of hanging.
pub fn run<F: Future>(future: F) -> F::Output {
    let outcome = rondel::block_on(async {
        rondel::select! {
            biased;
            () = rondel::sleep(PATIENCE) => None,
            output = future => Some(output),
        }
    });
    outcome.expect("the test hangs")
}

pub async fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

pub async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = listener().await;
    let client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    (client, listener.accept().await.unwrap().0)
}

/// Writes until the system takes no more, and gives the number of bytes.
pub fn fill(write: impl Fn(&[u8]) -> std::io::Result<usize>) -> usize {
    std::iter::from_fn(|| write(&[7; 1 << 16]).ok()).sum()
}

/// Makes closing the socket send a reset.
pub fn reset_on_close(socket: impl std::os::fd::AsFd) {
    rustix::net::sockopt::set_socket_linger(socket, Some(Duration::ZERO)).unwrap();
}
