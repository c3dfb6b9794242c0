//! Dividing a span of time among a chart's columns: by local hours, or by local days if it is long.

use std::time::Duration;

use oc::sys::time::{DAY, HOUR, Time};

use super::scale::AxisEnds;
use crate::digest;
use crate::period::Span;

const MOST_COLUMNS: u64 = 92;
const LONGEST_BY_HOURS: Duration = DAY.saturating_mul(3);

/// The time that one column stands for.
#[derive(Clone, Copy)]
enum Step {
    Hour,
    Days(u64),
}

pub struct Columns {
    step: Step,
    /// There is at least one.
    starts: Vec<Time>,
}

impl Step {
    /// Where a column starts, if the first is the one that holds `first`.
    fn start(self, first: Time, index: u64) -> Time {
        let midnight = first.start_of_day();
        match self {
            Step::Hour => {
                let hours = (first - midnight).as_secs() / HOUR.as_secs();
                midnight + Duration::from_secs(HOUR.as_secs().saturating_mul(hours + index))
            }
            Step::Days(days) => {
                let later = Duration::from_secs(DAY.as_secs().saturating_mul(days * index));
                // Noon is on the right day even if the clocks have changed in between.
                (midnight + later + DAY / 2).start_of_day()
            }
        }
    }
}

impl Columns {
    pub fn over(span: Span) -> Columns {
        let step = if span.length() <= LONGEST_BY_HOURS {
            Step::Hour
        } else {
            let days = span.length().as_secs() / DAY.as_secs() + 2;
            Step::Days(days.div_ceil(MOST_COLUMNS))
        };
        let mut starts = vec![step.start(span.first, 0)];
        let later = (1..MOST_COLUMNS).map(|index| step.start(span.first, index));
        starts.extend(later.take_while(|&start| start <= span.last));
        Columns { step, starts }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    pub fn index_of(&self, time: Time) -> usize {
        let begun = self.starts.partition_point(|&start| start <= time);
        begun.saturating_sub(1)
    }

    pub fn label(&self, index: usize) -> String {
        self.starts[index].local(match self.step {
            Step::Hour => digest::DATE_AND_TIME,
            Step::Days(_) => digest::DAY,
        })
    }

    pub fn step(&self) -> String {
        match self.step {
            Step::Hour => "hour".into(),
            Step::Days(1) => "day".into(),
            Step::Days(days) => format!("{days} days"),
        }
    }

    pub fn ends(&self) -> AxisEnds {
        let last = self.count() - 1;
        match self.step {
            Step::Hour => AxisEnds::of(Span {
                first: self.starts[0],
                last: self.starts[last] + HOUR,
            }),
            Step::Days(_) => AxisEnds {
                first: self.label(0),
                last: self.label(last),
            },
        }
    }
}
