//! Review flags: the rules of `data/review-rules.toml`, run over a chart.

use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::{
    Lens,
    results::{newest, resembling},
};
use crate::{
    chart::{
        describe,
        entry::{Entry, EntryKind, Series, Standing},
        shelf::{Section, Shelf},
        terms::{Concept, TERMS},
    },
    domain::{
        fact::{Fact, NoteKind, Status, ToolResult},
        markdown::escape,
        patient::Patient,
        text::{join_list, push_new},
    },
};

static RULES: LazyLock<Rules> = LazyLock::new(|| crate::data_table!("review-rules.toml"));

#[derive(Deserialize)]
struct Rules {
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    title: String,
    reason: String,
    basis: String,
    when: Vec<Term>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Term {
    Medicine { medicine: Vec<String> },
    TwoOf { two_of: String },
    SameIngredient { same_ingredient: bool },
    Allergy { allergy: Vec<String> },
    Condition { condition: Vec<String> },
    Result { result: String, below: Option<f64>, above: Option<f64> },
    Overdue { overdue: String, months: u32 },
    Age { age_from: u32 },
    AllergyMatch { allergy_match: bool },
}

pub fn rule_count() -> usize {
    RULES.rule.len()
}

/// The medicines and classes that some rule weighs against a test.
pub fn medicines_watched_with(test: &str) -> impl Iterator<Item = &'static String> {
    let names_test = move |term: &Term| matches!(term, Term::Result { result, .. } if result == test);
    RULES.rule.iter().filter(move |rule| rule.when.iter().any(names_test)).flat_map(|rule| &rule.when).flat_map(
        |term| match term {
            Term::Medicine { medicine } => medicine.as_slice(),
            _ => &[],
        },
    )
}

pub struct Inputs<'a> {
    pub patient: &'a Patient,
    /// One for each of [`Self::SECTIONS`], where it was available.
    pub shelves: Vec<Option<Arc<Shelf>>>,
    pub lens: &'a Lens,
}

fn ingredients(entry: &Entry) -> impl Iterator<Item = Concept> + '_ {
    entry.concepts.iter().copied().filter(|concept| matches!(concept, Concept::Medicine(_)))
}

fn is_any(entry: &Entry, ids: &[String]) -> bool {
    entry.concepts.iter().any(|concept| ids.iter().any(|id| id == concept.id()))
}

impl Inputs<'_> {
    pub const SECTIONS: [Section; 4] = [Section::Medicines, Section::Conditions, Section::Allergies, Section::Results];

    fn shelf(&self, section: Section) -> Option<&Shelf> {
        self.shelves.get(Self::SECTIONS.iter().position(|known| *known == section)?)?.as_deref()
    }

    fn current(&self, section: Section) -> impl Iterator<Item = &Entry> + Clone {
        self.shelf(section).into_iter().flat_map(Shelf::current)
    }

    /// Each with what it is to. Some are kept on the problem list.
    fn allergies(&self) -> impl Iterator<Item = (&Entry, &[Concept])> {
        let listed = self.current(Section::Allergies).map(|entry| (entry, entry.concepts.as_slice()));
        listed.chain(self.current(Section::Conditions).filter_map(|entry| match &entry.kind {
            EntryKind::AllergyTo(allergens) => Some((entry, allergens.as_slice())),
            _ => None,
        }))
    }

    /// Names any newer result that may be this test under a code that we do not know.
    fn note_resembling(&self, id: &str, latest: &[&Entry], unchecked: &mut Vec<String>) {
        let others =
            self.shelf(Section::Results).zip(Series::known(id)).map(|(shelf, series)| resembling(shelf, &series));
        for other in others
            .into_iter()
            .flatten()
            .filter(|other| latest.iter().all(|known| other.fact.millis() > known.fact.millis()))
        {
            push_new(unchecked, format!("{} (under a code that the rules do not know)", escape(&other.fact.label)));
        }
    }

    fn latest(&self, id: &str, unchecked: &mut Vec<String>) -> Option<Vec<&Entry>> {
        let latest = newest(self.shelf(Section::Results)?, &Series::known(id)?);
        self.note_resembling(id, &latest, unchecked);
        Some(latest)
    }

    /// The entries that make a term hold, or none if it does not. `so_far` are those of the rule's earlier terms.
    fn evidence<'a>(&'a self, term: &Term, so_far: &[&Entry], unchecked: &mut Vec<String>) -> Option<Vec<&'a Entry>> {
        let some = |entries: Vec<&'a Entry>| Some(entries).filter(|entries| !entries.is_empty());
        let medicines = self.current(Section::Medicines);
        match term {
            Term::Medicine { medicine } => {
                some(medicines.filter(|entry| is_any(entry, medicine)).collect()).filter(|found| {
                    // One order cannot stand for two of a rule's medicines.
                    so_far.len() != 1 || found.iter().any(|entry| !std::ptr::eq(*entry, so_far[0]))
                })
            }
            Term::TwoOf { two_of } => {
                let in_class =
                    |ingredient: &Concept| ingredient.with_broader().iter().any(|class| class.id() == two_of);
                let found: Vec<&Entry> =
                    medicines.filter(|entry| ingredients(entry).any(|one| in_class(&one))).collect();
                let mut distinct = Vec::new();
                found
                    .iter()
                    .flat_map(|entry| ingredients(entry))
                    .filter(in_class)
                    .for_each(|one| push_new(&mut distinct, one));
                (distinct.len() > 1 && found.len() > 1).then_some(found)
            }
            Term::SameIngredient { same_ingredient } => {
                // An order and the patient's report of taking it are one medicine.
                let is_twin = |a: &Entry, b: &Entry| {
                    !std::ptr::eq(a, b)
                        && a.fact.resource_type() == b.fact.resource_type()
                        && ingredients(a).any(|one| b.concepts.contains(&one))
                };
                some(
                    medicines
                        .clone()
                        .filter(|entry| *same_ingredient && medicines.clone().any(|other| is_twin(entry, other)))
                        .collect(),
                )
            }
            Term::Allergy { allergy } => {
                let is_named = |allergen: &Concept| allergy.iter().any(|id| id == allergen.id());
                some(
                    self.allergies()
                        .filter(|(_, allergens)| allergens.iter().any(is_named))
                        .map(|(entry, _)| entry)
                        .collect(),
                )
            }
            Term::Condition { condition } => {
                some(self.current(Section::Conditions).filter(|entry| is_any(entry, condition)).collect())
            }
            Term::Result { result, below, above } => some(
                self.latest(result, unchecked)?
                    .into_iter()
                    .filter(|entry| crosses(entry, *below, *above, unchecked))
                    .collect(),
            ),
            Term::Overdue { overdue, months } => self.latest(overdue, unchecked).filter(|latest| {
                let is_recent = |entry: &&Entry| {
                    entry.fact.date.as_ref().is_some_and(|date| !date.is_older_than(*months, self.lens.today))
                };
                // In a partial list, a missing result proves nothing.
                let is_whole = self.shelf(Section::Results).is_some_and(|shelf| shelf.shortfalls.is_empty());
                is_whole && !self.patient.deceased && !latest.iter().any(is_recent)
            }),
            Term::Age { age_from } => (self.patient.age(self.lens.today)? >= *age_from).then(Vec::new),
            Term::AllergyMatch { allergy_match } => {
                let counts = |concept: &&Concept| {
                    if let Concept::Class(row) = concept { TERMS.classes[*row].allergy_group } else { true }
                };
                let mut found = Vec::new();
                for (allergy, allergens) in self.allergies().filter(|_| *allergy_match) {
                    let matching = medicines
                        .clone()
                        .filter(|entry| allergens.iter().filter(counts).any(|one| entry.concepts.contains(one)));
                    found.extend(matching.flat_map(|medicine| [medicine, allergy]));
                }
                some(found)
            }
        }
    }

    fn flag(&self, rule: &Rule, unchecked: &mut Vec<String>) -> Option<Fact> {
        let mut entries = Vec::new();
        for term in &rule.when {
            entries.extend(self.evidence(term, &entries, unchecked)?);
        }
        let mut evidence = Vec::new();
        entries.into_iter().for_each(|entry| push_new(&mut evidence, self.lens.fact(entry)));
        Some(Fact {
            label: rule.title.clone(),
            text: Some(rule.reason.clone()),
            status: "for review".into(),
            details: vec![format!("Basis: {}", rule.basis)],
            source: evidence
                .first()
                .map_or_else(|| format!("Patient/{}", self.patient.fhir_id), |fact: &Fact| fact.source.clone()),
            evidence,
            ..Fact::default()
        })
    }
}

fn crosses(entry: &Entry, below: Option<f64>, above: Option<f64>, unchecked: &mut Vec<String>) -> bool {
    let test = entry.concepts.first().and_then(|test| test.test());
    let comparable = test.is_some_and(|test| {
        entry.fact.unit == test.unit
            || entry.fact.unit.as_ref().map_or(test.convert.is_empty(), |unit| test.near_units.contains(unit))
    });
    let Some(value) = entry.fact.value.filter(|_| comparable) else {
        push_new(unchecked, format!("{} (not a number in a unit that the rules use)", escape(&entry.fact.label)));
        return false;
    };
    let sign = entry.fact.comparator.as_deref().unwrap_or_default();
    let is_below =
        below.is_some_and(|limit| !sign.starts_with('>') && (value < limit || sign == "<" && value == limit));
    let is_above =
        above.is_some_and(|limit| !sign.starts_with('<') && (value > limit || sign == ">" && value == limit));
    // "<60" may or may not be under 45.
    let is_open = below.is_some() && sign.starts_with('<') || above.is_some() && sign.starts_with('>');
    if is_open && !is_below && !is_above {
        push_new(unchecked, format!("{} (not an exact number)", escape(&entry.fact.label)));
    }
    is_below || is_above
}

pub fn review(inputs: &Inputs) -> ToolResult {
    let mut unchecked = Vec::new();
    let mut result = ToolResult::of(RULES.rule.iter().filter_map(|rule| inputs.flag(rule, &mut unchecked)).collect());
    let unknown = inputs.current(Section::Medicines).filter(|entry| ingredients(entry).next().is_none());
    unchecked.extend(unknown.map(|entry| format!("{} (not in the medicine table)", escape(&entry.fact.label))));
    let unsure = inputs
        .shelf(Section::Medicines)
        .into_iter()
        .flat_map(Shelf::not_past)
        .filter(|entry| entry.standing == Standing::Uncertain);
    unchecked.extend(
        unsure.map(|entry| format!("{} ({})", escape(&entry.fact.label), escape(&describe::status(&entry.fact)))),
    );
    let unknown = inputs
        .current(Section::Allergies)
        .filter(|entry| entry.concepts.is_empty() && entry.kind != EntryKind::NotAboutMedicines);
    unchecked.extend(
        unknown.map(|entry| format!("the allergy to {} (not in the medicine table)", escape(&entry.fact.label))),
    );
    for (section, shelf) in Inputs::SECTIONS.iter().zip(&inputs.shelves) {
        if shelf.as_ref().is_none_or(|shelf| !shelf.shortfalls.is_empty()) {
            unchecked.push(format!("{} (unavailable or incomplete)", section.noun()));
            result.status = if result.facts.is_empty() { Status::Unavailable } else { Status::Found };
        }
    }
    result.note(
        NoteKind::Info,
        match result.facts.len() {
            0 => format!("None of these {} checks fired. That does not mean that the chart is safe.", rule_count()),
            fired => format!("{fired} of {} checks fired.", rule_count()),
        },
    );
    if !unchecked.is_empty() {
        result.note(NoteKind::NotChecked, format!("Could not be checked: {}.", join_list(&unchecked)));
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chart::terms::Family;

    #[test]
    fn every_rule_names_things_that_exist_and_gives_no_advice() {
        assert!(rule_count() >= 25);
        for rule in &RULES.rule {
            assert!(
                !crate::regex!(r"(?i)\b(should|must) (be )?(stop|reduc|increas|hold|start)").is_match(&rule.reason),
                "{}",
                rule.title
            );
            for term in &rule.when {
                let (family, ids) = match term {
                    Term::Medicine { medicine: ids } | Term::Allergy { allergy: ids } => {
                        (Family::Medicines, ids.as_slice())
                    }
                    Term::TwoOf { two_of } => (Family::Medicines, std::slice::from_ref(two_of)),
                    Term::Condition { condition } => (Family::Conditions, condition.as_slice()),
                    Term::Result { result: id, .. } | Term::Overdue { overdue: id, .. } => {
                        (Family::Tests, std::slice::from_ref(id))
                    }
                    Term::Age { .. } | Term::AllergyMatch { .. } | Term::SameIngredient { .. } => continue,
                };
                ids.iter().for_each(|id| assert!(TERMS.by_id(family, id).is_some(), "{}: {id}", rule.title));
            }
        }
    }
}
