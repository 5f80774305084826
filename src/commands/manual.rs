//! What is installed beside the program: completions and the man page, both made from the command
//! line's definition.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use crate::cli::Cli;
use crate::output;

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    // clap_complete panics when it cannot write, which a closed pipe would cause.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "spanwatch", &mut script);
    print(&script)
}

/// One page, with a section for each command.
pub fn man() -> Result<()> {
    let (mut command, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    command.build();
    let main = Man::new(command.clone());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_description_section,
        Man::render_options_section,
    ] {
        section(&main, &mut page)?;
    }
    for subcommand in command.get_subcommands() {
        let (own, mut text) = (Man::new(subcommand.clone()), Vec::new());
        for section in [
            Man::render_synopsis_section,
            Man::render_description_section,
            Man::render_options_section,
        ] {
            section(&own, &mut text)?;
        }
        let text = String::from_utf8_lossy(&text).replace(".SH ", ".SS ");
        write!(page, ".SH \"SPANWATCH {}\"\n{text}", subcommand.get_name().to_uppercase())?;
    }
    main.render_extra_section(&mut page)?;
    print(&page)
}

pub fn licences() -> Result<()> {
    print(spanwatch_ui::syntax_licences().as_bytes())
}

fn print(text: &[u8]) -> Result<()> {
    let mut out = output::stdout();
    out.write_all(text)?;
    Ok(out.flush()?)
}
