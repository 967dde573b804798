//! A dated index of a chart's documents, reports and visits.

use crate::{
    chart::Reader,
    domain::{
        date::Period,
        error::Result,
        fact::{Status, ToolResult},
        tool::{Events, ToolCall},
    },
};

/// The resource types of the index, and what each is called.
pub const KINDS: [(&str, &str); 3] =
    [("DocumentReference", "Document"), ("DiagnosticReport", "Report"), ("Encounter", "Visit")];

/// Newest first. `kind` is one of the names in [`KINDS`], and `name` is words of the title.
pub async fn index(
    reader: &mut Reader<'_>,
    kind: Option<&str>,
    name: Option<&str>,
    period: Period,
) -> Result<ToolResult> {
    let mut index = reader.try_call(ToolCall::Documents(Events::new(name, None))).await?;
    let visits = reader.try_call(ToolCall::Encounters(Events::new(name, None))).await?;
    if visits.status == Status::Unavailable {
        index.status = Status::Unavailable;
    }
    index.facts.extend(visits.facts);
    visits.notes.into_iter().for_each(|note| index.note(note.kind, note.text));
    let is_wanted = |resource_type: &str| kind.is_none_or(|kind| KINDS.contains(&(resource_type, kind)));
    index.facts.retain(|fact| is_wanted(fact.resource_type()) && period.contains(fact.date.as_ref()));
    index.facts.sort_by_key(|fact| std::cmp::Reverse(fact.millis()));
    Ok(index)
}
