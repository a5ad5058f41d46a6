//! A readable table of what coroutines are doing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use crate::kernel::inspect::{TaskInfo, TaskState, WaitInfo};

/// Coroutines, or waits, that differ only in name or label get a line each up to this many.
const DISTINCT: usize = 8;

/// What every coroutine of an executor was doing at one moment.
///
/// `Display` gives a table in which like coroutines share a line; [`tasks`](Dump::tasks) gives each.
///
/// ```
/// let executor = rondel::Executor::new();
/// let door = rondel::Event::new();
/// door.label("door");
/// for _ in 0..1000 {
///     let door = door.clone();
///     executor.spawn_named("guard", async move { door.wait().await });
/// }
/// executor.tick();
///
/// let dump = executor.dump();
/// assert_eq!(dump.tasks()[0].waits[0].label.as_deref(), Some("door"));
/// assert_eq!(dump.to_string().lines().count(), 3);
/// ```
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Dump {
    tasks: Vec<TaskInfo>,
}

impl Dump {
    pub(super) fn new(tasks: Vec<TaskInfo>) -> Dump {
        Dump { tasks }
    }

    /// The live coroutines, oldest first.
    pub fn tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }

    /// If the last step spent its budget, the coroutine that was polled most towards its end.
    pub fn busiest(&self) -> Option<&TaskInfo> {
        self.tasks
            .iter()
            .filter(|task| task.busy_percent > 0)
            .min_by_key(|task| u8::MAX - task.busy_percent)
    }

    /// The coroutines that share each line, busiest first and then oldest first.
    fn lines(&self) -> Vec<Vec<&TaskInfo>> {
        let mut lines = Vec::new();
        let kind = |task: &&TaskInfo| {
            (
                task.spawned_at,
                task.state,
                task.waits.iter().map(kind_of).collect::<BTreeSet<_>>(),
            )
        };
        for alike in group(&self.tasks, kind) {
            let named = group(alike.iter().copied(), |task| {
                (
                    &task.name,
                    task.waits
                        .iter()
                        .map(|wait| &wait.label)
                        .collect::<BTreeSet<_>>(),
                )
            });
            if named.len() <= DISTINCT {
                lines.extend(named);
            } else {
                // One that spins must not hide among the many.
                let (busy, rest): (Vec<_>, Vec<_>) =
                    alike.into_iter().partition(|task| task.busy_percent >= 10);
                lines.extend(
                    busy.into_iter()
                        .map(|task| vec![task])
                        .chain([rest])
                        .filter(|line| !line.is_empty()),
                );
            }
        }
        lines.sort_by_key(|line| std::cmp::Reverse(busy_percent(line)));
        lines
    }
}

/// Groups items by key, in the order of each key's first item.
fn group<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

fn kind_of(wait: &WaitInfo) -> impl Ord + use<> {
    (wait.what, wait.made_at)
}

fn busy_percent(line: &[&TaskInfo]) -> usize {
    line.iter().map(|task| usize::from(task.busy_percent)).sum()
}

/// The first of some names, quoted so that none can break the table, and how many others there are.
fn names<'a>(mut names: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    let first = names.next()?;
    let others = names
        .filter(|name| *name != first)
        .collect::<BTreeSet<_>>()
        .len();
    match (first, others) {
        (None, 0) => None,
        (Some(first), 0) => Some(format!("{first:?}")),
        (first, _) => Some(format!(
            "{:?} and {others} other names",
            first.unwrap_or_default()
        )),
    }
}

fn describe_state(line: &[&TaskInfo]) -> String {
    let state = match line[0].state {
        TaskState::Running => "running",
        TaskState::Ready => "ready",
        TaskState::Waiting => "waiting",
        TaskState::Cancelled => "cancelled",
    };
    match busy_percent(line) {
        0 => state.to_owned(),
        percent => format!("{state}, took {percent}% of the last polls"),
    }
}

fn describe_waits(line: &[&TaskInfo]) -> Result<String, fmt::Error> {
    let mut text = String::new();
    for alike in group(line.iter().flat_map(|task| &task.waits), |wait| {
        kind_of(wait)
    }) {
        let labelled = group(alike.iter().copied(), |wait| &wait.label);
        for waits in if labelled.len() <= DISTINCT {
            labelled
        } else {
            vec![alike]
        } {
            write!(
                text,
                "{}{}",
                if text.is_empty() { "" } else { "; " },
                waits[0].what
            )?;
            if let Some(labels) = names(waits.iter().map(|wait| wait.label.as_deref())) {
                write!(text, " {labels}")?;
            }
            if let Some(place) = waits[0].made_at {
                write!(text, " (from {place})")?;
            }
            if let Some(due_in) = waits.iter().filter_map(|wait| wait.due_in).min() {
                write!(
                    text,
                    " ({}due in {due_in:?})",
                    if waits.len() > 1 { "first " } else { "" }
                )?;
            }
        }
    }
    if text.is_empty() && line[0].state == TaskState::Waiting {
        text.push_str("nothing: no waker was kept");
    }
    Ok(text)
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} live coroutine{}",
            self.tasks.len(),
            if self.tasks.len() == 1 { "" } else { "s" }
        )?;
        if self.tasks.is_empty() {
            return Ok(());
        }
        let mut rows = vec![["count", "name", "spawned at", "state", "waits on"].map(String::from)];
        for line in self.lines() {
            let name = names(line.iter().map(|task| task.name.as_deref()))
                .unwrap_or_else(|| "-".to_owned());
            rows.push([
                line.len().to_string(),
                name,
                line[0].spawned_at.to_string(),
                describe_state(&line),
                describe_waits(&line)?,
            ]);
        }
        let [a, b, c, d] = [0, 1, 2, 3].map(|column| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .max()
                .unwrap_or(0)
                .min(80)
        });
        for [count, name, site, state, waits] in &rows {
            write!(
                f,
                "\n{}",
                format!("{count:>a$}  {name:b$}  {site:c$}  {state:d$}  {waits}").trim_end()
            )?;
        }
        Ok(())
    }
}

/// Nothing could wake any coroutine, so `block_on` would never have returned.
///
/// Both `Display` and `Debug` give the table of what each coroutine waits on.
///
/// ```
/// let (_tx, rx) = rondel::channel::unbounded::<u8>();
/// rx.label("orders");
/// let deadlock = rondel::Executor::new().try_block_on(rx.recv()).unwrap_err();
/// assert!(deadlock.to_string().contains(r#"a value from an empty channel "orders""#));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Deadlock(Dump);

impl Deadlock {
    pub(super) fn new(dump: Dump) -> Deadlock {
        Deadlock(dump)
    }

    /// The coroutines, as they were before the future given to `block_on` was dropped.
    pub fn dump(&self) -> &Dump {
        &self.0
    }
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "deadlock: nothing can wake the {}", self.0)
    }
}

impl fmt::Debug for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Deadlock {}
