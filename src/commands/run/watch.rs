//! `spanwatch run --watch`: the viewer in this terminal, and the command's output in a pane of it.

use std::io::{self, BufRead, BufReader, IsTerminal, PipeReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use spanwatch_ingest::transport::otlp::{DEFAULT_ADDRESSES, is_port_taken};
use spanwatch_ui::Output;

use super::hooks::Hooks;
use super::launch::Launch;
use crate::cli::{Addresses, RunArgs};
use crate::output::{stdout, warn};
use crate::setup::listener::Target;
use crate::viewer;
use crate::viewer::Inputs;

/// Between SIGTERM and SIGKILL, when the user quits first.
const GRACE: Duration = Duration::from_secs(5);
/// A longer line is shown as several.
const LONGEST_LINE: u64 = 1 << 20;

struct Watched {
    child: Child,
    output: Output,
    /// Disconnects when the command has ended.
    ended: mpsc::Receiver<()>,
    /// Disconnects when nothing can write to the pane any more.
    drained: mpsc::Receiver<()>,
}

pub fn run(mut args: RunArgs, hooks: Hooks) -> Result<ExitCode> {
    // The command is told where to send, so any port will do.
    if args.view.network.listen.is_none() && is_port_taken(DEFAULT_ADDRESSES[0].port()) {
        args.view.network.listen = Some(Addresses(vec![(DEFAULT_ADDRESSES[0].ip(), 0).into()]));
    }
    let token = crate::network::token(&args.view.network)?;
    let (mut watched, mut failure) = (None, None);
    let viewed = viewer::run_beside(Inputs::Paths(Vec::new()), &args.view, |app, listening| {
        let Launch { command, notes } =
            Launch::new(&args.command, hooks, &Target::own(listening), token)?;
        let words: Vec<_> = args.command.iter().map(|word| word.to_string_lossy()).collect();
        let output = app.show_output(&words.join(" "));
        notes.iter().for_each(|note| output.add(&format!("spanwatch: {note}")));
        watched = Watched::start(command, output).map_err(|error| failure = Some(error)).ok();
        anyhow::ensure!(watched.is_some());
        Ok(())
    });
    if let Some(error) = failure {
        return Ok(super::cannot_start(&args.command[0], &error));
    }
    let status = watched.map(Watched::finish).transpose()?.unwrap_or_default();
    match viewed {
        // The command's own failure says more than ours.
        Err(error) if status != ExitCode::SUCCESS => warn(&format!("error: {error:#}")),
        viewed => viewed?,
    }
    Ok(status)
}

impl Watched {
    fn start(mut command: Command, output: Output) -> io::Result<Watched> {
        let (reader, writer) = io::pipe()?;
        // The keyboard is the viewer's, but what is piped in is meant for the command.
        let stdin = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
        let child = command
            .stdin(stdin)
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;
        let ((running, ended), (reading, drained)) = (mpsc::channel(), mpsc::channel());
        let (pid, pane) = (Pid::from_child(&child), output.clone());
        std::thread::spawn(move || {
            // It is not reaped yet, so that its id cannot pass to another process before it is
            // signalled.
            let status = retry_on_intr(|| {
                waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
            });
            let status = status.ok().flatten();
            pane.end(match status.as_ref().and_then(|status| status.terminating_signal()) {
                Some(signal) => format!("killed by signal {signal}"),
                None => format!(
                    "exited with {}",
                    status.and_then(|status| status.exit_status()).unwrap_or(-1)
                ),
            });
            drop(running);
        });
        let pane = output.clone();
        std::thread::spawn(move || {
            copy_lines(reader, &pane);
            drop(reading);
        });
        Ok(Watched { child, output, ended, drained })
    }

    /// Ends the command if it still runs, and leaves its output in the terminal's scrollback.
    fn finish(mut self) -> Result<ExitCode> {
        for (signal, wait) in [(Signal::TERM, Duration::ZERO), (Signal::KILL, GRACE)] {
            if self.ended.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout) {
                kill_process_group(Pid::from_child(&self.child), signal).ok();
            }
        }
        let status = self.child.wait()?;
        // Something that it left running may keep the pipe open.
        self.drained.recv_timeout(Duration::from_millis(200)).ok();
        let (dropped, text) = self.output.kept();
        if dropped > 0 {
            warn(&format!("spanwatch: the first {dropped} lines of output were not kept."));
        }
        let mut out = stdout();
        out.write_all(text.as_bytes()).and_then(|()| out.flush()).ok();
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        Ok(ExitCode::from(code.unwrap_or(1) as u8))
    }
}

fn copy_lines(pipe: PipeReader, output: &Output) {
    let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
    while let Ok(1..) = pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
        output.add(&String::from_utf8_lossy(&line));
        line.clear();
    }
}
