//! The threads that carry orders out. There is one for each running order, and none while idle.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use oc::sys::time::Time;
use oc::wire::Notice;

use crate::context::Context;
use crate::handler;
use crate::order::Order;
use crate::queue::{Admission, Queue, WAITING_PER_LANE};
use crate::relay::Feed;

#[derive(Clone)]
pub struct Workers(Arc<Shared>);

struct Shared {
    context: Arc<Context>,
    feed: Arc<Feed>,
    queue: Mutex<Queue>,
    order_ended: Condvar,
    any_failed: AtomicBool,
}

impl Workers {
    pub fn new(context: Arc<Context>, feed: Arc<Feed>) -> Workers {
        Workers(Arc::new(Shared {
            context,
            feed,
            queue: Mutex::default(),
            order_ended: Condvar::new(),
            any_failed: AtomicBool::new(false),
        }))
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a command's line, without waiting. Returns its answer if there is no room for it.
    pub fn accept(&self, line: &str) -> Option<Notice> {
        let order = Arc::new(Order::parse(line, Time::now()));
        if !order.is_for(&self.0.context.host) {
            return None;
        }
        let mut queue = self.queue();
        match queue.push(order.clone()) {
            Admission::Queued => {
                self.start_what_may(&mut queue);
                None
            }
            Admission::Repeat => None,
            Admission::NoRoom => {
                drop(queue);
                self.0.any_failed.store(true, Ordering::Relaxed);
                let reason = format!("{WAITING_PER_LANE} commands of its kind are waiting already");
                Some(handler::turn_away(&self.0.context, &order, reason))
            }
        }
    }

    fn start_what_may(&self, queue: &mut Queue) {
        while let Some(order) = queue.start_next() {
            let workers = self.clone();
            thread::spawn(move || workers.work_on(&order));
        }
    }

    fn work_on(&self, order: &Arc<Order>) {
        let notice = handler::answer(&self.0.context, order);
        if notice.failed {
            self.0.any_failed.store(true, Ordering::Relaxed);
        }
        // With nobody to read the answer, the audit log still has it.
        self.0.feed.print(&notice).ok();

        let mut queue = self.queue();
        queue.remove(order);
        self.start_what_may(&mut queue);
        self.0.order_ended.notify_all();
    }

    /// Waits until every order has its answer.
    pub fn finish(&self) {
        let is_busy = |queue: &mut Queue| !queue.is_empty();
        drop(self.0.order_ended.wait_while(self.queue(), is_busy));
    }

    /// Starts no more orders, and gives the running ones some time. An order that has not started is
    /// not claimed, so it is carried out if it is given again.
    pub fn abandon_after(&self, patience: Duration) {
        let mut queue = self.queue();
        queue.drop_waiting();
        let is_busy = |queue: &mut Queue| !queue.is_empty();
        let ended = &self.0.order_ended;
        drop(ended.wait_timeout_while(queue, patience, is_busy));
    }

    pub fn any_failed(&self) -> bool {
        self.0.any_failed.load(Ordering::Relaxed)
    }
}
