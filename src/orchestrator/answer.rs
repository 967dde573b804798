//! One agent's part of a reply, and merging the parts.

use crate::{
    audit::Event,
    chart::question::Query,
    domain::{
        chat::{AnsweredBy, Extra, Outcome, Reply, Verdict},
        markdown::{citation, cited_sources, escape},
        text::push_new,
        tool::Tool,
    },
    store::Changes,
};

pub const FOOTER: &str = "DISCLAIMER: Chartwarden informs and organises, but it is not a licensed healthcare provider. \
                          Change medicines or treatment only with the treating clinician.";

pub struct Answer {
    pub outcome: Outcome,
    /// Markdown.
    pub text: String,
    pub extras: Vec<Extra>,
    pub reading: Vec<String>,
    /// For the next turn's follow-ups.
    pub queries: Vec<Query>,
    pub tools: Vec<Tool>,
    pub answered_by: AnsweredBy,
    pub withheld: u32,
    pub unfinished: bool,
    /// These are committed with the turn's own audit row, before anything is sent.
    pub events: Vec<Event>,
    pub changes: Changes,
}

impl Answer {
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        let (extras, reading, queries, tools, answered_by, withheld, unfinished, events, changes) = Default::default();
        Self {
            outcome,
            text: text.into(),
            extras,
            reading,
            queries,
            tools,
            answered_by,
            withheld,
            unfinished,
            events,
            changes,
        }
    }

    pub fn answered(text: impl Into<String>) -> Self {
        Self::new(Outcome::Answered, text)
    }

    pub fn declined(text: impl Into<String>) -> Self {
        Self::new(Outcome::NotUnderstood, text)
    }

    pub fn with(mut self, extras: impl IntoIterator<Item = Extra>) -> Self {
        extras.into_iter().for_each(|extra| push_new(&mut self.extras, extra));
        self
    }

    pub fn cites_nothing(&self) -> bool {
        !citation().is_match(&self.text)
    }

    pub fn link(self, label: &str, path: String) -> Self {
        self.with([Extra::Link { label: label.to_owned(), path }])
    }

    /// Appends another part. The whole counts as answered if either was.
    pub fn and(mut self, other: Self) -> Self {
        self.outcome = if other.outcome == Outcome::Answered { other.outcome } else { self.outcome };
        self.text = format!("{}\n\n{}", self.text, other.text).trim().to_owned();
        self.reading.extend(other.reading);
        self.queries.extend(other.queries);
        other.tools.into_iter().for_each(|tool| push_new(&mut self.tools, tool));
        self.answered_by = if other.answered_by == AnsweredBy::Builtin { self.answered_by } else { other.answered_by };
        (self.withheld, self.unfinished) = (self.withheld + other.withheld, self.unfinished || other.unfinished);
        self.events.extend(other.events);
        self.changes = self.changes.and(other.changes);
        self.with(other.extras)
    }

    /// Several agents' parts, each under its agent's name.
    pub fn merge(parts: Vec<(&str, Self)>) -> Option<Self> {
        let is_several = parts.len() > 1;
        let headed = |(name, part): (&str, Self)| {
            if is_several { Self { text: format!("## {}\n\n{}", escape(name), part.text), ..part } } else { part }
        };
        parts.into_iter().map(headed).reduce(Self::and)
    }

    /// Strips any disclaimer of an agent's own, and appends the one footer.
    pub fn to_reply(&self, thread_id: &str, refusal: Option<Verdict>, agents: Vec<String>) -> Reply {
        let is_disclaimer = |line: &&str| {
            line.trim_start_matches(['*', '_', '>', ' '])
                .get(..11)
                .is_some_and(|start| start.eq_ignore_ascii_case("disclaimer:"))
        };
        let body = self
            .text
            .lines()
            .filter(|line| !is_disclaimer(line))
            .collect::<Vec<_>>()
            .join("\n")
            .replace("DISCLAIMER:", "Disclaimer:");
        Reply {
            thread_id: thread_id.to_owned(),
            outcome: self.outcome,
            refusal,
            agents,
            sources: cited_sources(&body),
            text: format!("{}\n\n{FOOTER}", body.trim()),
            withheld: self.withheld,
            answered_by: self.answered_by,
            reading: self.reading.clone(),
            tools: self.tools.clone(),
            unfinished: self.unfinished,
            extras: self.extras.clone(),
        }
    }
}
