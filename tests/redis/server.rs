//! A Redis server of the test's own, on a free loopback port. The benchmark uses it too.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use redis::{FromRedisValue, RedisResult, ToRedisArgs};

pub struct Server {
    pub port: u16,
    process: Child,
    command: Command,
    folder: tempfile::TempDir,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

#[track_caller]
pub fn wait_for(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Server {
    pub fn start(settings: &[&str]) -> Server {
        // Something else may take a port between the look and the start.
        for _ in 0..5 {
            let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
            let mut command = Command::new("redis-server");
            command.args([
                "--bind",
                "127.0.0.1",
                "--port",
                &port.to_string(),
                "--logfile",
                "log",
                "--save",
                "",
            ]);
            command
                .args(["--appendonly", "yes", "--appendfsync", "always"])
                .args(settings);
            let process = command.current_dir(&folder).stdout(Stdio::null()).spawn();
            let process = process.expect(
                "these tests need the program `redis-server`, version 7 or later, on the path",
            );
            let mut server = Server {
                port,
                process,
                command,
                folder,
            };
            if server.comes_up() {
                return server;
            }
        }
        panic!("redis-server does not start with {settings:?}");
    }

    /// Reads the log, so that no other program's port is ever tried.
    fn comes_up(&mut self) -> bool {
        let log = self.folder.path().join("log");
        let is_ready = || {
            std::fs::read_to_string(&log)
                .is_ok_and(|log| log.contains("Ready to accept connections"))
        };
        wait_for("redis-server", || {
            is_ready() || self.process.try_wait().unwrap().is_some()
        });
        is_ready()
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn query<T: FromRedisValue>(
        &self,
        command: &str,
        arguments: impl ToRedisArgs,
    ) -> RedisResult<T> {
        redis::cmd(command)
            .arg(arguments)
            .query(&mut redis::Client::open(self.url())?.get_connection()?)
    }

    pub fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }

    pub fn restart(&mut self) {
        self.kill();
        wait_for("the port", || {
            _ = std::fs::remove_file(self.folder.path().join("log"));
            self.process = self.command.spawn().unwrap();
            self.comes_up()
        });
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
