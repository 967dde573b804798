//! From one clause's tokens to queries.

mod qualifiers;
mod subjects;

use super::{
    Declined, Query, Topic, When,
    lexer::{Cue, Token},
};
use crate::chart::terms::{Concept, Family};

#[derive(Clone)]
pub struct Clause<'a>(Vec<&'a Token>);

/// Splits at punctuation and "and". A piece with no subject and nothing to pick, such as ", ever?", joins its neighbour.
pub fn split(tokens: &[Token]) -> Vec<Clause<'_>> {
    let mut clauses: Vec<Clause> = Vec::new();
    for piece in tokens.split(|token| matches!(token, Token::Break | Token::Cue(Cue::Join, _))) {
        let piece = Clause(piece.iter().collect());
        let stands_alone = |clause: &Clause| clause.has_subject() || clause.has_any(&PICKS);
        let completes = |last: &Clause| {
            let only_picks = !piece.has_subject() && !last.has_any(&PICKS) && last.when().is_none();
            let other_window = last.when().is_some() && piece.when().is_some();
            !stands_alone(last)
                || !stands_alone(&piece) && !other_window
                || only_picks
                || piece.has(Cue::Notes) && piece.name_span().is_none()
                || last.has(Cue::Notes) && last.unknown_words().is_none() && last.names().next().is_none()
        };
        match clauses.last_mut() {
            Some(last) if completes(last) => last.0.extend(piece.0),
            _ => clauses.push(piece),
        }
    }
    clauses
}

const PICKS: [Cue; 11] = [
    Cue::Worst,
    Cue::Best,
    Cue::Latest,
    Cue::Previous,
    Cue::First,
    Cue::Highest,
    Cue::Lowest,
    Cue::Count,
    Cue::Average,
    Cue::Trend,
    Cue::Change,
];

fn topic_of(cue: Cue) -> Option<Topic> {
    Some(match cue {
        Cue::Medicines => Topic::Medicines,
        Cue::Conditions | Cue::ProblemList | Cue::MedicalHistory => Topic::Conditions,
        Cue::Allergies => Topic::Allergies,
        Cue::Immunizations => Topic::Immunizations,
        Cue::Procedures => Topic::Procedures,
        Cue::Visits | Cue::LastVisit | Cue::Admissions | Cue::EmergencyVisits => Topic::Visits,
        Cue::Coverage => Topic::Coverage,
        Cue::Notes => Topic::Notes,
        Cue::Documents => Topic::Documents,
        Cue::Flags => Topic::Flags,
        Cue::Summary => Topic::Summary,
        Cue::Brief => Topic::Brief,
        Cue::Results => Topic::Results,
        Cue::Details => Topic::Details,
        _ => return None,
    })
}

fn is_subject(token: &Token) -> bool {
    match token {
        Token::Cue(cue, _) => topic_of(*cue).is_some(),
        token => matches!(token, Token::Named(..) | Token::Unknown(_)),
    }
}

impl Query {
    fn about(topic: Topic, name: Option<&str>) -> Self {
        let name = name.map(str::to_owned);
        Self {
            topic,
            name,
            name_is_unknown: false,
            purpose: None,
            pick: None,
            when: None,
            filter: None,
            unit: None,
            wants_range: false,
            wants_reason: false,
        }
    }
}

impl<'a> Clause<'a> {
    fn words_of(&self, wanted: &[Cue]) -> Option<&'a str> {
        self.0.iter().find_map(|token| {
            if let Token::Cue(cue, words) = token { wanted.contains(cue).then_some(words.as_str()) } else { None }
        })
    }

    fn has_any(&self, wanted: &[Cue]) -> bool {
        self.words_of(wanted).is_some()
    }

    pub fn has(&self, wanted: Cue) -> bool {
        self.has_any(&[wanted])
    }

    pub fn has_subject(&self) -> bool {
        self.0.iter().any(|token| is_subject(token))
    }

    pub fn is_bare_pick(&self) -> bool {
        matches!(self.0[..], [Token::Cue(cue, _)] if PICKS.contains(cue))
    }

    fn when(&self) -> Option<When> {
        self.0.iter().find_map(|token| if let Token::When(when) = token { Some(*when) } else { None })
    }

    fn names(&self) -> impl Iterator<Item = (&'static [Concept], &'a str)> {
        self.0.iter().filter_map(|token| {
            if let Token::Named(concepts, words) = token { Some((*concepts, words.as_str())) } else { None }
        })
    }

    fn numbers(&self) -> Vec<(f64, Option<String>)> {
        self.0
            .iter()
            .filter_map(
                |token| if let Token::Number(value, unit) = token { Some((*value, unit.clone())) } else { None },
            )
            .collect()
    }

    fn unknown_words(&self) -> Option<String> {
        let words: Vec<&str> = self
            .0
            .iter()
            .filter_map(|token| if let Token::Unknown(word) = token { Some(word.as_str()) } else { None })
            .collect();
        (!words.is_empty()).then(|| words.join(" "))
    }

    /// From the first name or unknown word to the last, less any small words between.
    fn name_span(&self) -> Option<String> {
        let is_name = |token: &&Token| matches!(token, Token::Named(..) | Token::Unknown(_));
        let span = &self.0[self.0.iter().position(is_name)?..=self.0.iter().rposition(is_name)?];
        let words = span.iter().filter_map(|token| match token {
            Token::Cue(Cue::Plain | Cue::Filler | Cue::Notes | Cue::Documents, _)
            | Token::When(_)
            | Token::Unit(_)
            | Token::Break => None,
            token => Some(token.words()),
        });
        Some(words.collect::<Vec<_>>().join(" "))
    }

    pub fn with_subject_of(&self, other: &Self) -> Self {
        let wanted = |token: &&&Token| is_subject(token) || matches!(token, Token::When(_)) && self.when().is_none();
        Self(self.0.iter().chain(other.0.iter().filter(wanted)).copied().collect())
    }

    /// In "A1c and LDL in 2019" and "sodium and potassium trend", what trails the list applies to all of it.
    pub fn sharing(&self, next: Option<&Self>) -> Self {
        let Some(next) = next.filter(|next| {
            next.0.first().is_some_and(|first| is_subject(first)) && self.when().is_none() && !self.has_any(&PICKS)
        }) else {
            return self.clone();
        };
        let families = |clause: &Self| {
            clause.names().next().and_then(|(concepts, _)| concepts.first()).map(|concept| concept.family())
        };
        let trailing = next.0.iter().filter(|token| match token {
            Token::When(_) => families(self) == families(next),
            Token::Cue(Cue::Trend | Cue::Change | Cue::All, _) => {
                families(self) == Some(Family::Tests) && families(next) == Some(Family::Tests)
            }
            Token::Cue(Cue::Immunizations, _) => {
                self.names().any(|(concepts, _)| concepts.iter().any(|concept| concept.family() == Family::Vaccines))
            }
            _ => false,
        });
        Self(self.0.iter().chain(trailing).copied().collect())
    }

    /// `before` are the queries just before this clause; `continues` says that it carries on from them.
    pub fn queries(&self, before: &[Query], continues: bool) -> Result<Vec<Query>, Declined> {
        let is_search = self.has(Cue::Notes);
        if self.has(Cue::OtherPerson) && !is_search {
            return Err(Declined::OtherPerson);
        } else if self.has(Cue::Future) && !is_search {
            return Err(Declined::Future);
        }
        let is_empty =
            self.0.iter().all(|token| matches!(token, Token::Cue(Cue::Plain | Cue::Filler | Cue::Follow, _)));
        let subjects = match self.subjects(before.first().filter(|_| continues))? {
            subjects if !subjects.is_empty() => subjects,
            _ if is_empty && self.words_of(&[Cue::Plain]).is_none_or(|word| !["when", "date"].contains(&word)) => {
                return Ok(Vec::new());
            }
            _ if before.is_empty() && self.has_any(&[Cue::Taking, Cue::Held, Cue::Stopped]) => {
                vec![Query::about(Topic::Medicines, None)]
            }
            _ if before.is_empty() && self.has(Cue::Value) => vec![Query::about(Topic::Results, None)],
            _ if before.is_empty() && self.has(Cue::Change) && self.when() == Some(When::SinceLastVisit) => {
                return Ok(vec![Query::about(Topic::Brief, None)]);
            }
            _ => {
                return before
                    .iter()
                    .map(|earlier| {
                        self.qualify(
                            Query { pick: None, when: None, filter: None, ..earlier.clone() },
                            Some(earlier),
                            true,
                        )
                    })
                    .collect();
            }
        };
        let qualify = |query: Query| {
            let same = before.iter().find(|earlier| earlier.topic == query.topic && earlier.name == query.name);
            self.qualify(
                query.clone(),
                same.or(before.first().filter(|earlier| continues && earlier.topic == query.topic)),
                same.is_some(),
            )
        };
        subjects.into_iter().map(qualify).collect()
    }
}
