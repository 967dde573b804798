//! Reading a question about the chart. Every word must be accounted for, or the question is declined.

mod clause;
mod harmless;
mod lexer;
mod reword;
pub mod roles;
mod spelling;
mod time;

use chrono::NaiveDate;
pub use harmless::{asks_for_record, is_plain_lookup};
pub use reword::{Reworded, may_name_someone, reword};
use serde::{Deserialize, Serialize};
pub use time::{NUMBER_WORDS, find_date, find_window, point_pattern, readings};

use self::{
    clause::Clause,
    lexer::{Cue, Token},
};
use super::{Section, terms::TERMS};
use crate::{
    domain::{
        date::Period,
        fact::{Fact, moments},
        text::{fold, push_new, words},
    },
    regex,
};

const LONGEST_QUESTION: usize = 600;
const MOST_QUERIES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Topic {
    Results,
    Medicines,
    Conditions,
    Allergies,
    Immunizations,
    Procedures,
    Visits,
    Documents,
    Notes,
    Coverage,
    Flags,
    Summary,
    Brief,
    Details,
    /// A name that only the chart itself can place.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pick {
    /// The newest few.
    Latest(usize),
    /// So many steps back from the newest.
    Previous(usize),
    First,
    Highest,
    Lowest,
    Count,
    Average,
    Trend,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum When {
    During(Period),
    SinceLastVisit,
    AtLastVisit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Filter {
    Threshold {
        above: bool,
        inclusive: bool,
        value: f64,
        unit: Option<String>,
    },
    /// Against the recorded range.
    High,
    Low,
    OutOfRange,
    InRange,
    Active,
    Started,
    Ended,
    Held,
    /// Of any status.
    Ever,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub topic: Topic,
    pub name: Option<String>,
    /// The name is in no table, so finding nothing under it proves nothing.
    pub name_is_unknown: bool,
    /// A condition's id: only the results or medicines that go with it.
    pub purpose: Option<String>,
    pub pick: Option<Pick>,
    pub when: Option<When>,
    pub filter: Option<Filter>,
    /// The UCUM unit that results are wanted in.
    pub unit: Option<String>,
    pub wants_range: bool,
    pub wants_reason: bool,
}

#[derive(Debug, PartialEq)]
pub enum Declined {
    OtherPerson,
    Future,
    /// Words that could not be honoured, and what could be answered without them.
    Words(String, Option<String>),
    AmbiguousDate(String),
    NotALookup,
}

pub struct Reading {
    pub queries: Vec<Query>,
    /// Typos, each with what it was read as.
    pub corrections: Vec<(String, String)>,
    /// What rewording set aside.
    pub asides: Vec<String>,
    /// Its names are free of stray words and lean on no earlier question, so one that is unknown may be in the notes.
    pub may_search_notes: bool,
}

impl Pick {
    /// How many of the newest entries to read first, where a few may be enough.
    pub fn few(self) -> Option<usize> {
        match self {
            Self::Latest(count) => Some(count),
            // Room for entries that tie on the way back.
            Self::Previous(steps) => Some(2 * (steps + 1)),
            _ => None,
        }
    }

    pub fn is_among(self, newest: &[Fact]) -> bool {
        match self {
            Self::Previous(steps) => moments(newest).nth(steps).is_some(),
            _ => self.few().is_none_or(|few| newest.len() >= few),
        }
    }
}

impl Filter {
    pub fn is_on_value(&self) -> bool {
        !matches!(self, Self::Active | Self::Started | Self::Ended | Self::Held | Self::Ever)
    }
}

impl Topic {
    pub fn section(self) -> Option<Section> {
        Some(match self {
            Self::Results => Section::Results,
            Self::Medicines => Section::Medicines,
            Self::Conditions => Section::Conditions,
            Self::Allergies => Section::Allergies,
            Self::Immunizations => Section::Immunizations,
            Self::Procedures => Section::Procedures,
            Self::Visits => Section::Encounters,
            Self::Documents => Section::Documents,
            _ => return None,
        })
    }
}

/// "What does a TSH measure?"
fn asks_purpose(question: &str) -> bool {
    regex!(r"(?i)^\s*what (?:do|does) .* (?:measure|check|(?:test|check|look|stand) for)\W*$").is_match(question)
}

/// "What is metformin?" can be read as a look-up, but more likely asks what the word means.
pub fn asks_meaning(question: &str) -> bool {
    let folded = fold(question);
    let term = regex!(r"^(?:whats|what (?:is|are)|tell me about) (?:an? )?(.*?)\W*$").captures(&folded);
    asks_purpose(question) || term.is_some_and(|term| !TERMS.lexicon.exactly(&words(&term[1])).is_empty())
}

/// `earlier` is how the thread's last question was read, for follow-ups.
pub fn read(question: &str, today: NaiveDate, earlier: &[Query]) -> Result<Reading, Declined> {
    if question.len() > LONGEST_QUESTION || asks_purpose(question) {
        return Err(Declined::NotALookup);
    }
    let lexed = lexer::lex(question, today)?;
    let clauses = clause::split(&lexed.tokens);
    let continues = matches!(lexed.tokens.first(), Some(Token::Cue(Cue::Join | Cue::Follow, _)));
    let mut queries: Vec<Query> = Vec::new();
    let mut before = earlier.to_vec();
    for (index, clause) in clauses.iter().enumerate() {
        let later_subject = clauses[index + 1..].iter().find(|later| later.has_subject());
        before = match later_subject
            .filter(|_| !clause.has_subject() && queries.is_empty() || clause.leads_into_next(index, &queries))
        {
            // "Highest and lowest glucose".
            Some(later) => clause.with_subject_of(later).queries(&[], false)?,
            None => clause
                .sharing(clauses.get(index + 1))
                .queries(&before, index > 0 || continues || clause.has(Cue::Follow))?,
        };
        before.iter().for_each(|query| push_new(&mut queries, query.clone()));
    }
    // Any word may be an allergen, but "Ann's" is a person.
    let is_owner = |name: &String| regex!(r"\w+['’]s\b").find_iter(question).any(|owner| fold(owner.as_str()) == *name);
    if queries
        .iter()
        .any(|query| query.topic == Topic::Allergies && query.name_is_unknown && query.name.iter().any(is_owner))
    {
        return Err(Declined::OtherPerson);
    }
    match queries.len() {
        1..=MOST_QUERIES => {
            Ok(Reading { queries, corrections: lexed.corrections, asides: Vec::new(), may_search_notes: false })
        }
        _ => Err(Declined::NotALookup),
    }
}

impl Clause<'_> {
    /// After "latest A1c," a clause of "highest" in ", highest and lowest LDL" belongs to what follows.
    fn leads_into_next(&self, index: usize, so_far: &[Query]) -> bool {
        index > 0 && !so_far.is_empty() && !self.has_subject() && self.is_bare_pick()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(question: &str) -> Result<Vec<Query>, Declined> {
        read(question, NaiveDate::from_ymd_opt(2026, 6, 15).unwrap(), &[]).map(|reading| reading.queries)
    }

    #[test]
    fn a_qualifier_that_cannot_be_honoured_is_never_dropped() {
        for question in [
            "worst potassium",
            "her sister's potassium",
            "LDL next spring",
            "highest metformin",
            "BP before metformin",
            "A1c on 03/04/2025",
        ] {
            assert!(reading(question).is_err() || reading(question).unwrap()[0].name_is_unknown, "{question}");
        }
    }

    #[test]
    fn a_real_name_is_never_corrected_into_another() {
        for (question, name) in [
            ("latest lactase", "lactase"),
            ("on prednisolone?", "prednisolone"),
            ("last creatine", "creatine"),
            ("last potasium", "potassium"),
        ] {
            assert_eq!(reading(question).unwrap()[0].name.as_deref(), Some(name));
        }
    }
}
