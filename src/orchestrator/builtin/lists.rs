//! Answers about medicines, conditions, allergies and dated events.

use super::lookup::subject;
use crate::{
    chart::{
        Name, Reader, describe,
        digest::NO_ALLERGIES,
        question::{Filter, Pick, Query, Topic},
        terms::{Concept, Family, TERMS},
    },
    domain::{
        date::{ClinicalDate, Period},
        error::Result,
        fact::{Fact, NoteKind, Status, ToolResult, moments},
        markdown::{bullets, escape},
        text::{counted, words},
        tool::{Events, Named, Nothing, Tool, ToolCall},
    },
    orchestrator::answer::Answer,
};

const MOST_LISTED: usize = 40;
const MOST_PAST: usize = 8;

fn list(facts: &[Fact], most: usize) -> String {
    let more = (facts.len() > most).then(|| format!("and {} more", facts.len() - most));
    bullets(facts.iter().take(most).map(describe::line).chain(more), "")
}

fn is_class(name: &str) -> bool {
    matches!(TERMS.by_name(Family::Medicines, name), [Concept::Class(_)])
}

fn has_ended(fact: &Fact) -> bool {
    ["stopped", "completed", "ended", "discontinued", "resolved", "inactive", "remission"]
        .contains(&fact.status.as_str())
}

/// Medicines and conditions.
pub async fn with_status(reader: &mut Reader<'_>, query: &Query, period: Period) -> Result<Answer> {
    let is_medicine = query.topic == Topic::Medicines;
    let (noun, active, history, history_tool): (_, _, fn(Named) -> ToolCall, _) = match is_medicine {
        true => {
            ("medicine", ToolCall::ActiveMedications(Nothing {}), ToolCall::MedicationHistory, Tool::MedicationHistory)
        }
        false => {
            ("condition", ToolCall::ActiveConditions(Nothing {}), ToolCall::ConditionHistory, Tool::ConditionHistory)
        }
    };
    let wants_past = matches!(query.filter, Some(Filter::Ever | Filter::Started | Filter::Ended | Filter::Held))
        || query.filter.is_none() && (!period.is_open() || query.pick == Some(Pick::First));
    let reads_past = wants_past || query.name.is_some() && reader.may_call(history_tool);
    let mut result =
        if reads_past { reader.named(history, query.name.as_deref()).await? } else { reader.try_call(active).await? };
    if let Some(name) = query.name.as_ref().filter(|_| !reads_past) {
        let family = if is_medicine { Family::Medicines } else { Family::Conditions };
        let name = Name::new(Some(family), name);
        result.facts.retain(|fact| name.fits(family, fact));
    }
    let is_outside = |fact: &mut Fact| !period.is_open() && !is_in_period(fact, query.filter.as_ref(), period);
    let mut open_ended: Vec<Fact> = result.facts.extract_if(.., is_outside).collect();
    open_ended.retain(|fact| query.filter != Some(Filter::Started) && may_reach(fact, period));
    if !open_ended.is_empty() {
        let lead = "These began earlier and have ended, but the record does not say when, so they may belong here";
        result.note(NoteKind::LeftOut, format!("{lead}:\n\n{}", list(&open_ended, MOST_PAST)));
    } else if query.filter == Some(Filter::Ended)
        && result.facts.iter().any(|fact| has_ended(fact) && fact.end.is_none())
    {
        result.note(NoteKind::Info, "Where no end date is shown, none is recorded.");
    }
    if is_medicine && (query.wants_reason || query.purpose.is_some()) {
        with_reasons(reader, &mut result, query.purpose.as_deref()).await?;
    }
    if let Some(name) = query.name.as_ref().filter(|_| !is_medicine && result.facts.is_empty()) {
        mention_reactions(reader, name, &mut result).await?;
    }
    let about = query
        .name
        .as_ref()
        .map(|_| format!(" for {}", escape(&subject(query))))
        .or(query.purpose.as_ref().map(|id| format!(" for {}", id.replace('-', " "))));
    let about = about.unwrap_or_default()
        + &if period.is_open() {
            String::new()
        } else {
            format!(
                "{}{}",
                match query.filter {
                    Some(Filter::Started) => " that began",
                    Some(Filter::Ended) => " that ended",
                    _ => " in force at some time",
                },
                period.phrase()
            )
        };
    let (past, present): (Vec<Fact>, Vec<Fact>) = result.facts.iter().cloned().partition(has_ended);
    let (active, unsure): (Vec<Fact>, Vec<Fact>) =
        present.into_iter().partition(|fact| !is_medicine || fact.status == "active");
    let group = |heading: &str, facts: &[Fact], most: usize| {
        (!facts.is_empty()).then(|| format!("{heading}:\n\n{}", list(facts, most)))
    };
    let now = group(&format!("{}{about}", counted(active.len(), &format!("active {noun}"))), &active, usize::MAX);
    let unsure = group("On hold or of unknown status", &unsure, MOST_LISTED);
    let most_past = if query.name.is_some() { MOST_PAST } else { MOST_LISTED };
    let ended = group(&format!("{}{about}", counted(past.len(), &format!("past {noun} entry"))), &past, most_past);
    let earliest = result
        .facts
        .iter()
        .filter(|fact| fact.date.is_some())
        .rev()
        // "Diabetes with kidney disease" is coded for both, but its date is the diabetes's.
        .min_by_key(|fact| {
            !is_medicine
                && query.name.as_ref().is_some_and(|name| {
                    let labelled = describe::concepts(Family::Conditions, fact);
                    !TERMS.named_in(Family::Conditions, &words(name)).iter().any(|concept| labelled.contains(concept))
                })
        })
        .map(|fact| format!("The earliest{about}: {}.", describe::line(fact)));
    let none_active = || Some(format!("No active {noun}{about} is recorded."));
    let parts = match (&query.filter, query.pick) {
        _ if result.status == Status::Unavailable => vec![Some(describe::absence(&result, ""))],
        _ if result.status == Status::NoneKnown && !result.facts.is_empty() => {
            vec![group("The record states that there are none", &result.facts, 1)]
        }
        _ if result.facts.is_empty() && reads_past => {
            vec![Some(format!(
                "No {noun}{about} is recorded{}.",
                if period.is_open() { ", now or in the past" } else { "" }
            ))]
        }
        (_, Some(Pick::First)) if earliest.is_some() => vec![earliest],
        (Some(Filter::Held), _) => {
            vec![
                unsure.or_else(|| Some(format!("No {noun}{about} is recorded as on hold."))),
                now.filter(|_| query.name.is_some()),
            ]
        }
        (Some(Filter::Ended), _) => vec![
            ended.or_else(|| Some(format!("No {noun}{about} is recorded as having ended."))),
            now.filter(|_| query.name.as_ref().is_some_and(|name| past.is_empty() || !is_class(name))),
            unsure,
        ],
        _ if wants_past => vec![now.or_else(none_active), unsure, ended, earliest.filter(|_| past.len() > most_past)],
        _ => vec![
            now.clone().or_else(none_active),
            unsure,
            ended.filter(|_| now.is_none() || query.filter.is_none() && !is_medicine),
        ],
    };
    Ok(Answer::answered(parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n") + &describe::notes(&result)))
}

/// Anaphylaxis or angioedema is often on record only as the reaction to something.
async fn mention_reactions(reader: &mut Reader<'_>, condition: &str, result: &mut ToolResult) -> Result<()> {
    let (name, mut allergies) =
        (Name::new(Some(Family::Conditions), condition), reader.try_call(ToolCall::Allergies(Nothing {})).await?.facts);
    allergies.retain(|allergy| {
        name.fits(Family::Conditions, &Fact { label: allergy.text.clone().unwrap_or_default(), ..Fact::default() })
    });
    if !allergies.is_empty() {
        result.note(NoteKind::Info, format!("It is recorded as a reaction:\n\n{}", list(&allergies, MOST_PAST)));
    }
    Ok(())
}

/// It has ended on an unknown day, which may have been in the period or after it.
fn may_reach(fact: &Fact, period: Period) -> bool {
    has_ended(fact)
        && fact.end.is_none()
        && (fact.date.is_none() || Period { from: None, ..period }.contains(fact.date.as_ref()))
}

/// Whether it surely was: one that has ended on an unknown day is known to have been in force only when it began.
fn is_in_period(fact: &Fact, filter: Option<&Filter>, period: Period) -> bool {
    let (began, ended) = (period.contains(fact.date.as_ref()), period.contains(fact.end.as_deref()));
    let began_by_then = Period { from: None, ..period }.contains(fact.date.as_ref());
    let outlasts =
        fact.end.as_deref().map_or(!has_ended(fact), |end| Period { to: None, ..period }.contains(Some(end)));
    match filter {
        Some(Filter::Started) => began,
        Some(Filter::Ended) => ended,
        _ => began || began_by_then && outlasts,
    }
}

/// An allergy is found by its reaction too. Its substance may be in its details or, failing all else, in its comment.
fn names_substance(allergy: &Fact, name: &str) -> bool {
    let comment = allergy.comment.iter().filter(|_| describe::concepts(Family::Medicines, allergy).is_empty());
    let label = allergy
        .details
        .iter()
        .chain(&allergy.text)
        .chain(comment)
        .fold(allergy.label.clone(), |label, more| format!("{label} {more}"));
    let whole = Fact { label, ..Fact::default() };
    [Some(Family::Medicines), None].into_iter().any(|family| Name::new(family, name).fits(Family::Medicines, &whole))
}

/// Names the condition that each order points to, and keeps only the medicines for `purpose` if one is given.
async fn with_reasons(reader: &mut Reader<'_>, result: &mut ToolResult, purpose: Option<&str>) -> Result<()> {
    let conditions = if result.facts.iter().any(|fact| !fact.reasons.is_empty()) {
        reader.named(ToolCall::ConditionHistory, None).await?.facts
    } else {
        Vec::new()
    };
    for fact in result.facts.iter_mut().filter(|fact| !fact.details.iter().any(|detail| detail.starts_with("for "))) {
        let reason = conditions.iter().find(|condition| fact.reasons.contains(&condition.source));
        fact.details
            .push(reason.map_or("no indication recorded".into(), |condition| format!("for {}", condition.label)));
    }
    if let Some((concept, row)) = purpose
        .and_then(|id| TERMS.by_id(Family::Conditions, id))
        .and_then(|concept| Some((concept, concept.condition()?)))
    {
        let is_stated = |fact: &Fact| {
            TERMS
                .named_in(Family::Conditions, &words(&fact.details.join(" ")))
                .into_iter()
                .any(|named| named.with_broader().contains(&concept))
        };
        let is_usual = |fact: &Fact| {
            describe::concepts(Family::Medicines, fact)
                .iter()
                .any(|class| row.classes.iter().any(|id| id == class.id()))
        };
        result.facts.retain(|fact| is_stated(fact) || is_usual(fact));
        result
            .note(NoteKind::Info, "These are medicines recorded as being for it, or of a class that is usual for it.");
    }
    Ok(())
}

/// Asked about one substance, it still names the rest: a near miss matters too much to hide.
pub async fn allergies(reader: &mut Reader<'_>, query: &Query) -> Result<Answer> {
    let result = reader.try_call(ToolCall::Allergies(Nothing {})).await?;
    let text = match (result.status, &query.name) {
        (Status::Found, Some(name)) => {
            let groups: Vec<Concept> =
                TERMS.by_name(Family::Medicines, name).iter().flat_map(|named| named.with_broader()).collect();
            let shares_group = |fact: &Fact| {
                describe::concepts(Family::Medicines, fact).iter().any(|class| {
                    groups.contains(class) && matches!(class, Concept::Class(row) if TERMS.classes[*row].allergy_group)
                })
            };
            let (matching, others): (Vec<Fact>, Vec<Fact>) =
                result.facts.iter().cloned().partition(|fact| names_substance(fact, name) || shares_group(fact));
            let rest = if others.is_empty() {
                String::new()
            } else {
                let labels: Vec<String> = others.iter().map(|fact| escape(&fact.label)).collect();
                format!(
                    "\n\nThe allergy list {}has: {}.",
                    if matching.is_empty() { "" } else { "also " },
                    labels.join("; ")
                )
            };
            match matching.is_empty() {
                true => format!("No allergy is recorded under the name “{}”.{rest}", escape(name)),
                false => {
                    format!("Recorded for “{}” or its class:\n\n{}{rest}", escape(name), list(&matching, usize::MAX))
                }
            }
        }
        (Status::Found, None) => {
            format!("{}:\n\n{}", counted(result.facts.len(), "recorded allergy"), list(&result.facts, usize::MAX))
        }
        (Status::NoneKnown, _) => format!("The record states:\n\n{}", list(&result.facts, usize::MAX)),
        _ => describe::absence(&result, NO_ALLERGIES),
    };
    Ok(Answer::answered(text + &describe::notes(&result)))
}

/// An ECG or a scan is often filed only as its report. Where a day has both, the report says more, if it concludes anything.
fn add_reports(mut reports: Vec<Fact>, procedures: &mut ToolResult) {
    let day = |fact: &Fact| fact.date.as_ref().map(ClinicalDate::first_day);
    reports.retain(|report| report.text.is_some() || procedures.facts.iter().all(|done| day(done) != day(report)));
    procedures.facts.retain(|done| reports.iter().all(|report| day(report) != day(done)));
    procedures.facts.extend(reports);
    procedures.facts.sort_by_key(|fact| std::cmp::Reverse(fact.millis()));
}

/// Immunisations, procedures, visits and documents.
pub async fn events(reader: &mut Reader<'_>, query: &Query, period: Period) -> Result<Answer> {
    let (noun, call): (_, fn(Events) -> ToolCall) = match query.topic {
        Topic::Immunizations => ("immunisation", ToolCall::Immunizations),
        Topic::Procedures => ("procedure", ToolCall::Procedures),
        Topic::Visits => ("visit", ToolCall::Encounters),
        _ => ("document", ToolCall::Documents),
    };
    let today = reader.today();
    let counts = |fact: &Fact| {
        fact.date.as_ref().is_none_or(|date| !date.is_after(today))
            && (query.name.is_some() || !describe::is_clerical(fact))
    };
    let few = query.pick.and_then(Pick::few).filter(|_| period.is_open());
    let enough = |facts: &[Fact]| facts.iter().all(counts) && query.pick.is_some_and(|pick| pick.is_among(facts));
    let mut result = reader.newest(|limit| call(Events::new(query.name.as_deref(), limit)), few, enough).await?;
    if let Some(name) =
        query.name.as_ref().filter(|_| query.topic == Topic::Procedures && reader.may_call(Tool::Documents))
    {
        let (name, mut reports) = (
            Name::new(Some(Family::Procedures), name),
            reader.try_call(ToolCall::Documents(Events::default())).await?.facts,
        );
        reports.retain(|report| name.fits(Family::Procedures, report));
        add_reports(reports, &mut result);
    }
    result.facts.retain(|fact| period.contains(fact.date.as_ref()));
    if result.facts.extract_if(.., |fact| !counts(fact)).count() > 0 {
        result.note(
            NoteKind::LeftOut,
            "Left out: what is dated in the future, or is clerical, such as a refill or a message.",
        );
    }
    let about =
        query.name.as_ref().map(|name| format!(" for “{}”", escape(name))).unwrap_or_default() + &period.phrase();
    let dated = &result.facts[..result.facts.partition_point(|fact| fact.date.is_some())];
    let mut moments = moments(dated);
    let one = |what: &str, facts: Option<&[Fact]>| match facts {
        Some([fact]) => format!("The {what} {noun}{about}: {}.", describe::line(fact)),
        Some(tied) => format!("The {what} {noun}s{about}:\n\n{}", list(tied, MOST_PAST)),
        None => format!("No {what} {noun}{about} is recorded."),
    };
    let text = match query.pick.filter(|_| !dated.is_empty()) {
        _ if result.facts.is_empty() => describe::absence(&result, &format!("No {noun}{about} is recorded.")),
        Some(Pick::Latest(1)) => one("latest", moments.next()),
        Some(Pick::Previous(steps)) => one("earlier", moments.nth(steps)),
        Some(Pick::First) => one("first", moments.next_back()),
        Some(Pick::Latest(count)) => {
            format!("The latest {noun}s{about}:\n\n{}", list(&dated[..count.min(dated.len())], count))
        }
        _ => format!(
            "{}{about}, newest first:\n\n{}",
            counted(result.facts.len(), noun),
            list(&result.facts, MOST_LISTED)
        ),
    };
    Ok(Answer::answered(text + &describe::notes(&result)))
}
