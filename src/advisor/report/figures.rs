//! Amounts and shares, spelled as people read them.

use crate::explain::wording;

/// Spells an amount, as in `0.75`, `12,400` and `3.25 billion`.
pub fn amount(value: f64) -> String {
    match value {
        1e18.. => format!("{value:.2e}"),
        1e12.. => format!("{} trillion", amount(value / 1e12)),
        1e9.. => format!("{} billion", amount(value / 1e9)),
        100.0.. => with_commas(value),
        10.0.. => rounded(value, 1),
        _ if value > 0.0 && value < 0.005 => "<0.01".into(),
        _ => rounded(value, 2),
    }
}

/// Spells an amount with its noun, as in `1 statement` and `1,200 statements`.
pub fn amount_of(value: f64, noun: &str) -> String {
    let figure = amount(value);
    let ending = if figure == "1" { "" } else { "s" };
    format!("{figure} {noun}{ending}")
}

pub fn bytes(count: f64) -> String {
    wording::bytes(count.round() as usize)
}

/// Spells a share from 0 to 1. It says `0%` only for none, and `100%` only for all.
pub fn percentage(share: f64) -> String {
    /// A sum of shares may miss 0 or 1 by this much through rounding.
    const TOLERANCE: f64 = 1e-9;

    match share {
        ..TOLERANCE => "0%".into(),
        _ if share > 1.0 - TOLERANCE => "100%".into(),
        ..0.001 => "<0.1%".into(),
        _ if share > 0.999 => ">99.9%".into(),
        0.1..0.99 => format!("{:.0}%", 100.0 * share),
        _ => format!("{}%", rounded(100.0 * share, 1)),
    }
}

/// Returns the greatest of some values that are not negative, or 0 if there are none.
pub fn greatest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// Rounds to at least one decimal, and drops the zeros at the end.
fn rounded(value: f64, decimals: usize) -> String {
    // An empty sum is -0, and adding 0 takes its sign away.
    let digits = format!("{:.decimals$}", value + 0.0);
    digits.trim_end_matches('0').trim_end_matches('.').into()
}

fn with_commas(value: f64) -> String {
    let mut digits = format!("{value:.0}");
    for position in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(position, ',');
    }
    digits
}
