//! `sys`: the traces, the cluster, and what else is shoal's own.

use itertools::Itertools;

use super::{Filling, NULL, SystemTable};
use crate::function::FAMILIES;
use crate::session::Run;

pub const TABLES: &[SystemTable] = &[
    SystemTable {
        name: "functions",
        columns: "name family help",
        fill: functions,
    },
    SystemTable {
        name: "jobs",
        columns: "query_id# job_id# parent_id# operators tasks# pruned_static# pruned_dynamic# degree# start_us# end_us# \
                  rows_out# bytes_remote#",
        fill: jobs,
    },
    SystemTable {
        name: "partitions",
        columns: "table_schema table_name partition_name server# row_count# bytes#",
        fill: partitions,
    },
    SystemTable {
        name: "queries",
        columns: "query_id# sql_text state elapsed_us# rows_out# bytes_remote# peak_memory#",
        fill: queries,
    },
    SystemTable {
        name: "servers",
        columns: "server# state partitions# interm_bytes#",
        fill: servers,
    },
    SystemTable {
        name: "tablegroups",
        columns: "tablegroup_name sharding table_schema table_name",
        fill: table_groups,
    },
    SystemTable {
        name: "tasks",
        columns: "query_id# job_id# task_id# server# inputs state attempts# queued_us# start_us# end_us# cpu_us# rows_in# \
                  rows_out# bytes_local# bytes_remote# bytes_written# bytes_spilled#",
        fill: tasks,
    },
    SystemTable {
        name: "traffic",
        columns: "query_id# from_server# to_server# bytes#",
        fill: traffic,
    },
    SystemTable {
        name: "warnings",
        columns: "level code# message",
        fill: warnings,
    },
];

fn traces(run: &Run) -> Vec<std::sync::Arc<crate::scheduler::Trace>> {
    run.session
        .database
        .0
        .traces
        .lock()
        .kept
        .iter()
        .cloned()
        .collect()
}

fn queries(run: &Run, table: &mut Filling) {
    for trace in traces(run) {
        table.add(&[
            &trace.id,
            &trace.sql,
            &trace.state.name(),
            &trace.elapsed_us,
            &trace.rows_out(),
            &trace.bytes_remote(),
            &trace.peak_memory,
        ]);
    }
}

fn jobs(run: &Run, table: &mut Filling) {
    for trace in traces(run) {
        for (id, job) in trace.jobs.iter().enumerate() {
            let (rows, bytes) = (
                job.total(|task| task.rows_out),
                job.total(|task| task.bytes_remote),
            );
            let (operators, tasks, pruned) = (
                job.operators.iter().join(","),
                job.tasks_run(),
                job.pruned_dynamic(),
            );
            table.add(&[
                &trace.id,
                &id,
                &job.parent,
                &operators,
                &tasks,
                &job.pruned_static,
                &pruned,
                &trace.degree,
                &job.start_us,
                &job.end_us,
                &rows,
                &bytes,
            ]);
        }
    }
}

fn tasks(run: &Run, table: &mut Filling) {
    for trace in traces(run) {
        for (job, number, task) in trace.tasks() {
            let [queued, start, end, cpu] = task.last_attempt().map_or([None; 4], |last| {
                [last.queued_us, last.start_us, last.end_us, last.cpu_us].map(Some)
            });
            table.add(&[
                &trace.id,
                &job,
                &number,
                &task.server,
                &task.inputs,
                &task.state.name(),
                &task.attempts.len(),
                &queued,
                &start,
                &end,
                &cpu,
                &task.rows_in,
                &task.rows_out,
                &task.bytes_local,
                &task.bytes_remote,
                &task.bytes_written,
                &task.bytes_spilled,
            ]);
        }
    }
}

fn traffic(run: &Run, table: &mut Filling) {
    for trace in traces(run) {
        trace
            .traffic
            .iter()
            .for_each(|((from, to), bytes)| table.add(&[&trace.id, from, to, bytes]));
    }
}

fn partitions(run: &Run, table: &mut Filling) {
    for stored in run.catalog.tables() {
        for (at, name) in stored.schema.scheme.names.iter().enumerate() {
            let (server, rows) = (
                stored.leader(at, &run.catalog.servers),
                stored.partitions[at].rows(),
            );
            table.add(&[
                &stored.schema.database,
                &stored.schema.name,
                name,
                &server,
                &rows,
                &stored.bytes(at),
            ]);
        }
    }
}

fn servers(run: &Run, table: &mut Filling) {
    let (servers, cluster) = (&run.catalog.servers, &run.session.database.0.cluster);
    let leaders = run
        .catalog
        .tables()
        .flat_map(|stored| (0..stored.partitions.len()).map(|at| stored.leader(at, servers)))
        .counts();
    for (id, server) in cluster.servers().iter().enumerate() {
        let state = if servers.is_running(id) {
            "running"
        } else {
            "stopped"
        };
        table.add(&[
            &id,
            &state,
            &leaders.get(&id).copied().unwrap_or(0),
            &server.interm_bytes(),
        ]);
    }
}

fn table_groups(run: &Run, table: &mut Filling) {
    for (name, sharding) in &run.catalog.table_groups {
        let members = run
            .catalog
            .tables()
            .filter(|stored| stored.schema.table_group.as_ref() == Some(name))
            .collect_vec();
        members.iter().for_each(|member| {
            table.add(&[
                name,
                &sharding.name(),
                &member.schema.database,
                &member.schema.name,
            ])
        });
        if members.is_empty() {
            table.add(&[name, &sharding.name(), &NULL, &NULL]);
        }
    }
}

fn functions(_: &Run, table: &mut Filling) {
    for (family, function) in FAMILIES
        .iter()
        .flat_map(|(family, functions)| functions.iter().map(move |function| (family, function)))
    {
        function
            .names
            .iter()
            .for_each(|name| table.add(&[name, family, &function.help]));
    }
}

fn warnings(run: &Run, table: &mut Filling) {
    run.session.warnings.iter().for_each(|(level, warning)| {
        table.add(&[level, &u64::from(warning.code()), &warning.message()])
    });
}
