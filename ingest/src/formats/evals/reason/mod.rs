//! Why an attempt did not pass: the one line that tells its failure from others.

mod output;

use spanwatch_model::{Assertion, Attempt, Evaluation, Verdict};

pub use self::output::{Fault, FaultKind, Printed};

/// The label of the detail in which a reader passes what an assertion kept of a command's output.
pub const OUTPUT: &str = "output";
/// In bytes. The rest is in the attempt's verdict.
const LONGEST_REASON: usize = 400;
const LONGEST_VALUE: usize = 120;

pub struct Reason {
    line: String,
    /// See [`Attempt::cause`].
    cause: Option<String>,
}

/// Gives a failure its reason, from its error or from the assertion that decided it.
///
/// `failed_commands` reads those that did not exit with 0, in order. It is called only if needed.
pub fn explain(evaluation: &mut Evaluation, failed_commands: impl FnOnce() -> Vec<Printed>) {
    if !evaluation.attempt.is_failure() {
        return;
    }
    let reason = if let Some(error) = evaluation.error.clone() {
        of_error(&error, evaluation, failed_commands)
    } else if let Some(index) = decisive(evaluation) {
        of_assertion(index, evaluation, failed_commands)
    } else {
        return;
    };
    reason.give_to(&mut evaluation.attempt);
}

impl Reason {
    pub fn plain(line: &str) -> Reason {
        Reason { line: line.to_owned(), cause: None }
    }

    /// `lead` says what was being done, such as `yarn install failed`.
    pub fn of_fault(lead: &str, fault: &Fault) -> Reason {
        if fault.kind == FaultKind::FailedTest {
            return Reason::plain(&fault.line);
        }
        let cause = output::system_error(&fault.line).unwrap_or(&fault.line);
        Reason { line: format!("{lead}: {}", fault.line), cause: Some(cause.to_owned()) }
    }

    pub fn give_to(self, attempt: &mut Attempt) {
        attempt.reason = Some(one_line(&self.line, LONGEST_REASON));
        attempt.cause = self.cause.map(|cause| one_line(&cause, LONGEST_REASON));
    }
}

/// An error that says `… failed:` goes on with the end of a command's output, which is often cut
/// after the line that matters.
fn of_error(
    error: &str,
    evaluation: &mut Evaluation,
    failed_commands: impl FnOnce() -> Vec<Printed>,
) -> Reason {
    let error = error.trim();
    let first_line = error.lines().next().unwrap_or_default();
    let lead = match first_line.find(" failed:") {
        Some(end) => &first_line[..end + " failed".len()],
        None if first_line.ends_with(':') => first_line.trim_end_matches(':'),
        None => return Reason::plain(first_line),
    };
    let quoted = error[lead.len()..].trim_start_matches([':', ' ', '\n']);
    // The eval's own stack follows what it quotes.
    let last_quoted = quoted.lines().rfind(|line| !line.trim_start().starts_with("at "));
    let last_quoted = last_quoted.unwrap_or_default().trim();

    let mut commands = if last_quoted.is_empty() { Vec::new() } else { failed_commands() };
    commands.retain(|command| command.contains(last_quoted));
    let mut fault = None;
    if let Some(command) = commands.last() {
        fault = command.fault();
        evaluation.outputs.push(command.excerpt(fault.as_ref()));
    }
    match fault.or_else(|| Printed::new("", quoted).fault()) {
        Some(fault) => Reason::of_fault(lead, &fault),
        None => Reason::plain(&format!("{lead}: {}", quoted.lines().next().unwrap_or_default())),
    }
}

/// An attempt errors by an assertion that could not be evaluated, and fails by one that is not met.
fn decisive(evaluation: &Evaluation) -> Option<usize> {
    let is_error = evaluation.attempt.verdict == Some(Verdict::Errored);
    let assertions = evaluation.assertions.iter().enumerate();
    let unmet = assertions.filter(|(_, assertion)| assertion.passed != Some(true));
    let (index, _) = unmet
        .min_by_key(|(_, assertion)| (assertion.passed.is_none() != is_error, !assertion.gates))?;
    Some(index)
}

fn of_assertion(
    index: usize,
    evaluation: &mut Evaluation,
    failed_commands: impl FnOnce() -> Vec<Printed>,
) -> Reason {
    let assertion = &mut evaluation.assertions[index];
    let Some(command) = assertion.detail("command") else { return of_values(assertion) };

    // A long command is saved with its end cut off.
    let is_same = |ran: &Printed| match ran.command.strip_suffix('…') {
        Some(start) => command.starts_with(start),
        None => command == ran.command,
    };
    let whole = failed_commands().into_iter().rfind(is_same);
    let kept = assertion.detail(OUTPUT).unwrap_or_default();
    let printed = whole.unwrap_or_else(|| Printed::new(command, kept));
    let exit = assertion.detail("received").unwrap_or("failed");
    let lead = format!("{} ({exit})", one_line(command, LONGEST_VALUE));
    assertion.details.retain(|(label, _)| *label != OUTPUT);

    let fault = printed.fault();
    evaluation.outputs.push(printed.excerpt(fault.as_ref()));
    match (fault, printed.last_line()) {
        (Some(fault), _) => Reason::of_fault(&lead, &fault),
        (None, Some(last)) => Reason::plain(&format!("{lead}: {last}")),
        (None, None) => Reason::plain(&format!("{lead} printed nothing")),
    }
}

/// What was received is the agent's own wording, which differs each time. It is no part of the cause.
fn of_values(assertion: &Assertion) -> Reason {
    let name = &assertion.name;
    let value = |label| assertion.detail(label).map(|value| one_line(value, LONGEST_VALUE));
    if assertion.passed.is_none() {
        let why = value("evidence").or(value("reason")).or(value("detail"));
        let why = why.map(|why| format!(": {why}")).unwrap_or_default();
        return Reason::plain(&format!("{name} could not be evaluated{why}"));
    }
    let cause = match (value("expected"), value("detail")) {
        (Some(expected), _) => format!("{name}: expected {expected}"),
        (None, Some(detail)) => format!("{name}: {detail}"),
        (None, None) => format!("{name}: not met"),
    };
    let line = match (value("received"), value("score").zip(value("threshold"))) {
        (Some(received), _) => format!("{cause}, received {received}"),
        (None, Some((score, least))) => format!("{cause}, scored {score} of the {least} needed"),
        (None, None) => cause.clone(),
    };
    Reason { line, cause: Some(cause) }
}

fn one_line(text: &str, longest: usize) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
        if line.len() > longest {
            line.truncate(line.floor_char_boundary(longest));
            line.push('…');
            break;
        }
    }
    line
}
