//! Running a workload, and judging its figures.

use crate::workload::{Floor, Role, Unit, Workload};

/// One contender's cost per operation.
pub(crate) struct Figure {
    pub name: String,
    pub role: Role,
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

pub(crate) struct Outcome {
    pub title: String,
    pub unit: Unit,
    pub runs: usize,
    pub floors: Vec<Floor>,
    pub figures: Vec<Figure>,
}

impl Outcome {
    pub fn measure(mut workload: Workload, runs: Option<usize>) -> Result<Self, String> {
        let runs = runs.unwrap_or(workload.runs);
        let mut costs = vec![Vec::new(); workload.contenders.len()];
        for _ in 0..runs {
            for (contender, costs) in workload.contenders.iter_mut().zip(&mut costs) {
                let sample = (contender.run)();
                if sample.result != workload.expected {
                    return Err(format!(
                        "{} on {} gave {}, not {}",
                        workload.name, contender.name, sample.result, workload.expected
                    ));
                }
                costs.push(sample.cost / workload.operations as f64);
            }
        }
        let figures = workload.contenders.into_iter().zip(costs);
        let figures = figures.map(|(contender, mut costs)| {
            costs.sort_by(f64::total_cmp);
            Figure {
                name: contender.name,
                role: contender.role,
                median: costs[runs / 2],
                least: costs[0],
                most: costs[runs - 1],
            }
        });
        Ok(Self {
            title: workload.title,
            unit: workload.unit,
            runs,
            floors: workload.floors,
            figures: figures.collect(),
        })
    }

    pub fn rondel(&self) -> impl Iterator<Item = &Figure> {
        self.figures.iter().filter(|f| f.role == Role::Rondel)
    }

    pub fn fastest_peer(&self) -> Option<&Figure> {
        self.fastest(|f| f.role == Role::Peer)
    }

    pub fn tokio(&self) -> Option<&Figure> {
        self.fastest(|f| f.name == "tokio")
    }

    /// The contender that `floor` is set against, if it has one and that one ran.
    pub fn rival(&self, floor: Floor) -> Option<&Figure> {
        match floor {
            Floor::Fastest(_) => self.fastest_peer(),
            Floor::Against(text, _) => {
                self.fastest(|f| f.role != Role::Rondel && f.name.contains(text))
            }
            Floor::AtMost(_) => None,
        }
    }

    /// Whether `row` meets `floor`; unknown if its rival did not run.
    pub fn meets(&self, row: &Figure, floor: Floor) -> Option<bool> {
        let limit = match floor {
            Floor::Fastest(ratio) | Floor::Against(_, ratio) => self.rival(floor)?.median / ratio,
            Floor::AtMost(limit) => limit,
        };
        Some(row.median <= limit)
    }

    pub fn meets_floors(&self) -> bool {
        let met = |row, floor| self.meets(row, floor) == Some(true);
        self.rondel()
            .all(|row| self.floors.iter().all(|&floor| met(row, floor)))
    }

    /// A cost in this workload's unit, to about three figures.
    pub fn show(&self, cost: f64) -> String {
        let (value, unit) = match self.unit {
            Unit::Bytes => (cost, "B"),
            Unit::Nanoseconds if cost >= 1e6 => (cost / 1e6, "ms"),
            Unit::Nanoseconds if cost >= 1e3 => (cost / 1e3, "µs"),
            Unit::Nanoseconds => (cost, "ns"),
        };
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        format!("{value:.decimals$} {unit}")
    }

    fn fastest(&self, among: impl Fn(&Figure) -> bool) -> Option<&Figure> {
        let figures = self.figures.iter().filter(|f| among(f));
        figures.min_by(|a, b| a.median.total_cmp(&b.median))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sample;

    fn costing(costs: [f64; 3]) -> impl FnMut() -> Sample {
        let mut costs = costs.into_iter();
        move || Sample {
            cost: costs.next().unwrap(),
            result: 1,
        }
    }

    fn meets(floor: Floor) -> bool {
        let workload = Workload::new("job", "Job", 10, 1)
            .floor(floor)
            .rondel("", costing([900.0, 100.0, 10.0]))
            .peer("slow", costing([500.0; 3]))
            .peer("fast", costing([200.0; 3]))
            .reference("narrow", costing([150.0; 3]));
        Outcome::measure(workload, Some(3)).unwrap().meets_floors()
    }

    #[test]
    fn floors_are_judged_on_medians() {
        assert!(meets(Floor::Fastest(2.0)) && !meets(Floor::Fastest(2.1)));
        assert!(meets(Floor::Against("narrow", 1.5)) && !meets(Floor::Against("narrow", 1.6)));
        assert!(meets(Floor::AtMost(10.0)) && !meets(Floor::AtMost(9.0)));
        assert!(!meets(Floor::Against("absent", 1.0)));
    }

    #[test]
    fn a_wrong_result_is_an_error() {
        let workload = Workload::new("job", "Job", 1, 2).peer("lossy", costing([1.0; 3]));
        let error = Outcome::measure(workload, Some(3)).err().unwrap();
        assert_eq!(error, "job on lossy gave 1, not 2");
    }
}
