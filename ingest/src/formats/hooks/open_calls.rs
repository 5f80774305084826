//! The calls of a session that have begun and not ended. Many hooks do not name their call, so it
//! is found here by its subagent, tool and input. An id can repeat, and means its latest call.

use compact_str::CompactString;
use serde_json::Value;
use spanwatch_model::{Key, Role, ToolClass, hash};

use crate::api::hooks::Call;
use crate::api::tools::{self, Tools};
use crate::formats::run::is_counter;
use crate::wire::json::Raw;

/// Oldest first.
#[derive(Default)]
pub struct OpenCalls(Vec<OpenCall>);

pub struct OpenCall {
    pub key: Key,
    pub traits: Traits,
    /// As JSON, for an agent whose later hooks leave it out.
    pub input: String,
    /// Its `BeforeCall` is still to come.
    pub is_announced: bool,
    /// The latest permission request for it.
    pub wait: Option<Key>,
    /// The wait at a breakpoint.
    pub stop: Option<Key>,
}

/// What one hook says about which call it means.
pub struct Traits {
    /// The key of its id.
    id: Option<Key>,
    /// The id is of the kind that starts again in each reply.
    is_counter: bool,
    subagent: Option<Key>,
    tool: CompactString,
    class: Option<ToolClass>,
    input: InputHashes,
}

/// Two hooks of one call can differ in their input: Codex adds a description when it asks.
struct InputHashes {
    whole: u64,
    main_argument: u64,
}

impl OpenCalls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns its index.
    pub fn add(&mut self, call: OpenCall) -> usize {
        self.0.push(call);
        self.0.len() - 1
    }

    pub fn get_mut(&mut self, index: usize) -> &mut OpenCall {
        &mut self.0[index]
    }

    /// The index of a call that begins, if it was announced or its hook has fired twice.
    pub fn begun_already(&self, traits: &Traits) -> Option<usize> {
        let index = self.latest_with_id(traits)?;
        let open = &self.0[index];
        let is_repeat = !traits.is_counter && open.traits.input.whole == traits.input.whole;
        if open.is_announced || is_repeat { Some(index) } else { None }
    }

    /// The index of the call that a request or a dialog is about.
    pub fn asked_about(&self, traits: &Traits) -> Option<usize> {
        if traits.id.is_some() {
            return self.latest_with_id(traits);
        }
        if let Some(index) = self.most_alike(traits) {
            return Some(index);
        }
        // An agent may ask about a kind of call, as Copilot CLI asks about an `edit` for a patch.
        self.0.iter().rposition(|open| {
            open.traits.id.is_none() && open.wait.is_none() && open.traits.is_same_kind_as(traits)
        })
    }

    pub fn latest_not_asked_about(&self) -> Option<usize> {
        self.0.iter().rposition(|open| open.wait.is_none())
    }

    /// Takes out the call that has ended.
    pub fn end(&mut self, traits: &Traits) -> Option<OpenCall> {
        let by_traits = || {
            let alike = self.0.iter().enumerate().rev();
            let alike =
                alike.filter(|(_, open)| open.traits.id.is_none() && open.traits.is_like(traits));
            let likeliest =
                alike.min_by_key(|(_, open)| open.traits.input.whole != traits.input.whole);
            likeliest.map(|(index, _)| index)
        };
        let index = self.latest_with_id(traits).or_else(by_traits)?;
        Some(self.0.remove(index))
    }

    /// Forgets the calls that were asked about, and returns their waits.
    pub fn take_waits_of(&mut self, subagent: Option<Key>) -> Vec<Key> {
        let was_asked =
            |open: &mut OpenCall| open.traits.subagent == subagent && open.wait.is_some();
        self.0.extract_if(.., was_asked).filter_map(|open| open.wait).collect()
    }

    /// The call's later hooks have the input as the user edited it. Returns the one before.
    pub fn change_input(&mut self, call: Key, input: &str) -> Option<String> {
        let open = self.0.iter_mut().find(|open| open.key == call)?;
        open.traits.input = InputHashes::of(input);
        Some(std::mem::replace(&mut open.input, input.to_owned()))
    }

    pub fn forget(&mut self, call: Key) {
        self.0.retain(|open| open.key != call);
    }

    pub fn forget_those_of(&mut self, subagent: Option<Key>) {
        self.0.retain(|open| open.traits.subagent != subagent);
    }

    fn latest_with_id(&self, traits: &Traits) -> Option<usize> {
        let id = traits.id?;
        self.0
            .iter()
            .rposition(|open| open.traits.id == Some(id) && open.traits.subagent == traits.subagent)
    }

    /// Of equals that have not been asked about, it is the oldest. Where calls have no ids it is
    /// the latest, since no hook ends one that was refused, and the model may well try it again.
    fn most_alike(&self, traits: &Traits) -> Option<usize> {
        let alike = self.0.iter().enumerate().filter(|(_, open)| open.traits.is_like(traits));
        let likeliest = alike.min_by_key(|(index, open)| {
            let order = if open.traits.id.is_some() { *index } else { self.0.len() - index };
            (open.wait.is_some(), open.traits.input.whole != traits.input.whole, order)
        });
        likeliest.map(|(index, _)| index)
    }
}

impl Traits {
    pub fn of(call: &Call<'_>, subagent: Option<Key>, tools: Tools) -> Traits {
        Traits {
            id: if call.id.is_empty() { None } else { Some(Key::new(Role::Tool, &*call.id)) },
            is_counter: is_counter(&call.id),
            subagent,
            tool: (*call.tool).into(),
            class: tools.class(&call.tool),
            input: InputHashes::of(&call.input_json()),
        }
    }

    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    pub fn is_question(&self) -> bool {
        self.class == Some(ToolClass::Question)
    }

    fn is_like(&self, other: &Traits) -> bool {
        self.subagent == other.subagent
            && self.tool == other.tool
            && self.input.main_argument == other.input.main_argument
    }

    fn is_same_kind_as(&self, other: &Traits) -> bool {
        let kind = |class| match class {
            ToolClass::FileWrite => ToolClass::FileEdit,
            class => class,
        };
        // A command is always named, so another one is another call.
        self.subagent == other.subagent
            && self.class.is_some_and(|class| class != ToolClass::Shell)
            && self.class.map(kind) == other.class.map(kind)
    }
}

impl InputHashes {
    fn of(input: &str) -> InputHashes {
        // The same input can come with its members in another order.
        let mut sorted: Value = Raw::of(input).parse().unwrap_or_default();
        sorted.sort_all_objects();
        let main_argument = tools::headline(input).unwrap_or_default();
        InputHashes {
            whole: hash(sorted.to_string().as_bytes()),
            main_argument: hash(main_argument.as_bytes()),
        }
    }
}
