//! MySQL's eight ways to number weeks.

use chrono::NaiveDate;

use crate::types::temporal;

/// From 0 for Sunday.
pub fn day_of_week(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

/// The `mode` argument of WEEK, of which three bits count.
#[derive(Clone, Copy)]
pub struct WeekMode(pub i64);

impl WeekMode {
    /// Weeks start on Sunday (0) or Monday (1).
    pub fn first_day(self) -> i64 {
        self.0 & 1
    }

    /// The same, but a week that spans New Year belongs wholly to one year, so there is no week 0.
    pub fn whole_weeks(self) -> Self {
        Self(self.0 | 2)
    }

    /// The day on which week 1 starts: that of the year's first whole week, or of its first with four days.
    pub fn start(self, year: i64) -> Option<i64> {
        let new_year = temporal::day_number(NaiveDate::from_yo_opt(year.try_into().ok()?, 1)?);
        let missing = (day_of_week(new_year) - self.first_day()).rem_euclid(7);
        let allowed = if self.0 & 1 == self.0 >> 2 & 1 { 0 } else { 3 };
        Some(new_year - missing + if missing > allowed { 7 } else { 0 })
    }

    /// The year and the number of a date's week.
    pub fn week(self, days: i64) -> Option<(i64, i64)> {
        let mut year = temporal::civil(super::real_date(days)?).0;
        if self.0 & 2 != 0 {
            year += i64::from(days >= self.start(year + 1)?) - i64::from(days < self.start(year)?);
        }
        Some((year, (days - self.start(year)?).div_euclid(7) + 1))
    }
}
