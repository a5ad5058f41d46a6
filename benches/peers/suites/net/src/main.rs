//! Servers on loopback, each in a process of its own. Needs Linux, and `wrk` for the hyper rows.
//!
//! The system does most of the work here, so the cost is the server's CPU time for each request,
//! user and system together. A second table gives the same runs as requests per CPU-second, with
//! the 99th percentile of the latency.

mod load;
mod servers;

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, ExitCode, Stdio};
use std::rc::Rc;
use std::time::Duration;
use std::{env, fs};

use load::Load;
use rondel_peers::{Floor, Sample, Workload};
use servers::{SERVERS, Service};

/// One contender's runs of one workload: CPU time for each request, and p99.
struct Runs {
    title: &'static str,
    runtime: &'static str,
    runs: Vec<(f64, Duration)>,
}

type Log = Vec<Rc<RefCell<Runs>>>;

fn main() -> ExitCode {
    if let [_, command, runtime, service] = &env::args().collect::<Vec<_>>()[..]
        && command == "serve"
    {
        serve(runtime, service).expect("the server runs");
    }
    let mut log = Log::new();
    let mut row = |name, title, service, load| workload(&mut log, name, title, service, load);
    let workloads = vec![
        row("echo-1", "Echo, 1 connection", Service::Echo, |to| {
            load::echo(to, 1, 4_000)
        }),
        row("echo-256", "Echo, 256 connections", Service::Echo, |to| {
            load::echo(to, 256, 30_000)
        }),
        row(
            "hyper",
            "hyper under wrk, 64 connections",
            Service::Http,
            |to| load::wrk(to, 64),
        ),
    ];
    let code = rondel_peers::run("Servers: CPU time for each request", workloads);
    print_rates(&log);
    code
}

/// What the child process does: it prints its address, and serves.
fn serve(runtime: &str, service: &str) -> io::Result<()> {
    let (_, server) = SERVERS
        .iter()
        .find(|server| server.0 == runtime)
        .expect("a known runtime");
    // rondel's listener has a queue long enough for all the clients at once; the standard one has not.
    let listener = rondel::block_on(rondel::net::TcpListener::bind("127.0.0.1:0"))?;
    let listener: TcpListener = listener.into_std();
    println!("{}", listener.local_addr()?);
    server(
        listener,
        if service == "Echo" {
            Service::Echo
        } else {
            Service::Http
        },
    )
}

fn workload(
    log: &mut Log,
    name: &str,
    title: &'static str,
    service: Service,
    load: fn(SocketAddr) -> io::Result<Load>,
) -> Workload {
    // The clients check each answer, so a run's result only says that there were some.
    let mut workload = Workload::new(name, title, 1, 1)
        .floor(Floor::Against("tokio", 1.0))
        .floor(Floor::Against("smol", 1.0));
    for (runtime, _) in SERVERS {
        let runs = Rc::new(RefCell::new(Runs {
            title,
            runtime,
            runs: Vec::new(),
        }));
        log.push(runs.clone());
        let run = move || {
            let (cpu, load) = measure(runtime, service, load).expect("the run succeeds");
            let cost = cpu.as_nanos() as f64 / load.requests as f64;
            runs.borrow_mut().runs.push((cost, load.p99));
            Sample {
                cost,
                result: load.requests.min(1),
            }
        };
        workload = match runtime {
            "rondel" => workload.rondel("", run),
            _ => workload.peer(runtime, run),
        };
    }
    workload
}

struct Server(Child);

impl Server {
    /// The time that all its threads have been on a CPU.
    fn cpu_time(&self) -> io::Result<Duration> {
        let mut nanos = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.0.id()))? {
            let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
            let first = statistics.split(' ').next().unwrap_or_default();
            nanos += first.parse::<u64>().map_err(io::Error::other)?;
        }
        Ok(Duration::from_nanos(nanos))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0
            .kill()
            .and_then(|()| self.0.wait())
            .expect("the server ends");
    }
}

fn measure(
    runtime: &str,
    service: Service,
    load: fn(SocketAddr) -> io::Result<Load>,
) -> io::Result<(Duration, Load)> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["serve", runtime, &format!("{service:?}")]);
    let mut server = Server(command.stdout(Stdio::piped()).spawn()?);
    let mut address = String::new();
    BufReader::new(server.0.stdout.take().expect("it is piped")).read_line(&mut address)?;
    let before = server.cpu_time()?;
    let load = load(address.trim().parse().map_err(io::Error::other)?)?;
    Ok((server.cpu_time()? - before, load))
}

fn print_rates(log: &Log) {
    let mut head = "\n| Workload | Server | Requests per CPU-second | p99 |\n|---|---|--:|--:|\n";
    for runs in log
        .iter()
        .map(|runs| runs.borrow())
        .filter(|runs| !runs.runs.is_empty())
    {
        let (mut costs, mut p99s): (Vec<_>, Vec<_>) = runs.runs.iter().copied().unzip();
        costs.sort_by(f64::total_cmp);
        p99s.sort();
        let (rate, p99) = (
            1e9 / costs[costs.len() / 2],
            p99s[p99s.len() / 2].as_micros(),
        );
        let Runs { title, runtime, .. } = *runs;
        println!(
            "{}| {title} | {runtime} | {rate:.0} | {p99} µs |",
            std::mem::take(&mut head)
        );
    }
}
