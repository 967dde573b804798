//! Choosing the agents for a prompt, and then each agent's skill or passage. No language model is involved.

use std::sync::Arc;

use strum::VariantArray;

use super::{
    Agent, CHART_REVIEWER, Catalogue, RiskClass, Skill, SkillKind,
    references::{LEAST_SCORE, Page, Passage},
};
use crate::{
    domain::{
        error::Result,
        text::{contains_phrase, fold, words},
    },
    encoder::{Classifier, Encoder, Encoding, Features, Vectors},
    regex,
    safety::{Prompt, features},
};

const MOST_AGENTS: usize = 3;
const MOST_PARTS: usize = 5;
/// How sure the router must be that a prompt is for no agent, or that one part of it is for another.
const SURE: f32 = 0.7;
/// How like one of its own texts a prompt must be for a site's agent, which the classifier never saw.
const SITE_AGENT_SIMILARITY: f32 = 0.6;
/// The least probability of being for the chart reviewer at which a prompt is reworded as a look-up.
const LEAST_LOOKUP: f32 = 0.1;
const LEAST_SKILL_SIMILARITY: f32 = 0.5;

pub struct Router {
    encoder: Encoder,
    classifier: Arc<Classifier>,
    vectors: Vectors,
}

pub struct Assignment<'a> {
    pub agent: &'a Agent,
    /// Its part of a request that has several.
    pub part: Option<Prompt>,
}

pub enum Choice<'a> {
    Skill(&'a Skill),
    /// The best, with its score.
    Passage(&'a Page, &'a Passage, f32),
    Nothing,
}

impl Router {
    pub const WEIGHTS: &[u8] = include_bytes!("../../data/learned/routing.weights");
    pub const VECTORS: &[u8] = include_bytes!("../../data/learned/passages.vectors");

    pub async fn new(encoder: Encoder, catalogue: &Catalogue) -> Result<Self> {
        let mut vectors = Vectors::from_bytes(Self::VECTORS);
        vectors.complete(&encoder, catalogue.texts_to_embed()).await?;
        Ok(Self { encoder, classifier: Arc::new(Classifier::from_bytes(Self::WEIGHTS)?), vectors })
    }

    /// Best first; empty if it is for no agent. `is_lookup` says whether a text is a look-up in the open chart.
    pub async fn route<'a>(
        &self,
        catalogue: &'a Catalogue,
        prompt: &Prompt,
        is_lookup: impl Fn(&str) -> bool,
    ) -> Result<Vec<Assignment<'a>>> {
        let whole = |agent| vec![Assignment { agent, part: None }];
        if is_lookup(&prompt.text) {
            return Ok(whole(catalogue.get(CHART_REVIEWER)?));
        }
        let Some((first, _)) = self.best(catalogue, prompt).await? else { return Ok(Vec::new()) };
        let parts = parts(&prompt.text);
        // The n-grams alone say whether the parts may differ, which spares most prompts a second encoder pass.
        let hints_at_other = |part: &&str| {
            let scores = self.classifier.sparse_scores(&features(&fold(part)));
            let top = self.classifier.labels.iter().zip(scores).max_by(|a, b| a.1.total_cmp(&b.1));
            is_request(part) && (is_lookup(part) || top.is_some_and(|(label, _)| *label != first.id && label != "none"))
        };
        if !(2..=MOST_PARTS).contains(&parts.len()) || !parts.iter().any(hints_at_other) {
            return Ok(whole(first));
        }
        let mut assignments = whole(first);
        for part in parts.into_iter().filter(|part| is_request(part)) {
            let part = Prompt::new(part);
            let agent = if is_lookup(&part.text) {
                catalogue.get(CHART_REVIEWER)?
            } else {
                match self.best(catalogue, &part).await? {
                    Some((agent, probability))
                        if agent.id == first.id || probability >= SURE && agent.id != CHART_REVIEWER =>
                    {
                        agent
                    }
                    _ => continue,
                }
            };
            let part = Some(part);
            match assignments.iter_mut().find(|known| known.agent.id == agent.id) {
                Some(known) => known.part = known.part.take().or(part),
                // "What should I ask?" after naming a specialist is that specialist's question.
                None if agent.manifest.risk_class == RiskClass::ClinicalAssist
                    && agent.id != CHART_REVIEWER
                    && agent.manifest.view.is_none()
                    && first.manifest.view.is_some() => {}
                None => assignments.push(Assignment { agent, part }),
            }
        }
        assignments.truncate(MOST_AGENTS);
        Ok(if assignments.len() > 1 { assignments } else { whole(first) })
    }

    /// The probability that a prompt is for the agent with an id.
    async fn probabilities(&self, prompt: &Prompt) -> Result<impl Fn(&str) -> f32> {
        let (meaning, classifier) = (self.meaning(prompt).await?.clone(), self.classifier.clone());
        let all = self.encoder.run(move |_| Ok(classifier.probabilities(&meaning.0, &meaning.1))).await?;
        Ok(move |id: &str| self.classifier.labels.iter().position(|label| label == id).map_or(0.0, |at| all[at]))
    }

    pub async fn may_be_lookup(&self, prompt: &Prompt) -> Result<bool> {
        Ok(self.probabilities(prompt).await?(CHART_REVIEWER) >= LEAST_LOOKUP)
    }

    /// Two hops: the domain with the most probability, then the best agent within it.
    async fn best<'a>(&self, catalogue: &'a Catalogue, prompt: &Prompt) -> Result<Option<(&'a Agent, f32)>> {
        let (encoding, of) = (&self.meaning(prompt).await?.0, self.probabilities(prompt).await?);
        let by_score = |a: &(&Agent, f32), b: &(&Agent, f32)| a.1.total_cmp(&b.1);
        if catalogue.all().iter().any(|agent| !agent.is_built_in) {
            let nearest =
                catalogue.all().iter().map(|agent| (agent, self.likeness(agent, &encoding.sentence))).max_by(by_score);
            if let Some((agent, _)) =
                nearest.filter(|(agent, likeness)| !agent.is_built_in && *likeness >= SITE_AGENT_SIMILARITY)
            {
                return Ok(Some((agent, 1.0)));
            }
        }
        let in_domain = |domain: RiskClass| {
            catalogue
                .all()
                .iter()
                .filter(move |agent| agent.manifest.risk_class == domain)
                .map(|agent| (agent, of(&agent.id)))
        };
        // Squared, so that a domain does not win by having many agents that are each unlikely.
        let weight =
            |domain: &&RiskClass| in_domain(**domain).map(|(_, probability)| probability * probability).sum::<f32>();
        let domain = RiskClass::VARIANTS.iter().max_by(|a, b| weight(a).total_cmp(&weight(b)));
        Ok(domain.and_then(|domain| in_domain(*domain).max_by(by_score)).filter(|_| of("none") < SURE))
    }

    fn nearest<'t>(&self, texts: impl Iterator<Item = &'t String>, sentence: &[f32]) -> f32 {
        texts.map(|text| self.vectors.similarity(&Vectors::key(text), sentence)).fold(0.0, f32::max)
    }

    fn likeness(&self, agent: &Agent, sentence: &[f32]) -> f32 {
        let examples = agent.manifest.skills.iter().flat_map(|skill| &skill.examples);
        let headings = agent.pages.iter().flat_map(|page| &page.passages).map(|passage| &passage.heading);
        self.nearest(
            examples.chain(headings).chain(&agent.manifest.starters).chain([&agent.manifest.summary]),
            sentence,
        )
    }

    /// An agent's passages that fit a prompt, best first, with their scores.
    pub async fn passages<'a>(&self, agent: &'a Agent, prompt: &Prompt) -> Result<Vec<(&'a Page, &'a Passage, f32)>> {
        let (question, sentence) = (words(&prompt.text), &self.meaning(prompt).await?.0.sentence);
        let all = agent.pages.iter().flat_map(|page| page.passages.iter().map(move |passage| (page, passage)));
        let scored = all.map(|(page, passage)| {
            (page, passage, passage.score(&question, sentence, &self.vectors, agent.manifest.glossary))
        });
        let mut fitting: Vec<_> = scored.filter(|(.., score)| *score >= LEAST_SCORE).collect();
        fitting.sort_by(|a, b| b.2.total_cmp(&a.2));
        Ok(fitting)
    }

    async fn meaning<'p>(&self, prompt: &'p Prompt) -> Result<&'p Arc<(Encoding, Features)>> {
        let encode = || {
            let folded = fold(&prompt.text);
            self.encoder.run(move |worker| Ok(Arc::new((worker.encode(&folded)?, features(&folded)))))
        };
        prompt.meaning.get_or_try_init(encode).await
    }

    /// A skill's cue wins; otherwise whichever of the skills and passages is nearest in meaning.
    pub async fn choose<'a>(&self, agent: &'a Agent, prompt: &Prompt) -> Result<Choice<'a>> {
        if let Some(skill) = agent.cued_skill(&prompt.text) {
            return Ok(Choice::Skill(skill));
        }
        let (sentence, passages) = (&self.meaning(prompt).await?.0.sentence, self.passages(agent, prompt).await?);
        // A question is never saved as a log entry.
        let skills =
            agent.manifest.skills.iter().filter(|skill| skill.kind != SkillKind::LogEntry || !is_request(&prompt.text));
        let skill = skills
            .map(|skill| (skill, self.nearest(skill.examples.iter(), sentence)))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        Ok(match (skill.filter(|(_, score)| *score >= LEAST_SKILL_SIMILARITY), passages.first()) {
            (Some((skill, score)), passage) if passage.is_none_or(|(.., theirs)| score > *theirs) => {
                Choice::Skill(skill)
            }
            (_, Some((page, passage, score))) => Choice::Passage(page, passage, *score),
            _ => Choice::Nothing,
        })
    }
}

impl Agent {
    pub fn is_asked_to_log(&self, text: &str) -> bool {
        let starts_so = self.manifest.log.is_some() && fold(text).starts_with("log ");
        starts_so || self.cued_skill(text).is_some_and(|skill| skill.kind == SkillKind::LogEntry)
    }

    pub fn cued_skill(&self, text: &str) -> Option<&Skill> {
        let text = words(text);
        let cues = self.manifest.skills.iter().flat_map(|skill| skill.cues.iter().map(move |cue| (skill, words(cue))));
        cues.filter(|(_, cue)| contains_phrase(&text, cue))
            .max_by_key(|(_, cue)| cue.concat().len())
            .map(|(skill, _)| skill)
    }
}

const REQUEST_WORDS: &str = "help|prepare|prep|draft|write|make|show|list|explain|tell|check|log|track|find|get|give|work out|build|start|\
    what|whats|how|when|which|why|where|who|can|could|is|are|does|do|i (?:also )?(?:need|want)|id like|latest|any";

fn is_request(part: &str) -> bool {
    regex!(&format!(r"^(?:(?:and|also|then|please|plus|so)\b,? ?)*(?:{REQUEST_WORDS})\b|\?")).is_match(&fold(part))
}

/// Sentences, and the halves of "do this and do that".
fn parts(text: &str) -> Vec<&str> {
    let breaks = regex!(&format!(
        r"(?i)[;.?!\n]\s|,? (?:and|then|plus|also|and also|and then) (?P<next>(?:{REQUEST_WORDS})\b)|, (?P<after>(?:{REQUEST_WORDS})\b)"
    ));
    let (mut parts, mut start) = (Vec::new(), 0);
    for found in breaks.captures_iter(text) {
        let Some(all) = found.get(0) else { continue };
        parts.push(&text[start..all.start() + usize::from(all.as_str().starts_with('?'))]);
        start = found.name("next").or(found.name("after")).map_or(all.end(), |word| word.start());
    }
    parts.push(&text[start..]);
    parts.into_iter().map(str::trim).filter(|part| part.contains(' ')).collect()
}
