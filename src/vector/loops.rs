//! Loops over whole columns, compiled once more for AVX2 and chosen at run time.
//!
//! Each takes its step from the caller and is a plain `for`. A closure written in here would have
//! AVX2 itself, and an iterator adaptor that lacks it could then only call it, once for each row.

use multiversion::multiversion;

#[multiversion(targets("x86_64+avx2"))]
pub fn mapped<A: Copy, B: Copy + Default, F: Fn(A) -> B>(values: &[A], step: F) -> Vec<B> {
    let mut results = vec![B::default(); values.len()];
    for (result, &value) in results.iter_mut().zip(values) {
        *result = step(value);
    }
    results
}

#[multiversion(targets("x86_64+avx2"))]
pub fn mapped_pairs<A: Copy, B: Copy, C: Copy + Default, F: Fn(A, B) -> C>(
    left: &[A],
    right: &[B],
    step: F,
) -> Vec<C> {
    let mut results = vec![C::default(); left.len()];
    for ((result, &a), &b) in results.iter_mut().zip(left).zip(right) {
        *result = step(a, b);
    }
    results
}

#[multiversion(targets("x86_64+avx2"))]
pub fn reduced<A: Copy, S, F: Fn(S, A) -> S>(values: &[A], mut state: S, step: F) -> S {
    for &value in values {
        state = step(state, value);
    }
    state
}
