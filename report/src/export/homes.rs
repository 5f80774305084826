//! Writes home folders as `~`, since their names say who the user is.

use std::sync::LazyLock;

use regex::Regex;

pub(super) struct Homes {
    /// Longest first, so that a home inside another is found.
    folders: Vec<String>,
}

impl Homes {
    /// A session may come from another machine, whose home only its working folder shows.
    pub fn new<'a>(own: Option<&str>, working_folders: impl Iterator<Item = &'a str>) -> Homes {
        static USUAL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:((?:/home|/Users)/[^/]+|/root)(?:/|$)|([A-Za-z]:\\Users\\[^\\]+))")
                .expect("the pattern is valid")
        });
        let mut folders = Vec::from_iter(own.map(|own| own.trim_end_matches('/').to_owned()));
        for found in working_folders.filter_map(|folder| USUAL.captures(folder)) {
            let (_, [home]) = found.extract();
            folders.push(home.to_owned());
            // As JSON spells it.
            folders.push(home.replace('\\', r"\\"));
        }
        folders.retain(|folder| !folder.is_empty());
        folders.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        folders.dedup();
        Homes { folders }
    }

    pub fn shorten(&self, mut text: String) -> String {
        for home in &self.folders {
            if text.contains(home) {
                text = without_home(&text, home);
            }
        }
        text
    }
}

fn without_home(text: &str, home: &str) -> String {
    let mut shortened = String::with_capacity(text.len());
    let mut copied = 0;
    for (start, _) in text.match_indices(home) {
        let end = start + home.len();
        if may_precede_path(&text[..start]) && !continues_name(&text[end..]) {
            shortened.push_str(&text[copied..start]);
            shortened.push('~');
            copied = end;
        }
    }
    shortened + &text[copied..]
}

/// After a name, as in `backup/home/dev`, it is another folder.
fn may_precede_path(before: &str) -> bool {
    if !before.ends_with(|last| is_in_name(last) || last == '.') {
        return true;
    }
    let is_after_escape = [r"\n", r"\r", r"\t"].iter().any(|escape| before.ends_with(escape));
    let is_after_colour = before.strip_suffix('m').is_some_and(|code| {
        code.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with('[')
    });
    // As in `-I/home/dev/include`.
    let is_after_option =
        before.strip_suffix(char::is_alphabetic).is_some_and(|rest| rest.ends_with(" -"));
    is_after_escape || is_after_colour || is_after_option
}

/// `/home/dev2` and `/home/dev.old` are other folders, but a full stop can end a sentence.
fn continues_name(after: &str) -> bool {
    after.strip_prefix('.').unwrap_or(after).starts_with(is_in_name)
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let folders = ["/Users/ann/shop", r"C:\Users\bo\shop", "/rooted", "/srv/app"];
        assert_eq!(
            Homes::new(Some("/home/dev/"), folders.into_iter()).shorten(text.into()),
            expected
        );
    }

    #[test]
    fn a_home_is_shortened_wherever_a_path_starts() {
        check("cd /home/dev/shop; ls /Users/ann.", "cd ~/shop; ls ~.");
        check(r#""a\n/home/dev" "C:\\Users\\bo\\x""#, r#""a\n~" "~\\x""#);
        check("\x1b[1;32m/home/dev/a cc -I/home/dev/b", "\x1b[1;32m~/a cc -I~/b");
    }

    #[test]
    fn other_folders_stay() {
        let text = "/home/dev2 /home/dev.old /mnt/home/dev ./home/dev /root/x /srv/app";
        check(text, text);
    }
}
