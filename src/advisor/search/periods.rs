//! Cuts a table into ranges of time: days, weeks, months or years, whichever suits the span of its rows.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime};
use itertools::Itertools;

use crate::advisor::profile::Profile;
use crate::advisor::tables::{ColumnRef, Tables};
use crate::types::{Type, Value, quote_name, temporal};

/// If the rows span more periods than this, the first range takes all the older ones.
const MAX_PERIODS: usize = 37;

/// This share of the rows at either end is passed over, since a date such as 9999-12-31 is no real one.
const OUTLIER_SHARE: f64 = 0.005;

/// An integer column holds seconds since 1970 if its values are in this range, from 2001 to 2096.
const UNIX_SECONDS: std::ops::Range<i64> = 1_000_000_000..4_000_000_000;

/// Its name must also have one of these in it, since a telephone number can be as large.
const TIME_WORDS: &[&str] = &[
    "time", "date", "ts", "_at", "stamp", "epoch", "creat", "expir", "clock",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Period {
    Day,
    Week,
    Month,
    Year,
}

impl Period {
    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Year => "year",
        }
    }

    /// How many empty periods follow the last row.
    fn count_ahead(self) -> usize {
        match self {
            Self::Day => 7,
            Self::Week => 4,
            Self::Month => 3,
            Self::Year => 1,
        }
    }

    fn for_span(days: i64) -> Self {
        match days {
            ..=21 => Self::Day,
            22..=120 => Self::Week,
            121..=1080 => Self::Month,
            _ => Self::Year,
        }
    }

    /// The first day of the period that `date` is in.
    fn start(self, date: NaiveDate) -> NaiveDate {
        let days_in = match self {
            Self::Day => 0,
            Self::Week => date.weekday().num_days_from_monday(),
            Self::Month => date.day0(),
            Self::Year => date.ordinal0(),
        };
        date - Days::new(days_in.into())
    }

    fn after(self, start: NaiveDate) -> NaiveDate {
        match self {
            Self::Day => start + Days::new(1),
            Self::Week => start + Days::new(7),
            Self::Month => start + Months::new(1),
            Self::Year => start + Months::new(12),
        }
    }
}

/// How a column tells the time.
#[derive(Clone, Copy)]
enum Clock {
    Date(Type),
    /// It counts from 1970, with this many units to a second.
    Unix(i64),
}

impl Clock {
    fn of(ty: Type, value: &Value) -> Option<Self> {
        if ty.has_date() {
            return Some(Self::Date(ty));
        }
        let number = value.as_i64().filter(|_| ty.is_integer())?;
        let units = [1, 1000, 1_000_000]
            .into_iter()
            .find(|units| UNIX_SECONDS.contains(&(number / units)));
        units.map(Self::Unix)
    }

    fn date_of(self, value: &Value) -> Option<NaiveDate> {
        let number = value.as_i64()?;
        match self {
            Self::Date(ty) => {
                temporal::to_calendar_date(number.div_euclid(temporal::units_per_day(ty)))
            }
            Self::Unix(units) => Some(DateTime::from_timestamp(number / units, 0)?.date_naive()),
        }
    }
}

/// The ranges of one column.
pub struct Periods {
    pub period: Period,
    clock: Clock,
    column_name: String,
    /// The first day of each period, and of the one after the last.
    starts: Vec<NaiveDate>,
}

impl Periods {
    /// Covers a column's values in the data, or in the workload if the table is empty. It gives `None`
    /// if they are no times.
    pub fn of(column: ColumnRef, tables: &Tables, profile: &Profile) -> Option<Self> {
        let definition = tables.column(column);
        let mut values = match tables[column.table].statistics().sample() {
            Some(sample) => {
                let vector = sample.column(column.position);
                (0..sample.rows).map(|row| vector.value(row)).collect_vec()
            }
            None => {
                let rows = profile.rows[column.table].iter();
                rows.filter_map(|row| row.values[column.position].clone())
                    .collect_vec()
            }
        };
        let usages = profile.shapes.values().map(|shape| &shape.usage);
        if tables[column.table].rows() == 0 {
            let purges = usages.filter(|usage| usage.purged_by == Some(column));
            values.extend(purges.filter_map(|usage| usage.purged_below.clone()));
        }
        values.retain(|value| !value.is_null());
        let name = definition.name.to_lowercase();
        if definition.ty.is_integer() && !TIME_WORDS.iter().any(|word| name.contains(word)) {
            return None;
        }
        let clock =
            Clock::of(definition.ty, values.last()?).filter(|_| definition.generated.is_none())?;

        let dates = values.iter().filter_map(|value| clock.date_of(value));
        let dates = dates
            .filter(|date| (1970..2200).contains(&date.year()))
            .sorted()
            .collect_vec();
        let outliers = if tables[column.table].rows() == 0 {
            0
        } else {
            (OUTLIER_SHARE * dates.len() as f64) as usize
        };
        let first = *dates.get(outliers)?;
        let last = dates[dates.len() - 1 - outliers];

        let period = Period::for_span((last - first).num_days());
        let all_starts = std::iter::successors(Some(period.start(first)), |&start| {
            Some(period.after(start))
        });
        let past = all_starts
            .clone()
            .take_while(|&start| start <= last)
            .count();
        let skipped = past.saturating_sub(MAX_PERIODS);
        Some(Self {
            period,
            clock,
            column_name: quote_name(&definition.name),
            starts: all_starts
                .take(past + period.count_ahead() + 1)
                .skip(skipped)
                .collect(),
        })
    }

    /// The number of ranges, of which the last has no upper bound.
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// The first day that only the last range takes.
    pub fn end(&self) -> NaiveDate {
        self.starts[self.starts.len() - 1]
    }

    /// The method and the key, as in ``RANGE COLUMNS(`taken_at`)``.
    pub fn method(&self) -> String {
        let name = &self.column_name;
        match self.clock {
            Clock::Date(Type::Timestamp(0)) => format!("RANGE(UNIX_TIMESTAMP({name}))"),
            Clock::Date(Type::Timestamp(_)) => format!("RANGE(FLOOR(UNIX_TIMESTAMP({name})))"),
            Clock::Date(_) => format!("RANGE COLUMNS({name})"),
            Clock::Unix(_) => format!("RANGE({name})"),
        }
    }

    /// The list of ranges, each of which starts with `keyword` and is named after its first day.
    pub fn list(&self, keyword: &str) -> String {
        let mut ranges = Vec::new();
        for (start, end) in self.starts.iter().tuple_windows() {
            let seconds = end.and_time(NaiveTime::MIN).and_utc().timestamp();
            let bound = match self.clock {
                Clock::Date(Type::Timestamp(_)) => seconds.to_string(),
                Clock::Date(_) => format!("'{end}'"),
                Clock::Unix(units) => (seconds * units).to_string(),
            };
            ranges.push(format!(
                "{keyword} p{} VALUES LESS THAN ({bound})",
                start.format("%Y%m%d")
            ));
        }
        ranges.push(format!("{keyword} pmax VALUES LESS THAN (MAXVALUE)"));
        format!("({})", ranges.join(", "))
    }
}
