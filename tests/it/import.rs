//! Importing files.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{TestApp, each, fhir::*};

async fn potassiums(test: &TestApp) -> Value {
    test.first.tool("p", "observation_history", json!({"name": "potassium"})).await
}

fn updated(resource: Value, time: &str) -> Value {
    with(resource, json!({"meta": {"lastUpdated": time}}))
}

#[tokio::test]
async fn a_bulk_export_loads_in_any_order_and_any_encoding() {
    let test = TestApp::start().await;
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let conditional = json!({"subject": {"reference": "Patient?identifier=urn:mrn|77"}});
    gzipped.write_all(&lines(&[potassium("a", "2025", 4.0), with(potassium("b", "2026", 4.4), conditional)])).unwrap();
    let referring = with(
        order("m", "", "active"),
        json!({"medicationCodeableConcept": null, "medicationReference": {"reference": "Medication/1"}}),
    );
    let patient = with(patient("p"), json!({"identifier": [{"system": "urn:mrn", "value": "77"}]}));
    let utf16: Vec<u8> = format!("\u{feff}\r\n{patient}\r\n\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let medication = |name: &str| lines(&[json!({"resourceType": "Medication", "id": "1", "code": {"text": name}})]);
    let files = [
        ("1.ndjson.gz", &gzipped.finish().unwrap()[..]),
        ("2.ndjson", &lines(&[referring])),
        ("3.ndjson", &medication("Digoxin")),
        ("4.NDJSON", &utf16),
        ("notes.txt", b"hello"),
    ];
    assert_eq!(test.import_files(&files, false).await.unwrap().total_loaded(), 5);
    assert_eq!(each(&potassiums(&test).await["facts"], "value"), [4.4, 4.0]);

    test.import_files(&[("other.ndjson", &medication("Warfarin"))], false).await.unwrap();
    assert_eq!(
        test.first.tool("p", "active_medications", json!({})).await["facts"][0]["label"],
        "Digoxin",
        "another export's Medication/1"
    );
}

#[tokio::test]
async fn importing_again_updates_in_place_but_never_with_an_older_version() {
    let test = TestApp::start().await;
    let version = |value, time| {
        [
            patient("p"),
            updated(potassium("a", "2025", value), time),
            with(potassium("", "2020", 3.3), json!({"id": null})),
        ]
    };
    for (value, time, expected) in
        [(4.0, "2025-01-02T00:00:00Z", 4.0), (4.5, "2025-01-03T00:00:00Z", 4.5), (9.9, "2025-01-01T00:00:00Z", 4.5)]
    {
        test.import(&version(value, time)).await;
        assert_eq!(each(&potassiums(&test).await["facts"], "value"), [expected, 3.3]);
    }
}

#[tokio::test]
async fn replace_drops_only_what_these_patients_no_longer_have() {
    let test = TestApp::start().await;
    let theirs = with(potassium("q1", "2025", 5.0), json!({"subject": {"reference": "Patient/q"}}));
    test.import(&[patient("p"), patient("q"), potassium("a", "2025", 4.0), potassium("b", "2024", 4.2), theirs]).await;
    let export = lines(&[patient("p"), potassium("a", "2025", 4.0)]);
    test.import_files(&[("new.ndjson", &export), ("cut.json", br#"{"resourceType": "Bundle", "entry": ["#)], true)
        .await
        .unwrap();
    assert_eq!(potassiums(&test).await["total"], 2, "a damaged export drops nothing");
    test.import_files(&[("new.ndjson", &export)], true).await.unwrap();
    assert_eq!(each(&potassiums(&test).await["facts"], "source"), ["Observation/a"]);
    assert_eq!(test.first.tool("q", "latest_observation", json!({"name": "K"})).await["status"], "found");
}

#[tokio::test]
async fn a_broken_resource_marks_the_chart_incomplete_until_it_is_mended() {
    let test = TestApp::start().await;
    let good = lines(&[patient("p"), potassium("a", "2025", 4.0)]);
    let cut = br#"{"resourceType":"Observation","id":"b","subject":{"reference":"Patient/p"},"code":{"#;
    let report = test.import_files(&[("all.ndjson", &[&good[..], cut, b"\n"].concat())], false).await.unwrap();
    assert!(report.to_string().contains("all.ndjson line 3"), "{report}");
    let result = potassiums(&test).await;
    assert_eq!((&result["total"], &result["notes"][0]["kind"]), (&json!(1), &json!("incomplete")));
    test.import(&[potassium("b", "2026", 4.1)]).await;
    assert_eq!(potassiums(&test).await["notes"], json!([]));
}

#[tokio::test]
async fn two_people_with_one_id_are_never_merged_but_a_new_name_is_an_update() {
    let test = TestApp::start().await;
    test.import(&[patient("p"), potassium("a", "2025", 4.0)]).await;
    let stranger =
        with(patient("p"), json!({"birthDate": "1990-01-01", "name": [{"family": "Varga", "given": ["Imre"]}]}));
    let report = test
        .import_files(
            &[("Observation.ndjson", &lines(&[potassium("b", "2026", 6.0)])), ("Patient.ndjson", &lines(&[stranger]))],
            false,
        )
        .await
        .unwrap();
    assert!(report.total_loaded() == 0 && report.to_string().contains("Patient.ndjson"), "{report}");
    assert_eq!(each(&potassiums(&test).await["facts"], "value"), [4.0]);
    let married = with(patient("p"), json!({"name": [{"family": "Varga", "given": ["Odalys"]}]}));
    assert_eq!(test.import(&[married]).await.total_loaded(), 1);
}

#[tokio::test]
async fn a_refused_persons_files_stay_out_in_other_folders_and_in_later_imports() {
    let test = TestApp::start().await;
    let twin = |given: &str, gender: &str| {
        lines(&[with(patient("p"), json!({"gender": gender, "name": [{"family": "Thistlewood", "given": [given]}]}))])
    };
    let root = test.folder.path().join("exports");
    let write = |name: &str, content: Vec<u8>| {
        std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        std::fs::write(root.join(name), content).unwrap();
        vec![root.join(name)]
    };
    write("a/Patient/1.ndjson", twin("Odalys", "female"));
    write("a/labs/1.ndjson", lines(&[potassium("hers", "2025", 4.0)]));
    write("b/Patient/1.ndjson", twin("Imre", "male"));
    write("b/labs/1.ndjson", lines(&[potassium("his", "2026", 6.0)]));
    test.import_paths(vec![root.clone()], false).await.unwrap();
    test.import_paths(write("b/later.ndjson", lines(&[potassium("his-too", "2026", 6.1)])), false).await.unwrap();
    assert_eq!(each(&potassiums(&test).await["facts"], "source"), ["Observation/hers"]);

    write("b/Patient/1.ndjson", twin("Odalys", "female"));
    test.import_paths(vec![root.join("b/Patient")], false).await.unwrap();
    test.import_paths(vec![root.join("b/later.ndjson")], false).await.unwrap();
    assert_eq!(potassiums(&test).await["total"], 2, "the folder now holds her export");
}

#[tokio::test]
async fn a_loss_that_names_no_resource_marks_the_chart_until_it_is_made_good() {
    let page = |id: &str, relation: &str| {
        let link = json!({"link": [{"relation": relation, "url": "https://ehr.example/page"}]});
        with(bundle(&[potassium(id, "2025", 4.0)]), link).to_string().into_bytes()
    };
    let whole = bundle(&[potassium("a", "2025", 4.0)]).to_string().into_bytes();
    let allergies = lines(&[allergy("x", "Latex"), allergy("y", "Kiwi")]);
    let others =
        lines(&["x", "y"].map(|id| with(potassium(id, "2025", 4.0), json!({"subject": {"reference": "Patient/q"}}))));
    let cases = [
        ("Allergy.ndjson", allergies[..allergies.len() - 20].to_vec(), "Allergy.ndjson", allergies),
        ("Others.ndjson", others[..others.len() - 3].to_vec(), "Others.ndjson", others),
        ("chart.json", whole[..whole.len() - 60].to_vec(), "chart.json", whole),
        ("1.json", page("a", "next"), "2.json", page("b", "previous")),
    ];
    for (name, damaged, mending_name, mending) in cases {
        let (test, patients) = (TestApp::start().await, lines(&[patient("p")]));
        test.import_files(&[("Patient.ndjson", &patients), (name, &damaged)], false).await.unwrap();
        assert_eq!(each(&potassiums(&test).await["notes"], "kind"), ["incomplete"], "{name}");
        test.import_files(&[("Patient.ndjson", &patients), (mending_name, &mending)], false).await.unwrap();
        assert!(!potassiums(&test).await["notes"].to_string().contains("incomplete"), "{name}");
    }
}

#[tokio::test]
async fn what_may_be_either_of_two_peoples_is_left_out_and_replaces_nothing() {
    let test = TestApp::start().await;
    test.import(&[patient("p"), potassium("a", "2025", 4.0)]).await;
    let stranger = with(patient("p"), json!({"birthDate": "1990-01-01", "name": [{"family": "Varga"}]}));
    let export = lines(&[patient("p"), stranger, potassium("b", "2026", 6.0)]);
    test.import_files(&[("all.ndjson", &export)], true).await.unwrap();
    let result = potassiums(&test).await;
    assert_eq!(
        (each(&result["facts"], "value"), each(&result["notes"], "kind")),
        (vec![&json!(4.0)], vec![&json!("incomplete")])
    );
}

#[tokio::test]
async fn a_patient_of_an_earlier_import_is_found_by_identifier() {
    let test = TestApp::start().await;
    let identifier = json!({"system": "urn:mrn", "value": "77"});
    test.import(&[with(patient("p"), json!({"identifier": [identifier]}))]).await;
    test.import(&[with(potassium("a", "2025", 4.0), json!({"subject": {"identifier": identifier}}))]).await;
    assert_eq!(potassiums(&test).await["total"], 1);
}

#[tokio::test]
async fn an_older_export_replaces_nothing() {
    let test = TestApp::start().await;
    test.import(&[updated(patient("p"), "2026-01-01T00:00:00Z"), potassium("a", "2025", 4.0)]).await;
    for (time, total, said) in
        [("2020-01-01T00:00:00Z", 1, "Nothing was dropped"), ("2026-02-01T00:00:00Z", 0, "Dropped 1")]
    {
        let report =
            test.import_files(&[("Patient.json", &lines(&[updated(patient("p"), time)]))], true).await.unwrap();
        assert!(report.to_string().contains(said) && potassiums(&test).await["total"] == total, "{report}");
    }
}

#[tokio::test]
async fn many_patients_are_all_found() {
    let test = TestApp::start().await;
    let patients: Vec<Value> = (0..700).map(|number| patient(&format!("number{number}"))).collect();
    for _ in 0..2 {
        assert_eq!(
            test.import_files(&[("Patient.ndjson", &lines(&patients))], false).await.unwrap().total_loaded(),
            700
        );
    }
    let found = test.app.charts.search(&test.clinician().await, "number699").await.unwrap().patients;
    assert_eq!(found.iter().map(|(_, patient)| &patient.fhir_id).collect::<Vec<_>>(), ["number699"]);
}

#[tokio::test]
async fn xml_and_dstu2_are_named_as_such() {
    let test = TestApp::start().await;
    let dstu2 = with(patient("p"), json!({"name": [{"family": ["Thistlewood"]}]})).to_string();
    for (content, word) in
        [("<?xml version=\"1.0\"?>\n<Patient/>", "XML"), (&dstu2, "DSTU2"), ("{\"a\": 1}", "not FHIR")]
    {
        let error = test.import_files(&[("file.json", content.as_bytes())], false).await.unwrap_err().to_string();
        assert!(error.contains(word), "{error}");
    }
}

#[tokio::test]
async fn patients_are_found_however_they_are_typed() {
    let test = TestApp::with_fixtures().await;
    let clinician = test.clinician().await;
    let born = test.app.charts.open_by_id(&clinician, "diabetes").await.unwrap().patient().birth_date.clone().unwrap();
    for typed in ["okonk", "REYES, marisól", "cw 100001", &format!("mar {born}"), born.as_recorded()] {
        let found = test.app.charts.search(&clinician, typed).await.unwrap().patients;
        assert_eq!(
            found.iter().map(|(_, patient)| patient.fhir_id.as_str()).collect::<Vec<_>>(),
            ["diabetes"],
            "{typed}"
        );
    }
    assert!(test.app.charts.search(&clinician, "03/04/1958").await.is_err());
}
