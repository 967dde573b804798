//! Facts in words. A function says if it gives plain text; the rest give Markdown with record text escaped.

use std::cmp::Ordering;

use super::terms::{Concept, Family, TERMS, Test};
use crate::domain::{
    fact::{Component, Fact, Status, ToolResult, show_number},
    markdown::{bullets, escape},
    text::{counted, words},
};

/// Plain text.
pub fn amount(comparator: Option<&str>, value: f64, unit: Option<&str>) -> String {
    let unit = unit.map(|unit| TERMS.show_unit(unit)).unwrap_or_default();
    format!("{}{} {unit}", comparator.unwrap_or_default(), show_number(value)).trim_end().to_owned()
}

/// Plain text: "7.4 %", "132/78 mmHg" or the recorded words.
pub fn value(fact: &Fact) -> String {
    let part = |part: &Component| match part.value {
        Some(value) => amount(part.comparator.as_deref(), value, part.unit.as_deref()),
        None => part.text.clone().unwrap_or_else(|| "no value".into()),
    };
    let own = fact
        .value
        .map(|value| amount(fact.comparator.as_deref(), value, fact.unit.as_deref()))
        .or_else(|| fact.text.clone());
    match (own, fact.components.as_slice()) {
        (Some(own), _) => own,
        (None, [top @ Component { value: Some(systolic), .. }, bottom @ Component { value: Some(_), .. }, ..])
            if top.unit == bottom.unit
                && top.unit.as_deref() == Some("mm[Hg]")
                && !top.label.to_lowercase().contains("diastolic") =>
        {
            format!("{}/{}", amount(top.comparator.as_deref(), *systolic, None), part(bottom))
        }
        (None, []) => "no value".into(),
        (None, parts) => parts.iter().map(|one| format!("{} {}", one.label, part(one))).collect::<Vec<_>>().join("; "),
    }
}

/// The row of our tables for a result.
pub fn test_of(fact: &Fact) -> Option<&'static Test> {
    TERMS.by_id(Family::Tests, fact.test.as_ref()?)?.test()
}

/// Plain text: our short name for a result's test where we know it, else the record's label.
pub fn test_name(fact: &Fact) -> &str {
    test_of(fact).map_or(&fact.label, |test| &test.label)
}

/// The concepts of one family that a fact's label names, and everything broader.
pub fn concepts(family: Family, fact: &Fact) -> Vec<Concept> {
    TERMS.named_in(family, &words(&fact.label)).into_iter().flat_map(Concept::with_broader).collect()
}

/// Some systems file clerical work as encounters. Such a one is not "the last visit".
pub fn is_clerical(encounter: &Fact) -> bool {
    let kinds = crate::regex!(
        r"(?i)^(refill|orders only|telephone|patient message|patient outreach|letter( \(out\))?|documentation|abstract|scanned document|erroneous encounter)$"
    );
    encounter.resource_type() == "Encounter" && kinds.is_match(&encounter.label)
}

/// Plain text.
pub fn when(fact: &Fact) -> String {
    fact.date.as_ref().map_or_else(|| "with no date recorded".into(), |date| date.phrase())
}

/// Plain text: "4 to 5.6 %".
pub fn range(fact: &Fact) -> Option<String> {
    let (range, show) = (fact.range.as_ref()?, |value: f64| amount(None, value, fact.unit.as_deref()));
    match (range.low, range.high) {
        (Some(low), Some(high)) => Some(format!("{} to {}", show_number(low), show(high))),
        (Some(low), None) => Some(format!("{} or more", show(low))),
        (None, Some(high)) => Some(format!("up to {}", show(high))),
        (None, None) => range.text.clone(),
    }
}

pub fn against_range(fact: &Fact) -> String {
    let place = match fact.against_range() {
        Some(Ordering::Greater) => "That is above",
        Some(Ordering::Less) => "That is below",
        Some(Ordering::Equal) => "That is within",
        None => "Compare",
    };
    match range(fact) {
        Some(range) => format!("{place} the recorded reference range, {}.", escape(&range)),
        None => "The record gives no reference range.".into(),
    }
}

/// Plain text: what else the record says.
pub fn remarks(fact: &Fact) -> impl Iterator<Item = String> {
    fact.details.iter().cloned().chain(fact.comment.iter().map(|comment| format!("comment: “{comment}”")))
}

pub fn in_brackets(remarks: impl IntoIterator<Item = String>) -> String {
    let remarks: Vec<String> = remarks.into_iter().map(|remark| escape(&remark)).collect();
    if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join("; ")) }
}

/// "7.4 % on 02-Jul-2026 (preliminary) [Observation/o2]".
pub fn measurement(fact: &Fact) -> String {
    let status = Some(fact.status.clone()).filter(|status| !["final", "unknown"].contains(&status.as_str()));
    let original = fact
        .original
        .as_ref()
        .map(|original| format!("recorded as {}", amount(None, original.value, original.unit.as_deref())));
    let remarks = in_brackets(status.into_iter().chain(original).chain(remarks(fact)));
    format!("{} {}{remarks} [{}]", escape(&value(fact)), when(fact), fact.source)
}

/// The unit that results are compared in: one of the test's own if any has it, and otherwise the newest number's.
pub fn usual_unit<'a>(newest_first: impl Iterator<Item = &'a Fact> + Clone) -> Option<&'a str> {
    let is_standard = |fact: &&Fact| {
        test_of(fact)
            .zip(fact.magnitude_unit())
            .is_some_and(|(test, unit)| test.unit.as_deref() == Some(unit) || test.convert.contains_key(unit))
    };
    let mut numbers = newest_first.filter(|fact| fact.magnitude().is_some());
    numbers.clone().find(is_standard).or_else(|| numbers.next())?.magnitude_unit()
}

/// Shows the first few of `count` results that could change an answer, had they been comparable.
pub fn uncompared(count: usize, first: &[Fact]) -> String {
    let more = (count > first.len()).then(|| format!("and {} more", count - first.len()));
    let list = first.iter().map(measurement).chain(more).collect::<Vec<_>>().join("; ");
    format!("{} could not be compared, being text, inexact or in another unit: {list}.", counted(count, "result"))
}

/// Plain text: "ordered on 01-May-2024, ended on 03-Jun-2024".
pub fn dates(fact: &Fact) -> String {
    let start = match (&fact.date, &fact.date_of) {
        (Some(date), Some(what)) => format!("{what} {}", date.phrase()),
        _ => when(fact),
    };
    match fact.end.as_ref().filter(|end| fact.date.as_ref().is_none_or(|date| date.first_day() != end.first_day())) {
        Some(end) => format!("{start}, until {end}"),
        None => start,
    }
}

/// One fact as a list item, with its citation.
pub fn line(fact: &Fact) -> String {
    if fact.status == "for review" {
        return flag(fact);
    }
    let (label, source) = (escape(&fact.label), &fact.source);
    match (fact.resource_type(), &fact.text) {
        ("Observation", _) => {
            let stale = if fact.stale { ", over 12 months old" } else { "" };
            format!("{}: {}{stale}", escape(test_name(fact)), measurement(fact))
        }
        (_, Some(passage)) if fact.untrusted => format!(
            "{label} {}{}: “{}” [{source}]",
            when(fact),
            in_brackets((fact.status == "superseded").then(|| status(fact))),
            escape(passage)
        ),
        (kind, text) => {
            let lead = if kind == "AllergyIntolerance" { "reaction: " } else { "" };
            let text = text.as_ref().map(|text| format!(" — {lead}{}", escape(text))).unwrap_or_default();
            let usual = matches!(
                (kind, fact.status.as_str()),
                (_, "active" | "finished" | "final" | "current") | ("Immunization" | "Procedure", "completed")
            );
            let status = (!usual).then(|| status(fact));
            let reported = (kind == "MedicationStatement").then(|| "reported, not an order".to_owned());
            let remarks = status.into_iter().chain(reported).chain([dates(fact)]).chain(remarks(fact));
            format!("{label}{text}{} [{source}]", in_brackets(remarks))
        }
    }
}

/// Plain text.
pub fn status(fact: &Fact) -> String {
    if fact.status == "unknown" { "status unknown".into() } else { fact.status.replace('-', " ") }
}

pub fn with_status(fact: &Fact) -> String {
    format!("{} ({}) [{}]", escape(&fact.label), escape(&status(fact)), fact.source)
}

fn flag(flag: &Fact) -> String {
    let brief = |fact: &Fact| match fact.resource_type() {
        "Observation" => line(fact),
        _ => format!("{} [{}]", escape(&fact.label), fact.source),
    };
    let evidence = flag.evidence.iter().map(brief).collect::<Vec<_>>().join("; ");
    let (reason, basis) = (flag.text.as_deref().unwrap_or_default(), flag.details.concat());
    let evidence = if evidence.is_empty() { evidence } else { format!(" From: {evidence}.") };
    format!("**For review: {}.** {reason}{evidence} *{}.*", flag.label, basis.trim_end_matches('.'))
}

/// A result's notes as paragraphs, each with a blank line before it.
pub fn notes(result: &ToolResult) -> String {
    result.notes.iter().map(|note| format!("\n\n{}", note.text)).collect()
}

/// What to say of an empty result. `nothing` is said only where the search worked.
pub fn absence(result: &ToolResult, nothing: &str) -> String {
    match result.status {
        Status::Unavailable => "This could not be read, so whether there is any is unknown.".into(),
        _ => nothing.into(),
    }
}

/// A whole result as a bullet list, followed by its notes.
pub fn list(result: &ToolResult, nothing: &str) -> String {
    bullets(result.facts.iter().map(line), &absence(result, nothing)) + &notes(result)
}
