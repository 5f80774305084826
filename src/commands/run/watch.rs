//! `spanwatch run --watch`: the viewer in this terminal, and the command's output in a pane of it.

use std::io::{self, BufRead, BufReader, IsTerminal, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use spanwatch_ingest::api::wiring::Hooks;
use spanwatch_ingest::transport::otlp::{DEFAULT_ADDRESSES, is_port_taken};
use spanwatch_ui::Output;

use super::launch::WiredCommand;
use super::status;
use crate::addresses::Addresses;
use crate::cli::RunArgs;
use crate::output::{stdout, warn};
use crate::setup::listener::Target;
use crate::viewer::{self, Companion, Inputs};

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
    let mut started = None;
    let viewed = viewer::run_beside(Inputs::Paths(Vec::new()), &args.view, |app, viewer| {
        let WiredCommand { command, notes } =
            WiredCommand::new(&args.command, hooks, &Target::own(&viewer.listening), token)?;
        let words: Vec<_> = args.command.iter().map(|word| word.to_string_lossy()).collect();
        let output = app.show_output(&words.join(" "));
        for note in notes {
            output.add(&format!("spanwatch: {note}"));
        }
        started = Some(Watched::start(command, output, viewer));
        if let Some(Err(_)) = started {
            // This only closes the viewer. The user is told why below.
            bail!("the command did not start");
        }
        Ok(())
    });
    let status = match started {
        Some(Ok(watched)) => watched.finish()?,
        Some(Err(error)) => return Ok(status::cannot_start(&args.command[0], &error)),
        None => ExitCode::SUCCESS,
    };
    match viewed {
        // The command's own failure says more than ours.
        Err(error) if status != ExitCode::SUCCESS => warn(&format!("error: {error:#}")),
        viewed => viewed?,
    }
    Ok(status)
}

impl Watched {
    fn start(mut command: Command, output: Output, viewer: Companion) -> io::Result<Watched> {
        let (reader, writer) = io::pipe()?;
        // The keyboard is the viewer's, but what is piped in is meant for the command.
        let stdin = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
        let child = command
            .stdin(stdin)
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;

        let (running, ended) = mpsc::channel();
        let pid = Pid::from_child(&child);
        let pane = output.clone();
        std::thread::spawn(move || {
            pane.end(wait_for_end(pid));
            drop(running);
            viewer.has_exited();
        });

        let (reading, drained) = mpsc::channel();
        let pane = output.clone();
        std::thread::spawn(move || {
            copy_lines(reader, &pane);
            drop(reading);
        });
        Ok(Watched { child, output, ended, drained })
    }

    /// Ends the command if it still runs, and leaves its output in the terminal's scrollback.
    fn finish(mut self) -> Result<ExitCode> {
        self.signal_unless_ended(Duration::ZERO, Signal::TERM);
        self.signal_unless_ended(GRACE, Signal::KILL);
        let status = self.child.wait()?;
        // Something that it left running may keep the pipe open.
        self.drained.recv_timeout(Duration::from_millis(200)).ok();
        let (dropped, text) = self.output.kept();
        if dropped > 0 {
            warn(&format!("spanwatch: the first {dropped} lines of output were not kept."));
        }
        let mut out = stdout();
        if let Err(error) = out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            log::debug!("cannot print the command's output: {error}");
        }
        Ok(status::of_ended(status))
    }

    fn signal_unless_ended(&self, wait: Duration, signal: Signal) {
        if self.ended.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout) {
            // It may have ended this very moment.
            kill_process_group(Pid::from_child(&self.child), signal).ok();
        }
    }
}

/// Says how the process ended. It is not reaped, so that its id cannot pass to another process
/// before it is signalled.
fn wait_for_end(pid: Pid) -> String {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = retry_on_intr(|| waitid(WaitId::Pid(pid), options)).ok().flatten();
    if let Some(signal) = status.as_ref().and_then(|status| status.terminating_signal()) {
        return format!("killed by signal {signal}");
    }
    format!("exited with {}", status.and_then(|status| status.exit_status()).unwrap_or(-1))
}

fn copy_lines(pipe: PipeReader, output: &Output) {
    let mut pipe = BufReader::new(pipe);
    let mut line = Vec::new();
    while let Ok(1..) = pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
        output.add(&String::from_utf8_lossy(&line));
        line.clear();
    }
}
