//! The one way to call a tool: bound to a patient, held to a tool list, and audited.

use std::{collections::HashSet, sync::Arc};

use chrono::NaiveDate;
use serde_json::Value;

use super::{
    Charts,
    entry::{EntryKind, Name},
    shelf::{Section, Shelf},
    terms::{Family, TERMS},
    tools::{self, Lens, Need, flags::Inputs},
};
use crate::{
    access::{Clinician, PatientScope},
    audit::{Event, Kind},
    domain::{
        error::{Error, Result},
        fact::{Fact, NoteKind, Status, ToolResult},
        tool::{Named, Tool, ToolCall},
    },
    regex,
    store::Changes,
};

/// Gathers an audit event for each call. Nothing that it returned may leave the process until they are committed.
pub struct Reader<'a> {
    charts: &'a Charts,
    clinician: &'a Clinician,
    pub scope: &'a PatientScope,
    thread_id: Option<&'a str>,
    /// The agent and its tools, or none for the clinician's own reads.
    agent: Option<(&'a str, &'a [Tool])>,
    events: Vec<Event>,
    /// Every call so far, with its result.
    pub calls: Vec<(ToolCall, ToolResult)>,
    failed: Vec<(Section, String)>,
}

pub struct SourceView {
    pub source: String,
    /// None for a resource that was entered in error.
    pub fact: Option<Fact>,
    pub body: Option<String>,
    pub json: Value,
}

impl Charts {
    pub fn reader<'a>(
        &'a self,
        clinician: &'a Clinician,
        scope: &'a PatientScope,
        thread_id: Option<&'a str>,
    ) -> Reader<'a> {
        Reader {
            charts: self,
            clinician,
            scope,
            thread_id,
            agent: None,
            events: Vec::new(),
            calls: Vec::new(),
            failed: Vec::new(),
        }
    }

    /// One call by the clinician themselves.
    pub async fn call(
        &self,
        clinician: &Clinician,
        scope: &PatientScope,
        thread_id: Option<&str>,
        call: ToolCall,
    ) -> Result<ToolResult> {
        let mut reader = self.reader(clinician, scope, thread_id);
        let result = reader.call(call).await?;
        reader.commit().await?;
        Ok(result)
    }

    /// The resource behind a citation.
    pub async fn source(&self, clinician: &Clinician, scope: &PatientScope, source: &str) -> Result<SourceView> {
        let missing = || Error::NotFound("record in this chart");
        let view = match Section::of(source.split('/').next().unwrap_or_default()) {
            Some(section) => {
                let shelf = self.shelf_with(clinician, scope, section, source).await?;
                let json = shelf.raw.get(source).ok_or_else(missing)?;
                let entry =
                    shelf.entries().find(|entry| entry.fact.source == source && entry.kind != EntryKind::Component);
                let body = entry.and_then(|entry| {
                    if let EntryKind::Document(Some(body)) = &entry.kind { Some(body.to_string()) } else { None }
                });
                let lens = Lens { today: clinician.origin().today(), units: self.units };
                SourceView {
                    source: source.into(),
                    fact: entry.map(|entry| lens.fact(entry)),
                    body,
                    json: serde_json::from_str(json)?,
                }
            }
            None => {
                let fact =
                    tools::lists::patient_details(scope.patient()).facts.pop().filter(|fact| fact.source == source);
                SourceView {
                    source: source.into(),
                    fact: Some(fact.ok_or_else(missing)?),
                    body: None,
                    json: Value::Null,
                }
            }
        };
        self.journal.record(scope.about(clinician.event(Kind::SourceView)).resources(vec![source.to_owned()])).await?;
        Ok(view)
    }
}

impl<'a> Reader<'a> {
    pub fn for_agent(self, id: &'a str, tools: &'a [Tool]) -> Self {
        Self { agent: Some((id, tools)), ..self }
    }

    pub fn today(&self) -> NaiveDate {
        self.clinician.origin().today()
    }

    fn lens(&self) -> Lens {
        Lens { today: self.today(), units: self.charts.units }
    }

    pub fn may_call(&self, tool: Tool) -> bool {
        let listed = |tool: Tool| self.agent.is_none_or(|(_, tools)| tools.contains(&tool));
        // It gives nothing that a call for each test would not.
        listed(tool) || tool == Tool::LatestResults && listed(Tool::LatestObservation)
    }

    pub async fn call(&mut self, call: ToolCall) -> Result<ToolResult> {
        if !self.may_call(call.tool()) {
            self.events.push(self.event(Kind::AccessDenied).tool(call.tool()).reason("not one of this agent's tools"));
            return Err(Error::Forbidden("This agent does not have that tool."));
        }
        let mut result = match self.run(&call).await {
            Err(Error::Unavailable(reason)) => ToolResult::unavailable(&reason),
            other => other?,
        };
        let row = self.scope.row();
        if row.import_unfinished {
            result.note(NoteKind::Incomplete, "An import of this chart has not finished, so it may be incomplete.");
        }
        if row.has_gaps {
            result.note(NoteKind::Incomplete, "This chart is incomplete: part of its export could not be imported.");
        }
        if row.patient.is_merged {
            result.note(
                NoteKind::NotChecked,
                "This record is linked to another of the same patient, which was not searched.",
            );
        }
        self.events.push(self.call_event(&call, &result));
        self.calls.push((call, result.clone()));
        Ok(result)
    }

    /// Like [`Self::call`], but a tool that the agent lacks is unavailable instead of an error.
    pub async fn try_call(&mut self, call: ToolCall) -> Result<ToolResult> {
        if let Some((_, result)) = self.calls.iter().find(|(earlier, _)| *earlier == call) {
            return Ok(result.clone());
        }
        match self.may_call(call.tool()) {
            true => self.call(call).await,
            false => Ok(ToolResult::unavailable("This agent cannot read that part of the chart.")),
        }
    }

    /// The flags are a safeguard of our own, so they are read whatever the agent's tools. The read is audited as usual.
    pub async fn review_flags_unasked(&mut self) -> Result<ToolResult> {
        let agent = self.agent;
        self.agent = agent.map(|(id, _)| (id, &[Tool::ReviewFlags][..]));
        let flags = self.try_call(ToolCall::ReviewFlags(crate::domain::tool::Nothing {})).await;
        self.agent = agent;
        flags
    }

    /// Loads sections side by side, which matters when each is a round trip to a live server.
    pub async fn prefetch(&mut self, sections: &[Section]) {
        let loads = sections.iter().map(|section| self.charts.shelf(self.clinician, self.scope, *section));
        for (section, loaded) in sections.iter().zip(futures_util::future::join_all(loads).await) {
            if let Err(Error::Unavailable(reason)) = loaded {
                self.failed.push((*section, reason));
            }
        }
    }

    /// Whether anything in a section has this name. It gives no fact, so it is not a read.
    pub async fn knows(&mut self, section: Section, name: &str) -> bool {
        self.shelf(section).await.is_ok_and(|shelf| match section {
            Section::Results => !tools::results::series_named(&shelf, name).is_empty(),
            _ => Name::given(section, Some(name), &shelf)
                .is_some_and(|name| shelf.entries().any(|entry| entry.is_called(&name))),
        })
    }

    /// Like [`Self::knows`], for the text of notes.
    pub async fn notes_mention(&mut self, words: &str) -> bool {
        let lens = self.lens();
        self.shelf(Section::Documents)
            .await
            .is_ok_and(|shelf| !tools::notes::search(&shelf, words, &lens).facts.is_empty())
    }

    /// A server that has failed once is not asked again in the same request.
    async fn shelf(&mut self, section: Section) -> Result<Arc<Shelf>> {
        if let Some((_, reason)) = self.failed.iter().find(|(failed, _)| *failed == section) {
            return Err(Error::Unavailable(reason.clone()));
        }
        let shelf = self.charts.shelf(self.clinician, self.scope, section).await;
        if let Err(Error::Unavailable(reason)) = &shelf {
            self.failed.push((section, reason.clone()));
        }
        shelf
    }

    async fn shelf_for(&mut self, call: &ToolCall, section: Section) -> Result<Arc<Shelf>> {
        let first = self.shelf(section).await?;
        if first.cuts().is_empty() {
            return Ok(first);
        }
        let need = Need::of(call, section, &first);
        self.charts.far_enough(self.scope, section, first, &need).await
    }

    async fn run(&mut self, call: &ToolCall) -> Result<ToolResult> {
        let lens = self.lens();
        let Some(section) = tools::section_of(call.tool()) else {
            return match call {
                ToolCall::ReviewFlags(_) => self.review_flags(call, &lens).await,
                _ => Ok(tools::lists::patient_details(self.scope.patient())),
            };
        };
        let shelf = self.shelf_for(call, section).await?;
        let mut result = tools::run(call, section, &shelf, &lens);
        if section == Section::Allergies
            && let Ok(problems) = self.shelf(Section::Conditions).await
        {
            tools::lists::add_allergies_among_problems(&shelf, &problems, &mut result);
        }
        shelf.shortfalls.iter().for_each(|shortfall| result.note(NoteKind::Incomplete, shortfall));
        // A search that fell short is never "none".
        if result.status == Status::NoneRecorded && !shelf.shortfalls.is_empty() {
            result.status = Status::Unavailable;
        }
        Ok(result)
    }

    async fn review_flags(&mut self, call: &ToolCall, lens: &Lens) -> Result<ToolResult> {
        self.prefetch(&Inputs::SECTIONS).await;
        let mut shelves = Vec::new();
        for section in Inputs::SECTIONS {
            shelves.push(match self.shelf_for(call, section).await {
                Err(Error::Unavailable(_)) => None,
                shelf => Some(shelf?),
            });
        }
        Ok(tools::flags::review(&Inputs { patient: self.scope.patient(), shelves, lens }))
    }

    fn event(&self, kind: Kind) -> Event {
        self.scope.about(self.clinician.event(kind)).thread(self.thread_id).agent(self.agent.map(|(id, _)| id))
    }

    fn call_event(&self, call: &ToolCall, result: &ToolResult) -> Event {
        let noted = result.notes.iter().flat_map(|note| crate::domain::markdown::cited_sources(&note.text));
        let resources = unique(result.facts.iter().flat_map(Fact::sources).map(str::to_owned).chain(noted));
        let mut event =
            self.event(Kind::ToolCall).tool(call.tool()).resources(resources).reason(<&str>::from(result.status));
        let Value::Object(arguments) = serde_json::json!(call) else { return event };
        let is_test = matches!(call.tool(), Tool::LatestObservation | Tool::ObservationHistory);
        for (name, value) in arguments.into_iter().filter(|(_, value)| !value.is_null()) {
            let text = value.as_str().unwrap_or_default();
            let known = is_test.then(|| TERMS.by_name(Family::Tests, text).first()?.test()?.loinc.first()).flatten();
            event = match (name.as_str(), known) {
                ("code", _) if regex!(r"^\d{1,7}-\d$").is_match(text) => event.input("code", text),
                ("name", Some(code)) => event.free_text("name", text).input("code", code.as_str()),
                ("code" | "name" | "query", _) => event.free_text(&name, text),
                _ => event.input(&name, value),
            };
        }
        event
    }

    /// For a caller that commits them along with its own.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.charts.journal.commit(self.take_events(), Changes::default()).await
    }

    /// Logs all the calls so far as one view of a page.
    pub async fn commit_as_view(mut self, page: &str) -> Result<()> {
        let resources = unique(self.take_events().iter().flat_map(Event::resources_read).cloned());
        self.charts.journal.record(self.event(Kind::ChartView).reason(page).resources(resources)).await
    }

    pub async fn named(&mut self, call: fn(Named) -> ToolCall, name: Option<&str>) -> Result<ToolResult> {
        self.try_call(call(Named::new(name))).await
    }

    /// Asks for the newest `few`, and for all only if there may be more and those were not `enough`.
    pub async fn newest(
        &mut self,
        call: impl Fn(Option<usize>) -> ToolCall,
        few: Option<usize>,
        enough: impl Fn(&[Fact]) -> bool,
    ) -> Result<ToolResult> {
        let result = self.try_call(call(few)).await?;
        match few.is_some_and(|few| result.facts.len() >= few) && !enough(&result.facts) {
            true => self.try_call(call(None)).await,
            false => Ok(result),
        }
    }
}

fn unique(references: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    references.filter(|reference| seen.insert(reference.clone())).collect()
}
