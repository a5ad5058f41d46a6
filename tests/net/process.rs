//! What measures or changes the whole process: descriptors, the heap, CPU time and signals.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs::{self, File};
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::AsyncReadExt;
use rondel::net::{TcpListener, TcpStream, UnixStream};
use rondel::{Executor, idle, join, sleep, spawn, time, timeout, wait_any};

#[path = "../../examples/http_server/connection.rs"]
mod connection;
#[path = "../memory/heap.rs"]
mod heap;
#[path = "../../examples/http_server/server.rs"]
mod server;

const PATIENCE: Duration = Duration::from_secs(60);

/// Keeps the other tests out, and sets how many descriptors the process may have.
fn alone_with_descriptors(limit: libc::rlim_t) -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut limits = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: both calls get a valid `rlimit`.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_NOFILE, &mut limits), 0);
        limits.rlim_cur = limit;
        assert_eq!(
            libc::setrlimit(libc::RLIMIT_NOFILE, &limits),
            0,
            "`ulimit -Hn` is under {limit}"
        );
    }
    turn
}

fn open_descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn use_up_descriptors() -> Vec<File> {
    Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()))
}

fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call gets a valid `timespec`.
    let code = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    assert_eq!(code, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Sleeps, and fails if the thread spins meanwhile.
async fn rest() {
    let (before, nap) = (thread_cpu_time(), Duration::from_millis(300));
    sleep(nap).await;
    assert!(thread_cpu_time() - before < nap / 10, "the executor spins");
}

/// Starts an echo server, and gives its address and the number of its open connections.
async fn echo_server() -> (std::net::SocketAddr, Rc<Cell<usize>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, open) = (listener.local_addr().unwrap(), Rc::new(Cell::new(0)));
    let count = open.clone();
    let echo = async move |stream: TcpStream| {
        count.set(count.get() + 1);
        let mut byte = [0];
        while stream.read(&mut byte).await? == 1 {
            stream.write_all(&byte).await?;
        }
        count.set(count.get() - 1);
        Ok(())
    };
    listener
        .incoming()
        .stream_concurrent(usize::MAX, echo, Err::<(), _>)
        .detach();
    (address, open)
}

async fn round_trip(stream: &TcpStream) {
    stream.write_all(b"x").await.unwrap();
    assert_eq!(
        timeout(PATIENCE, stream.read(&mut [0]))
            .await
            .unwrap()
            .unwrap(),
        1
    );
}

#[test]
fn five_thousand_connections_come_and_go() {
    let _turn = alone_with_descriptors(10_100);
    let at_start = open_descriptors();
    rondel::block_on(async {
        let (address, open) = echo_server().await;
        idle().await;
        let (descriptors, heap) = (open_descriptors(), heap::Meter::start());

        let mut clients = Vec::new();
        for _ in 0..5000 {
            clients.push(TcpStream::connect(address).await.unwrap());
            round_trip(clients.last().unwrap()).await;
        }
        for client in &clients {
            round_trip(client).await;
        }
        assert_eq!(
            (open.get(), open_descriptors()),
            (5000, descriptors + 10_000)
        );
        let peak = heap.live();
        rest().await;

        drop(clients);
        timeout(PATIENCE, rondel::wait_until(|| open.get() == 0))
            .await
            .unwrap();
        assert_eq!(open_descriptors(), descriptors);
        let kept = heap.live();
        println!("heap: {peak} bytes at the peak, {kept} kept");
        assert!(kept < peak / 10);
    });
    assert_eq!(open_descriptors(), at_start);
}

#[test]
fn running_out_of_descriptors_neither_spins_nor_ends_the_listener() {
    let _turn = alone_with_descriptors(128);
    rondel::block_on(async {
        let (address, open) = echo_server().await;
        let early = TcpStream::connect(address).await.unwrap();
        round_trip(&early).await;
        let late = TcpStream::from_std(std::net::TcpStream::connect(address).unwrap()).unwrap();

        let hoard = use_up_descriptors();
        rest().await;
        round_trip(&early).await;
        assert_eq!(open.get(), 1);
        drop(hoard);
        round_trip(&late).await;
    });
}

#[test]
fn a_wait_that_cannot_get_an_event_queue_fails_instead_of_hanging() {
    let _turn = alone_with_descriptors(128);
    let (mut near, far) = UnixStream::pair().unwrap();
    let (executor, hoard) = (Executor::new(), use_up_descriptors());
    executor.block_on(async {
        let code = |error: std::io::Error| error.raw_os_error();
        assert_eq!(
            code(near.read(&mut [0]).await.unwrap_err()),
            Some(libc::EMFILE)
        );
        assert_eq!(
            code(near.read_exact(&mut [0]).await.unwrap_err()),
            Some(libc::EMFILE)
        );
        near.readable().await;
        assert_eq!(
            code(near.try_read(&mut [0]).unwrap_err()),
            Some(libc::EMFILE)
        );
        drop(hoard);
        assert_eq!(
            join!(async { near.read(&mut [0]).await }, far.write(b"x"))
                .0
                .unwrap(),
            1
        );
    });
}

#[test]
fn a_program_without_sockets_opens_no_descriptor() {
    let _turn = alone_with_descriptors(128);
    let before = open_descriptors();
    rondel::block_on(async {
        sleep(Duration::from_millis(1)).await;
        assert_eq!(open_descriptors(), before);
    });
}

#[test]
fn waiting_on_sockets_allocates_nothing() {
    let _turn = alone_with_descriptors(128);
    rondel::block_on(async {
        let mut client = TcpStream::connect(echo_server().await.0).await.unwrap();
        let mut counts = [0; 2];
        for count in &mut counts {
            for _ in 0..100 {
                round_trip(&client).await;
                client.write_all(b"x").await.unwrap();
                client.read_exact(&mut [0]).await.unwrap();
                client.write_all(b"x").await.unwrap();
                assert_eq!(
                    wait_any([client.readable(), time::after(PATIENCE)]).await,
                    0
                );
                client.try_read(&mut [0]).unwrap();
            }
            *count = heap::allocations_so_far();
        }
        assert_eq!(counts[0], counts[1]);
    });
}

#[test]
fn ctrl_c_shuts_the_http_server_down() {
    let _turn = alone_with_descriptors(128);
    rondel::block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let server = spawn(server::serve_until_ctrl_c(listener));
        client.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        client.readable().await;
        // SAFETY: the call has no preconditions. The server has answered, so its handler is set.
        assert_eq!(unsafe { libc::raise(libc::SIGINT) }, 0);
        assert_eq!(
            timeout(PATIENCE, server).await.unwrap().unwrap(),
            ExitCode::SUCCESS
        );
        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 200 OK"));
    });
}
