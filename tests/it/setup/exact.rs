//! `--undo` gives back the very bytes, however the file was laid out.

use crate::fixtures::files_under;
use crate::sandbox::Sandbox;
use crate::wire::Vacant;

const JSON: [&str; 16] = [
    "",
    "\n",
    "{}",
    "{}\n",
    "{ }\n",
    "{\n}\n",
    r#"{"model":"opus"}"#,
    "{ \"model\": \"opus\", \"env\": { \"A\": \"1\" }, \"hooks\": {} }\n",
    r#"{"hooks": {"Stop": [], "BeforeTool": [{"hooks": [{"type": "command", "command": "x"}]}]}}"#,
    "{\"model\": \"opus\",\n \"env\": {\"A\": \"1\"}}",
    "{\n  \"env\": {\"A\": \"1\"},\n  \"hooks\": { \"Stop\": [ ], \"BeforeTool\": [{}] }\n}\n",
    "{\n  \"env\": {},\n  \"hooks\": {\n    \"Stop\": [],\n    \"BeforeTool\": [\n    ]\n  }\n}",
    "{\r\n\t\"model\": \"opus\",\r\n\r\n\t\"env\": {\r\n\t\t\"A\": \"1\"\r\n\t}\r\n}\r\n",
    "{ \"model\": \"opus\"\n, \"ratio\": 1.50\n}\n",
    "{\n\n    \"model\" : \"opus\"  \n\n}\n\n",
    "\u{feff}{\"model\": \"opus\"}",
];
const WITH_COMMENTS: [&str; 4] = [
    "{\"a\": 1 /* one */} // all\n",
    "// mine\n{\n  \"a\": 1 // one\n}\n",
    "{\n  // nothing yet\n}\n",
    "{\n  \"hooks\": {\n    \"BeforeTool\": [\n      {} // mine\n    ]\n    // more\n  }\n}\n",
];
const TOML: [&str; 7] = [
    "",
    "\n\n",
    "model = \"gpt\"",
    "# only a comment",
    "model = \"gpt\"\r\n\r\n[otel]\r\nenvironment = \"dev\"",
    "otel = { environment = \"dev\" }\n",
    "[hooks]\nStop = [{ hooks = [] }]  # mine\n\n[projects.\"/a\"]\ntrust_level = \"trusted\"\n\n",
];

/// Returns what went wrong.
fn faults(agent: &str, name: &str, texts: &[&str]) -> Vec<String> {
    let mut faults = Vec::new();
    for text in texts {
        let sandbox = Sandbox::new();
        let path = sandbox.write(name, text);
        setup(&sandbox, agent, &[]);
        let wired = std::fs::read_to_string(&path).unwrap();
        setup(&sandbox, agent, &["--undo"]);
        let undone = std::fs::read_to_string(&path).ok();
        if wired == *text || undone.as_deref() != Some(text) {
            faults.push(format!("{agent}: {text:?} came back as {undone:?}"));
        }
    }
    faults
}

fn setup(sandbox: &Sandbox, agent: &str, more: &[&str]) {
    let port = Vacant::new();
    let listen = port.address.to_string();
    let output = sandbox.run([&["setup", agent, "--yes", "--listen", &listen], more].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn every_layout_comes_back() {
    let faults = [
        faults("claude", ".claude/settings.json", &JSON),
        faults("gemini", ".gemini/settings.json", &JSON),
        faults("gemini", ".gemini/settings.json", &WITH_COMMENTS),
        faults("codex", ".codex/config.toml", &TOML),
        faults("codex", ".codex/.env", &["KEY=1", "KEY=1\n"]),
    ];
    assert!(faults.iter().all(Vec::is_empty), "{:#?}", faults.concat());
}

#[test]
fn a_change_that_was_made_meanwhile_stays_and_so_does_the_one_line() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(".gemini/settings.json", r#"{"ui": {"theme": "dark"}}"#);
    setup(&sandbox, "gemini", &[]);
    let changed = std::fs::read_to_string(&path).unwrap().replace("dark", "light");
    std::fs::write(&path, changed).unwrap();
    std::fs::remove_dir_all(sandbox.home().join(".local")).unwrap();
    setup(&sandbox, "gemini", &["--undo"]);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), r#"{"ui": {"theme": "light"}}"#);
}

#[test]
fn no_file_or_folder_of_an_agent_is_left_in_an_empty_home() {
    for agent in ["claude", "codex", "copilot", "gemini", "opencode", "pi"] {
        let sandbox = Sandbox::new();
        setup(&sandbox, agent, &[]);
        assert!(!files_under(sandbox.home()).is_empty(), "{agent}");
        setup(&sandbox, agent, &["--undo"]);
        assert_eq!(files_under(sandbox.home()), [""; 0].map(std::path::PathBuf::from), "{agent}");
        let entries = sandbox.home().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        // That is where the receipts were.
        let left: Vec<_> = entries.filter(|name| name != ".local").collect();
        assert!(left.is_empty(), "{agent}: {left:?}");
    }
}
