//! From one clause's tokens to queries.

mod qualifiers;

use super::{
    Declined, Query, Topic, When,
    lexer::{Cue, Token},
};
use crate::{
    chart::terms::{Concept, Family, TERMS},
    regex,
};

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
const ABOUT_MEDICINES: [Cue; 5] = [Cue::Held, Cue::Dose, Cue::Started, Cue::Stopped, Cue::Why];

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

fn topic_for(family: Family) -> Topic {
    match family {
        Family::Tests => Topic::Results,
        Family::Medicines => Topic::Medicines,
        Family::Conditions => Topic::Conditions,
        Family::Procedures => Topic::Procedures,
        Family::Vaccines => Topic::Immunizations,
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

    fn topics(&self) -> Vec<Topic> {
        let mut topics = Vec::new();
        for token in &self.0 {
            if let Token::Cue(cue, _) = token {
                topic_of(*cue).into_iter().for_each(|topic| crate::domain::text::push_new(&mut topics, topic));
            }
        }
        // "Drug allergies", "medication alerts", "lab summary": the first word only narrows the second.
        let absorbed: &[(Topic, &[Topic])] = &[
            (Topic::Medicines, &[Topic::Allergies, Topic::Flags]),
            (Topic::Documents, &[Topic::Notes, Topic::Results]),
            (Topic::Visits, &[Topic::Documents, Topic::Brief, Topic::Notes]),
            (
                Topic::Summary,
                &[Topic::Results, Topic::Medicines, Topic::Conditions, Topic::Allergies, Topic::Visits, Topic::Brief],
            ),
        ];
        let all = topics.clone();
        topics.retain(|topic| {
            !absorbed.iter().any(|(weak, strong)| weak == topic && strong.iter().any(|strong| all.contains(strong)))
        });
        topics
    }

    fn subjects(&self, earlier: Option<&Query>) -> Result<Vec<Query>, Declined> {
        let topics = self.topics();
        let span = self.name_span();
        // "Discuss" and "refer to" start a search only where the notes are named.
        let is_search = self.has(Cue::Documents) || self.0.iter().any(|token| matches!(token, Token::Cue(Cue::Notes, words) if regex!("note|mention|search|writ|document|text").is_match(words)));
        if topics.contains(&Topic::Notes)
            && (!is_search
                || self.has_any(&[Cue::First, Cue::Count])
                || span.as_ref().is_some_and(|span| span.split(' ').count() > 4))
        {
            return Err(Declined::NotALookup);
        }
        if topics.contains(&Topic::Notes)
            || topics == [Topic::Documents]
                && self.unknown_words().is_some()
                && self.0.iter().any(|token| matches!(token, Token::Cue(_, word) if word == "notes"))
        {
            let words = self.0.iter().filter_map(|token| match token {
                Token::Cue(cue, words)
                    if topic_of(*cue).is_some_and(|topic| ![Topic::Notes, Topic::Documents].contains(&topic))
                        || *cue == Cue::OtherPerson =>
                {
                    Some(words.clone())
                }
                _ => None,
            });
            let query =
                span.or_else(|| words.reduce(|all, word| format!("{all} {word}"))).ok_or(Declined::NotALookup)?;
            return Ok(vec![Query::about(Topic::Notes, Some(&query))]);
        }
        let kinds = [(Cue::Admissions, "inpatient"), (Cue::EmergencyVisits, "emergency")];
        let kind_of_visit = kinds.into_iter().find(|(cue, _)| self.has(*cue)).map(|(_, kind)| kind);
        // "Admitted with pneumonia" is a kind of visit, and what it was for.
        let of_kind =
            |span: Option<String>| span.map(|span| kind_of_visit.map_or(span.clone(), |kind| format!("{kind} {span}")));
        if let Some(unknown) = self.unknown_words() {
            let topic = match topics[..] {
                [topic] if topic.section().is_some() => topic,
                // "The discharge summary."
                [Topic::Summary] => {
                    return Ok(vec![Query {
                        name_is_unknown: true,
                        ..Query::about(Topic::Documents, span.as_deref())
                    }]);
                }
                [] if self
                    .words_of(&[Cue::Taking])
                    .is_some_and(|verb| verb.starts_with("prescri") || verb.starts_with("tak")) =>
                {
                    Topic::Medicines
                }
                [] => Topic::Unknown,
                _ => return Err(Declined::Words(unknown, None)),
            };
            return Ok(vec![Query { name_is_unknown: true, ..Query::about(topic, of_kind(span).as_deref()) }]);
        }
        if span.is_none()
            && topics.len() == 2
            && [Topic::Visits, Topic::Allergies].iter().all(|topic| topics.contains(topic))
        {
            return Ok(vec![Query::about(Topic::Visits, Some("allergy"))]);
        } else if span.is_none() {
            return Ok(topics
                .iter()
                .map(|topic| Query::about(*topic, kind_of_visit.filter(|_| *topic == Topic::Visits)))
                .collect());
        }
        let queries = self
            .names()
            .map(|(concepts, name)| self.named(concepts, name, &topics, earlier))
            .collect::<Option<Vec<_>>>();
        let queries = queries.filter(|queries| queries.iter().all(|query| query[0].topic == queries[0][0].topic));
        // Two kinds of thing in one breath, such as "A1c on metformin", or a label that only this chart has.
        let (topic, name) = match topics[..] {
            [Topic::Visits] => (Topic::Visits, of_kind(span)),
            _ => (Topic::Unknown, span),
        };
        Ok(queries.map_or_else(
            || vec![Query { name_is_unknown: true, ..Query::about(topic, name.as_deref()) }],
            |queries| queries.concat(),
        ))
    }

    /// Settles what a name means from the words around it: "potassium" may be a result or a medicine.
    fn named(&self, concepts: &[Concept], name: &str, topics: &[Topic], earlier: Option<&Query>) -> Option<Vec<Query>> {
        let of = |family: Family| concepts.iter().find(|concept| concept.family() == family);
        let can_be = |topic: Topic| {
            topic == Topic::Allergies || concepts.iter().any(|concept| topic_for(concept.family()) == topic)
        };
        let for_condition = |topic: Topic| {
            Some(Query { purpose: Some(of(Family::Conditions)?.id().to_owned()), ..Query::about(topic, None) })
        };
        // "On potassium" is about a medicine, but "potassium on the last check" is not.
        let mut before_name = self.0.iter().take_while(|token| !matches!(token, Token::Named(..)));
        let is_on = before_name.any(|token| matches!(token, Token::Cue(Cue::Taking, _)));
        let takes = (is_on
            || self.words_of(&[Cue::Taking]).is_some_and(|verb| verb != "on" || !can_be(Topic::Results))
            || self.has_any(&ABOUT_MEDICINES))
            && !self.has(Cue::Value);
        let is_for = self
            .0
            .iter()
            .take_while(|token| !matches!(token, Token::Named(..)))
            .any(|token| **token == Token::Cue(Cue::Plain, "for".into()));
        // "What is she on for her blood pressure?" is not about the test.
        if is_for
            && (is_on || topics == [Topic::Medicines])
            && !can_be(Topic::Conditions)
            && !can_be(Topic::Medicines)
            && can_be(Topic::Results)
        {
            let class = format!("{name} medicine");
            return (!TERMS.by_name(Family::Medicines, &class).is_empty())
                .then(|| vec![Query::about(Topic::Medicines, Some(&class))]);
        }
        let topic = match topics {
            [topic] if can_be(*topic) => *topic,
            [topic @ (Topic::Medicines | Topic::Results)] => return Some(vec![for_condition(*topic)?]),
            [Topic::Summary] if of(Family::Conditions).is_some() && of(Family::Tests).is_none() => {
                return Some(vec![
                    Query::about(Topic::Conditions, Some(name)),
                    for_condition(Topic::Medicines)?,
                    for_condition(Topic::Results)?,
                ]);
            }
            [Topic::Documents] => Topic::Notes,
            [] if takes && can_be(Topic::Medicines) => Topic::Medicines,
            // "Does she take magnesium?" is not about the test, though the tables know only that by the name.
            [] if can_be(Topic::Results)
                && self
                    .0
                    .windows(2)
                    .any(|pair| matches!(pair, [Token::Cue(Cue::Taking, verb), Token::Named(..)] if verb != "on")) =>
            {
                return Some(vec![Query { name_is_unknown: true, ..Query::about(Topic::Medicines, Some(name)) }]);
            }
            [] if !can_be(Topic::Results)
                && !can_be(Topic::Procedures)
                && can_be(Topic::Conditions)
                && self.has(Cue::Value) =>
            {
                return Some(vec![for_condition(Topic::Results)?]);
            }
            [] if self.has(Cue::Taking)
                && self.0.iter().any(|token| **token == Token::Cue(Cue::Plain, "for".into()))
                && can_be(Topic::Conditions) =>
            {
                return Some(vec![for_condition(Topic::Medicines)?]);
            }
            [] | [Topic::Summary] => {
                let carried = earlier.map(|earlier| earlier.topic).filter(|topic| {
                    // After "furosemide dose", "and last potassium" is still the test.
                    can_be(*topic)
                        && !(*topic == Topic::Medicines && can_be(Topic::Results) && self.0.len() > 1)
                        && (*topic != Topic::Allergies || self.0.len() == 1 && can_be(Topic::Medicines))
                });
                // "The last flu" or "the first hep B" is something that was done.
                let is_event = (self.has_any(&[Cue::Latest, Cue::First]) && !self.has(Cue::Started)
                    || self.words_of(&[Cue::All]) == Some("series"))
                    && !can_be(Topic::Results);
                carried
                    .or([Topic::Procedures, Topic::Immunizations].into_iter().find(|topic| is_event && can_be(*topic)))
                    .or_else(|| Family::ALL.into_iter().find(|family| of(*family).is_some()).map(topic_for))?
            }
            _ => return None,
        };
        Some(vec![Query::about(topic, Some(name))])
    }
}
