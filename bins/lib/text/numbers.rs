//! Numbers as people read them.

/// The least amount that rounds to ten cents.
const TEN_CENTS: f64 = 0.0995;

/// `950`, `9.5k`, `145k`, `1.2M`.
pub fn count(n: u64) -> String {
    match n {
        ..1000 => n.to_string(),
        1000..100_000 => to_one_decimal(n as f64 / 1e3) + "k",
        100_000..999_500 => format!("{}k", (n + 500) / 1000),
        _ => to_one_decimal(n as f64 / 1e6) + "M",
    }
}

fn to_one_decimal(number: f64) -> String {
    format!("{number:.1}").trim_end_matches(".0").to_owned()
}

/// `$12.30`, with more digits for less than ten cents.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < TEN_CENTS {
        format!("${amount:.3}")
    } else {
        format!("${amount:.2}")
    }
}

/// `72%`. It is rounded down, so that it never shows a threshold that has not been reached.
pub fn whole_percent(percent: f64) -> String {
    // A whole percentage may be computed a hair under itself.
    const ROUNDING_ERROR: f64 = 1e-6;
    format!("{}%", (percent + ROUNDING_ERROR).floor())
}

/// `1 turn`, `2 turns`.
pub fn plural(n: impl TryInto<u64>, noun: &str) -> String {
    match n.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        n => format!("{n} {noun}s"),
    }
}
