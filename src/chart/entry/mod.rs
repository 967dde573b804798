//! Turning a resource into entries: a fact, with what the tools need in order to choose it.

mod document;
mod dosage;
mod medication;
mod name;
mod observation;
mod others;
pub mod strand;

pub use name::{Name, Part};
use serde::{Deserialize, Serialize};

use super::{
    fhir::{Concepts, Resource},
    terms::{Concept, Family, TERMS},
};
use crate::domain::{
    date::ClinicalDate,
    fact::Fact,
    text::{push_new, shortened, words},
};
use crate::regex;

const LONGEST_COMMENT: usize = 160;

/// A resource as a source hands it over, with its references resolved.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// `Type/id`.
    pub source: String,
    /// The FHIR id of the patient that it is about.
    pub subject: String,
    /// The Medication or Binary that it refers to, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linked: Option<String>,
    /// Where that was not at hand on import: its reference, and the folder that this record came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wanted: Option<(String, i64)>,
    #[serde(skip)]
    pub strand: i64,
    #[serde(skip)]
    pub json: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Current,
    /// On hold, or of unknown status.
    Uncertain,
    Past,
    /// Refuted, proposed, planned or not done: on record, but it never applied.
    Negated,
    /// A statement that there is none, such as "no known allergies".
    NoneKnown,
}

/// What results are grouped by.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Series {
    Known(Concept),
    /// A LOINC code outside our tables.
    Code(String),
    Label(String),
}

impl Series {
    /// The two halves of a blood pressure, in the order that they are said.
    pub const PRESSURES: [&str; 2] = ["systolic", "diastolic"];

    pub fn known(id: &str) -> Option<Self> {
        TERMS.by_id(Family::Tests, id).map(Self::Known)
    }
}

pub struct Entry {
    pub fact: Fact,
    pub standing: Standing,
    /// What it is, and everything broader.
    pub concepts: Vec<Concept>,
    pub series: Option<Series>,
    pub kind: EntryKind,
    pub strand: i64,
}

#[derive(PartialEq)]
pub enum EntryKind {
    Plain,
    /// A component of an Observation, or the whole under a second code, listed so that it can be asked for so.
    Component,
    /// A result that is not surely this test of our tables, though its wording and unit suggest it.
    Resembles(Concept),
    /// A problem-list entry that states an allergy to these medicines or classes.
    AllergyTo(Vec<Concept>),
    /// An allergy, or a statement of none, that is plainly not about medicines.
    NotAboutMedicines,
    /// A statement of no known allergies to medicines alone.
    OnlyAboutMedicines,
    /// A document's text, or none if it could not be read.
    Document(Option<Box<str>>),
}

impl Entry {
    fn new(fact: Fact, standing: Standing, concepts: Vec<Concept>) -> Self {
        Self { fact, standing, concepts, series: None, kind: EntryKind::Plain, strand: 0 }
    }
}

/// Nothing for a resource that was entered in error.
pub fn read(record: &Record) -> Result<Vec<Entry>, &'static str> {
    let resource = Resource::parse(&record.json)?;
    let statuses = [
        resource.status.as_ref().map(|status| status.trim().to_lowercase()),
        resource.verification_status.status(),
        resource.clinical_status.status(),
        resource.doc_status.clone(),
    ];
    if statuses.iter().flatten().any(|status| status == "entered-in-error") {
        return Ok(Vec::new());
    }
    let [status, ..] = statuses;
    let period = resource.period.as_ref();
    let recorded_date = resource.recorded_date();
    let mut fact = Fact {
        source: record.source.clone(),
        status: status.unwrap_or_else(|| "unknown".into()),
        date: date(recorded_date),
        end: period.and_then(|period| date(period.end.as_ref())).map(Box::new),
        ..Fact::default()
    };
    if let Some(words) = resource.date_in_words.as_ref().or(recorded_date.filter(|_| fact.date.is_none())) {
        fact.details.push(format!("date given as “{words}”"));
    }
    if ["Observation", "AllergyIntolerance"].contains(&resource.resource_type.as_str()) {
        fact.comment = comment(&resource);
    }
    fact.details.extend(resource.body_site.label().map(|site| format!("site: {site}")));
    if !resource.modifier_extension.is_empty() {
        fact.details.push("has a modifier extension that may change its meaning".into());
    }
    let linked = record.linked.as_deref();
    Ok(match resource.resource_type.as_str() {
        "Observation" => observation::read(&resource, fact),
        "MedicationRequest" | "MedicationStatement" => Vec::from_iter(medication::read(&resource, linked, fact)),
        "Condition" => Vec::from_iter(others::condition(&resource, fact)),
        "AllergyIntolerance" => Vec::from_iter(others::allergy(&resource, fact)),
        "Immunization" | "Procedure" => Vec::from_iter(others::done(&resource, fact)),
        "Encounter" => vec![others::encounter(&resource, fact)],
        "Coverage" => vec![others::coverage(&resource, fact)],
        _ => Vec::from_iter(document::read(&resource, linked, fact)),
    })
}

fn comment(resource: &Resource) -> Option<String> {
    let notes = resource.note.iter().filter_map(|note| note.text.as_deref());
    let text = notes.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    (!text.is_empty()).then(|| shortened(&text, LONGEST_COMMENT))
}

fn date(text: Option<&String>) -> Option<ClinicalDate> {
    ClinicalDate::parse(text?)
}

/// Dates a fact by its own date, or failing that by when it was written down, and says which.
fn date_or_written(fact: &mut Fact, resource: &Resource, own: &str, written: &str) {
    let what = if fact.date.is_some() { own } else { written };
    fact.date = fact.date.take().or_else(|| date(resource.written.as_ref()));
    fact.date_of = fact.date.as_ref().map(|_| what.to_owned());
}

/// The concepts that some codes or any wording name, and everything broader.
fn concepts<'a>(
    family: Family,
    codes: impl Iterator<Item = &'a str>,
    wordings: impl Iterator<Item = &'a str>,
) -> Vec<Concept> {
    let coded = codes.flat_map(|code| TERMS.by_code(family, code).to_vec());
    let named = wordings.flat_map(|wording| TERMS.named_in(family, &words(wording)));
    let mut all = Vec::new();
    coded.chain(named).flat_map(Concept::with_broader).for_each(|concept| push_new(&mut all, concept));
    all
}

enum Absence {
    NoneKnown,
    /// "Not asked" or "no information", which says nothing at all.
    NoInformation,
}

/// Recognises the entries that stand for an empty list: IPS codes, SNOMED CT codes and plain text.
fn absence(code: &Concepts) -> Option<Absence> {
    const NO_INFORMATION: &[&str] = &["1631000175102", "787483001", "787482006"];
    let text = code.wordings().next().map(|text| words(&text.replace('.', "")).join(" "));
    let says = |pattern: &regex::Regex| text.as_ref().is_some_and(|text| pattern.is_match(text));
    let is_uninformed =
        |code: &str| NO_INFORMATION.contains(&code) || code.starts_with("no-") && code.ends_with("-info");
    if code.codes().any(is_uninformed)
        || says(regex!(
            "^(no information.*|(allergy )?(not on file|not (assessed|recorded|reviewed))|(patient )?not asked|unable to (assess|obtain).*)$"
        ))
    {
        return Some(Absence::NoInformation);
    }
    // Only whole, closed phrases: "no known allergies but penicillin" is an allergy.
    let none = regex!(concat!(
        "^(nk[dfmel]?a|n[io](l|ne)( known)?|(nk[dfm]?a )?(no|(patient )?(deny|denie))( (known|current|active|history of|drug|medication|medicine|food|latex|or|and|",
        "environmental|insect|venom|allergy|allergen|intolerance|problem|condition|disability|immunization|procedure|any))+)( (situation|finding|nk[dfm]?a))?$"
    ));
    let is_coded = code.codes().any(|code| none_known_label(code).is_some() || code.starts_with("no-known-"));
    let names_something = text.is_some() && !says(regex!("^(no|nk|nil|none|patient)"))
        || says(regex!(r"\b(but|except|other than|apart|beside)\b"));
    (says(none) || is_coded && !names_something).then_some(Absence::NoneKnown)
}

fn none_known_label(code: &str) -> Option<&'static str> {
    Some(match code {
        "716186003" | "160244002" | "no-known-allergies" => "No known allergies",
        "409137002" | "no-known-medication-allergies" => "No known drug allergies",
        "429625007" | "no-known-food-allergies" => "No known food allergies",
        "428607008" | "no-known-environmental-allergies" => "No known environmental allergies",
        "716184000" => "No known latex allergy",
        "428197003" => "No known insect allergy",
        "160245001" | "no-known-problems" => "No known problems",
        "787481004" | "no-known-medications" => "No known medicines",
        _ => return None,
    })
}
