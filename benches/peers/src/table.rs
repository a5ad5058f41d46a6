//! The report, in Markdown.

use crate::outcome::{Figure, Outcome};
use crate::workload::{Floor, Role, Unit};

pub(crate) fn print(title: &str, runs: usize, outcomes: &[Outcome]) {
    println!("## {title}\n\nCost per operation, median of {runs}.\n");
    print_contenders(outcomes);
    if outcomes.iter().any(|o| o.rondel().next().is_some()) {
        print_ratios(outcomes);
        print_mean("the fastest peer", outcomes, Outcome::fastest_peer);
        print_mean("tokio", outcomes, Outcome::tokio);
    }
}

fn print_contenders(outcomes: &[Outcome]) {
    println!("| Workload | Contender | Median | Range |\n|---|---|--:|--:|");
    for outcome in outcomes {
        let mut figures: Vec<_> = outcome.figures.iter().collect();
        figures.sort_by(|a, b| a.median.total_cmp(&b.median));
        let mut title = &*outcome.title;
        for figure in figures {
            let name = match figure.role {
                Role::Rondel => format!("**{}**", figure.name),
                Role::Peer => figure.name.clone(),
                Role::Reference => format!("{} (for reference)", figure.name),
            };
            let [median, least, most] =
                [figure.median, figure.least, figure.most].map(|cost| outcome.show(cost));
            match outcome.runs {
                1 => println!("| {title} | {name} | {median} | one run |"),
                _ => println!("| {title} | {name} | {median} | {least} to {most} |"),
            }
            title = "";
        }
    }
    println!();
}

fn print_ratios(outcomes: &[Outcome]) {
    let has_tokio = outcomes.iter().any(|o| o.tokio().is_some());
    let [tokio_head, tokio_rule] = match has_tokio {
        true => [" tokio | Ratio |", "--:|--:|"],
        false => ["", ""],
    };
    println!("| Workload | rondel | Fastest peer | Ratio |{tokio_head} Floor |");
    println!("|---|--:|---|--:|{tokio_rule}---|");
    for outcome in outcomes {
        for row in outcome.rondel() {
            let mut cells = vec![row_title(outcome, row), outcome.show(row.median)];
            cells.extend(outcome.fastest_peer().map_or_else(<_>::default, |peer| {
                let cost = format!("{}, {}", outcome.show(peer.median), peer.name);
                [cost, ratio(peer, row)]
            }));
            if has_tokio {
                cells.extend(outcome.tokio().map_or_else(<_>::default, |tokio| {
                    [outcome.show(tokio.median), ratio(tokio, row)]
                }));
            }
            let verdicts = outcome.floors.iter().map(|&f| verdict(outcome, row, f));
            cells.push(verdicts.collect::<Vec<_>>().join("; "));
            println!("| {} |", cells.join(" | "));
        }
    }
    println!();
}

fn row_title(outcome: &Outcome, row: &Figure) -> String {
    match row.name.strip_prefix("rondel ") {
        Some(variant) => format!("{} ({variant})", outcome.title),
        None => outcome.title.clone(),
    }
}

fn ratio(rival: &Figure, row: &Figure) -> String {
    format!("{:.2}x", rival.median / row.median)
}

fn verdict(outcome: &Outcome, row: &Figure, floor: Floor) -> String {
    let demand = match (floor, outcome.rival(floor)) {
        (Floor::Fastest(least), _) => format!("{least}x"),
        (Floor::Against(text, least), None) => format!("{least}x {text}"),
        (Floor::Against(text, least), Some(rival)) => {
            let (cost, ratio) = (outcome.show(rival.median), ratio(rival, row));
            format!("{least}x {text} ({cost}, {ratio})")
        }
        (Floor::AtMost(most), _) => format!("at most {}", outcome.show(most)),
    };
    match outcome.meets(row, floor) {
        Some(true) => format!("{demand}: met"),
        Some(false) => format!("{demand}: **missed**"),
        None => format!("{demand}: not compared"),
    }
}

/// Each timed workload counts once, with the slowest of rondel's rows.
fn print_mean(against: &str, outcomes: &[Outcome], rival: fn(&Outcome) -> Option<&Figure>) {
    let logs: Vec<f64> = (outcomes.iter())
        .filter(|outcome| outcome.unit == Unit::Nanoseconds)
        .filter_map(|outcome| {
            let slowest = outcome.rondel().map(|row| row.median).reduce(f64::max)?;
            Some((rival(outcome)?.median / slowest).ln())
        })
        .collect();
    let count = logs.len();
    if count > 1 {
        let mean = (logs.iter().sum::<f64>() / count as f64).exp();
        println!("- Geometric mean of {count} timed workloads against {against}: {mean:.2}x");
    }
}
