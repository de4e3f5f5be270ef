//! The 22 TPC-H queries: the `tpchgen` crate's templates, with the specification's validation values.

use itertools::Itertools;

/// What one query's template is filled in with.
struct Parameters {
    /// The values of `:1`, `:2` and so on have bars between them.
    values: &'static str,
    limit: Option<usize>,
}

impl Parameters {
    const fn new(values: &'static str, limit: Option<usize>) -> Self {
        Self { values, limit }
    }
}

const PARAMETERS: [Parameters; 22] = [
    Parameters::new("90", None),
    Parameters::new("15|BRASS|EUROPE", Some(100)),
    Parameters::new("BUILDING|1995-03-15", Some(10)),
    Parameters::new("1993-07-01", None),
    Parameters::new("ASIA|1994-01-01", None),
    Parameters::new("1994-01-01|0.06|24", None),
    Parameters::new("FRANCE|GERMANY", None),
    Parameters::new("BRAZIL|AMERICA|ECONOMY ANODIZED STEEL", None),
    Parameters::new("green", None),
    Parameters::new("1993-10-01", Some(20)),
    Parameters::new("GERMANY|0.0001", None),
    Parameters::new("MAIL|SHIP|1994-01-01", None),
    Parameters::new("special|requests", None),
    Parameters::new("1995-09-01", None),
    Parameters::new("1996-01-01", None),
    Parameters::new("Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9", None),
    Parameters::new("Brand#23|MED BOX", None),
    Parameters::new("300", Some(100)),
    Parameters::new("Brand#12|Brand#23|Brand#34|1|10|20", None),
    Parameters::new("forest|1994-01-01|CANADA", None),
    Parameters::new("SAUDI ARABIA", Some(100)),
    Parameters::new("13|31|23|29|30|18|17", None),
];

/// Gives each query as one statement on one line, with no semicolon.
pub fn queries() -> Vec<String> {
    PARAMETERS
        .iter()
        .zip(1..)
        .map(|(parameters, number)| query(number, parameters))
        .collect()
}

fn query(number: i32, parameters: &Parameters) -> String {
    let template = tpchgen::q_and_a::queries::query(number).expect("there are 22 queries");
    let mut text = template
        .lines()
        .filter(|line| !line.trim_start().starts_with("--"))
        .flat_map(str::split_whitespace)
        .join(" ");

    // The last parameter goes first, so that `:1` does not match the start of `:10`.
    let values = parameters.values.split('|').collect_vec();
    for (at, value) in values.iter().enumerate().rev() {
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

    let text = text.trim_end_matches(';');
    match parameters.limit {
        Some(rows) => format!("{text} limit {rows}"),
        None => text.to_owned(),
    }
}
