//! Taking commands to their hosts, and seeing that each gets an answer.
//!
//! A host only confirms that it has the command. The answer is its `oc-act`'s notice, which comes
//! through the stream. A host that crashes in between loses that notice, so a command that stays
//! unanswered is sent again: by its id the host knows not to carry it out twice.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::{Client, Request, RequestErrorKind};
use oc::ledger::fleet::KnownHost;
use oc::openclaw::gateway::control::check_not_agents_shell;
use oc::sys::time::Time;
use oc::wire::{Action, Command, Notice};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::News;
use super::hosts::Hosts;
use super::signature::Signer;
use crate::adopt::NAMESAKE;
use crate::subjects::Host;

const TIME_TO_CONFIRM: Duration = Duration::from_secs(10);
/// A host that takes orders may be just restarting, or reconnecting.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(4);
const BETWEEN_TRIES: Duration = Duration::from_millis(200);
/// A compaction can take minutes. At the usual keepalive these make a quarter of an hour.
const KEEPALIVES_BETWEEN_SENDS: u32 = 3;
const MOST_SENDS: u32 = 15;
const SHORTEST_WAIT: Duration = Duration::from_secs(5);
const MOST_UNANSWERED: usize = 1024;
/// With its signature, an id must still be one that oc-act takes.
const LONGEST_ID: usize = 200;

const NOT_OPTED_IN: &str = "this host takes no orders. To opt in, run this on it: \
                            `oc-monitor setup --fleet host --orders`";

/// What came of one sending.
pub enum Dispatch {
    Confirmed,
    NobodyListens,
    /// It may or may not have arrived.
    Unconfirmed,
}

/// A command that will get no answer from its host.
pub struct Failure {
    pub command: Command,
    pub text: String,
}

impl Failure {
    fn not_done(command: Command, reason: &str) -> Failure {
        let text = format!("Nothing was done: {reason}.");
        Failure { command, text }
    }

    fn in_doubt(command: Command, reason: &str) -> Failure {
        let text = format!("The order may or may not have been carried out: {reason}.");
        Failure { command, text }
    }

    pub fn notice(&self) -> Notice {
        let title = format!("No {}", self.command.action.name());
        Notice {
            host: self.command.host.clone(),
            session: self.command.session.clone(),
            answers: self.command.id.clone(),
            failed: true,
            ..Notice::new(title, &self.text)
        }
    }
}

struct Unanswered {
    host: Host,
    /// With its own id, and not the signed one.
    command: Command,
    sends: u32,
    /// How long ago the host confirmed it. `None` while it is being sent.
    waited: Option<Duration>,
}

pub struct Router {
    pub signer: Signer,
    this_host: String,
    between_sends: Duration,
    connection: Option<(Client, Handle)>,
    /// By signed id.
    unanswered: BTreeMap<String, Unanswered>,
    news: mpsc::Sender<News>,
}

impl Router {
    pub fn new(
        signer: Signer,
        this_host: String,
        keepalive: Duration,
        news: mpsc::Sender<News>,
    ) -> Router {
        Router {
            signer,
            this_host,
            between_sends: SHORTEST_WAIT.max(keepalive * KEEPALIVES_BETWEEN_SENDS),
            connection: None,
            unanswered: BTreeMap::new(),
            news,
        }
    }

    pub fn connect(&mut self, client: Client, runtime: Handle) {
        self.connection = Some((client, runtime));
    }

    /// What was being sent has ended with the connection.
    pub fn disconnect(&mut self) -> Vec<Failure> {
        self.connection = None;
        let cut_off = self.unanswered.extract_if(.., |_, it| it.waited.is_none());
        let reason = "the broker went away before the host had confirmed it";
        cut_off
            .map(|(_, it)| Failure::in_doubt(it.command, reason))
            .collect()
    }

    /// Sends a command to each other host that it is for.
    pub fn route(&mut self, mut command: Command, hosts: &Hosts) -> Vec<Failure> {
        command.id.take_if(|id| id.is_empty());
        command
            .id
            .get_or_insert_with(|| format!("fleet-{:016x}", fastrand::u64(..)));
        command.ts.get_or_insert_with(Time::now);
        command.host = command.host_meant().cloned();
        if let Some(session) = &mut command.session {
            Arc::make_mut(session).host = None;
        }
        let stops_all = command.action == Action::Stop && command.is_for_all() && !command.ask;
        match command.host.clone() {
            None if stops_all => self.send_to_all(&command, hosts),
            Some(name) if !command.is_for(&self.this_host) => {
                self.send_to(&name, command, hosts).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    /// The hosts that are known to take no orders share one answer.
    fn send_to_all(&mut self, command: &Command, hosts: &Hosts) -> Vec<Failure> {
        let mut failures = Vec::new();
        let mut left_out = Vec::new();
        for (name, host) in hosts.known() {
            if takes_orders(host) == Some(false) {
                left_out.push(name.as_str());
            } else {
                failures.extend(self.send_to(name, command.clone(), hosts));
            }
        }
        if !left_out.is_empty() {
            let names = left_out.join(", ");
            failures.push(Failure {
                command: command.clone(),
                text: format!("Nothing was stopped on the hosts that take no orders: {names}."),
            });
        }
        failures
    }

    fn send_to(&mut self, name: &str, mut command: Command, hosts: &Hosts) -> Option<Failure> {
        let name = hosts.find(name).map_or(name, |(known, _)| known);
        command.host = Some(name.into());
        let host = match self.check(name, &command) {
            Ok(host) => host,
            Err(reason) => return Some(Failure::not_done(command, &reason)),
        };
        let signed_id = self
            .signer
            .sign(name, command.id.as_deref().unwrap_or_default());
        if !self.unanswered.contains_key(&signed_id) {
            let unanswered = Unanswered {
                host,
                command,
                sends: 0,
                waited: None,
            };
            self.unanswered.insert(signed_id.clone(), unanswered);
            self.send(signed_id, hosts);
        }
        None
    }

    /// The host, or why the command is not to be sent.
    fn check(&self, name: &str, command: &Command) -> Result<Host, String> {
        if matches!(
            command.action,
            Action::Send | Action::Spawn | Action::Approve
        ) {
            check_not_agents_shell().map_err(|refusal| refusal.to_string())?;
        }
        let reason = if name.ends_with(NAMESAKE) {
            "this host has the collector's own name. Set OC_HOST on it"
        } else if self.connection.is_none() {
            "the broker is out of reach"
        } else if self.unanswered.len() >= MOST_UNANSWERED {
            "too many orders are waiting for their answers"
        } else if command.id.as_ref().is_some_and(|id| id.len() > LONGEST_ID) {
            "the command's id is over 200 bytes"
        } else {
            return Host::new(name).map_err(|_| "no host can have that name".to_owned());
        };
        Err(reason.to_owned())
    }

    fn send(&mut self, signed_id: String, hosts: &Hosts) {
        let (Some((client, runtime)), Some(unanswered)) =
            (&self.connection, self.unanswered.get_mut(&signed_id))
        else {
            return;
        };
        unanswered.sends += 1;
        unanswered.waited = None;
        let signed = Command {
            id: Some(signed_id.clone()),
            ..unanswered.command.clone()
        };
        let is_expected = |host: &KnownHost| !host.is_quiet && takes_orders(host) != Some(false);
        let patience = match hosts.find(unanswered.host.name()) {
            Some((_, host)) if is_expected(host) => TIME_TO_COME_BACK,
            _ => Duration::ZERO,
        };
        let sending = dispatch(client.clone(), unanswered.host.orders(), signed, patience);
        let news = self.news.clone();
        runtime.spawn(async move {
            news.send(News::Dispatched(signed_id, sending.await))
                .await
                .ok()
        });
    }

    pub fn note_dispatch(
        &mut self,
        signed_id: &str,
        dispatch: Dispatch,
        hosts: &Hosts,
    ) -> Option<Failure> {
        if let Dispatch::Confirmed = dispatch {
            self.unanswered.get_mut(signed_id)?.waited = Some(Duration::ZERO);
            return None;
        }
        let Unanswered {
            host,
            command,
            sends,
            ..
        } = self.unanswered.remove(signed_id)?;
        Some(match dispatch {
            _ if sends > 1 => Failure::in_doubt(command, "the host took it, and then went away"),
            Dispatch::NobodyListens => {
                Failure::not_done(command, &why_nobody_listens(&host, hosts))
            }
            _ => Failure::in_doubt(
                command,
                "the host did not confirm it. It lapses within 2 minutes",
            ),
        })
    }

    pub fn note_answer(&mut self, signed_id: &str) {
        self.unanswered.remove(signed_id);
    }

    /// Notes that this long has passed on a working connection, and sends again what is overdue.
    pub fn wait(&mut self, length: Duration, hosts: &Hosts) -> Vec<Failure> {
        let mut overdue = Vec::new();
        for (signed_id, unanswered) in &mut self.unanswered {
            if let Some(waited) = &mut unanswered.waited {
                *waited += length;
                if *waited >= self.between_sends {
                    overdue.push((signed_id.clone(), unanswered.sends));
                }
            }
        }
        let mut failures = Vec::new();
        for (signed_id, sends) in overdue {
            if sends < MOST_SENDS {
                self.send(signed_id, hosts);
            } else if let Some(given_up) = self.unanswered.remove(&signed_id) {
                let reason = "the host took it, but has not answered. See that oc-act runs there";
                failures.push(Failure::in_doubt(given_up.command, reason));
            }
        }
        failures
    }

    /// Whether every command has been confirmed or has failed.
    pub fn has_sent_all(&self) -> bool {
        self.unanswered.values().all(|it| it.waited.is_some())
    }
}

/// `None` if the host has not said.
fn takes_orders(host: &KnownHost) -> Option<bool> {
    Some(host.heartbeat.as_ref()?.takes_orders)
}

fn why_nobody_listens(host: &Host, hosts: &Hosts) -> String {
    let Some((_, known)) = hosts.find(host.name()) else {
        return "no host of that name has been heard from".to_owned();
    };
    let heard = known.heard.clock_from(Time::now());
    match takes_orders(known) {
        Some(false) => NOT_OPTED_IN.to_owned(),
        Some(true) => format!("this host is away. It was last heard from at {heard}"),
        None => format!("this host is away, or takes no orders. It was last heard from at {heard}"),
    }
}

async fn dispatch(
    client: Client,
    subject: String,
    command: Command,
    patience: Duration,
) -> Dispatch {
    let payload = serde_json::to_vec(&command).unwrap_or_default();
    let began = Instant::now();
    loop {
        let request = Request::new()
            .payload(payload.clone().into())
            .timeout(Some(TIME_TO_CONFIRM));
        match client.send_request(subject.clone(), request).await {
            Ok(_) => return Dispatch::Confirmed,
            Err(error) if error.kind() != RequestErrorKind::NoResponders => {
                return Dispatch::Unconfirmed;
            }
            Err(_) if began.elapsed() >= patience => return Dispatch::NobodyListens,
            Err(_) => tokio::time::sleep(BETWEEN_TRIES).await,
        }
    }
}
