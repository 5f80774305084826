//! The switches of the producers that follow the semantic conventions, by instrumentation scope.
//!
//! They differ between packages, and one's value is invalid in another. A scope is listed only if
//! its switch has been seen to work.

use spanwatch_model::{Cause, Remedy, Switch};

use super::hidden::{Hidden, NOT_IN_SPAN};
use super::values::content;
use crate::wire::otlp::{Attributes, KeyValue, Scope};

pub const EVERYTHING: &str = "prompts, replies, and tools' arguments and results";

static CAPTURE_ON_SPANS: Switch =
    Switch::new("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only", EVERYTHING);
static NOT_CAPTURED: Remedy = Remedy::new(
    Cause::Redacted,
    "This instrumentation exports no message content unless it is told to.",
    &[&CAPTURE_ON_SPANS],
);

static CAPTURE_IN_LOGS: Switch =
    Switch::new("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true", EVERYTHING);
static NOT_LOGGED: Remedy = Remedy::new(
    Cause::Redacted,
    "This instrumentation sends content only in log events, \
     if it is told to and a logs exporter is set up.",
    &[&CAPTURE_IN_LOGS],
);

/// Only a request's span shows that this is what hides a run's content, and not the other switch.
static SENSITIVE_DATA: Switch = Switch {
    includes: &[&CAPTURE_ON_SPANS],
    ..Switch::new("OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA=true", EVERYTHING)
};
static NOT_SENSITIVE: Remedy = Remedy::new(
    Cause::Redacted,
    "The OpenAI Agents SDK was told to keep content out of its traces.",
    &[&SENSITIVE_DATA],
);

static INCLUDE_CONTENT: Switch =
    Switch::new("in code: InstrumentationSettings(include_content=True)", EVERYTHING);
static NOT_INCLUDED: Remedy = Remedy::new(
    Cause::Redacted,
    "Pydantic AI was instrumented without content.",
    &[&INCLUDE_CONTENT],
);

static ENABLE_SENSITIVE: Switch = Switch::new("ENABLE_SENSITIVE_DATA=true", EVERYTHING);
static NOT_ENABLED: Remedy = Remedy::new(
    Cause::Redacted,
    "Microsoft Agent Framework exports no content by default.",
    &[&ENABLE_SENSITIVE],
);

static CONTENT_MODE: Switch =
    Switch::new("ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content", EVERYTHING);
static NO_CONTENT_MODE: Remedy = Remedy::new(
    Cause::Redacted,
    "Anthropic's client exports no content by default.",
    &[&CONTENT_MODE],
);

static KERNEL_SENSITIVE: Switch = Switch::new(
    "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true",
    EVERYTHING,
);
static KERNEL_LOGS: Switch = Switch::new(
    "in code: give the semantic_kernel logger the LoggingHandler of \
     opentelemetry-instrumentation-logging, at level INFO",
    "each request's messages",
);
static KERNEL_HIDES: Remedy = Remedy::new(
    Cause::Redacted,
    "Semantic Kernel exports no content by default.",
    &[&KERNEL_SENSITIVE],
);
static KERNEL_ONLY_LOGS: Remedy = Remedy::new(
    Cause::Redacted,
    "Semantic Kernel sends a request's messages only through Python's logging, if it is told to.",
    &[&KERNEL_SENSITIVE, &KERNEL_LOGS],
);

static RECORD_INPUTS: Switch = Switch::new(
    "in code: recordInputs: true in the call's telemetry settings",
    "prompts and tools' arguments",
);
static RECORD_OUTPUTS: Switch = Switch::new(
    "in code: recordOutputs: true in the call's telemetry settings",
    "replies and tools' results",
);
static INPUTS: Remedy =
    Remedy::new(Cause::Redacted, "The AI SDK was told not to record inputs.", &[&RECORD_INPUTS]);
static OUTPUTS: Remedy =
    Remedy::new(Cause::Redacted, "The AI SDK was told not to record outputs.", &[&RECORD_OUTPUTS]);
pub const AI_SDK: Hidden = Hidden { input: &INPUTS, output: &OUTPUTS };

static INCLUDE_USAGE: Switch = Switch::new(
    "in code: stream_options={\"include_usage\": True} on each streamed request",
    "token counts",
);
static STREAMED: Remedy = Remedy::new(
    Cause::NotExported,
    "A streamed chat completion has no token counts unless the request asks for them.",
    &[&INCLUDE_USAGE],
);
static NO_TOKENS: Remedy =
    Remedy::new(Cause::NotRecorded, "This request's span has no token counts.", &[]);

pub const ADK: &str = "gcp.vertex.agent";
const OPENAI_AGENTS: &str = "opentelemetry.instrumentation.openai_agents";
/// The instrumentations of OpenAI's own client that mark a stream. There the application chooses
/// its options.
const OPENAI_CLIENT: [&str; 3] = [
    "openinference.instrumentation.openai",
    "opentelemetry.instrumentation.genai.openai",
    "opentelemetry.instrumentation.openai.v1",
];

/// Why a span's or a log record's content is missing, if it is.
pub fn of(scope: &Scope, attributes: &[KeyValue]) -> Hidden {
    Hidden::both(match &*scope.name {
        _ if attributes.has("mcp.method.name") && scope.name != "agent_framework" => &NOT_IN_SPAN,
        "gen_ai" => return AI_SDK,
        "agent_framework" => &NOT_ENABLED,
        "pydantic-ai" => &NOT_INCLUDED,
        "com.anthropic.sdk.python" => &NO_CONTENT_MODE,
        "opentelemetry.instrumentation.openai_v2" => &NOT_LOGGED,
        // Without the messages this instrumentation cannot tell that the request was a chat.
        OPENAI_AGENTS if attributes.is("gen_ai.operation.name", "text_completion") => {
            &NOT_SENSITIVE
        }
        OPENAI_AGENTS | ADK | "opentelemetry.util.genai.handler" => &NOT_CAPTURED,
        name if name.starts_with("opentelemetry.instrumentation.genai.") => &NOT_CAPTURED,
        "semantic_kernel.utils.telemetry.model_diagnostics.decorators" => &KERNEL_ONLY_LOGS,
        name if name.starts_with("semantic_kernel.") => &KERNEL_HIDES,
        _ => &NOT_IN_SPAN,
    })
}

/// Why a request has no tokens, if it has none.
pub fn for_usage(scope: &Scope, attributes: &[KeyValue]) -> &'static Remedy {
    if !OPENAI_CLIENT.contains(&&*scope.name) || attributes.is("openai.api.type", "responses") {
        return &NO_TOKENS;
    }
    let options = content(attributes, &["llm.invocation_parameters"]).unwrap_or_default();
    let flags = ["gen_ai.request.stream", "gen_ai.is_streaming", "llm.is_streaming"];
    let is_streamed =
        options["stream"] == true || flags.iter().any(|key| attributes.bool(key) == Some(true));
    let has_asked = options["stream_options"]["include_usage"] == true;
    if is_streamed && !has_asked { &STREAMED } else { &NO_TOKENS }
}
