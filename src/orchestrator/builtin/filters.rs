//! Comparing results with a threshold, or with their recorded range.

use std::cmp::Ordering;

use crate::{
    chart::{
        describe::{self, test_of},
        question::Filter,
        terms::TERMS,
    },
    domain::{
        fact::{Fact, NoteKind, ToolResult},
        markdown::escape,
        text::counted,
    },
};

const MOST_UNCOMPARED: usize = 5;

pub fn filter_phrase(filter: &Filter) -> String {
    match filter {
        Filter::Threshold { above, inclusive, value, unit } => {
            let (or_at, side) = (if *inclusive { "at or " } else { "" }, if *above { "above" } else { "below" });
            format!(" {or_at}{side} {}", describe::amount(None, *value, unit.as_deref()))
        }
        Filter::High => " above the recorded range".into(),
        Filter::Low => " below the recorded range".into(),
        Filter::InRange => " within the recorded range".into(),
        _ => " outside the recorded range".into(),
    }
}

/// Keeps the results that pass, and notes those that could not be compared. Returns how many could be.
pub fn apply(filter: &Filter, result: &mut ToolResult) -> usize {
    let unit = match filter {
        Filter::Threshold { value, unit, .. } => unit.clone().or_else(|| likely_unit(*value, &result.facts)),
        _ => None,
    };
    let passes = |fact: &Fact| match filter {
        Filter::Threshold { above, inclusive, value, .. } => {
            is_beyond(fact, *value, unit.as_deref(), *above, *inclusive)
        }
        _ => is_placed(fact, filter),
    };
    let unknown: Vec<Fact> = result.facts.extract_if(.., |fact| passes(fact).is_none()).collect();
    let compared = result.facts.len();
    result.facts.retain(|fact| passes(fact) == Some(true));
    if !unknown.is_empty() {
        let text = match filter {
            Filter::Threshold { .. } => {
                describe::uncompared(unknown.len(), &unknown[..unknown.len().min(MOST_UNCOMPARED)])
            }
            _ => format!("{} could not be compared: no exact number, or no range.", counted(unknown.len(), "result")),
        };
        result.note(NoteKind::NotChecked, text);
    }
    if let (Filter::Threshold { unit: None, .. }, Some(unit)) = (filter, unit) {
        result.note(NoteKind::Info, format!("The threshold was taken to be in {}.", escape(TERMS.show_unit(&unit))));
    }
    compared
}

/// The unit that results are shown in, unless the number is far more like them in another that a clinician would
/// think in: one that this chart was recorded in, or another scale, such as °F.
fn likely_unit(threshold: f64, facts: &[Fact]) -> Option<String> {
    let usual = describe::usual_unit(facts.iter())?;
    let other = || {
        let newest = facts.iter().find(|fact| fact.magnitude().is_some() && fact.magnitude_unit() == Some(usual))?;
        let test = test_of(newest)?;
        let distance = |unit: &str| Some((test.converted(threshold, unit, usual)? / newest.magnitude()?).ln().abs());
        let recorded = facts.iter().filter_map(|fact| fact.original.as_ref()?.unit.as_ref());
        let scales = test.convert.iter().filter(|(_, (_, offset))| *offset != 0.0).map(|(unit, _)| unit);
        let as_usual = distance(usual)?;
        recorded.chain(scales).find(|unit| distance(unit).is_some_and(|distance| distance * 4.0 < as_usual))
    };
    Some(other().map_or(usual, String::as_str).to_owned())
}

fn is_beyond(fact: &Fact, limit: f64, unit: Option<&str>, above: bool, inclusive: bool) -> Option<bool> {
    let limit = match (unit, fact.magnitude_unit()) {
        (asked, recorded) if asked == recorded => limit,
        (asked, recorded) => test_of(fact)?.converted(limit, asked?, recorded?)?,
    };
    // A conversion leaves a trace in the last digits, which must not put an equal value beyond the limit.
    let beyond = ((fact.magnitude()? - limit) * 1e9).round() * if above { 1.0 } else { -1.0 };
    match fact.comparator.as_deref().map(|sign| (sign.starts_with('>') == above, sign.len() == 1)) {
        None => Some(beyond > 0.0 || inclusive && beyond == 0.0),
        Some((true, is_strict)) => (beyond > 0.0 || beyond == 0.0 && (is_strict || inclusive)).then_some(true),
        Some((false, _)) => (beyond <= 0.0).then_some(false),
    }
}

/// By the recorded range, or failing that by the laboratory's mark.
fn is_placed(fact: &Fact, filter: &Filter) -> Option<bool> {
    let mark = fact.details.iter().find_map(|detail| detail.strip_prefix("marked "));
    let marked = match mark {
        Some("normal") => Some(Ordering::Equal),
        Some(mark) if mark.contains("high") => Some(Ordering::Greater),
        Some(mark) if mark.contains("low") => Some(Ordering::Less),
        _ => None,
    };
    let place = fact.against_range().or(marked);
    match filter {
        Filter::High => place.map(Ordering::is_gt),
        Filter::Low => place.map(Ordering::is_lt),
        Filter::InRange => place.map(Ordering::is_eq).or(mark.map(|_| false)),
        _ => place.map(Ordering::is_ne).or(mark.map(|_| true)),
    }
}
