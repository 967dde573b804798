//! Results and vital signs.

use super::{Entry, EntryKind, Series, Standing};
use crate::{
    chart::{
        fhir::{LOINC, Quantity, Resource, Span},
        terms::{Concept, Family, TERMS},
    },
    domain::{
        fact::{Component, Fact, Range},
        text::{push_new, words},
    },
    regex,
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
        whole.kind = EntryKind::Plain;
        (whole.series, whole.concepts) = (Some(Series::Label(words(&whole.fact.label).join(" "))), Vec::new());
        whole.fact.test = None;
        parts.clear();
    }
    parts.retain(|part| part.series != whole.series);
    if let Some(Series::Known(first)) = whole.series {
        let others = coded_tests(resource).into_iter().filter(|test| *test != first && resource.component.is_empty());
        let entry = |test| Entry {
            kind: EntryKind::Component,
            ..result_as(Series::Known(test), resource, value_of(resource, base.clone()))
        };
        parts.extend(others.map(entry));
    }
    std::iter::once(whole).chain(parts).collect()
}

/// A panel that only groups other results, and so has no value to miss.
pub fn only_groups(resource: &Resource) -> bool {
    !resource.has_member.is_empty()
        && !std::iter::once(resource)
            .chain(resource.component.iter())
            .any(|part| value_of(part, Fact::default()).has_value())
}

/// What, beside its code, wording and unit, tells which test a result with no LOINC code is.
#[derive(Default)]
pub struct Signs {
    /// Its value is text with no number in it, such as "trace".
    pub is_only_words: bool,
    pub is_not_blood: bool,
}

impl Signs {
    pub fn of(resource: &Resource) -> Self {
        let specimens = resource.specimen.iter().filter_map(|specimen| specimen.display.as_deref());
        let mut wordings = specimens.chain(resource.category.wordings()).chain(resource.code.wordings());
        Self {
            is_only_words: value_text(resource).is_some_and(|text| !text.contains(char::is_numeric)),
            is_not_blood: wordings.any(names_other_fluid),
        }
    }

    /// Where a LOINC code settles which test it is, none are needed.
    pub fn unless_coded(resource: &Resource) -> Self {
        if resource.code.codes_in(LOINC).next().is_some() { Self::default() } else { Self::of(resource) }
    }

    /// A name alone is weak: "Glucose" may be a urine dipstick. The unit and the specimen must fit too.
    fn allow(&self, concept: Concept, unit: Option<&str>) -> bool {
        let Some(test) = concept.test() else { return false };
        let is_in_its_unit = match (&test.unit, unit) {
            (Some(own), Some(unit)) => {
                test.converted(0.0, unit, own).is_some() || test.near_units.iter().any(|near| near == unit)
            }
            (Some(_), None) => !self.is_only_words,
            (None, _) => true,
        };
        is_in_its_unit && (!self.is_not_blood || names_other_fluid(&test.label))
    }
}

fn names_other_fluid(text: &str) -> bool {
    regex!(r"(?i)urin|\bu[ar]\b|csf|fluid|stool").is_match(text)
}

fn value_of(resource: &Resource, mut fact: Fact) -> Fact {
    read_value(resource, &mut fact);
    fact
}

fn result(resource: &Resource, base: Fact) -> Entry {
    let fact = value_of(resource, base);
    let series = series(resource, &fact);
    let resembled = (!matches!(series, Series::Known(_))).then(|| resembled(resource, &fact)).flatten();
    Entry { kind: resembled.map_or(EntryKind::Plain, EntryKind::Resembles), ..result_as(series, resource, fact) }
}

fn result_as(series: Series, resource: &Resource, mut fact: Fact) -> Entry {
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

/// The tests of our tables that its codes name.
fn coded_tests(resource: &Resource) -> Vec<Concept> {
    let mut tests = Vec::new();
    resource
        .code
        .codes_in(LOINC)
        .flat_map(|code| TERMS.by_code(Family::Tests, code))
        .for_each(|test| push_new(&mut tests, *test));
    tests
}

fn series(resource: &Resource, fact: &Fact) -> Series {
    if let Some(code) = resource.code.codes_in(LOINC).next() {
        return coded_tests(resource)
            .first()
            .map_or_else(|| Series::Code(code.to_owned()), |test| Series::Known(*test));
    }
    let (signs, label) = (Signs::of(resource), resource.code.label().unwrap_or_default());
    // Laboratories add words that do not change the test.
    let bare = regex!(r"(?i)\b(level|lvl|serum|plasma|ser/plas|whole blood|blood|bld|venous|poct?|result)\b")
        .replace_all(&label, "");
    let mut named = [&label, &*bare].into_iter().flat_map(|name| TERMS.by_name(Family::Tests, name));
    named
        .find(|test| signs.allow(**test, fact.unit.as_deref()))
        .map_or_else(|| Series::Label(words(&label).join(" ")), |test| Series::Known(*test))
}

fn resembled(resource: &Resource, fact: &Fact) -> Option<Concept> {
    let named = TERMS.named_in(Family::Tests, &words(resource.code.wordings().next()?));
    named.first().copied().filter(|test| Signs::of(resource).allow(*test, fact.unit.as_deref()))
}

fn read_value(resource: &Resource, fact: &mut Fact) {
    let quantity = resource.value_quantity.as_deref();
    fact.value = quantity.and_then(|quantity| quantity.value).or(resource.value_integer).map(|number| number.0);
    if let Some(quantity) = quantity.filter(|_| fact.value.is_some()) {
        (fact.unit, fact.comparator) = (unit(quantity), quantity.comparator.clone());
    }
    fact.text = value_text(resource);
    let stands_in = regex!(
        r"(?i)^(tnp|qns|cancell?ed|pending|(test )?not (done|performed)|quantity not sufficient|see (below|comments?|notes?|report))\.?$"
    );
    if let Some(words) = fact.text.take_if(|text| stands_in.is_match(text)) {
        fact.details.push(format!("no value: {words}"));
    }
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
