//! Which files a session's statements may read and write.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result, error};

#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub enum FileAccess {
    /// The user is the process's own, and may use any file that it may.
    #[default]
    Anywhere,
    Nowhere,
    /// Only the files in this folder, whose path is canonical. A relative name starts there.
    Within(Arc<Path>),
}

impl FileAccess {
    /// Returns the path that a statement means by `name`, if the session may use it.
    pub fn resolve(&self, name: &str) -> Result<PathBuf> {
        let path = self.resolve_text(name, Path::to_owned)?;
        self.check(&path)?;
        Ok(path)
    }

    /// Returns the glob that a statement means by `pattern`. Each of its matches must still be checked.
    pub fn resolve_pattern(&self, pattern: &str) -> Result<String> {
        // A part such as `.*` matches `..`, so the search would go through other folders.
        let matches_parent = |part: &OsStr| {
            let part = part.to_string_lossy();
            part.starts_with('.') && glob::Pattern::new(&part).is_ok_and(|part| part.matches(".."))
        };
        let folders = Path::new(pattern).parent().unwrap_or(Path::new(""));
        if matches!(self, Self::Within(_)) && folders.iter().any(matches_parent) {
            return Err(self.refusal());
        }

        let escaped = |folder: &Path| glob::Pattern::escape(&folder.to_string_lossy()).into();
        Ok(self
            .resolve_text(pattern, escaped)?
            .to_string_lossy()
            .into())
    }

    /// Judges a name by its text alone, so that a refusal tells nothing of what exists outside.
    fn resolve_text(&self, name: &str, spell: impl Fn(&Path) -> PathBuf) -> Result<PathBuf> {
        let path = Path::new(name);
        let folder = match self {
            Self::Anywhere => return Ok(path.into()),
            Self::Nowhere => return Err(self.refusal()),
            Self::Within(folder) => folder,
        };
        let inside = path.strip_prefix(folder).unwrap_or(path);
        let stays_inside =
            |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
        if !inside.components().all(stays_inside) {
            return Err(self.refusal());
        }
        Ok(spell(folder).join(inside))
    }

    /// Fails if a symbolic link leads a path out of the folder. The file itself need not exist.
    pub fn check(&self, path: &Path) -> Result<()> {
        let Self::Within(folder) = self else {
            return Ok(());
        };
        let existing = path
            .ancestors()
            .find(|ancestor| ancestor.symlink_metadata().is_ok());
        match existing.map(Path::canonicalize) {
            Some(Ok(real)) if real.starts_with(folder) => Ok(()),
            _ => Err(self.refusal()),
        }
    }

    /// Whether a glob has reached a path through a link to another folder. Such a match is passed over,
    /// since to refuse it would tell that it exists.
    pub fn is_hidden(&self, path: &Path) -> bool {
        let Self::Within(folder) = self else {
            return false;
        };
        let parents = path.ancestors().skip(1);
        let mut inner = parents.take_while(|parent| parent.starts_with(folder));
        inner.any(|parent| self.check(parent).is_err())
    }

    fn refusal(&self) -> Error {
        match self {
            Self::Within(_) => error!(
                FileAccessDenied,
                "The file is outside the folder that the server was given with --files"
            ),
            _ => error!(
                FileAccessDenied,
                "The server lets clients use none of its files; start it with --files FOLDER, or use LOAD DATA LOCAL"
            ),
        }
    }
}
