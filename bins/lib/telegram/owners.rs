//! `OWNERS`: the people who may give orders.

use anyhow::{Result, bail};

use crate::config::settings::Settings;

/// Telegram puts these in `from` for every anonymous admin, every channel, and every linked post.
const SHARED_IDS: [i64; 3] = [1_087_968_824, 136_817_688, 777_000];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owners(Vec<i64>);

impl Owners {
    pub fn load(settings: &Settings) -> Result<Owners> {
        Owners::parse(&settings.get("OWNERS").unwrap_or_default())
    }

    /// No error quotes the text, since the bot token may have been put in the wrong line.
    fn parse(list: &str) -> Result<Owners> {
        let is_separator = |c: char| c.is_whitespace() || matches!(c, ',' | '，' | '、' | ';');
        let mut ids = Vec::new();
        for item in list.split(is_separator).filter(|item| !item.is_empty()) {
            let Ok(id) = item.trim_matches(['"', '\'']).parse::<i64>() else {
                bail!(
                    "OWNERS is not a list of user ids, such as 1001,1002, and a name will not do: \
                     `oc-monitor setup --owner` finds your id"
                );
            };
            if id <= 0 {
                bail!("OWNERS has {id}, which is a chat's id: give each person's own");
            }
            if SHARED_IDS.contains(&id) {
                bail!("OWNERS has {id}, which Telegram uses for many senders: give your own id");
            }
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        Ok(Owners(ids))
    }

    pub fn ids(&self) -> &[i64] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn includes(&self, id: i64) -> bool {
        self.0.contains(&id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_be_typed_in_any_usual_way() {
        for list in [
            "1001,1002",
            " 1001 , 1002,",
            "1001 1002 1001",
            "1001，1002",
            "'1001','1002'",
        ] {
            assert_eq!(Owners::parse(list).unwrap().ids(), [1001, 1002], "{list}");
        }
    }

    #[test]
    fn only_a_person_can_be_an_owner() {
        for list in [
            "@mina",
            "1001:Mina",
            "-1002000000001",
            "1001,1087968824",
            "777000",
            "*",
        ] {
            assert!(Owners::parse(list).is_err(), "{list}");
        }
    }
}
