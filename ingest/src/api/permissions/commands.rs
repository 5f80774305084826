//! How much of a command a rule may leave open.

use spanwatch_model::permissions::{NoRule, Reach, Rule, Target, TargetKind};

use super::programs::{self, is_among, matched};
use crate::api::shell::{RUNNERS, Sequence, Syntax};

/// A rule for a longer command would never be used again.
pub const MOST_WORDS: usize = 10;

/// The start of a command that a rule names. Its words need no quotes in any rule's syntax.
#[derive(Debug, PartialEq, Eq)]
pub struct Scope<'a> {
    pub words: &'a [String],
    pub reach: Reach,
}

impl Scope<'_> {
    pub fn rule(&self, text: String) -> Rule {
        let target = Target { kind: TargetKind::Command, words: self.words.to_vec() };
        Rule { text, target, reach: self.reach }
    }
}

/// ```text
/// git commit -m fix           git commit …
/// npm run lint -- --fix       npm run lint …
/// python3 -m pytest -q        python3 -m pytest …
/// git push origin main        exactly that, since `git push …` can delete
/// python3 -c 'print(1)'       nothing
/// ```
pub fn scope(command: &[String]) -> Result<Scope<'_>, NoRule> {
    let mut start = 0;
    while let Some(length) = wrapper_length(&command[start..]) {
        start += length;
    }
    let inner = &command[start..];
    let scope = match prefix_length(inner)? {
        Some(length) => Scope { words: &command[..start + length], reach: Reach::Prefix },
        None => Scope { words: command, reach: Reach::Exact },
    };
    if scope.words.len() > MOST_WORDS || !scope.words.iter().all(|word| is_plain(word)) {
        return Err(NoRule::TooParticular);
    }
    Ok(scope)
}

/// The weightiest reason against a rule for a script: what its commands are, and then any syntax
/// beyond what the agent's rules can match.
pub fn check(sequence: &Sequence, matchable: &[Syntax]) -> Result<(), NoRule> {
    let mut reasons: Vec<NoRule> = Vec::new();
    for command in &sequence.commands {
        reasons.extend(scope(command).err().filter(|&reason| reason != NoRule::TooParticular));
    }
    for syntax in sequence.syntax.iter().filter(|syntax| !matchable.contains(syntax)) {
        reasons.push(match syntax {
            Syntax::Variable => NoRule::Variables,
            Syntax::FileRedirect | Syntax::QuietRedirect => NoRule::Redirect,
            Syntax::Structure | Syntax::Pattern | Syntax::QuotedText | Syntax::Comment => {
                NoRule::ShellSyntax
            }
        });
    }
    reasons.into_iter().min().map_or(Ok(()), Err)
}

/// The program and subcommand of the command that matters most in a script.
pub(super) fn topic(commands: &[Vec<String>]) -> Option<String> {
    let triviality = |command: &&Vec<String>| {
        (scope(command).is_ok(), is_among(programs::WITHOUT_SUBCOMMANDS, command))
    };
    let command = commands.iter().filter(|command| !command.is_empty()).min_by_key(triviality)?;
    let named = matched(programs::WITH_SUBCOMMANDS, command).unwrap_or(0);
    let has_subcommand = command.get(named).is_some_and(|word| is_subcommand(word));
    Some(command[..(named + usize::from(has_subcommand)).max(1)].join(" "))
}

pub fn deletes(command: &[String]) -> bool {
    let Some((path, arguments)) = command.split_first() else { return false };
    if is_among(programs::DELETING, command) || programs::program(path).starts_with("mkfs.") {
        return true;
    }
    if is_among(programs::WITHOUT_SUBCOMMANDS, command) {
        return false;
    }
    let is_deleting_option = |word: &String| {
        programs::DELETING_OPTIONS.iter().any(|option| word.starts_with(option))
            || (is_among(programs::DELETING_BY_LETTER, command) && removes_a_ref(word))
    };
    let mut subcommands = arguments.iter().take_while(|word| is_subcommand(word));
    names_deletion(programs::program(path))
        || subcommands.any(|word| names_deletion(word))
        || arguments.iter().any(is_deleting_option)
}

/// Whether a name such as `db:drop` or `deleteIssue` has a word for deleting in it.
pub fn names_deletion(name: &str) -> bool {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    spaced.split(|c: char| !c.is_alphabetic()).any(|word| programs::DELETING_WORDS.contains(&word))
}

/// `-D`, `--force`, `:old` and `+new`.
fn removes_a_ref(word: &str) -> bool {
    let is_short_option = word.starts_with('-') && !word.starts_with("--");
    (is_short_option && word.contains(['d', 'D', 'f']))
        || word.starts_with("--force")
        || word == "--mirror"
        || word.starts_with([':', '+'])
}

/// How many words come before the command that this one runs.
fn wrapper_length(command: &[String]) -> Option<usize> {
    match command {
        [program, limit, ..] if is_timeout(program) && limit.starts_with(char::is_numeric) => {
            Some(2)
        }
        [path, flag, ..] if programs::program(path).starts_with("python") && flag == "-m" => {
            Some(2)
        }
        _ => matched(RUNNERS, command),
    }
}

fn is_timeout(path: &str) -> bool {
    matches!(programs::program(path), "timeout" | "gtimeout")
}

/// None if only the whole command may be allowed.
fn prefix_length(command: &[String]) -> Result<Option<usize>, NoRule> {
    // A wrapper's option hides where its command begins.
    let Some(path) = command.first().filter(|word| !word.starts_with('-') && !is_timeout(word))
    else {
        return Err(NoRule::RunsAnything);
    };
    if deletes(command) {
        return Err(NoRule::Deletes);
    }
    if is_among(programs::RAISING_RIGHTS, command) {
        return Err(NoRule::RaisesRights);
    }
    let runs_found = programs::program(path) == "find"
        && command.iter().any(|word| word.starts_with("-exec") || word.starts_with("-ok"));
    if runs_found || is_among(programs::RUNNING_ANYTHING, command) {
        return Err(NoRule::RunsAnything);
    }
    if is_interpreter(path) {
        return match command.get(1) {
            Some(script) if names_deletion(programs::program(script)) => Err(NoRule::Deletes),
            Some(script) if is_script(script) => {
                let has_subcommand = command.get(2).is_some_and(|word| is_subcommand(word));
                if has_subcommand && names_deletion(&command[2]) {
                    return Err(NoRule::Deletes);
                }
                // Without it, a rule for `manage.py test` would allow `manage.py flush`.
                Ok(Some(2 + usize::from(has_subcommand)))
            }
            _ => Err(NoRule::RunsAnything),
        };
    }
    if is_among(programs::WITHOUT_SUBCOMMANDS, command) {
        return Ok(Some(1));
    }

    let length = subcommand_length(command);
    if let Some(length) = length
        && !is_among(programs::ONLY_EXACTLY, command)
    {
        if leaves_code_open(&command[..length]) {
            return Err(NoRule::RunsAnything);
        }
        return Ok(Some(length));
    }
    // Options come before the subcommand, as in `git -C web clean`, so it can be any word.
    let may_delete = |word: &String| is_subcommand(&word.to_lowercase()) && names_deletion(word);
    if length.is_none() && command.iter().any(may_delete) {
        return Err(NoRule::Deletes);
    }
    // Some agents have only rules for a prefix, and for them this would be `git …`.
    let named = matched(programs::WITH_SUBCOMMANDS, command).unwrap_or(1);
    if command[named..].iter().all(|word| word.starts_with('-')) && length.is_none() {
        return Err(NoRule::TooParticular);
    }
    Ok(None)
}

/// It catches the wrappers that no list has, such as `yarn node` and `pixi run`.
fn leaves_code_open(prefix: &[String]) -> bool {
    let [_, .., last] = prefix else { return false };
    let runs = is_interpreter(last) || programs::RUNNING_WORDS.contains(&last.as_str());
    runs && !is_among(programs::RUNNING_THE_PROJECT, prefix)
}

fn is_interpreter(path: &str) -> bool {
    let name = programs::program(path).trim_end_matches(|c: char| c.is_numeric() || c == '.');
    programs::INTERPRETERS.contains(&name)
}

/// The words up to the last subcommand. None if one that is needed is not in its place.
fn subcommand_length(command: &[String]) -> Option<usize> {
    let is_at = |position: usize| command.get(position).is_some_and(|word| is_subcommand(word));
    if is_among(programs::WITH_TWO_SUBCOMMANDS, command) {
        let count = (1..).take_while(|&position| is_at(position)).count();
        return if count < 2 { None } else { Some(1 + count.min(3)) };
    }
    let Some(named) = matched(programs::WITH_SUBCOMMANDS, command) else {
        if is_at(1) {
            return Some(2);
        }
        // An unknown program may run its arguments, or take its subcommand after options.
        let is_projects_own = is_script(&command[0]) && !command[0].starts_with('/');
        return is_projects_own.then_some(1);
    };
    let has_target = is_at(named) || command.get(named).is_some_and(|word| is_script(word));
    if has_target { Some(named + 1) } else { None }
}

fn is_subcommand(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}

/// A file that stays what it is. Anyone can write another to the same temporary path.
fn is_script(word: &str) -> bool {
    let is_passing = ["-", "/dev/", "/proc/", "/tmp/"].iter().any(|start| word.starts_with(start));
    word.contains(['.', '/']) && is_plain(word) && !is_passing
}

fn is_plain(word: &str) -> bool {
    (1..=100).contains(&word.len())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@,+%".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `expected` ends in `…` for a prefix, or is the name of a reason.
    #[track_caller]
    fn check(command: &str, expected: &str) {
        let words = shlex::split(command).expect("the command is quoted well");
        let found = match scope(&words) {
            Ok(Scope { words, reach: Reach::Prefix }) => format!("{} …", words.join(" ")),
            Ok(Scope { words, reach: Reach::Exact }) => words.join(" "),
            Err(reason) => reason.name().to_owned(),
        };
        assert_eq!(found, expected, "{command}");
    }

    #[test]
    fn a_rule_reaches_as_far_as_the_subcommand_or_script() {
        check("git commit -m 'remove it'", "git commit …");
        check("npm run test:unit -- -u", "npm run test:unit …");
        check("gh pr view 12", "gh pr view …");
        check("cargo run -- -v", "cargo run …");
        check("touch clean", "touch …");
        check("./deploy.sh staging", "./deploy.sh staging …");
        check("sh deploy.sh -v", "sh deploy.sh …");
        check("python3.12 -m pytest tests", "python3.12 -m pytest …");
        check("timeout 60 uv run python tools/gen.py 1", "timeout 60 uv run python tools/gen.py …");
        check("python3 manage.py test shop", "python3 manage.py test …");
        check(".venv/bin/python -m pytest -q", ".venv/bin/python -m pytest …");
    }

    #[test]
    fn a_command_that_other_options_make_harmful_is_allowed_only_as_it_was() {
        check("git push origin main", "git push origin main");
        check("git -C web status", "git -C web status");
        check("sed -i 's/a b/c/' x", "too_particular");
        check("git --version", "too_particular");
        check("npm run", "too_particular");
        check("git checkout -b remove-dead-code", "git checkout -b remove-dead-code");
    }

    #[test]
    fn an_unknown_program_gets_no_rule_for_all_of_its_arguments() {
        check("gtimeout 60 npm test", "gtimeout 60 npm test …");
        check("/usr/bin/timeout 60 npm test", "/usr/bin/timeout 60 npm test …");
        check("gsutil -m cp a b", "gsutil -m cp a b");
        check("dotenv -e .env -- npm test", "dotenv -e .env -- npm test");
        check("./deploy.sh -v", "./deploy.sh …");
    }

    #[test]
    fn nothing_that_runs_any_code_gets_a_rule() {
        #[rustfmt::skip]
        let commands = [
            "python3", "/usr/bin/python3.11 -c 1", "python3 -", "python3 -m", "node -e 1", "bash -lc ls",
            "sh", "bash /tmp/x.sh", "uv run", "uv run python", "uv run --with x pytest", "npx -y x",
            "env ls", "xargs ls", "timeout -k 1 5 ls", "docker run alpine", "find . -exec ls {} +",
            "yarn node -e 1", "pixi run ls", "python3 -m timeit 1",
        ];
        for command in commands {
            check(command, "runs_anything");
        }
        check("nohup /usr/bin/sudo ls", "raises_rights");
    }

    #[test]
    fn nothing_that_deletes_gets_a_rule() {
        #[rustfmt::skip]
        let commands = [
            "/bin/rm a", "timeout 5 rm a", "npx rimraf dist", "git clean -fd", "git -C web clean -f",
            "git branch -D old", "git push origin :old", "git push -f", "git reset --hard",
            "find . -delete", "rsync --delete a b", "docker image prune", "kubectl -n a delete pod b",
            "aws s3 rm s3://a", "npm run db:drop", "curl -X DELETE localhost", "sh wipe-db.sh",
        ];
        for command in commands {
            check(command, "deletes");
        }
    }
}
