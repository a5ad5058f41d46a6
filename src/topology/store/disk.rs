//! The file: its tables, and the blocking calls on them.

use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use redb::{
    Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition, TableHandle,
    WriteTransaction,
};

use crate::topology::durable::{
    Changes, Entity, Error, ErrorKind, FORMAT, Schema, check_format, check_schema,
};
use crate::topology::record::Times;
use crate::topology::shared::{NEVER, Time};

/// `format`, `offset` and `time`.
const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const OPERATORS: TableDefinition<&str, &str> = TableDefinition::new("operators");
/// Records by id.
const ENTITIES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("entities");
/// The id of each entity that has a deadline, by that deadline.
const DEADLINES: TableDefinition<(u64, &[u8]), ()> = TableDefinition::new("deadlines");

/// An id, and its record if it has one.
pub type Loaded = (Vec<u8>, Option<Vec<u8>>);

#[derive(Clone, Copy, Default)]
pub struct Checkpoint {
    pub offset: u64,
    pub time: Time,
}

pub enum Fault {
    Database(redb::Error),
    Other(Error),
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Fault {
        Fault::Database(error.into())
    }
}

impl Fault {
    pub fn explain(self, path: &Path) -> Error {
        use redb::Error as Redb;
        let error = match self {
            Fault::Database(error) => error,
            Fault::Other(error) => return error,
        };
        let is_misread = |error: &io::Error| {
            matches!(
                error.kind(),
                io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof
            )
        };
        let (kind, what) = match &error {
            Redb::DatabaseAlreadyOpen | Redb::LockProtocolMismatch => {
                (ErrorKind::Locked, "is locked, as it is open elsewhere")
            }
            Redb::Io(error) if is_misread(error) => {
                (ErrorKind::Damaged, "is damaged, or is not a store")
            }
            Redb::Corrupted(_) | Redb::TableDoesNotExist(_) => (ErrorKind::Damaged, "is damaged"),
            Redb::UpgradeRequired(_) | Redb::TableTypeMismatch(_) => {
                (ErrorKind::Format, "has another format")
            }
            _ => (ErrorKind::Io, "cannot be read or written"),
        };
        Error::new(kind, format!("{} {what}: {error}", describe(path)))
    }
}

pub fn describe(path: &Path) -> String {
    format!("the store {}", path.display())
}

pub struct Disk(Database);

impl Disk {
    /// Opens or makes the file. Also gives its last checkpoint, and its number of entities.
    pub fn open(
        path: &Path,
        schema: &Schema,
        cache_bytes: usize,
    ) -> Result<(Disk, Checkpoint, u64), Fault> {
        if !path.try_exists()? {
            create(path)?;
        }
        let disk = Disk(
            Database::builder()
                .set_cache_size(cache_bytes)
                .set_check_integrity_on_open(true)
                .create(path)?,
        );
        let place = describe(path);
        let writing = disk.begin()?;
        let tables: Vec<_> = writing
            .list_tables()?
            .map(|table| table.name().to_owned())
            .collect();
        let last = {
            let mut meta = writing.open_table(META)?;
            if tables.is_empty() {
                meta.insert("format", FORMAT)?;
            }
            let read = |name| {
                meta.get(name)
                    .map(|found| found.map(|number| number.value()))
            };
            let foreign = || {
                Fault::Other(Error::new(
                    ErrorKind::Format,
                    format!("{place} is another program's database"),
                ))
            };
            check_format(read("format")?.ok_or_else(foreign)?, &place).map_err(Fault::Other)?;
            Checkpoint {
                offset: read("offset")?.unwrap_or(0),
                time: read("time")?.unwrap_or(0),
            }
        };
        let is_new = {
            let mut operators = writing.open_table(OPERATORS)?;
            let row =
                |(chain, list): (redb::AccessGuard<'_, &str>, redb::AccessGuard<'_, &str>)| {
                    (chain.value().into(), list.value().into())
                };
            let stored: Schema = operators
                .iter()?
                .map(|found| found.map(row))
                .collect::<Result<_, _>>()?;
            check_schema(&stored, schema, &place).map_err(Fault::Other)?;
            for (chain, list) in schema {
                operators.insert(&**chain, &**list)?;
            }
            tables.is_empty() || stored != *schema
        };
        writing.open_table(DEADLINES)?;
        let entities = writing.open_table(ENTITIES)?.len()?;
        if is_new {
            writing.commit()?
        } else {
            writing.abort()?
        }
        Ok((disk, last, entities))
    }

    fn begin(&self) -> Result<WriteTransaction, Fault> {
        let mut writing = self.0.begin_write()?;
        // With one phase, damage to the last commit would pass for a crash before it, and be undone.
        writing.set_two_phase_commit(true);
        Ok(writing)
    }

    /// One durable transaction. Gives the number of entities after it.
    pub fn commit(&self, changes: &Changes, checkpoint: Checkpoint) -> Result<u64, Fault> {
        let writing = self.begin()?;
        let count = {
            let (mut entities, mut deadlines) = (
                writing.open_table(ENTITIES)?,
                writing.open_table(DEADLINES)?,
            );
            // In the order of the ids, each page is visited once.
            let mut changes: Vec<_> = changes.iter().map(|it| (head(it.0), it)).collect();
            changes.sort_unstable_by_key(|&(head, (id, _))| (head, id));
            for (_, (id, record)) in changes {
                let old = match record {
                    Some(record) => entities.insert(id, record)?,
                    None => entities.remove(id)?,
                };
                let (old, new) = (
                    deadline(old.as_ref().map(|old| old.value()))?,
                    deadline(record)?,
                );
                if old != new && old != NEVER {
                    deadlines.remove((old, id))?;
                }
                if old != new && new != NEVER {
                    deadlines.insert((new, id), ())?;
                }
            }
            let mut meta = writing.open_table(META)?;
            meta.insert("offset", checkpoint.offset)?;
            meta.insert("time", checkpoint.time)?;
            entities.len()?
        };
        writing.commit()?;
        Ok(count)
    }

    pub fn load(&self, ids: Vec<Vec<u8>>) -> Result<Vec<Loaded>, Fault> {
        let reading = self.0.begin_read()?;
        let entities = reading.open_table(ENTITIES)?;
        let load = |id: Vec<u8>| {
            entities
                .get(&id[..])
                .map(|record| record.map(|record| record.value().to_vec()))
                .map(|record| (id, record))
        };
        Ok(ids.into_iter().map(load).collect::<Result<_, _>>()?)
    }

    /// Up to `most` entities with a deadline before `time`, earliest first.
    pub fn load_due(&self, time: Time, most: usize) -> Result<Vec<Loaded>, Fault> {
        let reading = self.0.begin_read()?;
        let deadlines = reading.open_table(DEADLINES)?;
        let due = deadlines
            .range(..(time, &[][..]))?
            .take(most)
            .map(|found| found.map(|(key, _)| key.value().1.to_vec()));
        self.load(due.collect::<Result<_, _>>()?)
    }

    /// The next few entities whose ids begin with `prefix` and come after `after`.
    pub fn scan(&self, prefix: &[u8], after: Bound<&[u8]>) -> Result<Vec<Entity>, Fault> {
        let reading = self.0.begin_read()?;
        let (entities, mut page, mut bytes) = (reading.open_table(ENTITIES)?, Vec::new(), 0);
        for found in entities.range((after, Bound::Unbounded))?.take(4096) {
            let (id, record) = found?;
            if !id.value().starts_with(prefix) || bytes > 4 << 20 {
                break;
            }
            bytes += record.value().len();
            page.push((id.value().to_vec(), record.value().to_vec()));
        }
        Ok(page)
    }

    pub fn close(self) -> Result<(), Fault> {
        Ok(self.0.close()?)
    }
}

/// An id's first bytes, which settle most comparisons without a visit to the id itself.
fn head(id: &[u8]) -> u128 {
    let (mut head, len) = ([0; 16], id.len().min(16));
    head[..len].copy_from_slice(&id[..len]);
    u128::from_be_bytes(head)
}

fn deadline(record: Option<&[u8]>) -> Result<Time, Fault> {
    let times = record
        .map(|mut record| Times::take(&mut record))
        .transpose()
        .map_err(redb::Error::Corrupted)?;
    Ok(times.map_or(NEVER, |times| times.deadline))
}

/// Makes an empty database under another name first, so that a crash never leaves half a one.
fn create(path: &Path) -> Result<(), Fault> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(
        ".new-{}-{}",
        std::process::id(),
        DRAFTS.fetch_add(1, Ordering::Relaxed)
    ));
    let draft = PathBuf::from(draft);
    let make = || -> Result<(), Fault> {
        fs::File::create(&draft)?;
        Database::create(&draft)?.close()?;
        // Unlike a rename, a link never replaces a store that somebody else has just made.
        match fs::hard_link(&draft, path) {
            // Some file systems have no links.
            Err(_) if path.symlink_metadata().is_err() => Ok(fs::rename(&draft, path)?),
            _ => Ok(()),
        }
    };
    let made = make();
    _ = fs::remove_file(&draft);
    made?;
    #[cfg(unix)]
    fs::File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()?;
    Ok(())
}
