//! One page that needs nothing else: no script, font, image or link to another place.
//!
//! Maud escapes every value. The only text that is written as it is comes from this folder.

mod blocks;
mod overview;
mod prose;
mod scale;
mod turn;
mod verdict;
mod waterfall;

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use spanwatch_model::{Session, Time};

use super::excerpt::Excerpt;
use super::overview::Overview;
use super::texts::Texts;
use crate::figures;

/// If content did become markup, it could still neither run nor fetch anything. Bars are placed by
/// `style` attributes.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

/// One session's part of the page.
struct Chapter<'a> {
    /// Counted from one.
    number: usize,
    session: &'a Session,
    texts: &'a Texts<'a>,
    now: Time,
}

/// Writes a turn at a time, so that the page is never in memory as a whole.
pub(super) fn write(
    excerpts: &[Excerpt<'_>],
    texts: &Texts<'_>,
    now: Time,
    out: &mut dyn Write,
) -> io::Result<()> {
    let overviews: Vec<Overview> =
        excerpts.iter().map(|excerpt| Overview::new(excerpt, texts, now)).collect();
    writeln!(out, "{}\n<html lang=\"en\">\n{}\n<body>", DOCTYPE.0, head(&overviews).0)?;
    if overviews.len() > 1 {
        writeln!(out, "{}", overview::sessions(&overviews).0)?;
    }
    for (index, (excerpt, overview)) in excerpts.iter().zip(&overviews).enumerate() {
        let chapter = Chapter { number: index + 1, session: excerpt.session, texts, now };
        writeln!(out, "{}", chapter.overview(excerpt, overview).0)?;
        for position in excerpt.positions.clone() {
            writeln!(out, "{}", chapter.turn(position).0)?;
        }
    }
    writeln!(out, "{}\n</body>\n</html>", footer(texts).0)
}

impl Chapter<'_> {
    /// `turn` is counted from one.
    fn anchor(&self, turn: usize) -> String {
        format!("session-{}-turn-{turn}", self.number)
    }
}

fn head(overviews: &[Overview]) -> Markup {
    let title = match overviews {
        [only] => only.title.clone(),
        _ => figures::plural(overviews.len() as u64, "session"),
    };
    html! {
        head {
            meta charset="utf-8";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta name="color-scheme" content="light dark";
            title { (title) }
            style { (PreEscaped(include_str!("page.css"))) }
        }
    }
}

fn footer(texts: &Texts<'_>) -> Markup {
    html! {
        footer {
            "Exported by spanwatch " (env!("CARGO_PKG_VERSION"))
            @if !texts.has_content() {
                ", without content"
            } @else if texts.masked() > 0 {
                ", with " (figures::plural(texts.masked(), "secret")) " masked"
            }
            ". A figure with ≈ is an estimate, one with ≥ a lower bound, and ? is unknown."
        }
    }
}
