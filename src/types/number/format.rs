//! Printing decimals and floating-point numbers.

use std::io::{self, Write};
use std::ops::Range;

use arrow::datatypes::i256;

use super::parse_float;
use crate::types::Type;

/// A float whose magnitude is in this range always prints without an exponent.
const PLAIN_MAGNITUDES: Range<f64> = 1e-15..1e15;

/// Appends a decimal with exactly `scale` digits after its point. So -5 at scale 2 is `-0.05`.
pub fn write_decimal(value: i256, scale: u8, out: &mut Vec<u8>) {
    if value.is_negative() {
        out.push(b'-');
    }

    match value.to_i128().map(i128::unsigned_abs) {
        Some(magnitude) if let Ok(small) = u64::try_from(magnitude) => {
            write_with_point(itoa::Buffer::new().format(small), scale.into(), out);
        }
        Some(magnitude) => {
            write_with_point(itoa::Buffer::new().format(magnitude), scale.into(), out)
        }
        None => write_with_point(value.to_string().trim_start_matches('-'), scale.into(), out),
    }
}

/// Appends `digits` with a point before the last `scale` of them, and the zeros that this needs.
#[inline]
fn write_with_point(digits: &str, scale: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = digits
        .as_bytes()
        .split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Appends a floating-point value of type `ty`.
///
/// A type with a scale prints that many decimals. Otherwise a FLOAT prints up to six significant
/// digits, and a DOUBLE prints the shortest digits that read back as the same value.
pub fn write_float(value: f64, ty: Type, out: &mut Vec<u8>) {
    let written = match ty {
        Type::Float {
            scale: Some(scale), ..
        } => write_fixed(value, scale.into(), out),
        Type::Float { single: true, .. } => {
            let (six_digits, _) = parse_float(format!("{value:.5e}").as_bytes());
            write_shortest(six_digits, out)
        }
        _ => write_shortest(value, out),
    };
    written.expect("writing to a Vec cannot fail");
}

/// Writes `scale` decimals. The shortest digits are padded with zeros if there are too few, so that
/// 0.1 never shows the error of its binary form.
fn write_fixed(value: f64, scale: usize, out: &mut Vec<u8>) -> io::Result<()> {
    let shortest = value.to_string();
    let (whole, fraction) = shortest.split_once('.').unwrap_or((&shortest, ""));
    if fraction.len() > scale {
        write!(out, "{value:.scale$}")
    } else if scale == 0 {
        write!(out, "{whole}")
    } else {
        write!(out, "{whole}.{fraction:0<scale$}")
    }
}

/// Writes the shortest digits that read back as `value`. Only tiny numbers and huge whole numbers
/// get an exponent.
fn write_shortest(value: f64, out: &mut Vec<u8>) -> io::Result<()> {
    let magnitude = value.abs();
    let is_plain = value == 0.0
        || PLAIN_MAGNITUDES.contains(&magnitude)
        || (value.fract() != 0.0 && magnitude > 1.0);
    if is_plain {
        write!(out, "{value}")
    } else {
        write!(out, "{value:e}")
    }
}
