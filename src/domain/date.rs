//! Dates as FHIR records them: with a precision and, for times, an offset.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use serde::{Deserialize, Serialize};

pub const MINUTE: i64 = 60_000;
pub const DAY: i64 = 24 * 60 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Precision {
    Year,
    Month,
    Day,
    Time(NaiveTime),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ClinicalDate {
    recorded: Box<str>,
    /// The first calendar day that it can mean, where it was recorded.
    day: NaiveDate,
    millis: i64,
    precision: Precision,
}

impl ClinicalDate {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let day = |padding: &str| format!("{text}{padding}").parse::<NaiveDate>().ok().map(midnight);
        let (local, offset_seconds, precision) = match text.len() {
            4 => (day("-01-01")?, 0, Precision::Year),
            7 => (day("-01")?, 0, Precision::Month),
            10 => (day("")?, 0, Precision::Day),
            _ => {
                let (local, offset_seconds) = parse_time(text)?;
                (local, offset_seconds, Precision::Time(local.time()))
            }
        };
        let millis = local.and_utc().timestamp_millis() - i64::from(offset_seconds) * 1000;
        Some(Self { recorded: text.into(), day: local.date(), millis, precision })
    }

    pub fn as_recorded(&self) -> &str {
        &self.recorded
    }

    pub fn millis(&self) -> i64 {
        self.millis
    }

    pub fn first_day(&self) -> NaiveDate {
        self.day
    }

    pub fn last_day(&self) -> NaiveDate {
        let months = match self.precision {
            Precision::Year => 12,
            Precision::Month => 1,
            Precision::Day | Precision::Time(_) => return self.day,
        };
        self.day.checked_add_months(Months::new(months)).and_then(|next| next.pred_opt()).unwrap_or(self.day)
    }

    /// Whether the records cannot tell which of the two came first.
    pub fn ties_with(&self, other: &Self) -> bool {
        match (self.precision, other.precision) {
            (Precision::Time(_), Precision::Time(_)) => self.millis == other.millis,
            _ => self.day <= other.last_day() && other.day <= self.last_day(),
        }
    }

    pub fn is_older_than(&self, months: u32, today: NaiveDate) -> bool {
        self.last_day() < months_before(today, months)
    }

    /// Allowing a day for time zones.
    pub fn is_after(&self, today: NaiveDate) -> bool {
        self.day.pred_opt() > Some(today)
    }

    pub fn years_until(&self, day: NaiveDate) -> Option<u32> {
        day.years_since(self.day)
    }

    /// "on 02-Jul-2026", or "in Jun-2019" where no day was recorded.
    pub fn phrase(&self) -> String {
        let preposition = if matches!(self.precision, Precision::Year | Precision::Month) { "in" } else { "on" };
        format!("{preposition} {self}")
    }

    pub fn with_time(&self) -> String {
        match self.precision {
            Precision::Time(time) => format!("{self} {}", time.format("%H:%M")),
            _ => self.to_string(),
        }
    }
}

/// Real servers also leave out the seconds or the offset. With no offset, the time is taken as UTC.
fn parse_time(text: &str) -> Option<(NaiveDateTime, i32)> {
    let zoned = DateTime::parse_from_rfc3339(text)
        .or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M:%S%.f%#z"))
        .or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M%#z"));
    match zoned {
        Ok(time) => Some((time.naive_local(), time.offset().local_minus_utc())),
        Err(_) => ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M"]
            .iter()
            .find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())
            .map(|time| (time, 0)),
    }
}

impl std::fmt::Display for ClinicalDate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.precision {
            Precision::Year => self.day.year().fmt(f),
            Precision::Month => self.day.format("%b-%Y").fmt(f),
            Precision::Day | Precision::Time(_) => f.write_str(&show_day(self.day)),
        }
    }
}

impl From<ClinicalDate> for String {
    fn from(date: ClinicalDate) -> Self {
        date.recorded.into()
    }
}

impl TryFrom<String> for ClinicalDate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("a date is written 2026, 2026-07 or 2026-07-02")
    }
}

impl From<NaiveDate> for ClinicalDate {
    fn from(day: NaiveDate) -> Self {
        Self { recorded: day.to_string().into(), day, millis: millis_of(day), precision: Precision::Day }
    }
}

/// A range of calendar days, both ends included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
}

impl Period {
    pub fn is_open(&self) -> bool {
        *self == Self::default()
    }

    /// An undated entry is in no period but the open one.
    pub fn contains(&self, date: Option<&ClinicalDate>) -> bool {
        date.map_or(self.is_open(), |date| {
            self.from.is_none_or(|from| date.last_day() >= from) && self.to.is_none_or(|to| date.first_day() <= to)
        })
    }

    /// " from 01-Jan-2019 to 31-Dec-2019", or nothing for the open period.
    pub fn phrase(&self) -> String {
        match (self.from.map(show_day), self.to.map(show_day)) {
            (Some(from), Some(to)) if from == to => format!(" on {from}"),
            (Some(from), Some(to)) => format!(" from {from} to {to}"),
            (Some(from), None) => format!(" since {from}"),
            (None, Some(to)) => format!(" up to {to}"),
            (None, None) => String::new(),
        }
    }
}

fn midnight(day: NaiveDate) -> NaiveDateTime {
    day.and_time(NaiveTime::MIN)
}

pub fn millis_of(day: NaiveDate) -> i64 {
    midnight(day).and_utc().timestamp_millis()
}

pub fn time_of(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}

/// The calendar day in the server's time zone, which is taken to be the clinic's.
pub fn local_day(millis: i64) -> NaiveDate {
    time_of(millis).with_timezone(&chrono::Local).date_naive()
}

pub fn months_before(day: NaiveDate, months: u32) -> NaiveDate {
    day.checked_sub_months(Months::new(months)).unwrap_or(NaiveDate::MIN)
}

pub fn show_day(day: NaiveDate) -> String {
    day.format("%d-%b-%Y").to_string()
}

pub fn show_time(millis: i64) -> String {
    time_of(millis).format("%d-%b-%Y %H:%M UTC").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn date(text: &str) -> ClinicalDate {
        ClinicalDate::parse(text).unwrap()
    }

    #[test]
    fn shows_only_the_precision_that_was_recorded() {
        let shown = ["2019", "2019-06", "2019-06-03", "2019-06-03T23:30:00-05:00"].map(|text| date(text).phrase());
        assert_eq!(shown, ["in 2019", "in Jun-2019", "on 03-Jun-2019", "on 03-Jun-2019"]);
    }

    #[test]
    fn times_compare_as_instants_and_a_day_ties_with_its_times() {
        assert!(date("2021-03-02T01:00:00+10:00").millis() < date("2021-03-01T20:00-05:00").millis());
        assert!(date("2021-03-01T12:00:00Z").ties_with(&date("2021-03-01T07:00:00-0500")));
        assert!(date("2021-03-01").ties_with(&date("2021-03-01T07:00:00")));
        assert!(!date("2021-03-01").ties_with(&date("2021-03-02")));
    }

    #[test]
    fn refuses_what_is_no_date() {
        for text in ["", "2021-13", "2021-02-30", "03/04/2021", "soon"] {
            assert_eq!(ClinicalDate::parse(text), None, "{text}");
        }
    }
}
