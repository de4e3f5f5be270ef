//! Tests of both scripts.
