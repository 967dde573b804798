//! Reading a Patient resource.

use serde::Deserialize;
use serde_json::Value;

use super::{Identifier, Many, Meta};
use crate::domain::{
    date::ClinicalDate,
    patient::{self, Patient},
};

/// Names, addresses and contacts come in so many shapes that they are read as plain JSON.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    meta: Meta,
    name: Many<Value>,
    identifier: Many<Identifier>,
    gender: Value,
    birth_date: Value,
    deceased_boolean: Value,
    deceased_date_time: Option<String>,
    address: Many<Value>,
    telecom: Many<Value>,
    contact: Many<Value>,
    link: Many<Value>,
}

/// A string, or the strings of a list.
fn strings(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

fn fields<'a>(objects: impl IntoIterator<Item = &'a Value>, names: &[&str]) -> Vec<String> {
    objects.into_iter().flat_map(|object| names.iter().flat_map(|name| strings(&object[name]))).collect()
}

pub fn identifier(identifier: Identifier) -> Option<patient::Identifier> {
    Some(patient::Identifier { system: identifier.system.unwrap_or_default(), value: identifier.value?.0 })
}

pub fn parse(json: &str, source: &str, fhir_id: &str) -> Result<Patient, &'static str> {
    let resource: Resource = serde_json::from_str(json).map_err(|_| "a field has the wrong type")?;
    let rank = |name: &&Value| match name["use"].as_str() {
        Some("official") => 0,
        Some("usual") | None => 1,
        _ => 2,
    };
    let name = resource.name.iter().min_by_key(rank).unwrap_or(&Value::Null);
    let (family, mut given) = (strings(&name["family"]).join(" "), strings(&name["given"]).join(" "));
    if family.is_empty() && given.is_empty() {
        given = strings(&name["text"]).join(" ");
    }

    let mut identifiers = resource.identifier.0;
    identifiers.sort_by_key(|identifier| {
        let system = identifier.system.as_deref().unwrap_or_default();
        (!identifier.kind.codes().any(|code| code == "MR"), system.contains("ssn"))
    });

    let places = ["text", "line", "city", "district", "postalCode"];
    let mut contacts = [fields(resource.address.iter(), &places), fields(resource.telecom.iter(), &["value"])].concat();
    for contact in resource.contact.iter() {
        contacts.extend(fields([&contact["name"]], &["text", "family", "given"]));
        contacts.extend(fields([&contact["address"]], &places));
        contacts.extend(fields(contact["telecom"].as_array().into_iter().flatten(), &["value"]));
    }
    Ok(Patient {
        source: source.to_owned(),
        fhir_id: fhir_id.to_owned(),
        other_names: fields(resource.name.iter().filter(|other| *other != name), &["text", "family", "given"]),
        family,
        given,
        birth_date: resource.birth_date.as_str().and_then(ClinicalDate::parse),
        gender: strings(&resource.gender).pop(),
        identifiers: identifiers.into_iter().filter_map(identifier).collect(),
        contacts,
        deceased: resource.deceased_boolean == true
            || resource.deceased_boolean == "true"
            || resource.deceased_date_time.is_some(),
        death_date: resource.deceased_date_time.as_deref().and_then(ClinicalDate::parse),
        is_merged: resource.link.iter().any(|link| link["type"] == "replaces" || link["type"] == "replaced-by"),
        restricted: resource.meta.security.iter().any(|label| matches!(label.code.as_deref(), Some("R" | "V"))),
    })
}
