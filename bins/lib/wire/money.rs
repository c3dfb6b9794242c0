//! What some calls of a model have cost: the part that was recorded, and the part that is estimated.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::text;

/// In dollars. Each part is `None` until some call adds to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Money {
    /// What OpenClaw recorded.
    pub cost: Option<f64>,
    /// What the other calls would cost at list prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
}

impl Money {
    pub fn recorded(cost: f64) -> Money {
        Money {
            cost: Some(cost),
            estimate: None,
        }
    }

    pub fn estimated(estimate: f64) -> Money {
        Money {
            cost: None,
            estimate: Some(estimate),
        }
    }

    /// Both parts together, or `None` if no call has a price.
    pub fn dollars(self) -> Option<f64> {
        sum(self.cost, self.estimate)
    }

    /// `$4.20`, or `~$4.20` if any of it is estimated. `None` if no call has a price.
    pub fn text(self) -> Option<String> {
        let amount = text::dollars(self.dollars()?);
        match self.estimate {
            Some(_) => Some(format!("~{amount}")),
            None => Some(amount),
        }
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Money) {
        self.cost = sum(self.cost, other.cost);
        self.estimate = sum(self.estimate, other.estimate);
    }
}

fn sum(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + b),
        _ => a.or(b),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_estimate_makes_the_sum_one() {
        let mut money = Money::default();
        assert_eq!(money.text(), None);
        money += Money::recorded(4.0);
        assert_eq!(money.text().unwrap(), "$4.00");
        money += Money::estimated(0.2);
        assert_eq!(money.text().unwrap(), "~$4.20");
    }
}
