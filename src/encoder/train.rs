//! Training a [`Classifier`]. The same examples and settings give the same weights.

use std::{collections::BTreeSet, ops::Range};

use futures_util::{StreamExt, TryStreamExt, stream};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde::Deserialize;

use super::{Classifier, DIMENSIONS, Encoder, Encoding, Features, Worker, classifier::softmax, examples::Example};
use crate::domain::{
    error::{Error, Result},
    text::fold,
};

const BATCH: usize = 64;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Dense halves trained from different seeds, and averaged.
    members: u64,
    detectors: usize,
    epochs: usize,
    learning_rate: f32,
    dropout: f32,
    token_dropout: f32,
    buckets: usize,
    sparse_learning_rate: f32,
    /// The sparse half's share of the score.
    sparse_share: f32,
}

/// Where a word is in its text, and its features.
pub type WordFeatures = (Range<usize>, Features);

/// Turns folded text into what a task's sparse half sees.
#[derive(Clone, Copy)]
pub enum Featuriser {
    Whole(fn(&str) -> Features),
    /// For examples whose label is one for each word, with spaces between.
    EachWord(fn(&str) -> Vec<WordFeatures>),
}

impl Featuriser {
    fn features(self, text: &str) -> Vec<Features> {
        match self {
            Self::Whole(whole) => vec![whole(text)],
            Self::EachWord(each) => each(text).into_iter().map(|(_, features)| features).collect(),
        }
    }

    fn encodings(self, worker: &Worker, text: &str) -> Result<Vec<Encoding>> {
        match self {
            Self::Whole(_) => Ok(vec![worker.encode(text)?]),
            Self::EachWord(each) => {
                worker.encode_words(text, &each(text).into_iter().map(|(word, _)| word).collect::<Vec<_>>())
            }
        }
    }
}

pub struct Sample {
    label: usize,
    encoding: Encoding,
    features: Features,
}

/// Changes whenever retraining would give other weights, short of a change to this file.
pub fn fingerprint(examples: &[Example], featurise: Featuriser, settings: &Settings) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(format!("{settings:?}").as_bytes());
    for Example { label, text } in examples {
        let features: Vec<u8> = featurise
            .features(&fold(text))
            .into_iter()
            .flat_map(|features| features.0)
            .flat_map(u32::to_le_bytes)
            .collect();
        hasher.update(label.as_bytes()).update(text.as_bytes()).update(&features);
    }
    hasher.finalize().to_hex()[..16].to_owned()
}

pub async fn train(
    encoder: &Encoder,
    examples: &[Example],
    featurise: Featuriser,
    settings: &Settings,
) -> Result<Classifier> {
    let labels: BTreeSet<&str> = examples.iter().flat_map(|example| example.label.split_whitespace()).collect();
    let labels: Vec<String> = labels.into_iter().map(str::to_owned).collect();
    let samples_of = |example: &Example| {
        let theirs: Vec<usize> =
            example.label.split_whitespace().map(|theirs| labels.partition_point(|label| **label < *theirs)).collect();
        let text = fold(&example.text);
        encoder.run(move |worker| {
            let parts = featurise.encodings(worker, &text)?.into_iter().zip(featurise.features(&text)).zip(theirs);
            Ok(parts.map(|((encoding, features), label)| Sample { label, encoding, features }).collect::<Vec<_>>())
        })
    };
    let samples = stream::iter(examples).map(samples_of).buffered(encoder.threads * 2).try_concat().await?;
    let members = std::thread::scope(|scope| {
        let (samples, labels) = (&samples, &labels);
        let running: Vec<_> = (0..settings.members)
            .map(|seed| {
                scope.spawn(move || {
                    rten::ThreadPool::with_num_threads(1).run(|| train_dense(samples, labels, settings, seed))
                })
            })
            .collect();
        running
            .into_iter()
            .map(|member| member.join().map_err(|_| Error::internal("training failed")))
            .collect::<Result<Vec<_>>>()
    })?;
    let mut classifier = average(&members, &labels, 1.0 - settings.sparse_share);
    train_sparse(&mut classifier, &samples, settings);
    classifier.fingerprint = fingerprint(examples, featurise, settings);
    Ok(classifier)
}

fn untrained(labels: &[String], width: usize) -> Classifier {
    Classifier {
        labels: labels.to_vec(),
        fingerprint: String::new(),
        width,
        detectors: Vec::new(),
        packed: None,
        output: Vec::new(),
        sparse: Vec::new(),
    }
}

/// The gradient of the cross-entropy with respect to the scores, with a little label smoothing.
fn errors(scores: Vec<f32>, label: usize) -> Vec<f32> {
    const SMOOTHING: f32 = 0.02;
    let floor = SMOOTHING / scores.len() as f32;
    let mut errors: Vec<f32> = softmax(scores).iter().map(|probability| probability - floor).collect();
    errors[label] -= 1.0 - SMOOTHING;
    errors
}

fn add_scaled(target: &mut [f32], source: &[f32], scale: f32) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += source * scale);
}

fn train_dense(samples: &[Sample], labels: &[String], settings: &Settings, seed: u64) -> Classifier {
    let mut random = StdRng::seed_from_u64(seed);
    let (width, inputs) = (samples[0].encoding.width, settings.detectors + DIMENSIONS + 1);
    let mut model = untrained(labels, width);
    model.detectors = (0..settings.detectors * width).map(|_| random.random_range(-0.035..0.035)).collect();
    model.output = (0..labels.len() * inputs).map(|_| random.random_range(-0.03..0.03)).collect();
    let (mut detectors, mut output) = (Adam::new(model.detectors.len()), Adam::new(model.output.len()));
    let mut order: Vec<&Sample> = samples.iter().collect();
    let steps = (settings.epochs * samples.len().div_ceil(BATCH)) as f32;
    for _ in 0..settings.epochs {
        order.shuffle(&mut random);
        for batch in order.chunks(BATCH) {
            for sample in batch {
                let (mut summary, positions) =
                    model.summarise(&sample.encoding, |_| random.random::<f32>() >= settings.token_dropout);
                let kept = 1.0 / (1.0 - settings.dropout);
                summary[..inputs - 1]
                    .iter_mut()
                    .for_each(|input| *input *= if random.random::<f32>() < settings.dropout { 0.0 } else { kept });
                let mut blame = vec![0.0; settings.detectors];
                for (label, error) in errors(model.dense_scores(&summary), sample.label).into_iter().enumerate() {
                    add_scaled(&mut output.gradient[label * inputs..], &summary, error);
                    add_scaled(&mut blame, &model.output[label * inputs..], error * kept);
                }
                for (detector, gradient) in
                    detectors.gradient.chunks_exact_mut(width).enumerate().filter(|(at, _)| summary[*at] > 0.0)
                {
                    add_scaled(gradient, &sample.encoding.states[positions[detector] * width..], blame[detector]);
                }
            }
            let rate = settings.learning_rate * (1.0 - detectors.steps as f32 / steps);
            detectors.step(&mut model.detectors, rate);
            output.step(&mut model.output, rate);
        }
    }
    model
}

/// One wide classifier whose scores are `share` times the mean of its members'.
fn average(members: &[Classifier], labels: &[String], share: f32) -> Classifier {
    let mut merged = untrained(labels, members[0].width);
    merged.detectors = members.iter().flat_map(|member| member.detectors.iter().copied()).collect();
    let scale = share / members.len() as f32;
    for label in 0..labels.len() {
        let mut common = vec![0.0; DIMENSIONS + 1];
        for member in members {
            let inputs = member.output.len() / labels.len();
            let (own, shared) = member.output[label * inputs..][..inputs].split_at(inputs - common.len());
            merged.output.extend(own.iter().map(|weight| weight * scale));
            add_scaled(&mut common, shared, scale);
        }
        merged.output.extend(common);
    }
    merged
}

/// Trained apart from the dense half: together, the n-grams would memorise the examples and leave it nothing to learn.
fn train_sparse(model: &mut Classifier, samples: &[Sample], settings: &Settings) {
    model.sparse = vec![0.0; settings.buckets * model.labels.len()];
    let mut squares = vec![1e-3_f32; model.sparse.len()];
    let (mut random, mut order) = (StdRng::seed_from_u64(0), samples.iter().collect::<Vec<_>>());
    for _ in 0..settings.epochs {
        order.shuffle(&mut random);
        for sample in &order {
            let features = Features(
                sample.features.0.iter().copied().filter(|_| random.random::<f32>() >= settings.dropout).collect(),
            );
            let (errors, value) = (errors(model.sparse_scores(&features), sample.label), features.value());
            for feature in features.0 {
                for (at, error) in model.bucket(feature).zip(&errors) {
                    squares[at] += (error * value).powi(2);
                    model.sparse[at] -= settings.sparse_learning_rate * error * value / squares[at].sqrt();
                }
            }
        }
    }
    model.sparse.iter_mut().for_each(|weight| *weight *= settings.sparse_share);
}

struct Adam {
    gradient: Vec<f32>,
    mean: Vec<f32>,
    square: Vec<f32>,
    steps: i32,
}

impl Adam {
    fn new(length: usize) -> Self {
        Self { gradient: vec![0.0; length], mean: vec![0.0; length], square: vec![0.0; length], steps: 0 }
    }

    fn step(&mut self, weights: &mut [f32], rate: f32) {
        const DECAY: f32 = 0.05;
        self.steps += 1;
        let corrected = rate * (1.0 - 0.999_f32.powi(self.steps)).sqrt() / (1.0 - 0.9_f32.powi(self.steps));
        let moments = self.mean.iter_mut().zip(&mut self.square);
        for ((weight, gradient), (mean, square)) in weights.iter_mut().zip(&mut self.gradient).zip(moments) {
            // The tiny terms keep idle weights' moments clear of subnormal numbers, which are very slow.
            *mean = 0.9 * *mean + 0.1 * *gradient + 1e-20;
            *square = 0.999 * *square + 0.001 * *gradient * *gradient + 1e-20;
            *weight -= corrected * *mean / (square.sqrt() + 1e-6) + rate * DECAY * *weight;
            *gradient = 0.0;
        }
    }
}
