//! A thousand resolvers each load a user, and then that user's team, from SQLite.
//!
//! Each is written as if it were alone. With a `Loader` in between, they take two queries in all.
//!
//! `cargo run --release --example batch_queries [USERS]`

use std::cell::Cell;
use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Instant;

use rondel::batch::Loader;
use rondel::promise::{self, Error};
use rusqlite::{Connection, Row, params_from_iter};

const TEAMS: i64 = 40;
/// The most parameters that SQLite binds in one statement.
const MAX_PARAMETERS: usize = 32_766;

/// A failed query reaches every caller of its batch, so they share the error.
type Failure = Rc<rusqlite::Error>;

#[derive(Clone)]
struct User {
    name: String,
    team: i64,
}

struct Database {
    connection: Connection,
    queries: Cell<usize>,
}

impl Database {
    fn create(path: &Path, users: u32) -> rusqlite::Result<Rc<Database>> {
        let mut connection = Connection::open(path)?;
        let rows = connection.transaction()?;
        rows.execute_batch(
            "CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
             CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL, team INTEGER NOT NULL)",
        )?;
        for id in 0..TEAMS {
            rows.execute(
                "INSERT INTO teams VALUES (?, ?)",
                (id, format!("team {id}")),
            )?;
        }
        for id in 0..i64::from(users) {
            rows.execute(
                "INSERT INTO users VALUES (?, ?, ?)",
                (id, format!("user {id}"), id % TEAMS),
            )?;
        }
        rows.commit()?;
        let queries = Cell::new(0);
        Ok(Rc::new(Database {
            connection,
            queries,
        }))
    }

    /// One query for all of `ids`. The first column of `table` is its id.
    fn select<T>(
        &self,
        table: &'static str,
        ids: &[i64],
        read: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<HashMap<i64, T>> {
        self.queries.update(|count| count + 1);
        let marks = vec!["?"; ids.len()].join(",");
        let sql = format!("SELECT * FROM {table} WHERE id IN ({marks})");
        let mut statement = self.connection.prepare(&sql)?;
        let rows =
            statement.query_map(params_from_iter(ids), |row| Ok((row.get(0)?, read(row)?)))?;
        rows.collect()
    }

    fn users(&self, ids: &[i64]) -> Result<HashMap<i64, User>, Error<Failure>> {
        let read = |row: &Row| {
            Ok(User {
                name: row.get(1)?,
                team: row.get(2)?,
            })
        };
        Ok(self.select("users", ids, read).map_err(Rc::new)?)
    }

    fn teams(&self, ids: &[i64]) -> Result<HashMap<i64, String>, Error<Failure>> {
        Ok(self
            .select("teams", ids, |row| row.get(1))
            .map_err(Rc::new)?)
    }
}

type Lines = Result<Vec<Option<String>>, Error<Failure>>;

/// Runs a resolver for each id, with these ways to find one user and one team.
async fn resolve_all(
    count: u32,
    user: impl AsyncFn(i64) -> Result<Option<User>, Error<Failure>> + Clone + 'static,
    team: impl AsyncFn(i64) -> Result<Option<String>, Error<Failure>> + Clone + 'static,
) -> Lines {
    let resolvers = (0..i64::from(count)).map(|id| {
        let (user, team) = (user.clone(), team.clone());
        promise::from_future(async move {
            let Some(user) = user(id).await? else {
                return Ok(None);
            };
            let team = team(user.team).await?;
            Ok(team.map(|team| format!("{} is in {team}", user.name)))
        })
    });
    promise::all(resolvers).await
}

async fn one_by_one(database: &Rc<Database>, count: u32) -> Lines {
    let (users, teams) = (database.clone(), database.clone());
    let user = async move |id| Ok(users.users(&[id])?.remove(&id));
    let team = async move |id| Ok(teams.teams(&[id])?.remove(&id));
    resolve_all(count, user, team).await
}

async fn batched(database: &Rc<Database>, count: u32) -> Lines {
    let (users, teams) = (database.clone(), database.clone());
    let users = Loader::new(async move |ids| users.users(&ids)).max_batch(MAX_PARAMETERS);
    let teams = Loader::new(async move |ids| teams.teams(&ids)).max_batch(MAX_PARAMETERS);
    resolve_all(count, move |id| users.load(id), move |id| teams.load(id)).await
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let count = std::env::args()
        .nth(1)
        .map_or(Ok(1000), |text| text.parse());
    let count = count.map_err(|error| format!("USERS must be a whole number: {error}"))?;
    let folder = tempfile::tempdir()?;
    let database = Database::create(&folder.path().join("teams.db"), count)?;

    let report = |way: &str, start: Instant| {
        let (queries, time) = (database.queries.take(), start.elapsed());
        println!("{way}: {count} users and their teams in {queries} queries, {time:.2?}");
    };
    let start = Instant::now();
    let expected = rondel::block_on(one_by_one(&database, count))?;
    report("without batching", start);
    let start = Instant::now();
    let lines = rondel::block_on(batched(&database, count))?;
    report("   with batching", start);

    if lines != expected {
        return Err("the two ways disagree".into());
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn database(users: u32) -> Rc<Database> {
        Database::create(Path::new(":memory:"), users).unwrap()
    }

    #[test]
    fn a_thousand_users_take_two_queries_and_not_two_thousand() {
        let database = database(1000);
        let lines = rondel::block_on(batched(&database, 1000)).unwrap();
        assert_eq!(database.queries.take(), 2);
        assert_eq!(lines[999].as_deref(), Some("user 999 is in team 39"));
        assert_eq!(rondel::block_on(one_by_one(&database, 1000)), Ok(lines));
        assert_eq!(database.queries.take(), 2000);
    }

    #[test]
    fn a_missing_user_is_none_and_a_failed_query_is_an_error() {
        let database = database(1);
        let lines = rondel::block_on(batched(&database, 2));
        assert_eq!(lines, Ok(vec![Some("user 0 is in team 0".into()), None]));
        database
            .connection
            .execute_batch("DROP TABLE teams")
            .unwrap();
        let error = rondel::block_on(batched(&database, 2)).unwrap_err();
        assert!(error.to_string().contains("no such table"), "{error}");
    }

    #[test]
    fn more_users_than_one_statement_can_bind_are_split() {
        let database = database(33_000);
        let lines = rondel::block_on(batched(&database, 33_000)).unwrap();
        assert!(lines.iter().all(Option::is_some));
        assert_eq!(database.queries.take(), 3);
    }
}
