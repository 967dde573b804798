//! The built-in answerer on charts where a careless reading would answer a nearby question.

use serde_json::{Value, json};

use crate::support::{TestApp, fhir::*, text};

/// Each case is a question, and how its answer must start.
async fn check(resources: &[Value], cases: &[(&str, &str)]) {
    let test = TestApp::start().await;
    test.import(&[&[patient("p")], resources].concat()).await;
    test.first.consent("chart-reviewer").await;
    for (question, start) in cases {
        let reply = test.first.ask(Some(&test.first.thread("p").await), Some("chart-reviewer"), question).await;
        assert!(text(&reply).starts_with(start), "{question}: {}", text(&reply));
    }
}

#[tokio::test]
async fn a_side_or_a_stage_is_honoured() {
    let resources = [
        resource("Procedure", "k", json!({"status": "completed", "code": {"text": "Left total knee replacement"}})),
        resource("Condition", "c", json!({"code": {"text": "Chronic kidney disease stage 3a"}})),
    ];
    let cases = [
        ("any right knee replacement?", "No procedure for “right knee replacement” is recorded.\n\nOn record, but not"),
        ("any left knee replacement?", "1 procedure"),
        ("any history of CKD stage 5?", "No condition for ckd stage 5"),
        ("is stage III CKD on the problem list?", "1 active condition"),
    ];
    check(&resources, &cases).await;
}

#[tokio::test]
async fn a_supplement_is_told_from_the_test_of_its_name() {
    let resources = [
        potassium("k", "2025", 4.0),
        order("l", "Losartan potassium", "active"),
        order("f", "Ferrous sulfate", "active"),
    ];
    let cases = [
        ("is she on iron?", "1 active medicine"),
        ("is she on potassium?", "No medicine"),
        ("potassium?", "Potassium was 4"),
    ];
    check(&resources, &cases).await;
}

#[tokio::test]
async fn what_is_unknown_is_not_called_none() {
    let resources = [
        with(order("s", "Simvastatin", "stopped"), json!({"authoredOn": "1980-04-01"})),
        potassium("a", "2024", 4.0),
        with(potassium("b", "2025", 0.0), json!({"valueQuantity": null, "valueString": "6.3 mmol/L"})),
    ];
    let cases = [
        (
            "was she on simvastatin in 1981?",
            "No medicine for simvastatin in force at some time from 01-Jan-1981 to 31-Dec-1981 is recorded.\n\nThese began earlier",
        ),
        ("was her potassium ever above 6?", "The chart does not show whether"),
    ];
    check(&resources, &cases).await;
}

#[tokio::test]
async fn a_threshold_is_read_in_the_unit_that_was_meant() {
    let resources = [result("t", "8310-5", "2025", 39.0, "Cel"), result("w", "29463-7", "2025", 210.0, "[lb_av]")];
    let cases = [
        ("was her temp ever above 100.4?", "Temperature above 100.4: 1 result"),
        ("was her temp ever above 40?", "No Temperature result was above 40, out of 1 result. The highest was 39"),
        ("was her weight ever over 200?", "Weight above 200: 1 result"),
        ("was her weight ever over 100?", "No Weight"),
    ];
    check(&resources, &cases).await;
}

#[tokio::test]
async fn a_refill_is_not_the_last_visit() {
    let visit = |kind: &str, date: &str| {
        resource("Encounter", date, json!({"status": "finished", "type": [{"text": kind}], "period": {"start": date}}))
    };
    let resources =
        [visit("Office Visit", "2025-06-01"), visit("Refill", "2025-10-01"), potassium("k", "2025-09-01", 4.0)];
    check(
        &resources,
        &[("last visit", "The latest visit: Office"), ("K since the last visit", "Potassium since 01-Jun")],
    )
    .await;
}

#[tokio::test]
async fn an_aside_is_set_aside_but_a_restriction_is_not() {
    let test = TestApp::start().await;
    test.import(&[patient("p"), potassium("k", "2025", 4.0), allergy("a", "Penicillin")]).await;
    test.first.consent("chart-reviewer").await;
    let ask =
        async |question| test.first.ask(Some(&test.first.thread("p").await), Some("chart-reviewer"), question).await;
    let reply = ask("The dietitian is on the phone, what was her last potassium?").await;
    assert!(
        reply["sources"] == json!(["Observation/k"]) && reply["reading"].to_string().contains("dietitian"),
        "{reply}"
    );
    assert_eq!(ask("any antibiotic allergies?").await["sources"], json!(["AllergyIntolerance/a"]));
    for question in
        ["her potassium during the chemo", "her uncle's potassium", "who ordered the potassium?", "Ingrid's allergies"]
    {
        assert_eq!(ask(question).await["outcome"], "not_understood", "{question}");
    }
}

#[tokio::test]
async fn a_study_is_answered_by_its_report() {
    let resources = [
        resource(
            "Procedure",
            "p",
            json!({"status": "completed", "code": {"text": "Spirometry"}, "performedDateTime": "2025-03-01"}),
        ),
        resource(
            "DiagnosticReport",
            "r",
            json!({"code": {"text": "Spirometry"}, "effectiveDateTime": "2025-03-01", "conclusion": "Mild obstruction."}),
        ),
    ];
    let answer = "The latest procedure for “spirometry”: Spirometry on 01-Mar-2025: “Mild obstruction.”";
    check(&resources, &[("latest spirometry", answer), ("how many spirometry", "1 procedure")]).await;
}
