//! From queries to tool calls, and how the question was read.

use super::{filters, lists, results};
use crate::{
    chart::{
        Reader, Section, describe,
        digest::Digest,
        question::{Declined, Filter, Pick, Query, Reading, Topic, When},
        terms::{Family, TERMS, Test},
    },
    domain::{
        chat::Extra,
        date::Period,
        error::Result,
        markdown::{bullets, escape},
        text::words,
        tool::{Nothing, Search, Tool, ToolCall},
    },
    orchestrator::answer::Answer,
};

/// Where a name that is in no table is looked for, in order.
const PLACES: [Topic; 8] = [
    Topic::Results,
    Topic::Medicines,
    Topic::Conditions,
    Topic::Procedures,
    Topic::Immunizations,
    Topic::Allergies,
    Topic::Visits,
    Topic::Documents,
];

pub fn explain(declined: Declined) -> Option<Answer> {
    Some(match declined {
        Declined::OtherPerson => Answer::declined(
            "I can only read the chart of the patient who is open, so I cannot answer about anyone else.",
        ),
        Declined::Future => Answer::declined(
            "The chart records what has happened, and I make no predictions. I can show the latest result or the trend so far.",
        ),
        Declined::AmbiguousDate(message) => Answer::declined(escape(&message)),
        Declined::Words(words, name) => {
            let text = format!(
                "I cannot take “{}” into account here, and I will not answer a different question in its place.",
                escape(&words)
            );
            Answer::declined(text).with(name.map(|name| Extra::Suggestion { prompt: format!("{name} history") }))
        }
        Declined::NotALookup => return None,
    })
}

fn tool_for(topic: Topic) -> Tool {
    match topic {
        Topic::Results | Topic::Unknown | Topic::Summary => Tool::LatestObservation,
        Topic::Medicines => Tool::ActiveMedications,
        Topic::Conditions => Tool::ActiveConditions,
        Topic::Allergies => Tool::Allergies,
        Topic::Immunizations => Tool::Immunizations,
        Topic::Procedures => Tool::Procedures,
        Topic::Visits => Tool::Encounters,
        Topic::Documents => Tool::Documents,
        Topic::Notes => Tool::SearchNotes,
        Topic::Coverage => Tool::Coverage,
        Topic::Flags | Topic::Brief => Tool::ReviewFlags,
        Topic::Details => Tool::PatientDetails,
    }
}

/// The inner error is the reply for a question that cannot be answered in full.
pub async fn answer(reader: &mut Reader<'_>, reading: Reading) -> Result<Result<Answer, Answer>> {
    let mut queries = Vec::new();
    for query in reading.queries {
        match place(reader, query, reading.may_search_notes).await {
            Ok(query) => queries.push(query),
            Err(declined) => return Ok(Err(declined)),
        }
    }
    let sections: Vec<Section> = queries.iter().filter_map(|query| query.topic.section()).collect();
    if sections.len() > 1 {
        reader.prefetch(&sections).await;
    }
    let mut all = Answer::answered("");
    for query in &queries {
        let Some(period) = period(reader, query.when).await? else {
            return Ok(Err(Answer::declined(
                "I found no earlier visit to count from. Give a date or a period instead.",
            )));
        };
        let answer = one(reader, query, period).await?;
        let is_searchable = query.topic != Topic::Notes && reader.may_call(Tool::SearchNotes);
        let unfound = query.name.as_ref().filter(|_| is_searchable && answer.cites_nothing());
        all = all
            .and(answer.with(unfound.map(|name| Extra::Suggestion { prompt: format!("Search the notes for {name}") })));
        all.reading.push(restate(query, period));
    }
    all.reading.extend(reading.corrections.iter().map(|(typed, meant)| format!("“{typed}” as “{meant}”")));
    all.reading.extend(reading.asides.iter().map(|aside| format!("“{aside}” as an aside")));
    Ok(Ok(Answer { queries, ..all }))
}

/// Settles a name that is in no table by what this chart has under it.
async fn place(reader: &mut Reader<'_>, query: Query, may_search_notes: bool) -> Result<Query, Answer> {
    if !reader.may_call(tool_for(query.topic)) {
        return Err(Answer::declined("This agent cannot read that part of the chart. The chart reviewer can."));
    }
    let name = query.name.clone().unwrap_or_default();
    if !query.name_is_unknown || query.topic == Topic::Allergies && words(&name).len() <= 2 {
        return Ok(query);
    }
    let ranks = matches!(query.pick, Some(Pick::Highest | Pick::Lowest | Pick::Average | Pick::Trend))
        || query.filter.as_ref().is_some_and(Filter::is_on_value);
    let fits = |topic: &Topic| {
        if *topic == Topic::Results { query.filter != Some(Filter::Ended) && !query.wants_reason } else { !ranks }
    };
    for topic in PLACES.into_iter().filter(|_| query.topic == Topic::Unknown).chain([query.topic]).filter(fits) {
        if let Some(section) = topic.section()
            && reader.may_call(tool_for(topic))
            && reader.knows(section, &name).await
        {
            return Ok(Query { topic, ..query });
        }
    }
    let is_open = matches!(query.topic, Topic::Unknown | Topic::Documents)
        && !ranks
        && !matches!(query.pick, Some(Pick::First | Pick::Previous(_) | Pick::Count));
    if may_search_notes && is_open && reader.may_call(Tool::SearchNotes) && reader.notes_mention(&name).await {
        return Ok(Query { topic: Topic::Notes, filter: None, ..query });
    }
    let known = TERMS
        .lexicon
        .scan(&words(&name))
        .first()
        .map(|concept| Extra::Suggestion { prompt: format!("{} history", concept.label()) });
    let text = format!(
        "I did not understand “{}”. It is not a name that I know, and I found nothing in this chart labelled so.",
        escape(&name)
    );
    Err(Answer::declined(text).with(known))
}

async fn period(reader: &mut Reader<'_>, when: Option<When>) -> Result<Option<Period>> {
    Ok(match when {
        None => Some(Period::default()),
        Some(When::During(period)) => Some(period),
        Some(visit) => {
            let day = Digest { reader, view: None }.last_visit().await?.map(|(day, _)| day);
            day.map(|day| Period { from: Some(day), to: (visit == When::AtLastVisit).then_some(day) })
        }
    })
}

/// A score, a class or a percentage, such as NYHA or an ejection fraction, is often written in a note and never filed as a result.
async fn score_in_notes(reader: &mut Reader<'_>, query: &Query) -> Result<String> {
    let name = query.name.clone().unwrap_or_default();
    let tests = TERMS.by_name(Family::Tests, &name).iter().flat_map(|concept| concept.tests());
    let is_score = |test: &Test| test.unit.as_ref().is_none_or(|unit| unit.starts_with(['{', '%']));
    if !tests.map(is_score).reduce(|a, b| a && b).unwrap_or(false) || !reader.may_call(Tool::SearchNotes) {
        return Ok(String::new());
    }
    let passages = reader.try_call(ToolCall::SearchNotes(Search { query: name })).await?.facts;
    let list = bullets(passages.iter().map(describe::line), "");
    Ok(if list.is_empty() { list } else { format!("Notes and reports mention it:\n\n{list}") })
}

async fn one(reader: &mut Reader<'_>, query: &Query, period: Period) -> Result<Answer> {
    let key = reader.scope.key();
    let (call, nothing) = match query.topic {
        Topic::Results | Topic::Unknown => {
            let answer = results::answer(reader, query, period).await?;
            return Ok(match period.is_open() && answer.cites_nothing() {
                true => answer.and(Answer::answered(score_in_notes(reader, query).await?)),
                false => answer,
            });
        }
        Topic::Medicines | Topic::Conditions => return lists::with_status(reader, query, period).await,
        Topic::Immunizations | Topic::Procedures | Topic::Visits | Topic::Documents => {
            return lists::events(reader, query, period).await;
        }
        Topic::Allergies => return lists::allergies(reader, query).await,
        Topic::Summary => return Ok(Answer::answered(Digest { reader, view: None }.summary().await?)),
        Topic::Brief => {
            return Ok(Answer::answered(Digest { reader, view: None }.brief().await?)
                .link("Open the printable brief", format!("patients/{key}/brief")));
        }
        Topic::Notes => (
            ToolCall::SearchNotes(Search { query: query.name.clone().unwrap_or_default() }),
            "No note that could be read mentions that.",
        ),
        Topic::Coverage => (ToolCall::Coverage(Nothing {}), "No coverage is recorded."),
        Topic::Flags => (ToolCall::ReviewFlags(Nothing {}), ""),
        Topic::Details => (ToolCall::PatientDetails(Nothing {}), ""),
    };
    let mut result = reader.try_call(call).await?;
    let more = result.total.unwrap_or(0).saturating_sub(result.facts.len());
    result.facts.retain(|fact| period.contains(fact.date.as_ref()));
    let text = match (query.topic, result.facts.first()) {
        (Topic::Details, Some(fact)) => {
            let (patient, details) = (reader.scope.patient(), escape(&fact.details.join(", ")));
            format!(
                "{}: born {}; {details}; identifier {} [{}].",
                escape(&fact.label),
                patient.born(reader.today()),
                escape(patient.identifier()),
                fact.source
            )
        }
        _ if more > 0 => format!(
            "{}\n\n{more} older notes match too, and are not shown.",
            describe::list(&result, "None of the newest matching notes is from then.")
        ),
        _ => describe::list(&result, &nothing.replace(" that.", &format!(" that{}.", period.phrase()))),
    };
    Ok(Answer::answered(text))
}

/// Plain text: our name for what was asked about, or the words that were typed.
pub fn subject(query: &Query) -> String {
    let family = match query.topic {
        Topic::Results => Some(Family::Tests),
        Topic::Medicines => Some(Family::Medicines),
        Topic::Conditions => Some(Family::Conditions),
        _ => None,
    };
    let name = query.name.as_deref().unwrap_or_default();
    match family.map(|family| TERMS.by_name(family, name)) {
        Some([concept]) => concept.label().to_owned(),
        _ => name.to_owned(),
    }
}

fn restate(query: &Query, period: Period) -> String {
    let pick = match query.pick {
        Some(Pick::Latest(1)) if query.topic.section().is_some() => "latest".into(),
        None if query.topic == Topic::Results && period.is_open() && query.filter.is_none() => "latest".into(),
        None | Some(Pick::Latest(1)) => String::new(),
        Some(Pick::Latest(count)) => format!("latest {count}"),
        Some(Pick::Previous(steps)) => format!("{steps} before the latest of"),
        Some(Pick::Count | Pick::Trend | Pick::Average) => {
            format!("{:?} of", query.pick.unwrap_or(Pick::All)).to_lowercase()
        }
        Some(pick) => format!("{pick:?}").to_lowercase(),
    };
    let filter = match &query.filter {
        Some(Filter::Active) => " that are active".into(),
        Some(Filter::Ended) => " that have ended".into(),
        Some(Filter::Held) => " that are on hold".into(),
        Some(Filter::Ever) => " of any status".into(),
        Some(Filter::Started) => " by when they began".into(),
        Some(filter) => filters::filter_phrase(filter),
        None => String::new(),
    };
    let topic = query
        .topic
        .section()
        .map_or_else(|| format!("{:?}", query.topic).to_lowercase(), |section| section.noun().to_owned());
    let named = query
        .name
        .as_ref()
        .map(|_| format!(" for {}", subject(query)))
        .or(query.purpose.as_ref().map(|id| format!(" that go with {}", id.replace('-', " "))));
    format!("{pick} {topic}{}{filter}{}", named.unwrap_or_default(), period.phrase()).trim().to_owned()
}
