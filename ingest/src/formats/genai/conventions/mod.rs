//! One module for each convention, and for each framework that adds to whichever carries it.

pub mod adk;
pub mod ai_sdk;
pub mod autogen;
mod dspy;
pub mod haystack;
mod langchain;
pub mod langfuse;
pub mod langsmith;
pub mod litellm;
pub mod mastra;
pub mod mlflow;
pub mod openinference;
pub mod openllmetry;
mod pydantic_ai;
pub mod semconv;
