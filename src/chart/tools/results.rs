//! The tools over results and vital signs.

use super::Lens;
use crate::{
    chart::{
        describe,
        entry::{Entry, EntryKind, Name, Series},
        shelf::Shelf,
        terms::{Concept, Family, TERMS},
    },
    domain::{
        date::{ClinicalDate, Period},
        fact::{Fact, NoteKind, ToolResult},
        markdown::escape,
        text::{counted, join_list, words},
        tool::{History, Order, WhichTest},
    },
};

const MOST_MENTIONED: usize = 5;

/// A test of our tables; a panel's tests; or else whatever this chart labels so.
pub fn series_named(shelf: &Shelf, name: &str) -> Vec<Series> {
    match TERMS.by_name(Family::Tests, name).first() {
        Some(Concept::Panel(row)) => TERMS.panels[*row].tests.iter().filter_map(|id| Series::known(id)).collect(),
        Some(test) => vec![Series::Known(*test)],
        None => labelled(shelf, name),
    }
}

fn labelled(shelf: &Shelf, name: &str) -> Vec<Series> {
    let (wanted, exact) = (Name::new(None, name), words(name));
    let newest = |series: &Series| shelf.results(series).next();
    let similar: Vec<&Series> =
        shelf.all_series().filter(|series| newest(series).is_some_and(|entry| entry.is_called(&wanted))).collect();
    let same = similar.iter().filter(|series| newest(series).is_some_and(|entry| words(&entry.fact.label) == exact));
    match same.map(|series| (*series).clone()).collect::<Vec<_>>() {
        same if same.is_empty() => similar.into_iter().cloned().collect(),
        same => same,
    }
}

/// Blood pressure is also made of halves that were recorded apart.
pub fn with_halves(mut asked: Vec<Series>) -> Vec<Series> {
    if Series::known("bp").is_some_and(|pressure| asked.contains(&pressure)) {
        asked.extend(Series::PRESSURES.into_iter().filter_map(Series::known));
    }
    asked
}

pub fn series_asked(shelf: &Shelf, code: Option<&str>, name: Option<&str>) -> Vec<Series> {
    let code = code.map(|code| code.rsplit('|').next().unwrap_or(code).trim()).filter(|code| !code.is_empty());
    match code {
        Some(code) => vec![
            TERMS
                .by_code(Family::Tests, code)
                .first()
                .map_or_else(|| Series::Code(code.to_owned()), |test| Series::Known(*test)),
        ],
        None => series_named(shelf, name.unwrap_or_default()),
    }
}

/// The newest usable result, and any that tie with it.
pub fn newest<'a>(shelf: &'a Shelf, series: &Series) -> Vec<&'a Entry> {
    let mut usable = shelf.results(series).filter(|entry| entry.fact.has_value());
    let Some(first) = usable.next() else { return Vec::new() };
    let mut tied: Vec<&Entry> =
        std::iter::once(first).chain(usable.take_while(|entry| entry.fact.ties_with(&first.fact))).collect();
    tied.sort_by_key(|entry| is_diastolic(entry));
    tied
}

fn is_diastolic(entry: &Entry) -> bool {
    entry.concepts.first().is_some_and(|test| test.id() == "diastolic")
}

pub fn latest(shelf: &Shelf, test: &WhichTest, lens: &Lens) -> ToolResult {
    let asked = series_asked(shelf, test.code.as_deref(), test.name.as_deref());
    let mut result = latest_of(shelf, &asked, lens);
    for series in &asked {
        let has_dated = shelf.results(series).next().is_some_and(|entry| entry.fact.date.is_some());
        let undated = shelf.results(series).rev().take_while(|entry| has_dated && entry.fact.date.is_none()).count();
        mention_undated(undated, &mut result);
        let found = newest(shelf, series).first().map(|entry| entry.fact.millis());
        mention_akin(shelf, series, &asked, |other| found.is_none_or(|found| other.fact.millis() > found), &mut result);
    }
    mention_similar(shelf, test.name.as_deref(), &asked, &mut result);
    result
}

fn mention_undated(count: usize, result: &mut ToolResult) {
    if count > 0 {
        result.note(NoteKind::LeftOut, format!("The chart also has {} with no date.", counted(count, "result")));
    }
}

pub fn latest_of_each(shelf: &Shelf, lens: &Lens) -> ToolResult {
    let stands_alone = |series: &&Series| {
        let is_half = matches!(series, Series::Known(test) if Series::PRESSURES.contains(&test.id()));
        !is_half
            && (matches!(series, Series::Known(_))
                || shelf.results(series).next().is_some_and(|entry| entry.kind != EntryKind::Component))
    };
    latest_of(shelf, &shelf.all_series().filter(stands_alone).cloned().collect::<Vec<_>>(), lens)
}

fn latest_of(shelf: &Shelf, asked: &[Series], lens: &Lens) -> ToolResult {
    let groups: Vec<Vec<&Entry>> = asked.iter().map(|series| newest(shelf, series)).collect();
    let mut result = lens.result(groups.iter().flatten().copied());
    for (series, group) in asked.iter().zip(&groups) {
        note_conflict(group, &mut result);
        let is_newer = |entry: &&Entry| group.first().is_none_or(|usable| !entry.fact.ties_with(&usable.fact));
        if let Some(empty) = shelf.results(series).next().filter(|entry| !entry.fact.has_value()).filter(is_newer) {
            let name = escape(describe::test_name(&empty.fact));
            let when = describe::when(&empty.fact) + &describe::in_brackets(describe::remarks(&empty.fact));
            let newer = if group.is_empty() { "An" } else { "A newer" };
            result.note(NoteKind::NewerWithoutValue, format!("{newer} entry for {name} {when} has no value."));
        }
    }
    result
}

fn note_conflict(tied: &[&Entry], result: &mut ToolResult) {
    let differ = |a: &Entry, b: &Entry| a.series == b.series && describe::value(&a.fact) != describe::value(&b.fact);
    if let Some(first) = tied.first().filter(|first| tied.iter().any(|other| differ(first, other))) {
        let (name, when) = (escape(describe::test_name(&first.fact)), describe::when(&first.fact));
        result.note(
            NoteKind::Conflict,
            format!("The {name} results {when} disagree, and the records do not say which is the later."),
        );
    }
}

/// The newest entry of each series that may be the same test under a code that we do not know.
pub fn resembling<'a>(shelf: &'a Shelf, series: &Series) -> Vec<&'a Entry> {
    let Series::Known(test) = series else { return Vec::new() };
    let others = shelf.all_series().filter(|other| !matches!(other, Series::Known(_)));
    others
        .filter_map(|other| shelf.results(other).next())
        .filter(|entry| entry.kind == EntryKind::Resembles(*test))
        .collect()
}

/// So that an answer never hides that a like or related test has a result that `matters`.
fn mention_akin(
    shelf: &Shelf,
    series: &Series,
    asked: &[Series],
    matters: impl Fn(&Entry) -> bool,
    result: &mut ToolResult,
) {
    let Series::Known(test) = series else { return };
    let related = test.test().into_iter().flat_map(|test| &test.related).filter_map(|id| Series::known(id));
    let related = related.filter(|other| !asked.contains(other)).filter_map(|other| shelf.results(&other).next());
    // Beside results of its own, only a test in the same unit could be mistaken for one that is missing.
    let (is_empty, unit) = (result.facts.is_empty(), test.test().and_then(|test| test.unit.as_deref()));
    let related = related.filter(|other| is_empty || other.fact.magnitude_unit() == unit);
    for other in related.chain(resembling(shelf, series)).filter(|other| matters(other)).take(MOST_MENTIONED) {
        let (name, when) = (escape(describe::test_name(&other.fact)), describe::when(&other.fact));
        match other.fact.test {
            Some(_) => {
                result.note(NoteKind::Info, format!("The chart also has {name}, a different test, last {when}."))
            }
            None => result.note(
                NoteKind::LeftOut,
                format!("Not counted, since it is coded differently: “{name}”, last {when}. Ask for it by that name."),
            ),
        }
    }
}

/// So that "none" for blood glucose does not hide a result that is filed under a code we do not know.
fn mention_similar(shelf: &Shelf, name: Option<&str>, asked: &[Series], result: &mut ToolResult) {
    let Some(name) = name.filter(|_| result.facts.is_empty()) else { return };
    let others = labelled(shelf, name)
        .into_iter()
        .filter(|series| !asked.contains(series) && !matches!(series, Series::Known(_)))
        .filter(|series| !shelf.results(series).take(1).any(|entry| matches!(entry.kind, EntryKind::Resembles(_))));
    let labels: Vec<String> = others
        .filter_map(|series| Some(format!("“{}”", escape(&shelf.results(&series).next()?.fact.label))))
        .take(MOST_MENTIONED)
        .collect();
    if !labels.is_empty() {
        result.note(NoteKind::LeftOut, format!("Under other codes the chart has {}.", join_list(&labels)));
    }
}

pub fn history(shelf: &Shelf, query: &History, lens: &Lens) -> ToolResult {
    let (asked, period) = (series_asked(shelf, query.code.as_deref(), query.name.as_deref()), query.period());
    let in_period =
        asked.iter().flat_map(|series| shelf.results(series)).filter(|entry| period.contains(entry.fact.date.as_ref()));
    let (mut entries, mut empty): (Vec<&Entry>, Vec<&Entry>) = in_period.partition(|entry| entry.fact.has_value());
    if asked.len() > 1 {
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.fact.millis()));
    }
    let mut unranked = Vec::new();
    let (total, by_value) = (entries.len(), matches!(query.order, Order::Highest | Order::Lowest));
    match query.order {
        Order::Newest => {}
        Order::Oldest => {
            let dated = entries.partition_point(|entry| entry.fact.date.is_some());
            entries[..dated].reverse();
        }
        Order::Highest | Order::Lowest => unranked = rank(&mut entries, query.order),
    }
    let ties = |a: &Fact, b: &Fact| if by_value { a.magnitude() == b.magnitude() } else { a.ties_with(b) };
    let last = super::keep_first(&mut entries, query.limit, ties);
    // Past the newest few the chart may not have been read, so nothing there is counted.
    let oldest = last.filter(|_| query.order == Order::Newest);
    empty.retain(|entry| oldest.is_none_or(|oldest| entry.fact.millis() >= oldest.fact.millis()));
    let mut result = ToolResult { total: oldest.is_none().then_some(total), ..lens.result(entries.iter().copied()) };
    if !by_value {
        entries.chunk_by(|a, b| a.fact.ties_with(&b.fact)).take(50).for_each(|tied| note_conflict(tied, &mut result));
    }
    if !unranked.is_empty() {
        let facts: Vec<Fact> = unranked.iter().take(MOST_MENTIONED).map(|entry| lens.fact(entry)).collect();
        result.note(NoteKind::LeftOut, describe::uncompared(unranked.len(), &facts));
    }
    if !period.is_open() {
        let undated =
            asked.iter().flat_map(|series| shelf.results(series).rev().take_while(|entry| entry.fact.date.is_none()));
        mention_undated(undated.count(), &mut result);
    }
    for series in &asked {
        let since = oldest.map_or(Period { to: None, ..period }, |oldest| Period {
            from: oldest.fact.date.as_ref().map(ClinicalDate::first_day),
            to: None,
        });
        mention_akin(shelf, series, &asked, |other| since.contains(other.fact.date.as_ref()), &mut result);
    }
    if !empty.is_empty() {
        result.note(NoteKind::LeftOut, format!("{} had no value.", counted(empty.len(), "entry")));
    }
    mention_similar(shelf, query.name.as_deref().filter(|_| period.is_open()), &asked, &mut result);
    result
}

/// Only numbers in one unit can be compared. Returns the rest.
fn rank<'a>(entries: &mut Vec<&'a Entry>, order: Order) -> Vec<&'a Entry> {
    let has_whole = entries.iter().any(|entry| !is_diastolic(entry));
    entries.retain(|entry| !(has_whole && is_diastolic(entry)));
    let unit = describe::usual_unit(entries.iter().map(|entry| &entry.fact));
    let is_odd = |entry: &mut &Entry| entry.fact.magnitude().is_none() || entry.fact.magnitude_unit() != unit;
    let rest = entries.extract_if(.., is_odd).collect();
    let sign = if order == Order::Highest { -1.0 } else { 1.0 };
    entries.sort_by(|a, b| {
        (sign * a.fact.magnitude().unwrap_or_default()).total_cmp(&(sign * b.fact.magnitude().unwrap_or_default()))
    });
    rest
}
