//! The engine, through the library's public API.

mod cases;
mod commits;
mod estimates;
mod explain;
mod faults;
mod fuzz;
mod indexes;
mod layers;
mod limits;
mod model;
mod ob4;
mod plan_cache;
mod pruning;
mod px;
mod px_trace;
#[path = "../../benches/tpch/queries.rs"]
mod queries;
mod scripts;
mod sessions;
mod shortcuts;
mod statistics;
mod support;
mod tpch;
mod transactions;
