//! What a clause says about its subject: which to pick, when, and with what filter.

use super::{Clause, is_subject};
use crate::chart::{
    question::{
        Declined, Filter, Pick, Query, Topic,
        lexer::{Cue, Token},
    },
    terms::{Family, TERMS, Test},
};

impl Query {
    fn test(&self) -> Option<&'static Test> {
        TERMS.by_name(Family::Tests, self.name.as_ref()?).first()?.test()
    }
}

impl Clause<'_> {
    /// Applies this clause's qualifiers, or declines those that the topic cannot honour.
    pub(super) fn qualify(
        &self,
        mut query: Query,
        earlier: Option<&Query>,
        same_subject: bool,
    ) -> Result<Query, Declined> {
        let decline =
            |words: &str| Declined::Words(words.to_owned(), query.name.clone().filter(|_| !query.name_is_unknown));
        let is_result = matches!(query.topic, Topic::Results | Topic::Unknown);
        let has_status = matches!(query.topic, Topic::Medicines | Topic::Conditions | Topic::Unknown);
        // Each entry is shown with its first and last day.
        let has_span = matches!(query.topic, Topic::Notes | Topic::Procedures | Topic::Immunizations);
        let is_fixed = query.topic.section().is_none() && !matches!(query.topic, Topic::Unknown | Topic::Notes)
            || query.topic == Topic::Allergies;
        let unsupported: &[(bool, &[Cue])] = &[
            (
                !is_result,
                &[
                    Cue::Highest,
                    Cue::Lowest,
                    Cue::Average,
                    Cue::Above,
                    Cue::Below,
                    Cue::AtLeast,
                    Cue::AtMost,
                    Cue::Abnormal,
                    Cue::Normal,
                ],
            ),
            (!is_result && query.topic != Topic::Medicines, &[Cue::Change]),
            (!has_status && !has_span, &[Cue::Stopped]),
            (!has_status && !has_span && !is_fixed, &[Cue::Started]),
            (query.topic != Topic::Medicines, &[Cue::Held]),
            (
                !matches!(query.topic, Topic::Medicines | Topic::Immunizations | Topic::Notes | Topic::Unknown),
                &[Cue::Dose],
            ),
            (!matches!(query.topic, Topic::Medicines | Topic::Visits | Topic::Notes | Topic::Unknown), &[Cue::Why]),
            (is_fixed, &[Cue::First, Cue::Second, Cue::Third]),
        ];
        if let Some(words) =
            unsupported.iter().filter(|(applies, _)| *applies).find_map(|(_, cues)| self.words_of(cues))
        {
            return Err(decline(words));
        }
        if self.0.windows(2).any(|pair| matches!(pair, [Token::Cue(Cue::Previous, _), Token::When(_)]))
            || self.when().is_some() && matches!(self.words_of(&[Cue::Previous]), Some("before" | "prior to"))
        {
            return Err(decline("before that time"));
        }
        // "Before letrozole" is a relation to another event, and not "the one before".
        let is_relation = |pair: &[&Token]| matches!(pair, [Token::Cue(Cue::Previous, word), Token::Named(..)] if word == "before" || word == "prior to");
        if self.0.windows(2).any(is_relation) {
            return Err(decline("before"));
        }
        let mut numbers = self.numbers();
        if self.0.iter().filter(|token| matches!(token, Token::When(_))).count() > 1
            || self.when().is_some() && is_fixed && query.topic != Topic::Brief
        {
            return Err(decline("that time window"));
        }

        let comparisons = [Cue::Above, Cue::Below, Cue::AtLeast, Cue::AtMost];
        let comparisons: Vec<Cue> = comparisons.into_iter().filter(|cue| self.has(*cue)).collect();
        let is_convertible = |unit: &&str| {
            query
                .test()
                .is_some_and(|test| test.unit.as_ref().is_some_and(|own| test.converted(1.0, own, unit).is_some()))
        };
        let unit = self.0.iter().find_map(|token| if let Token::Unit(unit) = token { Some(*unit) } else { None });
        if let Some(unit) = unit.filter(|unit| !is_convertible(unit)) {
            return Err(decline(unit));
        }
        query.unit = unit.map(str::to_owned);
        // "When was it last low?" looks for a low result; "was the last one low?" is about the last one, whatever it was.
        let is_adjective = self
            .0
            .windows(2)
            .any(|pair| matches!(pair, [Token::Cue(Cue::Abnormal | Cue::Normal, _), Token::Named(..)]));
        let asks_when = self.0.iter().any(|token| matches!(token, Token::Cue(_, words) if ["when", "whens", "date", "last time"].contains(&words.as_str())));
        let selects = self.has_any(&[Cue::Ever, Cue::All, Cue::Count, Cue::First])
            || self.when().is_some()
            || asks_when
            || is_adjective;
        query.filter = match comparisons[..] {
            [cue] => {
                let (value, unit) = numbers.pop().ok_or_else(|| decline(self.words_of(&[cue]).unwrap_or_default()))?;
                Some(Filter::Threshold { above: matches!(cue, Cue::Above | Cue::AtLeast), inclusive: matches!(cue, Cue::AtLeast | Cue::AtMost), value, unit })
            }
            [_, _, ..] => return Err(decline("two thresholds at once")),
            [] if self.has_any(&[Cue::Abnormal, Cue::Normal]) && (query.name.is_none() || selects) => Some(match self.words_of(&[Cue::Abnormal]) {
                Some("high" | "elevated" | "raised") => Filter::High,
                Some("low") => Filter::Low,
                Some(_) => Filter::OutOfRange,
                None => Filter::InRange,
            }),
            [] if !has_status => None,
            [] if self.has(Cue::Held) => Some(Filter::Held),
            [] if self.when().is_some() && self.words_of(&[Cue::Taking]) == Some("prescribed") => Some(Filter::Started),
            [] if self.has(Cue::Started) && !self.has(Cue::Stopped) => Some(Filter::Started),
            [] if self.has(Cue::Stopped) && !self.has_any(&[Cue::Started, Cue::Active]) => Some(Filter::Ended),
            [] if self.has_any(&[Cue::Ever, Cue::Past, Cue::Previous, Cue::MedicalHistory, Cue::Started, Cue::Stopped, Cue::Change, Cue::Trend]) => Some(Filter::Ever),
            [] if self.has_any(&[Cue::Active, Cue::ProblemList]) => Some(Filter::Active),
            [] => self.0.iter().any(|token| matches!(token, Token::Cue(_, word) if ["history", "hx", "tried", "historical"].contains(&word.as_str()))).then_some(Filter::Ever),
        };
        query.wants_range = self.has_any(&[Cue::Normal, Cue::Abnormal]);
        query.wants_reason =
            self.has(Cue::Why) || matches!(self.0.last(), Some(Token::Cue(Cue::Plain, word)) if word == "for");
        query.when = self.when();

        let how_many = match numbers[..] {
            [] => 1,
            [(count, None)]
                if self.has_any(&[Cue::Latest, Cue::Previous, Cue::Past])
                    && count.fract() == 0.0
                    && (1.0..=50.0).contains(&count) =>
            {
                count as usize
            }
            [(2.0, None)] if self.has(Cue::Change) => 1,
            _ if query.name_is_unknown => 1,
            _ => return Err(decline(&numbers[0].0.to_string())),
        };
        let stepped_from = earlier.filter(|_| same_subject && !self.has_any(&[Cue::Latest, Cue::Active]));
        query.pick = self.pick(&query, how_many, stepped_from).map_err(decline)?;
        if query.pick == Some(Pick::Latest(1)) && !selects && matches!(query.filter, Some(Filter::Threshold { .. })) {
            query.filter = None;
        } else if query.name.is_none() && query.topic == Topic::Results && self.has(Cue::Ever) {
            query.pick = query.pick.or(Some(Pick::All));
        }
        // "And HDL?" keeps the last question's qualifiers; "in 2019?" or "the highest?" changes just one.
        if let Some(earlier) = earlier.filter(|_| !same_subject || !self.has_subject()) {
            let is_bare = query.pick.is_none() && query.when.is_none() && query.filter.is_none();
            let keeps_pick = is_bare
                || query.pick.is_none()
                    && matches!(earlier.pick, Some(Pick::Highest | Pick::Lowest | Pick::Count | Pick::Average));
            query.pick = if keeps_pick { earlier.pick } else { query.pick };
            query.when = query.when.or(earlier
                .when
                .filter(|_| is_bare || same_subject && !self.has_any(&[Cue::Ever, Cue::Latest, Cue::Previous])));
            query.filter = query.filter.or(earlier
                .filter
                .clone()
                .filter(|filter| is_bare && (same_subject || !matches!(filter, Filter::Threshold { .. }))));
        }
        Ok(query)
    }

    fn pick(&self, query: &Query, how_many: usize, stepped_from: Option<&Query>) -> Result<Option<Pick>, &'static str> {
        let has_status = matches!(query.topic, Topic::Medicines | Topic::Conditions);
        let (worst, best) =
            match query.test().filter(|_| query.topic == Topic::Results).and_then(|test| test.higher_is_worse) {
                Some(true) => (Pick::Highest, Pick::Lowest),
                Some(false) => (Pick::Lowest, Pick::Highest),
                None if self.has(Cue::Worst) => return Err("worst"),
                None if self.has(Cue::Best) => return Err("best"),
                None => (Pick::All, Pick::All),
            };
        let ranks = [
            (Cue::Worst, worst),
            (Cue::Best, best),
            (Cue::Highest, Pick::Highest),
            (Cue::Lowest, Pick::Lowest),
            (Cue::Average, Pick::Average),
            (Cue::Count, Pick::Count),
            (Cue::First, Pick::First),
        ];
        // "Platelet count" and "trend in count" do not ask how many.
        let counts = self
            .0
            .iter()
            .position(|token| **token == Token::Cue(Cue::Count, "count".into()))
            .is_none_or(|at| at == 0 || !is_subject(self.0[at - 1]));
        let mut ranked: Vec<Pick> = ranks
            .into_iter()
            .filter(|(cue, _)| self.has(*cue) && (*cue != Cue::Count || counts))
            .map(|(_, pick)| pick)
            .collect();
        ranked.dedup();
        // "Has it fallen under 30 before?" asks for no trend, and means ever.
        let has_threshold = matches!(query.filter, Some(Filter::Threshold { .. }));
        let is_earlier = self.has(Cue::Previous) && !has_threshold;
        let ordinal =
            [(Cue::Second, 1), (Cue::Third, 2)].into_iter().find(|(cue, _)| self.has(*cue)).map(|(_, steps)| steps);
        let is_plural = self.0.iter().any(|token| matches!(token, Token::Cue(Cue::Value, word) if word.ends_with('s') && word != "levels" && word != "numbers"));
        Ok(Some(match ranked[..] {
            [] | [Pick::First] if self.has_any(&[Cue::Trend, Cue::Change]) && !has_status && !has_threshold => {
                Pick::Trend
            }
            [] if ordinal.is_some() => {
                Pick::Previous(ordinal.filter(|_| self.has(Cue::Latest)).ok_or("second or third")?)
            }
            [] if how_many > 1 => Pick::Latest(how_many),
            [] if is_earlier && !has_status && !is_plural => match stepped_from
                .map(|earlier| (earlier.pick, earlier.when.is_some() || earlier.filter.is_some()))
            {
                Some((Some(Pick::Previous(steps) | Pick::Latest(steps @ 2..)), false)) => Pick::Previous(
                    steps
                        + usize::from(matches!(stepped_from.and_then(|earlier| earlier.pick), Some(Pick::Previous(_)))),
                ),
                Some((Some(Pick::Latest(_)) | None, false)) => Pick::Previous(1),
                Some(_) if !self.has_subject() => return Err("the one before"),
                // "The previous visit" and "a colonoscopy before" mean the last one, not the last but one.
                _ if !matches!(query.topic, Topic::Results | Topic::Unknown) && !self.has(Cue::Latest) => {
                    Pick::Latest(1)
                }
                _ => Pick::Previous(1),
            },
            [] if self.has_any(&[Cue::Latest, Cue::LastVisit]) || self.has(Cue::Active) && !has_status => {
                Pick::Latest(1)
            }
            [] if !has_status && (self.has_any(&[Cue::All, Cue::Past, Cue::Previous]) || is_plural) => Pick::All,
            [] => return Ok(None),
            [_] if ordinal.is_some() || how_many > 1 || self.has(Cue::Previous) && !has_status => {
                return Err("that combination");
            }
            [pick] => pick,
            [_, _, ..] => return Err("that combination"),
        }))
    }
}
