//! Whether something on record goes by a name that was asked for.

use super::Entry;
use crate::{
    chart::{
        shelf::{Section, Shelf},
        terms::{Concept, Family, TERMS},
    },
    domain::{
        fact::Fact,
        text::{fold, words},
    },
    regex,
};

/// A name that was asked for, and what the tables take it to mean.
pub struct Name {
    concepts: Vec<Concept>,
    /// Where the whole is in no table, as with "knee OA".
    parts: Vec<Part>,
    /// A side or a stage. The tables know neither, so the record's own words must have it.
    qualifiers: Vec<String>,
    /// "Pulm rehab" and "foot exam". Never for a medicine or a condition, where a prefix can be another one.
    may_be_clipped: bool,
    /// No visit has this name, so it may be what one was for.
    may_be_reason: bool,
}

fn qualifier() -> &'static regex::Regex {
    regex!(r"\b(?:(left|right|bilateral)(?:[ -]sided)?|stage g?([0-5]|i{1,3}|iv|v)([a-c]?))\b")
}

/// "left" or "stage 3a", however it was spelled.
fn qualifiers(folded: &str) -> impl Iterator<Item = String> {
    qualifier().captures_iter(folded).map(|found| match found.get(1) {
        Some(side) => side.as_str().to_owned(),
        None => {
            let roman = ["i", "ii", "iii", "iv", "v"].iter().position(|numeral| *numeral == &found[2]);
            format!("stage {}{}", roman.map_or_else(|| found[2].to_owned(), |at| (at + 1).to_string()), &found[3])
        }
    })
}

/// The words that something must have to match a name or a search, in one wording.
fn key_words(words: &[String]) -> Vec<String> {
    let mut words = TERMS.in_one_wording(words);
    words.retain(|word| {
        !["an", "the", "of", "on", "in", "at", "for", "to", "from", "her", "his"].contains(&word.as_str())
    });
    words
}

/// A piece of a name or a search: a term of our tables, which any of its names matches, or one other word.
pub struct Part {
    pub words: Vec<String>,
    pub concepts: &'static [Concept],
}

impl Part {
    pub fn all_of(text: &str) -> Vec<Self> {
        let (words, mut parts, mut loose) = (words(text), Vec::new(), Vec::new());
        let mut rest = words.as_slice();
        while !rest.is_empty() {
            let (length, concepts) = TERMS.lexicon.longest(rest).unwrap_or((1, &[]));
            match concepts {
                [] => loose.push(rest[0].clone()),
                _ => parts.push(Self { words: key_words(&rest[..length]), concepts }),
            }
            rest = &rest[length..];
        }
        parts.extend(key_words(&loose).into_iter().map(|word| Self { words: vec![word], concepts: &[] }));
        parts
    }
}

impl Name {
    /// A tool's `name` argument, unless it is blank.
    pub(in crate::chart) fn given(section: Section, name: Option<&str>, shelf: &Shelf) -> Option<Self> {
        let name = Self::new(section.family(), name.filter(|name| !name.trim().is_empty())?);
        let may_be_reason = section == Section::Encounters && !shelf.entries().any(|entry| entry.is_called(&name));
        Some(Self { may_be_reason, ..name })
    }

    pub fn new(family: Option<Family>, name: &str) -> Self {
        let (folded, meaning) = (fold(name), |name: &str| family.map_or(&[][..], |family| TERMS.by_name(family, name)));
        let has_sides = matches!(family, Some(Family::Conditions | Family::Procedures)) && meaning(name).is_empty();
        let qualifiers: Vec<String> = if has_sides { qualifiers(&folded).collect() } else { Vec::new() };
        let bare = if qualifiers.is_empty() { folded.as_str().into() } else { qualifier().replace_all(&folded, "") };
        let concepts = meaning(&bare).to_vec();
        Self {
            parts: if concepts.is_empty() { Part::all_of(&bare) } else { Vec::new() },
            concepts,
            qualifiers,
            may_be_reason: false,
            may_be_clipped: family.is_none_or(|family| family == Family::Procedures),
        }
    }

    /// Whether the name is one of `concepts`, or its words are all in the label, whatever the side or stage.
    pub fn is_kind_of(&self, label: &str, concepts: &[Concept]) -> bool {
        match self.concepts.as_slice() {
            [] => {
                let label = words(label);
                let label = [TERMS.in_one_wording(&label), label].concat();
                let is_there = |word: &String| {
                    label.iter().any(|theirs| {
                        theirs == word || self.may_be_clipped && word.len() >= 4 && theirs.starts_with(word)
                    })
                };
                let matches = |part: &Part| {
                    part.words.iter().all(is_there) || part.concepts.iter().any(|one| concepts.contains(one))
                };
                !self.parts.is_empty() && self.parts.iter().all(matches)
            }
            // A combination's brand needs all of its ingredients.
            several @ [Concept::Medicine(_), Concept::Medicine(_), ..] => {
                several.iter().all(|one| concepts.contains(one))
            }
            mine => mine.iter().any(|concept| concepts.contains(concept)),
        }
    }

    pub fn is_qualified(&self) -> bool {
        !self.qualifiers.is_empty()
    }

    /// Whether the record gives the side and the stage that were asked for.
    pub fn is_borne_out_by(&self, fact: &Fact) -> bool {
        self.qualifiers.iter().all(|wanted| {
            let is_side = ["left", "right"].contains(&wanted.as_str());
            let recorded = fold(&format!("{} {}", fact.label, fact.details.join(" ")));
            qualifiers(&recorded).any(|theirs| theirs.starts_with(wanted) || is_side && theirs == "bilateral")
        })
    }

    /// For a fact that a tool has already returned, of which only the wording is left.
    pub fn fits(&self, family: Family, fact: &Fact) -> bool {
        self.is_kind_of(&fact.label, &crate::chart::describe::concepts(family, fact)) && self.is_borne_out_by(fact)
    }
}

impl Entry {
    /// Of any side or stage.
    pub fn is_called(&self, name: &Name) -> bool {
        let mut reasons = self.fact.details.iter().filter(|detail| name.may_be_reason && detail.starts_with("for "));
        name.is_kind_of(&self.fact.label, &self.concepts)
            || reasons.any(|reason| name.is_kind_of(&format!("{} {reason}", self.fact.label), &[]))
    }
}
