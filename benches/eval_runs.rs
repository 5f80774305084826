//! How long the real program takes to show a run of 1,000 attempts on its terminal, and to list
//! and compare 3,000 attempts in 200 runs. The runs are made by copying recorded attempts.
//! `SPANWATCH` names another build to measure.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};
use serde_json::{Value, json};

const ONE_RUN: Shape = Shape { runs: 1, evals: 200, attempts_each: 5 };
const HISTORY: Shape = Shape { runs: 200, evals: 5, attempts_each: 3 };

#[derive(Clone, Copy)]
struct Shape {
    runs: usize,
    evals: usize,
    attempts_each: usize,
}

struct Slot {
    eval: String,
    attempt: usize,
    fails: bool,
}

type Generate = fn(&Path, Shape) -> Result<()>;

fn main() {
    divan::main();
}

/// niceeval 0.12, which stores each verdict.
#[divan::bench(sample_count = 20, sample_size = 1)]
fn list_folders(bencher: divan::Bencher) {
    measure(bencher, generate_folders);
}

/// niceeval 0.13, whose verdicts and totals have to be derived from each attempt's assertions and
/// conversation.
#[divan::bench(sample_count = 20, sample_size = 1)]
fn list_records(bencher: divan::Bencher) {
    measure(bencher, generate_records);
}

#[divan::bench(sample_count = 10, sample_size = 1)]
fn compare_folders(bencher: divan::Bencher) {
    measure_comparison(bencher, generate_folders);
}

#[divan::bench(sample_count = 10, sample_size = 1)]
fn compare_records(bencher: divan::Bencher) {
    measure_comparison(bencher, generate_records);
}

#[divan::bench(sample_count = 10, sample_size = 1)]
fn compare_agent_eval(bencher: divan::Bencher) {
    measure_comparison(bencher, generate_agent_eval);
}

fn measure(bencher: divan::Bencher, generate: Generate) {
    let home = tempfile::tempdir().expect("a temporary folder");
    generate(home.path(), ONE_RUN).expect("the run is generated");
    bencher.bench_local(|| show_list(home.path()).expect("the list is shown"));
}

/// `evals` has one thread and keeps nothing between calls, so its CPU time from cold is at most this.
fn measure_comparison(bencher: divan::Bencher, generate: Generate) {
    let home = tempfile::tempdir().expect("a temporary folder");
    generate(home.path(), HISTORY).expect("the runs are generated");
    bencher.bench_local(|| compare(home.path()).expect("the runs are compared"));
}

fn compare(home: &Path) -> Result<()> {
    let mut command = Command::new(program());
    command.args(["evals", "--json"]).current_dir(home).env_clear().env("HOME", home);
    let report: Value = serde_json::from_slice(&command.output()?.stdout)?;
    let first = &report["evals"][0];
    ensure!(first["change"] == "regressed", "nothing regressed: {report}");
    ensure!(first["history"].as_array().map(Vec::len) == Some(HISTORY.runs), "runs are missing");
    Ok(())
}

fn program() -> OsString {
    std::env::var_os("SPANWATCH").unwrap_or(env!("CARGO_BIN_EXE_spanwatch").into())
}

/// Ends the program when dropped, which divan does outside the measurement.
struct Running(Box<dyn Child + Send + Sync>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn show_list(home: &Path) -> Result<impl Sized + use<>> {
    let terminal =
        native_pty_system().openpty(PtySize { rows: 50, cols: 200, ..PtySize::default() })?;
    let mut command = CommandBuilder::new(program());
    command.arg("replay");
    command.cwd(home);
    command.env_clear();
    command.env("HOME", home);
    command.env("TERM", "xterm-256color");
    let running = Running(terminal.slave.spawn_command(command)?);
    drop(terminal.slave);
    let (mut reader, mut output, mut buffer) =
        (terminal.master.try_clone_reader()?, String::new(), [0; 1 << 14]);
    while !output.contains("1,000") {
        let read = reader.read(&mut buffer)?;
        ensure!(read > 0, "the program ended: {output}");
        output += &String::from_utf8_lossy(&buffer[..read]);
    }
    Ok((running, terminal.master))
}

impl Shape {
    /// One eval in five fails, and another one in each run.
    fn slots(self, run: usize) -> Vec<Slot> {
        let mut slots = Vec::new();
        for eval in 0..self.evals {
            for attempt in 0..self.attempts_each {
                let fails = (eval + run).is_multiple_of(5);
                slots.push(Slot { eval: format!("suite/eval-{eval}"), attempt, fails });
            }
        }
        slots
    }
}

fn start_of(run: usize) -> String {
    format!("2027-01-02T12:{:02}:{:02}.000Z", run / 60, run % 60)
}

fn generate_folders(home: &Path, shape: Shape) -> Result<()> {
    let recorded = fixture("0.12.1-mixed").join("shop_traced/2027-01-02T12-36-38-164Z-m5bq");
    let mut document = read(&recorded.join("run.json"))?;
    for index in 0..shape.runs {
        let name = start_of(index).replace([':', '.'], "-");
        let run = home.join(format!(".niceeval/shop_traced/{name}-m5bq"));
        document["startedAt"] = start_of(index).into();
        write(&run.join("run.json"), &document)?;
        for Slot { eval, attempt, fails } in shape.slots(index) {
            let source = if fails { "errors/turn-failed/a0" } else { "coding/fix-cart/a0" };
            let folder = run.join(&eval).join(format!("a{attempt}"));
            copy(&recorded.join(source), &folder)?;
            let mut result = read(&folder.join("result.json"))?;
            result["id"] = eval.into();
            result["attempt"] = attempt.into();
            write(&folder.join("result.json"), &result)?;
        }
    }
    Ok(())
}

fn generate_records(home: &Path, shape: Shape) -> Result<()> {
    let record = fixture("0.13.3-mixed").join("record");
    let recorded = record.join("runs/038b7550-bb68-4378-925f-1bdae5a82c5e");
    write(&home.join(".niceeval/record/record.json"), &read(&record.join("record.json"))?)?;
    let mut document = read(&recorded.join("run.json"))?;
    for index in 0..shape.runs {
        let id = format!("run-{index}");
        let run = home.join(".niceeval/record/runs").join(&id);
        let mut planned = Vec::new();
        for (number, Slot { eval, attempt, fails }) in shape.slots(index).into_iter().enumerate() {
            let source = if fails {
                "attempts/51dea11c-8f97-485a-802d-2961651a5e96"
            } else {
                "attempts/a3c52a55-5418-4e3b-8703-c4451d004f36"
            };
            let slot = format!("slot-{number}");
            let name = format!("attempt-{index}-{number}");
            let folder = run.join("attempts").join(&name);
            copy(&recorded.join(source), &folder)?;
            let own = json!({"attemptId": name, "evalId": eval, "outcome": "completed"});
            write(&folder.join("attempt.json"), &own)?;
            let origin = json!({"originRunId": id, "attemptId": name});
            let member = json!({"action": "executed", "slotId": slot, "attempt": origin});
            write(&run.join(format!("members/{slot}.json")), &member)?;
            planned.push(json!({"slotId": slot, "evalId": eval, "attemptOrdinal": attempt}));
        }
        document["startedAt"] = start_of(index).into();
        document["expectedSlots"] = planned.into();
        write(&run.join("run.json"), &document)?;
    }
    Ok(())
}

fn generate_agent_eval(home: &Path, shape: Shape) -> Result<()> {
    let unpacked = tempfile::tempdir()?;
    let archive =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/eval-runs/agent-eval.tar.gz");
    let status = Command::new("tar").arg("-xzf").arg(archive).current_dir(&unpacked).status()?;
    ensure!(status.success(), "the archive cannot be unpacked");
    let recorded = unpacked.path().join("results/cc/2027-01-02T16-41-29.893Z");
    for index in 0..shape.runs {
        let run = home.join("results/cc").join(start_of(index).replace(':', "-"));
        for Slot { eval, attempt, fails } in shape.slots(index) {
            let source = if fails { "regress/run-1" } else { "sum/run-1" };
            copy(&recorded.join(source), &run.join(format!("{eval}/run-{}", attempt + 1)))?;
            write(
                &run.join(eval).join("summary.json"),
                &json!({"totalRuns": shape.attempts_each}),
            )?;
        }
    }
    Ok(())
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/niceeval").join(name).join(".niceeval")
}

fn read(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

fn write(path: &Path, value: &Value) -> Result<()> {
    std::fs::create_dir_all(path.parent().context("a file has a folder")?)?;
    Ok(std::fs::write(path, value.to_string())?)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &target)?
        } else {
            std::fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
