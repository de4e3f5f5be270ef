//! ST_GeomFromText, with which some tools write a spatial value in a dump. It turns well-known text
//! (WKT) into the stored form, which [`crate::types::SpatialType`] checks.

use wkt::Wkt;
use wkt::types::{Coord, LineString, Point, Polygon};

use super::{Call, Function, Param};
use crate::error::{Error, Result, error};
use crate::expr::{Expr, KernelRow};
use crate::types::{Shape, Type};

/// The reference systems whose text has x before y: none at all, and Web Mercator.
const PLANAR_SRIDS: [u32; 2] = [0, 3857];

/// The reference system whose text has the latitude first, though the longitude is stored first.
const WGS_84: u32 = 4326;

/// The most collections in one value. They may nest, and are read by recursion.
const MAX_COLLECTIONS: usize = 32;

/// The byte with which well-known binary says that its numbers are little-endian.
const LITTLE_ENDIAN: u8 = 1;

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["st_geomfromtext", "st_geometryfromtext", "geomfromtext"],
    arity: 1..=2,
    help: "(text[, srid]): the bytes of the geometry that the well-known text describes; the SRID may be 0, 3857 or 4326",
    bind: geometry_from_text,
}];

fn geometry_from_text(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Text, Param::Int])
        .returning(Type::BINARY, stored_geometry)
}

fn stored_geometry(row: KernelRow) -> Result<Vec<u8>> {
    let srid = row.int_or(1, 0);
    let srid = match u32::try_from(srid) {
        Ok(srid) if srid == WGS_84 || PLANAR_SRIDS.contains(&srid) => srid,
        _ => {
            return Err(Error::unsupported(format!(
                "ST_GeomFromText with SRID {srid}"
            )));
        }
    };
    let text = row.text(0).to_uppercase();
    if text.matches("COLLECTION").count() > MAX_COLLECTIONS {
        return Err(Error::unsupported(format!(
            "a geometry of more than {MAX_COLLECTIONS} collections"
        )));
    }

    let mut writer = WkbWriter {
        bytes: srid.to_le_bytes().to_vec(),
        swaps_axes: srid == WGS_84,
    };
    let geometry = parse_whole(&text);
    match geometry.and_then(|geometry| writer.geometry(&geometry)) {
        Some(()) => Ok(writer.bytes),
        None => Err(error!(
            BadGisData,
            "Invalid GIS data provided to function st_geomfromtext"
        )),
    }
}

/// Parses text that is one geometry and no more. The parser alone would stop at the geometry's end.
fn parse_whole(text: &str) -> Option<Wkt> {
    let mut depth = 0;
    for (offset, byte) in text.bytes().enumerate() {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        if byte == b')' && depth == 0 && !text[offset + 1..].trim().is_empty() {
            return None;
        }
    }
    text.parse().ok()
}

/// Writes well-known binary. A method returns `None` for what MySQL has no geometry for, such as an
/// empty point or a third dimension.
struct WkbWriter {
    bytes: Vec<u8>,
    swaps_axes: bool,
}

impl WkbWriter {
    fn geometry(&mut self, geometry: &Wkt) -> Option<()> {
        match geometry {
            Wkt::Point(point) => self.point(point),
            Wkt::LineString(line) => self.line_string(line),
            Wkt::Polygon(polygon) => self.polygon(polygon),
            Wkt::MultiPoint(all) => {
                self.header(Shape::MultiPoint);
                self.list(all.points(), Self::point)
            }
            Wkt::MultiLineString(all) => {
                self.header(Shape::MultiLineString);
                self.list(all.line_strings(), Self::line_string)
            }
            Wkt::MultiPolygon(all) => {
                self.header(Shape::MultiPolygon);
                self.list(all.polygons(), Self::polygon)
            }
            Wkt::GeometryCollection(all) => {
                self.header(Shape::Collection);
                self.list(all.geometries(), Self::geometry)
            }
        }
    }

    fn point(&mut self, point: &Point) -> Option<()> {
        self.header(Shape::Point);
        self.coordinates(point.coord()?)
    }

    fn line_string(&mut self, line: &LineString) -> Option<()> {
        self.header(Shape::LineString);
        self.list(line.coords(), Self::coordinates)
    }

    fn polygon(&mut self, polygon: &Polygon) -> Option<()> {
        self.header(Shape::Polygon);
        self.list(polygon.rings(), |writer, ring| {
            writer.list(ring.coords(), Self::coordinates)
        })
    }

    fn header(&mut self, shape: Shape) {
        self.bytes.push(LITTLE_ENDIAN);
        self.bytes.extend((shape as u32).to_le_bytes());
    }

    /// Writes a count, and then each item.
    fn list<T>(&mut self, items: &[T], write: fn(&mut Self, &T) -> Option<()>) -> Option<()> {
        self.bytes.extend((items.len() as u32).to_le_bytes());
        for item in items {
            write(self, item)?;
        }
        Some(())
    }

    fn coordinates(&mut self, point: &Coord) -> Option<()> {
        if point.z.is_some() || point.m.is_some() {
            return None;
        }
        let mut axes = [point.x, point.y];
        if self.swaps_axes {
            axes.reverse();
        }
        self.bytes
            .extend(axes.into_iter().flat_map(f64::to_le_bytes));
        Some(())
    }
}
