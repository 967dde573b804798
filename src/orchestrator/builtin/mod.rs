//! The built-in answerer: a chart look-up, a skill or a quoted passage. What it did not understand, it says.

mod filters;
mod lists;
mod lookup;
mod results;
mod skills;

pub(super) use lookup::answer as look_up;
pub(super) use skills::save_log_entry;

use super::{answer::Answer, turn::Context};
use crate::{
    access::Permit,
    agents::{
        Agent, CHART_REVIEWER, Choice,
        references::{Page, Passage},
    },
    chart::{
        Reader,
        question::{self, Declined, Reading},
        terms::{Concept, Family, TERMS},
    },
    domain::{
        chat::Extra,
        error::Result,
        markdown::escape,
        patient::Patient,
        text::{capitalised, fold, join_list, words},
    },
    regex,
    safety::Prompt,
};

/// The chart reviewer's few pages are about the product, so only a close match may stand in for a look-up.
const CLOSE_MATCH: f32 = 0.7;

pub(super) fn read(context: &Context, text: &str) -> Result<Reading, Declined> {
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
pub(super) fn is_lookup(context: &Context, text: &str) -> bool {
    read(context, text).is_ok_and(|reading| reading.queries.iter().all(|query| !query.name_is_unknown))
        && !asks_meaning(text)
}

fn asks_meaning(text: &str) -> bool {
    let folded = fold(text);
    let term = regex!(r"^(?:whats|what (?:is|are)|tell me about) (?:an? )?(.*?)\W*$").captures(&folded);
    term.is_some_and(|term| !TERMS.lexicon.exactly(&words(&term[1])).is_empty())
}

pub(super) async fn answer(
    context: &Context<'_>,
    permit: &Permit<'_, Agent>,
    prompt: &Prompt,
    mut reader: Option<&mut Reader<'_>>,
) -> Result<Answer> {
    let agent = permit.agent();
    let mut declined = None;
    let only_looks_up = agent.id == CHART_REVIEWER;
    if only_looks_up
        || !agent.manifest.tools.is_empty() && agent.cued_skill(&prompt.text).is_none() && !asks_meaning(&prompt.text)
    {
        declined = match (read(context, &prompt.text), reader.as_deref_mut()) {
            (Ok(reading), Some(reader)) => match lookup::answer(reader, reading).await? {
                Ok(answer) => return Ok(answer),
                Err(answer) => Some(answer),
            },
            (Ok(_), None) if is_lookup(context, &prompt.text) => Some(skills::needs_chart()),
            (Err(declined), Some(_)) => lookup::explain(declined),
            _ => None,
        };
    }
    let answer = match context.app.router.choose(agent, prompt).await? {
        Choice::Skill(skill) => Some(skills::run(context, permit, skill, &prompt.text, reader).await?),
        Choice::Passage(.., score) if only_looks_up && score < CLOSE_MATCH => None,
        Choice::Passage(page, passage, _) => Some(quote(agent, page, passage)),
        Choice::Nothing => medicine_classes(agent, &prompt.text),
    };
    let starters = agent.manifest.starters.iter().map(|prompt| Extra::Suggestion { prompt: prompt.clone() });
    Ok(answer.unwrap_or_else(|| match declined.filter(|declined| only_looks_up || !declined.extras.is_empty()) {
        Some(declined) if !declined.extras.is_empty() => declined,
        Some(declined) => declined.with(starters),
        None if only_looks_up => Answer::declined("I did not understand that as a question about the chart, so I have not guessed. I can look up results, medicines, problems, allergies, immunisations, procedures, visits and notes.").with(starters),
        None => Answer::declined(format!("None of my reference pages fits that, so I have not guessed. {}", escape(&agent.manifest.summary))).with(starters),
    }))
}

fn quote(agent: &Agent, page: &Page, passage: &Passage) -> Answer {
    let quoted = passage.body.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n");
    let link = format!("[{}](agents/{}/references/{}#{})", escape(&page.title), agent.id, page.slug, passage.anchor());
    Answer::answered(format!(
        "**{}**\n\n{quoted}\n\nFrom {link}. Basis: {}",
        escape(&passage.heading),
        escape(&page.basis)
    ))
}

/// All that a glossary knows of a single medicine is what kind it is.
fn medicine_classes(agent: &Agent, text: &str) -> Option<Answer> {
    let named = TERMS.named_in(Family::Medicines, &words(text));
    let medicine = named.iter().find(|concept| agent.manifest.glossary && matches!(concept, Concept::Medicine(_)))?;
    let classes: Vec<&str> = medicine.with_broader().iter().skip(1).map(|class| class.label()).collect();
    let text = format!(
        "{} is classed under: {}. My reference pages have nothing more on it; a pharmacist or its leaflet can say more.",
        capitalised(medicine.label()),
        join_list(&classes)
    );
    Some(Answer::answered(text).with(
        classes.first().map(|class| Extra::Suggestion { prompt: format!("What is this kind of medicine: {class}?") }),
    ))
}
