//! The report for programs. Nothing is rounded or left out, and a share runs from 0 to 1.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{
    Coverage, DesignReport, Regression, Report, ScoreTerm, SkippedShape, StatementFigures,
    Suggestion, TableAdvice,
};

impl Report {
    /// Writes the whole report as one JSON object.
    pub fn json(&self) -> String {
        let designs = self.designs.iter().map(|each| design(each, &self.tables));
        let tables = (0..self.tables.len()).map(|position| table(self, position));
        let report = json!({
            "verdict": self.verdict,
            "model": self.model.name(),
            "servers": self.servers,
            "coverage": coverage(&self.coverage),
            "is_estimated": self.is_estimated,
            "basis": self.basis,
            "designs": designs.collect_vec(),
            "best": self.designs[self.best].name,
            "ranking": self.ranking(),
            "tables": tables.collect_vec(),
            "regressions": self.regressions.iter().map(regression).collect_vec(),
            "suggestions": self.suggestions.iter().map(suggestion).collect_vec(),
            "caveats": self.caveats,
            "script": self.script,
        });
        format!("{report:#}\n")
    }
}

fn coverage(coverage: &Coverage) -> Value {
    json!({
        "statements": coverage.statements,
        "transactions": coverage.transactions,
        "shapes": coverage.shapes,
        "replayed_transactions": coverage.replayed_transactions,
        "covered_share": coverage.covered_share,
        "skipped": coverage.skipped.iter().map(skipped_shape).collect_vec(),
    })
}

fn skipped_shape(shape: &SkippedShape) -> Value {
    json!({
        "origin": shape.origin,
        "statement": shape.statement,
        "weight": shape.weight,
        "error": shape.error,
    })
}

fn design(design: &DesignReport, tables: &[TableAdvice]) -> Value {
    let mut layouts = Map::new();
    for (table, layout) in tables.iter().zip(&design.layouts) {
        layouts.insert(table.qualified_name(), json!(layout));
    }
    json!({
        "name": design.name,
        "rank": design.rank,
        "layouts": layouts,
        "terms": design.terms.iter().map(term).collect_vec(),
        "score": design.score,
        "one_server_share": design.one_server_share,
        "one_phase_share": design.one_phase_share,
        "load": design.load,
        "storage": design.storage,
        "traffic": design.traffic,
    })
}

fn term(term: &ScoreTerm) -> Value {
    json!({
        "name": term.name,
        "amount": term.amount,
        "weight": term.weight,
        "points": term.points(),
    })
}

fn table(report: &Report, position: usize) -> Value {
    let table = &report.tables[position];
    let runner_up = table.runner_up.as_ref();
    json!({
        "database": table.database,
        "name": table.name,
        "is_changed": table.is_changed,
        "current_layout": report.current().layouts[position],
        "advised_layout": report.designs[report.best].layouts[position],
        "reason": (!table.reason.is_empty()).then_some(&table.reason),
        "runner_up": runner_up.map(|next| json!({"layout": next.layout, "reason": next.reason})),
    })
}

fn regression(regression: &Regression) -> Value {
    json!({
        "origin": regression.origin,
        "statement": regression.statement,
        "weight": regression.weight,
        "before": figures(regression.before),
        "after": figures(regression.after),
    })
}

fn figures(figures: StatementFigures) -> Value {
    json!({
        "partitions": figures.partitions,
        "round_trips": figures.round_trips,
        "bytes": figures.bytes,
        "points": figures.points,
    })
}

fn suggestion(suggestion: &Suggestion) -> Value {
    json!({
        "change": suggestion.change,
        "statement": suggestion.statement,
        "origin": suggestion.origin,
        "gain": suggestion.gain,
        "saved_share": suggestion.saved_share,
    })
}
