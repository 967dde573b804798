//! Checking what a sentence says of test results: values, dates, direction and range.

use std::cmp::Ordering;

use super::{
    Evidence,
    claims::{Fault, Run},
    tokens::{Date, Number, Token, Word, has},
};
use crate::{
    chart::{describe, terms::TERMS},
    domain::{
        fact::Fact,
        tool::{Order, ToolCall},
    },
};

/// A number in the sentence, and the facts whose value it is.
struct Value<'a> {
    at: usize,
    facts: Vec<&'a Fact>,
}

pub fn check(run: &Run, sentence: &[Token], run_count: usize, evidence: Evidence) -> Result<(), Fault> {
    let mut values = values(run)?;
    let (own_dates, all_dates) = (dates(&run.tokens), dates(sentence));
    // In "On 2 July, sodium was 139 and potassium 4.8", the one date is of both.
    let is_shared = own_dates.is_empty() && all_dates.len() == 1 && run_count > 1 && {
        let is_value = |token: &Token| matches!(token, Token::Number(_));
        let (before, after) = sentence.split_at(all_dates[0].0);
        !before.iter().any(is_value)
            || !after.iter().any(is_value)
                && [before, after].iter().any(|side| !side.iter().any(|token| matches!(token, Token::Citation(_))))
    };
    let dates = if is_shared { all_dates } else { own_dates };
    check_dates(run, &mut values, &dates)?;
    check_recency(run, &values, !dates.is_empty(), evidence)?;
    check_direction(run, &values)?;
    super::extremes::check(
        run,
        |at| values.iter().min_by_key(|value| value.at.abs_diff(at)).map(|value| &value.facts[..]),
        evidence,
    )?;
    let spoken_of =
        values.first().filter(|_| run.subjects.len() == 1).map_or_else(|| run.facts(), |value| value.facts.clone());
    if spoken_of.iter().all(|fact| describes(run, fact)) {
        Ok(())
    } else {
        Err("describes a result otherwise than the record")
    }
}

fn dates(tokens: &[Token]) -> Vec<(usize, &Date)> {
    tokens
        .iter()
        .enumerate()
        .filter_map(|(at, token)| if let Token::Date(date) = token { Some((at, date)) } else { None })
        .collect()
}

fn unit_agrees(said: &Number, unit: Option<&str>) -> bool {
    let same = |said: &str, unit: &str| {
        said == unit
            || TERMS.show_unit(said) == TERMS.show_unit(unit)
            || unit.ends_with("/min") && said.ends_with("/min") && !said.starts_with("mL")
    };
    said.unit.as_deref().is_none_or(|said| unit.is_some_and(|unit| same(said, unit)))
}

fn is_limit_of(said: &Number, fact: &Fact) -> bool {
    fact.range.iter().flat_map(|range| [range.low, range.high]).flatten().any(|limit| said.is(limit))
        && unit_agrees(said, fact.unit.as_deref())
}

fn is_value_of(said: &Number, fact: &Fact, tokens: &[Token]) -> bool {
    let is = |value: Option<f64>, unit: &Option<String>| {
        value.is_some_and(|value| said.is(value)) && unit_agrees(said, unit.as_deref())
    };
    let half = |id: &str| {
        tokens.iter().rev().find_map(|token| {
            if let Token::Named(concepts, _) = token {
                Some(concepts.iter().any(|concept| concept.id() == id))
            } else {
                None
            }
        })
    };
    match (said.second, fact.components.as_slice()) {
        (Some(second), [top, bottom, ..]) => {
            is(top.value, &top.unit)
                && bottom.value.is_some_and(|value| Number { value: second, ..said.clone() }.is(value))
        }
        (Some(_), _) => false,
        (None, [_, bottom, ..]) if half("diastolic") == Some(true) => is(bottom.value, &bottom.unit),
        (None, [top, ..]) if fact.test.as_deref() == Some("bp") => is(top.value, &top.unit),
        (None, parts) => {
            let as_recorded = fact
                .original
                .as_ref()
                .is_some_and(|original| said.unit.is_some() && is(Some(original.value), &original.unit));
            let in_text =
                fact.text.as_ref().is_some_and(|text| super::tokens::read(text).contains(&Token::Number(said.clone())));
            is(fact.value, &fact.unit) || as_recorded || in_text || parts.iter().any(|part| is(part.value, &part.unit))
        }
    }
}

/// Each number must be a value, a range's limit, a difference, or a bound that is truly passed.
fn values<'a>(run: &Run<'a>) -> Result<Vec<Value<'a>>, Fault> {
    let (facts, mut values) = (run.facts(), Vec::new());
    for (at, token) in run.tokens.iter().enumerate() {
        let Token::Number(said) = token else { continue };
        let (before, previous) = (&run.tokens[..at], run.tokens[..at].last());
        let bound = [(Word::Over, ">"), (Word::High, ">"), (Word::Under, "<"), (Word::Low, "<")]
            .into_iter()
            .find(|(word, _)| previous.is_some_and(|token| token.is(*word)));
        let candidates = run.subjects.get(values.len()).filter(|_| run.subjects.len() > 1).unwrap_or(&facts);
        let has_bound = |fact: &Fact| fact.comparator.as_ref().map(|sign| &sign[..1]) == bound.map(|(_, sign)| sign);
        let matching: Vec<&Fact> =
            candidates.iter().copied().filter(|fact| is_value_of(said, fact, before) && has_bound(fact)).collect();
        let is_limit = |fact: &&Fact| is_limit_of(said, fact);
        let is_difference = |a: &&Fact| {
            let is_in_its_unit = said.unit.is_none() || unit_agrees(said, a.magnitude_unit());
            is_in_its_unit
                && facts.iter().any(|b| {
                    a.magnitude()
                        .zip(b.magnitude())
                        .is_some_and(|(a, b)| a > b && (said.is(a - b) || (said.value - (a - b)).abs() < 1e-6))
                })
        };
        let passes = |fact: &&Fact| {
            fact.value
                .zip(bound)
                .is_some_and(|(value, (_, sign))| if sign == ">" { value > said.value } else { value < said.value })
        };
        let is_in_label = |fact: &&Fact| {
            said.unit.is_none() && super::tokens::read(&fact.label).iter().any(|token| matches!(token, Token::Number(theirs) if theirs.value == said.value && theirs.value == 1.73))
        };
        let mut lead = before
            .iter()
            .rev()
            .filter(|token| !matches!(token, Token::Word(_, word) if ["of", "about", "just"].contains(&word.as_str())));
        let is_direction = |token: &Token| token.is(Word::Up) || token.is(Word::Down);
        let next = run.tokens.get(at + 1);
        // "The last three results" counts what it cites.
        let counts = matches!(next, Some(Token::Word(_, word)) if ["result", "reading", "sample", "check", "measurement", "test", "value", "date"].contains(&word.as_str()));
        if counts && said.unit.is_none() && said.value == facts.len() as f64 {
            continue;
        }
        let leads_change = lead.next().is_some_and(|token| token.is(Word::By) || is_direction(token));
        if leads_change || matches!(next, Some(Token::Word(_, word)) if word == "higher" || word == "lower") {
            if !facts.iter().any(is_difference) {
                return Err("the size of the change differs from the record");
            }
            continue;
        }
        // A range's limit stands only beside the result's own value, or it could be taken for that.
        let gives_value = run.tokens.iter().any(
            |token| matches!(token, Token::Number(other) if facts.iter().any(|fact| is_value_of(other, fact, before))),
        );
        // In a table, "12.0–15.5" is a range with no word to say so.
        let is_span = run.tokens[at.saturating_sub(1)..].windows(2).take(2).any(|pair| {
            let [Token::Number(low), Token::Number(high)] = pair else { return false };
            let mut ranges = facts.iter().filter_map(|fact| fact.range.as_deref());
            ranges.any(|range| {
                range.low.is_some_and(|limit| low.is(limit)) && range.high.is_some_and(|limit| high.is(limit))
            })
        });
        if gives_value
            && (is_span || has(before, &[Word::Range, Word::Normal]) || next.is_some_and(|next| next.is(Word::Range)))
            && facts.iter().any(is_limit)
            || facts.iter().any(is_in_label)
        {
            continue;
        }
        if !matching.is_empty() {
            values.push(Value { at, facts: matching });
        } else if !(facts.iter().all(passes) && unit_agrees(said, facts[0].unit.as_deref())) {
            return Err("a value or unit differs from the record");
        }
    }
    Ok(values)
}

fn check_dates(run: &Run, values: &mut [Value], dates: &[(usize, &Date)]) -> Result<(), Fault> {
    let is_on = |fact: &Fact, date: &Date| fact.date.as_ref().is_some_and(|actual| date.is(actual));
    let is_paired = values.len() == dates.len();
    for (index, (at, date)) in dates.iter().enumerate() {
        let nearest = (0..values.len())
            .min_by_key(|value| values[*value].at.abs_diff(*at) * 2 + usize::from(values[*value].at > *at));
        let paired = match nearest {
            _ if is_paired => index..index + 1,
            _ if run.subjects.len() > 1 && dates.len() == 1 => 0..values.len(),
            Some(nearest) if dates.len() < values.len() => nearest..nearest + 1,
            _ => 0..0,
        };
        values[paired].iter_mut().for_each(|value| value.facts.retain(|fact| is_on(fact, date)));
        if values.iter().any(|value| value.facts.is_empty()) || !run.facts().iter().any(|fact| is_on(fact, date)) {
            return Err("a date differs from the record");
        }
    }
    Ok(())
}

/// A value given as the latest, or with nothing to say that it is not, must be the newest that the chart has.
fn check_recency(run: &Run, values: &[Value], is_dated: bool, evidence: Evidence) -> Result<(), Fault> {
    let is_newest = |fact: &&Fact| {
        let gives_newest = |call: &ToolCall| match call {
            ToolCall::ObservationHistory(history) => history.order == Order::Newest && history.to.is_none(),
            _ => true,
        };
        let newest =
            evidence.calls.iter().filter(|(call, _)| gives_newest(call)).flat_map(|(_, result)| {
                result.facts.iter().flat_map(|fact| std::iter::once(fact).chain(&fact.evidence))
            });
        let same_test =
            newest.filter(|other| other.test == fact.test && (fact.test.is_some() || other.label == fact.label));
        same_test.max_by_key(|other| other.millis()).is_some_and(|newest| newest.ties_with(fact))
    };
    let claimed_at = run.tokens.iter().position(|token| token.is(Word::Latest) || token.is(Word::Current));
    let claimed = match claimed_at {
        Some(at) => values
            .iter()
            .find(|value| value.at > at)
            .or(values.last())
            .map_or_else(|| run.facts(), |value| value.facts.clone()),
        None if !is_dated
            && !values.is_empty()
            && !run.has(&[Word::Up, Word::Down, Word::Same, Word::Better, Word::Worse]) =>
        {
            let is_past = |token: &Token| {
                [Word::Earlier, Word::Ended, Word::Earliest, Word::Highest, Word::Lowest]
                    .iter()
                    .any(|word| token.is(*word))
            };
            let is_marked = if values.len() == 1 {
                run.tokens.iter().any(is_past)
            } else {
                has(&run.tokens[..values[0].at], &[Word::Earlier, Word::Ended, Word::From])
            };
            if is_marked {
                return Ok(());
            }
            values[0].facts.clone()
        }
        None => return Ok(()),
    };
    if claimed.iter().any(is_newest) { Ok(()) } else { Err("passes an older result off as the latest") }
}

fn check_direction(run: &Run, values: &[Value]) -> Result<(), Fault> {
    let mut facts = run.facts();
    facts.sort_by_key(|fact| fact.millis());
    let higher_is_worse = describe::test_of(facts[0]).and_then(|test| test.higher_is_worse);
    let better = higher_is_worse.map(|is_worse| if is_worse { Ordering::Less } else { Ordering::Greater });
    for token in &run.tokens {
        let claimed = match token {
            Token::Word(Word::Up, _) => Some(Ordering::Greater),
            Token::Word(Word::Down, _) => Some(Ordering::Less),
            Token::Word(Word::Same, _) => Some(Ordering::Equal),
            Token::Word(Word::Better, _) => better,
            Token::Word(Word::Worse, _) => better.map(Ordering::reverse),
            _ => continue,
        };
        let (then, now) = match (values, facts.as_slice()) {
            ([first, second], _) if run.has(&[Word::Than]) => (second.facts[0], first.facts[0]),
            (_, [oldest, .., newest]) if run.subjects.len() == 1 => (*oldest, *newest),
            _ => return Err("claims a change without citing two results"),
        };
        let actual = now
            .magnitude()
            .zip(then.magnitude())
            .and_then(|(now, then)| now.partial_cmp(&then))
            .filter(|_| now.magnitude_unit() == then.magnitude_unit());
        let is_from = |value: &&Value| {
            run.tokens[..value.at]
                .iter()
                .rev()
                .find(|token| !token.is(Word::Neutral))
                .is_some_and(|token| token.is(Word::From))
        };
        if claimed.is_none()
            || claimed != actual
            || values.iter().filter(is_from).any(|value| !value.facts.contains(&then))
        {
            return Err("the direction of change differs from the record");
        }
    }
    Ok(())
}

/// "High", "normal" and the like need the record's own range or marking.
fn describes(run: &Run, fact: &Fact) -> bool {
    let marked = |word: &str| {
        fact.details.iter().any(|detail| detail.starts_with("marked") && detail.ends_with(&format!(" {word}")))
    };
    let is = |place: Ordering, word: &str| fact.against_range() == Some(place) || marked(word);
    let (high, low, normal) = (is(Ordering::Greater, "high"), is(Ordering::Less, "low"), is(Ordering::Equal, "normal"));
    run.tokens.iter().enumerate().all(|(at, token)| {
        let is_bound = matches!(run.tokens.get(at + 1), Some(Token::Number(_)));
        match token {
            Token::Word(Word::High | Word::Over, _) => high || is_bound,
            Token::Word(Word::Low | Word::Under, _) => low || is_bound,
            Token::Word(Word::Within, _) => normal,
            Token::Word(Word::Normal, _) => normal || is_bound || run.has(&[Word::High, Word::Low, Word::Outside]),
            Token::Word(Word::Range, _) => {
                fact.range.is_some()
                    && (normal
                        || run.has(&[Word::High, Word::Low, Word::Outside, Word::Over, Word::Under])
                        || run.tokens[at..]
                            .iter()
                            .any(|token| matches!(token, Token::Number(said) if is_limit_of(said, fact))))
            }
            Token::Word(Word::Outside, _) => high || low || marked("abnormal"),
            // "With each test" is more than the cited results can show.
            Token::Word(Word::Each, _) => false,
            Token::Word(Word::Stale, _) => fact.stale,
            Token::Word(Word::Final, _) => fact.status == "final",
            Token::Word(Word::Preliminary, _) => fact.status == "preliminary",
            Token::Word(word, _) => *word < Word::OnceDaily && *word != Word::Held,
            _ => true,
        }
    })
}
