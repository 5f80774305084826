//! Which texts match what has been typed, and how well.
//!
//! Each word of the query has to be in the text, in any case. Its letters may be spread out, unless
//! it starts with `'`, as in fzf.

use regex::{Match, Regex, RegexBuilder};

/// The indexes of the texts that match, best first. Equals keep their order.
#[derive(Default)]
pub struct Ranked {
    pub together: Vec<usize>,
    /// Those in which a word was found only with its letters spread out.
    pub spread: Vec<usize>,
}

pub fn rank<'a>(query: &str, texts: impl Iterator<Item = &'a str>) -> Ranked {
    let words: Result<Vec<Word>, regex::Error> = query.split_whitespace().map(Word::new).collect();
    // Words are escaped, so only one that is far longer than any title fails to compile.
    let Ok(words) = words else { return Ranked::default() };
    let mut scores = Vec::new();
    for (index, text) in texts.enumerate() {
        if let Some(score) = score(&words, text) {
            scores.push((score, index));
        }
    }
    scores.sort_unstable();
    let mut ranked = Ranked::default();
    for (score, index) in scores {
        if score.spread == 0 { ranked.together.push(index) } else { ranked.spread.push(index) }
    }
    ranked
}

struct Word {
    together: Regex,
    /// None for a word that has to match as it stands.
    spread: Option<Regex>,
}

/// Lower is better, and earlier fields count for more.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// How many words were found only with their letters spread out.
    spread: usize,
    /// How many were found only as part of a longer word.
    partial: usize,
    /// The sum of the offsets at which they were found.
    offset: usize,
}

impl Word {
    fn new(typed: &str) -> Result<Word, regex::Error> {
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build();
        if let Some(exact) = typed.strip_prefix('\'') {
            return Ok(Word { together: compile(&regex::escape(exact))?, spread: None });
        }
        let letters: Vec<String> =
            typed.chars().map(|letter| regex::escape(&letter.to_string())).collect();
        Ok(Word {
            together: compile(&letters.concat())?,
            spread: Some(compile(&letters.join(".*?"))?),
        })
    }
}

fn score(words: &[Word], text: &str) -> Option<Score> {
    let mut score = Score::default();
    for word in words {
        if let Some(whole) = word.together.find_iter(text).find(|found| is_whole(found, text)) {
            score.offset += whole.start();
        } else if let Some(part) = word.together.find(text) {
            score.partial += 1;
            score.offset += part.start();
        } else {
            score.spread += 1;
            score.offset += word.spread.as_ref()?.find(text)?.start();
        }
    }
    Some(score)
}

fn is_whole(found: &Match<'_>, text: &str) -> bool {
    !text[..found.start()].ends_with(char::is_alphanumeric)
        && !text[found.end()..].starts_with(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(query: &str, texts: &[&str], expected: &[&str]) {
        let Ranked { together, spread } = rank(query, texts.iter().copied());
        let ranked = [together, spread].concat();
        assert_eq!(ranked.into_iter().map(|index| texts[index]).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn whole_words_come_before_parts_and_parts_before_spread_letters() {
        check(
            "test",
            &["the best", "latest", "sett", "testing, then a test", "test it", "tests"],
            &["test it", "testing, then a test", "tests", "latest", "the best"],
        );
    }

    #[test]
    fn every_word_has_to_match_in_any_order_and_case() {
        check("API fx", &["fix the api", "fix the ui", "api docs"], &["fix the api"]);
        check("école", &["ÉCOLE"], &["ÉCOLE"]);
    }

    #[test]
    fn equal_matches_keep_their_order() {
        check("", &["b", "a"], &["b", "a"]);
        check("fix", &["fix b", "fix a"], &["fix b", "fix a"]);
    }

    #[test]
    fn punctuation_is_only_text() {
        check("a.(", &["abc(", "a.b(c)"], &["a.b(c)"]);
    }

    #[test]
    fn a_quote_keeps_the_letters_together() {
        check("'015", &["0105", "run 0155"], &["run 0155"]);
    }
}
