//! The advisor's two scripts, run on OceanBase's engine.

use super::server::Server;
use crate::{output, testdata};

/// The engine has one node, and so refuses the statements that place partitions.
fn without_placement(script: &str) -> String {
    let is_placement =
        |line: &&str| line.contains("TABLEGROUP") || line.contains("DUPLICATE_SCOPE");
    let lines = script.lines().filter(|line| !is_placement(line));
    lines.map(|line| format!("{line}\n")).collect()
}

/// The engine lacks MySQL's Unicode collations, on which no advice depends. The test has made the
/// dump's database already.
fn adapted(dump: &str) -> String {
    dump.replace("/*!32312 IF NOT EXISTS*/", "IF NOT EXISTS")
        .replace("utf8mb4_unicode_ci", "utf8mb4_general_ci")
        .replace("utf8mb4_0900_ai_ci", "utf8mb4_general_ci")
}

#[test]
#[ignore = "it needs OceanBase"]
fn the_advisors_scripts_run_and_agree() {
    let server = Server::start();
    let applications = [
        (
            "test",
            "apps/helpdesk/dump.sql",
            "apps/helpdesk/general.log",
        ),
        ("test", "apps/wallet/dump.sql", "apps/wallet/general.log"),
        ("test", "apps/telemetry/dump.sql", "apps/telemetry/slow.log"),
        ("shop", "shop/mysql.dump.sql", "shop/workload.sql"),
    ];
    for (database, dump, workload) in applications {
        let script_of = |kind: &str| {
            let arguments = [
                "advise",
                kind,
                "--setup",
                &format!("testdata/{dump}"),
                &format!("testdata/{workload}"),
            ];
            without_placement(&output(&arguments, ""))
        };
        let start_anew = || {
            server.query(
                "",
                &format!("DROP DATABASE IF EXISTS {database}; CREATE DATABASE {database}"),
            )
        };
        let partitions = format!(
            "SELECT table_name, partition_method, subpartition_method, COUNT(*) FROM information_schema.partitions
             WHERE table_schema = '{database}' GROUP BY 1, 2, 3 ORDER BY 1"
        );

        start_anew();
        server.query(database, &adapted(&testdata(dump)));
        server.query(database, &script_of("--sql"));
        let altered = server.query(database, &partitions);
        assert!(altered.contains("HASH"), "{altered}");

        start_anew();
        server.query(database, &script_of("--schema"));
        assert_eq!(server.query(database, &partitions), altered);
    }
}
