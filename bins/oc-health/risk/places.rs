//! Giving each path one spelling, so that a rule can name a place wherever it is on this machine.
//!
//! A path here is text, since the call may have been made on another host. It starts with `/`, with
//! `~` for any home directory, or with `$` if it is under a directory that cannot be known.

use std::path::Path;

use oc::config::policy::Policy;
use oc::config::settings::{self, Settings};
use oc::openclaw::discover::config::Config;
use oc::openclaw::discover::home;
use oc::openclaw::discover::workspaces::{
    self, USUAL_CONFIG_FILE, USUAL_STATE_DIR, USUAL_WORKSPACE, Workspaces,
};

/// No system has a longer path.
const LONGEST_PATH: usize = 4096;
pub const UNKNOWN: &str = "$";

#[derive(Default)]
pub struct Places {
    aliases: Vec<Alias>,
    workspaces: Workspaces,
    home: Option<String>,
}

struct Alias {
    actual: String,
    usual: &'static str,
}

/// A path as a known place and what follows it.
struct Placed<'a> {
    usual: &'static str,
    rest: &'a str,
}

impl Places {
    pub fn new(settings: &Settings, config: &Config) -> Places {
        let mut places = Places {
            home: Some(settings::home().to_string_lossy().into_owned()),
            ..Places::default()
        };
        places.add_alias(&Settings::path(), "~/.config/oc/env");
        places.add_alias(&Policy::path(settings), "~/.config/oc/policy.toml");
        places.add_alias(&settings.state_dir(), "~/.local/state/oc");
        places.add_alias(&home::state_dir(settings), USUAL_STATE_DIR);
        if let Some(path) = settings.place("OPENCLAW_CONFIG_PATH") {
            places.add_alias(&path, USUAL_CONFIG_FILE);
        }
        let workspaces = Workspaces::of(config);
        for workspace in workspaces.all() {
            places.add_alias(Path::new(workspace), USUAL_WORKSPACE);
        }
        places.workspaces = workspaces;
        places
    }

    fn add_alias(&mut self, actual: &Path, usual: &'static str) {
        let actual = self.with_home_as_tilde(&join("~", &actual.to_string_lossy()));
        // All that is in a home directory would lose its own name.
        if actual != "~" {
            self.aliases.push(Alias { actual, usual });
        }
    }

    /// Where an agent's relative paths start.
    pub(super) fn workspace_of(&self, agent: Option<&str>) -> String {
        join("~", self.workspaces.of_agent(agent))
    }

    /// `path` is one that [`join`] has made.
    pub(super) fn usual_spelling(&self, path: &str) -> String {
        let path = self.with_home_as_tilde(path);
        let aliased = self.aliases.iter().filter_map(|alias| {
            let rest = below(&path, &alias.actual)?;
            Some(Placed {
                usual: alias.usual,
                rest,
            })
        });
        // One place may be inside another, and then the inner one counts.
        let innermost = aliased
            .chain(in_state_dir(&path))
            .min_by_key(|placed| placed.rest.len());
        let Some(Placed { usual, rest }) = innermost else {
            return path;
        };
        if usual == USUAL_STATE_DIR && workspaces::is_workspace_name(first_part(rest)) {
            return format!("{USUAL_WORKSPACE}{}", after_first_part(rest));
        }
        format!("{usual}{rest}")
    }

    fn with_home_as_tilde(&self, path: &str) -> String {
        let own_home = self.home.as_deref().and_then(|home| below(path, home));
        let in_users_dir = below(path, "/home").or(below(path, "/Users"));
        let any_home = in_users_dir
            .filter(|rest| !rest.is_empty())
            .map(after_first_part);
        match own_home.or(below(path, "/root")).or(any_home) {
            Some(rest) => format!("~{rest}"),
            None => path.to_owned(),
        }
    }
}

/// `a` of `/a/b/c`.
fn first_part(path: &str) -> &str {
    path.split('/').nth(1).unwrap_or_default()
}

/// `/b/c` of `/a/b/c`.
fn after_first_part(path: &str) -> &str {
    let parts = path.strip_prefix('/').unwrap_or(path);
    parts.find('/').map_or("", |slash| &parts[slash..])
}

/// The rest of a path that is `directory` or is under it. It is empty or starts with a slash.
fn below<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(directory)?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// A path in any directory that has the name of a state directory.
fn in_state_dir(path: &str) -> Option<Placed<'_>> {
    let mut tails = path.match_indices('/').map(|(slash, _)| &path[slash..]);
    let from_state_dir = tails.find(|tail| workspaces::is_state_dir_name(first_part(tail)))?;
    Some(Placed {
        usual: USUAL_STATE_DIR,
        rest: after_first_part(from_state_dir),
    })
}

/// `path` as seen from `directory`, with no `.`, `..` or doubled slash.
pub(super) fn join(directory: &str, path: &str) -> String {
    if directory.len() + path.len() > LONGEST_PATH {
        return UNKNOWN.to_owned();
    }
    let whole = if path.starts_with(['/', '~', '$']) {
        path.to_owned()
    } else {
        format!("{directory}/{path}")
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in whole.split('/') {
        match part {
            _ if parts.is_empty() && part.starts_with('~') => parts.push("~"),
            _ if parts.is_empty() => parts.push(part),
            "" | "." => {}
            ".." if parts == ["~"] => parts = vec!["", "home"],
            ".." if parts.len() == 1 => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    match parts[..] {
        [""] => "/".to_owned(),
        _ => parts.join("/"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_has_one_spelling() {
        let mut places = Places::default();
        places.add_alias(Path::new("/srv"), USUAL_WORKSPACE);
        places.add_alias(Path::new("/srv/state"), USUAL_STATE_DIR);
        for (path, usual) in [
            ("notes/./a.md", "~/.openclaw/workspace/notes/a.md"),
            ("../openclaw.json", "~/.openclaw/openclaw.json"),
            ("../../../../../etc//passwd", "/etc/passwd"),
            ("/Users/ann/.ssh/", "~/.ssh"),
            ("~ann/x", "~/x"),
            ("/home/ann", "~"),
            ("/home", "/home"),
            ("/rootless", "/rootless"),
            (
                "/data/.openclaw-work/workspace-ops/a",
                "~/.openclaw/workspace/a",
            ),
            ("/srv/a", "~/.openclaw/workspace/a"),
            ("/srv/state/skills", "~/.openclaw/skills"),
            ("$DIR/../..", "$DIR"),
            ("/..", "/"),
        ] {
            assert_eq!(places.usual_spelling(&join(USUAL_WORKSPACE, path)), usual);
        }
    }
}
