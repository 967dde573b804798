//! Producing `data/learned` from `data/examples` and the agents' pages.

use std::{collections::HashMap, path::Path};

use crate::{
    agents::{CHART_REVIEWER, Catalogue, Router},
    chart::question::roles::{self, Tagger},
    domain::error::{Error, Result},
    encoder::{
        Classifier, Encoder, Vectors,
        examples::{self, Example},
        train::{self, Featuriser, Settings},
    },
    safety::{Screen, features, training_examples, verify::Verifier},
};

struct Task {
    name: &'static str,
    examples: Vec<Example>,
    featurise: Featuriser,
    settings: Settings,
    built_in: &'static [u8],
}

fn tasks(data: &Path) -> Result<Vec<Task>> {
    let mut settings: HashMap<String, Settings> =
        toml::from_str(&std::fs::read_to_string(data.join("learned/settings.toml"))?).map_err(Error::internal)?;
    let written = |name: &str| examples::read_folder(&data.join("examples").join(name));
    let marked: Vec<Example> = written("roles")?.iter().map(|line| roles::unmarked(&line.text)).collect();
    // A share of the marked questions teaches the others that a look-up may be put in any way.
    let lookups = |label: &str, one_in: usize| {
        let plain = marked.iter().filter(|example| roles::is_plain_question(example)).step_by(one_in);
        plain.map(|example| Example { label: label.to_owned(), text: example.text.clone() }).collect::<Vec<_>>()
    };
    let whole = Featuriser::Whole(features);
    let tasks = [
        (
            "screen",
            training_examples(written("screen")?, [written("routing")?, lookups("ALLOW", 2)].concat()),
            whole,
            Screen::WEIGHTS,
        ),
        ("routing", [written("routing")?, lookups(CHART_REVIEWER, 20)].concat(), whole, Router::WEIGHTS),
        ("sentences", written("sentences")?, whole, Verifier::WEIGHTS),
        ("roles", marked.clone(), Featuriser::EachWord(roles::word_features), Tagger::WEIGHTS),
    ];
    let task = |(name, examples, featurise, built_in)| {
        let settings = settings.remove(name).ok_or(Error::NotFound("section in settings.toml"))?;
        Ok(Task { name, examples, featurise, settings, built_in })
    };
    tasks.into_iter().map(task).collect()
}

impl Task {
    fn is_learned_in(&self, weights: &[u8]) -> bool {
        Classifier::from_bytes(weights).is_ok_and(|classifier| {
            classifier.fingerprint == train::fingerprint(&self.examples, self.featurise, &self.settings)
        })
    }
}

/// Retrains what is out of date, or everything. Calls `report` with each file as it is written.
pub async fn learn(encoder: &Encoder, data: &Path, everything: bool, report: impl Fn(&Path)) -> Result<()> {
    for task in tasks(data)? {
        let path = data.join(format!("learned/{}.weights", task.name));
        if everything || !task.is_learned_in(&std::fs::read(&path).unwrap_or_default()) {
            std::fs::write(
                &path,
                train::train(encoder, &task.examples, task.featurise, &task.settings).await?.to_bytes()?,
            )?;
            report(&path);
        }
    }
    let (mut vectors, path) = (Vectors::default(), data.join("learned/passages.vectors"));
    vectors.complete(encoder, Catalogue::load(None)?.texts_to_embed()).await?;
    std::fs::write(&path, vectors.to_bytes())?;
    report(&path);
    Ok(())
}

/// The names of the files built into this binary that `data` has outgrown.
pub fn out_of_date(data: &Path) -> Result<Vec<&'static str>> {
    let vectors = Vectors::from_bytes(Router::VECTORS);
    let passages = Catalogue::load(None)?.texts_to_embed().iter().any(|text| !vectors.has(text)).then_some("passages");
    Ok(tasks(data)?
        .iter()
        .filter(|task| !task.is_learned_in(task.built_in))
        .map(|task| task.name)
        .chain(passages)
        .collect())
}
