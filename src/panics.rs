//! A panic on any thread ends the program, unless it is a reader's, which costs only its source.

use std::sync::OnceLock;

use spanwatch_ingest::api::is_guarded;

/// What Rust exits with after a panic on the main thread.
const EXIT_STATUS: i32 = 101;

static CLEAN_UP: OnceLock<fn()> = OnceLock::new();

pub fn install_hook() {
    let print_message = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // The message is not logged, since it can quote content.
        if let Some(location) = panic.location() {
            log::error!("panicked at {location}");
        }
        if is_guarded() {
            return;
        }
        if let Some(clean_up) = CLEAN_UP.get() {
            clean_up();
        }
        print_message(panic);
        // Unwinding would end only this thread, and the others would go on with a part missing.
        std::process::exit(EXIT_STATUS);
    }));
}

/// Sets what runs before the message of a panic that ends the program.
pub fn before_exit(clean_up: fn()) {
    CLEAN_UP.get_or_init(|| clean_up);
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const CHILD: &str = "SPANWATCH_TEST_PANICS";

    /// The hook ends the process, so this test runs itself again in another.
    #[test]
    fn a_panic_on_any_thread_cleans_up_and_ends_the_program() {
        if std::env::var_os(CHILD).is_some() {
            install_hook();
            before_exit(|| eprintln!("cleaned up"));
            std::thread::spawn(|| panic!("on purpose")).join().ok();
            std::process::exit(0);
        }
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["a_panic_on_any_thread", "--nocapture"])
            .env_clear()
            .env(CHILD, "1")
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(EXIT_STATUS));
        assert!(said.starts_with("cleaned up") && said.contains("on purpose"), "{said}");
    }
}
