//! A node's figures: its time, work, tokens and cost, and the notes that its records carry.

use spanwatch_model::{Kind, NodeRef, Session, Totals};
use spanwatch_report::{figures, finding};

use super::fine_print::ORIGIN_NOTES;
use super::lines::Document;

impl Document {
    pub(super) fn measures(&mut self, node: NodeRef<'_>, session: &Session) {
        if node.kind() == Kind::Request && !node.name().is_empty() {
            self.pair("model", node.name());
        }
        self.asker(node);
        self.times(node);
        let mut totals = node.totals();
        if node.index == 0 {
            totals.partial_sessions = session.turn_totals(node.turn).partial_sessions;
        }
        if matches!(node.kind(), Kind::Turn | Kind::Subagent) && node.has_children() {
            self.work(node, &totals);
        }
        if totals.tokens.total().is_some() || totals.cost().is_known() {
            self.spending(node, &totals);
            self.context(node, session);
        }
        if node.index > 0 && node.subtree().any(|below| below.is_leg()) {
            self.pair("covers", "one part of a very long subagent, which the summary has whole");
        }
        let retries = node.entity().facts().iter().map(|fact| fact.retries()).max().unwrap_or(0);
        if retries > 0 {
            self.pair("retries", &retries.to_string());
        }
        if let Some(searches) = node.usage().and_then(|usage| usage.web_searches) {
            self.pair("web searches", &searches.to_string());
        }
        if !node.is_rewound() {
            self.notes(node);
        }
    }

    /// A call can share its row with the request that asked for it, so it tells of that too.
    fn asker(&mut self, call: NodeRef<'_>) {
        let Some(request) = call.parent().filter(|parent| parent.is_silent_request()) else {
            return;
        };
        let mut parts =
            vec![if request.name().is_empty() { "llm" } else { request.name() }.to_owned()];
        if let Some(end) = request.end()
            && request.duration(end).is_known()
        {
            parts.push(figures::took(request.duration(end)));
        }
        if request.spent().cost().is_known() {
            parts.push(figures::cost(&request.spent()));
        }
        self.pair("request", &parts.join(" · "));
    }

    fn times(&mut self, node: NodeRef<'_>) {
        let is_root = node.index == 0;
        // An open turn's split changes with the clock, which its row in the tree follows.
        if is_root
            && node.has_children()
            && !node.is_late_root()
            && let Some(end) = node.end()
        {
            let shares = finding::shares(&node.turn.time_split(end));
            self.pair("time", if shares.is_empty() { "?" } else { &shares });
        }
        let first_token = if is_root {
            node.turn.first_token()
        } else {
            node.usage().and_then(|usage| usage.first_token())
        };
        if let Some(first_token) = first_token {
            self.pair("first token", &figures::duration(first_token));
        }
    }

    fn work(&mut self, node: NodeRef<'_>, totals: &Totals) {
        let mut subagents = totals.subagents;
        if node.kind() == Kind::Subagent && !node.is_later_leg() {
            // Its totals count the subagent itself.
            subagents = subagents.saturating_sub(1);
        }
        let work = figures::plurals(&[
            (totals.llm_requests, "request"),
            (totals.tool_calls, "call"),
            (subagents, "subagent"),
        ]);
        self.pair("work", &work.join(" · "));
    }

    fn spending(&mut self, node: NodeRef<'_>, totals: &Totals) {
        self.pair("tokens", &figures::tokens(totals));
        let mut parts = vec![figures::cost(totals)];
        // A request's subtree holds the subagents that it asked for, and so does a turn's.
        let own = node.own_spending();
        if own.tokens != totals.tokens && own.tokens.total().is_some() {
            parts.push(format!("{} without subagents", figures::cost(&own)));
        }
        if totals.estimated > 0 {
            parts.push("at list prices".to_owned());
        }
        if totals.unpriced > 0 {
            parts.push(format!("{} without a price", figures::plural(totals.unpriced, "request")));
        }
        parts.extend(figures::missing_tokens(totals));
        self.pair("cost", &parts.join(" · "));
    }

    fn context(&mut self, node: NodeRef<'_>, session: &Session) {
        if node.kind() != Kind::Request {
            return;
        }
        let Some(context) = session.context_at(node) else { return };
        let mut size = figures::count(context.tokens);
        if context.window.is_known() {
            size += &format!(" of {}", figures::marked(context.window, figures::count));
        } else if let Some(limit) = context.compacts_at {
            size += &format!(", and the agent compacts at ≈{}", figures::count(limit));
        }
        self.pair("context", &size);
    }

    fn notes(&mut self, node: NodeRef<'_>) {
        let mut notes: Vec<_> =
            node.entity().facts().iter().flat_map(|fact| fact.notes()).collect();
        notes.retain(|(note, _)| !ORIGIN_NOTES.contains(note));
        notes.sort_by_key(|(note, _)| *note);
        notes.dedup_by_key(|(note, _)| *note);
        for (note, value) in notes {
            self.pair(note.name(), value);
        }
    }
}
