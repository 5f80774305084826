//! Whether Codex still has a thread open.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::Watch;
use super::rollout::{Rollout, THREAD};

#[test]
fn a_thread_is_ended_once_its_lock_is_gone() {
    let thread = OpenThread::new("paginated");
    let mut watch = Watch::start(vec![thread.path.clone()], None);
    watch.until_state_is("working");
    assert_eq!(thread.state(), "working");
    fs::remove_file(&thread.lock_path).unwrap();
    watch.until_state_is("ended");
    assert_eq!(thread.state(), "ended");
}

#[test]
fn a_version_that_may_take_no_lock_is_not_ended_for_having_none() {
    let thread = OpenThread::new("legacy");
    fs::remove_file(&thread.lock_path).unwrap();
    assert_eq!(thread.state(), "working");
}

/// In a container, the locks in a mounted folder are not all listed.
#[cfg(target_os = "linux")]
#[test]
fn a_lock_that_a_kill_left_behind_ends_the_thread_where_locks_are_listed() {
    use std::os::unix::fs::MetadataExt;

    let thread = OpenThread::new("paginated");
    thread.lock.unlock().unwrap();
    let on_host = fs::read_link("/proc/self/ns/pid").unwrap().ends_with("pid:[4026531836]");
    let is_mounted = thread.lock.metadata().unwrap().dev() != fs::metadata("/").unwrap().dev();
    assert_eq!(thread.state(), if on_host || !is_mounted { "ended" } else { "working" });
}

/// A thread in the middle of a turn, whose lock this process has held for a minute.
struct OpenThread {
    rollout: Rollout,
    path: PathBuf,
    lock: File,
    lock_path: PathBuf,
}

impl OpenThread {
    fn new(history_mode: &str) -> OpenThread {
        let mut rollout = Rollout::with_header(json!({"history_mode": history_mode}));
        rollout.set_clock(SystemTime::now() - Duration::from_secs(30)).turn("build");
        let lock_path =
            rollout.sandbox.write(&format!(".codex/thread-writer-locks/{THREAD}.lock"), "");
        let lock = File::options().write(true).open(&lock_path).unwrap();
        lock.lock().unwrap();
        lock.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        OpenThread { path: rollout.save(), rollout, lock, lock_path }
    }

    fn state(&self) -> String {
        let summary = self.rollout.sandbox.summary(std::slice::from_ref(&self.path));
        summary["sessions"][0]["state"].as_str().unwrap().to_owned()
    }
}
