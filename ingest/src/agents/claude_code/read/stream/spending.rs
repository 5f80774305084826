//! What each run cost, from the `result` lines. Their running totals carry over resumes and forks.

use spanwatch_model::{Cost, Tokens, Usage};

use crate::agents::claude_code::read::message::ApiUsage;
use crate::wire::json::{Object, Raw};

#[derive(Default)]
pub struct Spending {
    /// The running totals at the last result.
    so_far: Spent,
    /// Whether one has worked since they were last counted.
    pub has_subagents: bool,
}

#[derive(Clone, Copy, Default)]
struct Spent {
    tokens: Tokens,
    usd: f64,
}

impl Spending {
    /// What was used since the result before this one.
    pub fn of_run(&mut self, result: &Object<'_>) -> Usage {
        let now = Spent::over_models(result.get("modelUsage"));
        let before = std::mem::replace(&mut self.so_far, now);
        let stated = result.get("model_usage_since_last_result");
        if stated.exists() {
            return Spent::over_models(stated).usage();
        }
        let grown = Spent {
            tokens: now
                .tokens
                .zip(&before.tokens, |now, before| now?.checked_sub(before.unwrap_or(0))),
            usd: now.usd - before.usd,
        };
        // `usage` is this run's, but only the main thread's.
        let main_thread = tokens_of(result.get("usage"));
        if !std::mem::take(&mut self.has_subagents) {
            return if grown.tokens == main_thread { grown.usage() } else { main_thread.into() };
        }
        // Running totals that fell belong to another session.
        let is_same_session = grown.tokens.input.is_some()
            && grown.tokens.output.is_some()
            && grown.tokens.output >= main_thread.output;
        if is_same_session { grown.usage() } else { now.usage() }
    }
}

impl Spent {
    fn over_models(models: Raw<'_>) -> Spent {
        let mut sum = Spent::default();
        for (_, model) in models.object().0 {
            sum.tokens = sum.tokens + tokens_of(model);
            sum.usd += model.get("costUSD").f64().unwrap_or(0.0);
        }
        sum
    }

    fn usage(self) -> Usage {
        Usage { cost: Cost::from_usd(self.usd), ..self.tokens.into() }
    }
}

fn tokens_of(usage: Raw<'_>) -> Tokens {
    usage.read::<ApiUsage<'_>>().map(|usage| usage.tokens()).unwrap_or_default()
}
