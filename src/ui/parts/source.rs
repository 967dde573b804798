//! The record behind a citation, with the cited parts highlighted.

use leptos::prelude::*;
use serde_json::Value;

use crate::chart::{SourceView, describe};

/// The starts of the names of the fields that facts are read from.
const CITED: [&str; 17] = [
    "code",
    "value",
    "component",
    "effective",
    "status",
    "clinicalStatus",
    "medication",
    "dosage",
    "authoredOn",
    "onset",
    "reaction",
    "vaccineCode",
    "occurrence",
    "performed",
    "period",
    "conclusion",
    "payor",
];
const LONGEST_STRING: usize = 400;

pub fn source_view(source: &SourceView) -> impl IntoView + use<> {
    let summary = source.fact.as_ref().map(|fact| {
        let is_result = fact.resource_type() == "Observation";
        let rows = [
            (
                if is_result { "Value" } else { "Recorded as" },
                if is_result { Some(describe::value(fact)) } else { fact.text.clone() },
            ),
            (
                "Before conversion",
                fact.original.as_ref().map(|original| describe::amount(None, original.value, original.unit.as_deref())),
            ),
            ("Date", Some(fact.date.as_ref().map_or("Not recorded".into(), |date| date.with_time()))),
            ("Until", fact.end.as_ref().map(|end| end.with_time())),
            ("Status", Some(describe::status(fact))),
            ("Reference range", describe::range(fact)),
            (
                "Also recorded",
                Some(describe::remarks(fact).collect::<Vec<_>>().join("; ")).filter(|details| !details.is_empty()),
            ),
        ];
        let row = |(index, (term, value)): (usize, (&'static str, Option<String>))| {
            let value = if index == 0 || term == "Date" {
                view! { <mark>{value?}</mark> }.into_any()
            } else {
                value?.into_any()
            };
            Some(view! { <dt>{term}</dt><dd>{value}</dd> })
        };
        view! { <dl class="pairs">{rows.into_iter().enumerate().filter_map(row).collect_view()}</dl> }
    });
    let field = |(name, value): (&String, &Value)| {
        let text = format!("\"{name}\": {}\n", serde_json::to_string_pretty(&shortened(value)).unwrap_or_default());
        if CITED.iter().any(|start| name.starts_with(start)) {
            view! { <mark>{text}</mark> }.into_any()
        } else {
            text.into_any()
        }
    };
    let fields = source.json.as_object().map(|fields| {
        let (cited, rest): (Vec<_>, Vec<_>) = fields.iter().partition(|(name, _)| CITED.iter().any(|start| name.starts_with(start)));
        view! { <h3>"The FHIR resource, cited fields first"</h3><pre tabindex="0">{cited.into_iter().chain(rest).map(field).collect_view()}</pre> }
    });
    view! {
        <h2>{source.fact.as_ref().map_or("Withdrawn or cancelled in the record".into(), |fact| fact.label.clone())}</h2>
        <p class="meta">{source.source.clone()}</p>
        {summary}
        {source.body.clone().map(|body| view! { <h3>"Text"</h3><pre class="note">{body}</pre> })}
        {fields}
    }
}

/// An attachment's data would fill the panel.
fn shortened(value: &Value) -> Value {
    match value {
        Value::String(text) if text.len() > LONGEST_STRING && !text.contains(' ') => {
            format!("({} characters)", text.len()).into()
        }
        Value::Array(items) => items.iter().map(shortened).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), shortened(field))).collect(),
        other => other.clone(),
    }
}
