//! The command line. Help, the man page and completions all come from this definition.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use spanwatch_report::export::ExportFormat;

use crate::addresses::Addresses;
use crate::setup::agents::WiredAgent;

const EXAMPLES: &str = "\
Examples:
  spanwatch demo                      play a recorded run
  spanwatch                           watch whichever agent runs next
  spanwatch run -- claude             start an agent wired to the viewer
  spanwatch replay                    browse the newest eval run in ./.niceeval
  spanwatch doctor run.spanwatch      say why content is missing
  spanwatch summary --json ~/.claude  totals for scripts";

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

    /// Files or folders to open at their end and follow. `-` is stdin, and a URL attaches to an eve
    /// session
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
    /// Say what is missing, why, and how to fix it
    Doctor(DoctorArgs),
    /// Write sessions as Markdown, OTLP or a Perfetto trace, with secrets masked
    Export(ExportArgs),
    /// Print the merged event stream, a line for each event
    Events(EventsArgs),
    /// Compare two runs: side by side on a terminal, and as plain text in a pipe
    Diff(DiffArgs),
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
    /// Print the licences of the syntax definitions that are built in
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
    /// Files or folders to play. Without any, the newest eval run under ./.niceeval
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
    /// The recording to create, which is never an existing file. Without one, OTLP, hooks and
    /// statuses go to the journal
    pub file: Option<PathBuf>,

    #[command(flatten)]
    pub network: NetworkArgs,
}

#[derive(Args)]
pub struct SummaryArgs {
    /// Files, folders or eve URLs to read, `-` for stdin. Without any, the agents' own folders
    pub paths: Vec<PathBuf>,

    /// Print JSON
    #[arg(long)]
    pub json: bool,

    /// Also list each session's prompts, tool calls and human prompts
    #[arg(long)]
    pub steps: bool,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// Files, folders or eve URLs to examine, `-` for stdin. Without any, the set-up is checked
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
pub struct ExportArgs {
    /// Files or folders to read, `-` for stdin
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

    /// Leave out all text: prompts, replies, inputs, outputs, titles and folders
    #[arg(long)]
    pub no_content: bool,

    /// Leave secrets as they are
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
    /// Files or folders to read, `-` for stdin. Without any, the agents' own folders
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
    /// The first run: a file or a folder
    pub a: PathBuf,

    /// The second run
    pub b: PathBuf,

    /// The start of each session's id, where a path holds several. Without it, the newest
    #[arg(long, num_args = 2, value_names = ["ID_A", "ID_B"])]
    pub sessions: Vec<String>,

    #[command(flatten)]
    pub look: LookArgs,
}
