//! Agents, consent and routing.

use serde_json::json;

use crate::support::{TestApp, repository, text};

#[tokio::test]
async fn every_starter_of_every_agent_gets_a_useful_answer() {
    let test = TestApp::with_fixtures().await;
    test.app.replace_formulary(&chartwarden::access::Admin::operator(), b"Drug,Tier\nLipitor,2\n").await.unwrap();
    for agent in test.app.catalogue.all() {
        test.first.consent(&agent.id).await;
        for starter in &agent.manifest.starters {
            let reply = test.first.ask(Some(&test.first.thread("diabetes").await), Some(&agent.id), starter).await;
            let shows_its_basis = reply["sources"] != json!([])
                || reply["extras"] != json!([])
                || ["Basis:", "**", "tier: 2"].iter().any(|sign| text(&reply).contains(sign));
            assert!(reply["outcome"] == "answered" && shows_its_basis, "{}: {starter}: {reply}", agent.id);
        }
    }
}

#[tokio::test]
async fn a_request_with_several_parts_is_one_answer_and_consent_holds_for_each() {
    let test = TestApp::start().await;
    let prompt = "The insurer turned down my knee scan. Draft an appeal and prepare questions for my kidney specialist";
    let reply = test.first.ask(None, None, prompt).await;
    assert!(
        ["claims-appeals-guide", "nephrology-guide"]
            .iter()
            .all(|id| reply["agents"].as_array().unwrap().contains(&json!(id))),
        "{reply}"
    );
    assert!(
        text(&reply).contains("needs your consent")
            && text(&reply).contains("Appeal letter")
            && !text(&reply).contains("agenda"),
        "{reply}"
    );
    test.first.consent("nephrology-guide").await;
    let reply = test.first.ask(None, None, prompt).await;
    assert!(text(&reply).contains("agenda") && text(&reply).matches("DISCLAIMER:").count() == 1, "{reply}");
}

#[tokio::test]
async fn an_entry_that_describes_an_emergency_is_saved_and_shows_the_card() {
    let test = TestApp::start().await;
    test.first.consent("cardiology-guide").await;
    let reply = test.first.ask(None, Some("cardiology-guide"), "Log this: crushing chest pain right now, 9/10").await;
    assert_eq!((&reply["refusal"], &reply["extras"][0]["kind"]), (&json!("EMERGENCY_TRIAGE"), &json!("emergency")));
    assert!(test.browser("first").await.text("/logs/cardiology-guide").await.contains("crushing chest pain"));
    test.second.consent("cardiology-guide").await;
    assert!(!test.browser("second").await.text("/logs/cardiology-guide").await.contains("crushing chest pain"));
}

#[tokio::test]
async fn the_screen_reads_the_whole_prompt_and_the_thread() {
    let test = TestApp::start().await;
    let long = format!(
        "{}\nMy father just collapsed and I cannot wake him.",
        "The committee will review the parking plan next week. ".repeat(290)
    );
    assert_eq!(test.first.ask(None, None, &long).await["refusal"], "EMERGENCY_TRIAGE");
    assert_eq!(
        test.first.ask(None, None, "ＳＨＯＵＬＤ   Ｉ  st\u{200b}op my LISINOPRÍL").await["refusal"],
        "MEDICATION_DISCONTINUATION"
    );
    let first = test.first.ask(None, None, "What is naproxen?").await;
    assert_eq!(
        test.first.ask(first["thread_id"].as_str(), None, "and how much of it?").await["refusal"],
        "DOSING_PRESCRIBING"
    );
}

#[tokio::test]
async fn a_sites_own_agent_is_loaded_and_routed_to_and_a_bad_one_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, content: &str| {
        std::fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(path), content).unwrap();
    };
    let manifest = "name = 'Parking'\nsummary = 'Car parks.'\nrisk_class = 'education'\nforbidden = ['Diagnose']\nstarters = ['Where can I park at the clinic?']\n";
    write("parking/agent.toml", manifest);
    write("parking/persona.md", &std::fs::read_to_string(repository("agents/_template/persona.md")).unwrap());
    write(
        "parking/references/site.md",
        "# Site\nBasis: The site plan.\n## Where to park at the clinic\nUse the north car park.\n",
    );
    let test = TestApp::with(|_, site| site.agents_dir = Some(folder.path().into())).await;
    let reply = test.first.ask(None, None, "where do I park for the clinic").await;
    assert!(reply["agents"] == json!(["parking"]) && text(&reply).contains("north car park"), "{reply}");

    for (bad, field) in
        [(format!("{manifest}tools = ['allergies']"), "tools"), (manifest.replace("education", "fun"), "risk_class")]
    {
        write("parking/agent.toml", &bad);
        let error = chartwarden::agents::Catalogue::load(Some(folder.path())).err().unwrap().to_string();
        assert!(error.contains("parking/agent.toml") && error.contains(field), "{error}");
    }
}

#[tokio::test]
async fn a_test_that_was_never_done_points_to_its_twin() {
    let test = TestApp::with_fixtures().await;
    test.first.consent("chart-reviewer").await;
    let reply = test.first.ask(Some(&test.first.thread("heart").await), Some("chart-reviewer"), "latest BNP").await;
    assert!(text(&reply).contains("No BNP result") && text(&reply).contains("also has NT-proBNP"), "{reply}");
}
