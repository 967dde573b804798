//! Reading a question in its thread: as it was typed, and failing that in the grammar's own words.

use super::lookup;
use crate::{
    chart::{
        Reader,
        question::{self, Declined, Query, Reading, Topic, asks_meaning},
        terms::TERMS,
    },
    domain::{
        error::Result,
        patient::Patient,
        text::{fold, words},
    },
    orchestrator::{answer::Answer, turn::Context},
    regex,
    safety::Prompt,
};

pub fn read(context: &Context, text: &str) -> Result<Reading, Declined> {
    let read = |text: &str| question::read(text, context.clinician.origin().today(), &context.memory.queries);
    match (read(text), context.thread.scope()) {
        (Ok(reading), Some(scope)) if reading.queries.iter().any(|query| query.name_is_unknown) => {
            read(&without_name(text, scope.patient()))
        }
        (reading, _) => reading,
    }
}

/// The open patient's own name only says "the patient". Anyone else's stays, and is not understood.
fn without_name(text: &str, patient: &Patient) -> String {
    let names: Vec<String> = patient
        .names()
        .flat_map(|name| words(name))
        .map(|name| name.trim_end_matches(char::is_numeric).to_owned())
        .collect();
    let name = regex!(r"(?i)\b(?:(?:mrs?|ms|miss|mx)\.? )?(\w+)(?:['’]s?)?");
    let is_theirs = |word: &str| {
        words(word).iter().all(|word| names.contains(word)) && TERMS.lexicon.exactly(&words(word)).is_empty()
    };
    name.replace_all(
        text,
        |found: &regex::Captures| if is_theirs(&found[1]) { "the patient".to_owned() } else { found[0].to_owned() },
    )
    .into_owned()
}

/// Whether the grammar accounts for every word, and the question is not "what is metformin?".
pub fn is_lookup(context: &Context, text: &str) -> bool {
    read(context, text).is_ok_and(|reading| reading.queries.iter().all(|query| !query.name_is_unknown))
        && !asks_meaning(text)
}

/// The inner error is the reply for a look-up that cannot be answered in full, or none if it is no look-up.
pub async fn look_up(
    context: &Context<'_>,
    reader: &mut Reader<'_>,
    prompt: &Prompt,
) -> Result<Result<Answer, Option<Answer>>> {
    // Any words at all can be searched for, so there a stray one would go unnoticed.
    let takes_any_words =
        |query: &Query| query.topic == Topic::Notes || query.topic == Topic::Allergies && query.name_is_unknown;
    let (as_typed, mut declined) = match read(context, &prompt.text) {
        Ok(reading) if reading.queries.iter().any(takes_any_words) => (Some(reading), None),
        Ok(reading) => match lookup::answer(reader, reading).await? {
            Ok(answer) => return Ok(Ok(answer)),
            Err(declined) => (None, Some(declined)),
        },
        Err(declined) => (None, lookup::explain(declined)),
    };
    for reading in reworded(context, prompt).await?.into_iter().chain(as_typed) {
        match lookup::answer(reader, reading).await? {
            Ok(answer) => return Ok(Ok(answer)),
            Err(answer) => declined = Some(answer),
        }
    }
    Ok(Err(declined))
}

async fn reworded(context: &Context<'_>, prompt: &Prompt) -> Result<Option<Reading>> {
    let typed =
        context.thread.scope().map_or_else(|| prompt.text.clone(), |scope| without_name(&prompt.text, scope.patient()));
    // A guide has more to offer than look-ups, and a question that only mentions a medicine is not about the chart.
    if question::may_name_someone(&typed) || asks_meaning(&typed) || !context.app.router.may_be_lookup(prompt).await? {
        return Ok(None);
    }
    let folded = fold(&typed);
    let Some(reworded) = question::reword(&folded, &context.app.tagger.tag(&folded).await?) else { return Ok(None) };
    let may_search_notes = context.memory.queries.is_empty() || !regex!(r"\b(?:it|that|those)\W*$").is_match(&folded);
    Ok(read(context, &reworded.text).ok().map(|reading| Reading {
        asides: reworded.asides,
        may_search_notes,
        ..reading
    }))
}
