//! What is known about programs, as far as it bears on how wide a rule may be.

/// Entries are a program, or a program and its first arguments.
pub type Names = &'static [&'static str];

#[rustfmt::skip]
pub const DELETING: Names = &[
    "rm", "rmdir", "unlink", "shred", "srm", "trash", "trash-put", "rimraf", "truncate", "dd", "mkfs",
    "wipefs", "dropdb", "git stash clear", "git reflog expire", "git filter-branch", "aws s3 rb",
];

/// As a subcommand, a script's name or a part of a tool's name.
#[rustfmt::skip]
pub const DELETING_WORDS: Names = &[
    "rm", "rmi", "remove", "delete", "del", "destroy", "prune", "purge", "clean", "uninstall", "drop",
    "wipe", "erase", "rimraf", "terminate",
];

pub const DELETING_OPTIONS: Names = &["--delete", "-delete", "--remove", "--prune", "--hard"];

/// For these, `-d` deletes and `--force` overwrites.
pub const DELETING_BY_LETTER: Names = &["git branch", "git tag", "git push"];

pub const RAISING_RIGHTS: Names = &["sudo", "sudoedit", "doas", "su", "pkexec", "runuser"];

/// They run what they are given, and their arguments do not show plainly what that is.
#[rustfmt::skip]
pub const RUNNING_ANYTHING: Names = &[
    "env", "eval", "exec", "command", "builtin", "source", ".", "trap", "xargs", "parallel", "watch",
    "busybox", "chroot", "nsenter", "unshare", "setsid", "stdbuf", "ionice", "caffeinate", "flock",
    "strace", "ltrace", "gdb", "lldb", "script", "ssh", "tmux", "screen", "vi", "vim", "nvim", "emacs",
    "awk", "gawk", "mawk", "sqlite3", "psql", "mysql", "redis-cli", "mongosh", "deno eval", "bun exec",
    "docker run", "docker exec", "docker compose run", "docker compose exec", "docker container run",
    "docker container exec", "podman run", "podman exec", "kubectl exec", "kubectl run",
    "git submodule foreach", "git bisect run", "nix-shell", "nix develop", "nix shell", "mise exec",
    "mise x", "direnv exec", "rustup run", "timeit", "pdb", "runpy", "cProfile", "code", "IPython",
];

/// As the last word of a rule they leave open what is run, as in `rye run`.
pub const RUNNING_WORDS: Names = &["run", "exec", "eval", "shell", "repl", "ssh", "x", "dlx"];

/// Despite that word, they run only the project or its checks.
pub const RUNNING_THE_PROJECT: Names =
    &["cargo run", "dotnet run", "swift run", "make run", "vitest run", "golangci-lint run"];

/// Safe only together with the script or module that they run. A version may follow the name.
#[rustfmt::skip]
pub const INTERPRETERS: Names = &[
    "sh", "bash", "zsh", "dash", "ash", "ksh", "csh", "tcsh", "fish", "nu", "pwsh", "powershell", "cmd",
    "python", "pypy", "ipython", "py", "node", "nodejs", "tsx", "ts-node", "ruby", "irb", "perl", "php",
    "lua", "luajit", "Rscript", "R", "julia", "osascript", "tclsh", "expect", "java", "groovy", "elixir",
];

/// Other arguments would make them delete, overwrite, send or run anything.
#[rustfmt::skip]
pub const ONLY_EXACTLY: Names = &[
    "find", "fd", "sed", "rsync", "scp", "cp", "mv", "ln", "tee", "install", "tar", "zip", "unzip",
    "chmod", "chown", "kill", "pkill", "killall", "curl", "wget", "nc", "open", "crontab", "git push",
    "git branch", "git tag", "git reset", "git checkout", "git switch", "git restore", "git stash",
    "git worktree", "git remote", "git config", "git rebase", "git submodule", "git update-ref",
    "gh api", "terraform apply", "kubectl apply", "docker compose down", "aws s3 sync",
];

/// Their first argument is a file or a text, and no subcommand.
#[rustfmt::skip]
pub const WITHOUT_SUBCOMMANDS: Names = &[
    "cd", "pwd", "ls", "cat", "head", "tail", "wc", "grep", "rg", "sort", "uniq", "cut", "tr", "jq",
    "diff", "echo", "printf", "true", "sleep", "which", "touch", "mkdir", "stat", "file", "du", "df",
    "tree", "ps", "lsof", "date", "pytest", "unittest", "mypy", "black", "flake8", "tsc", "eslint",
    "prettier", "jest", "mocha", "rspec", "gofmt", "rustfmt", "shellcheck",
];

/// What they do is known only from the subcommand or target that follows.
#[rustfmt::skip]
pub const WITH_SUBCOMMANDS: Names = &[
    "git", "gh", "npm", "pnpm", "yarn", "bun", "deno", "cargo", "go", "pip", "pip3", "uv", "poetry",
    "bundle", "gem", "composer", "dotnet", "mvn", "mvnw", "gradle", "gradlew", "make", "just", "task",
    "rake", "mise", "nix", "rustup", "docker", "docker-compose", "podman", "kubectl", "helm",
    "terraform", "aws", "gcloud", "az", "brew", "apt", "apt-get", "systemctl", "npm run",
    "npm run-script", "pnpm run", "yarn run", "bun run", "deno run", "deno task", "go run", "mise run",
    "uv pip", "uv tool", "pnpm workspace", "yarn workspace", "docker compose", "docker container",
    "docker image", "docker volume", "docker network", "docker system", "kubectl config",
];

/// Each of their subcommands has subcommands of its own.
pub const WITH_TWO_SUBCOMMANDS: Names = &["gh", "aws", "gcloud", "az"];

/// How many words the longest entry has that a command starts with.
pub fn matched(names: Names, command: &[String]) -> Option<usize> {
    let (path, arguments) = command.split_first()?;
    let program = program(path);
    let mut longest = None;
    for entry in names.iter().filter(|entry| entry.starts_with(program)) {
        let mut parts = entry.split(' ');
        if parts.next() != Some(program) {
            continue;
        }
        let rest: Vec<&str> = parts.collect();
        if arguments.get(..rest.len()).is_some_and(|given| given == rest) {
            longest = longest.max(Some(rest.len() + 1));
        }
    }
    longest
}

pub fn is_among(names: Names, command: &[String]) -> bool {
    matched(names, command).is_some()
}

/// Without its folder.
pub fn program(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
