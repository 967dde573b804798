//! Strands: the long runs of like resources that make a chart large, such as every potassium or every finished visit.
//!
//! The store keeps each strand in date order, so a question about the latest need not read the rest. That is sound
//! because resources of one strand always read as the same kinds of entry, under the same names: a strand's name has
//! every field that decides those, as recorded, and nothing from our tables, which may change.

use chrono::NaiveDate;

use super::{
    date,
    observation::{self, Signs},
};
use crate::chart::fhir::{Concepts, Resource};

/// The strand's name and the resource's day. None for a resource that is always read.
pub fn of(resource: &Resource) -> Option<(String, NaiveDate)> {
    let status = resource.status.as_deref().unwrap_or_default();
    let recorded = resource.recorded_date();
    let when = match (resource.resource_type.as_str(), status) {
        ("Observation", _) | ("Encounter", "finished") | ("Procedure", "completed") => recorded,
        ("MedicationRequest" | "MedicationStatement", "stopped" | "completed") => {
            recorded.or(resource.written.as_ref())
        }
        _ => None,
    };
    // A month or a year ties with days that may lie far apart.
    let day = date(when).filter(|date| date.first_day() == date.last_day())?.first_day();
    let is_unusual = !resource.focus.is_empty()
        || resource.medication_reference.is_some()
        || resource.do_not_perform.0
        || resource.doc_status.is_some()
        || !resource.clinical_status.is_empty()
        || !resource.verification_status.is_empty();
    if is_unusual {
        return None;
    }
    let mut name = String::with_capacity(256);
    add(&mut name, [Some(status), resource.intent.as_deref(), observation::only_groups(resource).then_some("group")]);
    if resource.resource_type == "Encounter" {
        add_concepts(&mut name, &resource.reason_code);
    }
    std::iter::once(resource).chain(resource.component.iter()).for_each(|part| add_subject(&mut name, part));
    Some((name, day))
}

fn add_subject(name: &mut String, resource: &Resource) {
    [&resource.code, &resource.kind, &resource.class].into_iter().for_each(|concepts| add_concepts(name, concepts));
    // With no LOINC code, these help to tell which test a result is.
    if let Some(quantity) = resource.value_quantity.as_ref().filter(|quantity| quantity.value.is_some()) {
        add(name, [&quantity.system, &quantity.code, &quantity.unit].map(Option::as_deref));
    }
    let signs = Signs::unless_coded(resource);
    add(name, [signs.is_only_words.then_some("words"), signs.is_not_blood.then_some("not blood")]);
}

fn add_concepts(name: &mut String, concepts: &Concepts) {
    add(name, concepts.iter().map(|concept| concept.text.as_deref()));
    for coding in concepts.codings() {
        add(name, [coding.system.as_deref(), coding.code.as_deref(), coding.display.as_deref()]);
    }
}

fn add<'a>(name: &mut String, fields: impl IntoIterator<Item = Option<&'a str>>) {
    fields.into_iter().for_each(|field| name.extend([field.unwrap_or_default(), "\u{1f}"]));
    name.push('\u{1e}');
}
