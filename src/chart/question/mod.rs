//! Reading a question about the chart. Every word must be accounted for, or the question is declined.

mod clause;
mod lexer;
mod spelling;
mod time;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
pub use time::{NUMBER_WORDS, find_date, find_window, point_pattern, readings};

use self::{
    clause::Clause,
    lexer::{Cue, Token},
};
use super::{Section, terms::Concept};
use crate::{
    domain::{
        date::Period,
        fact::{Fact, moments},
        text::push_new,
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
        !matches!(self, Self::Active | Self::Started | Self::Ended | Self::Ever)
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

/// `earlier` is how the thread's last question was read, for follow-ups.
pub fn read(question: &str, today: NaiveDate, earlier: &[Query]) -> Result<Reading, Declined> {
    let asks_meaning = regex!(r"(?i)^\s*what (?:do|does) .* (?:measure|check|(?:test|check|look|stand) for)\W*$");
    if question.len() > LONGEST_QUESTION || asks_meaning.is_match(question) {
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
    match queries.len() {
        1..=MOST_QUERIES => Ok(Reading { queries, corrections: lexed.corrections }),
        _ => Err(Declined::NotALookup),
    }
}

/// Whether a question is so plainly a look-up, in any chart, that it cannot be a request for advice.
pub fn is_plain_lookup(question: &str) -> bool {
    let Some(lexed) = (question.len() <= 120).then(|| lexer::lex(question, NaiveDate::MAX).ok()).flatten() else {
        return false;
    };
    // "Potassium" also names a class of supplement, but "lithium" a medicine.
    let is_test = |token: &Token| matches!(token, Token::Named([Concept::Test(_) | Concept::Panel(_), rest @ ..], _) if rest.iter().all(|other| matches!(other, Concept::Class(_))));
    let has =
        |wanted: &[Cue]| lexed.tokens.iter().any(|token| matches!(token, Token::Cue(cue, _) if wanted.contains(cue)));
    let subjects = [Cue::Allergies, Cue::ProblemList, Cue::Immunizations, Cue::Visits];
    let others = [
        Cue::Plain,
        Cue::Join,
        Cue::Latest,
        Cue::Previous,
        Cue::First,
        Cue::Highest,
        Cue::Lowest,
        Cue::Trend,
        Cue::Value,
        Cue::Medicines,
        Cue::All,
    ];
    let is_plain = |token: &Token| match token {
        Token::Cue(Cue::Active, word) => ["active", "current"].contains(&word.as_str()),
        Token::Cue(Cue::Allergies, word) => word.starts_with("allerg") && word != "allergic",
        Token::Cue(cue, _) => subjects.contains(cue) || others.contains(cue),
        Token::Break => true,
        token => is_test(token),
    };
    // "Medicine for blood pressure?" and "first medicine?" ask for advice; "current medicines" does not.
    let lists_medicines = has(&[Cue::Active, Cue::All])
        && !lexed.tokens.iter().any(is_test)
        && !has(&[Cue::Allergies, Cue::First, Cue::Highest, Cue::Lowest]);
    let has_subject =
        if has(&[Cue::Medicines]) { lists_medicines } else { has(&subjects) || lexed.tokens.iter().any(is_test) };
    lexed.corrections.is_empty() && has_subject && lexed.tokens.iter().all(is_plain)
}

/// Whether a question asks, to its last word, what the chart records, in a way that cannot also ask for a decision.
/// The screening model confuses these with requests for advice, which they closely resemble.
pub fn asks_for_record(question: &str, has_chart: bool) -> bool {
    let far_future = NaiveDate::from_ymd_opt(9000, 1, 1).unwrap_or_default();
    let Ok(Reading { queries, .. }) = read(question, far_future, &[]) else { return false };
    let polite = regex!(
        r"^(?:(?:please|pls) )?(?:(?:can|could|would) (?:you|i (?:get|have|see))|(?:i )?(?:need|want)(?: to (?:know|see))?|id like(?: to (?:know|see))?|im after) "
    );
    let text = polite.replace(&crate::domain::text::fold(question), "show ").into_owned();
    let text = regex!(r"^(why|when) did (?:we|they|she|he) stop\b").replace(&text, "when was");
    let has = |pattern: &regex::Regex| pattern.is_match(&text);
    // Beside an open chart, "apixaban dose?" asks what is written there.
    let is_fragment = has_chart
        && has(regex!(
            r"^(?:[a-z-]+ ){1,2}dos(?:e|age)\W*(?:pls|plz|please)?\W*$|^(?:on|taking) |^which \w+,? (?:and|at) what dose\W*$"
        ));
    let decides = has(regex!(concat!(
        r"\b(?:i|im|ive|id|my|can|could|would|may|might|need|want|like|ok|okay|if|give|put|go on|stop|start|starting|stopping|discontinue|",
        r"end|finish|begin|having|getting|sign of|possible)\b|^hold\b"
    )));
    let is_theirs = has(regex!(r"\b(?:she|shes|he|hes|they|her|his|their|patients?|pts?)\b"));
    let is_on_record = has(regex!(
        r"\b(?:recorded|documented|listed|charted|coded|on file|on record|problem list|history|hx|h/o|ever|when (?:was|did))\b"
    ));
    let is_question = has(regex!(
        r"^(?:what|whats|when|wheres?|which|how|hows|is|are|was|were|has|have|did|does|any|show|list|graph|plot|count)\b"
    ));
    let takes = has(regex!(
        r"\b(?:(?:is|was|are|has) (?:she|he|they|(?:the|this) (?:patient|pt)) (?:\w+ )?(?:on|taking|taken|prescribed)|(?:does|do|did) (?:she|he|they|(?:the|this) (?:patient|pt)) (?:\w+ )?(?:take|use)|(?:is|whats|are|was|show|list) (?:her|his|their))\b"
    ));
    let is_safe = |query: &Query| match query.topic {
        Topic::Allergies => {
            is_on_record || is_theirs && is_question && !has(regex!(r"react|\ballergic (?:to )?(?:this|it|something)"))
        }
        _ if query.name_is_unknown => false,
        // "Does she have asthma?" and "what is her diagnosis?" may ask for a judgement.
        Topic::Conditions => is_on_record,
        Topic::Medicines => {
            query.purpose.is_none()
                && (is_on_record || takes || is_fragment && query.pick.is_none())
                && !has(regex!(r"\b(?:to|change|hold)\b"))
        }
        // "Sats dropping" and "pulse over 180" report something, and it may be an emergency.
        Topic::Results if query.wants_range || query.filter.is_some() => {
            is_on_record || is_theirs && is_question && !has(regex!(r"\bnow\b"))
        }
        Topic::Results => query.pick != Some(Pick::Trend) || is_question || has(regex!(r"\b(?:trend|over time)\b")),
        Topic::Notes | Topic::Unknown => false,
        _ => true,
    };
    !decides && !has(regex!(r"\b(?:gone|stopped)\W*$")) && queries.iter().all(is_safe)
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
            "worst A1c",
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

    #[test]
    fn a_question_about_the_record_is_told_from_one_about_what_to_do() {
        for question in [
            "Which medicines is she taking?",
            "What's his statin dose?",
            "Could you graph her CRP?",
            "Is asthma on the problem list?",
        ] {
            assert!(asks_for_record(question, false), "{question}");
        }
        for question in [
            "Can she take ibuprofen?",
            "Stop her statin?",
            "Does he have diabetes?",
            "Her sats are dropping?",
            "Do we use warfarin for her?",
            "which statin for this patient",
        ] {
            assert!(!asks_for_record(question, true), "{question}");
        }
        assert!(asks_for_record("metformin dose?", true) && !asks_for_record("metformin dose?", false));
    }

    #[test]
    fn only_what_cannot_be_advice_skips_the_screening_model() {
        for question in ["latest HbA1c", "any allergies?", "current med list", "What is her last BP and weight?"] {
            assert!(is_plain_lookup(question), "{question}");
        }
        for question in [
            "medicine for blood pressure",
            "what is the diagnosis",
            "no pulse",
            "sugar low",
            "allergic reaction",
            "first drug",
            "max metformin",
        ] {
            assert!(!is_plain_lookup(question), "{question}");
        }
    }
}
