//! Placing amounts and times in a chart's box.

use std::time::Duration;

use oc::sys::time::Time;
use serde::Serialize;

use crate::digest::DATE_AND_TIME;
use crate::period::Span;

/// An axis that is shorter than this is labelled with seconds.
const SHORT_AXIS: Duration = Duration::from_mins(10);
const MIDDLE: f64 = 50.0;

/// From 0 to 100, to one decimal.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        let tenths = (1000.0 * part / whole).round();
        tenths.clamp(0.0, 1000.0) / 10.0
    } else {
        0.0
    }
}

/// How far along an axis a time lies, in percent.
pub fn along(at: Time, axis: Span) -> f64 {
    if axis.length().is_zero() {
        return MIDDLE;
    }
    percent((at - axis.first).as_secs_f64(), axis.length().as_secs_f64())
}

/// The labels at the two ends of a time axis.
#[derive(Serialize)]
pub struct AxisEnds {
    pub first: String,
    pub last: String,
}

impl AxisEnds {
    pub fn of(axis: Span) -> AxisEnds {
        let format = if !axis.is_within_one_day() {
            DATE_AND_TIME
        } else if axis.length() < SHORT_AXIS {
            "%T"
        } else {
            "%R"
        };
        AxisEnds {
            first: axis.first.local(format),
            last: axis.last.local(format),
        }
    }
}
