//! The docs say what the program does.

use spanwatch_ui::keymap::{BINDINGS, Keymap};

use crate::fixtures;
use crate::sandbox::Sandbox;

fn doc(name: &str) -> String {
    std::fs::read_to_string(fixtures::path("..").join(name)).unwrap()
}

fn printed(args: &[&str]) -> String {
    let output = Sandbox::new().run(args);
    assert!(output.status.success(), "{args:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_key_reference_lists_every_binding() {
    let keymap = Keymap::default();
    let row = |binding: &spanwatch_ui::keymap::Binding| {
        let keys: Vec<String> = keymap.keys(binding.action).map(|key| format!("`{key}`")).collect();
        assert!(!keys.is_empty(), "another action has taken the key of {:?}", binding.action);
        let word = |letter: char| {
            if letter.is_uppercase() {
                format!("_{}", letter.to_lowercase())
            } else {
                letter.to_string()
            }
        };
        let name: String = format!("{:?}", binding.action).chars().map(word).collect();
        format!("| {} | {} | `{}` |\n", keys.join(" "), binding.help, &name[1..])
    };
    let table: String = BINDINGS.iter().map(row).collect();
    assert!(doc("docs/keys.md").contains(&table), "docs/keys.md should have:\n{table}");
}

#[test]
fn the_readme_the_man_page_and_the_completions_have_every_command() {
    let help = printed(&["--help"]);
    let listed = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0;
    let commands = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let readme = doc("README.md");
    let man = printed(&["man"]);
    let completions = printed(&["completions", "fish"]);
    for command in commands.filter(|command| !["", "help"].contains(command)) {
        assert!(readme.contains(&format!("`{command}")), "README.md lacks {command}");
        assert!(
            man.contains(&format!("SPANWATCH {}", command.to_uppercase()))
                && completions.contains(command),
            "{command}"
        );
    }
}

#[test]
fn the_config_in_the_docs_is_valid() {
    let sandbox = Sandbox::new();
    let page = doc("docs/config.md");
    let (_, rest) = page.split_once("```toml\n").unwrap();
    let (example, _) = rest.split_once("```").unwrap();
    sandbox.write(".config/spanwatch/config.toml", example);
    let said = String::from_utf8(sandbox.run(["demo"]).stderr).unwrap();
    assert!(said.contains("needs a terminal"), "{said}");
}
