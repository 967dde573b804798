//! Words, as every matcher in the product sees them.

use std::collections::HashMap;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Lower case, with no accents, apostrophes, invisible characters or repeated spaces. Line breaks stay.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let is_dropped = |c: &char| {
        !c.is_ascii() && is_combining_mark(*c)
            || matches!(c, '\'' | '’' | '‘' | '`' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
            || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}')
    };
    let (text, is_ascii) = (text.trim(), text.is_ascii());
    // ASCII needs no normalising, which is most of the cost.
    let (plain, other) = if is_ascii { (text, "") } else { ("", text) };
    let letters = plain.chars().map(|c| c.to_ascii_lowercase()).chain(other.nfkd().flat_map(char::to_lowercase));
    for c in letters.filter(|c| !is_dropped(c)) {
        match c {
            '\n' => {
                folded.truncate(folded.trim_end().len());
                folded.push('\n');
            }
            c if c.is_whitespace() && folded.ends_with([' ', '\n']) => {}
            c if c.is_whitespace() => folded.push(' '),
            '‐'..='―' | '−' => folded.push('-'),
            c => folded.push(c),
        }
    }
    folded
}

/// Splits folded text into runs of letters and digits. A decimal point stays inside its number.
pub fn split_words(folded: &str) -> impl Iterator<Item = &str> {
    let mut rest = folded;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(char::is_alphanumeric)?..];
        let bytes = rest.as_bytes();
        let in_number = |at: usize| bytes[at - 1].is_ascii_digit() && bytes.get(at + 1).is_some_and(u8::is_ascii_digit);
        let ends = |&(at, c): &(usize, char)| !(c.is_alphanumeric() || c == '.' && in_number(at));
        let (word, tail) = rest.split_at(rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at));
        rest = tail;
        Some(word)
    })
}

pub fn singular(word: &str) -> String {
    match word.strip_suffix('s') {
        Some(stem) if word.len() > 4 && stem.ends_with("ie") => format!("{}y", &stem[..stem.len() - 2]),
        Some(stem) if word.len() > 3 && !stem.ends_with('s') => stem.to_owned(),
        _ => word.to_owned(),
    }
}

/// The folded, singular words of any text.
pub fn words(text: &str) -> Vec<String> {
    split_words(&fold(text)).map(singular).collect()
}

pub fn contains_phrase(words: &[String], phrase: &[String]) -> bool {
    !phrase.is_empty() && words.windows(phrase.len()).any(|window| window == phrase)
}

/// "a", "a and b", "a, b and c".
pub fn join_list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// "1 result", "2 results".
pub fn counted(count: usize, noun: &str) -> String {
    match (count, noun.strip_suffix('y').filter(|stem| !stem.ends_with('a'))) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{count} {stem}ies"),
        (_, None) => format!("{count} {noun}s"),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().map(|first| first.to_uppercase().chain(chars).collect()).unwrap_or_default()
}

/// At most about `bytes` long, and marked if it was cut.
pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() > bytes { format!("{} …", &text[..text.floor_char_boundary(bytes)]) } else { text.to_owned() }
}

/// Adds an item unless it is there already.
pub fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

/// Phrases and what they mean, matched longest first.
pub struct Lexicon<T> {
    /// Every prefix of a phrase is a key, so a search stops at the first word that leads nowhere.
    meanings: HashMap<String, Vec<T>>,
}

impl<T> Default for Lexicon<T> {
    fn default() -> Self {
        Self { meanings: HashMap::new() }
    }
}

impl<T: PartialEq> Lexicon<T> {
    pub fn add(&mut self, phrase: &str, meaning: T) {
        let words = words(phrase);
        for length in 1..words.len() {
            self.meanings.entry(words[..length].join(" ")).or_default();
        }
        push_new(self.meanings.entry(words.join(" ")).or_default(), meaning);
    }

    /// The longest phrase that `words` starts with: its length and its meanings.
    pub fn longest(&self, words: &[String]) -> Option<(usize, &[T])> {
        let (mut key, mut best) = (String::new(), None);
        for (index, word) in words.iter().enumerate() {
            key.push_str(word);
            match self.meanings.get(&key) {
                None => break,
                Some(meanings) if meanings.is_empty() => {}
                Some(meanings) => best = Some((index + 1, meanings.as_slice())),
            }
            key.push(' ');
        }
        best
    }

    pub fn exactly(&self, words: &[String]) -> &[T] {
        self.meanings.get(&words.join(" ")).map_or(&[], Vec::as_slice)
    }

    /// The meanings of every phrase in `words`, left to right.
    pub fn scan(&self, mut words: &[String]) -> Vec<&T> {
        let mut found = Vec::new();
        while !words.is_empty() {
            let (length, meanings) = self.longest(words).unwrap_or((1, &[]));
            found.extend(meanings);
            words = &words[length..];
        }
        found
    }

    pub fn vocabulary(&self) -> impl Iterator<Item = &str> {
        self.meanings.keys().filter_map(|key| key.rsplit(' ').next())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_accents_width_and_spacing_change_nothing() {
        assert_eq!(fold("  Ｃａｎ’t \u{a0} BRE\u{200b}ÁTHE "), "cant breathe");
        assert_eq!(words("Allergies, A1cs >7.5."), ["allergy", "a1c", "7.5"]);
    }

    #[test]
    fn the_longest_phrase_wins() {
        let mut lexicon = Lexicon::default();
        lexicon.add("hemoglobin", 1);
        lexicon.add("hemoglobin a1c level", 2);
        assert_eq!(lexicon.scan(&words("Hemoglobin A1c levels and hemoglobin a1c")), [&2, &1]);
    }
}
