//! The page's charts, as inline SVG. Their colours are in `report.css`. Each takes the value that
//! fills its scale, so that several can share one.

use super::DesignReport;
use super::figures::{amount, bytes, percentage};
use crate::explain::html::{element, escaped};

/// A chart is drawn at this width, and the browser scales it.
const WIDTH: f64 = 280.0;

/// The room at the left of a chart for its axis's labels.
const MARGIN: f64 = 40.0;
const PLOT_WIDTH: f64 = WIDTH - MARGIN;

/// The height of a line of labels.
const LINE: f64 = 16.0;
const FULL_BAR_HEIGHT: f64 = 110.0;
const MAX_BAR_WIDTH: f64 = 48.0;

/// An axis names at most this many servers.
const MAX_SERVER_LABELS: usize = 8;

/// With more servers, a figure does not fit on its bar or in its cell, and is only in the tooltip.
const MAX_LABELLED_BARS: usize = 6;
const MAX_LABELLED_CELLS: usize = 4;

/// The least traffic has this much of the full colour, so that it differs from none.
const MIN_HEAT: f64 = 0.08;

/// The colours of the score's terms, which stand out on both white and black.
const TERM_COLOURS: [&str; 11] = [
    "#8c96a3", "#d9534a", "#a66bc4", "#3f83c9", "#7cc7e0", "#3fa66b", "#f0953a", "#b5cf5a",
    "#9c6f52", "#e9c93f", "#ec93bd",
];

/// The bytes that one server sent to another.
pub struct Flow {
    pub from: usize,
    pub to: usize,
    pub bytes: f64,
}

/// Lists the pairs of different servers that have any traffic.
pub fn flows(traffic: &[Vec<f64>]) -> Vec<Flow> {
    let mut flows = Vec::new();
    for (from, row) in traffic.iter().enumerate() {
        for (to, &bytes) in row.iter().enumerate() {
            if from != to && bytes > 0.0 {
                flows.push(Flow { from, to, bytes });
            }
        }
    }
    flows
}

/// Draws a bar for each server's share, and a line at the even share.
pub fn share_chart(label: &str, shares: &[f64], full_share: f64) -> String {
    let servers = shares.len().max(1);
    let even_share = 1.0 / servers as f64;
    let baseline = LINE + FULL_BAR_HEIGHT;
    let height_of = |share: f64| FULL_BAR_HEIGHT * share / full_share.max(even_share);

    // The line comes first, so that it shows through the bars and does not strike out a figure.
    let even_y = baseline - height_of(even_share);
    let mut shapes = rule("even", even_y) + &rule("axis", baseline);
    shapes += &text("end", MARGIN - 4.0, even_y, &percentage(even_share));
    shapes += &text("end", MARGIN - 4.0, baseline + 0.7 * LINE, "server");

    let step = PLOT_WIDTH / servers as f64;
    let width = (0.8 * step).min(MAX_BAR_WIDTH);
    for (server, &share) in shares.iter().enumerate() {
        let middle = MARGIN + (server as f64 + 0.5) * step;
        let bar = Rectangle {
            x: middle - width / 2.0,
            y: baseline - height_of(share),
            width,
            height: height_of(share),
        };
        let figure = percentage(share);
        shapes += &bar.draw("class=\"share\"", &format!("server {server}: {figure}"));
        if servers <= MAX_LABELLED_BARS {
            shapes += &text("halo", middle, bar.y - LINE / 2.0, &figure);
        }
        if is_labelled(server, servers) {
            shapes += &text("middle", middle, baseline + 0.7 * LINE, &server.to_string());
        }
    }
    svg(label, baseline + 1.5 * LINE, &shapes)
}

/// Draws a heat map, with a row for each sender and a column for each receiver.
pub fn traffic_map(label: &str, traffic: &[Vec<f64>], full_bytes: f64) -> String {
    let servers = traffic.len();
    let side = PLOT_WIDTH / servers.max(1) as f64;
    let left_of = |server: usize| MARGIN + server as f64 * side;
    let top_of = |server: usize| LINE + server as f64 * side;

    let frame = Rectangle {
        x: MARGIN,
        y: LINE,
        width: PLOT_WIDTH,
        height: PLOT_WIDTH,
    };
    let mut shapes = frame.draw("class=\"frame\"", "no traffic");
    shapes += &text("end", MARGIN - 8.0, LINE / 4.0, "to");
    for server in (0..servers).filter(|&server| is_labelled(server, servers)) {
        let x = left_of(server) + side / 2.0;
        let y = top_of(server) + side / 2.0;
        shapes += &text("middle", x, LINE / 2.0, &server.to_string());
        shapes += &text("end", MARGIN - 4.0, y, &server.to_string());
    }

    for flow in flows(traffic) {
        let cell = Rectangle {
            x: left_of(flow.to),
            y: top_of(flow.from),
            width: side,
            height: side,
        };
        let heat = MIN_HEAT + (1.0 - MIN_HEAT) * flow.bytes / full_bytes;
        let figure = bytes(flow.bytes);
        let attributes = format!("class=\"flow\" opacity=\"{heat:.2}\"");
        shapes += &cell.draw(
            &attributes,
            &format!("{} to {}: {figure}", flow.from, flow.to),
        );
        if servers <= MAX_LABELLED_CELLS {
            shapes += &text("middle", cell.x + side / 2.0, cell.y + side / 2.0, &figure);
        }
    }
    svg(label, LINE + PLOT_WIDTH, &shapes)
}

/// Draws a design's score as a bar with a segment for each term. It stretches to any width.
pub fn score_bar(label: &str, design: &DesignReport, full_score: f64) -> String {
    let mut shapes = String::new();
    let mut x = 0.0;
    for (position, term) in design.terms.iter().enumerate() {
        if term.points() <= 0.0 || full_score <= 0.0 {
            continue;
        }
        let width = WIDTH * term.points() / full_score;
        let segment = Rectangle {
            x,
            y: 0.0,
            width,
            height: LINE,
        };
        let tooltip = format!("{}: {} points", term.name, amount(term.points()));
        shapes += &segment.draw(&term_fill(position), &tooltip);
        x += width;
    }
    format!(
        "<svg role=\"img\" aria-label=\"{}\" viewBox=\"0 0 {WIDTH} {LINE}\" \
         preserveAspectRatio=\"none\">\n{shapes}</svg>",
        escaped(label)
    )
}

/// Draws a square in the colour of the term at `position`, for a legend.
pub fn swatch(position: usize) -> String {
    let fill = term_fill(position);
    format!("<svg viewBox=\"0 0 1 1\"><rect width=\"1\" height=\"1\" {fill}/></svg>")
}

fn term_fill(position: usize) -> String {
    format!("fill=\"{}\"", TERM_COLOURS[position % TERM_COLOURS.len()])
}

fn is_labelled(server: usize, servers: usize) -> bool {
    server.is_multiple_of(servers.div_ceil(MAX_SERVER_LABELS))
}

struct Rectangle {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl Rectangle {
    fn draw(&self, attributes: &str, tooltip: &str) -> String {
        format!(
            "<rect {attributes} x=\"{:.2}\" y=\"{:.2}\" width=\"{:.2}\" height=\"{:.2}\">{}</rect>\n",
            self.x,
            self.y,
            self.width,
            self.height,
            element("title", tooltip)
        )
    }
}

/// Draws a level line across the plot.
fn rule(class: &str, y: f64) -> String {
    format!("<path class=\"{class}\" d=\"M{MARGIN} {y:.2}H{WIDTH}\"/>\n")
}

fn text(class: &str, x: f64, y: f64, words: &str) -> String {
    let words = escaped(words);
    format!("<text class=\"{class}\" x=\"{x:.2}\" y=\"{y:.2}\">{words}</text>\n")
}

fn svg(label: &str, height: f64, shapes: &str) -> String {
    let label = escaped(label);
    format!(
        "<svg role=\"img\" aria-label=\"{label}\" viewBox=\"0 0 {WIDTH} {height}\">\n{shapes}</svg>"
    )
}
