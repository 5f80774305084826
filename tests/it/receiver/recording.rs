//! The file that `spanwatch record` writes.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_recording_is_private_and_never_overwritten() {
    let recorder = Recorder::start();
    post(recorder.address, TRACES, &[PROTOBUF], &request(1));
    assert_eq!(recorder.file().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let second = recorder.sandbox.run(["record", "run.spanwatch", "--listen", "127.0.0.1:0"]);
    assert!(
        second.status.code() == Some(1)
            && String::from_utf8_lossy(&second.stderr).contains("never overwrites")
    );
    assert_eq!(recorder.calls(), tools([1]));
}

#[test]
fn what_was_acknowledged_survives_every_signal() {
    for (signal, code) in [
        (Signal::INT, Some(0)),
        (Signal::TERM, Some(0)),
        (Signal::HUP, Some(0)),
        (Signal::KILL, None),
    ] {
        let mut recorder = Recorder::start();
        let _stalled = send_raw(recorder.address, &head(10));
        for number in 1..=3 {
            assert_eq!(post(recorder.address, TRACES, &[PROTOBUF], &request(number)).status, 200);
        }
        assert_eq!(recorder.stop(signal), code);
        assert_eq!(recorder.said().contains("Saved 3 requests"), code.is_some());
        assert_eq!(recorder.calls(), tools(1..=3));
    }
}

#[test]
fn a_damaged_frame_costs_only_itself() {
    let mut recorder = Recorder::start();
    for number in 1..=3 {
        post(recorder.address, TRACES, &[PROTOBUF], &request(number));
    }
    recorder.stop(Signal::INT);
    let sound = std::fs::read(recorder.file()).unwrap();
    let second = sound.windows(request(2).len()).position(|window| window == request(2)).unwrap();
    let flipped = |at: usize| [&sound[..at], &[!sound[at]], &sound[at + 1..]].concat();
    let (marker, length, body) = (second - 24, second - 14, second);
    for (damaged, left) in [
        (flipped(marker), [1, 3]),
        (flipped(length), [1, 3]),
        (flipped(body), [1, 3]),
        (sound[..sound.len() - 5].to_vec(), [1, 2]),
    ] {
        std::fs::write(recorder.file(), damaged).unwrap();
        assert_eq!(recorder.calls(), tools(left));
        assert_ne!(recorder.sandbox.summary(&[recorder.file()])["skipped"], json!([]));
    }
}
