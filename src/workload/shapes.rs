//! Numbers the shapes of statements.
//!
//! A statement's weight is not known until its transaction ends, and may then be 0. So a shape gets a
//! *draft* number when it is first seen, and joins the workload when it first has some weight.

use foldhash::HashMap;

use super::{Shape, ShapeId};
use crate::parser::write_shape;

/// Beyond either of these limits, statements of new shapes are left out.
pub const MAX_SHAPES: usize = 50_000;
pub const MAX_SHAPE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct DraftId(usize);

#[derive(Default)]
pub struct ShapeTable {
    /// The key is the shape's text, a zero byte, and the database.
    ids: HashMap<Box<str>, DraftId>,
    drafts: Vec<Draft>,
    bytes: usize,
    /// The latest key. It is kept for its memory.
    key: String,
}

enum Draft {
    Unweighted { text: String, origin: String },
    Listed(ShapeId),
}

impl ShapeTable {
    /// Returns the number of a statement's shape, or `None` if it is new and the table is full.
    pub fn find_or_add(
        &mut self,
        sql: &str,
        database: Option<&str>,
        origin: impl FnOnce() -> String,
    ) -> Option<DraftId> {
        write_shape(sql, &mut self.key);
        let text_length = self.key.len();
        self.key.push('\0');
        self.key.push_str(database.unwrap_or(""));
        if let Some(&id) = self.ids.get(self.key.as_str()) {
            return Some(id);
        }

        if self.drafts.len() >= MAX_SHAPES || self.bytes + self.key.len() > MAX_SHAPE_BYTES {
            return None;
        }
        let id = DraftId(self.drafts.len());
        self.drafts.push(Draft::Unweighted {
            text: self.key[..text_length].to_owned(),
            origin: origin(),
        });
        self.ids.insert(self.key.as_str().into(), id);
        self.bytes += self.key.len();
        Some(id)
    }

    /// Adds to the weight of a shape, and returns its position in `shapes`.
    pub fn add_weight(&mut self, id: DraftId, weight: f64, shapes: &mut Vec<Shape>) -> ShapeId {
        let draft = &mut self.drafts[id.0];
        let position = match draft {
            Draft::Listed(position) => *position,
            Draft::Unweighted { text, origin } => {
                shapes.push(Shape {
                    text: std::mem::take(text),
                    weight: 0.0,
                    origin: std::mem::take(origin),
                });
                shapes.len() - 1
            }
        };
        *draft = Draft::Listed(position);
        shapes[position].weight += weight;
        position
    }
}
