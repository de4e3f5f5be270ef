//! A connection's prepared statements, and the values that a client binds to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::ParseBuf;
use mysql_common::value::{BinValue, Value as WireValue, ValueDeserializer};

use super::command::{StatementId, malformed};
use super::limits::{Charge, PACKET_BYTES, PREPARED_STATEMENTS};
use super::text::Encodings;
use crate::binder::number_literal;
use crate::error::{Error, Result, bail, error};
use crate::exec::MemoryPool;
use crate::expr::Expr;
use crate::session::PreparedStatement;
use crate::types::{Type, Value, temporal};

/// A parameter's second byte has this bit if it is an unsigned integer.
const UNSIGNED_BIT: u8 = 0x80;

pub struct Statements<'a> {
    open: HashMap<StatementId, OpenStatement>,
    last_id: StatementId,
    /// The number that all connections have.
    count: &'a AtomicUsize,
    memory: &'a Arc<MemoryPool>,
}

pub struct OpenStatement {
    pub prepared: Arc<PreparedStatement>,
    parameters: Parameters,
    /// Long data has no reply, so what was wrong with it waits for the execution.
    deferred_error: Option<Error>,
    charge: Charge,
}

/// What a client has said of a statement's parameters, apart from an execution's own values.
#[derive(Default)]
pub struct Parameters {
    /// They are sent only when they change.
    types: Vec<(ColumnType, ColumnFlags)>,
    /// The values that have come in pieces, by their positions.
    long_data: BTreeMap<usize, Vec<u8>>,
    long_bytes: usize,
}

impl<'a> Statements<'a> {
    pub fn new(count: &'a AtomicUsize, memory: &'a Arc<MemoryPool>) -> Self {
        Self {
            open: HashMap::default(),
            last_id: 0,
            count,
            memory,
        }
    }

    pub fn add(&mut self, prepared: Arc<PreparedStatement>) -> Result<StatementId> {
        if prepared.markers.len() > usize::from(u16::MAX) {
            bail!(
                TooManyMarkers,
                "Prepared statement contains too many placeholders"
            );
        }
        let mut charge = Charge::new(self.memory);
        charge.set(prepared.sql.len())?;
        let take_one = |count: usize| (count < PREPARED_STATEMENTS).then_some(count + 1);
        if self
            .count
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one)
            .is_err()
        {
            bail!(
                TooManyPreparedStatements,
                "Can't create more than max_prepared_stmt_count statements (current value: {PREPARED_STATEMENTS})"
            );
        }

        // The ids of a very old connection come round again.
        self.last_id = self.last_id.wrapping_add(1);
        while self.open.contains_key(&self.last_id) {
            self.last_id = self.last_id.wrapping_add(1);
        }
        let statement = OpenStatement {
            prepared,
            parameters: Parameters::default(),
            deferred_error: None,
            charge,
        };
        self.open.insert(self.last_id, statement);
        Ok(self.last_id)
    }

    pub fn get(&mut self, id: StatementId) -> Result<&mut OpenStatement> {
        let unknown = || {
            error!(
                UnknownPreparedStatement,
                "Unknown prepared statement handler ({id})"
            )
        };
        self.open.get_mut(&id).ok_or_else(unknown)
    }

    pub fn close(&mut self, id: StatementId) {
        if self.open.remove(&id).is_some() {
            self.count.fetch_sub(1, Ordering::Relaxed);
        }
    }

    pub fn close_all(&mut self) {
        self.count.fetch_sub(self.open.len(), Ordering::Relaxed);
        self.open.clear();
    }
}

impl Drop for Statements<'_> {
    fn drop(&mut self) {
        self.close_all();
    }
}

impl OpenStatement {
    /// Adds a piece to the value of a parameter.
    pub fn add_long_data(&mut self, parameter: usize, bytes: &[u8]) {
        let total = self.parameters.long_bytes + bytes.len();
        let room = if parameter >= self.prepared.markers.len() {
            Err(error!(
                WrongArguments,
                "The statement has no parameter {parameter}"
            ))
        } else if total > PACKET_BYTES {
            Err(error!(
                PacketTooLarge,
                "The statement's long parameters are bigger than 'max_allowed_packet' bytes, which is {PACKET_BYTES}"
            ))
        } else {
            self.charge.set(self.prepared.sql.len() + total)
        };
        if let Err(error) = room {
            self.reset();
            self.deferred_error = Some(error);
        }
        if self.deferred_error.is_none() {
            self.parameters
                .long_data
                .entry(parameter)
                .or_default()
                .extend(bytes);
            self.parameters.long_bytes = total;
        }
    }

    /// Drops the long data.
    pub fn reset(&mut self) {
        self.parameters.long_data.clear();
        self.parameters.long_bytes = 0;
        self.deferred_error = None;
        self.charge
            .set(self.prepared.sql.len())
            .expect("a charge can always shrink");
    }

    /// Reads the values of one execution, and drops the long data.
    pub fn take_values(&mut self, bytes: &[u8], encodings: Encodings) -> Result<Vec<Expr>> {
        // The packet is read even after an error, since a retry need not send the types again.
        let count = self.prepared.markers.len();
        let values = self.parameters.read_values(count, bytes, encodings);
        let deferred_error = self.deferred_error.take();
        self.reset();
        deferred_error.map_or(values, Err)
    }
}

impl Parameters {
    /// Reads `count` values as literals. They follow a bit for each NULL, and perhaps their types.
    pub fn read_values(
        &mut self,
        count: usize,
        bytes: &[u8],
        encodings: Encodings,
    ) -> Result<Vec<Expr>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let mut input = ParseBuf(bytes);
        let nulls = input.checked_eat(count.div_ceil(8)).ok_or_else(malformed)?;
        let has_types = input.checked_eat_u8().ok_or_else(malformed)? != 0;
        if has_types {
            let pairs = input.checked_eat(2 * count).ok_or_else(malformed)?;
            let types = pairs
                .as_chunks()
                .0
                .iter()
                .map(|&[code, flags]| parameter_type(code, flags));
            self.types = types.collect::<Option<_>>().ok_or_else(malformed)?;
        }

        let mut values = Vec::with_capacity(count);
        for position in 0..count {
            let long_data = self.long_data.remove(&position);
            if long_data.is_none() && nulls[position / 8] & (1 << (position % 8)) != 0 {
                values.push(Expr::null(Type::Null));
                continue;
            }
            let &(code, flags) = self.types.get(position).ok_or_else(malformed)?;
            let value = match long_data {
                Some(bytes) => WireValue::Bytes(bytes),
                None => {
                    input
                        .parse::<ValueDeserializer<BinValue>>((code, flags))
                        .map_err(|_| malformed())?
                        .0
                }
            };
            values.push(literal_of(value, code, encodings)?);
        }
        Ok(values)
    }
}

/// Reads a parameter's type, unless it is one that only a server's own storage uses.
fn parameter_type(code: u8, flags: u8) -> Option<(ColumnType, ColumnFlags)> {
    use ColumnType::*;

    let code = ColumnType::try_from(code).ok()?;
    if matches!(
        code,
        MYSQL_TYPE_TIMESTAMP2
            | MYSQL_TYPE_DATETIME2
            | MYSQL_TYPE_TIME2
            | MYSQL_TYPE_TYPED_ARRAY
            | MYSQL_TYPE_UNKNOWN
    ) {
        return None;
    }
    let mut column_flags = ColumnFlags::empty();
    column_flags.set(ColumnFlags::UNSIGNED_FLAG, flags & UNSIGNED_BIT != 0);
    Some((code, column_flags))
}

fn literal_of(value: WireValue, code: ColumnType, encodings: Encodings) -> Result<Expr> {
    use ColumnType::*;

    let digits_for = |micros: u32| if micros == 0 { 0 } else { 6 };
    let wrong = |what: &str| error!(WrongArguments, "A parameter is not a valid {what}");
    Ok(match value {
        WireValue::NULL => Expr::null(Type::Null),
        WireValue::Int(number) => Expr::int(number),
        WireValue::UInt(number) => Expr::literal(Value::int(number), Type::UNSIGNED),
        WireValue::Float(number) => {
            return literal_of(WireValue::Double(number.into()), code, encodings);
        }
        WireValue::Double(number) if number.is_finite() => {
            Expr::literal(Value::Float(number), Type::DOUBLE)
        }
        WireValue::Double(_) => return Err(wrong("DOUBLE")),

        // A time is read from its text, so that a part which is out of range is refused as it is there.
        WireValue::Date(year, month, day, hour, minute, second, micros) => {
            let text = format!(
                "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{micros:06}"
            );
            let (instant, _) =
                temporal::parse_datetime(text.as_bytes()).ok_or_else(|| wrong("date"))?;
            match code {
                MYSQL_TYPE_DATE => {
                    Expr::literal(Value::int(instant.div_euclid(temporal::DAY)), Type::Date)
                }
                _ => Expr::literal(Value::int(instant), Type::DateTime(digits_for(micros))),
            }
        }
        WireValue::Time(is_negative, days, hours, minute, second, micros) => {
            let sign = if is_negative { "-" } else { "" };
            let hours = 24 * u64::from(days) + u64::from(hours);
            let text = format!("{sign}{hours:02}:{minute:02}:{second:02}.{micros:06}");
            let time = temporal::parse_time(text.as_bytes()).ok_or_else(|| wrong("TIME"))?;
            Expr::literal(Value::int(time), Type::Time(digits_for(micros)))
        }

        WireValue::Bytes(bytes) => match (code, encodings.decode(&bytes)) {
            (MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL, text) => text
                .and_then(|text| decimal_literal(&text))
                .ok_or_else(|| wrong("DECIMAL"))?,
            (
                MYSQL_TYPE_TINY_BLOB
                | MYSQL_TYPE_BLOB
                | MYSQL_TYPE_MEDIUM_BLOB
                | MYSQL_TYPE_LONG_BLOB,
                _,
            )
            | (_, None) => Expr::literal(Value::text(&bytes), Type::BINARY),
            (_, Some(text)) => Expr::text(&text),
        },
    })
}

/// Reads a number that may have a sign. Rust would also read words such as `inf`, which start with no digit.
fn decimal_literal(text: &str) -> Option<Expr> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let starts_well = digits.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    if !starts_well || digits.parse::<f64>().is_err() {
        return None;
    }
    number_literal(text.trim_start_matches('+')).ok()
}
