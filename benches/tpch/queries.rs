//! The 22 TPC-H queries: the `tpchgen` crate's templates, with the specification's validation values.

use itertools::Itertools;

/// Each query's parameters between bars, and the rows that it is limited to.
const PARAMETERS: [(&str, Option<usize>); 22] = [
    ("90", None),
    ("15|BRASS|EUROPE", Some(100)),
    ("BUILDING|1995-03-15", Some(10)),
    ("1993-07-01", None),
    ("ASIA|1994-01-01", None),
    ("1994-01-01|0.06|24", None),
    ("FRANCE|GERMANY", None),
    ("BRAZIL|AMERICA|ECONOMY ANODIZED STEEL", None),
    ("green", None),
    ("1993-10-01", Some(20)),
    ("GERMANY|0.0001", None),
    ("MAIL|SHIP|1994-01-01", None),
    ("special|requests", None),
    ("1995-09-01", None),
    ("1996-01-01", None),
    ("Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9", None),
    ("Brand#23|MED BOX", None),
    ("300", Some(100)),
    ("Brand#12|Brand#23|Brand#34|1|10|20", None),
    ("forest|1994-01-01|CANADA", None),
    ("SAUDI ARABIA", Some(100)),
    ("13|31|23|29|30|18|17", None),
];

/// Each is one statement on one line, with no semicolon.
pub fn queries() -> Vec<String> {
    let each = PARAMETERS.iter().zip(1..).map(|((values, limit), number)| {
        let template = tpchgen::q_and_a::queries::query(number).expect("there are 22 queries");
        let mut text = template
            .lines()
            .filter(|line| !line.trim_start().starts_with("--"))
            .flat_map(str::split_whitespace)
            .join(" ");
        for (at, value) in values
            .split('|')
            .enumerate()
            .collect_vec()
            .into_iter()
            .rev()
        {
            text = text.replace(&format!(":{}", at + 1), value);
        }
        text = text.replace("day (3)", "day").replace(":s", "");
        // Q15 makes a view and drops it; a CTE says the same in one statement.
        if let Some((view, query, _)) = text
            .strip_prefix("create view")
            .and_then(|rest| rest.split(';').next_tuple())
        {
            text = format!("with{}){query}", view.replacen(" as ", " as (", 1));
        }
        text.trim_end_matches(';').to_owned()
            + &limit
                .map(|rows| format!(" limit {rows}"))
                .unwrap_or_default()
    });
    each.collect()
}
