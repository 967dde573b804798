//! A chart's other pages: the brief, a trend, the index of records and a source.

use axum::{Form, extract::Path};
use leptos::prelude::*;
use serde::Deserialize;

use crate::{
    access::Clinician,
    agents::skills::records,
    chart::{describe, digest::Digest},
    domain::{
        date::{Period, show_day},
        error::Error,
        fact::{Fact, Status},
        text::counted,
        tool::{History, Nothing, ToolCall},
    },
    ui::{
        parts::{
            charts::trend_chart,
            forms::{Field, Select, any_or, print_button, table},
            markdown::{prose, source_link},
            patient::{date_cell, result_history},
            source::source_view,
        },
        shell::PageResult,
        viewer::Viewer,
    },
};

const RECORDS_A_PAGE: usize = 100;
const MOST_RESULTS: usize = 200;

pub async fn brief(viewer: Viewer<Clinician>, Path(key): Path<String>) -> PageResult {
    let scope = viewer.app.access.open_patient(&viewer, &key).await?;
    let mut reader = viewer.app.charts.reader(&viewer, &scope, None);
    let mut digest = Digest { reader: &mut reader, view: None };
    let (brief, trends) = (digest.brief().await?, digest.key_trends(2).await?);
    let content = || {
        view! {
            <div class="title-row"><h1>{format!("Pre-visit brief, {}", show_day(viewer.origin().today()))}</h1>{print_button()}</div>
            <div class="sheet">
                {prose(&brief, Some(&key), 2)}
                <div class="charts">{trends.iter().map(|trend| trend_chart(&key, trend)).collect_view()}</div>
            </div>
        }
    };
    Ok(viewer.chart_page("Pre-visit brief", reader, content).await?)
}

/// The test is named by one of its results, so that the URL says nothing about the patient.
pub async fn trend(viewer: Viewer<Clinician>, Path((key, id)): Path<(String, String)>) -> PageResult {
    let scope = viewer.app.access.open_patient(&viewer, &key).await?;
    let mut reader = viewer.app.charts.reader(&viewer, &scope, None);
    let latest = reader.call(ToolCall::LatestResults(Nothing {})).await?.facts;
    let name = describe::test_name(
        latest
            .iter()
            .find(|fact| fact.source == format!("Observation/{id}"))
            .ok_or(Error::NotFound("latest result"))?,
    )
    .to_owned();
    let history = reader
        .call(ToolCall::ObservationHistory(History {
            name: Some(name.clone()),
            limit: Some(MOST_RESULTS),
            ..History::default()
        }))
        .await?;
    let trend = Digest { reader: &mut reader, view: None }.trend(history.facts.clone()).await?;
    let content = || {
        let caption = format!(
            "{} {}",
            if history.total.is_some() { "All" } else { "The latest" },
            counted(history.facts.len(), "result")
        );
        view! {
            <div class="title-row"><h1>{name.clone()}</h1>{print_button()}</div>
            <div class="sheet trend">
                {trend.map(|trend| trend_chart(&key, &trend))}
                {result_history(&key, &caption, &history.facts)}
                {prose(&describe::notes(&history), Some(&key), 2)}
            </div>
        }
    };
    Ok(viewer.chart_page("Trend", reader, content).await?)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RecordFilter {
    kind: String,
    title: String,
    from: String,
    to: String,
    page: usize,
}

pub async fn records(
    viewer: Viewer<Clinician>,
    Path(key): Path<String>,
    Form(filter): Form<RecordFilter>,
) -> PageResult {
    let scope = viewer.app.access.open_patient(&viewer, &key).await?;
    let mut reader = viewer.app.charts.reader(&viewer, &scope, None);
    let day = |text: &str| {
        (!text.is_empty())
            .then(|| text.parse().map_err(|_| Error::invalid("A date is written 2026-07-02.")))
            .transpose()
    };
    let period = Period { from: day(&filter.from)?, to: day(&filter.to)? };
    let index = records::index(
        &mut reader,
        Some(filter.kind.as_str()).filter(|kind| !kind.is_empty()),
        Some(&filter.title),
        period,
    )
    .await?;
    let row = |fact: &Fact| {
        let kind = records::KINDS
            .iter()
            .find(|(resource_type, _)| *resource_type == fact.resource_type())
            .map(|(_, kind)| *kind);
        view! { <tr><td class="date">{date_cell(fact)}</td><td>{kind}</td><td>{source_link(&key, &fact.source, "", fact.label.clone(), None)}</td><td>{fact.details.join("; ")}</td></tr> }
    };
    let content = || {
        let shown = index.facts.chunks(RECORDS_A_PAGE).nth(filter.page).unwrap_or_default();
        let nothing =
            if index.status == Status::Unavailable { "The records could not be read." } else { "No record matches." };
        let turn_to = |label: &'static str, page: usize| view! { <button form="record-filter" name="page" value=page>{label}</button> };
        view! {
            <div class="title-row"><h1>"Records"</h1>{print_button()}</div>
            <form id="record-filter" class="filters" method="post" action=format!("patients/{key}/records")>
                <Select label="Kind" name="kind" options=any_or("Any", records::KINDS.map(|(_, kind)| (kind, kind))) value=filter.kind.clone() />
                <Field label="Title has" name="title" value=filter.title.clone() />
                <Field label="From" name="from" kind="date" value=filter.from.clone() />
                <Field label="To" name="to" kind="date" value=filter.to.clone() />
                <button class="primary">"Filter"</button>
            </form>
            {table(format!("{} of {} records, newest first", shown.len(), index.facts.len()), &["Date", "Kind", "Title", "Remarks"], shown.iter().map(row).collect(), nothing)}
            {prose(&describe::notes(&index), Some(&key), 2)}
            <div class="actions">
                {filter.page.checked_sub(1).map(|page| turn_to("Newer", page))}
                {(shown.len() == RECORDS_A_PAGE).then(|| turn_to("Older", filter.page + 1))}
            </div>
        }
    };
    Ok(viewer.chart_page("Records", reader, content).await?)
}

pub async fn source(viewer: Viewer<Clinician>, Path((key, kind, id)): Path<(String, String, String)>) -> PageResult {
    let scope = viewer.app.access.open_patient(&viewer, &key).await?;
    let source = viewer.app.charts.source(&viewer, &scope, &format!("{kind}/{id}")).await?;
    Ok(viewer
        .page_for(
            "Source",
            "patients",
            Some(&scope),
            || view! { <h1>"Source"</h1><div class="sheet">{source_view(&source)}</div> },
        )
        .await?)
}
