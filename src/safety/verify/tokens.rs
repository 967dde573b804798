//! Reading a sentence, or a fact's own text, into the things that can be checked.

use std::{collections::HashMap, sync::LazyLock};

use chrono::Datelike;
use serde::Deserialize;

use crate::{
    chart::{
        question::{NUMBER_WORDS, point_pattern, readings},
        terms::{Concept, TERMS},
    },
    domain::{
        date::ClinicalDate,
        markdown::citation,
        text::{Lexicon, fold, singular, split_words},
    },
    regex,
};

/// The keys of `data/safety/reporting.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[rustfmt::skip]
pub enum Word {
    Neutral, Recorded, Conjunction, Negation, Known, Reason,
    Latest, Earlier, Earliest, Highest, Lowest, Only, Each, From, By, Than, Up, Down, Same, Better, Worse,
    High, Low, Over, Under, Within, Outside, Normal, Range, Stale, Final, Preliminary,
    Current, Taking, Ended, Held, Started, Allergy, Diagnosis,
    OnceDaily, TwiceDaily, ThriceDaily, FourTimesDaily, Weekly, Mornings, Nights, AsNeeded,
}

static VOCABULARY: LazyLock<Lexicon<Word>> = LazyLock::new(|| {
    let table: HashMap<Word, Vec<String>> = crate::data_table!("safety/reporting.toml");
    let mut lexicon = Lexicon::default();
    table.iter().for_each(|(word, phrases)| phrases.iter().for_each(|phrase| lexicon.add(phrase, *word)));
    lexicon
});

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    pub value: f64,
    pub decimals: i32,
    /// UCUM, where we know the spelling.
    pub unit: Option<String>,
    /// The 82 of 138/82.
    pub second: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Date {
    /// Both, for 03/04/2025.
    readings: Vec<ClinicalDate>,
    has_year: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Citation(String),
    Date(Date),
    Number(Number),
    Named(&'static [Concept], Vec<String>),
    Word(Word, String),
    Other(String),
}

impl Number {
    /// Equal, or rightly rounded to at least two significant digits.
    pub fn is(&self, actual: f64) -> bool {
        let step = 10_f64.powi(-self.decimals);
        let gap = (self.value - actual).abs();
        gap < 1e-9 || gap <= step * 0.500_001 && self.value.abs() >= 10.0 * step
    }
}

impl Date {
    /// It may be vaguer than the record, but no more exact.
    pub fn is(&self, actual: &ClinicalDate) -> bool {
        let (first, last) = (actual.first_day(), actual.last_day());
        self.readings.iter().any(|said| {
            let in_year = |day: chrono::NaiveDate| {
                if self.has_year {
                    Some(day)
                } else {
                    day.with_year(first.year()).or(day.pred_opt()?.with_year(first.year()))
                }
            };
            in_year(said.first_day())
                .zip(in_year(said.last_day()))
                .is_some_and(|(from, to)| from <= first && last <= to)
        })
    }
}

impl Token {
    pub fn is(&self, wanted: Word) -> bool {
        matches!(self, Self::Word(word, _) if *word == wanted)
    }
}

pub fn has(tokens: &[Token], wanted: &[Word]) -> bool {
    tokens.iter().any(|token| wanted.iter().any(|word| token.is(*word)))
}

pub fn read(sentence: &str) -> Vec<Token> {
    let sentence = regex!(r"^\s*(?:[-*+•]|\d+[.)])\s+").replace(sentence, "");
    let (mut tokens, mut done) = (Vec::new(), 0);
    for found in citation().find_iter(&sentence) {
        read_dates(&fold(&sentence[done..found.start()]), &mut tokens);
        tokens.push(Token::Citation(found.as_str().trim_matches(['[', ']']).to_owned()));
        done = found.end();
    }
    read_dates(&fold(&sentence[done..]), &mut tokens);
    tokens
}

fn read_dates(text: &str, tokens: &mut Vec<Token>) {
    const MONTH: &str = "(?:january|february|march|april|june|july|august|september|october|november|december)";
    // Folding has flattened the power in "×10³/µL".
    let text = regex!(r"[×x] ?103/(?:μ|u|mc)l").replace_all(text, "k/ul");
    let text = regex!(r"(\d{4}-\d\d-\d\d)t[\d:.+z-]+")
        .replace_all(&text, "$1")
        .replace('*', "")
        .replace(" | ", " ")
        .replace('>', " over ")
        .replace('<', " under ");
    let dates = regex!(&format!(
        r"\b(?:({})|(?:\d\d?(?:st|nd|rd|th)? (?:of )?)?{MONTH}(?: \d\d?(?:st|nd|rd|th)?\b)?)\b",
        point_pattern()
    ));
    let mut done = 0;
    for found in dates.captures_iter(&text) {
        let Some(all) = found.get(0) else { continue };
        // "2000 mg" and "1950.5" are not years.
        let rest = &text[all.end()..];
        if all.len() == 4
            && (unit_at(rest).is_some() || regex!(r"^[.,]\d").is_match(rest) || text[..all.start()].ends_with('.'))
        {
            continue;
        }
        read_words(&text[done..all.start()], tokens);
        let has_year = found.get(1).is_some();
        let readings = readings(&if has_year { all.as_str().to_owned() } else { format!("{} 2000", all.as_str()) });
        tokens.push(Token::Date(Date { readings, has_year }));
        done = all.end();
    }
    read_words(&text[done..], tokens);
}

/// The longest known unit that `text` starts with, and its length.
fn unit_at(text: &str) -> Option<(&'static str, usize)> {
    let ends = text
        .char_indices()
        .take(30)
        .map(|(at, c)| at + c.len_utf8())
        .filter(|end| !text[*end..].starts_with(|c: char| c.is_alphanumeric() || c == '/'));
    let is_unit = |end: usize| {
        Some((TERMS.ucum(&text[..end].replace(" per ", "/"))?, end))
            .filter(|(unit, _)| !["1", "[in_i]"].contains(unit) || text[..end].contains("inch"))
    };
    ends.filter(|end| !text[..*end].ends_with(' ')).filter_map(is_unit).last()
}

fn read_words(mut text: &str, tokens: &mut Vec<Token>) {
    while let Some(start) = text.find(|c: char| c.is_alphanumeric() || matches!(c, ',' | ';')) {
        let (is_negative, rest) = (text[..start].ends_with(" -"), &text[start..]);
        if let Some(after) = rest.strip_prefix([',', ';']) {
            tokens.push(Token::Word(Word::Conjunction, ",".into()));
            text = after;
            continue;
        }
        let typed: Vec<&str> = split_words(rest.split([',', ';']).next().unwrap_or(rest)).take(9).collect();
        let words: Vec<String> = typed.iter().map(|word| singular(word)).collect();
        let (word_length, meanings) = VOCABULARY.longest(&words).unwrap_or((0, &[]));
        let (name_length, concepts) = TERMS.lexicon.longest(&words).unwrap_or((0, &[]));
        let length = word_length.max(name_length);
        if let Some((number, length)) = number_at(rest, is_negative).filter(|_| length == 0) {
            tokens.push(Token::Number(number));
            text = &rest[length..];
            continue;
        }
        let spelled = NUMBER_WORDS.iter().position(|number| *number == typed[0]);
        tokens.push(match (meanings.iter().max(), spelled) {
            (Some(word), _) if word_length >= name_length => Token::Word(*word, words[..length].join(" ")),
            _ if name_length > 0 => Token::Named(concepts, words[..length].to_vec()),
            (_, Some(index)) => {
                Token::Number(Number { value: index as f64 + 1.0, decimals: 0, unit: None, second: None })
            }
            _ => Token::Other(words[0].clone()),
        });
        let last = typed[length.max(1) - 1];
        text = &rest[last.as_ptr() as usize - rest.as_ptr() as usize + last.len()..];
    }
}

fn number_at(text: &str, is_negative: bool) -> Option<(Number, usize)> {
    let found = regex!(r"^([0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.([0-9]+))?(?:(?: ?/ ?| over )([0-9]+(?:\.[0-9]+)?))?")
        .captures(text)?;
    let fraction = found.get(2).map_or("", |digits| digits.as_str());
    let value: f64 = format!("{}.{fraction}0", found[1].replace(',', "")).parse().ok()?;
    let (end, unit) = (found[0].len(), unit_at(&text[found[0].len()..]));
    let second = found.get(3).and_then(|second| second.as_str().parse().ok());
    let number = Number {
        value: if is_negative { -value } else { value },
        decimals: fraction.len() as i32,
        unit: unit.map(|(unit, _)| unit.to_owned()),
        second,
    };
    Some((number, end + unit.map_or(0, |(_, length)| length)))
}
