//! Data of any size, grown from the fixtures.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The diabetes fixture under another id, its history repeated further and further back until it has `size` resources.
pub fn chart(id: &str, size: usize) -> Vec<Value> {
    let text = std::fs::read_to_string(repository("fixtures/diabetes.json"))
        .unwrap()
        .replace("Patient/diabetes", &format!("Patient/{id}"));
    let resources: Vec<Value> = serde_json::from_str::<Value>(&text).unwrap()["entry"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["resource"].clone())
        .collect();
    let events: Vec<&Value> = resources
        .iter()
        .filter(|resource| {
            ["Observation", "Encounter", "Procedure"].iter().any(|kind| resource["resourceType"] == *kind)
                || resource["status"] == "stopped"
        })
        .collect();
    let older = events.iter().cycle().enumerate().map(|(index, event)| {
        let mut event = (*event).clone();
        event["id"] = json!(format!("older-{index}"));
        let day = chrono::NaiveDate::from_ymd_opt(2022, 1, 1).unwrap() - chrono::Days::new(index as u64 / 4);
        for field in ["/effectiveDateTime", "/performedDateTime", "/authoredOn", "/period/start", "/period/end"] {
            event.pointer_mut(field).into_iter().for_each(|date| *date = json!(day));
        }
        event
    });
    let mut chart: Vec<Value> = resources.iter().cloned().chain(older).take(size).collect();
    chart[0]["id"] = json!(id);
    chart
}

pub fn patients(count: usize) -> Vec<Value> {
    let name = |seed: usize| {
        (0..3)
            .map(|place| {
                ["ka", "lo", "mi", "ra", "ten", "so", "vu", "ber", "an", "del", "chi", "nor"]
                    [seed / 12_usize.pow(place) % 12]
            })
            .collect::<String>()
    };
    let patient = |index: usize| {
        let born =
            chrono::NaiveDate::from_ymd_opt(1930, 1, 1).unwrap() + chrono::Days::new((index * 7919 % 32_000) as u64);
        json!({"resourceType": "Patient", "id": format!("p{index}"), "birthDate": born, "name": [{"family": name(index), "given": [name(index * 31 / 7)]}], "identifier": [{"value": format!("MRN{index}")}]})
    };
    (0..count).map(patient).collect()
}

/// A patient with all else that the diabetes fixture's has, such as an address.
pub fn in_full(patient: Value) -> Value {
    static FULL: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| chart("p", 1).remove(0));
    let mut full = FULL.clone();
    full.as_object_mut().unwrap().extend(patient.as_object().unwrap().clone());
    full
}

pub fn write_lines(path: PathBuf, resources: &[Value]) -> PathBuf {
    std::fs::write(&path, resources.iter().map(|resource| format!("{resource}\n")).collect::<String>()).unwrap();
    path
}

pub fn training_prompts() -> Vec<String> {
    let examples = chartwarden::encoder::examples::read_folder(&repository("data/examples/routing")).unwrap();
    examples.into_iter().map(|example| example.text).collect()
}

/// Prompts that nothing was trained on.
pub fn prompts() -> Vec<String> {
    let read = |name: &str| chartwarden::encoder::examples::parse(&std::fs::read_to_string(repository(name)).unwrap());
    let all = [read("tests/data/routing-held-out.txt"), read("tests/data/screen-held-out.txt")].concat();
    (0..all.len()).map(|index| all[index * 379 % all.len()].text.clone()).collect()
}
