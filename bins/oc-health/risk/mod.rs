//! Finding what is risky in a tool call.
//!
//! A call is first turned into [`Deed`]s: the files that it reads, sends, writes and deletes, and the
//! commands that it runs. For a command line, [`shell`] does that. [`places`] gives each path its
//! usual spelling. The policy's rules are then matched against the deeds, and never know any syntax.
//!
//! Nothing is run and no file is looked at, so a script or a link can hide what it does.

mod places;
mod shell;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use oc::config::policy::{Act, Risk, RiskLevel};
use oc::openclaw::decode::tools::Request;
use oc::wire::Event;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

pub use places::Places;

/// One thing that a call does.
struct Deed<'a> {
    act: Act,
    /// A path, a command or an argument, by the act.
    object: &'a str,
    /// The part of the call that shows it to a person.
    evidence: &'a str,
}

/// A rule that a call has matched.
pub struct Finding {
    pub name: String,
    pub level: RiskLevel,
    /// A hash of what it matched.
    pub object: u64,
    /// It is not masked.
    pub evidence: String,
}

/// The first deed to match each rule, the gravest first.
pub fn judge(rules: &[Risk], places: &Places, event: &Event) -> Vec<Finding> {
    let Some(tool) = &event.tool else {
        return Vec::new();
    };
    let arguments = tool.args.as_ref().map_or("", |args| args.0.get());
    let mut unmatched: Vec<&Risk> = rules.iter().collect();
    unmatched.retain(|rule| rule.is_for_tool(&tool.name));
    let needs_arguments = unmatched.iter().any(|rule| rule.watches(Act::Call));

    let mut findings = Vec::new();
    let mut match_deed = |deed: Deed| {
        let is_match = |rule: &mut &Risk| rule.watches(deed.act) && rule.matches(deed.object);
        for rule in unmatched.extract_if(.., is_match) {
            if !rule.is_excused_by(arguments) {
                findings.push(Finding {
                    name: rule.name.clone(),
                    level: rule.level,
                    object: xxh3_64(deed.object.as_bytes()),
                    evidence: deed.evidence.to_owned(),
                });
            }
        }
    };
    if needs_arguments {
        report_arguments(event.text(), arguments, &mut match_deed);
    }
    let workspace = places.workspace_of(event.agent.as_deref());
    let request = Request::of(&tool.name, arguments);
    report_request(request, &workspace, places, &mut match_deed);
    findings.sort_by_key(|finding| Reverse(finding.level));
    findings
}

/// Reports the call's main argument, and each argument that is a text.
fn report_arguments(main_argument: &str, arguments: &str, report: &mut dyn FnMut(Deed)) {
    let fields: Map<String, Value> = serde_json::from_str(arguments).unwrap_or_default();
    let texts = fields.values().filter_map(Value::as_str);
    for object in [main_argument].into_iter().chain(texts) {
        report(Deed {
            act: Act::Call,
            object,
            evidence: main_argument,
        });
    }
}

fn report_request(
    request: Request,
    workspace: &str,
    places: &Places,
    report: &mut dyn FnMut(Deed),
) {
    match request {
        Request::Shell { script, directory } => {
            let directory = places::join(workspace, directory.as_deref().unwrap_or("."));
            shell::follow(&script, directory, places, report);
        }
        Request::Files(files) => {
            for file in files.iter().filter(|file| !file.path.contains("://")) {
                report(Deed {
                    act: file.act,
                    object: &places.usual_spelling(&places::join(workspace, &file.path)),
                    evidence: &file.path,
                });
            }
        }
        Request::Other => {}
    }
}
