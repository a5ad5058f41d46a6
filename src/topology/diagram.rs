//! Drawing subscriptions.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::fmt::{Debug, Write};

use super::key::BusKey;
use super::node::{Plan, Target};

pub(super) fn mermaid<'a, K: ?Sized + BusKey + Debug>(
    plans: impl Iterator<Item = &'a Plan<K>>,
) -> String {
    let mut keys = HashMap::new();
    let mut key_node = |key: &'a K::Owned| {
        let (key, next): (&K, _) = (key.borrow(), keys.len());
        format!(
            "k{}([\"{}\"])",
            keys.entry(key).or_insert(next),
            escape(&format!("{key:?}"))
        )
    };
    let mut text = String::from("flowchart LR\n");
    for (n, plan) in plans.enumerate() {
        let from = plan
            .key
            .as_ref()
            .map_or_else(|| format!("m{n}{{{{\"matching keys\"}}}}"), &mut key_node);
        let kinds: Vec<_> = plan
            .operators
            .iter()
            .map(|operator| operator.kind)
            .collect();
        let kinds = (!kinds.is_empty()).then(|| kinds.join(", "));
        let lines: Vec<_> = plan
            .origin
            .name
            .as_deref()
            .map(escape)
            .into_iter()
            .chain(kinds)
            .collect();
        let chain = if lines.is_empty() {
            String::new()
        } else {
            format!(" --> c{n}[\"{}\"]", lines.join("<br>"))
        };
        let to = match &plan.target {
            Target::Key(key) => key_node(key),
            Target::Handler(kind) => format!("e{n}[/\"{kind}\"/]"),
            Target::ComputedKey => format!("e{n}{{{{\"computed key\"}}}}"),
            Target::OtherBus(_) => format!("e{n}[[\"another bus\"]]"),
        };
        _ = writeln!(text, "    {from}{chain} --> {to}");
    }
    text
}

/// Writes as an entity code every character that Mermaid, Markdown or HTML might act on.
fn escape(text: &str) -> String {
    // Mermaid refuses an empty label.
    let mut escaped = String::from(if text.is_empty() { " " } else { "" });
    for letter in text.chars() {
        // It takes `direction TB` for a statement even between quotes.
        if letter.is_alphanumeric() || " ,.".contains(letter) && !escaped.ends_with("direction") {
            escaped.push(letter);
        } else {
            _ = write!(escaped, "#{};", u32::from(letter));
        }
    }
    escaped
}
