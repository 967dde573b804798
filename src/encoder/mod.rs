//! Sentence embeddings, and the small classifiers that are trained on them.

mod classifier;
pub mod examples;
mod fetch;
mod pool;
pub mod train;
mod vectors;
mod vocabulary;

use std::ops::Range;

pub use classifier::{Classifier, Features};
pub use fetch::locate;
pub use pool::{Encoder, Worker};
pub use vectors::Vectors;

pub const DIMENSIONS: usize = 384;

/// How many words on each side make a word's wider setting.
const SETTING: usize = 4;

/// One pass of the encoder over a text, or one word's part of it.
#[derive(Clone, Debug)]
pub struct Encoding {
    /// A row for each token, from two middle layers. They still know who does what and when, which the last has
    /// smoothed into the topic: on them the screen makes half as many errors.
    states: Vec<f32>,
    /// Of a row. Its last number is a constant 1, which gives detectors a bias.
    width: usize,
    /// The mean of the last layer, of length 1.
    pub sentence: Vec<f32>,
}

impl Encoding {
    fn of([lower, upper, last]: [Vec<f32>; 3]) -> Self {
        let tokens = lower.chunks_exact(DIMENSIONS).zip(upper.chunks_exact(DIMENSIONS));
        let states = tokens.flat_map(|(lower, upper)| [lower, upper, &[1.0]]).collect::<Vec<_>>().concat();
        Self { states, width: 2 * DIMENSIONS + 1, sentence: of_length_one(mean(&last)) }
    }

    /// For each word, given by its tokens: one row of its own state, its neighbours' and its wider setting's.
    fn of_words([lower, upper, last]: &[Vec<f32>; 3], words: &[Range<usize>]) -> Vec<Self> {
        let over =
            |layer: &[f32], tokens: Range<usize>| mean(&layer[tokens.start * DIMENSIONS..tokens.end * DIMENSIONS]);
        let encoding = |(at, own): (usize, &Range<usize>)| {
            let setting = words[at.saturating_sub(SETTING)].start..words[(at + SETTING).min(words.len() - 1)].end;
            // Every word has a token on each side, if only a marker or punctuation.
            let parts = [own.clone(), own.start - 1..own.start, own.end..own.end + 1, setting]
                .map(|tokens| over(upper, tokens));
            let states = [over(lower, own.clone()), parts.concat(), vec![1.0]].concat();
            Self { width: states.len(), states, sentence: of_length_one(over(last, own.clone())) }
        };
        words.iter().enumerate().map(encoding).collect()
    }
}

fn mean(tokens: &[f32]) -> Vec<f32> {
    let (mut mean, count) = (vec![0.0; DIMENSIONS], (tokens.len() / DIMENSIONS) as f32);
    for token in tokens.chunks_exact(DIMENSIONS) {
        mean.iter_mut().zip(token).for_each(|(mean, state)| *mean += state / count);
    }
    mean
}

fn of_length_one(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|number| *number /= length);
    vector
}

/// Sums in 16 fixed lanes, so that it vectorises and gives the same result on every machine.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    lanes.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
