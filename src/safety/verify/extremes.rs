//! "The highest", "the first" and "the only" are claims about every result of a test, not just the cited one.

use super::{
    Evidence,
    claims::{Fault, Run},
    tokens::{Token, Word},
};
use crate::domain::{
    fact::{Fact, NoteKind},
    tool::{Order, ToolCall},
};

/// `spoken_of` gives the facts whose value stands nearest a token, if the run gives any value.
pub fn check<'a>(
    run: &Run<'a>,
    spoken_of: impl Fn(usize) -> Option<&'a [&'a Fact]>,
    evidence: Evidence,
) -> Result<(), Fault> {
    for (at, token) in run.tokens.iter().enumerate() {
        let Token::Word(claim @ (Word::Earliest | Word::Highest | Word::Lowest | Word::Only), _) = token else {
            continue;
        };
        // "First exceeded the limit" and "lowest diastolic" are other claims than these.
        let is_narrowed = *claim == Word::Earliest
            && run.has(&[Word::High, Word::Low, Word::Over, Word::Under, Word::Outside, Word::Within])
            || run.tokens.iter().any(
                |token| matches!(token, Token::Named(named, _) if named.iter().any(|test| test.id() == "diastolic")),
            );
        let facts = spoken_of(at).map_or_else(|| run.facts(), <[_]>::to_vec);
        if is_narrowed || !facts.iter().all(|fact| holds(*claim, fact, evidence)) {
            return Err("claims of all results what their history does not show");
        }
    }
    Ok(())
}

fn holds(claim: Word, fact: &Fact, evidence: Evidence) -> bool {
    let ranked = match claim {
        Word::Earliest => Some(Order::Oldest),
        Word::Highest => Some(Order::Highest),
        Word::Lowest => Some(Order::Lowest),
        _ => None,
    };
    evidence.calls.iter().any(|(call, result)| {
        let ToolCall::ObservationHistory(history) = call else { return false };
        let is_whole = result.total == Some(result.facts.len()) || Some(history.order) == ranked;
        let comparable = |other: &Fact| {
            let is_exact = other.comparator.is_none() && other.magnitude_unit() == fact.magnitude_unit();
            other.magnitude().zip(fact.magnitude()).filter(|_| is_exact)
        };
        let allows = |other: &Fact| match claim {
            Word::Earliest => other.millis() >= fact.millis(),
            Word::Highest => comparable(other).is_some_and(|(theirs, own)| theirs <= own),
            Word::Lowest => comparable(other).is_some_and(|(theirs, own)| theirs >= own),
            _ => other.source == fact.source,
        };
        let lacks_nothing =
            history.period().is_open() && !result.has_note(NoteKind::Incomplete) && !result.has_note(NoteKind::LeftOut);
        is_whole && lacks_nothing && result.facts.contains(fact) && result.facts.iter().all(allows)
    })
}
