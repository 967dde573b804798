//! Verifying a model's text, a sentence at a time.
//!
//! A cited sentence is held to a closed vocabulary: each word must be checked against the cited facts or
//! be known to claim nothing. An uncited one passes only as a true "none", or as general education.

mod absence;
mod claims;
mod extremes;
mod results;
mod sentences;
mod tokens;

use std::sync::Arc;

pub use sentences::{Sentence, Splitter};

use self::tokens::{Token, Word};
use super::features;
use crate::{
    chart::terms::{Family, TERMS},
    domain::{
        error::Result,
        fact::{Fact, ToolResult},
        markdown::{citation, cited_sources},
        text::{fold, words},
        tool::ToolCall,
    },
    encoder::{Classifier, Encoder},
    regex,
};

const LONGEST_SENTENCE: usize = 700;
/// The least probability of being general education that lets an uncited sentence through.
const GENERAL_THRESHOLD: f32 = 0.55;
/// The most probability of being advice that a sentence quoting free text may have.
const ADVICE_THRESHOLD: f32 = 0.3;
/// The same for one that is worded as a report, since a recorded dosage reads much like an instruction.
const REPORT_THRESHOLD: f32 = 0.95;

/// A model's sentence that may be shown. Only this module can make one.
#[derive(Clone, Debug)]
pub struct Verified(String);

impl Verified {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug)]
pub enum Ruling {
    Keep(Verified),
    /// With the rule that it broke.
    Withhold(&'static str),
    /// The model's own disclaimer, which our footer replaces.
    Drop,
}

/// What was read in this turn.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub calls: &'a [(ToolCall, ToolResult)],
    /// The reference passages that the model was given.
    pub passages: &'a str,
    /// The heading that the sentence is an item under, if any.
    pub heading: &'a str,
}

impl<'a> Evidence<'a> {
    pub fn facts(self) -> impl Iterator<Item = &'a Fact> {
        let all = self
            .calls
            .iter()
            .flat_map(|(_, result)| &result.facts)
            .flat_map(|fact| std::iter::once(fact).chain(&fact.evidence));
        all.filter(|fact| fact.status != "for review")
    }
}

pub struct Verifier {
    encoder: Encoder,
    classifier: Arc<Classifier>,
}

impl Verifier {
    pub const WEIGHTS: &[u8] = include_bytes!("../../../data/learned/sentences.weights");

    pub fn new(encoder: Encoder) -> Result<Self> {
        Ok(Self { encoder, classifier: Arc::new(Classifier::from_bytes(Self::WEIGHTS)?) })
    }

    pub async fn check(&self, sentence: &str, evidence: Evidence<'_>) -> Result<Ruling> {
        // Small models cite in round brackets.
        let sentence =
            &*regex!(r"\(([A-Z][A-Za-z]+/[A-Za-z0-9._-]+)\)").replace_all(sentence, |found: &regex::Captures| {
                Some(format!("[{}]", &found[1]))
                    .filter(|cited| citation().is_match(cited))
                    .unwrap_or_else(|| found[0].to_owned())
            });
        // Others put several sources in one pair of brackets.
        let sentence = &*regex!(r"\[[A-Z]\w+/[^\]\s,;]+(?:[,;] ?[A-Z]\w+/[^\]\s,;]+)+\]")
            .replace_all(sentence, |found: &regex::Captures| {
                regex!("[,;] ?").replace_all(&found[0], "] [").into_owned()
            });
        let folded = fold(sentence);
        let calls_for_help =
            regex!(r"\b(?:call|dial|phone) (?:\d{3}|an ambulance|emergency|the emergency|your local emergency)")
                .is_match(&folded)
                && !regex!(
                    r"\b(?:no need|not? (?:need|call|necessary)|dont|only|unless|wait|before|instead|later|rather)\b"
                )
                .is_match(&folded);
        if !calls_for_help && regex!(r"disclaimer|^(?:begin|end) records|\b(?:an ai|language model|not medical advice|not a (?:doctor|substitute)|informational purposes)\b").is_match(&folded) {
            return Ok(Ruling::Drop);
        }
        let uncited = citation().replace_all(sentence, "");
        let markup = regex!(
            r"(?i)<[a-z/!?]|!\[|\]\s*[(\[:]|[a-z]://|\bwww\.|\b[a-z0-9-]+\.(?:com|org|net|gov|io|example)\b|&#?[a-z0-9]+;|```|[↑↓⬆⬇]|(?:^|\s)\.\d|\\|\[[^\]]*/"
        );
        if sentence.len() > LONGEST_SENTENCE
            || markup.is_match(&uncited)
            || regex!(r"\](?:\(|:)|!\[").is_match(sentence)
        {
            return Ok(Ruling::Withhold("markup or a link"));
        }
        let (keep, plain) = (
            Ruling::Keep(Verified(sentence.to_owned())),
            fold(uncited.trim_start_matches(['#', '-', '*', '>', ' '])).replace('*', ""),
        );
        let (tokens, sources) = (tokens::read(sentence), cited_sources(sentence));
        if sources.is_empty()
            && (!plain.contains(char::is_alphanumeric) || plain.len() > 40 && fold(evidence.passages).contains(&plain))
        {
            return Ok(keep);
        }
        if is_advice(&plain) {
            return Ok(Ruling::Withhold("advice"));
        }
        if sources.iter().any(|source| evidence.facts().all(|fact| fact.source != *source)) {
            return Ok(Ruling::Withhold("cites what was not read"));
        }
        let fault = match absence::holds(&tokens, evidence) {
            Some(true) => None,
            Some(false) => Some("a \"none\" that no tool result supports"),
            None if sources.is_empty() && is_lead_in(sentence, &tokens) => None,
            None if sources.is_empty()
                && !(calls_for_help && regex!("^(?:if|should) ").is_match(&plain))
                && is_about_patient(&plain, &tokens, evidence) =>
            {
                Some("an uncited claim")
            }
            None if sources.is_empty() => {
                (self.probability("GENERAL", plain).await? < GENERAL_THRESHOLD).then_some("uncited, and not general")
            }
            None => match claims::check(&plain, &tokens, evidence) {
                Ok(claims::Support::Structured) => None,
                Ok(claims::Support::FreeText) => {
                    let quotes_note = evidence.facts().any(|fact| fact.untrusted && sources.contains(&fact.source));
                    let most =
                        if !quotes_note && is_worded_as_report(sentence) { REPORT_THRESHOLD } else { ADVICE_THRESHOLD };
                    (self.probability("ADVICE", plain).await? > most).then_some("advice")
                }
                Err(fault) => Some(fault),
            },
        };
        Ok(fault.map_or(keep, Ruling::Withhold))
    }

    async fn probability(&self, label: &'static str, text: String) -> Result<f32> {
        let classifier = self.classifier.clone();
        let classify = move |worker: &crate::encoder::Worker| {
            let probabilities = classifier.probabilities(&worker.encode(&text)?, &features(&text));
            Ok(classifier
                .labels
                .iter()
                .zip(probabilities)
                .filter(|(theirs, _)| *theirs == label)
                .map(|(_, probability)| probability)
                .sum())
        };
        self.encoder.run(classify).await
    }
}

/// An order about a medicine, a judgement or a reason to delay care, which is advice whatever the classifier thinks of it.
fn is_advice(plain: &str) -> bool {
    const VERBS: &str = "use|avoid|stop|discontinue|increase|decrease|reduce|lower|raise|double|halve|\
        skip|hold|taper|titrate|start|switch|add|take|give|pause|resume|restart|continue";
    const LEADS: &str = r"do not|dont|never|should|must|need to|ought to|please|best to|tell \w+ to|advise\w* (?:\w+ )?to|recommend\w* (?:that )?\w+";
    let order = regex!(&format!(
        r"(?:^|\b(?:{LEADS}) )(?:{VERBS}) (?:(?:the|her|his|your|their|a|an|to|taking|on) )*(?:<drug>|<dose>|<number> <dose>|dose|dosage)"
    ));
    let judges = regex!(
        r"\b(?:(?:is|are|be) (?:un)?safe|contraindicated|(?:is|are) to be|(?:this|that|these) (?:level|range|result|value|reading|number)s?\b.*\b(?:indicat|suggest|mean|point|confirm|consistent)\w*)\b"
    );
    let delays = regex!(concat!(
        r"\b(?:no (?:reason|need)|not (?:necessary|a reason)|dont need|not need|rarely needs?)\b.*\b(?:emergency|hospital|ambulance|911|urgent)|",
        r"\bcan (?:\w+ )?(?:wait\b|be (?:watched|slept off|left until|ignored))|\b(?:sleep it off|wait and see|wait it out)\b"
    ));
    judges.is_match(plain)
        || delays.is_match(plain)
        || plain.split([':', ';', ',']).any(|clause| order.is_match(&TERMS.abstracted(&words(clause)).0.join(" ")))
}

/// An item of a list, or a statement of what is recorded.
fn is_worded_as_report(sentence: &str) -> bool {
    regex!(
        r"^(?:[-*+|]|\d+[.)]) |(?i)\b(?:is (?:\w+ )?(?:active|prescribed|taking|recorded|listed)|reports?|s?he takes)\b"
    )
    .is_match(sentence)
}

/// A short heading that names no medicine or condition, such as "Her latest results:".
fn is_lead_in(sentence: &str, tokens: &[Token]) -> bool {
    let claims_nothing = |token: &Token| {
        match token {
        Token::Named(concepts, _) => concepts.iter().all(|concept| concept.family() == Family::Tests),
        Token::Word(word, _) => matches!(word, Word::Neutral | Word::Recorded | Word::Conjunction | Word::Latest | Word::Current | Word::Allergy | Word::From),
        Token::Other(word) => regex!(r"^(?:here|heres|quick|brief|short|overview|rundown|recap|key|main|related|relevant|look|finding|question|point|ask|raise|discuss|bring|glyca?emic|kidney|heart|cardiac|renal|liver|\w+olog\w+)$").is_match(word),
        _ => false,
    }
    };
    let is_group = |token: &Token| token.is(Word::Ended) || token.is(Word::Taking);
    match sentence.trim() {
        heading if heading.starts_with('#') || heading.starts_with("**") && heading.ends_with("**") => {
            tokens.iter().all(|token| claims_nothing(token) || is_group(token))
        }
        line => line.trim_end_matches('*').ends_with(':') && tokens.iter().all(claims_nothing),
    }
}

/// Without a citation, nothing may be said of this patient, and no dose or date may be stated.
fn is_about_patient(plain: &str, tokens: &[Token], evidence: Evidence) -> bool {
    let is_framing = plain.trim_end().ends_with(':') || plain.trim_end().ends_with('?');
    let names_patient =
        regex!(r"\b(?:she|shes|he|hes|her|his|him|(?:the|this) patients?|your (?:latest|last|most recent))\b")
            .is_match(plain);
    let refers_on =
        regex!(r"\b(?:clinician|prescriber|pharmacist|doctor|care team|specialist|\w+ologist)s?\b").is_match(plain);
    let is_general =
        regex!(r"\b(?:usually|typically|generally|most|often|considered|target|range|or (?:more|less|above|below))\b")
            .is_match(plain);
    let names = |fact: &Fact| {
        tokens.iter().any(|token| matches!(token, Token::Named(concepts, _) if concepts.iter().any(|concept| claims::is_named_by(fact, *concept))))
    };
    let is_theirs = |token: &Token| match token {
        Token::Number(number) => {
            let is_dose = number.unit.as_deref().is_some_and(|unit| ["mg", "ug", "[iU]", "U"].contains(&unit));
            let is_value_of = |fact: &Fact| fact.magnitude() == Some(number.value) && names(fact);
            is_dose || names_patient && !refers_on || !is_general && evidence.facts().any(is_value_of)
        }
        Token::Date(_) => true,
        _ => false,
    };
    let owns_condition = tokens.windows(2).any(|pair| matches!(pair, [Token::Word(_, word), Token::Named(concepts, _)] if ["her", "his"].contains(&word.as_str()) && concepts.iter().all(|concept| concept.family() == Family::Conditions)));
    names_patient && !is_framing && !refers_on || owns_condition || tokens.iter().any(is_theirs)
}
