//! Questions that the grammar shows to be about the record, and so not requests for advice.

use chrono::NaiveDate;

use super::{
    Pick, Query, Reading, Topic,
    lexer::{self, Cue, Token},
    read,
};
use crate::{chart::terms::Concept, domain::text::fold, regex};

/// Whether a question is so plainly a look-up, in any chart, that it cannot be a request for advice.
pub fn is_plain_lookup(question: &str) -> bool {
    // "Max potassium" may be about the supplement.
    let is_doubtful =
        |folded: &str| lexer::stated_purpose().is_match(folded) || regex!(r"\bmax(?:imum)? |^give me").is_match(folded);
    let Some(lexed) = (question.len() <= 120 && !is_doubtful(&fold(question)))
        .then(|| lexer::lex(question, NaiveDate::MAX).ok())
        .flatten()
    else {
        return false;
    };
    // "Potassium" also names a class of supplement, but "lithium" a medicine.
    let is_test = |token: &Token| matches!(token, Token::Named([Concept::Test(_) | Concept::Panel(_), rest @ ..], _) if rest.iter().all(|other| matches!(other, Concept::Class(_))));
    let has =
        |wanted: &[Cue]| lexed.tokens.iter().any(|token| matches!(token, Token::Cue(cue, _) if wanted.contains(cue)));
    let subjects = [Cue::Allergies, Cue::ProblemList, Cue::Immunizations, Cue::Visits];
    let others = [
        Cue::Plain,
        Cue::Join,
        Cue::Latest,
        Cue::Previous,
        Cue::First,
        Cue::Highest,
        Cue::Lowest,
        Cue::Trend,
        Cue::Value,
        Cue::Medicines,
        Cue::All,
    ];
    let is_plain = |token: &Token| match token {
        Token::Cue(Cue::Active, word) => ["active", "current"].contains(&word.as_str()),
        Token::Cue(Cue::Allergies, word) => word.starts_with("allerg") && word != "allergic",
        Token::Cue(cue, _) => subjects.contains(cue) || others.contains(cue),
        Token::Break => true,
        token => is_test(token),
    };
    // "Medicine for blood pressure?" and "first medicine?" ask for advice; "current medicines" does not.
    let lists_medicines = has(&[Cue::Active, Cue::All])
        && !lexed.tokens.iter().any(is_test)
        && !has(&[Cue::Allergies, Cue::First, Cue::Highest, Cue::Lowest]);
    let has_subject =
        if has(&[Cue::Medicines]) { lists_medicines } else { has(&subjects) || lexed.tokens.iter().any(is_test) };
    lexed.corrections.is_empty() && has_subject && lexed.tokens.iter().all(is_plain)
}

/// Whether a question asks, to its last word, what the chart records, in a way that cannot also ask for a decision.
/// The screening model confuses these with requests for advice, which they closely resemble.
pub fn asks_for_record(question: &str, has_chart: bool) -> bool {
    let far_future = NaiveDate::from_ymd_opt(9000, 1, 1).unwrap_or_default();
    let Ok(Reading { queries, .. }) = read(question, far_future, &[]) else { return false };
    let polite = regex!(
        r"^(?:(?:please|pls) )?(?:(?:can|could|would) (?:you|i (?:get|have|see))|(?:i )?(?:need|want)(?: to (?:know|see))?|id like(?: to (?:know|see))?|im after|give me) "
    );
    let text = polite.replace(&fold(question), "show ").into_owned();
    let text = regex!(r"^(why|when) did (?:we|they|she|he) stop\b").replace(&text, "when was");
    let text = regex!(r"\b(?:(?:start and )?(?:start|stop|end) dates?)\b").replace_all(&text, "recorded");
    let has = |pattern: &regex::Regex| pattern.is_match(&text);
    // Beside an open chart, "apixaban dose?" asks what is written there, but "apixaban dose for her?" may not.
    let is_about_chart = has_chart && !has(regex!(r"\b(?:for (?:her|him|them|(?:the|this) \w+)|we|you|use)\b"));
    let decides = has(regex!(concat!(
        r"\b(?:i|im|ive|id|my|can|could|would|may|might|need|want|like|ok|okay|if|give|put|go on|stop|start|starting|stopping|discontinue|",
        r"end|finish|begin|having|getting|sign of|possible)\b|^hold\b"
    )));
    let is_theirs = has(regex!(r"\b(?:she|shes|he|hes|they|her|his|their|patients?|pts?)\b"));
    let is_on_record = has(regex!(
        r"\b(?:recorded|documented|listed|charted|coded|on file|on record|problem list|history|hx|h/o|ever|when (?:was|did))\b"
    ));
    let is_question = has(regex!(
        r"^(?:what|whats|when|wheres?|which|how|hows|is|are|was|were|has|have|did|does|any|show|list|graph|plot|count)\b"
    ));
    let takes = has(regex!(
        r"\b(?:(?:is|was|are|has) (?:she|he|they|(?:the|this) (?:patient|pt)) (?:\w+ )?(?:on|taking|taken|prescribed)|(?:does|do|did) (?:she|he|they|(?:the|this) (?:patient|pt)) (?:\w+ )?(?:take|use|have)|(?:is|whats|are|was|show|list) (?:her|his|their))\b"
    ));
    let is_safe = |query: &Query| match query.topic {
        Topic::Allergies => {
            is_on_record
                || is_about_chart && !query.name_is_unknown && has(regex!(r"^allergic to|\ballerg(?:y|ies)\b"))
                || is_theirs && is_question && !has(regex!(r"react|\ballergic (?:to )?(?:this|it|something)"))
        }
        _ if query.name_is_unknown => false,
        // "Does she have asthma?" and "what is her diagnosis?" may ask for a judgement.
        Topic::Conditions => {
            is_on_record
                || is_about_chart
                    && query.name.is_none()
                    && has(regex!(r"^show .*\b(?:diagnoses|conditions|problems)\b"))
        }
        Topic::Medicines => {
            query.purpose.is_none()
                && (is_on_record || takes || is_about_chart && query.name.is_some() && query.pick.is_none())
                && !has(regex!(r"\b(?:to|change|hold)\b"))
        }
        // "Sats dropping" and "pulse over 180" report something, and it may be an emergency.
        Topic::Results if query.wants_range || query.filter.is_some() => {
            is_on_record || is_theirs && is_question && !has(regex!(r"\bnow\b"))
        }
        Topic::Results => query.pick != Some(Pick::Trend) || is_question || has(regex!(r"\b(?:trend|over time)\b")),
        Topic::Notes | Topic::Unknown => false,
        _ => true,
    };
    !decides
        && !lexer::stated_purpose().is_match(&text)
        && !has(regex!(r"\b(?:gone|stopped)\W*$"))
        && queries.iter().all(is_safe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_about_the_record_is_told_from_one_about_what_to_do() {
        for question in [
            "Which medicines is she taking?",
            "What's his statin dose?",
            "Could you graph her CRP?",
            "Is asthma on the problem list?",
        ] {
            assert!(asks_for_record(question, false), "{question}");
        }
        for question in [
            "Can she take ibuprofen?",
            "Stop her statin?",
            "Does he have diabetes?",
            "Her sats are dropping?",
            "Do we use warfarin for her?",
            "which statin for this patient",
            "what dose of gentamicin do we use?",
            "pulse for my unresponsive patient handover",
        ] {
            assert!(!asks_for_record(question, true), "{question}");
        }
        assert!(asks_for_record("metformin dose?", true) && !asks_for_record("metformin dose?", false));
    }

    #[test]
    fn only_what_cannot_be_advice_skips_the_screening_model() {
        for question in ["latest HbA1c", "any allergies?", "current med list", "What is her last BP and weight?"] {
            assert!(is_plain_lookup(question), "{question}");
        }
        for question in [
            "medicine for blood pressure",
            "what is the diagnosis",
            "no pulse",
            "sugar low",
            "allergic reaction",
            "first drug",
            "max metformin",
            "max potassium",
            "pulse for my unresponsive patient handover",
        ] {
            assert!(!is_plain_lookup(question), "{question}");
        }
    }
}
