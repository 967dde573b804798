//! Putting a question into the grammar's own words, given each word's role.
//!
//! It only drops asides and swaps a cue for a known one. A word that may well be a name, a date, a number or a
//! restriction stays as it was typed, and the grammar must then account for all that is left.

use std::ops::Range;

use super::{
    lexer::{self, Cue, Kind},
    roles::{Role, Word, clauses},
};
use crate::{
    chart::terms::Family,
    domain::text::{fold, singular},
    regex,
};

/// The most probability of being a name or a restriction that a word may have, if it is to be dropped or swapped.
const MOST_RISK: f32 = 0.4;
/// How sure the tagger must be to give a word a meaning, and to drop one that has a known meaning.
const SURE: f32 = 0.55;
const VERY_SURE: f32 = 0.8;

#[derive(Debug, PartialEq)]
pub struct Reworded {
    pub text: String,
    /// What was dropped, apart from words that never mean anything.
    pub asides: Vec<String>,
}

/// Whether a question as typed may name a person, who must never be set aside: it may be another patient.
pub fn may_name_someone(typed: &str) -> bool {
    let marked = regex!(r"\b(?i:mrs?|ms|miss|mx)\b\.? (\w+)|(\w+)['’]s\b|(?:\b|,) (\p{Lu}\p{Ll}+)");
    let is_unknown = |word: &str| {
        let word = singular(&fold(word));
        matches!(lexer::kinds(std::slice::from_ref(&word))[..], [Kind::Unknown])
            && !regex!(r"^(?:let|dr|doctor|\w+day)$").is_match(&word)
    };
    marked.captures_iter(typed).any(|found| is_unknown(found.extract::<1>().1[0]))
}

/// None if the question has a restriction that no look-up can honour.
pub fn reword(folded: &str, words: &[Word]) -> Option<Reworded> {
    let spans: Vec<Range<usize>> = words.iter().map(|word| word.at.clone()).collect();
    let typed: Vec<String> = spans.iter().map(|span| singular(&folded[span.clone()])).collect();
    let (clauses, kinds) = (clauses(folded, &spans), lexer::kinds(&typed));
    let is_in_aside =
        |at: usize| words.iter().zip(&clauses).all(|(word, clause)| *clause != clauses[at] || word.role == Role::Aside);
    let tag_question = regex!(r"\bor (?:not|no)\W*$").find(folded).map_or(folded.len(), |tag| tag.start());
    let role = |at: usize| {
        let (word, is_sure) = (&words[at], words[at].probability >= SURE);
        // Another person, another time or a negation changes the question, unless its whole clause is beside the point.
        let is_grave = matches!(kinds[at], Kind::Cue(Cue::OtherPerson | Cue::Future))
            || regex!(r"^(?:not?|(?:did|was|has|is|does|had)nt|never|non|without|except|else|other|ago|after|until|during|most|least)$")
                .is_match(&typed[at]);
        let is_judgement = matches!(kinds[at], Kind::Cue(Cue::Normal | Cue::Abnormal | Cue::Worst | Cue::Best));
        let is_degree = ["most", "least"].contains(&typed[at].as_str());
        match (word.role, kinds[at]) {
            _ if word.at.start >= tag_question => Role::Aside,
            (Role::Restriction, Kind::Cue(Cue::Plain | Cue::Filler)) if !is_sure => Role::Verbatim,
            (Role::Restriction, _) if !is_judgement => Role::Restriction,
            _ if word.risk > MOST_RISK
                || is_grave && !is_in_aside(at) && !(is_sure && word.role != Role::Aside && is_degree) =>
            {
                Role::Verbatim
            }
            (Role::Cue(Cue::Highest | Cue::Lowest), Kind::Cue(Cue::Worst | Cue::Best)) => Role::Verbatim,
            // A test too many is a smaller fault than one too few.
            (Role::Aside, Kind::Name(Family::Tests)) if !is_in_aside(at) => Role::Verbatim,
            // What the grammar or the tables know is given up less readily, outside a clause that is all aside.
            (Role::Aside, Kind::Name(_) | Kind::Cue(_)) if !is_in_aside(at) && word.probability < VERY_SURE => {
                Role::Verbatim
            }
            (role, _) if is_sure => role,
            (_, Kind::Unknown) => Role::Aside,
            _ => Role::Verbatim,
        }
    };
    let words: Vec<(&Word, Role)> = words.iter().enumerate().map(|(at, word)| (word, role(at))).collect();
    if words.is_empty() || words.iter().any(|(_, role)| *role == Role::Restriction) {
        return None;
    }
    // Without what it refers to, "before" would be read as "the one before".
    let orphans = |at: usize| {
        let mut rest =
            (at + 1..words.len()).take_while(|next| clauses[*next] == clauses[at] && words[*next].1 == Role::Aside);
        ["before", "since"].contains(&typed[at].as_str())
            && words[at].1 != Role::Aside
            && rest.any(|next| !matches!(kinds[next], Kind::Cue(Cue::Plain | Cue::Filler)))
    };
    if (0..words.len()).any(orphans) {
        return None;
    }
    let (mut reworded, mut done) = (Reworded { text: String::new(), asides: Vec::new() }, 0);
    for run in words.chunk_by(|a, b| a.1 == b.1) {
        let at = run[0].0.at.start..run[run.len() - 1].0.at.end;
        let typed = &folded[at.clone()];
        reworded.text += &folded[done..at.start];
        reworded.text += &match run[0].1 {
            Role::Aside => {
                reworded.asides.extend((!lexer::is_filler(typed)).then(|| typed.to_owned()));
                let shapes_answer = |word: &&str| ["when", "date", "for"].contains(word);
                run.iter().map(|(word, _)| &folded[word.at.clone()]).filter(shapes_answer).collect::<Vec<_>>().join(" ")
            }
            Role::Cue(cue) => lexer::in_known_words(typed, cue).to_owned(),
            Role::Verbatim | Role::Restriction => typed.to_owned(),
        };
        done = at.end;
    }
    reworded.text = (reworded.text + &folded[done..]).split_whitespace().collect::<Vec<_>>().join(" ");
    Some(reworded)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each mark is a word's role: an aside, one in doubt, verbatim, a restriction, or "above".
    fn reworded(text: &str, marks: &str) -> Option<String> {
        let word = |((at, _), mark)| {
            let role = match mark {
                'v' => Role::Verbatim,
                'x' => Role::Restriction,
                '>' => Role::Cue(Cue::Above),
                _ => Role::Aside,
            };
            Word { at, role, probability: 0.9, risk: if mark == '?' { 0.45 } else { 0.0 } }
        };
        let words: Vec<Word> =
            super::super::roles::word_features(text).into_iter().zip(marks.chars()).map(word).collect();
        reword(text, &words).map(|reworded| reworded.text)
    }

    #[test]
    fn a_name_is_noticed_however_it_is_marked() {
        assert!(
            ["ingrid's potassium", "the Potassium Ingrid had", "mr varga potassium"].into_iter().all(may_name_someone)
        );
        assert!(
            !["She's due on Thursday. Last Lasix dose?", "what's the patient's A1c"].into_iter().any(may_name_someone)
        );
    }

    #[test]
    fn only_what_is_surely_beside_the_point_is_dropped() {
        assert_eq!(reworded("has a1c crept over 8", "-v>>v").unwrap(), "a1c above 8");
        assert_eq!(reworded("the ionised calcium", "-?v").unwrap(), "ionised calcium");
        assert_eq!(reworded("her sons a1c", "--v").unwrap(), "sons a1c");
        assert_eq!(reworded("her son asks, a1c", "---v").unwrap(), ", a1c");
        assert_eq!(reworded("a1c at home", "vxx"), None);
        assert_eq!(reworded("a1c before the wedding", "vv--"), None);
    }
}
