//! From a question's text to tokens.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use chrono::NaiveDate;
use serde::Deserialize;

use super::{Declined, When, spelling, time};
use crate::{
    chart::terms::{Concept, Family, TERMS},
    domain::text::{Lexicon, fold, singular, split_words},
    regex,
};

/// The keys of `data/questions/grammar.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[rustfmt::skip]
pub enum Cue {
    Medicines, Conditions, ProblemList, MedicalHistory, Allergies, Immunizations, Procedures, Visits, LastVisit, Admissions,
    EmergencyVisits, Coverage, Notes, Documents, Flags, Summary, Brief, Results, Details,
    Latest, Previous, Second, Third, First, Highest, Lowest, Worst, Best, Count, Average, Trend, Change, All, Ever,
    Above, Below, AtLeast, AtMost, Normal, Abnormal,
    Active, Taking, Stopped, Held, Past, Started, Dose, Why, Value,
    Join, Follow, OtherPerson, Future, Plain, Filler, Lookalike,
}

/// Each holds the words that it was made from.
#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Cue(Cue, String),
    Named(&'static [Concept], String),
    Number(f64, Option<String>),
    /// "In kg".
    Unit(&'static str),
    When(When),
    Unknown(String),
    /// Punctuation between clauses.
    Break,
}

pub struct Lexed {
    pub tokens: Vec<Token>,
    pub corrections: Vec<(String, String)>,
}

static PHRASES: LazyLock<BTreeMap<Cue, Vec<String>>> = LazyLock::new(|| crate::data_table!("questions/grammar.toml"));

static GRAMMAR: LazyLock<Lexicon<Cue>> = LazyLock::new(|| {
    let mut lexicon = Lexicon::default();
    PHRASES.iter().for_each(|(cue, phrases)| phrases.iter().for_each(|phrase| lexicon.add(phrase, *cue)));
    lexicon
});

static VOCABULARY: LazyLock<BTreeSet<String>> =
    LazyLock::new(|| GRAMMAR.vocabulary().chain(TERMS.vocabulary()).map(str::to_owned).collect());

/// "… for the referral letter", whose middle words may be anything.
pub fn stated_purpose() -> &'static regex::Regex {
    regex!(
        r" for (?:an?|the|my|her|his|this) (?:[a-z]+ ){0,2}?(?:referral|form|letter|note|summary|handover|handoff|paperwork|prior auth\w*)\W*$"
    )
}

pub fn lex(question: &str, today: NaiveDate) -> Result<Lexed, Declined> {
    let symbols = [
        (">=", " at least "),
        ("≥", " at least "),
        ("<=", " at most "),
        ("≤", " at most "),
        (">", " above "),
        ("<", " below "),
        (" + ", " and "),
        (" & ", " and "),
    ];
    let text = fold(&symbols.iter().fold(question.to_owned(), |text, (symbol, words)| text.replace(symbol, words)));
    // Why an answer is wanted does not change it.
    let text = stated_purpose().replace(&text, |found: &regex::Captures| {
        if text[..text.len() - found[0].len()].ends_with("search") { found[0].to_owned() } else { String::new() }
    });
    let (mut lexed, mut rest) = (Lexed { tokens: Vec::new(), corrections: Vec::new() }, &*text);
    while let Some((when, at)) = time::find_window(rest, today)? {
        if matches!(when, When::During(period) if period.from.is_some_and(|from| from > today)) {
            return Err(Declined::Future);
        }
        lexed.add_text(&rest[..at.start]);
        lexed.tokens.push(Token::When(when));
        rest = &rest[at.end..];
    }
    lexed.add_text(rest);
    lexed.tokens = with_visits_as_times(with_whole_names(lexed.tokens));
    Ok(lexed)
}

fn tokens_of(folded: &str) -> Vec<Token> {
    let mut lexed = Lexed { tokens: Vec::new(), corrections: Vec::new() };
    lexed.add_words(folded);
    lexed.tokens
}

pub fn is_filler(folded: &str) -> bool {
    tokens_of(folded).iter().all(|token| matches!(token, Token::Cue(Cue::Plain | Cue::Filler, _)))
}

/// Words that mean `cue`: these, if the grammar reads them as that or as something more exact, or else its own.
pub fn in_known_words(folded: &str, cue: Cue) -> &str {
    let means_it = |theirs: Cue| match cue {
        Cue::Conditions => [Cue::ProblemList, Cue::MedicalHistory].contains(&theirs),
        Cue::Visits | Cue::Admissions => [Cue::LastVisit, Cue::EmergencyVisits].contains(&theirs),
        Cue::Above => theirs == Cue::AtLeast,
        Cue::Below => theirs == Cue::AtMost,
        Cue::Trend => theirs == Cue::Change,
        Cue::Previous => [Cue::Latest, Cue::Second, Cue::Third].contains(&theirs),
        Cue::Notes => theirs == Cue::Documents,
        Cue::Join => theirs == Cue::Follow,
        _ => false,
    } || theirs == cue;
    let mut tokens = tokens_of(folded);
    tokens.retain(|token| !matches!(token, Token::Cue(Cue::Plain | Cue::Filler, _)));
    let is_known =
        !tokens.is_empty() && tokens.iter().all(|token| matches!(token, Token::Cue(theirs, _) if means_it(*theirs)));
    PHRASES.get(&cue).and_then(|phrases| phrases.first()).filter(|_| !is_known).map_or(folded, String::as_str)
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Cue(Cue),
    Name(Family),
    Number,
    Unknown,
}

impl Kind {
    pub fn label(self) -> String {
        match self {
            Self::Cue(cue) => format!("{cue:?}"),
            Self::Name(family) => format!("<{family:?}>"),
            other => format!("{other:?}"),
        }
    }
}

/// What each of some singular words is part of.
pub fn kinds(mut words: &[String]) -> Vec<Kind> {
    let mut kinds = Vec::new();
    while let Some(word) = words.first() {
        let (cue_length, cues) = GRAMMAR.longest(words).unwrap_or((0, &[]));
        let (name_length, concepts) = TERMS.lexicon.longest(words).unwrap_or((0, &[]));
        let kind = match (cues.first().filter(|_| cue_length >= name_length), concepts.first()) {
            (Some(cue), _) => Kind::Cue(*cue),
            (_, Some(concept)) => Kind::Name(concept.family()),
            _ if word.starts_with(char::is_numeric) => Kind::Number,
            _ => Kind::Unknown,
        };
        let length = cue_length.max(name_length).max(1);
        kinds.extend(std::iter::repeat_n(kind, length));
        words = &words[length..];
    }
    kinds
}

/// Joins a side or a stage to the name beside it, and a number to the unknown word before it, so that neither is dropped.
fn with_whole_names(tokens: Vec<Token>) -> Vec<Token> {
    let is_qualifier = |words: &str| {
        regex!(r"^(?:(?:left|right|bilateral)(?: sided)?|stage(?: (?:[0-5]|i{1,3}|iv|v)[a-c]?)?)$").is_match(words)
    };
    let has_sides = |concepts: &[Concept]| {
        concepts.iter().any(|concept| matches!(concept, Concept::Condition(_) | Concept::Procedure(_)))
    };
    let mut whole: Vec<Token> = Vec::new();
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        // Elsewhere "right" is only a manner of speaking.
        if matches!((&token, tokens.peek()), (Token::Cue(Cue::Filler, word), Some(Token::Named(..) | Token::Unknown(_))) if word == "right")
        {
            token = Token::Unknown("right".into());
        }
        if let Token::Unknown(words) = &mut token {
            let more = tokens.next_if(|next| match next {
                Token::Number(_, unit) => unit.is_none(),
                Token::Unknown(next) => is_qualifier(&format!("{words} {next}")),
                _ => false,
            });
            more.into_iter().for_each(|more| *words = format!("{words} {}", more.words()));
        }
        match (whole.last_mut(), token) {
            (Some(last @ Token::Unknown(_)), Token::Named(concepts, name))
                if has_sides(concepts) && is_qualifier(&last.words()) =>
            {
                *last = Token::Named(concepts, format!("{} {name}", last.words()));
            }
            (Some(Token::Named(concepts, name)), Token::Unknown(words))
                if has_sides(concepts) && words != "stage" && is_qualifier(&words) =>
            {
                *name = format!("{name} {words}");
            }
            (_, token) => whole.push(token),
        }
    }
    whole
}

/// After a test, as in "BP last visit" or "BP at the March visit", a visit only says when.
fn with_visits_as_times(tokens: Vec<Token>) -> Vec<Token> {
    let mut read: Vec<Token> = Vec::new();
    for token in tokens {
        let mut earlier =
            read.iter().rev().skip(1).skip_while(|token| matches!(token, Token::Cue(Cue::Plain | Cue::Filler, _)));
        let follows_test =
            matches!(earlier.next(), Some(Token::Named([test, ..], _)) if test.family() == Family::Tests);
        match (read.last_mut(), &token) {
            (Some(last @ Token::Cue(Cue::Latest, _)), Token::Cue(Cue::Visits, _)) if follows_test => {
                *last = Token::When(When::AtLastVisit)
            }
            (Some(Token::When(_)), Token::Cue(Cue::Visits, _)) if follows_test => {}
            _ => read.push(token),
        }
    }
    read
}

impl Token {
    /// As typed, but for corrections. Empty for a token that is not kept as words.
    pub fn words(&self) -> String {
        match self {
            Self::Cue(_, words) | Self::Named(_, words) | Self::Unknown(words) => words.clone(),
            Self::Number(value, _) => value.to_string(),
            Self::Unit(_) | Self::When(_) | Self::Break => String::new(),
        }
    }
}

impl Lexed {
    fn add_text(&mut self, text: &str) {
        let threshold = regex!(
            r"\b(?:above|below|over|under|than|least|most|exceed\w*) (-?(?:\d[\d,]*)?\.?\d+) ?([^\s,;?!]*[^\s,;?!.])?"
        );
        let mut done = 0;
        for found in threshold.captures_iter(text) {
            let Some((number, Ok(value))) =
                found.get(1).map(|number| (number, number.as_str().replace(',', "").parse()))
            else {
                continue;
            };
            let unit = found.get(2).and_then(|unit| Some((TERMS.ucum(unit.as_str())?, unit.end())));
            // A decimal comma would be misread by a factor of ten.
            if !regex!(r"^\d+,\d\d?$").is_match(number.as_str()) {
                self.add_sentences(&text[done..number.start()]);
                self.tokens.push(Token::Number(value, unit.map(|(unit, _)| unit.to_owned())));
                done = unit.map_or(number.end(), |(_, end)| end);
            }
        }
        self.add_sentences(&text[done..]);
    }

    fn add_sentences(&mut self, text: &str) {
        for (index, piece) in regex!(r"[;?!\n]|[,.](?:\s|$)").split(text).enumerate() {
            if index > 0 {
                self.tokens.push(Token::Break);
            }
            self.add_words(piece);
        }
    }

    fn add_words(&mut self, text: &str) {
        let mut typed: Vec<String> = split_words(text).map(str::to_owned).collect();
        let mut words: Vec<String> = typed.iter().map(|word| singular(word)).collect();
        for (word, typed) in words.iter_mut().zip(&mut typed) {
            // A plural too short for `singular`, such as "BPs".
            let short = word
                .strip_suffix('s')
                .filter(|stem| !VOCABULARY.contains(word) && !TERMS.lexicon.exactly(&[(*stem).to_owned()]).is_empty());
            if let Some(stem) = short.filter(|stem| stem.len() > 1) {
                *word = stem.to_owned();
                typed.clone_from(word);
            } else if let Some(known) =
                spelling::correct(word, &VOCABULARY, |known| TERMS.lexicon.exactly(&[known.to_owned()]))
            {
                self.corrections.push((std::mem::replace(typed, known.to_owned()), known.to_owned()));
                *word = known.to_owned();
            }
        }
        let mut at = 0;
        while at < words.len() {
            let (cue_length, cues) = GRAMMAR.longest(&words[at..]).unwrap_or((0, &[]));
            let (name_length, concepts) = TERMS.lexicon.longest(&words[at..]).unwrap_or((0, &[]));
            let length = cue_length.max(name_length).max(1);
            let text = typed[at..at + length].join(" ");
            let number = || {
                text.parse().ok().filter(|_| text.starts_with(char::is_numeric)).or_else(|| {
                    time::NUMBER_WORDS.iter().position(|word| *word == text).map(|index| index as f64 + 1.0)
                })
            };
            let follows_in = matches!(self.tokens.last(), Some(Token::Cue(Cue::Filler, word)) if word == "in");
            let unit = |length: usize| Some((TERMS.ucum(&typed.get(at..at + length)?.join("/"))?, length));
            if let Some((unit, length)) =
                (follows_in && cues.is_empty() && name_length == 0).then(|| unit(2).or_else(|| unit(1))).flatten()
            {
                self.tokens.push(Token::Unit(unit));
                at += length;
                continue;
            }
            self.tokens.push(match cues.first() {
                Some(Cue::Results) if text == "blood" => Token::Cue(Cue::Filler, text),
                Some(Cue::Lookalike) | None if name_length == 0 => {
                    number().map_or_else(|| Token::Unknown(text.clone()), |value| Token::Number(value, None))
                }
                Some(cue) if *cue != Cue::Lookalike && cue_length >= name_length => Token::Cue(*cue, text),
                _ => Token::Named(concepts, text),
            });
            at += length;
        }
    }
}
