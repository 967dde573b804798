//! The built-in answerer: a chart look-up, a skill or a quoted passage. What it did not understand, it says.

mod filters;
mod lists;
mod lookup;
mod reading;
mod results;
mod skills;

pub(super) use lookup::answer as look_up;
pub(super) use reading::{is_lookup, read};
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
        question::asks_meaning,
        terms::{Concept, Family, TERMS},
    },
    domain::{
        chat::Extra,
        error::Result,
        markdown::escape,
        text::{capitalised, join_list, words},
    },
    safety::Prompt,
};

/// The chart reviewer's few pages are about the product, so only a close match may stand in for a look-up.
const CLOSE_MATCH: f32 = 0.7;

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
        declined = match reader.as_deref_mut() {
            Some(reader) => match reading::look_up(context, reader, prompt).await? {
                Ok(answer) => return Ok(answer),
                Err(declined) => declined,
            },
            None => is_lookup(context, &prompt.text).then(skills::needs_chart),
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
