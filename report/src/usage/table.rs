//! Usage as people read it: short figures with their standing, a bar by cost, and a total.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::civil::Date;
use spanwatch_model::{Counted, Totals};

use super::{Grouping, Row, Usage};
use crate::short_ids::ShortIds;
use crate::{figures, text};

const FIGURE_TITLES: [&str; 6] =
    ["REQUESTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"];
const LONGEST_LABEL: usize = 32;
const LONGEST_BAR: usize = 24;
const SHORTEST_BAR: usize = 4;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// How sessions and folders are written in short.
pub struct Names<'a> {
    pub ids: ShortIds<'a>,
    pub home: Option<&'a str>,
}

impl Usage<'_> {
    /// The bars take what the figures leave of `width`.
    pub fn to_text(&self, width: usize, names: &Names<'_>) -> String {
        let period = self.period.words().map(|words| format!(" {words}")).unwrap_or_default();
        if self.rows.is_empty() {
            return format!("No usage{period}.\n");
        }
        let mut lines = self.table(width, names);
        lines.push(String::new());
        lines.push(format!("{}{period}.", figures::plural(self.sessions, "session")));
        if self.totals.estimated > 0 {
            lines.push("Costs are by list prices, which a subscription does not pay.".into());
        }
        if !self.unpriced_models.is_empty() {
            lines.push(figures::unpriced(self.unpriced_models.iter().copied()));
        }
        lines.extend(figures::missing_tokens(&self.totals));
        lines.join("\n") + "\n"
    }

    fn table(&self, width: usize, names: &Names<'_>) -> Vec<String> {
        let mut header = vec![self.grouping.name().to_uppercase()];
        match self.grouping {
            Grouping::Session => header.push("TITLE".into()),
            Grouping::Branch => header.push("PROJECT".into()),
            _ => {}
        }
        let labels = header.len();
        header.extend(FIGURE_TITLES.map(String::from));

        let mut cells = vec![header];
        for row in &self.rows {
            let mut line = self.label_cells(row, names);
            line.extend(figure_cells(&row.totals));
            cells.push(line);
        }
        let mut total = vec!["total".to_owned()];
        total.resize(labels, String::new());
        total.extend(figure_cells(&self.totals));
        cells.push(total);

        let mut lines = text::columns(&cells, labels);
        let table_width = text::width(&lines[0]);
        let room = width.saturating_sub(table_width + 1).min(LONGEST_BAR);
        let dearest = self.rows.iter().map(dollars).fold(0.0, f64::max);
        if self.rows.len() > 1 && room >= SHORTEST_BAR && dearest > 0.0 {
            for (line, row) in lines[1..].iter_mut().zip(&self.rows) {
                if dollars(row) > 0.0 {
                    *line += &format!(" {}", bar(dollars(row) / dearest, room));
                }
            }
        }
        lines.insert(lines.len() - 1, "─".repeat(table_width));
        lines
    }

    fn label_cells(&self, row: &Row<'_>, names: &Names<'_>) -> Vec<String> {
        let key = text::line(row.key.as_deref().unwrap_or("?"));
        let fit = |label: &str| text::fit(&text::line(label), LONGEST_LABEL).into_owned();
        match self.grouping {
            Grouping::Day => match key.parse::<Date>() {
                Ok(date) => vec![date.strftime("%Y-%m-%d %a").to_string()],
                Err(_) => vec![key],
            },
            Grouping::Project => {
                vec![text::fit_end(&text::shorten_path(&key, names.home), LONGEST_LABEL)]
            }
            Grouping::Model | Grouping::Agent => vec![fit(&key)],
            Grouping::Session => {
                let title = row.spenders.iter().find_map(|spender| spender.session.title());
                vec![names.ids.of(&key), fit(title.unwrap_or_default())]
            }
            Grouping::Branch => vec![fit(&key), fit(&projects(row))],
        }
    }
}

/// The name of a row's project, or how many it has.
fn projects(row: &Row<'_>) -> String {
    let projects: BTreeSet<&str> =
        row.spenders.iter().filter_map(|spender| spender.project.as_deref()).collect();
    if projects.len() > 1 {
        return figures::plural(projects.len() as u64, "project");
    }
    let name = projects.first().and_then(|project| Path::new(project).file_name());
    name.map_or("?".into(), |name| name.to_string_lossy().into_owned())
}

fn figure_cells(totals: &Totals) -> [String; FIGURE_TITLES.len()] {
    let [input, output, cache_read, cache_write] =
        totals.buckets().map(|bucket| figures::marked(bucket, figures::count));
    let requests = figures::exact(totals.known(Counted::REQUESTS));
    [requests, input, output, cache_read, cache_write, figures::cost(totals)]
}

fn dollars(row: &Row<'_>) -> f64 {
    row.totals.cost().value().map_or(0.0, |cost| cost.usd())
}

/// Even the least share shows.
fn bar(share: f64, cells: usize) -> String {
    let eighths = ((share * cells as f64 * 8.0).round() as usize).max(1);
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
