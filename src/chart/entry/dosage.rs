//! A medicine's recorded dosage, in words. Nothing is rounded or calculated.

use super::observation::amount;
use crate::{
    chart::fhir::{Dosage, Repeat, Span},
    domain::fact::show_number,
    regex,
};

/// Steps with different sequence numbers follow one another, as in a taper. The rest apply together.
pub fn dosages(dosages: &[Dosage]) -> Option<String> {
    let step = |dosage: &Dosage| dosage.sequence.map_or(0, |number| number.0 as i64);
    let mut in_order = Vec::from_iter(dosages);
    in_order.sort_by_key(|dosage| step(dosage));
    let together = |dosages: &[&Dosage]| dosages.iter().filter_map(|one| dosage(one)).collect::<Vec<_>>().join("; ");
    let steps: Vec<String> =
        in_order.chunk_by(|a, b| step(a) == step(b)).map(together).filter(|text| !text.is_empty()).collect();
    (!steps.is_empty()).then(|| steps.join("; then "))
}

/// "0.25 mg", or "50 mcg per 1 mL".
pub fn strength(ratio: &Span) -> Option<String> {
    let per = ratio.high.as_ref().and_then(amount).filter(|per| per != "1");
    Some(per.iter().fold(amount(ratio.low.as_ref()?)?, |amount, per| format!("{amount} per {per}")))
}

/// The record's own words, or else its structured fields spelled out.
fn dosage(dosage: &Dosage) -> Option<String> {
    let (structured, repeat) = (structured(dosage), &dosage.timing.repeat);
    // Words such as "Take by mouth" may leave the dose to the fields, and "Take 6 tablets" that it is weekly.
    let completed = |text: &String| {
        let lacks_dose = !text.contains(char::is_numeric) && !dosage.dose_and_rate.is_empty();
        let lacks_need = dosage.as_needed_boolean.0 && !regex!("(?i)prn|need|requir").is_match(text);
        let timing = regex!(
            r"(?i)da(y|ily)|week|month|hour|night|morning|evening|bed|meal|every|once|twice|times|\b(q\w*|[obt]i?ds?|hs|nocte|mane)\b"
        );
        let lacks_timing = frequency(repeat).is_some() && !timing.is_match(text);
        if lacks_dose || lacks_need || lacks_timing {
            format!("{text} (also recorded: {structured})")
        } else {
            text.clone()
        }
    };
    let wordings = [dosage.text.as_ref().map(completed), Some(structured.clone()), dosage.patient_instruction.clone()];
    wordings.into_iter().flatten().find(|wording| !wording.trim().is_empty())
}

fn structured(dosage: &Dosage) -> String {
    let doses = dosage.dose_and_rate.iter().flat_map(|dose| {
        let range = dose
            .dose_range
            .as_ref()
            .and_then(|range| Some(format!("{} to {}", amount(range.low.as_ref()?)?, amount(range.high.as_ref()?)?)));
        let rate = dose.rate_quantity.as_ref().and_then(amount).map(|rate| format!("at {rate}"));
        range.or_else(|| amount(dose.dose_quantity.as_ref()?)).into_iter().chain(rate)
    });
    let repeat = &dosage.timing.repeat;
    let days: Vec<&str> = repeat.day_of_week.wordings().collect();
    let schedule = [
        dosage.route.label(),
        frequency(repeat).or_else(|| dosage.timing.code.label()),
        (!days.is_empty()).then(|| format!("only on {}", days.join(", "))),
    ];
    let limits = [
        repeat.bounds_duration.as_ref().and_then(amount).map(|duration| format!("for {duration}")),
        (dosage.as_needed_boolean.0 || !dosage.as_needed_codeable_concept.is_empty()).then(|| "as needed".to_owned()),
    ];
    let parts = doses.chain(schedule.into_iter().flatten()).chain(repeat.when.wordings().map(time_of_day));
    parts.chain(limits.into_iter().flatten()).collect::<Vec<_>>().join(", ")
}

/// FHIR's event-timing codes.
fn time_of_day(code: &str) -> String {
    let meal = |initial: &str| {
        [("", "meals"), ("M", "breakfast"), ("D", "lunch"), ("V", "dinner")]
            .into_iter()
            .find(|(known, _)| *known == initial)
    };
    let mut around = [("AC", "before"), ("PC", "after"), ("C", "with")].into_iter();
    match code {
        "MORN" => "in the morning".into(),
        "NOON" => "at noon".into(),
        "AFT" => "in the afternoon".into(),
        "EVE" => "in the evening".into(),
        "NIGHT" => "at night".into(),
        "HS" => "at bedtime".into(),
        "WAKE" => "on waking".into(),
        _ => around
            .find_map(|(prefix, word)| Some(format!("{word} {}", meal(code.strip_prefix(prefix)?)?.1)))
            .unwrap_or_else(|| code.into()),
    }
}

fn frequency(repeat: &Repeat) -> Option<String> {
    let units = [
        ("s", "second"),
        ("min", "minute"),
        ("h", "hour"),
        ("d", "day"),
        ("wk", "week"),
        ("mo", "month"),
        ("a", "year"),
    ];
    let (_, unit) = units.into_iter().find(|(code, _)| Some(*code) == repeat.period_unit.as_deref())?;
    let span = |from: f64, to: Option<f64>| {
        show_number(from) + &to.map(|to| format!(" to {}", show_number(to))).unwrap_or_default()
    };
    let times = span(repeat.frequency.map_or(1.0, |times| times.0), repeat.frequency_max.map(|times| times.0));
    let period = span(repeat.period?.0, repeat.period_max.map(|period| period.0));
    let times = if times == "1" { "once".to_owned() } else { format!("{times} times") };
    Some(if period == "1" { format!("{times} every {unit}") } else { format!("{times} every {period} {unit}s") })
}
