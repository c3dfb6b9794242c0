//! The directories in which agents work, and the paths by which OpenClaw's own are usually known.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config::Config;

/// Where OpenClaw keeps things unless it is told otherwise.
pub const USUAL_STATE_DIR: &str = "~/.openclaw";
pub const USUAL_CONFIG_FILE: &str = "~/.openclaw/openclaw.json";
pub const USUAL_WORKSPACE: &str = "~/.openclaw/workspace";
/// The workspace as a sandbox sees it, and from when OpenClaw was called Clawdbot.
const OTHER_WORKSPACES: [&str; 2] = ["/workspace", "~/clawd"];

/// The workspaces that the configuration names, as it spells them.
#[derive(Default)]
pub struct Workspaces {
    by_agent: BTreeMap<String, String>,
    default: Option<String>,
}

impl Workspaces {
    pub fn of(config: &Config) -> Workspaces {
        let workspace_in = |entry: &Value| Some(entry["workspace"].as_str()?.trim().to_owned());
        let mut by_agent = BTreeMap::new();
        for (id, entry) in config.agent_entries() {
            if let Some(workspace) = workspace_in(entry) {
                by_agent.insert(id.to_lowercase(), workspace);
            }
        }
        Workspaces {
            by_agent,
            default: workspace_in(&config.value["agents"]["defaults"]),
        }
    }

    pub fn of_agent(&self, agent: Option<&str>) -> &str {
        let own = agent.and_then(|agent| self.by_agent.get(&agent.to_lowercase()));
        own.or(self.default.as_ref())
            .map_or(USUAL_WORKSPACE, String::as_str)
    }

    /// Every directory that may be some agent's workspace, apart from the usual ones.
    pub fn all(&self) -> impl Iterator<Item = &str> {
        let configured = self.by_agent.values().chain(&self.default);
        configured.map(String::as_str).chain(OTHER_WORKSPACES)
    }
}

/// Whether a directory has the name of a state directory: the usual one, a profile's, or an old one.
pub fn is_state_dir_name(name: &str) -> bool {
    matches!(name, ".openclaw" | ".clawdbot" | ".moltbot") || name.starts_with(".openclaw-")
}

/// Whether a directory in the state directory is a workspace. Each further agent has `workspace-ID`.
pub fn is_workspace_name(name: &str) -> bool {
    name == "workspace" || name.starts_with("workspace-")
}
