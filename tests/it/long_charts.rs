//! A stored chart is read only as far back as a question needs. A live one is read whole, so it is the yardstick.

use axum::{Json, response::IntoResponse};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::support::{TestApp, each, fhir::*, mock::Mock};

/// Long runs of a few kinds of resource, with ties, zones, partial dates and stretches of unusable results.
fn chart(seed: u64) -> Vec<Value> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut resources = Vec::new();
    for index in 0..1100 {
        let (id, back) = (&format!("r{index}"), random.random_range(0..400));
        let day = chrono::NaiveDate::from_ymd_opt(2026, 6, 30).unwrap() - chrono::Days::new(back);
        let date = &match random.random_range(0..60) {
            0 => day.format("%Y-%m").to_string(),
            1..20 => day.to_string(),
            _ => format!("{day}T{:02}:00:00{}", random.random_range(0..24), ["Z", "+13:00", "-11:00"][index % 3]),
        };
        let value = f64::from(random.random_range(30..160));
        let pressure = |code| json!({"code": loinc(code), "valueQuantity": {"value": value, "unit": "mm[Hg]"}});
        let other = [None, None, None, None, Some("cancelled"), Some("active")].choose(&mut random).unwrap();
        let status = |usual| other.unwrap_or(usual);
        resources.push(match random.random_range(0..14) {
            0..5 if back < 150 * (seed % 2) + 30 => with(potassium(id, date, 0.0), json!({"valueQuantity": null})),
            0..5 => potassium(id, date, value / 20.0),
            5 => result(id, "6298-4", date, value / 20.0, "mmol/L"),
            6 => with(potassium(id, date, 9.0), json!({"status": "entered-in-error"})),
            7 => result(id, ["8480-6", "8462-4"][index % 2], date, value, "mm[Hg]"),
            8 => with(
                result(id, "85354-9", date, 0.0, ""),
                json!({"valueQuantity": null, "component": [pressure("8480-6"), pressure("8462-4")]}),
            ),
            9 if back > 200 => with(potassium(id, date, value), json!({"code": {"text": "Ferret index"}})),
            9 => with(potassium(id, date, value), json!({"effectiveDateTime": (index % 9 != 0).then_some(date)})),
            10 | 11 => {
                let kind = ["Wound care", "Review"][index % 2];
                resource(
                    "Encounter",
                    id,
                    json!({"status": status("finished"), "type": [{"text": kind}], "period": {"start": date}}),
                )
            }
            12 => resource(
                "Procedure",
                id,
                json!({"status": "completed", "code": {"text": "Dialysis"}, "performedDateTime": date}),
            ),
            _ => with(order(id, ["Warfarin", "Lisinopril"][index % 2], status("stopped")), json!({"authoredOn": date})),
        });
    }
    resources
}

#[tokio::test]
async fn reading_part_of_a_chart_gives_what_reading_all_of_it_does() {
    let mut calls = vec![("latest_results", json!({})), ("review_flags", json!({})), ("active_medications", json!({}))];
    for name in ["potassium", "blood pressure", "systolic", "ferret index", "electrolytes"] {
        calls.push(("latest_observation", json!({"name": name})));
        let options = [
            json!({}),
            json!({"limit": 2}),
            json!({"limit": 30}),
            json!({"limit": 3, "to": "2025-09"}),
            json!({"from": "2026-06-20"}),
            json!({"from": "2026-03", "order": "lowest", "limit": 1}),
        ];
        calls.extend(options.map(|options| ("observation_history", with(options, json!({"name": name})))));
    }
    for arguments in [json!({}), json!({"limit": 1}), json!({"limit": 25}), json!({"limit": 2, "name": "wound"})] {
        calls.extend([("encounters", arguments.clone()), ("procedures", arguments)]);
    }
    calls.extend([json!({}), json!({"name": "Coumadin"})].map(|arguments| ("medication_history", arguments)));

    for seed in 0..2 {
        let served = chart(seed);
        let server = Mock::start(move |target, _, _| {
            let kind = target[1..].split(['?', '/']).next().unwrap();
            let found: Vec<Value> = served.iter().filter(|one| one["resourceType"] == kind).cloned().collect();
            Json(if kind == "Patient" { patient("p") } else { bundle(&found) }).into_response()
        })
        .await;
        let live = TestApp::with(|config, _| config.fhir_url = Some(server.url.clone())).await;
        let stored = TestApp::start().await;
        stored.import(&[chart(seed), vec![patient("p")]].concat()).await;
        for (tool, arguments) in &calls {
            let whole = live.first.tool("p", tool, arguments.clone()).await;
            assert!(stored.first.tool("p", tool, arguments.clone()).await == whole, "{seed}: {tool} {arguments}");
        }
    }
}

#[tokio::test]
async fn the_latest_is_found_without_opening_old_results() {
    let test = TestApp::start().await;
    let results = (1950..2020).map(|year| potassium(&format!("k{year}"), &format!("{year}-05-01"), 4.0));
    test.import(&results.chain([patient("p")]).collect::<Vec<_>>()).await;
    test.tamper("UPDATE resources SET key = 1 WHERE day = (SELECT min(day) FROM resources)").await;
    let latest = test.first.tool("p", "latest_observation", json!({"name": "K"})).await;
    assert_eq!(each(&latest["facts"], "source"), ["Observation/k2019"]);
    let history = format!("/api/threads/{}/tools/observation_history", test.first.thread("p").await);
    assert_eq!(test.first.send(&history, json!({"arguments": {"name": "K"}})).await.0, 500);
}

#[tokio::test]
async fn the_one_before_is_found_behind_any_number_of_ties() {
    let test = TestApp::start().await;
    let tied = (0..20).map(|index| potassium(&format!("k{index}"), "2026-05-01", 4.0));
    test.import(&tied.chain([patient("p"), potassium("before", "2026-01-01", 5.0)]).collect::<Vec<_>>()).await;
    test.first.consent("chart-reviewer").await;
    let reply = test.first.ask(Some(&test.first.thread("p").await), None, "previous potassium").await;
    assert_eq!(reply["sources"], json!(["Observation/before"]));
}
