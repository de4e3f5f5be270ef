//! The tables of `sys`, which show what is particular to shoal: traces, the cluster, table groups,
//! the built-in functions and the session's warnings.

use itertools::Itertools;

use super::SystemState;
use super::table::{Null, SystemTable, TableRows, number, text};
use crate::function::FAMILIES;

/// The tables, in alphabetical order.
pub const TABLES: &[SystemTable] = &[
    DECLARED_STATISTICS,
    DIGESTS,
    FUNCTIONS,
    INDEX_PARTITIONS,
    JOBS,
    PARTITIONS,
    QUERIES,
    SERVERS,
    TABLE_GROUPS,
    TASKS,
    TRAFFIC,
    TRANSACTIONS,
    WARNINGS,
];

/// Has a row for each statement whose trace is kept.
const QUERIES: SystemTable = SystemTable {
    name: "queries",
    columns: &[
        number("query_id"),
        text("sql_text"),
        text("state"),
        number("elapsed_us"),
        number("rows_out"),
        number("bytes_remote"),
        number("peak_memory"),
        number("session_id"),
        number("transaction_id"),
        text("digest"),
        number("server"),
        text("plan_type"),
        number("partition_count"),
        number("round_trips"),
        number("lock_wait_us"),
        number("plan_cached"),
        text("scheduler"),
        number("peak_in_flight"),
        number("admission_wait_us"),
    ],
    fill: fill_queries,
};

fn fill_queries(state: &SystemState, rows: &mut TableRows) {
    let traces = state.history.lock().traces();
    for trace in traces {
        rows.add(&[
            &trace.id,
            &trace.sql,
            &trace.state.name(),
            &trace.elapsed_us,
            &trace.rows_out(),
            &trace.bytes_remote(),
            &trace.peak_memory,
            &trace.session,
            &trace.transaction,
            &&*trace.digest,
            &trace.footprint.server,
            &trace.footprint.plan_type.name(),
            &trace.footprint.partition_count,
            &trace.footprint.round_trips,
            &trace.lock_wait_us,
            &usize::from(trace.is_cached),
            &trace.scheduler_name(),
            &trace.peak_in_flight,
            &trace.admission_wait_us,
        ]);
    }
}

/// Has a row for each of the latest transactions that read or wrote a table.
const TRANSACTIONS: SystemTable = SystemTable {
    name: "transactions",
    columns: &[
        number("transaction_id"),
        number("session_id"),
        text("state"),
        number("statements"),
        number("read_servers"),
        number("written_servers"),
        text("commit_kind"),
        number("round_trips"),
        number("bytes_remote"),
    ],
    fill: fill_transactions,
};

fn fill_transactions(state: &SystemState, rows: &mut TableRows) {
    let transactions = state.history.lock().transactions();
    for transaction in transactions {
        rows.add(&[
            &transaction.id,
            &transaction.session,
            &transaction.state.name(),
            &transaction.statements,
            &transaction.read_servers,
            &transaction.written_servers,
            &transaction.commit_kind.name(),
            &transaction.round_trips,
            &transaction.bytes_remote,
        ]);
    }
}

/// Has a row for each shape of statement, with sums over its executions.
const DIGESTS: SystemTable = SystemTable {
    name: "digests",
    columns: &[
        text("digest"),
        text("digest_text"),
        text("sample_text"),
        number("executions"),
        number("errors"),
        number("elapsed_us"),
        number("rows_out"),
        number("partition_count"),
        number("round_trips"),
        number("bytes_remote"),
        number("server_count"),
        number("two_phase_commits"),
    ],
    fill: fill_digests,
};

fn fill_digests(state: &SystemState, rows: &mut TableRows) {
    let shapes = state.history.lock().digests.to_vec();
    for (text, shape) in shapes {
        let totals = shape.totals;
        rows.add(&[
            &&*shape.digest,
            &&*text,
            &&*shape.sample,
            &totals.executions,
            &totals.errors,
            &totals.elapsed_us,
            &totals.rows_out,
            &totals.partition_count,
            &totals.round_trips,
            &totals.bytes_remote,
            &totals.server_count,
            &totals.two_phase_commits,
        ]);
    }
}

/// Has a row for each job of each kept trace.
const JOBS: SystemTable = SystemTable {
    name: "jobs",
    columns: &[
        number("query_id"),
        number("job_id"),
        number("parent_id"),
        text("operators"),
        number("tasks"),
        number("pruned_static"),
        number("pruned_dynamic"),
        number("degree"),
        number("start_us"),
        number("end_us"),
        number("rows_out"),
        number("bytes_remote"),
    ],
    fill: fill_jobs,
};

fn fill_jobs(state: &SystemState, rows: &mut TableRows) {
    let traces = state.history.lock().traces();
    for trace in traces {
        let write_job = trace.write_job();
        for (job_id, job) in trace.jobs.iter().chain(&write_job).enumerate() {
            // Under `ob4` a job's workers all run at once, and each server has one even at degree 1.
            let is_of_workers = trace.rules.is_ob4() && job_id < trace.jobs.len();
            let degree = if is_of_workers {
                job.tasks_run()
            } else {
                trace.degree.min(job.tasks_run())
            };
            rows.add(&[
                &trace.id,
                &job_id,
                &job.parent,
                &job.operators.iter().join(","),
                &job.tasks_run(),
                &job.pruned_static,
                &job.pruned_dynamic(),
                &degree,
                &job.start_us,
                &job.end_us,
                &job.total(|task| task.rows_out),
                &job.total(|task| task.bytes_remote),
            ]);
        }
    }
}

/// Has a row for each task of each kept trace. The times are those of the task's last attempt, and
/// are NULL if it has had none.
const TASKS: SystemTable = SystemTable {
    name: "tasks",
    columns: &[
        number("query_id"),
        number("job_id"),
        number("task_id"),
        number("server"),
        text("inputs"),
        text("state"),
        number("attempts"),
        number("queued_us"),
        number("start_us"),
        number("end_us"),
        number("cpu_us"),
        number("rows_in"),
        number("rows_out"),
        number("bytes_local"),
        number("bytes_remote"),
        number("bytes_written"),
        number("bytes_spilled"),
        number("bytes_filters"),
        number("receive_wait_us"),
        number("send_wait_us"),
    ],
    fill: fill_tasks,
};

fn fill_tasks(state: &SystemState, rows: &mut TableRows) {
    let traces = state.history.lock().traces();
    for trace in traces {
        let write_job = trace.write_job();
        let write_tasks = write_job
            .iter()
            .flat_map(|job| job.tasks.iter().enumerate());
        let write_tasks = write_tasks.map(|(task_id, task)| (trace.jobs.len(), task_id, task));
        for (job_id, task_id, task) in trace.tasks().chain(write_tasks) {
            let attempt = task.last_attempt();
            rows.add(&[
                &trace.id,
                &job_id,
                &task_id,
                &task.server,
                &task.inputs,
                &task.state.name(),
                &task.attempts.len(),
                &attempt.map(|attempt| attempt.queued_us),
                &attempt.map(|attempt| attempt.start_us),
                &attempt.map(|attempt| attempt.end_us),
                &attempt.map(|attempt| attempt.cpu_us),
                &task.rows_in,
                &task.rows_out,
                &task.bytes_local,
                &task.bytes_remote,
                &task.bytes_written,
                &task.bytes_spilled,
                &task.bytes_filters,
                &task.receive_wait_us,
                &task.send_wait_us,
            ]);
        }
    }
}

/// Has a row for each pair of servers between which a traced statement moved data.
const TRAFFIC: SystemTable = SystemTable {
    name: "traffic",
    columns: &[
        number("query_id"),
        number("from_server"),
        number("to_server"),
        number("bytes"),
    ],
    fill: fill_traffic,
};

fn fill_traffic(state: &SystemState, rows: &mut TableRows) {
    let traces = state.history.lock().traces();
    for trace in traces {
        for ((from, to), bytes) in &trace.traffic {
            rows.add(&[&trace.id, from, to, bytes]);
        }
    }
}

/// Has a row for each physical partition of each table, with the server that leads it.
const PARTITIONS: SystemTable = SystemTable {
    name: "partitions",
    columns: &[
        text("table_schema"),
        text("table_name"),
        text("partition_name"),
        number("server"),
        number("row_count"),
        number("bytes"),
    ],
    fill: fill_partitions,
};

fn fill_partitions(state: &SystemState, rows: &mut TableRows) {
    let catalog = state.catalog();
    for table in catalog.tables() {
        for (partition, name) in table.schema.scheme.names.iter().enumerate() {
            rows.add(&[
                &table.schema.database,
                &table.schema.name,
                name,
                &table.leader(partition, &catalog.servers),
                &table.partitions[partition].rows(),
                &table.partition_bytes(partition),
            ]);
        }
    }
}

/// Has a row for each partition of each index but the primary keys. A local index has its table's
/// partitions.
const INDEX_PARTITIONS: SystemTable = SystemTable {
    name: "index_partitions",
    columns: &[
        text("table_schema"),
        text("table_name"),
        text("index_name"),
        text("scope"),
        text("partition_name"),
        number("server"),
        number("row_count"),
        number("bytes"),
    ],
    fill: fill_index_partitions,
};

fn fill_index_partitions(state: &SystemState, rows: &mut TableRows) {
    let catalog = state.catalog();
    for table in catalog.tables() {
        for index in &table.indexes {
            let entries = &index.entries;
            let scope = if index.layout.is_global {
                "GLOBAL"
            } else {
                "LOCAL"
            };
            for (partition, name) in entries.schema.scheme.names.iter().enumerate() {
                rows.add(&[
                    &table.schema.database,
                    &table.schema.name,
                    &index.name(),
                    &scope,
                    name,
                    &entries.leader(partition, &catalog.servers),
                    &entries.partitions[partition].rows(),
                    &entries.partition_bytes(partition),
                ]);
            }
        }
    }
}

/// Has a row for each server, with the number of partitions that it leads and the size of the
/// intermediate results that it holds. Those of tables and of global indexes are counted apart.
const SERVERS: SystemTable = SystemTable {
    name: "servers",
    columns: &[
        number("server"),
        text("state"),
        number("partitions"),
        number("interm_bytes"),
        number("global_index_partitions"),
    ],
    fill: fill_servers,
};

fn fill_servers(state: &SystemState, rows: &mut TableRows) {
    let catalog = state.catalog();
    let servers = state.cluster.servers();

    let mut partitions_led = vec![0_usize; servers.len()];
    let mut index_partitions_led = vec![0_usize; servers.len()];
    for table in catalog.tables() {
        for partition in 0..table.partitions.len() {
            partitions_led[table.leader(partition, &catalog.servers)] += 1;
        }
        for index in table.indexes.iter().filter(|index| index.layout.is_global) {
            for partition in 0..index.entries.partition_count() {
                index_partitions_led[index.entries.leader(partition, &catalog.servers)] += 1;
            }
        }
    }

    for (id, server) in servers.iter().enumerate() {
        let is_running = catalog.servers.is_running(id);
        let status = if is_running { "running" } else { "stopped" };
        rows.add(&[
            &id,
            &status,
            &partitions_led[id],
            &server.slice_bytes(),
            &index_partitions_led[id],
        ]);
    }
}

/// Has a row for each table whose size is declared, and one for each column that has declared figures.
const DECLARED_STATISTICS: SystemTable = SystemTable {
    name: "declared_statistics",
    columns: &[
        text("table_schema"),
        text("table_name"),
        text("column_name"),
        number("row_count"),
        number("distinct_values"),
        number("null_count"),
        number("mean_bytes"),
    ],
    fill: fill_declared_statistics,
};

fn fill_declared_statistics(state: &SystemState, rows: &mut TableRows) {
    let whole = |figure: Option<f64>| figure.map(|figure| figure.round() as u64);
    for table in state.catalog().tables() {
        let Some(declared) = table.declared() else {
            continue;
        };
        let schema = &table.schema;
        if declared.rows.is_some() || declared.row_bytes.is_some() {
            rows.add(&[
                &schema.database,
                &schema.name,
                &Null,
                &declared.rows,
                &Null,
                &Null,
                &whole(declared.row_bytes),
            ]);
        }
        for (column, figures) in schema.columns.iter().zip(&declared.columns) {
            if !figures.is_empty() {
                rows.add(&[
                    &schema.database,
                    &schema.name,
                    &column.name,
                    &Null,
                    &whole(figures.distinct_values),
                    &figures.nulls,
                    &whole(figures.bytes),
                ]);
            }
        }
    }
}

/// Has a row for each table in a table group, and one row for each table group that is empty.
const TABLE_GROUPS: SystemTable = SystemTable {
    name: "tablegroups",
    columns: &[
        text("tablegroup_name"),
        text("sharding"),
        text("table_schema"),
        text("table_name"),
    ],
    fill: fill_table_groups,
};

fn fill_table_groups(state: &SystemState, rows: &mut TableRows) {
    let catalog = state.catalog();
    for (name, sharding) in &catalog.table_groups {
        let members = catalog
            .tables()
            .map(|table| &table.schema)
            .filter(|schema| schema.table_group.as_ref() == Some(name))
            .collect_vec();
        if members.is_empty() {
            rows.add(&[name, &sharding.name(), &Null, &Null]);
        }
        for member in members {
            rows.add(&[name, &sharding.name(), &member.database, &member.name]);
        }
    }
}

/// Has a row for each name of each scalar function.
const FUNCTIONS: SystemTable = SystemTable {
    name: "functions",
    columns: &[text("name"), text("family"), text("help")],
    fill: fill_functions,
};

fn fill_functions(_: &SystemState, rows: &mut TableRows) {
    for (family, functions) in FAMILIES {
        for function in functions.iter() {
            for name in function.names {
                rows.add(&[name, family, &function.help]);
            }
        }
    }
}

/// Has the rows of SHOW WARNINGS.
const WARNINGS: SystemTable = SystemTable {
    name: "warnings",
    columns: &[text("level"), number("code"), text("message")],
    fill: fill_warnings,
};

fn fill_warnings(state: &SystemState, rows: &mut TableRows) {
    for diagnostic in state.diagnostics {
        rows.add(&[
            &diagnostic.severity.name(),
            &u64::from(diagnostic.error.code()),
            &diagnostic.error.message(),
        ]);
    }
}
