//! The tools over records as they really arrive.

use chartwarden::chart::terms::Units;
use serde_json::{Value, json};

use crate::support::{TestApp, each, fhir::*};

/// Whether `actual` has everything in `expected`. Lists match whole, and numbers to three digits.
fn has(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, field)| has(&actual[name], field)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| has(a, b))
        }
        (Value::Number(a), Value::Number(b)) => (a.as_f64().unwrap() / b.as_f64().unwrap() - 1.0).abs() < 0.002,
        _ => actual == expected,
    }
}

/// Each case is a tool, its arguments, a patient's resources and what the result must have.
async fn check(cases: Vec<(&str, Value, Vec<Value>, Value)>) {
    let test = TestApp::start().await;
    for (index, (tool, arguments, resources, expected)) in cases.into_iter().enumerate() {
        let id = format!("p{index}");
        let theirs = resources.iter().map(|resource| {
            serde_json::from_str(&resource.to_string().replace("Patient/p", &format!("Patient/{id}"))).unwrap()
        });
        test.import(&theirs.chain([patient(&id)]).collect::<Vec<_>>()).await;
        let actual = test.first.tool(&id, tool, arguments).await;
        assert!(has(&actual, &expected), "case {index}: expected {expected}, got {actual}");
    }
}

fn only(source: &str) -> Value {
    json!({"status": "found", "facts": [{"source": source}]})
}

#[tokio::test]
async fn the_latest_result_is_the_newest_usable_one() {
    let old = || potassium("old", "2025-02-01", 4.1);
    let new = |changes| with(potassium("new", "2025-09-01", 5.9), changes);
    let case = |resources, expected| ("latest_observation", json!({"name": "K"}), resources, expected);
    let both = json!({"facts": [{}, {}], "notes": [{"kind": "conflict"}]});
    check(vec![
        case(vec![old(), new(json!({"status": "Entered-in-error"}))], only("Observation/old")),
        case(
            vec![old(), new(json!({"status": "corrected"}))],
            json!({"facts": [{"value": 5.9, "status": "corrected"}]}),
        ),
        case(
            vec![old(), new(json!({"valueQuantity": {"unit": "mmol/L"}}))],
            json!({"facts": [{"value": 4.1}], "notes": [{"kind": "newer_without_value"}]}),
        ),
        case(
            vec![old(), new(json!({"effectiveDateTime": null, "issued": "2026-01-01T00:00:00Z"}))],
            only("Observation/old"),
        ),
        case(
            vec![old(), new(json!({"effectiveDateTime": null, "effectiveInstant": "2025-03-01T08:00:00.250+02:00"}))],
            only("Observation/new"),
        ),
        case(vec![old(), new(json!({"code": loinc("6298-4")}))], only("Observation/new")),
        case(vec![old(), new(json!({"code": {"text": "Potassium"}}))], only("Observation/new")),
        case(vec![old(), new(json!({"focus": [{"reference": "RelatedPerson/twin"}]}))], only("Observation/old")),
        case(vec![old(), new(json!({"subject": {"reference": "Device/p"}}))], only("Observation/old")),
        case(vec![old(), new(json!({"effectiveDateTime": "2025-02"}))], both.clone()),
        case(vec![potassium("a", "2025-02-01T10:00:00+01:00", 4.0), potassium("b", "2025-02-01T09:00:00Z", 5.0)], both),
        case(
            vec![new(json!({"valueQuantity": {"value": "9", "comparator": ">=", "unit": "mEq/L"}}))],
            json!({"facts": [{"value": 9, "comparator": ">=", "unit": "mmol/L"}]}),
        ),
        case(
            vec![new(json!({"valueQuantity": null, "valueCodeableConcept": {"text": "Haemolysed"}}))],
            json!({"facts": [{"value": null, "text": "Haemolysed"}]}),
        ),
        case(vec![], json!({"status": "none_recorded", "facts": []})),
    ])
    .await;
}

#[tokio::test]
async fn units_convert_only_where_that_is_safe() {
    let case = |code: &str, value, unit, expected| {
        (
            "latest_observation",
            json!({"code": code}),
            vec![result("r", code, "2025-01-01", value, unit)],
            json!({"facts": [expected]}),
        )
    };
    check(vec![
        case("59261-8", 64.0, "mmol/mol", json!({"value": 8.007, "unit": "%", "original": {"value": 64}})),
        case("2345-7", 10.0, "mmol/l", json!({"value": 180.16, "unit": "mg/dL"})),
        case("8310-5", 100.4, "°F", json!({"value": 38.0, "unit": "Cel"})),
        case("8302-2", 70.0, "[in_i]", json!({"value": 177.8, "unit": "cm"})),
        case("2160-0", 88.4, "µmol/L", json!({"value": 1.0, "unit": "mg/dL"})),
        case("2160-0", 3.0, "furlongs", json!({"value": 3, "unit": "furlongs", "original": null})),
        case("11111-1", 3.0, "mg/L", json!({"value": 3, "unit": "mg/L"})),
    ])
    .await;
}

#[tokio::test]
async fn si_units_give_back_what_was_recorded_in_them() {
    let test = TestApp::with(|config, _| config.units = Units::Si).await;
    test.import(&[
        patient("p"),
        result("a", "2160-0", "2025-01-01", 1.0, "mg/dL"),
        result("b", "2160-0", "2025-02-01", 97.0, "umol/L"),
    ])
    .await;
    let history = test.first.tool("p", "observation_history", json!({"name": "creatinine"})).await;
    assert!(
        has(
            &history["facts"],
            &json!([{"value": 97, "unit": "umol/L", "original": null}, {"value": 88.42, "original": {"unit": "mg/dL"}}])
        ),
        "{history}"
    );
}

#[tokio::test]
async fn blood_pressure_is_found_in_components_or_in_separate_results() {
    let half = |code, value: f64| json!({"code": loinc(code), "valueQuantity": {"value": value, "unit": "mmHg"}});
    let panel = resource(
        "Observation",
        "bp",
        json!({"code": loinc("85354-9"), "effectiveDateTime": "2025-01-01", "component": [half("8462-4", 70.0), half("8480-6", 120.0)]}),
    );
    let apart =
        [result("d", "8462-4", "2025-06-01", 90.0, "mm[Hg]"), result("s", "8480-6", "2025-06-01", 150.0, "mm[Hg]")];
    check(vec![
        (
            "latest_observation",
            json!({"name": "BP"}),
            vec![panel.clone()],
            json!({"facts": [{"components": [{"value": 120}, {"value": 70}]}]}),
        ),
        (
            "latest_observation",
            json!({"code": "8462-4"}),
            vec![panel.clone()],
            json!({"facts": [{"value": 70, "source": "Observation/bp"}]}),
        ),
        (
            "latest_observation",
            json!({"name": "BP"}),
            [&[panel][..], &apart].concat(),
            json!({"facts": [{"value": 150}, {"value": 90}], "notes": []}),
        ),
    ])
    .await;
}

#[tokio::test]
async fn only_what_applies_is_listed() {
    let none = json!({});
    let medicine = |changes| with(order("m", "Ramipril 5 mg", "active"), changes);
    let condition = |changes| with(resource("Condition", "c", json!({"code": {"text": "Gout"}})), changes);
    let referred = json!({"medicationCodeableConcept": null, "medicationReference": {"reference": "Medication/gone", "display": "Digoxin"}});
    let no_drug_allergy = with(
        allergy("n", ""),
        json!({"code": {"coding": [{"system": "http://snomed.info/sct", "code": "409137002"}]}}),
    );
    check(vec![
        ("active_medications", none.clone(), vec![medicine(json!({"intent": "proposal"}))], json!({"facts": []})),
        ("active_medications", none.clone(), vec![medicine(json!({"doNotPerform": true}))], json!({"facts": []})),
        (
            "active_medications",
            none.clone(),
            vec![medicine(json!({"status": "on-hold"}))],
            json!({"facts": [], "notes": [{"kind": "left_out"}]}),
        ),
        ("active_medications", none.clone(), vec![medicine(referred)], json!({"facts": [{"label": "Digoxin"}]})),
        (
            "medication_history",
            json!({"name": "ACE inhibitors"}),
            vec![medicine(json!({"status": "stopped"})), order("x", "Aspirin", "active")],
            only("MedicationRequest/m"),
        ),
        ("medication_history", json!({"name": "Altace"}), vec![medicine(none.clone())], only("MedicationRequest/m")),
        (
            "active_conditions",
            none.clone(),
            vec![condition(json!({"clinicalStatus": status("relapse")}))],
            only("Condition/c"),
        ),
        (
            "active_conditions",
            none.clone(),
            vec![condition(json!({"abatementDateTime": "2020"}))],
            json!({"facts": []}),
        ),
        (
            "condition_history",
            none.clone(),
            vec![condition(json!({"verificationStatus": status("refuted")}))],
            json!({"facts": []}),
        ),
        ("allergies", none.clone(), vec![allergy("n", "NKDA")], json!({"status": "none_known"})),
        (
            "allergies",
            none.clone(),
            vec![no_drug_allergy.clone(), allergy("a", "Codeine")],
            json!({"facts": [{"label": "Codeine"}], "notes": [{"kind": "conflict"}]}),
        ),
        (
            "allergies",
            none.clone(),
            vec![no_drug_allergy, with(allergy("a", "Kiwi"), json!({"category": ["food"]}))],
            json!({"notes": [{"kind": "info"}]}),
        ),
        (
            "allergies",
            none.clone(),
            vec![with(allergy("n", ""), json!({"code": status("no-allergy-info")}))],
            json!({"status": "none_recorded"}),
        ),
        (
            "immunizations",
            none,
            vec![resource("Immunization", "i", json!({"status": "not-done", "vaccineCode": {"text": "Influenza"}}))],
            json!({"facts": []}),
        ),
        (
            "search_notes",
            json!({"query": "falls"}),
            vec![note("n", "Well. Denies any fall this year.")],
            json!({"facts": [{"text": "Denies any fall this year.", "untrusted": true}]}),
        ),
    ])
    .await;
}

#[tokio::test]
async fn nothing_on_record_hides_behind_how_it_was_filed() {
    let old = || potassium("old", "2025-02-01", 4.1);
    let new = |changes| with(potassium("new", "2025-09-01", 6.4), changes);
    let case = |resources, expected| ("latest_observation", json!({"name": "K"}), resources, expected);
    let passed_over = |kind: &str| json!({"facts": [{"value": 4.1}], "notes": [{"kind": kind}]});
    let inner = new(json!({"subject": null, "effectiveDateTime": null}));
    let report = resource("DiagnosticReport", "r", json!({"effectiveDateTime": "2025-10-01", "contained": [inner]}));
    let two_codes = json!({"coding": [loinc("79348-9")["coding"][0], loinc("29463-7")["coding"][0]]});
    let summary = resource(
        "Composition",
        "s",
        json!({"section": [{"code": loinc("48765-2"), "emptyReason": status("nilknown")}]}),
    );
    let on_problem_list = resource("Condition", "c", json!({"code": {"text": "Allergy status to penicillin"}}));
    check(vec![
        case(vec![old(), new(json!({"code": {"text": "POTASSIUM LVL, PLASMA"}}))], only("Observation/new")),
        case(vec![old(), new(json!({"code": {"text": "Potassium, bedside analyser"}}))], passed_over("left_out")),
        case(
            vec![old(), new(json!({"code": {"text": "Potassium"}, "category": [{"text": "Urinalysis"}]}))],
            only("Observation/old"),
        ),
        case(
            vec![old(), new(json!({"valueQuantity": null, "valueString": "QNS"}))],
            passed_over("newer_without_value"),
        ),
        case(vec![new(json!({"note": [{"text": "Haemolysed"}]}))], json!({"facts": [{"comment": "Haemolysed"}]})),
        case(vec![new(json!({"valueQuantity": {"value": "<2"}}))], json!({"facts": [{"value": 2, "comparator": "<"}]})),
        case(vec![new(json!({"effectiveDateTime": "2999"}))], json!({"facts": [{"details": ["dated in the future"]}]})),
        case(vec![old(), report.clone()], json!({"facts": [{"source": "Observation/r.new", "date": "2025-10-01"}]})),
        case(vec![old(), with(report, json!({"status": "entered-in-error"}))], only("Observation/old")),
        (
            "latest_observation",
            json!({"name": "weight"}),
            vec![with(result("w", "", "2025", 70.0, "kg"), json!({"code": two_codes}))],
            only("Observation/w"),
        ),
        ("allergies", json!({}), vec![summary], json!({"status": "none_known"})),
        ("allergies", json!({}), vec![allergy("n", "NKDA - No known drug allergies")], json!({"status": "none_known"})),
        (
            "allergies",
            json!({}),
            vec![allergy("n", "No known food allergies")],
            json!({"notes": [{"kind": "left_out"}]}),
        ),
        ("allergies", json!({}), vec![on_problem_list], json!({"facts": [], "notes": [{"kind": "left_out"}]})),
        (
            "active_medications",
            json!({}),
            vec![with(order("m", "Warfarin", "active"), json!({"wasNotTaken": true}))],
            json!({"facts": [], "notes": [{"kind": "incomplete"}]}),
        ),
        (
            "search_notes",
            json!({"query": "malignancy"}),
            vec![note("n", "IMPRESSION\nNo evidence of\nmalignancy.")],
            json!({"facts": [{"text": "IMPRESSION No evidence of malignancy."}]}),
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_dosage_keeps_what_changes_its_meaning() {
    let every = |unit: &str| json!({"repeat": {"frequency": 1, "period": 1, "periodUnit": unit}});
    let step = |sequence: u32, dose: u32| {
        let timing = json!({"repeat": {"when": ["CM"], "boundsDuration": {"value": 5, "unit": "days"}}});
        json!({"sequence": sequence, "doseAndRate": [{"doseQuantity": {"value": dose, "unit": "mg"}}], "timing": timing})
    };
    let case = |dosages: Value, text: &str| {
        let order = with(order("m", "Tablets", "active"), json!({"dosageInstruction": dosages}));
        ("active_medications", json!({}), vec![order], json!({"facts": [{"text": text}]}))
    };
    check(vec![
        case(json!([{"text": "Take 6", "timing": every("wk")}]), "Take 6 (also recorded: once every week)"),
        case(json!([{"text": "Take 1 daily", "timing": every("d"), "asNeededBoolean": "false"}]), "Take 1 daily"),
        case(
            json!([step(2, 20), step(1, 40)]),
            "40 mg, with breakfast, for 5 days; then 20 mg, with breakfast, for 5 days",
        ),
    ])
    .await;
}

#[tokio::test]
async fn flags_give_their_evidence_and_say_what_they_could_not_check() {
    let test = TestApp::start().await;
    let medicines = [
        order("a", "Amoxicillin 500 mg", "active"),
        order("w", "Warfarin", "active"),
        order("n", "Naproxen", "active"),
        order("z", "Zorblax", "active"),
    ];
    test.import(&[&[patient("p"), patient("q"), allergy("x", "Penicillin")][..], &medicines].concat()).await;
    let flags = test.first.tool("p", "review_flags", json!({})).await;
    let evidence: Vec<_> =
        each(&flags["facts"], "evidence").into_iter().map(|facts| json!(each(facts, "source"))).collect();
    assert!(evidence.contains(&json!(["MedicationRequest/a", "AllergyIntolerance/x"])), "{flags}");
    assert!(evidence.contains(&json!(["MedicationRequest/w", "MedicationRequest/n"])), "{flags}");
    assert!(flags["notes"][1]["text"].as_str().unwrap().contains("Zorblax"), "{flags}");
    let none = test.first.tool("q", "review_flags", json!({})).await;
    assert!(none["notes"][0]["text"].as_str().unwrap().starts_with("None of these"), "{none}");
}

#[tokio::test]
async fn a_flag_fires_however_its_facts_were_filed() {
    let flagged = |resources: Vec<Value>, sources: [&str; 2]| {
        let evidence = sources.map(|source| json!({"source": source}));
        ("review_flags", json!({}), resources, json!({"facts": [{"evidence": evidence}]}))
    };
    let today = chrono::Local::now().date_naive().to_string();
    let on_problem_list = resource("Condition", "c", json!({"code": {"text": "Penicillin allergy"}}));
    let coded =
        with(allergy("x", ""), json!({"code": {"coding": [{"system": "http://snomed.info/sct", "code": "91936005"}]}}));
    let amoxicillin = || order("m", "Amoxicillin", "active");
    check(vec![
        flagged(
            vec![order("m", "Metformin", "active"), result("e", "33914-3", &today, 35.0, "mL/min")],
            ["MedicationRequest/m", "Observation/e"],
        ),
        flagged(vec![amoxicillin(), on_problem_list], ["MedicationRequest/m", "Condition/c"]),
        flagged(vec![amoxicillin(), coded], ["MedicationRequest/m", "AllergyIntolerance/x"]),
        flagged(
            vec![order("a", "Zoloft", "active"), order("b", "Sertraline", "active")],
            ["MedicationRequest/a", "MedicationRequest/b"],
        ),
    ])
    .await;
}
