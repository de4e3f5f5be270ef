//! Other people's clients, drivers and frameworks, run unchanged against `shoal serve`. `make
//! test-clients` installs them, and runs these tests.

mod jdbc;
mod mysql;
mod python;
