//! Connections to the server, each on a thread of its own.

use std::sync::Arc;

use redis::cluster::{ClusterClient, ClusterConfig};
use redis::{
    Client, Cmd, ConnectionInfo, ConnectionLike, FromRedisValue, IntoConnectionInfo, RedisError,
    RedisResult,
};

use super::options::Options;
use crate::topology::durable::{Error, ErrorKind, Helper};

/// How long a read waits for messages. It bounds the delay of checkpoints and hand-overs.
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
        let nodes = options
            .urls
            .iter()
            .map(|url| url.as_str().into_connection_info())
            .collect::<Result<_, _>>();
        // The client's own message may quote a part of the URL.
        let unusable = |_| {
            Error::new(
                ErrorKind::Setup,
                "the Redis URL is not of the form redis://[user][:password@]host[:port][/db]",
            )
        };
        Ok(Arc::new(Server {
            nodes: nodes.map_err(unusable)?,
            options,
        }))
    }

    /// What errors call the topology.
    pub fn place(&self) -> String {
        format!(
            "the topology {:?} on Redis at {}",
            self.options.name,
            self.nodes[0].addr()
        )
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
        Error::new(
            kind,
            format!("Redis at {} {what}: {text}", self.nodes[0].addr()),
        )
    }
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
        attempt().map_err(|error| self.server.explain(error))
    }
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
