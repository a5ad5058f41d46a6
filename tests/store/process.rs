//! Running an example as a process of its own, and text for it to count. The Redis tests use it too.
//!
//! The process is this test program again, told to run the test that started it. That test begins
//! with [`serve_as_child`], which runs the example and exits. So the example is never stale or missing.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, Stdio};

const ARGUMENTS: &str = "RONDEL_EXAMPLE_ARGUMENTS";
const OUTPUT: &str = "RONDEL_EXAMPLE_OUTPUT";

pub fn serve_as_child(example: impl FnOnce(Vec<OsString>, File) -> Result<(), Box<dyn Error>>) {
    let (Ok(arguments), Some(output)) = (std::env::var(ARGUMENTS), std::env::var_os(OUTPUT)) else {
        return;
    };
    let outcome = example(
        arguments.lines().map(OsString::from).collect(),
        File::create(output).unwrap(),
    );
    std::process::exit(
        outcome
            .map_err(|error| eprintln!("{error}"))
            .is_err()
            .into(),
    );
}

/// Kills its process when it is dropped.
pub struct Process(pub Child);

impl Process {
    /// Runs the example after the shell commands `setup`.
    pub fn example(setup: &str, arguments: &[&str], output: &Path) -> Process {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("{setup}\nexec \"$@\""), "sh"])
            .arg(std::env::current_exe().unwrap());
        shell.args([
            "--exact",
            "--nocapture",
            std::thread::current().name().unwrap(),
        ]);
        shell
            .env(ARGUMENTS, arguments.join("\n"))
            .env(OUTPUT, output);
        Process(
            shell
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// Waits, and gives the standard error of a process that failed.
    pub fn finish(mut self) -> Result<(), String> {
        let errors = std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        if self.0.wait().unwrap().success() {
            Ok(())
        } else {
            Err(errors)
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Writes a file of random words, and gives what counting `copies` of it prints.
pub fn write_text(path: &Path, words: usize, distinct: u32, copies: u64) -> String {
    let (mut random, mut text, mut counts) =
        (fastrand::Rng::with_seed(1), String::new(), BTreeMap::new());
    for _ in 0..words {
        let word = format!("w{}", random.u32(..distinct).min(random.u32(..distinct)));
        text += &word;
        text.push(random.choice([' ', ' ', '\n']).unwrap());
        *counts.entry(word).or_insert(0) += copies;
    }
    std::fs::write(path, text).unwrap();
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts
        .iter()
        .map(|(word, count)| format!("{count} {word}\n"))
        .collect()
}
