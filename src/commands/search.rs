//! `spanwatch search`: text in all sessions, or the calls that touched a file.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use spanwatch_ingest::api::tools;
use spanwatch_model::insight::Archived;
use spanwatch_model::query::Search;
use spanwatch_report::events::Masking;
use spanwatch_report::json;
use spanwatch_report::search::{Emphasis, Listing, Query, WantedFile};
use spanwatch_report::short_ids::ShortIds;
use spanwatch_store::Collection;
use spanwatch_store::search::Sieve;

use crate::cli::SearchArgs;
use crate::load::collect;
use crate::output;

/// Sessions are searched in rounds, so that the newest hits are printed at once. Each round is
/// twice the last, since a file with many sessions is read again for each.
const FIRST_ROUND: usize = 4;

struct Searcher<'a> {
    args: &'a SearchArgs,
    collection: &'a Collection,
    query: &'a Query,
    sieve: Sieve,
    listing: Listing<'a>,
}

pub fn run(args: &SearchArgs) -> Result<ExitCode> {
    let zone = TimeZone::system();
    let (pattern, paths) = pattern_and_paths(args);
    let mut query = Query {
        pattern: pattern.map(Search::new).transpose().context("the pattern is not valid")?,
        file: None,
        period: args.period.resolve(&zone)?,
        parse_input: tools::parse,
    };
    if let Some(file) = &args.file {
        query.file = Some(WantedFile::new(file, &std::env::current_dir().unwrap_or_default()));
    }
    let sieve = Sieve::new(query.file.as_ref().map(WantedFile::name), query.pattern.as_ref());

    let collection = collect(&paths)?;
    let home = output::home();
    let has_colour = std::io::stdout().is_terminal() && output::is_colour_wanted();
    let listing = Listing {
        pattern: query.pattern.as_ref(),
        ids: ShortIds::among(collection.sessions.iter().map(|session| &session.digest)),
        zone: &zone,
        home: home.as_deref(),
        width: output::width(),
        emphasis: if has_colour { Emphasis::Colour } else { Emphasis::None },
    };
    let searcher = Searcher { args, collection: &collection, query: &query, sieve, listing };
    let is_found = searcher.print_all()?;
    output::warn_of_damage(&collection.intake);
    if !is_found && !args.json {
        output::warn("No match.");
    }
    Ok(if is_found { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `--file` needs no pattern, so there a first word that is plainly a path is one.
fn pattern_and_paths(args: &SearchArgs) -> (Option<&str>, Vec<PathBuf>) {
    let mut paths = args.paths.clone();
    if let Some(word) = &args.pattern
        && args.file.is_some()
        && word.contains(['/', '.'])
        && Path::new(word).exists()
    {
        paths.insert(0, word.into());
        return (None, paths);
    }
    (args.pattern.as_deref(), paths)
}

impl Searcher<'_> {
    /// Returns whether anything was found.
    fn print_all(&self) -> Result<bool> {
        let mut sessions = Vec::from_iter(&self.collection.sessions);
        sessions.retain(|session| self.query.period.touches(&session.digest));
        sessions.sort_by_key(|session| Reverse(session.digest.last));

        let mut out = output::stdout();
        let mut is_found = false;
        let mut left = &sessions[..];
        let mut size = FIRST_ROUND;
        while !left.is_empty() {
            let (round, rest) = left.split_at(size.min(left.len()));
            for text in self.search(round)? {
                if is_found && !self.args.json {
                    writeln!(out)?;
                }
                is_found = true;
                out.write_all(text.as_bytes())?;
            }
            out.flush()?;
            left = rest;
            size *= 2;
        }
        Ok(is_found)
    }

    /// What to print for each session that has hits, in the same order.
    fn search(&self, sessions: &[&Archived]) -> Result<Vec<String>> {
        let sessions = self.sieve.sift(sessions.to_vec(), self.collection);
        let positions: HashMap<_, usize> =
            sessions.iter().enumerate().map(|(index, it)| (it.digest.key(), index)).collect();
        let found = self.collection.visit(&sessions, |session, bodies| {
            let position = *session.keys.iter().find_map(|key| positions.get(key))?;
            let digest = &sessions[position].digest;
            let masking = if self.args.no_mask { Masking::Off } else { Masking::On(bodies) };
            let hits = self.query.hits(session, bodies, masking);
            if hits.is_empty() {
                return None;
            }
            if !self.args.json {
                return Some((position, Ok(self.listing.of(digest, session, &hits, masking))));
            }
            let lines = hits.iter().map(|hit| json::Hit::new(digest, hit, masking));
            let lines = lines.map(|hit| Ok(output::json_line(&hit)? + "\n"));
            Some((position, lines.collect()))
        });
        let mut found: Vec<(usize, Result<String>)> = found.into_iter().flatten().collect();
        found.sort_by_key(|(position, _)| *position);
        found.into_iter().map(|(_, text)| text).collect()
    }
}
