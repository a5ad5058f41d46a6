//! A stage's counters and its diagram.

use std::fmt::{self, Write};

use super::demand::{Graph, LinkCore};
use super::life::Kind;
use super::overflow::Overflow;

/// The counters of one link. `pushed` is always the sum of the other three.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct LinkCounters {
    /// The names of the stage, the handler and the outlet, as `"stage: handler -> outlet"`.
    pub name: String,
    /// Items that the handler has pushed.
    pub pushed: u64,
    /// Items that have gone into the outlet's channel.
    pub sent: u64,
    /// Items given up by the link's strategy, or because the outlet closed or the stage failed.
    pub dropped: u64,
    /// Items that wait in the link's buffer.
    pub queued: u64,
}

impl LinkCounters {
    pub(super) fn of(link: &LinkCore) -> LinkCounters {
        let (pushed, dropped) = (link.pushed.get(), link.dropped.get());
        let queued = link.queued.get() as u64;
        LinkCounters {
            name: link.name(),
            pushed,
            sent: pushed - dropped - queued,
            dropped,
            queued,
        }
    }
}

impl fmt::Display for LinkCounters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {} pushed, {} sent, {} dropped, {} queued",
            self.name, self.pushed, self.sent, self.dropped, self.queued
        )
    }
}

/// A quoted Mermaid label in which nothing is markup.
struct Label<'a>(&'a str);

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Mermaid refuses an empty label.
        f.write_str(if self.0.is_empty() { "\" " } else { "\"" })?;
        for (index, letter) in self.0.char_indices() {
            // Mermaid takes `direction TB` for a statement even between quotes.
            let follows_keyword = self.0[..index].ends_with("direction");
            if letter.is_alphanumeric() || " -.,/".contains(letter) && !follows_keyword {
                f.write_char(letter)?;
            } else {
                write!(f, "#{};", u32::from(letter))?;
            }
        }
        f.write_char('"')
    }
}

/// A stage as a Mermaid flowchart.
pub(super) struct Diagram<'a>(pub &'a Graph);

impl fmt::Display for Diagram<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graph = self.0;
        writeln!(f, "flowchart LR")?;
        writeln!(f, "  subgraph stage [{}]", Label(&graph.life.name))?;
        for handler in graph.handlers.all() {
            let (open, close) = match handler.kind {
                Kind::Input => ("[", "]"),
                Kind::Callback => ("{{", "}}"),
                Kind::OneShot | Kind::Periodic => ("((", "))"),
            };
            let (id, name) = (handler.id, Label(&handler.name));
            writeln!(f, "    n{id}{open}{name}{close}")?;
        }
        for outlet in graph.outlets.all() {
            writeln!(f, "    n{}([{}])", outlet.id, Label(&outlet.name))?;
        }
        for link in graph.links.all() {
            if link.was_removed.get() {
                continue;
            }
            let (from, to) = (link.handler.id, link.outlet.id);
            match link.buffer {
                None => writeln!(f, "    n{from} --> n{to}")?,
                Some((size, overflow)) => {
                    let blocks = overflow == Overflow::Backpressure;
                    let arrow = if blocks { "-->" } else { "-.->" };
                    writeln!(f, "    n{from} {arrow}|\"{overflow:?} {size}\"| n{to}")?;
                }
            }
        }
        writeln!(f, "  end")
    }
}
