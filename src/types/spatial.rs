//! Spatial values, which shoal stores and checks but does not compute with.
//!
//! A value is in MySQL's own format, which is also what dumps hold: the id of a spatial reference
//! system (SRID) in four bytes, and then the geometry as OpenGIS well-known binary (WKB).

/// A kind of geometry. As a number, it is its code in well-known binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Any of the others. Only a column has this shape.
    Any,
    Point,
    LineString,
    Polygon,
    MultiPoint,
    MultiLineString,
    MultiPolygon,
    Collection,
}

/// The shapes in the order of their codes, each with the name of its SQL type.
const SHAPES: [(Shape, &str); 8] = [
    (Shape::Any, "geometry"),
    (Shape::Point, "point"),
    (Shape::LineString, "linestring"),
    (Shape::Polygon, "polygon"),
    (Shape::MultiPoint, "multipoint"),
    (Shape::MultiLineString, "multilinestring"),
    (Shape::MultiPolygon, "multipolygon"),
    (Shape::Collection, "geomcollection"),
];

/// A point is two doubles.
const POINT_BYTES: usize = 16;

/// What a spatial column demands of its values, which are stored as a LONGBLOB's are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpatialType {
    shape: Shape,
    /// The reference system that every value must have, if the column names one.
    pub srid: Option<u32>,
}

impl SpatialType {
    /// Finds a spatial type by its name in lower case.
    pub fn named(name: &str) -> Option<Self> {
        let shape = match name {
            "geometrycollection" => Shape::Collection,
            _ => SHAPES.iter().find(|(_, known)| *known == name)?.0,
        };
        Some(Self { shape, srid: None })
    }

    pub fn name(self) -> &'static str {
        SHAPES[self.shape as usize].1
    }

    /// Whether `value` is one whole geometry, of this type's shape and reference system.
    pub fn admits(self, value: &[u8]) -> bool {
        let Some((srid, bytes)) = value.split_first_chunk() else {
            return false;
        };
        let srid = u32::from_le_bytes(*srid);
        let mut reader = WkbReader {
            bytes,
            is_big_endian: false,
        };
        self.srid.is_none_or(|wanted| wanted == srid)
            && reader
                .whole_geometry()
                .is_some_and(|shape| self.shape == Shape::Any || self.shape == shape)
    }
}

/// Walks over well-known binary. Each method returns `None` if the bytes are not valid.
struct WkbReader<'a> {
    /// The bytes that are still to be read.
    bytes: &'a [u8],
    is_big_endian: bool,
}

impl WkbReader<'_> {
    /// Reads a geometry that takes up all the bytes, and returns its shape.
    fn whole_geometry(&mut self) -> Option<Shape> {
        // The members of a collection follow its header, so a count serves in place of recursion.
        let mut outermost = None;
        let mut unread: u64 = 1;
        while unread > 0 {
            unread -= 1;
            let shape = self.header()?;
            outermost.get_or_insert(shape);
            match shape {
                Shape::Any => return None,
                Shape::Point => self.skip(POINT_BYTES)?,
                Shape::LineString => self.skip_points()?,
                Shape::Polygon => {
                    for _ in 0..self.number()? {
                        self.skip_points()?;
                    }
                }
                _ => unread += u64::from(self.number()?),
            }
        }
        if !self.bytes.is_empty() {
            return None;
        }
        outermost
    }

    /// Reads a geometry's byte order and shape.
    fn header(&mut self) -> Option<Shape> {
        self.is_big_endian = match self.bytes.split_off_first()? {
            0 => true,
            1 => false,
            _ => return None,
        };
        let (shape, _) = SHAPES.get(self.number()? as usize)?;
        Some(*shape)
    }

    fn number(&mut self) -> Option<u32> {
        let (number, rest) = self.bytes.split_first_chunk()?;
        self.bytes = rest;
        Some(if self.is_big_endian {
            u32::from_be_bytes(*number)
        } else {
            u32::from_le_bytes(*number)
        })
    }

    /// Skips a count, and that many points.
    fn skip_points(&mut self) -> Option<()> {
        let count = self.number()? as usize;
        self.skip(count.checked_mul(POINT_BYTES)?)
    }

    fn skip(&mut self, length: usize) -> Option<()> {
        self.bytes = self.bytes.get(length..)?;
        Some(())
    }
}
