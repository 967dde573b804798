//! Dates and time windows, as people type them.

use std::ops::Range;

use chrono::{Datelike, Days, NaiveDate};
use regex::Captures;

use super::{Declined, When};
use crate::{
    domain::{
        date::{ClinicalDate, Period, months_before},
        error::{Error, Result},
    },
    regex,
};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const MONTH: &str = r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
const YEAR: &str = r"(?:19|20)\d\d";
pub const NUMBER_WORDS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];

fn day_pattern() -> String {
    let day = r"\d{1,2}(?:st|nd|rd|th)?";
    format!(
        r"(?:{YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{YEAR}|{day}(?: of)?[ -]?{MONTH}[.,]*[ -]?{YEAR}|{MONTH}\.? {day},? {YEAR})"
    )
}

/// A day, a month or a year.
pub fn point_pattern() -> String {
    format!(r"(?:{}|{MONTH}[.,]?(?: of)?[ -]{YEAR}|{YEAR}-[01]\d\b|{YEAR})", day_pattern())
}

/// Every date that a match of [`point_pattern`] can mean: two for 03/04/2025, none for 31 February.
pub fn readings(text: &str) -> Vec<ClinicalDate> {
    let text = text.to_lowercase();
    let numbers: Vec<u32> = regex!(r"\d+").find_iter(&text).filter_map(|number| number.as_str().parse().ok()).collect();
    let month = MONTHS.iter().position(|name| text.contains(name)).map(|index| index as u32 + 1);
    let mut forms = match (numbers.as_slice(), month) {
        ([year], None) => vec![year.to_string()],
        (&[year], Some(month)) | (&[year, month], None) => vec![format!("{year}-{month:02}")],
        ([day, year], Some(month)) => vec![format!("{year}-{month:02}-{day:02}")],
        ([year @ 1900..=2099, month, day], None) => vec![format!("{year}-{month:02}-{day:02}")],
        ([a, b, year], None) => vec![format!("{year}-{a:02}-{b:02}"), format!("{year}-{b:02}-{a:02}")],
        _ => Vec::new(),
    };
    forms.dedup();
    forms.iter().filter_map(|form| ClinicalDate::parse(form)).collect()
}

fn point(text: &str) -> Result<ClinicalDate, String> {
    match readings(text).as_slice() {
        [date] => Ok(date.clone()),
        [one, other] => Err(format!("{text} could be {one} or {other}. Spell the month out, as in {one}.")),
        _ => Err(format!("{text} is not a date.")),
    }
}

/// The first whole date in a text, and where it is.
pub fn find_date(text: &str) -> Result<Option<(NaiveDate, Range<usize>)>> {
    let Some(found) = regex!(&format!(r"(?i)\b{}\b", day_pattern())).find(text) else { return Ok(None) };
    let ambiguous = |_| {
        Error::invalid("That date is not valid, or could be read two ways. Spell the month out, as in 02-Apr-1958.")
    };
    Ok(Some((point(found.as_str()).map_err(ambiguous)?.first_day(), found.range())))
}

fn whole(date: &ClinicalDate) -> Period {
    Period { from: Some(date.first_day()), to: Some(date.last_day()) }
}

fn calendar(day: NaiveDate, unit: &str) -> Option<Period> {
    let format = if unit.starts_with('y') { "%Y" } else { "%Y-%m" };
    match unit.chars().next()? {
        'y' | 'm' => ClinicalDate::parse(&day.format(format).to_string()).map(|date| whole(&date)),
        'w' => {
            let week = day.week(chrono::Weekday::Mon);
            Some(Period { from: week.checked_first_day(), to: week.checked_last_day() })
        }
        _ => Some(Period { from: Some(day), to: Some(day) }),
    }
}

fn back(today: NaiveDate, count: Option<&str>, unit: &str) -> Option<NaiveDate> {
    let count: u32 = match count.unwrap_or("one") {
        "a" | "an" => 1,
        "couple of" => 2,
        "eighteen" => 18,
        word => word.parse().ok().or_else(|| Some(NUMBER_WORDS.iter().position(|known| *known == word)? as u32 + 1))?,
    };
    match unit {
        "decade" => Some(months_before(today, count * 120)),
        _ if unit.starts_with('y') => Some(months_before(today, count * 12)),
        _ if unit.starts_with('m') || unit == "/12" => Some(months_before(today, count)),
        _ => today
            .checked_sub_days(Days::new(u64::from(count) * if unit.starts_with('w') || unit == "/52" { 7 } else { 1 })),
    }
}

/// Finds the first time window in folded text.
pub fn find_window(text: &str, today: NaiveDate) -> Result<Option<(When, Range<usize>)>, Declined> {
    let pattern = regex!(&{
        let (point, count) = (
            format!(r"(?:{}|\d\d?(?:st|nd|rd|th)? {MONTH}|{MONTH})", point_pattern()),
            format!(r"\d{{1,3}}|{}|eighteen|couple of", NUMBER_WORDS.join("|")),
        );
        // "3/12" is three months, "2/52" two weeks and "5/7" five days.
        let unit = "years?|yrs?|y|months?|mos?|mths?|weeks?|wks?|days?|decade|/12|/52|/7";
        [
            format!(r"\b(?:(?:between|from) )?(?P<start>{point}) ?(?:to|through|until|till|-) ?(?P<end>{point})\b"),
            format!(r"\bbetween (?P<start2>{point}) and (?P<end2>{point})\b"),
            r"\b(?P<visit>since|at|from|on|during) (?:the |her |his |their |our |my )?(?:last|latest|previous|most recent) (?:visit|appointment|appt|encounter)\b".to_owned(),
            format!(r"\b(?:(?:in|over|within|during|for|from|across) )?(?P<the>the )?(?P<recent>last|past|previous|preceding|within) (?:(?P<count>{count}) ?)?(?P<unit>{unit})\b"),
            format!(r"\b(?P<since>since |from )?(?P<ago>{count}|an?) (?P<ago_unit>{unit}) ago\b"),
            r"\b(?:(?:in|during|for|from|so far) )?(?:this (?P<this>year|month|week)s?|(?P<day>today|yesterday)s?|(?P<ytd>ytd|year to date))\b".to_owned(),
            format!(r"\b(?:(?:back )?(?P<word>since|after|before|prior to|pre|until|up to|as of the end of|by the end of|as of|by|in|on|during|from|for|throughout|through|across|of)[ -](?:the )?(?:(?:calendar )?year |start of |beginning of )?)?(?P<point>{point})\b(?P<onwards> onwards?| on$| forward| to (?:now|date|today|present)| (?:and|or) later)?"),
        ]
        .join("|")
    });
    for found in pattern.captures_iter(text) {
        let Some(at) = found.get(0).map(|all| all.range()) else { continue };
        // "Above 2000" is a threshold, and a bare "may" is a verb.
        let is_number = regex!(r"(above|below|over|under|than|least|most) $").is_match(&text[..at.start])
            && text[at.clone()].parse::<u32>().is_ok();
        if !is_number && !["may", "mar", "dec"].contains(&&text[at.clone()]) {
            return Ok(window(&found, today).map_err(Declined::AmbiguousDate)?.map(|when| (when, at)));
        }
    }
    Ok(None)
}

fn window(found: &Captures, today: NaiveDate) -> Result<Option<When>, String> {
    let part = |name: &str| found.name(name).map(|part| part.as_str());
    // A month or a day with no year is its latest occurrence up to `until`.
    let dated = |text: &str, until: NaiveDate| {
        if regex!(YEAR).is_match(text) {
            return point(text);
        }
        let in_year = |back: i32| point(&format!("{text} {}", until.year().min(2099) - back));
        in_year(0).and_then(|date| if date.first_day() > until { in_year(1) } else { Ok(date) })
    };
    let since = |from: Option<NaiveDate>| from.map(|from| Period { from: Some(from), to: None });
    let period = if let Some((start, end)) = part("start").or(part("start2")).zip(part("end").or(part("end2"))) {
        let end = dated(end, today)?;
        Some(Period { from: Some(dated(start, end.last_day())?.first_day()), to: Some(end.last_day()) })
            .filter(|period| period.from <= period.to)
    } else if let Some(word) = part("visit") {
        return Ok(Some(if word == "since" { When::SinceLastVisit } else { When::AtLastVisit }));
    } else if let Some(unit) = part("unit") {
        // "Last year" is the calendar's; "the last year" and "past year" reach back from today.
        let start = back(today, part("count"), unit);
        let is_calendar = part("the").or(part("count")).is_none() && part("recent") != Some("past") && unit != "decade";
        if is_calendar { start.and_then(|day| calendar(day, unit)) } else { since(start) }
    } else if let Some(unit) = part("ago_unit") {
        let day = back(today, part("ago"), unit);
        if part("since") == Some("since ") { since(day) } else { day.and_then(|day| calendar(day, unit)) }
    } else if let Some(text) = part("point") {
        let date = dated(text, today)?;
        Some(match part("word") {
            _ if part("onwards").is_some() => Period { to: None, ..whole(&date) },
            Some("since") => Period { to: None, ..whole(&date) },
            Some("after") => Period { from: date.last_day().succ_opt(), to: None },
            Some("before" | "prior to" | "pre") => Period { from: None, to: date.first_day().pred_opt() },
            Some("until" | "up to" | "as of the end of" | "by the end of" | "as of" | "by") => {
                Period { from: None, ..whole(&date) }
            }
            _ => whole(&date),
        })
    } else {
        let day = if part("day") == Some("yesterday") { today.pred_opt() } else { Some(today) };
        day.and_then(|day| calendar(day, part("this").or(part("ytd")).unwrap_or("day")))
    };
    Ok(period.map(When::During))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_are_read_as_a_clinician_means_them() {
        let today = NaiveDate::from_ymd_opt(2026, 6, 15).unwrap();
        for (text, expected) in [
            ("from 2019", " from 01-Jan-2019 to 31-Dec-2019"),
            ("from 1 june 2025 onwards", " since 01-Jun-2025"),
            ("last year", " from 01-Jan-2025 to 31-Dec-2025"),
            ("in the last year", " since 15-Jun-2025"),
            ("last 6/12", " since 15-Dec-2025"),
            ("between 20 dec and 3 jan 2026", " from 20-Dec-2025 to 03-Jan-2026"),
            ("past six months", " since 15-Dec-2025"),
            ("between march and may 2024", " from 01-Mar-2024 to 31-May-2024"),
            ("2019-2021", " from 01-Jan-2019 to 31-Dec-2021"),
            ("before 25/12/2020", " up to 24-Dec-2020"),
            ("in october", " from 01-Oct-2025 to 31-Oct-2025"),
        ] {
            let Ok(Some((When::During(period), at))) = find_window(text, today) else { panic!("{text}") };
            assert_eq!((period.phrase().as_str(), at), (expected, 0..text.len()), "{text}");
        }
    }
}
