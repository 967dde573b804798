//! The same request over little data and over much.

use chartwarden::{
    audit::{Event, Kind, Origin},
    orchestrator::{Config, Core},
    store::{Changes, Location},
};
use serde_json::json;

use crate::{
    data,
    load::{latency, median, request},
    site::Site,
};

const LOOKUPS: [&str; 8] = [
    "latest HbA1c",
    "previous HbA1c",
    "highest HbA1c",
    "lipids",
    "any allergies?",
    "current medicines",
    "last visit",
    "any flags?",
];

/// Each row is a label, and a median time in milliseconds.
fn compare(heading: &str, small: Vec<(String, f64)>, large: Vec<(String, f64)>) {
    println!("| {heading} | Small, ms | Large, ms | Ratio |\n|---|--:|--:|--:|");
    small.iter().zip(large).for_each(|((label, small), (_, large))| {
        println!("| {label} | {small:.2} | {large:.2} | {:.1} |", large / small)
    });
    println!();
}

/// For each look-up, its time on a chart that is cached, and on charts that nobody has opened.
async fn lookups(size: usize) -> Vec<(String, f64)> {
    let (site, ids) = (Site::new(), ["a", "b", "c", "d", "e", "f", "g", "h"]);
    for id in ids {
        site.import(&data::write_lines(site.path("chart.ndjson"), &data::chart(id, size)));
    }
    let (bearer, mut times) = (site.bearer("clinician"), Vec::new());
    for prompt in LOOKUPS {
        let (server, mut runs) = (site.serve(&[]).await, Vec::new());
        server.text("PUT /api/consents/chart-reviewer", &bearer, "").await;
        for id in ids {
            let body = json!({"prompt": prompt, "thread_id": server.thread(&bearer, id).await, "allow_clinical": true});
            runs.push(latency(server.port, &request("POST /api/chat", &bearer, &body.to_string())).await);
        }
        let (first, cached): (Vec<f64>, Vec<f64>) = runs.into_iter().unzip();
        times
            .extend([(prompt.to_owned(), median(cached)), (format!("{prompt}, as the first question"), median(first))]);
    }
    times
}

async fn searches(count: usize) -> Vec<(String, f64)> {
    let site = Site::new();
    site.import(&data::write_lines(site.path("patients.ndjson"), &data::patients(count)));
    let (server, mut times) = (site.serve(&[]).await, Vec::new());
    let cookie = server.cookie("clinician").await;
    for typed in ["MRN731", "ka", "kalomi", "ka+ten", "lomi+1951-09-07", "nobody"] {
        times.push((
            typed.to_owned(),
            latency(server.port, &request("POST /patients", &cookie, &format!("text={typed}"))).await.1,
        ));
    }
    times
}

pub async fn run() {
    compare("Look-up: 500 and 50,000 resources", lookups(500).await, lookups(50_000).await);
    compare("Search: 1,000 and 100,000 patients", searches(1000).await, searches(100_000).await);
}

async fn audit_pages(count: usize) -> Vec<(String, f64)> {
    let site = Site::new();
    let location = Location { data_dir: site.path("data"), database_url: None, key_file: None };
    let config = Config {
        location,
        store_bodies: false,
        audit_mirror: None,
        fhir_url: None,
        registry: Default::default(),
        rate_limit: 0,
        units: Default::default(),
    };
    let core = Core::open(config).await.unwrap();
    // Users and agents are paired, so that some filters are each common but together match nothing.
    let event = |index: usize| {
        let kind = [Kind::GateAllowed, Kind::ToolCall, Kind::ToolCall, Kind::Synthesis, Kind::ChartView][index % 5];
        let (kind, patient) = (
            if index.is_multiple_of(997) { Kind::Refusal } else { kind },
            core.store.patient_key("import", &(index / 250).to_string()),
        );
        Event::new(kind, &format!("user{}", index / 5 % 20), &Origin::new(None))
            .agent(Some(&format!("agent{}", index / 5 % 10)))
            .patient(&patient, &patient)
    };
    for start in (0..count).step_by(25_000) {
        core.journal.commit((start..start + 25_000).map(event).collect(), Changes::default()).await.unwrap();
    }
    core.close().await.unwrap();
    let (server, mut times) = (site.serve(&[]).await, Vec::new());
    let cookie = server.cookie("admin").await;
    let filters = [
        "",
        "user=user3",
        "patient=77",
        "agent=agent4",
        "event=refusal",
        "allowed=false",
        "user=user3&agent=agent4",
        "user=user3&allowed=false",
        "patient=77&user=user3&event=tool_call",
        "from=2020-01-01&before=20000",
    ];
    for filter in filters {
        times.push((
            format!("?{filter}"),
            latency(server.port, &request(&format!("GET /admin/audit?{filter}"), &cookie, "")).await.1,
        ));
    }
    times
}

pub async fn audit() {
    compare("Audit page: 50,000 and 5 million events", audit_pages(50_000).await, audit_pages(5_000_000).await);
}
