//! Whether a process that a file or a hook names is still running, and how it was started.

use std::path::Path;
use std::process::Command;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

/// The resource attribute in which `spanwatch run` names the command that it starts.
pub const LAUNCH_ATTRIBUTE: &str = "spanwatch.process";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

/// What Linux says about a process.
struct Stat {
    is_zombie: bool,
    start_ticks: Option<u64>,
}

impl Identity {
    /// This process, and any program that takes its place.
    pub fn own() -> Identity {
        Identity::of(std::process::id())
    }

    /// The process that started this one.
    pub fn of_parent() -> Identity {
        Identity::of(std::os::unix::process::parent_id())
    }

    fn of(pid: u32) -> Identity {
        let start_ticks = Stat::of(pid.into()).and_then(|stat| stat.start_ticks);
        Identity { pid: pid.into(), start_ticks, namespace: own_namespace() }
    }

    /// The pid, the start and the namespace, as in `4242:98765:4026531836`. SDKs refuse brackets.
    pub fn to_attribute(&self) -> String {
        let start = self.start_ticks.map(|ticks| ticks.to_string()).unwrap_or_default();
        let namespace = self.namespace.as_deref().unwrap_or_default();
        format!("{}:{start}:{}", self.pid, namespace.trim_matches(|c: char| !c.is_ascii_digit()))
    }

    pub fn from_attribute(value: &str) -> Option<Identity> {
        let mut parts = value.split(':');
        Some(Identity {
            pid: parts.next()?.parse().ok()?,
            start_ticks: parts.next()?.parse().ok(),
            namespace: parts.next().filter(|it| !it.is_empty()).map(|it| format!("pid:[{it}]")),
        })
    }

    pub fn life(&self) -> Life {
        if self.is_in_another_namespace() {
            return Life::Unknown;
        }
        let Some(pid) = i32::try_from(self.pid).ok().filter(|&pid| pid > 0).and_then(Pid::from_raw)
        else {
            return Life::Unknown;
        };
        if test_kill_process(pid) == Err(Errno::SRCH) {
            return Life::Dead;
        }
        let Some(stat) = Stat::of(self.pid) else { return Life::Alive };
        let is_another =
            stat.start_ticks.zip(self.start_ticks).is_some_and(|(actual, stated)| actual != stated);
        if is_another || stat.is_zombie { Life::Dead } else { Life::Alive }
    }

    fn is_in_another_namespace(&self) -> bool {
        self.namespace.is_some() && self.namespace != own_namespace()
    }
}

impl Stat {
    fn of(pid: i64) -> Option<Stat> {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        // The command's name can hold spaces. After it, the state is the first field and the start
        // the 20th.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(Stat {
            is_zombie: fields.first() == Some(&"Z"),
            start_ticks: fields.get(19).and_then(|ticks| ticks.parse().ok()),
        })
    }
}

fn own_namespace() -> Option<String> {
    std::fs::read_link("/proc/self/ns/pid").ok()?.into_os_string().into_string().ok()
}

/// The program and its arguments. Empty if there is no such process. Without `/proc`, as on macOS,
/// an argument with spaces comes as several.
pub fn command_line(pid: i64) -> Vec<String> {
    if Path::new("/proc/self").exists() {
        let words = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        return String::from_utf8_lossy(&words).split_terminator('\0').map(Into::into).collect();
    }
    let pid = pid.to_string();
    match Command::new("/bin/ps").args(["-ww", "-o", "args=", "-p", &pid]).output() {
        Ok(listed) => {
            String::from_utf8_lossy(&listed.stdout).split_whitespace().map(Into::into).collect()
        }
        Err(_) => Vec::new(),
    }
}

/// Whether a Linux machine id is known not to be ours, as when a home folder is shared.
pub fn is_another_machine(id: &str) -> bool {
    let own = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    !id.is_empty() && !own.trim().is_empty() && own.trim() != id
}
