//! Every request to the server. These block, so they run on a connection's thread.
//!
//! A partition's keys are `rondel:{NAME:N}:PART`. The braces keep them in one slot of a cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use redis::{Cmd, Value, cmd};

use super::entry::{Checkpoint, EntryId, Lease, Page, PartitionStatus, damaged};
use super::link::{BLOCK, Connection};
use super::message::Messages;
use crate::topology::durable::{Entity, Error, ErrorKind, FORMAT, Schema, check_format};

/// The most entries that one read gives.
pub const PAGE: usize = 4096;

/// A full server refuses producers.
const APPEND: &str = concat!("#!lua\n", include_str!("scripts/append.lua"));
/// It does not refuse outputs, which only move: if it did, workers could never make room.
const RELAY: &str = concat!(
    "#!lua flags=allow-oom\n",
    include_str!("scripts/append.lua")
);

impl Connection {
    fn key(&self, partition: Option<u32>, part: &str) -> String {
        let name = &self.server.options.name;
        partition.map_or_else(
            || format!("rondel:{{{name}}}:{part}"),
            |partition| format!("rondel:{{{name}:{partition}}}:{part}"),
        )
    }

    fn script(&self, source: &str, partition: Option<u32>, parts: &[&str]) -> Cmd {
        let mut command = cmd("EVAL");
        command.arg(source).arg(parts.len());
        parts
            .iter()
            .for_each(|part| _ = command.arg(self.key(partition, part)));
        command
    }

    fn lease_millis(&self, keep: bool) -> u64 {
        if keep {
            self.server.options.lease.as_millis() as u64
        } else {
            0
        }
    }

    /// Refuses a server that would take only some of the requests.
    pub fn check_server(&mut self) -> Result<(), Error> {
        if self.server.options.is_cluster {
            return Ok(());
        }
        let info: String = match self.query(cmd("INFO").arg("server")) {
            // This user may not be allowed to ask.
            Err(error) if error.kind() == ErrorKind::Server => return Ok(()),
            answer => answer?,
        };
        let major = info.lines().find_map(|line| {
            let (major, _) = line.strip_prefix("redis_version:")?.split_once('.')?;
            major.parse::<u32>().ok()
        });
        let problem = match major {
            Some(..7) => "is too old: Redis 7 or later is needed",
            _ if info.contains("_mode:cluster") => {
                "is a node of a Redis Cluster, and must be reached as one"
            }
            _ => return Ok(()),
        };
        Err(Error::new(
            ErrorKind::Setup,
            format!("{} {problem}", self.server.name()),
        ))
    }

    /// Sets the topology up or checks its settings, and gives the chains that it has stored.
    pub fn join(&mut self, chains: &Schema) -> Result<Schema, Error> {
        let (partitions, place) = (self.server.options.partitions, self.server.place());
        let mut command = self.script(include_str!("scripts/join.lua"), None, &["settings"]);
        command
            .arg("format")
            .arg(FORMAT)
            .arg("partitions")
            .arg(partitions);
        chains.iter().for_each(|(chain, operators)| {
            _ = command.arg(format!("chain:{chain}")).arg(operators)
        });
        let settings: BTreeMap<String, String> = self.query(&command)?;

        let number = |field| {
            settings
                .get(field)
                .and_then(|text| text.parse::<u64>().ok())
                .ok_or_else(|| damaged("settings"))
        };
        check_format(number("format")?, &place)?;
        let found = number("partitions")?;
        if found != u64::from(partitions) {
            return Err(Error::new(
                ErrorKind::Partitions,
                format!("{place} has {found} partitions, not {partitions}"),
            ));
        }
        Ok(settings
            .into_iter()
            .filter_map(|(field, operators)| {
                Some((field.strip_prefix("chain:")?.to_owned(), operators))
            })
            .collect())
    }

    /// Says that a worker is alive, or has left, and gives the live ones.
    pub fn beat(&mut self, worker: &str, alive: bool) -> Result<Vec<String>, Error> {
        let mut command = self.script(include_str!("scripts/beat.lua"), None, &["workers"]);
        self.query(command.arg(worker).arg(self.lease_millis(alive)))
    }

    pub fn take(&mut self, partition: u32, worker: String) -> Result<Option<Lease>, Error> {
        let mut command = self.script(
            include_str!("scripts/take.lua"),
            Some(partition),
            &["lease", "progress"],
        );
        let taken: Option<(u64, String, u64, u64, u64, u64)> =
            self.query(command.arg(&worker).arg(self.lease_millis(true)))?;
        let Some((epoch, offset, outputs, commits, seconds, micros)) = taken else {
            return Ok(None);
        };
        let time = (seconds * 1_000_000 + micros) * 1000;
        Ok(Some(Lease {
            partition,
            worker,
            epoch,
            offset: EntryId::parse(offset.as_bytes())?,
            outputs,
            commits,
            time,
        }))
    }

    /// Says whether the checkpoint was taken. It is not if another worker has had the lease since.
    pub fn commit(&mut self, lease: &Lease, checkpoint: &Checkpoint) -> Result<bool, Error> {
        let Checkpoint {
            offset,
            changes,
            outputs,
            dead,
            keep_lease,
        } = checkpoint;
        let parts = ["lease", "progress", "stream", "state", "outbox", "dead"];
        let mut command = self.script(
            include_str!("scripts/commit.lua"),
            Some(lease.partition),
            &parts,
        );
        let (changed, ended): (Vec<_>, Vec<_>) =
            changes.iter().partition(|(_, record)| record.is_some());
        command
            .arg(&lease.worker)
            .arg(self.lease_millis(*keep_lease))
            .arg(lease.epoch);
        command.arg(&[lease.offset, *offset, offset.next()].map(|id| id.to_string()));
        command.arg(outputs.last_sequence()).arg(lease.commits);
        command.arg(&[changed.len(), ended.len(), outputs.len(), dead.len()]);
        changed
            .iter()
            .chain(&ended)
            .for_each(|&(id, record)| _ = command.arg(id).arg(record));
        outputs.iter().for_each(|(sequence, partition, message)| {
            _ = command
                .arg(format!("{sequence}-0"))
                .arg(partition)
                .arg(message)
        });
        dead.iter().for_each(|letter| {
            _ = command
                .arg(letter.id.to_string())
                .arg(&letter.reason)
                .arg(&letter.message[..])
        });
        self.query(&command)
    }

    /// Adds messages to their partitions. Doing so again changes nothing. Gives the number of those
    /// that were there already.
    pub fn append(
        &mut self,
        producer: &str,
        remember: Option<Duration>,
        messages: &Messages,
    ) -> Result<u64, Error> {
        self.append_by(APPEND, producer, remember, messages)
    }

    fn append_by(
        &mut self,
        script: &str,
        producer: &str,
        remember: Option<Duration>,
        messages: &Messages,
    ) -> Result<u64, Error> {
        let (mut commands, producer) = (BTreeMap::new(), format!("producer:{producer}"));
        for (sequence, partition, message) in messages.iter() {
            let command = commands.entry(partition).or_insert_with(|| {
                let mut command = self.script(script, Some(partition), &["stream", &producer]);
                command.arg(remember.unwrap_or_default().as_millis() as u64);
                command
            });
            command.arg(sequence).arg(message);
        }
        commands
            .values()
            .map(|command| self.query::<u64>(command))
            .sum()
    }

    /// Passes a partition's committed outputs on, and takes them out of its outbox.
    pub fn relay(&mut self, partition: u32, outputs: &Messages) -> Result<(), Error> {
        // The colon keeps this name apart from those that users can give.
        self.append_by(RELAY, &format!("partition:{partition}"), None, outputs)?;
        self.query(
            cmd("XTRIM")
                .arg(self.key(Some(partition), "outbox"))
                .arg("MINID")
                .arg(outputs.last_sequence() + 1),
        )
    }

    /// The first outputs that are still in a partition's outbox.
    pub fn outbox(&mut self, partition: u32) -> Result<Messages, Error> {
        type Entry = (String, (String, u32, String, Vec<u8>));
        let entries: Vec<Value> = self.query(
            cmd("XRANGE")
                .arg(self.key(Some(partition), "outbox"))
                .arg(&["-", "+", "COUNT"])
                .arg(PAGE),
        )?;
        let mut messages = Messages::default();
        for entry in entries {
            let (id, (_, target, _, message)): Entry =
                redis::from_redis_value(entry).map_err(|_| damaged("an output"))?;
            if messages.is_empty() {
                messages.before = EntryId::parse(id.as_bytes())?.0.saturating_sub(1);
            }
            messages.push_encoded(target, &message);
        }
        Ok(messages)
    }

    /// Up to `most` entries after `offset`. If there are none, it `waits` a moment for some.
    pub fn read(
        &mut self,
        partition: u32,
        offset: EntryId,
        most: usize,
        waits: bool,
    ) -> Result<Page, Error> {
        let block = BLOCK.min(self.server.options.lease / 5).as_millis() as u64;
        let mut command = cmd("XREAD");
        command
            .arg(("COUNT", most))
            .arg(waits.then_some(("BLOCK", block)))
            .arg("STREAMS")
            .arg(self.key(Some(partition), "stream"))
            .arg(offset.to_string());
        let (answer, mut page) = (self.query(&command)?, Page::default());
        // The two versions of the protocol wrap a stream's entries differently.
        let entries = match &answer {
            Value::Array(streams) => streams
                .first()
                .and_then(|stream| stream.as_sequence()?.get(1)),
            Value::Map(streams) => streams.first().map(|(_, entries)| entries),
            _ => None,
        };
        for entry in entries.and_then(Value::as_sequence).unwrap_or_default() {
            let Some([Value::BulkString(id), Value::Array(fields)]) = entry.as_sequence() else {
                return Err(damaged("an entry"));
            };
            let start = page.bytes.len();
            let is_message = match &fields[..] {
                [Value::BulkString(name), Value::BulkString(message)] if name == b"m" => {
                    page.bytes.extend_from_slice(message);
                    true
                }
                _ => {
                    let texts = fields.iter().map(|field| {
                        if let Value::BulkString(text) = field {
                            &text[..]
                        } else {
                            &[]
                        }
                    });
                    crate::topology::record::put(&texts.collect::<Vec<_>>(), &mut page.bytes)
                        .map_err(|_| damaged("an entry"))?;
                    false
                }
            };
            page.entries
                .push((EntryId::parse(id)?, start..page.bytes.len(), is_message));
        }
        Ok(page)
    }

    /// Some of a partition's ids and records, and the next cursor, or 0. An entity may come twice.
    pub fn scan(&mut self, partition: u32, cursor: u64) -> Result<(u64, Vec<Entity>), Error> {
        self.query(
            cmd("HSCAN")
                .arg(self.key(Some(partition), "state"))
                .arg(cursor)
                .arg("COUNT")
                .arg(PAGE),
        )
    }

    pub fn status(&mut self, partition: u32) -> Result<PartitionStatus, Error> {
        let command = self.script(
            include_str!("scripts/status.lua"),
            Some(partition),
            &["lease", "progress", "stream", "outbox"],
        );
        let (backlog, offset, worker) = self.query(&command)?;
        Ok(PartitionStatus {
            backlog,
            offset,
            worker,
        })
    }

    /// Whether there has been a moment with no message left. One pass could miss a message that moves
    /// from a partition ahead of it to one behind it. Two that agree cannot.
    pub fn is_consumed(&mut self) -> Result<bool, Error> {
        let (partitions, mut offsets) = (self.server.options.partitions, Vec::new());
        for partition in (0..partitions).chain(0..partitions) {
            let status = self.status(partition)?;
            if status.backlog > 0 {
                return Ok(false);
            }
            offsets.push(status.offset);
        }
        Ok(offsets[..partitions as usize] == offsets[partitions as usize..])
    }
}
