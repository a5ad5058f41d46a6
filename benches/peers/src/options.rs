//! The command line.

use std::{error::Error, num::NonZeroUsize, path::PathBuf};

use crate::workload::Workload;

pub(crate) const USAGE: &str = "\
Arguments: [WORKLOAD]... [OPTION]...

  WORKLOAD        run this workload, or else all whose names contain this text
  --runtime TEXT  run only contenders whose names contain TEXT; may be repeated
  --runs N        take the median of N runs of every workload
  --once          run each contender once, for callgrind or perf
  --svg PATH      also write a bar chart
  --check         fail unless every floor is met
  --help          print this";

pub(crate) struct Options {
    workloads: Vec<String>,
    runtimes: Vec<String>,
    pub runs: Option<usize>,
    pub svg: Option<PathBuf>,
    pub check: bool,
    pub help: bool,
}

impl Options {
    pub fn from_command_line() -> Result<Self, Box<dyn Error>> {
        let mut args = pico_args::Arguments::from_env();
        let once = args.contains("--once").then_some(1);
        let runs = args.opt_value_from_str("--runs")?;
        Ok(Self {
            runs: runs.map(NonZeroUsize::get).or(once),
            runtimes: args.values_from_str("--runtime")?,
            svg: args.opt_value_from_str("--svg")?,
            check: args.contains("--check"),
            help: args.contains(["-h", "--help"]),
            workloads: (args.finish().iter())
                .map(|name| name.to_string_lossy().into_owned())
                .collect(),
        })
    }

    /// Keeps what the filters ask for. A filter that matches nothing is an error.
    pub fn pick(&self, mut workloads: Vec<Workload>) -> Result<Vec<Workload>, String> {
        let names: Vec<_> = workloads.iter().map(|w| w.name.clone()).collect();
        let picks = |filter: &String, name: &String| {
            name == filter || (!names.contains(filter) && name.contains(filter))
        };
        for filter in &self.workloads {
            if !names.iter().any(|name| picks(filter, name)) {
                return Err(format!("`{filter}` is no workload or option; see --help"));
            }
        }
        if !self.workloads.is_empty() {
            workloads.retain(|w| self.workloads.iter().any(|filter| picks(filter, &w.name)));
        }

        for filter in &self.runtimes {
            let mut contenders = workloads.iter().flat_map(|w| &w.contenders);
            if !contenders.any(|c| c.name.contains(filter)) {
                return Err(format!("no contender matches `{filter}`; see --help"));
            }
        }
        if !self.runtimes.is_empty() {
            for Workload { contenders, .. } in &mut workloads {
                contenders.retain(|c| self.runtimes.iter().any(|filter| c.name.contains(filter)));
            }
        }
        workloads.retain(|w| !w.contenders.is_empty());
        Ok(workloads)
    }
}
