//! Dates and times as text, and as the numbers that arithmetic sees.

use std::io::Write;

use super::{DAY, FRACTION_DIGITS, SECOND, ZERO_DATE, split_date, split_time};

/// Returns a date as the number `YYYYMMDD`.
pub fn date_digits(date: i64) -> i64 {
    let (year, month, day) = split_date(date);
    year * 10_000 + month * 100 + day
}

/// Returns a time as the decimal `HHMMSS.ffffff`, at scale 6.
pub fn time_digits(micros: i64) -> i64 {
    let (hours, minutes, seconds, fraction) = split_time(micros);
    let whole = hours * 10_000 + minutes * 100 + seconds;
    micros.signum() * (whole * SECOND + fraction)
}

/// Appends `YYYY-MM-DD`. A time zone can move a TIMESTAMP before the zero date, and it prints as that.
pub fn write_date(date: i64, out: &mut Vec<u8>) {
    let (year, month, day) = split_date(date.max(ZERO_DATE));
    write!(out, "{year:04}-{month:02}-{day:02}").expect("writing to a Vec cannot fail");
}

/// Appends `YYYY-MM-DD HH:MM:SS` and the first `digits` fractional digits.
pub fn write_datetime(micros: i64, digits: u8, out: &mut Vec<u8>) {
    write_date(micros.div_euclid(DAY), out);
    out.push(b' ');
    write_time(micros.rem_euclid(DAY), digits, out);
}

/// Appends `[-]HH:MM:SS` and the first `digits` fractional digits. It does not round.
pub fn write_time(micros: i64, digits: u8, out: &mut Vec<u8>) {
    let (hours, minutes, seconds, fraction) = split_time(micros);
    let sign = if micros < 0 { "-" } else { "" };
    write!(
        out,
        "{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:06}"
    )
    .expect("writing to a Vec cannot fail");

    // Remove the unwanted digits, and the point too if no digit is left.
    let mut surplus = usize::from(FRACTION_DIGITS.saturating_sub(digits));
    if digits == 0 {
        surplus += 1;
    }
    out.truncate(out.len() - surplus);
}
