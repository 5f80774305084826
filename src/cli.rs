//! The command line. Help, the man page and completions all come from this definition.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use jiff::tz::TimeZone;
use spanwatch_ingest::api::now;
use spanwatch_report::export::{ExportFormat, TurnRange};
use spanwatch_report::period::{Day, Period, PeriodError};
use spanwatch_report::usage::Grouping;

use crate::addresses::Addresses;
use crate::setup::agents::WiredAgent;

const EXAMPLES: &str = "\
Examples:
  spanwatch demo                      play a recorded run
  spanwatch                           watch whichever agent runs next
  spanwatch run -- claude             start an agent wired to the viewer
  spanwatch usage --since 7d          what this week cost
  spanwatch search --file src/tax.py  which sessions touched a file
  spanwatch replay                    browse the newest eval run in ./.niceeval
  spanwatch doctor run.spanwatch      say why content is missing
  spanwatch summary --json ~/.claude  totals for scripts";

const ABOUT_THE_JOURNAL: &str = "\
What exists nowhere else (OTLP, hooks, pipes and your answers) is kept in a journal, so that a
session outlives the viewer. It is in ~/.local/state/spanwatch/journal, only you can read it, and it
holds prompts and outputs as they came, secrets included. The catalog, in ~/.cache/spanwatch, has
each session's title, folder and totals. An agent's own files are never copied or erased.

In ~/.config/spanwatch/config.toml:
  keep_days = 30   how long the journal keeps anything. 0 turns it off
  spool_mb = 4000  how large it can grow before its oldest part goes";

const GAP_FIELDS: [&str; 8] =
    ["prompt", "reply", "thinking", "tool_input", "tool_output", "usage", "spans", "records"];

/// A terminal debugger for AI agents: one live tree from OpenTelemetry and transcripts.
///
/// With no path, it listens for OTLP on loopback ports 4318 and 4317, follows the agents' own
/// folders, and shows the newest session.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Files, folders or sessions' ids to open at their end and follow. `-` is stdin, and a URL
    /// attaches to an eve session
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub view: ViewArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Play a bundled recording of a real run: no agent, key or network needed
    Demo(ViewArgs),
    /// Play a saved run from its start
    Replay(ReplayArgs),
    /// Start an agent, or any program, wired to the viewer
    Run(RunArgs),
    /// Wire an agent to the viewer for good, in its own settings file
    Setup(SetupArgs),
    /// Keep the journal without a screen, or save OTLP to a file, until interrupted
    Record(RecordArgs),
    /// Print totals by session
    Summary(SummaryArgs),
    /// Print tokens and cost by day, project, model, agent, session or branch
    Usage(UsageArgs),
    /// Find text in all sessions, or the calls that read or changed a file
    Search(SearchArgs),
    /// Print one line for tmux: how many sessions wait, work, have failed or have finished
    Status(StatusArgs),
    /// Erase a session, or everything, from what spanwatch keeps on disk
    #[command(after_help = ABOUT_THE_JOURNAL)]
    Forget(ForgetArgs),
    /// Say what is missing, why, and how to fix it
    Doctor(DoctorArgs),
    /// List the permission prompts that keep interrupting, and the rule that would end each
    Permissions(PermissionsArgs),
    /// Write sessions as Markdown, HTML, OTLP or a Perfetto trace, with secrets masked
    Export(ExportArgs),
    /// Print the merged event stream, a line for each event
    Events(EventsArgs),
    /// Compare two runs: side by side on a terminal, and as plain text in a pipe
    Diff(DiffArgs),
    /// Say which evals regressed in the newest run, and which failures share a cause
    Evals(EvalsArgs),
    /// What an agent's hooks call: passes the payload on stdin to the running viewer
    Hook {
        /// The agent that calls, unless its payload shows that
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    /// Print the licences of the price list and the syntax definitions that are built in
    Licences,
}

#[derive(Args, Default)]
pub struct ViewArgs {
    #[command(flatten)]
    pub network: NetworkArgs,

    /// Also save what the network and stdin bring to a new file
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,

    /// Stop before each call that matches, such as 'Edit' or 'Bash:rm *'. Can be repeated
    #[arg(long = "break", value_name = "TOOL[:GLOB]")]
    #[arg(value_parser = crate::hooks::breakpoints::parse)]
    pub breakpoints: Vec<String>,

    #[command(flatten)]
    pub look: LookArgs,
}

#[derive(Args, Default)]
pub struct LookArgs {
    /// default, dark, light, high-contrast, catppuccin, gruvbox, or a theme file
    #[arg(long, value_name = "NAME")]
    pub theme: Option<String>,

    /// Draw with ASCII only
    #[arg(long)]
    pub ascii: bool,

    /// Leave the mouse to the terminal, for selecting text
    #[arg(long)]
    pub no_mouse: bool,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// Files, folders or sessions' ids to play. Without any, the newest eval run in ./.niceeval or
    /// ./results
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub view: ViewArgs,
}

#[derive(Args, Default)]
pub struct NetworkArgs {
    /// Listen here, for HTTP and gRPC, in place of ports 4318 and 4317. Beyond loopback it needs a
    /// token
    #[arg(long, value_name = "HOST:PORT", value_parser = Addresses::parse)]
    pub listen: Option<Addresses>,

    /// Accept only requests with the bearer token in this file. SPANWATCH_TOKEN sets one too
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,

    /// Pass each request on, unchanged, to this OTLP endpoint. SPANWATCH_FORWARD_HEADERS adds
    /// headers
    #[arg(long, value_name = "URL")]
    pub forward: Option<String>,
}

#[derive(Args)]
pub struct RunArgs {
    /// Show the viewer here, and the command's output in a pane: for scripts and `claude -p`
    #[arg(long)]
    pub watch: bool,

    #[command(flatten)]
    pub view: ViewArgs,

    /// The program and its arguments, after `--`
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct SetupArgs {
    /// The agent whose settings get the hooks and the OTLP exporter
    #[arg(value_parser = wired_agents())]
    pub agent: WiredAgent,

    /// Only show the change
    #[arg(long, conflicts_with = "yes")]
    pub print: bool,

    /// Make the change without asking
    #[arg(long, short)]
    pub yes: bool,

    /// Remove what was added, and nothing else
    #[arg(long)]
    pub undo: bool,

    /// Where the viewer listens, if it is not running now and not on port 4318
    #[arg(long, value_name = "HOST:PORT", value_parser = Addresses::parse)]
    pub listen: Option<Addresses>,
}

fn wired_agents() -> impl TypedValueParser<Value = WiredAgent> {
    let agent = |name: String| WiredAgent::of_program(name.as_ref()).ok_or("no such agent");
    PossibleValuesParser::new(WiredAgent::all().map(WiredAgent::program)).try_map(agent)
}

#[derive(Args)]
pub struct RecordArgs {
    /// The recording to create, which is never an existing file. Without one, all that
    /// arrives goes to the journal
    pub file: Option<PathBuf>,

    #[command(flatten)]
    pub network: NetworkArgs,
}

#[derive(Args)]
pub struct SummaryArgs {
    /// Files, folders, sessions' ids or eve URLs, `-` for stdin. Without any, the agents' own
    /// folders and the journal
    pub paths: Vec<PathBuf>,

    /// Print JSON
    #[arg(long)]
    pub json: bool,

    /// Also list each session's prompts, tool calls and human prompts
    #[arg(long)]
    pub steps: bool,
}

#[derive(Args)]
pub struct PeriodArgs {
    /// The first day: a date such as 2026-11-05, or 7d for today and the six days before
    #[arg(long, value_name = "7d|DATE")]
    since: Option<Day>,

    /// The last day, which is included
    #[arg(long, value_name = "DATE")]
    until: Option<Day>,
}

impl PeriodArgs {
    pub fn resolve(&self, zone: &TimeZone) -> Result<Period, PeriodError> {
        Period::new(self.since, self.until, now(), zone)
    }
}

#[derive(Args)]
pub struct UsageArgs {
    /// Files, folders or sessions' ids. Without any, the agents' own folders and the journal
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub period: PeriodArgs,

    /// What gets a row
    #[arg(long, value_name = "WHAT", default_value = "day", value_parser = groupings())]
    pub by: Grouping,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

fn groupings() -> impl TypedValueParser<Value = Grouping> {
    let grouping = |name: String| {
        Grouping::ALL.into_iter().find(|grouping| grouping.name() == name).ok_or("no such grouping")
    };
    PossibleValuesParser::new(Grouping::ALL.map(Grouping::name)).try_map(grouping)
}

#[derive(Args)]
pub struct SearchArgs {
    /// A regular expression. Case matters only if it has a capital letter
    #[arg(required_unless_present = "file")]
    pub pattern: Option<String>,

    /// Files, folders or sessions' ids. Without any, the agents' own folders and the journal
    pub paths: Vec<PathBuf>,

    /// Only calls that read or changed this file, or one in this folder. A bare name is found in
    /// any project
    #[arg(long, value_name = "PATH")]
    pub file: Option<PathBuf>,

    #[command(flatten)]
    pub period: PeriodArgs,

    /// Print a JSON object on each line
    #[arg(long)]
    pub json: bool,

    /// Leave secrets as they are
    #[arg(long)]
    pub no_mask: bool,
}

#[derive(Args)]
pub struct StatusArgs {
    /// Print JSON, with each session
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ForgetArgs {
    /// A session's id, or the start of it
    #[arg(required_unless_present = "all")]
    pub id: Option<String>,

    /// Erase the whole journal and the catalog
    #[arg(long, conflicts_with = "id")]
    pub all: bool,

    /// Erase without asking
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// Files, folders, sessions' ids or eve URLs, `-` for stdin. Without any, the set-up and the
    /// newest sessions
    pub paths: Vec<PathBuf>,

    /// For the set-up check: where the viewer should be listening
    #[arg(long, value_name = "HOST:PORT", value_parser = Addresses::parse, conflicts_with = "paths")]
    pub listen: Option<Addresses>,

    /// Exit with 1 if one of these fields has a gap that is still open
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    #[arg(value_parser = GAP_FIELDS)]
    pub fail_on: Vec<String>,

    /// Print the fixes in the agent's own settings format, and not as shell exports
    #[arg(long)]
    pub settings: bool,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct PermissionsArgs {
    /// Files, folders or sessions' ids. Without any, the agents' own folders and the journal
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub period: PeriodArgs,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ExportArgs {
    /// Files, folders or sessions' ids, `-` for stdin
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,

    #[arg(long, default_value = "markdown", value_parser = export_formats())]
    pub format: ExportFormat,

    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Replace the file if it exists
    #[arg(long, requires = "output")]
    pub force: bool,

    /// Only the session whose id starts with this
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,

    /// Only these turns, with both ends included: 3, 3..5, 3.. or ..5
    #[arg(long, value_name = "RANGE")]
    pub turns: Option<TurnRange>,

    /// Short Markdown that fits a pull request: prompts, answers and the files changed
    #[arg(long)]
    pub brief: bool,

    /// Leave out all text: prompts, replies, inputs, outputs, titles and folders
    #[arg(long)]
    pub no_content: bool,

    /// Leave secrets and the home folder as they are
    #[arg(long, conflicts_with = "no_content")]
    pub no_mask: bool,
}

fn export_formats() -> impl TypedValueParser<Value = ExportFormat> {
    let names =
        ExportFormat::ALL.map(|format| PossibleValue::new(format.name()).help(format.purpose()));
    let format = |name: String| {
        ExportFormat::ALL.into_iter().find(|format| format.name() == name).ok_or("no such format")
    };
    PossibleValuesParser::new(names).try_map(format)
}

#[derive(Args)]
pub struct EventsArgs {
    /// Files, folders or sessions' ids, `-` for stdin. Without any, the agents' own folders and the
    /// journal
    pub paths: Vec<PathBuf>,

    /// Print a JSON object on each line
    #[arg(long)]
    pub json: bool,

    /// Go on printing events as they happen
    #[arg(short, long)]
    pub follow: bool,

    /// Leave secrets as they are
    #[arg(long)]
    pub no_mask: bool,
}

#[derive(Args)]
pub struct DiffArgs {
    /// The first run: a file, a folder or a session's id
    pub a: PathBuf,

    /// The second run
    pub b: PathBuf,

    /// The start of each session's id, where a path holds several. Without it, the newest
    #[arg(long, num_args = 2, value_names = ["ID_A", "ID_B"])]
    pub sessions: Vec<String>,

    #[command(flatten)]
    pub look: LookArgs,
}

#[derive(Args)]
pub struct EvalsArgs {
    /// A results folder, an experiment or a run. Without it, ./.niceeval or ./results
    pub path: Option<PathBuf>,

    /// Compare with the results here, in place of the earlier runs
    #[arg(long, value_name = "PATH")]
    pub baseline: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    pub json: bool,

    /// Print Markdown for a pull request
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,

    /// Exit with 1 on any of these, or if the results are too incomplete to tell
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',')]
    pub fail_on: Vec<FailOn>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    /// An eval fails that passed before
    Regression,
    /// An attempt failed
    Failure,
    /// An attempt errored
    Error,
}
