//! The tools, as pure functions of shelves.

pub mod flags;
pub mod lists;
mod need;
pub mod notes;
pub mod results;

use chrono::NaiveDate;
pub use need::Need;

use super::{
    entry::Entry,
    shelf::{Section, Shelf},
    terms::Units,
};
use crate::domain::{
    fact::{Fact, STALE_MONTHS, ToolResult},
    tool::{Tool, ToolCall},
};

/// How an entry is seen today, at this site.
pub struct Lens {
    pub today: NaiveDate,
    pub units: Units,
}

impl Lens {
    pub fn fact(&self, entry: &Entry) -> Fact {
        let mut fact = entry.fact.clone();
        if fact.date.as_ref().is_some_and(|date| date.is_after(self.today)) {
            fact.details.push("dated in the future".into());
        }
        if entry.series.is_some() {
            fact.stale = fact.date.as_ref().is_some_and(|date| date.is_older_than(STALE_MONTHS, self.today));
            if let Some(test) =
                entry.concepts.first().and_then(|concept| concept.test()).filter(|_| self.units == Units::Si)
            {
                test.express(&mut fact, test.si_unit.as_deref());
            }
        }
        fact
    }

    fn result<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> ToolResult {
        ToolResult::of(entries.into_iter().map(|entry| self.fact(entry)).collect())
    }
}

/// Cuts a list to `limit`, keeping any that tie with the last. Returns that one, if the list reached the limit.
fn keep_first<'a>(
    entries: &mut Vec<&'a Entry>,
    limit: Option<usize>,
    ties: impl Fn(&Fact, &Fact) -> bool,
) -> Option<&'a Entry> {
    let limit = limit?.max(1);
    let last = *entries.get(limit - 1)?;
    entries.truncate(limit + entries[limit..].iter().take_while(|entry| ties(&entry.fact, &last.fact)).count());
    Some(last)
}

/// The one section that a tool reads, if it reads just one.
pub fn section_of(tool: Tool) -> Option<Section> {
    Some(match tool {
        Tool::LatestObservation | Tool::ObservationHistory | Tool::LatestResults => Section::Results,
        Tool::ActiveMedications | Tool::MedicationHistory => Section::Medicines,
        Tool::ActiveConditions | Tool::ConditionHistory => Section::Conditions,
        Tool::Allergies => Section::Allergies,
        Tool::Immunizations => Section::Immunizations,
        Tool::Procedures => Section::Procedures,
        Tool::Encounters => Section::Encounters,
        Tool::Coverage => Section::Coverage,
        Tool::SearchNotes | Tool::Documents => Section::Documents,
        Tool::ReviewFlags | Tool::PatientDetails => return None,
    })
}

pub fn run(call: &ToolCall, section: Section, shelf: &Shelf, lens: &Lens) -> ToolResult {
    match call {
        ToolCall::LatestObservation(test) => results::latest(shelf, test, lens),
        ToolCall::ObservationHistory(history) => results::history(shelf, history, lens),
        ToolCall::LatestResults(_) => results::latest_of_each(shelf, lens),
        ToolCall::ActiveMedications(_) | ToolCall::ActiveConditions(_) => lists::active(shelf, lens),
        ToolCall::Allergies(_) => lists::allergies(shelf, lens),
        ToolCall::SearchNotes(search) => notes::search(shelf, &search.query, lens),
        ToolCall::MedicationHistory(named) | ToolCall::ConditionHistory(named) => {
            lists::history(shelf, section, named.name.as_deref(), None, lens)
        }
        ToolCall::Immunizations(events)
        | ToolCall::Procedures(events)
        | ToolCall::Encounters(events)
        | ToolCall::Documents(events) => lists::history(shelf, section, events.name.as_deref(), events.limit, lens),
        ToolCall::Coverage(_) | ToolCall::ReviewFlags(_) | ToolCall::PatientDetails(_) => {
            lists::history(shelf, section, None, None, lens)
        }
    }
}
