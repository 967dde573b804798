//! Checking a cited sentence against the facts that it cites.

use super::{
    Evidence, results,
    tokens::{self, Number, Token, Word, has},
};
use crate::{
    chart::{
        describe,
        terms::{Concept, Family, TERMS},
    },
    domain::{
        fact::Fact,
        text::{contains_phrase, fold, push_new, words},
    },
    regex,
};

pub type Fault = &'static str;

pub enum Support {
    Structured,
    /// It repeats free text from the record, which could itself be advice.
    FreeText,
}

/// A stretch of a sentence that is about one thing, or about one list of things.
pub struct Run<'a> {
    pub tokens: Vec<Token>,
    /// For each thing named, the cited facts that it can be.
    pub subjects: Vec<Vec<&'a Fact>>,
    sentence: &'a str,
}

impl<'a> Run<'a> {
    pub fn facts(&self) -> Vec<&'a Fact> {
        self.subjects.concat()
    }

    pub fn has(&self, wanted: &[Word]) -> bool {
        has(&self.tokens, wanted)
    }
}

pub fn is_named_by(fact: &Fact, concept: Concept) -> bool {
    let is_test = |id: &str| {
        fact.test.as_deref() == Some(id)
            || fact.test.as_deref() == Some("bp") && ["systolic", "diastolic"].contains(&id)
    };
    match (fact.resource_type(), concept) {
        ("Observation", Concept::Test(_)) => is_test(concept.id()),
        ("Observation", Concept::Panel(row)) => TERMS.panels[row].tests.iter().any(|id| is_test(id)),
        ("Observation", _) | (_, Concept::Test(_) | Concept::Panel(_)) => false,
        _ => describe::concepts(concept.family(), fact).contains(&concept),
    }
}

/// A fact's free text, less any part that is negated or qualified and that the sentence does not quote whole.
/// Otherwise "do not take with aspirin" would lend its words to "takes it with aspirin".
fn own_text(fact: &Fact, sentence: &str) -> String {
    let qualifier = regex!(
        r"\b(?:no|not|never|without|denie[sd]|negative|avoid|max|maximum|up to|unless|if|family|mother|father|sister|brother|possible|possibly|query|rule out)\b"
    );
    let (said, all) =
        (words(sentence), fold(&fact.text.iter().chain(&fact.details).cloned().collect::<Vec<_>>().join("; ")));
    let usable = |part: &str| {
        let Some(found) = qualifier.find(part) else { return part.to_owned() };
        let is_trailing = regex!("^(?:negative|not|never)").is_match(found.as_str());
        let boundary =
            regex!(r", | and | but ").find_iter(&part[..found.start()]).last().map(|boundary| boundary.end());
        let start = boundary.unwrap_or(if is_trailing || fact.untrusted { 0 } else { found.start() });
        if contains_phrase(&said, &words(&part[start..])) { part.to_owned() } else { part[..start].to_owned() }
    };
    regex!(r"[.;…] ").split(&all).map(usable).collect::<Vec<_>>().join("; ")
}

pub fn check(sentence: &str, tokens: &[Token], evidence: Evidence) -> Result<Support, Fault> {
    let mut cited: Vec<&Fact> = Vec::new();
    evidence
        .facts()
        .filter(|fact| tokens.contains(&Token::Citation(fact.source.clone())))
        .for_each(|fact| push_new(&mut cited, fact));
    let (runs, mut support) = (runs(sentence, tokens, &cited)?, Support::Structured);
    // A heading's words hold for its items, and in "takes X and Y" what is said of X holds for Y.
    let mut inherited = tokens::read(evidence.heading);
    if has(&inherited, &[Word::Allergy]) && has(&inherited, &[Word::Conjunction])
        || has(&inherited, &[Word::Current]) && has(&inherited, &[Word::Ended])
    {
        inherited.clear();
    }
    for run in &runs {
        if account_for_words(run)? {
            support = Support::FreeText;
        }
        let own_verb = run.tokens.iter().any(|token| matches!(token, Token::Word(_, word) if ["has", "had", "was", "is", "for"].contains(&word.as_str())));
        let is_continued = !std::ptr::eq(run, &runs[0]) && own_verb;
        if is_continued
            || run.has(&[Word::Current, Word::Taking, Word::Ended, Word::Held, Word::Allergy, Word::Diagnosis])
        {
            let heading = inherited
                .iter()
                .filter(|token| std::ptr::eq(run, &runs[0]) && (token.is(Word::Allergy) || token.is(Word::Ended)));
            inherited = heading.chain(&run.tokens).cloned().collect();
        }
        check_kind(run, &inherited)?;
        match run.facts().iter().all(|fact| fact.resource_type() == "Observation") {
            true => results::check(run, tokens, runs.len(), evidence)?,
            false => run.subjects.iter().try_for_each(|facts| check_any(facts, run, &inherited))?,
        }
    }
    check_placement(tokens, &cited)?;
    Ok(support)
}

/// Splits at the conjunction before each new subject. Names with nothing claimed between them stay together.
fn runs<'a>(sentence: &'a str, tokens: &[Token], cited: &[&'a Fact]) -> Result<Vec<Run<'a>>, Fault> {
    let mut runs = vec![Run { tokens: Vec::new(), subjects: Vec::new(), sentence }];
    for token in tokens {
        let subject: Vec<&Fact> = match token {
            Token::Named(concepts, _) => cited
                .iter()
                .copied()
                .filter(|fact| concepts.iter().any(|concept| is_named_by(fact, *concept)))
                .collect(),
            _ => Vec::new(),
        };
        let Some(run) = runs.last_mut() else { continue };
        let is_claim = |token: &Token| {
            !matches!(token, Token::Named(..) | Token::Citation(_) | Token::Word(Word::Neutral | Word::Conjunction, _))
        };
        let since_name = run
            .tokens
            .iter()
            .rposition(|token| matches!(token, Token::Named(..)))
            .map_or(&[][..], |at| &run.tokens[at..]);
        let is_new = !subject.is_empty() && !run.subjects.contains(&subject);
        let narrows = is_new
            && run.subjects.last().is_some_and(|last| subject.iter().all(|fact| last.contains(fact)))
            && !since_name.iter().any(|token| matches!(token, Token::Number(_)));
        if narrows {
            run.subjects.pop();
        }
        let other_kind = subject
            .first()
            .zip(run.subjects.first())
            .is_some_and(|(new, old)| new.resource_type().get(..5) != old[0].resource_type().get(..5));
        if is_new && !run.subjects.is_empty() && (other_kind || since_name.iter().any(is_claim)) {
            let is_boundary = |token: &Token| token.is(Word::Conjunction) || matches!(token, Token::Citation(_));
            let carried = since_name.iter().rev().position(is_boundary).unwrap_or(0);
            let tokens = run.tokens.split_off(run.tokens.len() - carried);
            runs.push(Run { tokens, subjects: vec![subject], sentence });
        } else if is_new {
            run.subjects.push(subject);
        }
        runs.last_mut().into_iter().for_each(|run| run.tokens.push(token.clone()));
    }
    if let [run] = runs.as_mut_slice()
        && run.subjects.is_empty()
    {
        // With its subject unnamed, "she has anaphylaxis" would pass on the strength of a reaction.
        let is_labelled = |token: &Token| matches!(token, Token::Other(word) | Token::Word(Word::Known, word) if cited.iter().any(|fact| words(&fact.label).contains(word)));
        if !tokens.iter().any(is_labelled)
            && !cited.iter().all(|fact| fact.resource_type() == "Observation" || fact.untrusted)
        {
            return Err("does not name what it cites");
        }
        run.subjects.push(cited.to_vec());
    }
    Ok(runs)
}

/// Every name and unlisted word must be in the facts' own text. Says whether any came from free text.
fn account_for_words(run: &Run) -> Result<bool, Fault> {
    let facts = run.facts();
    let labels: Vec<String> = facts.iter().flat_map(|fact| words(&fact.label)).collect();
    let free: Vec<String> = facts.iter().flat_map(|fact| words(&own_text(fact, run.sentence))).collect();
    let is_result = facts.iter().all(|fact| fact.resource_type() == "Observation");
    // "Current smoker" is made of words that are each allowed, so a value in words must be given in its own.
    let gives_value = |value: &String| {
        let core = regex!(r"(?i)\(.*?\)|\btobacco\b").replace_all(value, "");
        value.contains(char::is_numeric) || contains_phrase(&words(run.sentence), &words(&core))
    };
    if is_result && !facts.iter().filter_map(|fact| fact.text.as_ref()).all(gives_value) {
        return Err("does not give the recorded words");
    }
    let mut used_free_text = false;
    for token in &run.tokens {
        let (is_structured, is_free) = match token {
            Token::Other(word) => (labels.contains(word), free.contains(word)),
            Token::Word(Word::Negation | Word::Known, word) => (labels.contains(word), free.contains(word)),
            Token::Word(Word::Reason, word) => {
                (false, free.contains(word) || facts.iter().any(|fact| !fact.details.is_empty() && !is_result))
            }
            Token::Named(concepts, name) => {
                let is_subject = facts.iter().any(|fact| concepts.iter().any(|concept| is_named_by(fact, *concept)));
                let is_unlisted = !is_result
                    || facts.iter().all(|fact| fact.test.is_none() && contains_phrase(&words(&fact.label), name));
                let mentioned = |concept: &Concept| {
                    TERMS.named_in(concept.family(), &free).iter().any(|named| named.with_broader().contains(concept))
                };
                (
                    is_subject || is_unlisted && name.iter().all(|word| labels.contains(word)),
                    concepts.iter().any(mentioned) || name.iter().all(|word| free.contains(word)),
                )
            }
            _ => continue,
        };
        if !is_structured && !is_free {
            return Err("says something that the cited record does not");
        }
        used_free_text |= !is_structured;
    }
    // "Family history of cancer" must not come back as "cancer", nor "no known allergy" as an allergy.
    let said = words(run.sentence);
    let qualifiers =
        ["no", "family", "possible", "suspected", "probable", "risk", "history", "screening"].map(String::from);
    let negations = |tokens: &[Token]| tokens.iter().filter(|token| token.is(Word::Negation)).count();
    if !is_result
        && qualifiers
            .iter()
            .any(|word| labels.contains(word) && !said.contains(word) && facts.iter().all(|fact| !fact.untrusted))
        || negations(&run.tokens) > negations(&tokens::read(&[&labels[..], &free].concat().join(" ")))
    {
        return Err("drops a qualifier, or adds a negation");
    }
    Ok(used_free_text || facts.iter().any(|fact| fact.untrusted))
}

/// An allergy is not a prescription, and a result is not a diagnosis.
fn check_kind(run: &Run, said: &[Token]) -> Result<(), Fault> {
    let all = |prefix: &str| run.facts().iter().all(|fact| fact.resource_type().starts_with(prefix) || fact.untrusted);
    let is_allergy = run.facts().iter().any(|fact| fact.resource_type() == "AllergyIntolerance");
    let says_reaction = has(said, &[Word::Allergy])
        || said.iter().chain(&run.tokens).any(|token| matches!(token, Token::Word(_, word) if word == "reaction"));
    let is_named_so = run.facts().iter().any(|fact| fact.label.to_lowercase().contains("allerg"));
    let takes_it = has(&run.tokens, &[Word::Taking])
        || is_allergy
            && run
                .tokens
                .iter()
                .take_while(|token| !matches!(token, Token::Named(..)))
                .all(|token| token.is(Word::Conjunction))
            && regex!(r"\b(?:tak|prescribed)").is_match(run.sentence);
    let wrong = has(said, &[Word::Allergy]) && !all("Allergy") && !is_named_so
        || is_allergy && !says_reaction
        || takes_it && !all("Medication")
        || run.has(&[Word::Diagnosis]) && !all("Condition");
    if wrong { Err("cites the wrong kind of record") } else { Ok(()) }
}

/// One of the facts that a name can be must agree with everything that the run says.
fn check_any(facts: &[&Fact], run: &Run, status_words: &[Token]) -> Result<(), Fault> {
    let verdicts = facts.iter().map(|fact| check_status(fact, status_words).and_then(|()| check_details(fact, run)));
    verdicts.reduce(Result::or).unwrap_or(Ok(()))
}

fn check_status(fact: &Fact, said: &[Token]) -> Result<(), Fault> {
    let (current, ended, held) = (has(said, &[Word::Current]), has(said, &[Word::Ended]), has(said, &[Word::Held]));
    let has_status = matches!(
        fact.resource_type(),
        "MedicationRequest" | "MedicationStatement" | "Condition" | "AllergyIntolerance"
    );
    let agrees = match fact.status.as_str() {
        _ if !has_status => true,
        "active" | "recurrence" | "relapse" => !ended && !held,
        "on-hold" => {
            held && !ended
                && !has(said, &[Word::Taking])
                && !said.iter().any(|token| matches!(token, Token::Word(_, word) if word == "active"))
        }
        "unknown" => !current && !ended && !held,
        _ => ended && !current && !held,
    };
    if agrees { Ok(()) } else { Err("the status differs from the record") }
}

fn check_details(fact: &Fact, run: &Run) -> Result<(), Fault> {
    let (label, own) = (tokens::read(&fact.label), tokens::read(&own_text(fact, run.sentence)));
    let frequencies = [Word::TwiceDaily, Word::ThriceDaily, Word::FourTimesDaily, Word::Weekly];
    let says_frequency = run.has(&frequencies) || run.has(&[Word::OnceDaily, Word::Mornings, Word::Nights]);
    let is_recorded = |word: Word| {
        has(&own, &[word])
            || word == Word::OnceDaily && has(&own, &[Word::Mornings, Word::Nights]) && !has(&own, &frequencies)
    };
    let doubts = ["provisional", "unconfirmed", "differential"].map(String::from);
    if doubts.iter().any(|doubt| fact.details.contains(doubt) && !run.tokens.contains(&Token::Other(doubt.clone()))) {
        return Err("states as certain what the record doubts");
    }
    for (at, token) in run.tokens.iter().enumerate() {
        let agrees = match token {
            Token::Number(said) => {
                let is_in = |tokens: &[Token]| {
                    tokens.iter().any(|token| matches!(token, Token::Number(theirs) if is_same_amount(said, theirs)))
                };
                // A tablet's strength is not the dose, where the dosage gives another.
                let has_own_dose = own.iter().any(
                    |token| matches!(token, Token::Number(theirs) if theirs.unit.is_some() && theirs.unit == said.unit),
                );
                let is_strength = matches!(run.tokens.get(at + 1), Some(Token::Word(_, word)) if ["tablet", "capsule", "oral"].contains(&word.as_str()));
                is_in(&own) || is_in(&label) && (is_strength || !has_own_dose || !says_frequency)
            }
            Token::Date(said) => {
                let is_end = run.tokens[..at]
                    .iter()
                    .rev()
                    .find(|token| {
                        token.is(Word::Ended)
                            || token.is(Word::Started)
                            || token.is(Word::From)
                            || token.is(Word::Taking)
                    })
                    .is_some_and(|token| token.is(Word::Ended));
                let is_span_end = run.tokens[..at].iter().any(|token| matches!(token, Token::Date(_)));
                let actual = if is_end || is_span_end { fact.end.as_deref() } else { fact.date.as_ref() };
                actual.is_some_and(|actual| said.is(actual))
            }
            Token::Word(word, _) if *word >= Word::OnceDaily => is_recorded(*word),
            // Nothing here shows that a medicine is the only one of its kind or was always taken, or a dose the highest.
            Token::Word(Word::Earliest, word) => word == "first",
            Token::Word(word @ (Word::Only | Word::Each | Word::Highest | Word::Lowest), _) => has(&own, &[*word]),
            Token::Word(
                word @ (Word::Up
                | Word::Down
                | Word::Same
                | Word::Better
                | Word::Worse
                | Word::High
                | Word::Low
                | Word::Normal
                | Word::Over
                | Word::Under),
                _,
            ) => has(&own, &[*word]) || has(&label, &[*word]),
            _ => true,
        };
        if !agrees {
            return Err("a dose, date or detail differs from the record");
        }
    }
    Ok(())
}

fn is_same_amount(said: &Number, recorded: &Number) -> bool {
    said.value == recorded.value && said.second == recorded.second && said.unit == recorded.unit
}

/// A citation must follow what it supports, so that a click opens the right record.
fn check_placement(tokens: &[Token], cited: &[&Fact]) -> Result<(), Fault> {
    let is_citation = |token: &Token| matches!(token, Token::Citation(_));
    let is_filler = |token: &&Token| !token.is(Word::Conjunction);
    let tokens: Vec<Token> = tokens.iter().filter(is_filler).cloned().collect();
    for stretch in tokens
        .chunk_by(|a, b| !is_citation(a) || is_citation(b))
        .filter(|stretch| stretch.last().is_some_and(is_citation))
    {
        let theirs: Vec<&&Fact> =
            cited.iter().filter(|fact| stretch.contains(&Token::Citation(fact.source.clone()))).collect();
        let names = |fact: &Fact, token: &Token| matches!(token, Token::Named(concepts, _) if concepts.iter().any(|concept| is_named_by(fact, *concept)));
        let gives = |fact: &Fact, token: &Token| matches!(token, Token::Number(number) if fact.magnitude().is_some_and(|value| number.is(value)));
        for points_at in [names, gives] {
            let supports = |fact: &Fact| stretch.iter().any(|token| points_at(fact, token));
            if cited.iter().any(|fact| supports(fact))
                && !theirs.iter().any(|fact| {
                    supports(fact)
                        || fact.magnitude().is_none() && describe::concepts(Family::Medicines, fact).is_empty()
                })
            {
                return Err("a citation is beside another record's fact");
            }
        }
    }
    Ok(())
}
