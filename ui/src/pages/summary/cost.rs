//! What it cost: in all, and by model, turn, subagent and request.

use ratatui::text::{Line, Span};
use spanwatch_model::Totals;
use spanwatch_model::insight::Spender;
use spanwatch_report::{figures, text};

use super::chart::Chart;
use super::sheet::{Entry, Sheet};

const COSTLIEST: usize = 5;

impl Sheet<'_> {
    pub(super) fn cost(&mut self) {
        let session = self.session;
        let totals = session.totals;
        if totals.tokens.total().is_none() && !totals.cost().is_known() {
            self.heading("Cost", "");
            return self.remark("Unknown: nothing has reported any tokens.");
        }
        self.heading("Cost", &figures::cost(&totals));
        self.say(Span::default(), &figures::tokens(&totals), None);
        let spending = session.spending();
        let mut itemised = Totals::default();
        for (_, spent) in &spending.models {
            itemised += spent;
        }
        self.caveats(&totals, &itemised);

        let samples = session.context_series();
        if samples.len() > 1 {
            let chart = Chart { samples: &samples, width: self.width, theme: self.theme };
            self.line("");
            for line in chart.lines(session.context()) {
                self.line(line);
            }
        }

        let models = spending.models.iter().map(|(name, spent)| self.model(name, spent)).collect();
        self.spaced_table(&["by model", "requests", "tokens", "cost"], models);
        self.costliest("costliest turns", &spending.turns);
        self.costliest("costliest subagents", &spending.subagents);
        self.costliest("costliest requests", &spending.requests);
    }

    fn model(&self, name: &str, spent: &Totals) -> Entry {
        let name = if name.is_empty() { "model not named".into() } else { text::line(name) };
        let requests =
            if spent.llm_requests > 0 { figures::count(spent.llm_requests) } else { String::new() };
        Entry {
            label: Span::styled(name, self.theme.model).into(),
            figures: vec![requests.into(), tokens(spent), figures::fine_cost(spent).into()],
            node: None,
        }
    }

    fn caveats(&mut self, totals: &Totals, itemised: &Totals) {
        let unpriced = self.session.unpriced_models();
        if !unpriced.is_empty() {
            self.say(Span::styled("⚠ ", self.theme.waiting), &figures::unpriced(&unpriced), None);
        }
        if let Some(reasons) = figures::missing_tokens(totals) {
            self.say(Span::styled("⚠ ", self.theme.waiting), &reasons, None);
        }
        if totals.tokens.total() > itemised.tokens.total() {
            self.remark(
                "The agent's own total has more than its requests show, such as side calls.",
            );
        }
        if !totals.cost().is_known() {
            return;
        }
        if totals.estimated > 0 {
            self.remark("Estimated at API list prices. Subscriptions pay otherwise.");
        } else {
            self.remark("The agent's own figure, at API list prices. Subscriptions pay otherwise.");
        }
    }

    fn costliest(&mut self, title: &str, spenders: &[Spender]) {
        let mut entries = Vec::new();
        let counted = spenders.iter().filter(|spender| {
            spender.inclusive.tokens.total().is_some() || spender.inclusive.cost().is_known()
        });
        for Spender { place, own, inclusive } in counted.take(COSTLIEST) {
            let own = if own.tokens == inclusive.tokens {
                String::new()
            } else {
                figures::fine_cost(own)
            };
            let cells = vec![own.into(), tokens(inclusive), figures::fine_cost(inclusive).into()];
            entries.push(self.entry(*place, cells));
        }
        self.spaced_table(&[title, "own", "tokens", "cost"], entries);
    }
}

fn tokens(spent: &Totals) -> Line<'static> {
    figures::all_tokens(spent).into()
}
