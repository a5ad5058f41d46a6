//! Connections to the server, each on a thread of its own.

use std::error::Error as StdError;
use std::io;
use std::sync::Arc;

use redis::cluster::{ClusterClient, ClusterConfig};
use redis::{
    Client, Cmd, ConnectionInfo, ConnectionLike, FromRedisValue, IntoConnectionInfo, RedisError,
    RedisResult,
};

use super::options::Options;
use crate::topology::durable::{Error, ErrorKind, Helper};

/// How long a read waits for messages. It bounds the delay of the checkpoints of timers.
pub const BLOCK: std::time::Duration = std::time::Duration::from_millis(100);

pub struct Server {
    pub options: Options,
    nodes: Vec<ConnectionInfo>,
}

impl Server {
    pub fn new(options: Options) -> Result<Arc<Server>, Error> {
        options
            .check()
            .map_err(|rule| Error::new(ErrorKind::Setup, rule))?;
        let nodes = options.urls.iter().map(|url| parse(url));
        let nodes = nodes.collect::<Result<_, _>>();
        Ok(Arc::new(Server {
            nodes: nodes.map_err(|problem| Error::new(ErrorKind::Setup, problem))?,
            options,
        }))
    }

    /// What errors call the server.
    pub fn name(&self) -> String {
        match self.options.is_cluster {
            true => format!("the Redis Cluster of {}", self.nodes[0].addr()),
            false => format!("Redis at {}", self.nodes[0].addr()),
        }
    }

    /// What errors call the topology.
    pub fn place(&self) -> String {
        format!("the topology {:?} on {}", self.options.name, self.name())
    }

    fn connect(&self) -> RedisResult<Box<dyn ConnectionLike + Send>> {
        // A read may block for this long before its answer is due.
        let timeout = self.options.timeout + BLOCK;
        if self.options.is_cluster {
            let client = ClusterClient::builder(self.nodes.clone())
                .retries(2)
                .max_retry_wait(200)
                .min_retry_wait(20)
                .build()?;
            let config = ClusterConfig::new()
                .set_connection_timeout(timeout)
                .set_response_timeout(timeout);
            return Ok(Box::new(client.get_connection_with_config(config)?));
        }
        let connection =
            Client::open(self.nodes[0].clone())?.get_connection_with_timeout(timeout)?;
        connection.set_read_timeout(Some(timeout))?;
        connection.set_write_timeout(Some(timeout))?;
        Ok(Box::new(connection))
    }

    fn explain(&self, error: RedisError) -> Error {
        if error.is_timeout() {
            let (name, timeout) = (self.name(), self.options.timeout);
            let message = format!("{name} is unreachable: no answer came in {timeout:?}");
            return Error::new(ErrorKind::Unreachable, message);
        }
        let (kind, what) = if error.is_io_error() {
            (ErrorKind::Unreachable, "is unreachable")
        } else {
            (ErrorKind::Server, "refused a request")
        };
        // A server that does not know a command repeats its arguments, and one of those is `AUTH`.
        let text = error.to_string();
        let text = text
            .split("with args beginning with")
            .next()
            .unwrap_or_default()
            .to_owned();
        let passwords = self
            .nodes
            .iter()
            .filter_map(|node| node.redis_settings().password())
            .filter(|password| !password.is_empty());
        let text = passwords.fold(text, |text, password| text.replace(password, "***"));
        Error::new(kind, format!("{} {what}: {text}", self.name()))
    }
}

/// No problem quotes the URL, as the client's own messages may.
fn parse(url: &str) -> Result<ConnectionInfo, &'static str> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let login = rest.rsplit_once('@').unwrap_or_default().0;
    // A part of the password would be taken for the host, and so be looked up and shown.
    if !scheme.ends_with("unix") && login.contains(['/', '?', '#']) {
        return Err("a `/`, `?` or `#` in the password of a Redis URL must be percent-encoded");
    }
    url.into_connection_info().map_err(|_| match scheme {
        "rediss" | "valkeys" => "the Redis URL asks for TLS, which is not built in",
        _ => "the Redis URL is not of the form redis://[user][:password@]host[:port][/db]",
    })
}

pub struct Connection {
    pub server: Arc<Server>,
    live: Option<Box<dyn ConnectionLike + Send>>,
}

impl Connection {
    /// A failure drops the connection, so that a late answer is never taken for the next one's.
    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Error> {
        let mut attempt = || {
            let mut live = self.live.take().map_or_else(|| self.server.connect(), Ok)?;
            let answer = command.query(&mut *live)?;
            self.live = Some(live);
            Ok(answer)
        };
        // A signal breaks a read off, also the one that resumes a paused process. Sending any
        // request twice is safe.
        let answer = attempt().or_else(|error| {
            if is_interrupted(&error) {
                attempt()
            } else {
                Err(error)
            }
        });
        answer.map_err(|error| self.server.explain(error))
    }
}

fn is_interrupted(error: &RedisError) -> bool {
    let source = error.source().and_then(|source| source.downcast_ref());
    source
        .and_then(|source: &Arc<dyn StdError + Send + Sync>| source.downcast_ref::<io::Error>())
        .is_some_and(|error| error.kind() == io::ErrorKind::Interrupted)
}

pub struct Link(Helper<Connection>);

impl Link {
    pub fn new(server: &Arc<Server>) -> Result<Link, Error> {
        Ok(Link(
            Helper::start(
                "rondel-redis",
                Connection {
                    server: server.clone(),
                    live: None,
                },
            )?
            .0,
        ))
    }

    pub async fn call<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> Result<R, Error> + Send + 'static,
    ) -> Result<R, Error> {
        let lost = || {
            Err(Error::new(
                ErrorKind::Stopped,
                "the thread that talks to Redis has panicked",
            ))
        };
        self.0.submit(job).recv().await.unwrap_or_else(lost)
    }
}
