//! Correcting slips of the finger, and nothing more.

use std::{collections::BTreeSet, ops::Bound};

const SHORTEST: usize = 5;
const KEYBOARD: [&str; 3] = ["qwertyuiop", "asdfghjkl", "zxcvbnm"];

/// The one known word that `word` is a slip for. A word that is itself known is never changed. Among several, those
/// that have a `meaning` on their own come first, and must agree.
pub fn correct<'a, T: PartialEq + 'static>(
    word: &str,
    vocabulary: &'a BTreeSet<String>,
    meaning: impl Fn(&str) -> &'static [T],
) -> Option<&'a str> {
    if word.len() < SHORTEST || vocabulary.contains(word) || !word.bytes().all(|letter| letter.is_ascii_lowercase()) {
        return None;
    }
    let (initial, letters) = (&word[..1], letters_of(word));
    let near = |known: &&String| {
        known.len() >= SHORTEST
            && known.len().abs_diff(word.len()) <= 2
            && (letters ^ letters_of(known)).count_ones() <= 2
    };
    let same_initial = vocabulary
        .range::<str, _>((Bound::Included(initial), Bound::Unbounded))
        .take_while(|known| known.starts_with(initial));
    let candidates: Vec<&str> =
        same_initial.filter(near).map(String::as_str).filter(|known| is_slip(word, known)).collect();
    let names: Vec<&str> = candidates.iter().copied().filter(|known| !meaning(known).is_empty()).collect();
    match (candidates.as_slice(), names.as_slice()) {
        ([only], _) => Some(only),
        (_, [name, others @ ..]) if others.iter().all(|other| meaning(other) == meaning(name)) => Some(name),
        _ => None,
    }
}

/// Which letters occur. A slip changes at most two, and this is far quicker to compare than spellings.
fn letters_of(word: &str) -> u32 {
    word.bytes().fold(0, |letters, letter| letters | 1 << (letter % 32))
}

/// A doubled letter misplaced; i for y; or one letter missing, extra or swapped; or one replaced by a like one.
fn is_slip(typed: &str, known: &str) -> bool {
    let undoubled = |word: &str| {
        let mut letters = word.as_bytes().to_vec();
        letters.dedup();
        letters
    };
    if undoubled(typed) == undoubled(known) {
        return true;
    }
    if typed.replace('y', "i") == known.replace('y', "i") {
        return true;
    }
    let replaced: Vec<(char, char)> = typed.chars().zip(known.chars()).filter(|(a, b)| a != b).collect();
    match replaced[..] {
        [(a, b)] if typed.len() == known.len() => {
            typed.len() > SHORTEST && (is_vowel(a) && is_vowel(b) || are_neighbours(a, b))
        }
        _ => strsim::osa_distance(typed, known) == 1,
    }
}

fn is_vowel(letter: char) -> bool {
    "aeiouy".contains(letter)
}

fn are_neighbours(a: char, b: char) -> bool {
    KEYBOARD.iter().any(|row| row.find(a).zip(row.find(b)).is_some_and(|(a, b)| a.abs_diff(b) == 1))
}
