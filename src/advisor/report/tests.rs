use itertools::Itertools;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::figures::{amount, bytes, percentage};
use super::*;

const TERMS: [(&str, f64); 6] = [
    ("statements", 1.0),
    ("two-phase commits", 4.0),
    ("writes to duplicate tables", 50.0),
    ("round trips", 1.0),
    ("bytes across servers", 0.001),
    ("rows read", 0.0005),
];

fn design(name: &str, rank: usize, layouts: [&str; 3], amounts: [f64; 6]) -> DesignReport {
    let mut terms = Vec::new();
    for ((name, weight), amount) in TERMS.into_iter().zip(amounts) {
        terms.push(ScoreTerm {
            name,
            amount,
            weight,
        });
    }
    DesignReport {
        name: name.into(),
        rank,
        layouts: layouts.map(String::from).into(),
        score: terms.iter().map(ScoreTerm::points).sum(),
        terms,
        one_server_share: 0.31,
        one_phase_share: Some(0.26),
        load: vec![0.62, 0.27, 0.11],
        storage: vec![0.2, 0.45, 0.35],
        traffic: vec![
            vec![0.0, 9e4, 4e4],
            vec![7e4, 0.0, 2e3],
            vec![3e4, 0.0, 0.0],
        ],
    }
}

fn table(name: &str, is_changed: bool, reason: &str) -> TableAdvice {
    TableAdvice {
        database: "shop".into(),
        name: name.into(),
        is_changed,
        reason: reason.into(),
        runner_up: None,
    }
}

fn regression(statement: &str) -> Regression {
    let before = StatementFigures {
        partitions: 1.0,
        round_trips: 1.0,
        bytes: 0.0,
        points: 2.25,
    };
    Regression {
        origin: "app.log:40".into(),
        statement: statement.into(),
        weight: 1200.0,
        before,
        after: StatementFigures {
            partitions: 12.0,
            bytes: 1250.0,
            points: 6.25,
            ..before
        },
    }
}

fn shop() -> Report {
    let whole = "not partitioned";
    let by_customer = "hash(customer_id) x12 in by_customer";
    let current = design(
        "current",
        2,
        [whole, "hash(id) x8", whole],
        [5e4, 7400.0, 0.0, 61e3, 4.2e7, 3e6],
    );
    let mut best = design(
        "advised",
        1,
        [whole, by_customer, by_customer],
        [5e4, 0.75, 0.0, 9e3, 8e5, 3e6],
    );
    best.one_server_share = 0.94;
    best.one_phase_share = Some(0.9999);
    best.load = vec![0.35, 0.33, 0.32];
    best.storage = vec![0.34, 0.33, 0.33];
    best.traffic = vec![vec![0.0, 4e3, 3e3], vec![900.0, 0.0, 0.0], vec![0.0; 3]];

    let mut orders = table(
        "orders",
        true,
        "Of its statements, 91% name one customer_id, and it is written in the same transactions as \
         customers.",
    );
    orders.runner_up = Some(RunnerUp {
        layout: "hash(id) x12".into(),
        reason: "It needs 7,400 more two-phase commits.".into(),
    });

    Report {
        verdict: "Partition orders and customers by customer_id, in one table group.".into(),
        model: Model::Ob4,
        servers: 3,
        coverage: Coverage {
            statements: 50_500.0,
            transactions: 12_000.0,
            shapes: 14,
            replayed_transactions: 400,
            covered_share: 0.99,
            skipped: vec![SkippedShape {
                origin: "app.log:7".into(),
                statement: "SELECT * FROM coupons WHERE code = ?".into(),
                weight: 500.0,
                error: "Table 'shop.coupons' doesn't exist".into(),
            }],
        },
        is_estimated: true,
        basis: "The figures are scaled from a sample to production's sizes.".into(),
        designs: vec![current, best],
        best: 1,
        tables: vec![
            table("settings", false, "It is small and seldom read."),
            orders,
            table("customers", true, "It is joined to orders on customer_id."),
        ],
        regressions: vec![regression("SELECT *\n  FROM orders WHERE id = ?")],
        suggestions: vec![Suggestion {
            change: "Add customer_id to this lookup.".into(),
            statement: Some("SELECT * FROM orders WHERE id = ?".into()),
            origin: Some("app.log:40".into()),
            gain: "It would read 1 partition and not 12.".into(),
            saved_share: 0.078,
        }],
        caveats: vec!["The sample has only 20 values of customer_id.".into()],
        script: "ALTER TABLE orders PARTITION BY HASH (customer_id) PARTITIONS 12;\n".into(),
    }
}

/// Compares seven designs that have long names and long layouts.
fn comparison() -> Report {
    let mut report = shop();
    for table in &mut report.tables {
        table.reason.clear();
        table.runner_up = None;
    }
    for rank in 3..8 {
        let name = format!(
            "designs/{}{rank}.sql",
            "by-month-and-customer/".repeat(rank - 3)
        );
        let layouts = [
            "not partitioned",
            "range(created_at), hash(customer_id) x96 in by_customer",
            "duplicate",
        ];
        report.designs.push(design(
            &name,
            rank,
            layouts,
            [5e4, 2e9, 0.0, 1e15, 1e15, 3e6],
        ));
    }
    report
}

#[test]
fn the_text_of_advice() {
    insta::assert_snapshot!(shop().text());
}

#[test]
fn the_text_of_a_wide_comparison() {
    let text = comparison().text();
    assert!(text.lines().all(|line| line.width() <= 100), "{text}");
    insta::assert_snapshot!(text);
}

#[test]
fn only_a_change_is_said_to_make_nothing_worse() {
    let mut report = shop();
    report.regressions.clear();
    for view in [report.text(), report.html()] {
        assert!(view.contains("No statement gets worse."));
    }

    report.best = 0;
    for view in [report.text(), report.html()] {
        assert!(!view.contains("worse"));
        assert!(!view.contains(" before"));
    }
}

#[test]
fn long_lists_and_statements_are_cut() {
    let statement = format!("SELECT {} FROM t WHERE k = ?", "列, ".repeat(2000));
    let mut report = shop();
    report.regressions = (0..13).map(|_| regression(&statement)).collect();
    for view in [report.text(), report.html()] {
        assert_eq!(view.matches("k = ?").count(), 10);
        assert!(view.matches('列').count() < 4000);
        assert!(view.contains("3 more shapes"));
    }
}

#[test]
fn the_json_has_names_and_unrounded_numbers() {
    let report: Value = serde_json::from_str(&shop().json()).unwrap();
    assert_eq!(report["best"], "advised");
    assert_eq!(report["ranking"], json!(["advised", "current"]));
    assert_eq!(report["script"], shop().script);
    assert_eq!(
        report["designs"][0]["layouts"]["shop.orders"],
        "hash(id) x8"
    );
    assert_eq!(report["designs"][1]["one_phase_share"], 0.9999);
    assert_eq!(report["designs"][1]["terms"][1]["points"], 3.0);
    assert_eq!(report["regressions"][0]["after"]["partitions"], 12.0);
}

#[test]
fn hostile_names_stay_text() {
    const HOSTILE: &str = "\"'><script>\x1b[2J\u{9b}\r\x07";

    for mut report in [shop(), comparison()] {
        let skipped = &mut report.coverage.skipped[0];
        let regression = &mut report.regressions[0];
        let suggestion = &mut report.suggestions[0];
        let mut texts = vec![
            &mut report.verdict,
            &mut report.basis,
            &mut report.script,
            &mut report.caveats[0],
            &mut skipped.origin,
            &mut skipped.statement,
            &mut skipped.error,
            &mut regression.origin,
            &mut regression.statement,
            &mut suggestion.change,
            &mut suggestion.gain,
        ];
        texts.extend(&mut suggestion.origin);
        texts.extend(&mut suggestion.statement);
        for design in &mut report.designs {
            texts.push(&mut design.name);
            texts.extend(&mut design.layouts);
        }
        report.tables[0].database = HOSTILE.into();
        for table in &mut report.tables {
            texts.push(&mut table.name);
            if let Some(runner_up) = &mut table.runner_up {
                texts.extend([
                    &mut table.reason,
                    &mut runner_up.layout,
                    &mut runner_up.reason,
                ]);
            }
        }
        for text in texts {
            text.push_str(HOSTILE);
        }

        let controls = report
            .text()
            .chars()
            .filter(|c| c.is_control())
            .unique()
            .collect_vec();
        assert_eq!(controls, ['\n']);
        let html = report.html();
        assert!(html.contains("&lt;script&gt;"));
        assert!(!html.contains("<script") && !html.contains("\"'"));
        let json: Value = serde_json::from_str(&report.json()).unwrap();
        assert_eq!(json["best"], format!("advised{HOSTILE}"));
    }
}

#[test]
fn the_pictures_suit_any_cluster() {
    for (servers, sent) in [(1, 0.0), (3, 0.0), (64, 0.0), (64, 500.0)] {
        let mut report = shop();
        report.servers = servers;
        for design in &mut report.designs {
            design.load = vec![1.0 / servers as f64; servers];
            design.storage = vec![0.0; servers];
            design.traffic = vec![vec![sent; servers]; servers];
        }

        let html = report.html();
        assert!(!html.contains("NaN") && !html.contains("\"inf"));
        assert_eq!(html.matches("class=\"share\"").count(), 4 * servers);
        let flows = if sent > 0.0 {
            2 * servers * (servers - 1)
        } else {
            0
        };
        assert_eq!(html.matches("class=\"flow\"").count(), flows);
        assert_eq!(html.contains("No bytes went between servers"), flows == 0);
    }
}

#[test]
fn figures_are_short_and_never_round_to_all_or_nothing() {
    assert_eq!(
        [
            -0.0,
            0.001,
            0.75,
            10.0,
            99.99,
            999.6,
            123_456.0,
            1_234_567.0,
            3.25e9,
            1e15
        ]
        .map(amount),
        [
            "0",
            "<0.01",
            "0.75",
            "10",
            "100",
            "1,000",
            "123,456",
            "1,234,567",
            "3.25 billion",
            "1,000 trillion"
        ]
    );
    assert_eq!(
        [0.0, 1e-5, 0.0156, 0.5, 0.996, 0.9999, 1.0].map(percentage),
        ["0%", "<0.1%", "1.6%", "50%", "99.6%", ">99.9%", "100%"]
    );
    assert_eq!([0.75, 2e6, 5e13].map(bytes), ["1 B", "2.0 MB", "50.00 TB"]);
}
