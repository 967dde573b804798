//! The rows of each table. Each file's own header describes its columns.

use std::collections::HashMap;

use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Tests {
    pub test: Vec<Test>,
    pub panel: Vec<Panel>,
}

#[derive(Deserialize)]
pub(super) struct Synonyms {
    pub groups: Vec<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Classes {
    pub class: Vec<Class>,
}

#[derive(Deserialize)]
pub(super) struct Conditions {
    pub condition: Vec<Condition>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Test {
    pub id: String,
    pub label: String,
    pub loinc: Vec<String>,
    pub names: Vec<String>,
    pub unit: Option<String>,
    pub si_unit: Option<String>,
    #[serde(default)]
    pub convert: HashMap<String, (f64, f64)>,
    #[serde(default)]
    pub parts: Vec<String>,
    #[serde(default)]
    pub related: Vec<String>,
    #[serde(default)]
    pub near_units: Vec<String>,
    pub higher_is_worse: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Panel {
    pub id: String,
    pub label: String,
    pub names: Vec<String>,
    pub tests: Vec<String>,
}

#[derive(Deserialize)]
pub struct Medicine {
    pub ingredient: String,
    names: String,
    classes: String,
    pub rxnorm: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    pub id: String,
    pub label: String,
    pub names: Vec<String>,
    #[serde(default)]
    pub allergy_group: bool,
    #[serde(default)]
    pub asked_as: Vec<String>,
    #[serde(default)]
    pub allergy_codes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub id: String,
    pub label: String,
    pub names: Vec<String>,
    pub broader: Option<String>,
    #[serde(default)]
    pub snomed: Vec<String>,
    #[serde(default)]
    pub icd10: Vec<String>,
    pub specialist: String,
    pub explanation: String,
    pub questions: Vec<String>,
    #[serde(default)]
    pub tests: Vec<String>,
    #[serde(default)]
    pub classes: Vec<String>,
}

/// A procedure or a vaccine.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub id: String,
    pub label: String,
    pub names: Vec<String>,
    #[serde(default)]
    pub cvx: Vec<String>,
    #[serde(default)]
    pub broader: Vec<String>,
}

fn list(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(';').map(str::trim).filter(|item| !item.is_empty())
}

impl Medicine {
    pub fn names(&self) -> Vec<String> {
        list(&self.names).map(str::to_owned).collect()
    }

    pub fn classes(&self) -> impl Iterator<Item = &str> {
        list(&self.classes)
    }
}

pub(super) fn medicines() -> csv::Result<Vec<Medicine>> {
    let file = include_bytes!("../../../data/terminology/medicines.tsv");
    csv::ReaderBuilder::new().delimiter(b'\t').comment(Some(b'#')).from_reader(&file[..]).deserialize().collect()
}
