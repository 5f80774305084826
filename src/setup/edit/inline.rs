//! Edits of JSON that is not laid out one member to a line. They only insert and cut, so that
//! taking a value out gives back the very text that was there before it was added.

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::{Range, Ranged};
use serde_json::{Value, json};
use spanwatch_ingest::api::wiring::Addition;

use super::part::Part;

/// An object or a list, as positions in the text.
struct Container {
    whole: Range,
    members: Vec<Range>,
}

/// None if the addition goes where each member has a line of its own, or replaces a value.
pub fn add(text: &str, addition: &Addition) -> Option<String> {
    let root = parse(text)?;
    let Addition { section, key, value, is_element } = addition;
    let under_key = if *is_element { json!([value]) } else { value.clone() };

    let mut path = vec![&root];
    let member = match child(&root, section) {
        None => property(section, &json!({key: under_key})),
        Some(section) => {
            path.push(section);
            match child(section, key) {
                None if section.as_object().is_some() => property(key, &under_key),
                Some(list @ Node::Array(_)) if *is_element => {
                    path.push(list);
                    value.to_string()
                }
                _ => return None,
            }
        }
    };
    let containers: Vec<Container> = path.into_iter().map(Container::of).collect::<Option<_>>()?;
    let innermost = containers.last()?;
    let has_lines = containers.iter().all(|container| container.has_a_line_for_each(text));
    if has_lines && !innermost.has_spare_space(text) {
        return None;
    }
    let mut edited = text.to_owned();
    match innermost.members.last() {
        Some(last) => edited.insert_str(last.end, &format!(",{member}")),
        None => edited.insert_str(innermost.whole.start + 1, &member),
    }
    Some(edited)
}

/// None unless the part directly follows its comma or its container's bracket, as [`add`] puts it.
pub fn take_out(text: &str, part: Part<'_>) -> Option<String> {
    let root = parse(text)?;
    let (holder, index) = match part {
        Part::Section { section } => (&root, position(&root, section)?),
        Part::Key { section, key } => {
            let section = child(&root, section)?;
            (section, position(section, key)?)
        }
        Part::Element { section, key, index } => (child(child(&root, section)?, key)?, index),
    };
    let container = Container::of(holder)?;
    let member = container.members.get(index)?;
    let cut = if let Some(before) = index.checked_sub(1) {
        let start = container.members[before].end;
        if &text[start..member.start] != "," {
            return None;
        }
        start..member.end
    } else {
        if member.start != container.whole.start + 1 {
            return None;
        }
        match container.members.get(1) {
            Some(next) if &text[member.end..next.start] == "," => member.start..next.start,
            Some(_) => return None,
            None => member.start..member.end,
        }
    };
    let mut edited = text.to_owned();
    edited.replace_range(cut, "");
    Some(edited)
}

impl Container {
    fn of(node: &Node<'_>) -> Option<Container> {
        let members = match node {
            Node::Object(object) => object.properties.iter().map(Ranged::range).collect(),
            Node::Array(list) => list.elements.iter().map(Ranged::range).collect(),
            _ => return None,
        };
        Some(Container { whole: node.range(), members })
    }

    /// `{}` and `[]` count, since they open into lines and close again as they were.
    fn has_a_line_for_each(&self, text: &str) -> bool {
        if self.members.is_empty() {
            return self.whole.width() == 2;
        }
        let mut end = self.whole.start;
        for member in &self.members {
            if !text[end..member.start].contains('\n') {
                return false;
            }
            end = member.end;
        }
        text[end..self.whole.end].contains('\n')
    }

    /// Whether a bracket has blank lines or spaces beside it, which an edit by lines tidies away.
    fn has_spare_space(&self, text: &str) -> bool {
        let (Some(first), Some(last)) = (self.members.first(), self.members.last()) else {
            return false;
        };
        let is_spare = |gap: &str| {
            let gap = gap.replace('\r', "");
            gap.contains("\n\n") || gap.contains(" \n") || gap.contains("\t\n")
        };
        is_spare(&text[self.whole.start..first.start]) || is_spare(&text[last.end..self.whole.end])
    }
}

fn parse(text: &str) -> Option<Node<'_>> {
    jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?.value
}

fn position(object: &Node<'_>, name: &str) -> Option<usize> {
    object.as_object()?.properties.iter().position(|property| property.name.as_str() == name)
}

fn child<'a, 'b>(object: &'a Node<'b>, name: &str) -> Option<&'a Node<'b>> {
    Some(&object.as_object()?.get(name)?.value)
}

fn property(name: &str, value: &Value) -> String {
    format!("{}:{value}", Value::from(name))
}
