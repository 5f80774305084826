//! What is installed beside the program: completions and the man page, both made from the command
//! line's definition.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use crate::cli::Cli;
use crate::output;

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    // clap_complete panics when it cannot write, which a closed pipe would cause.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "spanwatch", &mut script);
    output::print(&script)
}

/// One page, with a section for each command.
pub fn man() -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let main = Man::new(command.clone());
    main.render_title(&mut page)?;
    main.render_name_section(&mut page)?;
    render_usage(&main, &mut page)?;
    for subcommand in command.get_subcommands() {
        let mut text = Vec::new();
        render_usage(&Man::new(subcommand.clone()), &mut text)?;
        // A command's sections become subsections under its name.
        let text = String::from_utf8_lossy(&text).replace(".SH ", ".SS ");
        write!(page, ".SH \"SPANWATCH {}\"\n{text}", subcommand.get_name().to_uppercase())?;
    }
    main.render_extra_section(&mut page)?;
    output::print(&page)
}

fn render_usage(man: &Man, page: &mut Vec<u8>) -> io::Result<()> {
    man.render_synopsis_section(page)?;
    man.render_description_section(page)?;
    man.render_options_section(page)
}

pub fn licences() -> Result<()> {
    let syntaxes = spanwatch_ui::syntax_licences();
    output::print(format!("{}\n{syntaxes}", spanwatch_store::prices::LICENCE).as_bytes())
}
