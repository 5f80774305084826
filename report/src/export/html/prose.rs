//! A reply's Markdown as HTML. Only its structure becomes markup: HTML in it stays text, and a link
//! or an image is shown with its address and leads nowhere.

use maud::{Markup, html};
use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, Tag};

/// Each level copies what is inside it, so deeper ones are ignored.
const DEEPEST: usize = 32;

/// An element that has not ended yet.
struct Open<'a> {
    tag: Tag<'a>,
    /// What came before it in its parent.
    before: Vec<Markup>,
}

pub fn render(markdown: &str) -> Markup {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut open: Vec<Open<'_>> = Vec::new();
    let mut children = Vec::new();
    let mut ignored = 0;
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Start(_) if open.len() == DEEPEST => ignored += 1,
            Event::Start(tag) => open.push(Open { tag, before: std::mem::take(&mut children) }),
            Event::End(_) if ignored > 0 => ignored -= 1,
            Event::End(_) => {
                let Some(Open { tag, before }) = open.pop() else { continue };
                let inside = joined(std::mem::replace(&mut children, before));
                children.push(element(&tag, open.last().map(|parent| &parent.tag), inside));
            }
            leaf => children.push(self::leaf(leaf)),
        }
    }
    joined(children)
}

fn joined(children: Vec<Markup>) -> Markup {
    html! { @for child in children { (child) } }
}

fn leaf(event: Event<'_>) -> Markup {
    match event {
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => html! { (shown(&text)) },
        Event::Code(text) => html! { code { (*text) } },
        Event::SoftBreak | Event::HardBreak => html! { br; },
        Event::Rule => html! { hr; },
        Event::TaskListMarker(true) => html! { "☑ " },
        Event::TaskListMarker(false) => html! { "☐ " },
        _ => html! {},
    }
}

fn element(tag: &Tag<'_>, parent: Option<&Tag<'_>>, inside: Markup) -> Markup {
    match tag {
        Tag::Paragraph => html! { p { (inside) } },
        // The page's own headings rank above those of a reply.
        Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => {
            html! { h3 { (inside) } }
        }
        Tag::Heading { .. } => html! { h4 { (inside) } },
        Tag::BlockQuote(_) => html! { blockquote { (inside) } },
        Tag::CodeBlock(_) | Tag::HtmlBlock => html! { pre { code { (inside) } } },
        Tag::List(Some(first)) => html! { ol start=(first) { (inside) } },
        Tag::List(None) => html! { ul { (inside) } },
        Tag::Item => html! { li { (inside) } },
        Tag::Table(_) => html! { div.table { table { (inside) } } },
        Tag::TableHead | Tag::TableRow => html! { tr { (inside) } },
        Tag::TableCell if parent == Some(&Tag::TableHead) => html! { th { (inside) } },
        Tag::TableCell => html! { td { (inside) } },
        Tag::Emphasis => html! { em { (inside) } },
        Tag::Strong => html! { strong { (inside) } },
        Tag::Strikethrough => html! { s { (inside) } },
        Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => inside,
        Tag::Link { dest_url, .. } => {
            html! { (inside) " " span.address { "(" (shown(dest_url)) ")" } }
        }
        Tag::Image { dest_url, .. } => {
            html! { span.address { "image: " (inside) " (" (shown(dest_url)) ")" } }
        }
        _ => inside,
    }
}

/// The parser turns `&#27;` into the character, after the text as a whole was cleaned.
fn shown(text: &str) -> String {
    crate::text::without_controls(text)
}
