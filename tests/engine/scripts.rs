//! Whole scripts: the examples in `sql/`, and real dumps.

use std::fs::read_to_string;

use crate::support::Client;

#[test]
fn every_example_runs() {
    let paths: Vec<_> = glob::glob("sql/*.sql")
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert!(paths.len() > 1);
    for path in paths {
        let script = read_to_string(path).unwrap();
        let rows = Client::new(4, 1).run(&script);
        assert!(!rows.is_empty());
    }
}

#[test]
fn the_shop_loads_from_either_dump_and_prints_its_reports() {
    let read = |name: &str| read_to_string(format!("testdata/shop/{name}")).unwrap();
    for dump in ["mysql.dump.sql", "oceanbase.dump.sql"] {
        let mut client = Client::new(4, 1);
        client.run(&read(dump));
        let rows = client.try_run(&read("workload.sql")).unwrap().unwrap();
        assert_eq!(
            rows.iter()
                .map(|row| row.join("\t") + "\n")
                .collect::<String>(),
            read("workload.tsv")
        );
    }
}
