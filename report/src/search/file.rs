//! Whether the path in a call is the file that `--file` names.

use std::path::{Component, Path, PathBuf};

use spanwatch_model::paths::without_dots;

/// A file, or a folder with all that is in it. It need not exist any more.
pub struct WantedFile(PathBuf);

impl WantedFile {
    /// A path that starts with `/`, `.` or `..` is one place. Any other is the end of a path, in
    /// whichever project.
    pub fn new(path: &Path, current_folder: &Path) -> WantedFile {
        match path.components().next() {
            Some(Component::Normal(_)) => WantedFile(without_dots(path)),
            _ => WantedFile(without_dots(&current_folder.join(path))),
        }
    }

    /// Text that stands in every session that has touched it.
    pub fn name(&self) -> &str {
        self.0.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// `cwd` is the session's, from which a relative path goes.
    pub(super) fn is(&self, named: &str, cwd: Option<&str>) -> bool {
        let named = without_dots(&Path::new(cwd.unwrap_or_default()).join(named));
        named.ancestors().any(|path| path.ends_with(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(wanted: &str, named: &str) -> bool {
        WantedFile::new(wanted.as_ref(), "/shop/src".as_ref()).is(named, Some("/shop"))
    }

    #[test]
    fn a_bare_path_is_the_end_of_one_in_any_project() {
        assert!(finds("tax.py", "/blog/tax.py") && finds("src/tax.py", "src/tax.py"));
        assert!(finds("src", "src/tax.py"));
        assert!(!finds("tax.py", "src/syntax.py"));
    }

    #[test]
    fn an_anchored_path_is_one_place() {
        assert!(finds("./tax.py", "src/tax.py") && finds("../README", "/shop/src/../README"));
        assert!(finds(".", "src/tax.py") && finds("/shop/src/tax.py", "./src/tax.py"));
        assert!(!finds("./tax.py", "/blog/src/tax.py") && !finds("/src/tax.py", "src/tax.py"));
    }
}
