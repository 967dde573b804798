//! Answers about results: the latest, the highest, the trend and the rest.

use super::{
    filters::{apply, filter_phrase},
    lookup::subject,
};
use crate::{
    chart::{
        Reader, describe,
        digest::Digest,
        question::{Filter, Pick, Query},
        terms::{Concept, Family, TERMS},
    },
    domain::{
        chat::Extra,
        date::{ClinicalDate, Period},
        error::Result,
        fact::{Fact, NoteKind, Status, ToolResult, moments},
        markdown::{bullets, escape},
        text::{capitalised, counted, push_new},
        tool::{History, Nothing, Order, ToolCall},
    },
    orchestrator::answer::Answer,
};

const MOST_LISTED: usize = 400;
/// A longer series is left to its chart.
const MOST_BETWEEN: usize = 6;
const MOST_TIES: usize = 6;
const MOST_TESTS: usize = 40;

fn value_filter(query: &Query) -> Option<&Filter> {
    query.filter.as_ref().filter(|filter| filter.is_on_value())
}

fn in_wanted_unit(mut result: ToolResult, query: &Query) -> ToolResult {
    for fact in result.facts.iter_mut().filter(|_| query.unit.is_some()) {
        describe::test_of(fact).into_iter().for_each(|test| test.express(fact, query.unit.as_deref()));
    }
    result
}

pub async fn answer(reader: &mut Reader<'_>, query: &Query, period: Period) -> Result<Answer> {
    let filter = value_filter(query);
    let pick = query.pick.unwrap_or(if period.is_open() && filter.is_none() || query.name.is_none() {
        Pick::Latest(1)
    } else {
        Pick::All
    });
    let is_latest = pick == Pick::Latest(1) && period.is_open() && (filter.is_none() || query.name.is_none());
    let is_one_test =
        query.name.as_ref().is_some_and(|name| matches!(TERMS.by_name(Family::Tests, name), [Concept::Test(_)]));
    let name = if query.name.is_some() { subject(query) } else { "test".into() };
    if is_one_test && !is_latest {
        return of_one_test(reader, &name, query, pick, period).await;
    }

    let mut latest = in_wanted_unit(
        reader.try_call(query.name.as_deref().map_or(ToolCall::LatestResults(Nothing {}), ToolCall::latest)).await?,
        query,
    );
    if query.name.is_none() {
        keep_wanted(&mut latest, query, filter.filter(|_| is_latest));
    }
    let mut tests = Vec::new();
    latest.facts.iter().for_each(|fact| push_new(&mut tests, describe::test_name(fact).to_owned()));
    if is_latest || tests.is_empty() {
        let nothing = format!(
            "No {} result{} is recorded{}.",
            escape(&name),
            filter.filter(|_| is_latest).map(filter_phrase).unwrap_or_default(),
            if filter.is_some() && is_latest { " among the latest" } else { "" }
        );
        return Ok(Answer::answered(say_latest(&latest, &nothing, query.wants_range)));
    }
    let mut all = Answer::answered("");
    for test in &tests {
        let part = of_one_test(reader, test, query, pick, period).await?;
        all = if !part.cites_nothing() || query.name.is_some() { all.and(part) } else { all };
    }
    Ok(if all.text.is_empty() {
        Answer::answered(format!("No such result is recorded{}.", period.phrase()))
    } else {
        all
    })
}

/// With no test named: the tests that go with a condition, or else the laboratory's, newest first.
fn keep_wanted(result: &mut ToolResult, query: &Query, filter: Option<&Filter>) {
    let purpose = query.purpose.as_ref().and_then(|id| TERMS.by_id(Family::Conditions, id)?.condition());
    let vitals = TERMS.panels.iter().find(|panel| panel.id == "vitals");
    let is_among = |fact: &Fact, ids: &[String]| fact.test.as_ref().is_some_and(|id| ids.contains(id));
    result.facts.retain(|fact| {
        purpose.map_or_else(
            || !vitals.is_some_and(|vitals| is_among(fact, &vitals.tests)),
            |purpose| is_among(fact, &purpose.tests),
        )
    });
    if let Some(filter) = filter {
        apply(filter, result);
    }
    result.facts.sort_by_key(|fact| std::cmp::Reverse(fact.millis()));
    if result.facts.len() > MOST_TESTS {
        result.note(NoteKind::LeftOut, format!("These are the newest {MOST_TESTS} of {} tests.", result.facts.len()));
        result.facts.truncate(MOST_TESTS);
    }
}

fn say_latest(result: &ToolResult, nothing: &str, wants_range: bool) -> String {
    let range = |fact: &Fact| if wants_range { format!(" {}", describe::against_range(fact)) } else { String::new() };
    let text = match result.facts.as_slice() {
        [fact] => {
            let stale = if fact.stale { " That is over 12 months old." } else { "" };
            format!("{} was {}.{}{stale}", capitalised_name(fact), describe::measurement(fact), range(fact))
        }
        facts => bullets(
            facts.iter().map(|fact| format!("{}.{}", describe::line(fact), range(fact))),
            &describe::absence(result, nothing),
        ),
    };
    text + &describe::notes(result)
}

/// "eGFR" and "pH" keep their case.
fn capitalised_name(fact: &Fact) -> String {
    let name = describe::test_name(fact);
    escape(&if name.chars().any(char::is_uppercase) { name.to_owned() } else { capitalised(name) })
}

async fn of_one_test(reader: &mut Reader<'_>, name: &str, query: &Query, pick: Pick, period: Period) -> Result<Answer> {
    let (filter, wants_range) = (value_filter(query), query.wants_range);
    let (order, limit) = match pick {
        Pick::First => (Order::Oldest, Some(1)),
        Pick::Highest => (Order::Highest, Some(1)),
        Pick::Lowest => (Order::Lowest, Some(1)),
        _ => (Order::Newest, pick.few()),
    };
    let (from, to): (Option<ClinicalDate>, Option<ClinicalDate>) =
        (period.from.map(Into::into), period.to.map(Into::into));
    let history = |limit| {
        ToolCall::ObservationHistory(History {
            code: None,
            name: Some(name.to_owned()),
            from: from.clone(),
            to: to.clone(),
            order,
            limit,
        })
    };
    let result = reader.newest(history, limit.filter(|_| filter.is_none()), |facts| pick.is_among(facts)).await?;
    let mut result = in_wanted_unit(result, query);
    // Where the two pressures are separate results, the systolic stands for the reading.
    let is_half = |fact: &Fact, id: &str| fact.test.as_deref() == Some(id);
    if (filter.is_some() || matches!(pick, Pick::Count | Pick::Average | Pick::Trend))
        && result.facts.iter().any(|fact| is_half(fact, "systolic"))
    {
        result.facts.retain(|fact| !is_half(fact, "diastolic"));
        result.total = Some(result.facts.len());
    }
    let (total, name) = (result.total.unwrap_or(result.facts.len()), escape(name));
    let (mut compared, mut nearest) = (total, String::new());
    if let Some(filter) = filter {
        nearest = nearest_miss(filter, &result.facts).unwrap_or_default();
        compared = apply(filter, &mut result);
        result.facts.truncate(limit.filter(|_| !matches!(pick, Pick::Previous(_))).unwrap_or(usize::MAX));
    }
    let which = format!("{}{}", filter.map(filter_phrase).unwrap_or_default(), period.phrase());
    if let Pick::Previous(steps) = pick {
        let earlier = moments(&result.facts).nth(steps).unwrap_or_default().to_vec();
        result.facts = earlier;
        result.notes.retain(|note| note.kind != NoteKind::Conflict || result.facts.len() > 1);
    }
    let facts = &result.facts;
    let list = |facts: &[Fact], most: usize| {
        let line = |fact: &Fact| {
            describe::measurement(fact)
                + &if wants_range { format!(". {}", describe::against_range(fact)) } else { String::new() }
        };
        let more =
            (facts.len() > most).then(|| format!("and {} more; narrow the period to see them", facts.len() - most));
        bullets(facts.iter().take(most).map(line).chain(more), "")
    };
    let single = |what: &str, of_all: String| match facts.as_slice() {
        [fact] => format!("The {what} {name}{which} was {}{of_all}.", describe::measurement(fact)),
        tied => format!("The {what} {name}{which}{of_all}:\n\n{}", list(tied, MOST_TIES)),
    };
    let of_all = format!(", out of {}", counted(total, "result"));
    let text = match pick {
        _ if result.status == Status::Unavailable => describe::absence(&result, ""),
        Pick::Previous(_) if facts.is_empty() && total > 0 => format!("No earlier {name} result{which} is recorded."),
        _ if facts.is_empty() && compared < total => format!(
            "The chart does not show whether any {name} result was{which}: {compared} of {total} could be compared, and none of those was."
        ),
        _ if facts.is_empty() && total > 0 && filter.is_none() => format!("No {name} result{which} is a number."),
        _ if facts.is_empty() && total > 0 => format!("No {name} result was{which}{of_all}.{nearest}"),
        _ if facts.is_empty() => format!("No {name} result is recorded{}.", period.phrase()),
        Pick::Latest(1) => {
            single("latest", String::new())
                + &if wants_range { format!(" {}", describe::against_range(&facts[0])) } else { String::new() }
        }
        Pick::Previous(_) => single("earlier", String::new()),
        Pick::First => single("first", of_all),
        Pick::Highest => single("highest", of_all),
        Pick::Lowest => single("lowest", of_all),
        Pick::Average => format!("{}\n\n{}", average(&name, &which, facts), list(facts, 30)),
        Pick::Trend => change(&name, &which, facts),
        Pick::Count | Pick::All | Pick::Latest(_) => format!(
            "{name}{which}: {}, newest first.\n\n{}",
            counted(facts.len(), "result"),
            list(facts, if period.is_open() { 60 } else { MOST_LISTED })
        ),
    };
    let is_newest_stale = order == Order::Newest
        && period.is_open()
        && filter.is_none()
        && !matches!(pick, Pick::Previous(_))
        && facts.first().is_some_and(|fact| fact.stale);
    let answer = Answer::answered(
        text + if is_newest_stale { "\n\nThe newest is over 12 months old." } else { "" } + &describe::notes(&result),
    );
    let is_charted = matches!(pick, Pick::Trend | Pick::All) && filter.is_none() && facts.len() > 1;
    Ok(if is_charted {
        answer.with(Digest { reader, view: None }.trend(result.facts).await?.map(Extra::Trend))
    } else {
        answer
    })
}

/// What shows that no result passed a threshold.
fn nearest_miss(filter: &Filter, facts: &[Fact]) -> Option<String> {
    let Filter::Threshold { above, .. } = filter else { return None };
    let sign = if *above { -1.0 } else { 1.0 };
    let (fact, _) = comparable(facts).into_iter().min_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)))?;
    Some(format!(" The {} was {}.", if *above { "highest" } else { "lowest" }, describe::measurement(fact)))
}

/// Exact numbers of one test, in one unit.
fn comparable(facts: &[Fact]) -> Vec<(&Fact, f64)> {
    let numbers =
        || facts.iter().filter(|fact| fact.comparator.is_none()).filter_map(|fact| Some((fact, fact.magnitude()?)));
    let unit = describe::usual_unit(facts.iter());
    let first = numbers().map(|(fact, _)| fact).find(|fact| fact.magnitude_unit() == unit);
    numbers()
        .filter(|(fact, _)| {
            first.is_some_and(|first| fact.magnitude_unit() == first.magnitude_unit() && fact.test == first.test)
        })
        .collect()
}

fn average(name: &str, which: &str, facts: &[Fact]) -> String {
    let numbers = comparable(facts);
    let Some((newest, _)) = numbers.first() else {
        return format!("No {name} result{which} is an exact number, so there is no average.");
    };
    let (mean, part) = (
        numbers.iter().map(|(_, value)| value).sum::<f64>() / numbers.len() as f64,
        if newest.value.is_none() { " (systolic)" } else { "" },
    );
    let mean = escape(&describe::amount(None, mean, newest.magnitude_unit()));
    format!(
        "The mean {name}{part}{which} is {mean}, calculated from {} of these {}:",
        numbers.len(),
        counted(facts.len(), "result")
    )
}

fn change(name: &str, which: &str, facts: &[Fact]) -> String {
    let numbers: Vec<_> = comparable(facts).into_iter().filter(|(fact, _)| fact.date.is_some()).collect();
    let [(newest, now), .., oldest] = numbers.as_slice() else {
        return format!(
            "There are too few comparable {name} results{which} for a trend:\n\n{}",
            bullets(facts.iter().take(MOST_TIES).map(describe::measurement), "")
        );
    };
    let versus = |(fact, then): &(&Fact, f64)| {
        let amount = escape(&describe::amount(
            None,
            ((now - then).abs() * 1e6).round() / 1e6,
            newest.magnitude_unit().map(|unit| if unit == "%" { "percentage points" } else { unit }),
        ));
        let part = if newest.value.is_none() { " (systolic)" } else { "" };
        let moved = if now > then {
            format!("up {amount}{part}")
        } else if now < then {
            format!("down {amount}{part}")
        } else {
            format!("unchanged{part}")
        };
        format!("{moved} from {}", describe::measurement(fact))
    };
    let previous = numbers.iter().find(|(fact, _)| !fact.ties_with(newest)).filter(|previous| previous.0 != oldest.0);
    let is_named = |fact: &Fact| {
        [*newest, oldest.0].into_iter().chain(previous.map(|previous| previous.0)).any(|named| named == fact)
    };
    let between: Vec<String> =
        numbers.iter().filter(|(fact, _)| !is_named(fact)).map(|(fact, _)| describe::measurement(fact)).collect();
    let lines = previous
        .map(|previous| format!("Since the one before: {}", versus(previous)))
        .into_iter()
        .chain([format!("Since the first of {}: {}", numbers.len(), versus(oldest))])
        .chain(
            (!between.is_empty() && between.len() <= MOST_BETWEEN)
                .then(|| format!("In between:\n  - {}", between.join("\n  - "))),
        );
    let exact = match facts.first().filter(|latest| !latest.ties_with(newest)) {
        Some(latest) => {
            format!("{}, which cannot be compared. The latest that can be was ", describe::measurement(latest))
        }
        None => String::new(),
    };
    format!("The latest {name}{which} was {exact}{}.\n\n{}", describe::measurement(newest), bullets(lines, ""))
}
