//! The real binary on a pseudo-terminal, and what its screen shows.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{BINARY, Sandbox};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Arc<Mutex<Output>>,
}

struct Output {
    parser: vt100::Parser,
    raw: Vec<u8>,
}

/// Waits until `check` gives a value.
pub fn eventually<T>(what: impl Fn() -> String, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {}", what());
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Terminal {
    /// Starts spanwatch at 140×40.
    pub fn start(sandbox: &Sandbox, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Terminal {
        Terminal::start_program(sandbox, BINARY, args)
    }

    pub fn start_program(
        sandbox: &Sandbox,
        program: &str,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Terminal {
        let pair = native_pty_system()
            .openpty(PtySize { rows: 40, cols: 140, ..PtySize::default() })
            .unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.env_clear();
        for (name, value) in sandbox.environment() {
            command.env(name, value);
        }
        command.cwd(sandbox.home());
        let child = pair.slave.spawn_command(command).unwrap();
        let parser = vt100::Parser::new(40.try_into().unwrap(), 140.try_into().unwrap(), 0);
        let output = Arc::new(Mutex::new(Output { parser, raw: Vec::new() }));
        let mut reader = pair.master.try_clone_reader().unwrap();
        let shared = output.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(read @ 1..) = reader.read(&mut buffer) {
                let Output { parser, raw } = &mut *shared.lock().unwrap();
                parser.process(&buffer[..read]);
                raw.extend(&buffer[..read]);
            }
        });
        Terminal {
            child,
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            output,
        }
    }

    pub fn screen(&self) -> String {
        self.output.lock().unwrap().parser.screen().contents()
    }

    /// Every byte that the program has written.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().raw).into_owned()
    }

    /// Returns the screen.
    pub fn wait_for(&self, text: &str) -> String {
        eventually(
            || format!("{text:?} in:\n{}", self.screen()),
            || Some(self.screen()).filter(|screen| screen.contains(text)),
        )
    }

    pub fn wait_until_gone(&self, text: &str) {
        eventually(
            || format!("{text:?} to leave:\n{}", self.screen()),
            || (!self.screen().contains(text)).then_some(()),
        );
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Opens the plain spans of the service `shop`, which never take the screen by themselves.
    pub fn open_plain_spans(&mut self) {
        self.wait_for("Set aside");
        self.press("o");
        self.wait_for("shop");
        self.press("\r");
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait_for_exit();
    }

    /// The port that a viewer started with `--listen 127.0.0.1:0` shows on its empty screen.
    pub fn port(&self) -> u16 {
        let screen = self.wait_for("(OTLP over HTTP and gRPC)");
        screen
            .split_once("127.0.0.1:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn wait_for_exit(&mut self) -> u32 {
        eventually(|| "the program to exit".into(), || self.child.try_wait().unwrap()).exit_code()
    }

    pub fn wait_until_restored(&self) {
        let is_restored = || {
            let output = self.output.lock().unwrap();
            let screen = output.parser.screen();
            let is_cooked =
                format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON");
            let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            is_cooked
                && !(screen.alternate_screen()
                    || screen.hide_cursor()
                    || screen.bracketed_paste()
                    || has_mouse)
        };
        eventually(|| "the terminal to be restored".into(), || is_restored().then_some(()));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::KILL);
            self.child.wait().ok();
        }
    }
}
