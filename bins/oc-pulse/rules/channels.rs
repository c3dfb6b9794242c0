//! `channel`: an enabled channel has been stopped or failing for longer than the grace.
//!
//! OpenClaw restarts a channel that fails, so one that is only connecting again is not yet well.

use std::collections::BTreeMap;
use std::time::Duration;

use oc::config::policy::Rule;
use oc::openclaw::gateway::status::{Channel, ChannelState};
use oc::sys::time::Time;
use oc::wire::Level;
use oc::wire::verdict::Verdict;

use super::Finding;

enum Standing {
    Well,
    /// It has an alert from before, or is connecting, and nothing more is known.
    Unknown,
    Unwell {
        since: Time,
        text: String,
    },
    /// It was disabled or removed.
    Gone,
}

pub struct Channels {
    grace: Duration,
    by_name: BTreeMap<String, Standing>,
    last_look: Time,
}

impl Channels {
    pub fn new<'a>(
        grace: Duration,
        troubled: impl Iterator<Item = &'a str>,
        now: Time,
    ) -> Channels {
        let unknown = |name: &str| (name.to_owned(), Standing::Unknown);
        Channels {
            grace,
            by_name: troubled.map(unknown).collect(),
            last_look: now,
        }
    }

    /// Gives every channel its whole grace again.
    pub fn start_over(&mut self, now: Time) {
        self.last_look = now;
        for standing in self.by_name.values_mut() {
            *standing = Standing::Unknown;
        }
    }

    pub fn look(&mut self, channels: Vec<Channel>, now: Time) {
        let mut before = std::mem::take(&mut self.by_name);
        for channel in channels {
            let standing = self.standing(&channel, before.remove(&channel.name), now);
            self.by_name.insert(channel.name, standing);
        }
        for (name, standing) in before {
            if !matches!(standing, Standing::Gone) {
                self.by_name.insert(name, Standing::Gone);
            }
        }
        self.last_look = now;
    }

    fn standing(&self, channel: &Channel, before: Option<Standing>, now: Time) -> Standing {
        let (state, began) = match (&channel.state, &before) {
            (ChannelState::Running, _) => return Standing::Well,
            (ChannelState::Connecting, Some(Standing::Unwell { .. })) => {
                return before.unwrap_or(Standing::Unknown);
            }
            (ChannelState::Connecting, _) => return Standing::Unknown,
            (ChannelState::Stopped { at }, _) => ("has stopped".to_owned(), *at),
            (ChannelState::Failing { symptom }, _) => (format!("is failing ({symptom})"), None),
        };
        let since = match (before, began) {
            (Some(Standing::Unwell { since, .. }), _) => since,
            (_, Some(began)) => began.max(self.last_look).min(now),
            (_, None) => self.last_look,
        };
        let cause = match &channel.last_error {
            Some(error) => format!(": {error}"),
            None => ", with no error".to_owned(),
        };
        let text = format!(
            "OpenClaw's {} channel {state}{cause}. Messages there get no answer. \
             Try `openclaw channels status --probe`, then `openclaw gateway restart`.",
            channel.name
        );
        Standing::Unwell { since, text }
    }

    /// The findings as of the last look: time alone does not show that a channel is still unwell.
    pub fn findings(&self) -> Vec<Finding> {
        let finding = |(name, standing): (&String, &Standing)| {
            let verdict = match standing {
                Standing::Well => Verdict::Fine(format!("OpenClaw's {name} channel is running.")),
                Standing::Gone => {
                    Verdict::Fine(format!("OpenClaw's {name} channel was turned off."))
                }
                Standing::Unwell { since, text } if self.last_look - *since >= self.grace => {
                    Verdict::Trouble(Level::Critical, text.clone())
                }
                Standing::Unwell { .. } | Standing::Unknown => Verdict::Pending,
            };
            Finding::new(Rule::Channel, name, verdict)
        };
        self.by_name.iter().map(finding).collect()
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{DAY, MINUTE};

    use super::*;
    use crate::rules::story::{Chat, NOON, at};

    fn look(channels: &mut Channels, state: ChannelState, second: u64) -> Vec<Finding> {
        let telegram = Channel {
            name: "Telegram".to_owned(),
            state,
            last_error: Some("401 Unauthorized".to_owned()),
        };
        channels.look(vec![telegram], at(second));
        channels.findings()
    }

    fn stopped(at: Time) -> ChannelState {
        ChannelState::Stopped { at: Some(at) }
    }

    #[test]
    fn a_channel_that_keeps_trying_and_failing_is_raised_after_the_grace() {
        let mut channels = Channels::new(MINUTE, [].into_iter(), NOON);
        let mut chat = Chat::default();
        assert_eq!(chat.hears(look(&mut channels, stopped(at(10)), 15)), "");
        assert_eq!(
            chat.hears(look(&mut channels, ChannelState::Connecting, 40)),
            ""
        );
        assert_eq!(chat.hears(look(&mut channels, stopped(at(41)), 69)), "");
        let findings = look(&mut channels, stopped(at(41)), 70);
        chat.expects(
            findings,
            "critical",
            "Telegram channel has stopped: 401 Unauthorized",
        );
        assert_eq!(
            chat.hears(look(&mut channels, ChannelState::Connecting, 80)),
            ""
        );
        let findings = look(&mut channels, ChannelState::Running, 90);
        chat.expects(findings, "resolved", "is running");
    }

    #[test]
    fn a_gateways_restart_gives_its_channels_a_new_grace() {
        let mut channels = Channels::new(MINUTE, [].into_iter(), NOON);
        look(&mut channels, stopped(NOON), 1);
        channels.start_over(at(50));
        assert_eq!(
            Chat::default().hears(look(&mut channels, stopped(NOON), 100)),
            ""
        );
    }

    #[test]
    fn a_stop_that_is_dated_in_the_future_counts_from_when_it_is_seen() {
        let mut channels = Channels::new(MINUTE, [].into_iter(), NOON);
        look(&mut channels, stopped(NOON + DAY), 10);
        let findings = look(&mut channels, stopped(NOON + DAY), 70);
        Chat::default().expects(findings, "critical", "has stopped");
    }

    #[test]
    fn a_troubled_channel_that_was_turned_off_while_we_were_away_is_fine() {
        let mut channels = Channels::new(MINUTE, ["Discord"].into_iter(), NOON);
        channels.look(Vec::new(), at(1));
        let turned_off = Verdict::fine("OpenClaw's Discord channel was turned off.");
        assert_eq!(channels.findings()[0].verdict, turned_off);
    }
}
