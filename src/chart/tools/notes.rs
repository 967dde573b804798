//! Searching the text of notes and reports.

use std::collections::HashSet;

use super::Lens;
use crate::{
    chart::{
        entry::{EntryKind, Part},
        shelf::Shelf,
        terms::{Concept, TERMS},
    },
    domain::{
        fact::{Fact, NoteKind, ToolResult},
        text::{counted, shortened, words},
    },
    regex,
};

const MOST_PASSAGES: usize = 10;
const LONGEST_PASSAGE: usize = 600;

/// Words that say what kind of thing is wanted, and that a note need not use.
const GENERIC: [&str; 10] =
    ["grade", "score", "class", "category", "status", "level", "result", "intake", "screening", "finding"];

impl Part {
    /// A word in any of its forms, or a concept by any of its names.
    fn is_in(&self, passage: &Passage) -> bool {
        let has_word = |word: &String| {
            let own = stem(word);
            passage.typed.iter().chain(&passage.plain).any(|theirs| theirs.starts_with(own) && stem(theirs) == own)
        };
        let names_it = |concept: &Concept| {
            TERMS.named_in(concept.family(), &passage.typed).iter().any(|named| named.with_broader().contains(concept))
        };
        self.words.iter().all(has_word) || self.concepts.iter().any(names_it)
    }
}

struct Passage {
    typed: Vec<String>,
    /// The same in one wording.
    plain: Vec<String>,
}

impl Passage {
    fn new(text: &str) -> Self {
        let typed = words(text);
        Self { plain: TERMS.in_one_wording(&typed), typed }
    }
}

fn stem(word: &str) -> &str {
    let stem = ["iness", "ness", "ing", "ed", "er", "e", "y"].iter().find_map(|ending| word.strip_suffix(ending));
    stem.filter(|stem| stem.len() >= 3).unwrap_or(word)
}

/// The first few that match. One in a list keeps its heading, which may be "Denies:" or "Family history:".
fn sentences_with(body: &str, wanted: &[&Part]) -> Vec<String> {
    let (mut found, mut heading) = (Vec::new(), "");
    // Notes are often wrapped at a fixed width, which can part "no evidence of" from what follows.
    let body = regex!(r"([^\s.!?:])[ \t]*\r?\n[ \t]*([a-z])").replace_all(body, "$1 $2");
    for line in body.lines().map(str::trim) {
        for sentence in regex!(r"(?:[^.!?]|[.!?]\S)+[.!?]?").find_iter(line).map(|sentence| sentence.as_str().trim()) {
            let passage = Passage::new(sentence);
            if wanted.iter().all(|wanted| wanted.is_in(&passage)) {
                found.push(format!("{heading} {sentence}").trim().to_owned());
            }
            if found.len() == 3 {
                return found;
            }
        }
        if line.is_empty()
            || line.ends_with(':')
            || line.starts_with('#')
            || regex!(r"^[A-Z][A-Z &/]{5,40}$").is_match(line)
        {
            heading = line.trim_start_matches(['#', ' ']);
        }
    }
    found
}

/// The newest sentences that have every part of the query. Negations are in the text, so it is quoted whole.
pub fn search(shelf: &Shelf, query: &str, lens: &Lens) -> ToolResult {
    let mut wanted = Part::all_of(query);
    let is_generic = |part: &Part| matches!(&part.words[..], [word] if GENERIC.contains(&word.as_str()));
    if !wanted.iter().all(is_generic) {
        wanted.retain(|part| !is_generic(part));
    }
    let (mut facts, mut seen, mut total) = (Vec::new(), HashSet::new(), 0);
    for entry in shelf.entries().filter(|_| !wanted.is_empty()) {
        let EntryKind::Document(Some(body)) = &entry.kind else { continue };
        // In "erosions on the hand x-ray" the title stands for part of the query.
        let title = Passage::new(&entry.fact.label);
        let rest: Vec<&Part> = wanted.iter().filter(|wanted| !wanted.is_in(&title)).collect();
        let mut sentences = sentences_with(body, &if rest.is_empty() { wanted.iter().collect() } else { rest.clone() });
        if sentences.is_empty() && rest.is_empty() {
            sentences = sentences_with(body, &[]);
        }
        let passage = sentences.join(" … ");
        // Some systems file one note twice, as a document and as a report.
        if passage.is_empty() || !seen.insert((passage.clone(), entry.fact.date.as_ref().map(|date| date.first_day())))
        {
            continue;
        }
        total += 1;
        if facts.len() < MOST_PASSAGES {
            facts.push(Fact { text: Some(shortened(&passage, LONGEST_PASSAGE)), untrusted: true, ..lens.fact(entry) });
        }
    }
    let mut result = ToolResult { total: Some(total), ..ToolResult::of(facts) };
    let unreadable = shelf
        .entries()
        .filter(|entry| entry.fact.details.iter().any(|detail| detail.starts_with("attachment")))
        .count();
    if unreadable > 0 {
        result.note(
            NoteKind::NotChecked,
            format!("Not searched: {} that could not be read as text.", counted(unreadable, "attachment")),
        );
    }
    result
}
