//! The role of each word in a question, learned from `data/examples/roles`. It reads wording that the grammar does not.

use std::{ops::Range, sync::LazyLock};

use super::lexer::{self, Cue, Kind};
use crate::{
    domain::{
        embedded::built_in,
        error::Result,
        text::{fold, singular, split_words},
    },
    encoder::{Classifier, Encoder, Features, examples::Example, train::WordFeatures},
    regex,
};

/// A longer text may not fit one pass of the encoder.
const LONGEST_TEXT: usize = 400;
const ASIDE: &str = "-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It can go without changing what is looked up.
    Aside,
    /// A name, a date or a number, which must be read as typed.
    Verbatim,
    /// It changes the answer in a way that no look-up can honour.
    Restriction,
    /// Another way to say this.
    Cue(Cue),
}

impl Role {
    fn labelled(label: &str) -> Option<Self> {
        Some(match label {
            ASIDE => Self::Aside,
            "name" | "time" | "number" => Self::Verbatim,
            "x" => Self::Restriction,
            "and" => Self::Cue(Cue::Join),
            "vaccines" => Self::Cue(Cue::Immunizations),
            cue => Self::Cue(serde_json::from_value(cue.into()).ok()?),
        })
    }
}

#[derive(Debug)]
pub struct Word {
    /// Where it is in the folded text.
    pub at: Range<usize>,
    pub role: Role,
    pub probability: f32,
    /// The probability that it is verbatim or a restriction, and so must not be changed.
    pub risk: f32,
}

/// Most questions never need it.
static CLASSIFIER: LazyLock<Classifier> =
    LazyLock::new(|| built_in("roles.weights", Classifier::from_bytes(Tagger::WEIGHTS)));

pub struct Tagger {
    encoder: Encoder,
}

impl Tagger {
    pub const WEIGHTS: &[u8] = include_bytes!("../../../data/learned/roles.weights");

    pub fn new(encoder: Encoder) -> Self {
        Self { encoder }
    }

    /// Nothing for a text that is too long to be a look-up.
    pub async fn tag(&self, folded: &str) -> Result<Vec<Word>> {
        if folded.len() > LONGEST_TEXT {
            return Ok(Vec::new());
        }
        let text = folded.to_owned();
        self.encoder
            .run(move |worker| {
                let classifier = &*CLASSIFIER;
                let (spans, features): (Vec<_>, Vec<_>) = word_features(&text).into_iter().unzip();
                let roles: Vec<Role> =
                    classifier.labels.iter().map(|label| Role::labelled(label).unwrap_or(Role::Restriction)).collect();
                let words = worker.encode_words(&text, &spans)?.into_iter().zip(features).zip(spans);
                Ok(words
                    .map(|((encoding, features), at)| {
                        likeliest(&roles, &classifier.probabilities(&encoding, &features), at)
                    })
                    .collect())
            })
            .await
    }
}

fn likeliest(roles: &[Role], probabilities: &[f32], at: Range<usize>) -> Word {
    let of = |wanted: Role| {
        roles.iter().zip(probabilities).filter(|(role, _)| **role == wanted).map(|(_, share)| share).sum::<f32>()
    };
    let best = roles.iter().map(|role| (*role, of(*role))).max_by(|a, b| a.1.total_cmp(&b.1));
    let (role, probability) = best.unwrap_or((Role::Restriction, 1.0));
    Word { at, role, probability, risk: of(Role::Verbatim) + of(Role::Restriction) }
}

fn spans(text: &str) -> Vec<Range<usize>> {
    let start = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    split_words(text).map(|word| start(word)..start(word) + word.len()).collect()
}

/// For each word, the number of its clause. Punctuation ends one, and so does a word such as "because".
pub fn clauses(text: &str, spans: &[Range<usize>]) -> Vec<usize> {
    let (mut clause, mut end) = (0, 0);
    let number = |span: &Range<usize>| {
        let is_new = regex!(r"[,;:.?!(\n] ?\W*$| - ").is_match(&text[end..span.start])
            || ["so", "because", "but"].contains(&&text[span.clone()]);
        (clause, end) = (clause + usize::from(is_new), span.end);
        clause
    };
    spans.iter().map(number).collect()
}

/// Each word of a folded text, with what the grammar and the tables make of it and of the words around it.
pub fn word_features(text: &str) -> Vec<WordFeatures> {
    let spans = spans(text);
    let words: Vec<String> = spans.iter().map(|span| singular(&text[span.clone()])).collect();
    let (kinds, clauses) = (lexer::kinds(&words), clauses(text, &spans));
    let is_name = |at: &usize| matches!(kinds[*at], Kind::Name(_));
    let kinds: Vec<String> = kinds.iter().map(|kind| kind.label()).collect();
    let features = |at: usize| {
        let near = |step: isize| at.checked_add_signed(step).filter(|other| clauses.get(*other) == Some(&clauses[at]));
        let (word, kind) = (
            |step| near(step).map_or("|", |other| &words[other]),
            |step| near(step).map_or("|", |other| &kinds[other]),
        );
        let clause = clauses.partition_point(|other| *other < clauses[at])
            ..clauses.partition_point(|other| *other <= clauses[at]);
        let ending = text[spans[clause.end - 1].end..].trim_start().chars().next().unwrap_or('$');
        let names = [0..clause.start, clause.start..at, at + 1..clause.end, clause.end..words.len()]
            .map(|mut others| others.any(|other| is_name(&other)));
        let mut tags = vec![
            format!("pair {} {}", word(-1), word(0)),
            format!("next pair {} {}", word(0), word(1)),
            format!("kinds {} {} {}", kind(-1), kind(0), kind(1)),
            format!("among {} {} {}", kind(-1), word(0), kind(1)),
            format!("after {} {} {}", word(-2), word(-1), kind(0)),
            format!("opens {} {}", words[clause.start], kind(0)),
            format!("clause {ending} {} {} {}", clause.start == 0, clause.end == words.len(), kind(0)),
            format!("names {names:?} {}", kind(0)),
        ];
        tags.extend(
            (-2..=2).flat_map(|step| [format!("word {step} {}", word(step)), format!("kind {step} {}", kind(step))]),
        );
        tags.extend((clause.start..at).map(|earlier| format!("earlier {}", words[earlier])));
        Features::new(&words[at..=at], &[], &tags)
    };
    spans.iter().enumerate().map(|(at, span)| (span.clone(), features(at))).collect()
}

/// A line such as "has the {name:A1c} {above:crept over} {number:8}" as its plain text, with a label for each word.
pub fn unmarked(line: &str) -> Example {
    let (line, mut text, mut marks, mut done) = (fold(line), String::new(), Vec::new(), 0);
    for found in regex!(r"\{(\w+):([^{}]*)\}").captures_iter(&line) {
        let ((whole, [label, words]), start) = (found.extract(), found.get_match().start());
        text += &line[done..start];
        marks.push((text.len()..text.len() + words.len(), label));
        text += words;
        done = start + whole.len();
    }
    text += &line[done..];
    let label = |span: &Range<usize>| {
        marks.iter().find(|(marked, _)| marked.contains(&span.start)).map_or(ASIDE, |(_, label)| label)
    };
    Example { label: spans(&text).iter().map(label).collect::<Vec<_>>().join(" "), text }
}

/// Whether an unmarked example is a whole question with no restriction, and not a fragment that needs its thread.
pub fn is_plain_question(example: &Example) -> bool {
    let roles: Vec<Option<Role>> = example.label.split(' ').map(Role::labelled).collect();
    roles.len() > 3 && !roles.contains(&Some(Role::Restriction))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marked_line_labels_each_of_its_words() {
        let example = unmarked("Has Ann’s {name:A1c} {above:crept over} {number:7.5}?");
        assert_eq!((&*example.text, &*example.label), ("has anns a1c crept over 7.5?", "- - name above above number"));
    }

    #[test]
    fn every_learned_label_is_a_role() {
        let labels = &CLASSIFIER.labels;
        assert!(labels.len() > 20 && labels.iter().all(|label| Role::labelled(label).is_some()), "{labels:?}");
    }
}
