//! Measures rondel beside its peers, and reports the ratios.
//!
//! A suite is a list of [`Workload`]s. The contenders of a workload take turns, seven times over,
//! so that a slow spell of the machine falls on all of them, and the median of each is reported.
//! Every run returns a result, which must be the one that the workload expects.
//!
//! ```no_run
//! use rondel_peers::{Floor, Sample, Workload};
//!
//! fn main() -> std::process::ExitCode {
//!     let sum = Workload::new("sum", "Add 1,000 numbers", 1_000, 499_500)
//!         .floor(Floor::Fastest(2.0))
//!         .rondel("", || Sample::time(|| (0..1_000).sum()))
//!         .peer("fold", || Sample::time(|| (0..1_000).fold(0, |sum, n| sum + n)));
//!     rondel_peers::run("Sums", vec![sum])
//! }
//! ```

mod chart;
pub mod heap;
mod options;
mod outcome;
mod table;
mod workload;

use std::{error::Error, fs, process::ExitCode};

use options::{Options, USAGE};
use outcome::Outcome;
use workload::USUAL_RUNS;
pub use workload::{Floor, Sample, Workload};

/// Runs the workloads that the command line picks, and prints the report as Markdown.
///
/// Fails on a bad command line, on a wrong result and, with `--check`, on a missed floor.
pub fn run(title: &str, workloads: Vec<Workload>) -> ExitCode {
    match try_run(title, workloads) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn try_run(title: &str, workloads: Vec<Workload>) -> Result<(), Box<dyn Error>> {
    let options = Options::from_command_line()?;
    if options.help {
        println!("{title}\n\n{USAGE}\n\nWorkloads and their contenders:");
        for workload in &workloads {
            let names: Vec<_> = workload.contenders.iter().map(|c| &*c.name).collect();
            println!("  {}: {}", workload.name, names.join(", "));
        }
        return Ok(());
    }

    let outcomes = options
        .pick(workloads)?
        .into_iter()
        .map(|workload| Outcome::measure(workload, options.runs))
        .collect::<Result<Vec<_>, _>>()?;
    table::print(title, options.runs.unwrap_or(USUAL_RUNS), &outcomes);

    if let Some(path) = &options.svg {
        fs::write(path, chart::draw(title, &outcomes))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    if options.check && !outcomes.iter().all(Outcome::meets_floors) {
        return Err("a floor is missed, or the filters leave out what it is set against".into());
    }
    Ok(())
}
