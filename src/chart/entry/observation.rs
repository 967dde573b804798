//! Results and vital signs.

use super::{Entry, EntryKind, Series, Standing};
use crate::{
    chart::{
        fhir::{LOINC, Quantity, Resource, Span},
        terms::{Concept, Family, TERMS},
    },
    domain::{
        fact::{Component, Fact, Range},
        text::words,
    },
};

/// The result, then each of its components as a result of its own.
pub fn read(resource: &Resource, mut base: Fact) -> Vec<Entry> {
    if base.status == "cancelled" || only_groups(resource) {
        return Vec::new();
    }
    base.end = None;
    let mut whole = result(resource, base.clone());
    let mut parts: Vec<Entry> = resource.component.iter().map(|part| result(part, base.clone())).collect();
    let place = |part: &Entry| {
        Series::PRESSURES.iter().position(|id| part.concepts.first().is_some_and(|test| test.id() == *id))
    };
    parts.sort_by_key(|part| place(part).unwrap_or(usize::MAX));
    for Entry { fact, kind, .. } in &mut parts {
        *kind = EntryKind::Component;
        let Fact { label, value, unit, comparator, text, .. } = fact.clone();
        whole.fact.components.push(Component { label, value, unit, comparator, text });
    }
    // With a focus it is about someone or something else, such as a fetus or a device.
    if resource.focus.iter().any(|focus| !focus.reference.as_ref().is_some_and(|to| to.contains("Condition/"))) {
        whole.fact.label += " (about someone or something other than the patient)";
        (whole.series, whole.concepts) = (Some(Series::Label(words(&whole.fact.label).join(" "))), Vec::new());
        whole.fact.test = None;
        parts.clear();
    }
    parts.retain(|part| part.series != whole.series);
    std::iter::once(whole).chain(parts).collect()
}

/// A panel that only groups other results, and so has no value to miss.
pub fn only_groups(resource: &Resource) -> bool {
    !resource.has_member.is_empty()
        && !std::iter::once(resource).chain(resource.component.iter()).any(|part| value_of(part).has_value())
}

/// Its value is text with no number in it, such as "trace".
pub fn is_only_words(resource: &Resource) -> bool {
    value_text(resource).is_some_and(|text| !text.contains(char::is_numeric))
}

fn value_of(resource: &Resource) -> Fact {
    let mut fact = Fact::default();
    read_value(resource, &mut fact);
    fact
}

fn result(resource: &Resource, mut fact: Fact) -> Entry {
    read_value(resource, &mut fact);
    let series = series(resource, &fact);
    let concept = if let Series::Known(concept) = series { Some(concept) } else { None };
    fact.label = resource.code.label().unwrap_or_else(|| "Unnamed component".into());
    fact.range = range(resource, &fact, concept);
    if let Some(test) = concept.and_then(Concept::test) {
        if resource.code.wordings().next().is_none() {
            fact.label.clone_from(&test.label);
        }
        fact.test = Some(test.id.clone());
        test.express(&mut fact, test.unit.as_deref());
    }
    fact.details.extend(resource.interpretation.iter().filter_map(interpretation));
    fact.details.extend(resource.data_absent_reason.status().map(|reason| format!("no value: {reason}")));
    Entry { series: Some(series), ..Entry::new(fact, Standing::Current, Vec::from_iter(concept)) }
}

fn interpretation(concept: &crate::chart::fhir::Concept) -> Option<String> {
    let meaning = |code: &str| {
        let codes = [
            ("H", "high"),
            ("L", "low"),
            ("N", "normal"),
            ("A", "abnormal"),
            ("HH", "critically high"),
            ("LL", "critically low"),
        ];
        codes.into_iter().find(|(known, _)| *known == code).map(|(_, meaning)| meaning.to_owned())
    };
    let coded = concept.coding.iter().find_map(|coding| meaning(coding.code.as_ref()?));
    Some(format!("marked {}", coded.or_else(|| concept.label())?.to_lowercase()))
}

fn series(resource: &Resource, fact: &Fact) -> Series {
    let codes: Vec<&str> = resource.code.codes_in(LOINC).collect();
    if let Some(test) = codes.iter().find_map(|code| TERMS.by_code(Family::Tests, code).first()) {
        return Series::Known(*test);
    }
    if let Some(code) = codes.first() {
        return Series::Code((*code).to_owned());
    }
    // With no LOINC code a name alone is weak: "Glucose" may be a urine dipstick. The unit must fit too.
    let fits = |concept: &&Concept| match (concept.test(), &fact.unit) {
        (Some(test), Some(unit)) => test.unit.as_ref().is_none_or(|own| test.converted(0.0, unit, own).is_some()),
        (Some(test), None) => test.unit.is_none() || !is_only_words(resource),
        (None, _) => false,
    };
    let is_other_fluid = resource
        .specimen
        .iter()
        .filter_map(|specimen| specimen.display.as_ref())
        .any(|name| crate::regex!("(?i)urin|csf|fluid|stool").is_match(name));
    let fits = |concept: &&Concept| fits(concept) && !is_other_fluid;
    let named =
        resource.code.wordings().next().and_then(|wording| TERMS.by_name(Family::Tests, wording).iter().find(fits));
    named.map_or_else(
        || Series::Label(words(&resource.code.label().unwrap_or_default()).join(" ")),
        |test| Series::Known(*test),
    )
}

fn read_value(resource: &Resource, fact: &mut Fact) {
    let quantity = resource.value_quantity.as_deref();
    fact.value = quantity.and_then(|quantity| quantity.value).or(resource.value_integer).map(|number| number.0);
    if let Some(quantity) = quantity.filter(|_| fact.value.is_some()) {
        (fact.unit, fact.comparator) = (unit(quantity), quantity.comparator.clone());
    }
    fact.text = value_text(resource);
}

fn value_text(resource: &Resource) -> Option<String> {
    let pair = |span: &Span, between: &str| {
        Some(format!("{}{between}{}", amount(span.low.as_ref()?)?, amount(span.high.as_ref()?)?))
    };
    let one_sided = |span: &Span| {
        let at_least = span.low.as_ref().and_then(amount).map(|low| format!("at least {low}"));
        at_least.or_else(|| Some(format!("up to {}", amount(span.high.as_ref()?)?)))
    };
    (resource.value_text.as_ref().map(|text| text.trim().to_owned()))
        .or_else(|| {
            resource.value_codeable_concept.label().filter(|_| !resource.value_codeable_concept.is_null_flavour())
        })
        .or_else(|| resource.value_range.as_ref().and_then(|range| pair(range, " to ").or_else(|| one_sided(range))))
        .or_else(|| pair(resource.value_ratio.as_ref()?, ":"))
        .or_else(|| resource.value_period.as_ref()?.start.clone())
        .filter(|text| !text.is_empty())
}

/// UCUM where we know the spelling, and otherwise as recorded.
fn unit(quantity: &Quantity) -> Option<String> {
    let is_ucum = quantity.system.as_ref().is_none_or(|system| system.contains("unitsofmeasure"));
    let spellings = [quantity.code.as_deref().filter(|_| is_ucum), quantity.unit.as_deref()];
    let mut spellings = spellings.into_iter().flatten().filter(|spelling| !spelling.trim().is_empty());
    spellings.clone().find_map(|spelling| TERMS.ucum(spelling)).or_else(|| spellings.next()).map(str::to_owned)
}

/// Exactly as recorded: a dose is never rounded.
pub fn amount(quantity: &Quantity) -> Option<String> {
    let unit = quantity.unit.clone().or_else(|| unit(quantity)).unwrap_or_default();
    let comparator = quantity.comparator.as_deref().unwrap_or_default();
    Some(format!("{comparator}{} {}", quantity.value?.0, TERMS.show_unit(&unit)).trim_end().to_owned())
}

/// The normal range, in the unit of the value. Several unlabelled ranges cannot be told apart, so none is chosen.
fn range(resource: &Resource, fact: &Fact, test: Option<Concept>) -> Option<Box<Range>> {
    let is_normal = |span: &&Span| span.kind.status().is_none_or(|kind| kind.contains("normal"));
    let spans: Vec<&Span> = resource.reference_range.iter().filter(is_normal).collect();
    let [span] = spans[..] else { return None };
    let limit = |quantity: &Option<Quantity>| {
        let (value, from) = (quantity.as_ref()?.value?.0, unit(quantity.as_ref()?));
        match from.as_ref().zip(fact.unit.as_ref()) {
            Some((from, to)) if from != to => test?.test()?.converted(value, from, to),
            _ => Some(value),
        }
    };
    let range = Range { low: limit(&span.low), high: limit(&span.high), text: span.text.clone() };
    (range != Range::default()).then(|| Box::new(range))
}
