//! How long the real program takes from its start until the list of a run of 1,000 attempts is on
//! its terminal. The runs are made by copying one recorded attempt. `SPANWATCH` names another build
//! to measure.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};
use serde_json::{Value, json};

const EVALS: usize = 200;
const ATTEMPTS_EACH: usize = 5;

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

fn measure(bencher: divan::Bencher, generate: fn(&Path) -> Result<()>) {
    let home = tempfile::tempdir().expect("a temporary folder");
    generate(&home.path().join(".niceeval")).expect("the run is generated");
    bencher.bench_local(|| show_list(home.path()).expect("the list is shown"));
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
    let mut command = CommandBuilder::new(
        std::env::var_os("SPANWATCH").unwrap_or(env!("CARGO_BIN_EXE_spanwatch").into()),
    );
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

fn slots() -> impl Iterator<Item = (String, usize)> {
    (0..EVALS).flat_map(|eval| {
        (0..ATTEMPTS_EACH).map(move |attempt| (format!("suite/eval-{eval}"), attempt))
    })
}

fn generate_folders(results: &Path) -> Result<()> {
    let name = "shop_traced/2027-01-02T12-36-38-164Z-m5bq";
    let (recorded, run) = (fixture("0.12.1-mixed").join(name), results.join(name));
    write(&run.join("run.json"), &read(&recorded.join("run.json"))?)?;
    let mut result = read(&recorded.join("coding/fix-cart/a0/result.json"))?;
    for (eval, attempt) in slots() {
        let folder = run.join(&eval).join(format!("a{attempt}"));
        copy(&recorded.join("coding/fix-cart/a0"), &folder)?;
        (result["id"], result["attempt"]) = (eval.into(), attempt.into());
        write(&folder.join("result.json"), &result)?;
    }
    Ok(())
}

fn generate_records(results: &Path) -> Result<()> {
    let id = "038b7550-bb68-4378-925f-1bdae5a82c5e";
    let record = fixture("0.13.3-mixed").join("record");
    let (recorded, run) = (record.join("runs").join(id), results.join("record/runs").join(id));
    write(&results.join("record/record.json"), &read(&record.join("record.json"))?)?;
    let mut planned = Vec::new();
    for (index, (eval, ordinal)) in slots().enumerate() {
        let (slot, attempt) = (format!("slot-{index}"), format!("attempt-{index}"));
        let folder = run.join("attempts").join(&attempt);
        copy(&recorded.join("attempts/a3c52a55-5418-4e3b-8703-c4451d004f36"), &folder)?;
        write(
            &folder.join("attempt.json"),
            &json!({"attemptId": attempt, "evalId": eval, "outcome": "completed"}),
        )?;
        let member = json!({"action": "executed", "slotId": slot, "attempt": {"originRunId": id, "attemptId": attempt}});
        write(&run.join(format!("members/{slot}.json")), &member)?;
        planned.push(json!({"slotId": slot, "evalId": eval, "attemptOrdinal": ordinal}));
    }
    let mut document = read(&recorded.join("run.json"))?;
    document["expectedSlots"] = planned.into();
    write(&run.join("run.json"), &document)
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
