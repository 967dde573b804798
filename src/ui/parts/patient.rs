//! The patient banner, and one display for each kind of clinical fact.

use std::cmp::Ordering;

use chrono::NaiveDate;
use leptos::prelude::*;

use super::{
    forms::table,
    markdown::{prose, source_link},
};
use crate::{
    access::PatientScope,
    chart::describe,
    domain::{
        date::{local_day, show_day},
        fact::{Fact, Status, ToolResult},
        text::capitalised,
    },
};

#[component]
pub fn Banner<'a>(scope: &'a PatientScope, allergies: &'a ToolResult, today: NaiveDate) -> impl IntoView + use<> {
    let (patient, key) = (scope.patient(), scope.key());
    let detail = |term: &'static str, value: String| view! { <div><dt>{term}</dt><dd>{value}</dd></div> };
    let death = patient
        .deceased
        .then(|| patient.death_date.as_ref().map_or("Deceased".into(), |date| format!("Deceased {}", date.phrase())));
    let source =
        scope.row().imported.map_or(("Data", "live from the EHR".into()), |at| ("Imported", show_day(local_day(at))));
    view! {
        <section class="banner" aria-label="Patient">
            <p class="name">
                <a href=format!("patients/{key}")>{patient.name()}</a>
                {death.map(|death| view! { <span class="chip bad">{death}</span> })}
                {patient.restricted.then(|| view! { <span class="chip warning">"Restricted"</span> })}
            </p>
            <dl>
                {detail("Born", patient.born(today))}
                {detail("Gender", patient.gender.as_deref().map_or("not recorded".into(), capitalised))}
                {detail("Identifier", patient.identifier().to_owned())}
                {detail(source.0, source.1)}
            </dl>
            {allergy_line(key, allergies)}
        </section>
    }
}

/// Four states, each in words: known, none known, not recorded and unavailable.
fn allergy_line(key: &str, allergies: &ToolResult) -> impl IntoView + use<> {
    let (class, lead) = match allergies.status {
        Status::Found => ("allergies bad", "Allergies:"),
        Status::NoneKnown => ("allergies good", "Allergies, none known:"),
        Status::NoneRecorded => ("allergies warning", "Allergies not recorded"),
        Status::Unavailable => ("allergies unavailable", "Allergies unavailable: they could not be read"),
    };
    let links =
        allergies.facts.iter().map(|fact| source_link(key, &fact.source, "", fact.label.clone(), None)).collect_view();
    let is_partial =
        allergies.status != Status::Unavailable && allergies.has_note(crate::domain::fact::NoteKind::Incomplete);
    view! { <p class=class><strong>{lead}</strong>{links}{is_partial.then_some("(may be incomplete)")}</p> }
}

fn notes(key: &str, result: &ToolResult) -> impl IntoView + use<> {
    (!result.notes.is_empty())
        .then(|| view! { <div class="notes">{prose(&describe::notes(result), Some(key), 3)}</div> })
}

/// Problems, medicines or allergies. Nothing in them is ever cut short.
pub fn fact_list(key: &str, result: &ToolResult, nothing: &str) -> impl IntoView + use<> {
    let item = |fact: &Fact| {
        let status = (fact.status != "active").then(|| describe::status(fact));
        let reported = (fact.resource_type() == "MedicationStatement").then(|| "reported".to_owned());
        let remarks: Vec<String> =
            status.into_iter().chain(reported).chain([describe::dates(fact)]).chain(describe::remarks(fact)).collect();
        view! {
            <li>
                {source_link(key, &fact.source, "", fact.label.clone(), None)}
                {fact.text.clone().map(|text| view! { <span>{text}</span> })}
                <span class="meta">{capitalised(&remarks.join(" · "))}</span>
            </li>
        }
    };
    let list = match result.facts.as_slice() {
        [] => view! { <p class="empty">{describe::absence(result, nothing)}</p> }.into_any(),
        facts => view! { <ul class="facts">{facts.iter().map(item).collect_view()}</ul> }.into_any(),
    };
    (list, notes(key, result))
}

pub fn flag_list(key: &str, flags: &ToolResult) -> impl IntoView + use<> {
    let item = |flag: &Fact| {
        let evidence = |fact: &Fact| {
            let text = if fact.resource_type() == "Observation" {
                format!("{} {}, {}", describe::test_name(fact), describe::value(fact), describe::when(fact))
            } else {
                fact.label.clone()
            };
            view! { <li>{source_link(key, &fact.source, "", text, None)}</li> }
        };
        view! {
            <details class="flag">
                <summary>{format!("For review: {}", flag.label)}</summary>
                <p>{flag.text.clone()}</p>
                <ul>{flag.evidence.iter().map(evidence).collect_view()}</ul>
                <p class="meta">{flag.details.concat()}</p>
            </details>
        }
    };
    (flags.facts.iter().map(item).collect_view(), notes(key, flags))
}

/// In words as well as colour.
fn result_marks(fact: &Fact) -> impl IntoView + use<> {
    let place = fact.against_range().and_then(|place| {
        [(Ordering::Greater, "High"), (Ordering::Less, "Low")].into_iter().find(|(known, _)| *known == place)
    });
    let status = Some(fact.status.as_str()).filter(|status| !["final", "unknown"].contains(status));
    place
        .map(|(_, word)| word)
        .into_iter()
        .chain(status)
        .map(|word| view! { <span class="mark">{capitalised(word)}</span> })
        .collect_view()
}

pub fn latest_results(key: &str, results: &ToolResult) -> impl IntoView + use<> {
    let row = |fact: &Fact| {
        let trend = format!("patients/{key}/trends/{}", fact.source.trim_start_matches("Observation/"));
        view! {
            <tr>
                <th scope="row"><a href=trend>{describe::test_name(fact).to_owned()}</a></th>
                <td class="number">{result_marks(fact)}{source_link(key, &fact.source, "", describe::value(fact), None)}</td>
                <td class="date">{date_cell(fact)}{fact.stale.then(|| view! { <span class="mark">"Stale"</span> })}</td>
            </tr>
        }
    };
    let nothing =
        if results.status == Status::Unavailable { "Results could not be read." } else { "No results are recorded." };
    (
        table(
            "A test opens its trend, and a value its source",
            &["Test", "#Value", "Date"],
            results.facts.iter().map(row).collect(),
            nothing,
        ),
        notes(key, results),
    )
}

pub fn date_cell(fact: &Fact) -> String {
    fact.date.as_ref().map_or("No date".into(), ToString::to_string)
}

pub fn result_history(key: &str, label: &str, results: &[Fact]) -> AnyView {
    let row = |fact: &Fact| {
        view! {
            <tr>
                <td class="date">{fact.date.as_ref().map_or("No date".into(), |date| date.with_time())}</td>
                <td class="number">{result_marks(fact)}{source_link(key, &fact.source, "", describe::value(fact), None)}</td>
                <td>{describe::range(fact).unwrap_or_else(|| "Not recorded".into())}</td>
            </tr>
        }
    };
    table(
        format!("{label}, newest first"),
        &["Date", "#Value", "Reference range"],
        results.iter().map(row).collect(),
        "No results are recorded.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ui::render;

    #[test]
    fn an_empty_list_and_a_failed_search_never_read_alike() {
        let (empty, failed) = (ToolResult::of(Vec::new()), ToolResult::unavailable("The server failed."));
        assert!(
            render(|| allergy_line("k", &empty)).contains("not recorded")
                && render(|| allergy_line("k", &failed)).contains("unavailable")
        );
        assert!(
            render(|| fact_list("k", &empty, "None here.")).contains("None here.")
                && !render(|| fact_list("k", &failed, "None here.")).contains("None here.")
        );
        assert!(render(|| latest_results("k", &failed)).contains("could not be read"));
    }
}
