//! Loops over whole columns, which the compiler can turn into SIMD instructions.
//!
//! `multiversion` compiles each function twice, for any processor and for one with AVX2, and picks
//! one at run time. The caller's closure is inlined into both.
//!
//! Each loop must stay a plain `for` with no closure of its own. A closure written in here would be
//! compiled for AVX2, but an iterator adaptor would not. The adaptor could then not inline the
//! closure, and would call it once for each row.

use multiversion::multiversion;

/// Returns the result of `step` for each value.
#[multiversion(targets("x86_64+avx2"))]
pub fn simd_map<A: Copy, B: Copy + Default, F: Fn(A) -> B>(values: &[A], step: F) -> Vec<B> {
    let mut results = vec![B::default(); values.len()];
    for (result, &value) in results.iter_mut().zip(values) {
        *result = step(value);
    }
    results
}

/// Returns the result of `step` for each pair of values from two equally long slices.
#[multiversion(targets("x86_64+avx2"))]
pub fn simd_map_pairs<A: Copy, B: Copy, C: Copy + Default, F: Fn(A, B) -> C>(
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

/// Folds the values into `state` with `step`, and returns the final state.
#[multiversion(targets("x86_64+avx2"))]
pub fn simd_fold<A: Copy, S, F: Fn(S, A) -> S>(values: &[A], mut state: S, step: F) -> S {
    for &value in values {
        state = step(state, value);
    }
    state
}
