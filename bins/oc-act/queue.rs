//! Which orders may run now, and which must wait. It has no threads of its own.
//!
//! Each [`Lane`] has its own threads and its own room for waiting, so no number of compactions can
//! keep a stop from running.

use std::sync::Arc;

use oc::wire::{Action, Command, SessionRef, key};

use crate::order::{self, Order};

/// How many orders of one lane may wait.
pub const WAITING_PER_LANE: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Stop,
    /// These make a backup, and may wait minutes for a model.
    Cleaning,
    Change,
    Answer,
}

impl Lane {
    /// How many of its orders run at once. A stop that does not work takes 20 seconds to give up.
    fn width(self) -> usize {
        match self {
            Lane::Stop => 16,
            Lane::Cleaning | Lane::Change | Lane::Answer => 4,
        }
    }

    fn of(order: &Order) -> Lane {
        match order.command() {
            Some(command) if command.ask => Lane::Answer,
            Some(command) => match command.action {
                Action::Stop => Lane::Stop,
                Action::Compact | Action::Reset => Lane::Cleaning,
                action if action.changes_something() => Lane::Change,
                _ => Lane::Answer,
            },
            None => Lane::Answer,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    Queued,
    /// An order with its id is waiting or running, and will give the answer.
    Repeat,
    NoRoom,
}

struct Entry {
    order: Arc<Order>,
    lane: Lane,
    is_running: bool,
}

/// The orders that have not ended, oldest first.
#[derive(Default)]
pub struct Queue {
    entries: Vec<Entry>,
}

impl Queue {
    pub fn push(&mut self, order: Arc<Order>) -> Admission {
        let has_same_id = |entry: &Entry| entry.order.id() == order.id();
        if order.id().is_some() && self.entries.iter().any(has_same_id) {
            return Admission::Repeat;
        }
        let lane = Lane::of(&order);
        let waiting = self.in_lane(lane).filter(|entry| !entry.is_running);
        if waiting.count() >= WAITING_PER_LANE {
            return Admission::NoRoom;
        }
        self.entries.push(Entry {
            order,
            lane,
            is_running: false,
        });
        Admission::Queued
    }

    /// The oldest order that may start. It counts as running until it is [removed](Self::remove).
    pub fn start_next(&mut self) -> Option<Arc<Order>> {
        let index = (0..self.entries.len()).find(|index| self.may_start(*index))?;
        self.entries[index].is_running = true;
        Some(self.entries[index].order.clone())
    }

    fn may_start(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let holds_it_up = |earlier: &Entry| match (earlier.order.command(), entry.order.command()) {
            (Some(earlier), Some(later)) => must_keep_order(earlier, later),
            _ => false,
        };
        let running = self.in_lane(entry.lane).filter(|other| other.is_running);
        !entry.is_running
            && running.count() < entry.lane.width()
            && !self.entries[..index].iter().any(holds_it_up)
    }

    fn in_lane(&self, lane: Lane) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.lane == lane)
    }

    pub fn remove(&mut self, order: &Arc<Order>) {
        self.entries
            .retain(|entry| !Arc::ptr_eq(&entry.order, order));
    }

    /// Forgets the orders that have not started.
    pub fn drop_waiting(&mut self) {
        self.entries.retain(|entry| entry.is_running);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

/// Whether `later` waits for `earlier` to end.
///
/// A stop waits for nothing. But what is ordered after it waits for it, so that "stop, then do this
/// instead" does not have the new turn stopped too.
fn must_keep_order(earlier: &Command, later: &Command) -> bool {
    let is_muting = |command: &Command| matches!(command.action, Action::Mute | Action::Unmute);
    let is_change = |command: &Command| command.action.changes_something() && !command.ask;
    if is_muting(earlier) || is_muting(later) {
        return is_muting(earlier) && is_muting(later);
    }
    if !is_change(earlier) || !is_change(later) || later.action == Action::Stop {
        return false;
    }
    if order::stops_all(earlier) {
        return true;
    }
    match (&earlier.session, &later.session) {
        (Some(one), Some(other)) => may_be_same(one, other),
        _ => false,
    }
}

/// Only the gateway knows which key an id belongs to, so an id alone may be any session.
fn may_be_same(one: &SessionRef, other: &SessionRef) -> bool {
    match (&one.key, &other.key) {
        (Some(one), Some(other)) => key::job_key(one).eq_ignore_ascii_case(key::job_key(other)),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::Time;
    use serde_json::json;

    use super::*;

    fn order(id: &str, action: &str, key: &str) -> Arc<Order> {
        let line = json!({"type": "command", "id": id, "action": action, "session": {"key": key}});
        Arc::new(Order::parse(&line.to_string(), Time(0)))
    }

    fn start_all(queue: &mut Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.start_next())
            .map(|order| order.id().unwrap().to_owned())
            .collect()
    }

    #[test]
    fn changes_to_one_session_keep_their_order_but_a_stop_goes_first() {
        let mut queue = Queue::default();
        let compaction = order("compact", "compact", "agent:a:cron:job");
        queue.push(compaction.clone());
        queue.push(order("send", "send", "agent:a:cron:job:run:1"));
        queue.push(order("elsewhere", "send", "agent:a:main"));
        queue.push(order("stop", "stop", "agent:a:cron:job"));
        queue.push(order("mute", "mute", "agent:a:cron:job"));
        assert_eq!(
            start_all(&mut queue),
            ["compact", "elsewhere", "stop", "mute"]
        );
        queue.remove(&compaction);
        assert_eq!(start_all(&mut queue), ["send"]);
    }

    #[test]
    fn a_message_after_a_stop_waits_for_it() {
        let mut queue = Queue::default();
        queue.push(order("stop", "stop", "agent:a:main"));
        queue.push(order("send", "send", "agent:a:main"));
        assert_eq!(start_all(&mut queue), ["stop"]);
    }

    #[test]
    fn a_flood_of_compactions_leaves_room_for_a_stop() {
        let mut queue = Queue::default();
        let mut admitted = 0;
        for number in 0..1000 {
            let name = number.to_string();
            if queue.push(order(&name, "compact", &name)) == Admission::Queued {
                admitted += 1;
            }
            start_all(&mut queue);
        }
        assert_eq!(admitted, Lane::Cleaning.width() + WAITING_PER_LANE);
        assert_eq!(queue.push(order("stop", "stop", "0")), Admission::Queued);
        assert_eq!(start_all(&mut queue), ["stop"]);
    }

    #[test]
    fn an_id_is_in_the_queue_once() {
        let mut queue = Queue::default();
        assert_eq!(queue.push(order("1", "stop", "a")), Admission::Queued);
        assert_eq!(queue.push(order("1", "stop", "a")), Admission::Repeat);
    }
}
