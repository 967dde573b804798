//! What a clause is about: which part of the chart, and under which name.

use super::{Clause, topic_of};
use crate::{
    chart::{
        question::{
            Declined, Query, Topic,
            lexer::{Cue, Token},
        },
        terms::{Concept, Family, TERMS},
    },
    regex,
};

const ABOUT_MEDICINES: [Cue; 5] = [Cue::Held, Cue::Dose, Cue::Started, Cue::Stopped, Cue::Why];

fn topic_for(family: Family) -> Topic {
    match family {
        Family::Tests => Topic::Results,
        Family::Medicines => Topic::Medicines,
        Family::Conditions => Topic::Conditions,
        Family::Procedures => Topic::Procedures,
        Family::Vaccines => Topic::Immunizations,
    }
}

impl Clause<'_> {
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

    pub(super) fn subjects(&self, earlier: Option<&Query>) -> Result<Vec<Query>, Declined> {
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
