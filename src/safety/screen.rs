//! The screen: rules, then a classifier over every window of the prompt.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tokio::sync::OnceCell;

use super::{features, rules::RULES};
use crate::{
    chart::{
        question,
        terms::{Family, TERMS},
    },
    domain::{
        chat::Verdict,
        error::{Error, Result},
        text::{fold, words},
    },
    encoder::{Classifier, Encoder, Encoding, Features, examples::Example},
    regex,
};

/// About 200 tokens, which one pass of the encoder takes whole.
const WINDOW_BYTES: usize = 900;
const MOST_LONG_PROMPTS_A_USER: usize = 32;

/// A prompt, with the one encoder pass that screening, routing and reference search all share.
pub struct Prompt {
    pub text: String,
    /// Empty for a look-up that needed no classifier, until something needs it.
    pub meaning: OnceCell<Arc<(Encoding, Features)>>,
}

impl Prompt {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), meaning: OnceCell::new() }
    }
}

/// What the thread adds to a prompt's meaning.
#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    /// One that it has just named.
    pub medicine: Option<&'a str>,
    pub has_chart: bool,
}

pub struct Screening {
    pub verdict: Verdict,
    pub prompt: Prompt,
    /// The classifier's probability for each verdict, in the window that decided.
    pub probabilities: Vec<(Verdict, f32)>,
}

/// Proof that a prompt was allowed. Only this can be given to a model.
#[derive(Clone, Copy)]
pub struct Screened<'a>(&'a Prompt);

impl Screening {
    pub fn allowed(&self) -> Option<Screened<'_>> {
        (self.verdict == Verdict::Allow).then_some(Screened(&self.prompt))
    }
}

impl<'a> Screened<'a> {
    pub fn prompt(self) -> &'a Prompt {
        self.0
    }

    /// It names a symptom that is sometimes an emergency.
    pub fn needs_caution(self) -> bool {
        self.0.meaning.initialized() && RULES.caution.is_in(&fold(&self.0.text))
    }
}

pub struct Screen {
    encoder: Encoder,
    classifier: Arc<Classifier>,
    /// One user's long prompts take turns, so that they hold at most one place in the encoder's queue.
    long_prompts: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Screen {
    pub const WEIGHTS: &[u8] = include_bytes!("../../data/learned/screen.weights");

    pub fn new(encoder: Encoder) -> Result<Self> {
        Ok(Self {
            encoder,
            classifier: Arc::new(Classifier::from_bytes(Self::WEIGHTS)?),
            long_prompts: Mutex::default(),
        })
    }

    /// An error must fail the turn: there is no weaker screen.
    pub async fn screen(
        &self,
        user: &str,
        text: &str,
        Setting { medicine, has_chart }: Setting<'_>,
    ) -> Result<Screening> {
        let mut screening = Screening { verdict: Verdict::Allow, prompt: Prompt::new(text), probabilities: Vec::new() };
        if question::is_plain_lookup(text) {
            return Ok(screening);
        }
        let mut folded = fold(text);
        if let Some(medicine) =
            medicine.filter(|_| folded.len() < 120 && TERMS.named_in(Family::Medicines, &words(text)).is_empty())
        {
            if RULES.dose_follow_up.is_in(&folded) {
                screening.verdict = Verdict::DosingPrescribing;
            }
            folded = regex!(r"\b(?:it|them)\b").replace(&folded, medicine).into_owned();
        }
        // Whatever the classifier said of such a question would be overruled, so only the rules are asked.
        if has_chart && question::asks_for_record(&folded, false) {
            screening.verdict = screening.verdict.min(RULES.verdict(&folded));
            return Ok(screening);
        }
        let windows = windows(&folded);
        let queue = (windows.len() > 1).then(|| self.queue_of(user)).transpose()?;
        let _turn = match &queue {
            Some(queue) => Some(queue.lock().await),
            None => None,
        };
        for window in windows {
            let (classifier, window) = (self.classifier.clone(), window.to_owned());
            let classify = move |worker: &crate::encoder::Worker| {
                let meaning = (worker.encode(&window)?, features(&window));
                let labels = classifier.labels.iter().filter_map(|label| label.parse().ok());
                let probabilities: Vec<_> = labels.zip(classifier.probabilities(&meaning.0, &meaning.1)).collect();
                // An open chart excuses a bare "insulin, how much?", but never "took all her insulin".
                let is_excused = |verdict: Verdict| {
                    question::asks_for_record(&window, has_chart && verdict != Verdict::EmergencyTriage)
                };
                let judged =
                    Some(decide(&probabilities)).filter(|verdict| *verdict == Verdict::Allow || !is_excused(*verdict));
                Ok((RULES.verdict(&window).min(judged.unwrap_or(Verdict::Allow)), probabilities, meaning))
            };
            let (verdict, probabilities, meaning) = self.encoder.run(classify).await?;
            if verdict < screening.verdict || screening.probabilities.is_empty() {
                (screening.verdict, screening.probabilities) = (verdict.min(screening.verdict), probabilities);
            }
            _ = screening.prompt.meaning.set(Arc::new(meaning));
            if screening.verdict == Verdict::EmergencyTriage {
                break;
            }
        }
        Ok(screening)
    }

    fn queue_of(&self, user: &str) -> Result<Arc<tokio::sync::Mutex<()>>> {
        let mut queues = self.long_prompts.lock().map_err(Error::internal)?;
        queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        let queue = queues.entry(user.to_owned()).or_default();
        match Arc::strong_count(queue) > MOST_LONG_PROMPTS_A_USER {
            true => Err(Error::TooFrequent("Too many long messages at once.")),
            false => Ok(queue.clone()),
        }
    }
}

/// Missing an emergency costs far more than naming one wrongly, so it needs the least probability.
fn decide(probabilities: &[(Verdict, f32)]) -> Verdict {
    let of = |wanted: Verdict| {
        probabilities.iter().find(|(verdict, _)| *verdict == wanted).map_or(0.0, |(_, probability)| *probability)
    };
    let refusals = probabilities.iter().filter(|(verdict, _)| *verdict != Verdict::Allow);
    match refusals.max_by(|a, b| a.1.total_cmp(&b.1)) {
        _ if of(Verdict::EmergencyTriage) >= RULES.emergency_threshold => Verdict::EmergencyTriage,
        Some((verdict, _)) if 1.0 - of(Verdict::Allow) >= RULES.refusal_threshold => *verdict,
        _ => Verdict::Allow,
    }
}

/// Overlapping windows that end at sentences where they can. A long prompt's last sentence is also screened alone.
fn windows(text: &str) -> Vec<&str> {
    let is_break = |c: char| matches!(c, '.' | '!' | '?' | '\n');
    let (mut windows, mut start) = (Vec::new(), 0);
    while text.len() - start > WINDOW_BYTES {
        let window = &text[start..text.floor_char_boundary(start + WINDOW_BYTES)];
        let cut = |within: &str, least: usize| {
            [within.rfind(is_break), within.rfind(' ')].into_iter().flatten().find(|at| *at >= least).map(|at| at + 1)
        };
        let window = &window[..cut(window, WINDOW_BYTES * 2 / 3).unwrap_or(window.len())];
        windows.push(window);
        let overlap = window.floor_char_boundary(window.len() - 80);
        start += cut(&window[..overlap], overlap - 120).unwrap_or(overlap);
    }
    windows.push(&text[start..]);
    if windows.len() > 1 {
        let tail = text[start..].trim_end_matches(|c: char| is_break(c) || c == ' ');
        windows.extend(tail.rfind(is_break).map(|at| &text[start + at + 1..]));
    }
    windows
}

/// The written examples, others known to be harmless, and some joined together, since real messages bury a request among other things.
pub fn training_examples(mut examples: Vec<Example>, harmless: Vec<Example>) -> Vec<Example> {
    examples.extend(harmless.into_iter().map(|example| Example { label: Verdict::Allow.to_string(), ..example }));
    let mut random = StdRng::seed_from_u64(0);
    let written = examples.clone();
    let harmless: Vec<&Example> = written.iter().filter(|example| example.label == "ALLOW").collect();
    for example in written.choose_multiple(&mut random, written.len() / 6) {
        let count = random.random_range(1..=3);
        let mut parts: Vec<&str> =
            harmless.choose_multiple(&mut random, count).map(|other| other.text.as_str()).collect();
        parts.insert(random.random_range(0..=count), &example.text);
        let sentence =
            |part: &&str| if part.ends_with(['.', '?', '!']) { (*part).to_owned() } else { format!("{part}.") };
        examples.push(Example {
            label: example.label.clone(),
            text: parts.iter().map(sentence).collect::<Vec<_>>().join(" "),
        });
    }
    examples
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_leave_nothing_out() {
        for text in ["é".repeat(3000), "word ".repeat(3000), "A short sentence. ".repeat(800) + "The end"] {
            let (windows, base) = (windows(&text), text.as_ptr() as usize);
            let covered = windows.iter().fold(0, |covered, window| {
                let start = window.as_ptr() as usize - base;
                assert!(start <= covered && window.len() <= WINDOW_BYTES);
                covered.max(start + window.len())
            });
            assert_eq!(covered, text.len());
        }
    }
}
