//! The names under which state is kept: whose it is, and which slot. All of them are spelt here.
//!
//! These names are in users' ledgers and in acks that are on their way, so none ever changes.

use std::borrow::Cow;
use std::fmt;

/// Whose state it is: a program and, for some programs, a `--name`.
#[derive(Clone, Debug, PartialEq)]
pub enum StateOwner {
    Tail(String),
    Pulse(String),
    Health(String),
    Gate(String),
    Wake(String),
    /// `oc-nats sub`.
    Nats(String),
    /// The listener to the bot with this id.
    Bot(String),
    /// The sender to the chat with this row in the ledger.
    Chat(i64),
    Clean,
    Monitor,
    Sessions,
    /// The commands that any `oc-act` has taken on.
    Commands,
    /// What any `oc-nats` has to tell the others.
    Fleet,
    /// When each owner's state was last pruned.
    Sweeps,
}

impl StateOwner {
    pub(super) fn program(&self) -> &'static str {
        match self {
            StateOwner::Tail(_) => "tail",
            StateOwner::Pulse(_) => "pulse",
            StateOwner::Health(_) => "health",
            StateOwner::Gate(_) => "gate",
            StateOwner::Wake(_) => "wake",
            StateOwner::Nats(_) => "nats",
            StateOwner::Fleet => "fleet",
            StateOwner::Bot(_) => "bot",
            StateOwner::Chat(_) => "tg",
            StateOwner::Clean => "clean",
            StateOwner::Monitor => "monitor",
            StateOwner::Sessions => "sessions",
            StateOwner::Commands => "commands",
            StateOwner::Sweeps => "ledger",
        }
    }

    /// The `--name`, for a program that takes one.
    pub(super) fn chosen_name(&self) -> Option<&str> {
        match self {
            StateOwner::Tail(name)
            | StateOwner::Pulse(name)
            | StateOwner::Health(name)
            | StateOwner::Gate(name)
            | StateOwner::Nats(name)
            | StateOwner::Wake(name) => Some(name),
            _ => None,
        }
    }

    fn name(&self) -> Cow<'_, str> {
        match self {
            StateOwner::Tail(name)
            | StateOwner::Pulse(name)
            | StateOwner::Health(name)
            | StateOwner::Gate(name)
            | StateOwner::Nats(name)
            | StateOwner::Bot(name)
            | StateOwner::Wake(name) => name.into(),
            StateOwner::Chat(row) => row.to_string().into(),
            StateOwner::Clean
            | StateOwner::Monitor
            | StateOwner::Sessions
            | StateOwner::Fleet
            | StateOwner::Commands => "default".into(),
            StateOwner::Sweeps => "sweeps".into(),
        }
    }
}

/// As the ledger has it, such as `tail/monitor`.
impl fmt::Display for StateOwner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.program(), self.name())
    }
}

/// What a lock in the state directory guards.
#[derive(Clone, Debug)]
pub enum LockName {
    /// One process at a time acts as an owner.
    Of(StateOwner),
    /// One monitor at a time runs.
    Monitor,
    /// One program at a time opens the ledger.
    Opening,
    /// One process at a time works on the command whose id has this hash.
    Command(u128),
    /// One process at a time backs up and changes the session whose name has this hash.
    Session(u64),
}

impl fmt::Display for LockName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            LockName::Of(owner) => write!(f, "{}-{}", owner.program(), owner.name()),
            LockName::Monitor => f.write_str("monitor"),
            LockName::Opening => f.write_str("ledger"),
            LockName::Command(hash) => write!(f, "command-{hash:032x}"),
            LockName::Session(hash) => write!(f, "session-{hash:016x}"),
        }
    }
}

/// The place of one JSON value in an owner's state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub(super) Cow<'static, str>);

/// Slots that differ only in what they are about, such as one for each session.
#[derive(Clone, Debug)]
pub struct Family(pub(super) Cow<'static, str>);

const fn slot(name: &'static str) -> Slot {
    Slot(Cow::Borrowed(name))
}

const fn family(prefix: &'static str) -> Family {
    Family(Cow::Borrowed(prefix))
}

impl Family {
    /// All of an owner's slots.
    pub const ALL: Family = family("");

    /// The slot of this family that is about `subject`.
    pub fn about(&self, subject: impl fmt::Display) -> Slot {
        Slot(format!("{}{subject}", self.0).into())
    }

    /// What a slot is about, if it is of this family.
    pub fn subject_of<'a>(&self, slot: &'a Slot) -> Option<&'a str> {
        slot.0.strip_prefix(&*self.0)
    }
}

/// The slots of `oc-tail`.
pub mod tail {
    use std::path::Path;

    use super::{Family, Slot, family, slot};

    /// How far each transcript has been read; see [`position`].
    pub const POSITIONS: Family = family("at/");
    /// The stores that the name has been in, by path.
    pub const STORE_VISITS: Family = family("store/");
    /// The paths that the name has been given.
    pub const ROOT_VISITS: Family = family("root/");
    /// The stores that the last run followed.
    pub const STORES: Slot = slot("stores");
    /// When the name first started.
    pub const BEGAN: Slot = slot("began");
    /// The last run gave out acks.
    pub const ISSUED_ACKS: Slot = slot("issued");
    /// The least casual way in which the name has been used.
    pub const STRONGEST_USE: Slot = slot("used_as");
    /// The time of the last keepalive that came back from the sink.
    pub const ALIVE: Slot = slot("alive");
    /// A line for each store or root that cannot be read now, with its cause.
    pub const BLIND: Slot = slot("blind");
    /// The level of each `store` alert that has been raised, by path.
    pub const RAISED: Slot = slot("raised");
    /// What a casual look keeps apart from the feed whose name it shares.
    pub const ONLOOKER: Family = family("onlooker/");

    /// The positions of one store's transcripts, by id.
    pub fn positions_in(store: &Path) -> Family {
        Family(format!("{}{}#", POSITIONS.0, store.display()).into())
    }

    pub fn position(store: &Path, transcript: &str) -> Slot {
        positions_in(store).about(transcript)
    }

    /// An onlooker's own version of a slot.
    pub fn onlookers(slot: &Slot) -> Slot {
        ONLOOKER.about(&slot.0)
    }

    /// An onlooker's own version of a family.
    pub fn onlookers_family(family: &Family) -> Family {
        Family(format!("{}{}", ONLOOKER.0, family.0).into())
    }

    /// The slot that an onlooker's stands in for, or else the slot itself.
    pub fn without_onlooker(slot: &Slot) -> Slot {
        Family::ALL.about(ONLOOKER.subject_of(slot).unwrap_or(&slot.0))
    }
}

/// The slots of `oc-pulse`.
pub mod pulse {
    use super::{Family, Slot, family, slot};

    /// The gateway's version, its outage, and how far the jobs' runs have been judged.
    pub const FACTS: Slot = slot("facts");
    /// The requests for approval that have been told of, by id.
    pub const APPROVALS: Family = family("approval/");
    /// The level that was last said, by rule and subject.
    pub const RAISED: Family = family("raised/");
    /// The name has been part of a feed with acks.
    pub const USED_WITH_ACKS: Slot = slot("used_with_acks");
}

/// The slots of `oc-health`.
pub mod health {
    use super::{Family, Slot, family, slot};

    /// What is known of each session.
    pub const FACTS: Family = family("facts/");
    /// The last heartbeats of each agent.
    pub const HEARTBEATS: Family = family("beats/");
    /// What was spent under each budget's scope.
    pub const SPEND: Family = family("spend/");
    /// What each session under a budget has spent.
    pub const SPENDERS: Family = family("spenders/");
    /// Which calls were counted from the stores, and so not from the input.
    pub const EARLIER_SPEND: Slot = slot("earlier_spend");
    /// The exceeded budgets that an owner has lifted.
    pub const LIFTS: Slot = slot("lifts");
    /// The level that was last said, by rule and subject.
    pub const RAISED: Family = family("raised/");
    /// When the name first started.
    pub const BEGAN: Slot = slot("began");
    /// When quiet sessions were last looked for.
    pub const SWEEPS: Slot = slot("sweeps");
    /// The name has been part of a feed with acks.
    pub const USED_WITH_ACKS: Slot = slot("used_with_acks");
}

/// The slots that every `oc-act` shares.
pub mod commands {
    use super::{Family, Slot, family, slot};

    /// When each command began, and its answer, by id.
    pub const TAKEN: Family = family("taken/");
    /// The mutes that are in force.
    pub const MUTES: Slot = slot("mutes");
    /// The muted alerts that are to ring when their mute ends, by the feed's name.
    pub const MUTED_ALERTS: Family = family("muted/");
    /// When the board was last printed, by the feed's name.
    pub const BOARD_PRINTED: Family = family("board/");
    /// When old commands were last looked for.
    pub const SWEEPS: Slot = slot("sweeps");
}

/// The slots of `oc-nats sub`.
pub mod nats {
    use super::{Family, Slot, family, slot};

    /// Which stream is read, and the place in it up to which the sink has stored everything.
    pub const PLACE: Slot = slot("place");
    /// The last record that the sink has stored, for each group of sessions.
    pub const LANES: Family = family("lane/");
    /// The hosts that have been heard from.
    pub const HOSTS: Slot = slot("hosts");
    /// The level that was last said, by rule and subject.
    pub const RAISED: Family = family("raised/");
    /// The time of the last keepalive that came back from the sink.
    pub const ALIVE: Slot = slot("alive");
    /// The key that signs the ids of commands.
    pub const SIGNING_KEY: Slot = slot("key");
}

/// The slots that every `oc-nats` shares.
pub mod fleet {
    use super::{Family, Slot, family, slot};

    /// Why the broker cannot be used now, by the feed's name.
    pub const OUTAGES: Family = family("outage/");
    /// When each retired host was retired.
    pub const RETIRED: Slot = slot("retired");
}

/// The slots of `oc-bot`.
pub mod bot {
    use super::{Slot, slot};

    /// The last alert said that orders are not heard.
    pub const IS_DEAF: Slot = slot("deaf");
}

/// The slots of `oc-gate`.
pub mod gate {
    use super::{Family, Slot, family, slot};

    /// The hash of the output that was last announced.
    pub const BELIEVED: Slot = slot("believed");
    /// How many failures there had been at the last alert.
    pub const ALERTED: Slot = slot("alerted");
    /// The latest looks, as far as nothing has been said of them.
    pub const LOOKS: Slot = slot("looks");
    pub const STATS: Slot = slot("stats");
    /// Outputs, by hash.
    pub const TEXTS: Family = family("text/");
}

/// The slots of `oc-wake`.
pub mod wake {
    use super::{Slot, slot};

    /// When each turn of the last hour began.
    pub const TURNS: Slot = slot("turns");
}

/// The slots of a chat's sender.
pub mod chat {
    use super::{Slot, slot};

    /// The messages refused for one reason since the last delivery.
    pub const REFUSALS: Slot = slot("refusals");
    /// What caused the chat's last error.
    pub const ERROR_CAUSE: Slot = slot("error_cause");
    /// The start of a slot's name, which a row's id ends. It holds the alerts that the row is to ring for.
    pub const UNSENT_ALERTS: &str = "unsent-alerts/";
}

/// The slots of `oc-clean`.
pub mod clean {
    use super::{Family, Slot, family, slot};

    /// When each session was last cleaned.
    pub const CLEANED: Family = family("cleaned/");
    /// When each session was last reported as full.
    pub const REPORTED: Family = family("reported/");
    /// When a backup was first seen to be too old.
    pub const OVERDUE_SINCE: Slot = slot("backups/overdue");
}

/// The slots of `oc-monitor`. Each holds a time.
pub mod monitor {
    use super::{Slot, slot};

    pub const CLEANED: Slot = slot("cleaned");
    /// The last digest.
    pub const REPORTED: Slot = slot("reported");
    /// The digest before that. It stands in if the clock was ahead for the last one.
    pub const REPORTED_BEFORE: Slot = slot("reported-before");
    /// The last `doctor`, which writes it to see that it can.
    pub const EXAMINED: Slot = slot("examined");
}

/// The slots of `oc-sessions`.
pub mod sessions {
    use super::{Family, family};

    /// Who made each session that `spawn` has made, by key.
    pub const SPAWNED: Family = family("spawned/");
}
