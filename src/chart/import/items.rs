//! Taking a JSON document apart into its resources.

use std::borrow::Cow;

use serde_json::{Value, json, value::RawValue};

use super::place::Place;
use crate::{
    chart::fhir::{Bundle, Head, reference::id_of},
    domain::date::ClinicalDate,
    regex,
};

const DEEPEST_BUNDLE: usize = 4;
const ALLERGIES_SECTION: &str = "48765-2";

/// One resource of a document.
pub struct Item<'a> {
    pub json: Cow<'a, str>,
    pub full_url: Option<String>,
    pub head: Head,
    pub id: String,
}

impl Item<'_> {
    pub fn is(&self, resource_type: &str) -> bool {
        self.head.resource_type == resource_type
    }

    pub fn updated(&self) -> i64 {
        self.head.meta.last_updated.as_deref().and_then(ClinicalDate::parse).map_or(0, |time| time.millis().max(1))
    }

    pub fn source(&self) -> String {
        [&self.head.resource_type, "/", &self.id].concat()
    }

    /// Types that R4 renamed, and DSTU2's list of family names.
    pub fn is_older_fhir(&self) -> bool {
        match self.head.resource_type.as_str() {
            "MedicationOrder" | "DiagnosticOrder" | "ProcedureRequest" | "ReferralRequest" | "Conformance" => true,
            "Patient" => regex!(r#""family"\s*:\s*\["#).is_match(&self.json),
            "Condition" => regex!(r#""(dateRecorded|assertedDate)"\s*:"#).is_match(&self.json),
            _ => false,
        }
    }
}

pub enum Fault<'a> {
    /// Nothing of a chart is lost with it.
    NotFhir(&'static str),
    Xml,
    /// The text, and what is wrong with it.
    Unreadable(&'a str, String),
    /// A line that stops in the middle.
    Unfinished(&'a str),
}

#[derive(Default)]
pub struct Contents<'a> {
    pub items: Vec<Item<'a>>,
    pub faults: Vec<Fault<'a>>,
    pub has_empty_bundle: bool,
    /// For a page of search results, whether it links to a further one.
    pub has_next_page: Option<bool>,
}

impl<'a> Contents<'a> {
    pub fn of(json: &'a str, place: &Place) -> Self {
        let mut contents = Self::default();
        // A line is nearly always one resource and a file nearly always a Bundle, so each is tried as that first.
        match place.line {
            Some(_) => contents.add(json, None, place, 0),
            None if json.starts_with('[') => match serde_json::from_str::<Vec<&RawValue>>(json) {
                Ok(list) => list.iter().for_each(|raw| contents.add(raw.get(), None, place, 1)),
                Err(_) => contents.faults.push(Fault::Unreadable(json, "not valid JSON".into())),
            },
            None => match serde_json::from_str::<Bundle>(json) {
                Ok(bundle) if bundle.resource_type == "Bundle" => contents.add_entries(bundle, place, 0),
                _ => contents.add(json, None, place, 0),
            },
        }
        contents
    }

    fn add(&mut self, json: &'a str, full_url: Option<String>, place: &Place, depth: usize) {
        let unreadable = |cause: &str| Fault::Unreadable(json, cause.to_owned());
        let fault = match serde_json::from_str::<Head>(json) {
            Ok(head) if head.resource_type == "Bundle" => match serde_json::from_str(json) {
                Ok(bundle) if depth < DEEPEST_BUNDLE => return self.add_entries(bundle, place, depth + 1),
                _ => unreadable("a Bundle that is malformed or nested over 4 deep"),
            },
            Ok(head) if regex!("^[A-Z][A-Za-z]{2,40}$").is_match(&head.resource_type) => {
                let id = id_of(head.id.as_deref(), full_url.as_deref(), json);
                let item = Item { id, json: json.into(), full_url, head };
                self.items.extend(embedded(&item).into_iter().flatten());
                return self.items.push(item);
            }
            Ok(_) => Fault::NotFhir("JSON that is not FHIR"),
            Err(_) if json.starts_with('<') => Fault::Xml,
            Err(error) if error.is_eof() && place.line.is_some() => Fault::Unfinished(json),
            Err(_) if !json.contains("resourceType") => Fault::NotFhir("not FHIR JSON"),
            Err(error) if error.is_data() => unreadable("its id, meta or subject has the wrong type"),
            Err(error) if place.line.is_none() => unreadable(&format!("not valid JSON at line {}", error.line())),
            Err(_) => unreadable("not valid JSON"),
        };
        self.faults.push(fault);
    }

    fn add_entries(&mut self, bundle: Bundle<'a>, place: &Place, depth: usize) {
        let entries = bundle.entry.unwrap_or_default();
        self.has_empty_bundle |= entries.iter().all(|entry| entry.resource.is_none());
        if !bundle.link.is_empty() {
            self.has_next_page = Some(bundle.link.iter().any(|link| link.relation == "next"));
        }
        for entry in entries {
            entry.resource.into_iter().for_each(|json| self.add(json.get(), entry.full_url.clone(), place, depth));
        }
    }
}

/// What a resource holds that belongs in another part of the chart, as resources with ids made from its own.
fn embedded(outer: &Item) -> Option<Vec<Item<'static>>> {
    let lift: fn(&Value) -> Vec<Value> = match outer.head.resource_type.as_str() {
        "DiagnosticReport" if outer.head.contained.is_some() => contained_results,
        "Composition" => no_known_allergies,
        _ => return None,
    };
    let whole: Value = serde_json::from_str(&outer.json).ok()?;
    let item = |mut inner: Value| {
        let id = id_of(Some(&format!("{}.{}", outer.id, inner["id"].as_str()?)), None, "");
        (inner["id"], inner["meta"]) = (json!(id), json!({"lastUpdated": outer.head.meta.last_updated}));
        let json = inner.to_string();
        Some(Item { id, head: serde_json::from_str(&json).ok()?, json: json.into(), full_url: None })
    };
    Some(lift(&whole).into_iter().filter_map(item).collect())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A contained result has its report's patient and date unless it has its own, and is void if the report is.
fn contained_results(report: &Value) -> Vec<Value> {
    let results = list(&report["contained"]).filter(|inner| inner["resourceType"] == "Observation");
    let completed = |result: &Value| {
        let mut fields = result.as_object()?.clone();
        let is_dated = fields.keys().any(|name| name.starts_with("effective"));
        for (name, value) in report.as_object()? {
            let is_void = name == "status" && (value == "entered-in-error" || value == "cancelled");
            if is_void || name == "subject" && !fields.contains_key(name) || name.starts_with("effective") && !is_dated
            {
                fields.insert(name.clone(), value.clone());
            }
        }
        Some(Value::Object(fields))
    };
    results.filter_map(completed).collect()
}

/// A patient summary may say so by the reason that its section is empty.
fn no_known_allergies(summary: &Value) -> Vec<Value> {
    let has_code = |concept: &Value, code: &str| list(&concept["coding"]).any(|coding| coding["code"] == code);
    let says_none = |section: &&Value| {
        has_code(&section["code"], ALLERGIES_SECTION) && has_code(&section["emptyReason"], "nilknown")
    };
    let statement = |section: &Value| {
        json!({
            "resourceType": "AllergyIntolerance", "id": "none-known", "patient": summary["subject"],
            "clinicalStatus": if summary["status"] == "entered-in-error" { "entered-in-error" } else { "active" },
            "code": {"text": "No known allergies"}, "recordedDate": summary["date"],
            "note": [{"text": "read from the allergies section of a patient summary"}], "section": section,
        })
    };
    list(&summary["section"]).filter(says_none).take(1).map(statement).collect()
}
