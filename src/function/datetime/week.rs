//! Days of the week, and MySQL's eight ways to number the weeks of a year.

use chrono::NaiveDate;

use super::rough_day_number;
use crate::types::temporal;

/// A day number's day of the week, from 0 for Sunday to 6 for Saturday.
pub fn day_of_week(days: i64) -> i64 {
    /// Day 0, which is 1970-01-01, was a Thursday.
    const THURSDAY: i64 = 4;
    (days + THURSDAY).rem_euclid(7)
}

/// A numbered week. Near New Year, its year may differ from that of some of its days.
pub struct Week {
    pub year: i64,
    pub number: i64,
}

/// The `mode` argument of WEEK. Only its lowest three bits count.
///
/// | Mode | Weeks start on | Numbers | Week 1 is the first with |
/// |---|---|---|---|
/// | 0 | Sunday | 0 to 53 | all seven days in the year |
/// | 1 | Monday | 0 to 53 | four days or more in the year |
/// | 2 | Sunday | 1 to 53 | all seven |
/// | 3 | Monday | 1 to 53 | four or more |
/// | 4 | Sunday | 0 to 53 | four or more |
/// | 5 | Monday | 0 to 53 | all seven |
/// | 6 | Sunday | 1 to 53 | four or more |
/// | 7 | Monday | 1 to 53 | all seven |
#[derive(Clone, Copy)]
pub struct WeekMode(pub i64);

impl WeekMode {
    pub const DEFAULT: Self = Self(0);
    /// The numbering of ISO 8601.
    pub const ISO: Self = Self(3);

    /// With this bit, weeks start on Monday.
    const MONDAY_FIRST: i64 = 1;
    /// With this bit, a week that spans New Year belongs wholly to one year, so none is week 0.
    const WHOLE_WEEKS: i64 = 2;
    /// This bit selects the other rule for week 1 than the one that goes with the starting day.
    const OTHER_FIRST_WEEK: i64 = 4;

    fn has(self, bit: i64) -> bool {
        self.0 & bit != 0
    }

    /// The same mode, but with weeks numbered from 1 to 53.
    pub fn with_whole_weeks(self) -> Self {
        Self(self.0 | Self::WHOLE_WEEKS)
    }

    /// How many days after the start of its week a [weekday](day_of_week) falls.
    pub fn days_into_week(self, weekday: i64) -> i64 {
        let first_weekday = i64::from(self.has(Self::MONDAY_FIRST));
        (weekday - first_weekday).rem_euclid(7)
    }

    /// The day number on which week 1 of `year` starts, which may be in the December before.
    pub fn first_week_start(self, year: i64) -> Option<i64> {
        let new_year =
            temporal::calendar_day_number(NaiveDate::from_yo_opt(year.try_into().ok()?, 1)?);
        let days_in_old_year = self.days_into_week(day_of_week(new_year));
        let week_start = new_year - days_in_old_year;

        // The week of January 1 is week 1 only if enough of it lies in the new year.
        let needs_all_days = self.has(Self::MONDAY_FIRST) == self.has(Self::OTHER_FIRST_WEEK);
        let days_needed = if needs_all_days { 7 } else { 4 };
        if 7 - days_in_old_year >= days_needed {
            Some(week_start)
        } else {
            Some(week_start + 7)
        }
    }

    /// The week that a date lies in. The zero date has none.
    pub fn week_of(self, date: i64) -> Option<Week> {
        let days = rough_day_number(date)?;
        let (mut year, _, _) = temporal::split_date(date);
        if self.has(Self::WHOLE_WEEKS) {
            if days >= self.first_week_start(year + 1)? {
                year += 1;
            } else if days < self.first_week_start(year)? {
                year -= 1;
            }
        }
        let number = (days - self.first_week_start(year)?).div_euclid(7) + 1;
        Some(Week { year, number })
    }
}
