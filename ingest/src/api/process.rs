//! Whether a process that a file names is still running.

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

#[derive(Default)]
pub struct Identity {
    pub pid: i64,
    /// Its start in clock ticks since boot, on Linux. Pids are used again.
    pub start_ticks: Option<u64>,
    /// Its pid namespace on Linux, as `pid:[4026531836]`.
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Alive,
    Dead,
    /// It is in another container, where its pid means something else.
    Unknown,
}

impl Identity {
    pub fn life(&self) -> Life {
        let own_namespace = || std::fs::read_link("/proc/self/ns/pid").ok();
        if self.namespace.as_ref().is_some_and(|theirs| {
            own_namespace().is_none_or(|own| own.as_os_str() != theirs.as_str())
        }) {
            return Life::Unknown;
        }
        let Some(pid) = i32::try_from(self.pid).ok().filter(|&pid| pid > 0).and_then(Pid::from_raw)
        else {
            return Life::Unknown;
        };
        if test_kill_process(pid) == Err(Errno::SRCH) {
            return Life::Dead;
        }
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        // The fields after the command's name, which can hold spaces: the state is the first and
        // the start the 20th.
        let fields: Vec<&str> =
            stat.rsplit_once(") ").map(|(_, rest)| rest.split(' ').collect()).unwrap_or_default();
        let started = fields.get(19).and_then(|ticks| ticks.parse::<u64>().ok());
        let is_another =
            started.zip(self.start_ticks).is_some_and(|(actual, stated)| actual != stated);
        if is_another || fields.first() == Some(&"Z") { Life::Dead } else { Life::Alive }
    }
}
