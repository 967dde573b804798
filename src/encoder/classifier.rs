//! A classifier with two halves, whose scores are added.
//!
//! The dense half runs a layer of detectors over each token's state and keeps each detector's strongest
//! response, so one telling phrase is not averaged away by a long story around it. The sparse half is linear
//! in hashed n-grams, and knows the spellings, shorthand and Spanish that the encoder does not.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, PackedBMatrix};
use rten_tensor::NdTensorView;
use serde::{Deserialize, Serialize};

use super::{Encoding, dot};
use crate::domain::{
    embedded::built_in,
    error::{Error, Result},
};

/// Hashes of a text's n-grams, each once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Features(pub(super) Vec<u32>);

impl Features {
    /// `abstracted` is the same words with each known term replaced by its kind; `tags` are any other facts about the text.
    pub fn new(words: &[String], abstracted: &[&str], tags: &[String]) -> Self {
        let mut hashes: Vec<u32> = tags.iter().map(|tag| hash(0, &[tag])).collect();
        let plain: Vec<&str> = words.iter().map(String::as_str).collect();
        for (sequence, longest) in [(&plain[..], 2), (abstracted, 3)] {
            let marked = [&["^"], sequence, &["$"]].concat();
            hashes.extend((1..=longest).flat_map(|length| marked.windows(length)).map(|gram| hash(1, gram)));
        }
        for word in words {
            let marked = format!("<{word}>");
            hashes.extend(
                [3, 5].iter().flat_map(|length| marked.as_bytes().windows(*length)).map(|gram| hash(2, &[gram])),
            );
        }
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }

    /// Each feature's value, so that long and short texts weigh alike.
    pub(super) fn value(&self) -> f32 {
        (self.0.len().max(1) as f32).powf(-0.5)
    }
}

/// FNV-1a, spelled out because the trained weights depend on it never changing.
fn hash(seed: u8, parts: &[impl AsRef<[u8]>]) -> u32 {
    let bytes = parts.iter().flat_map(|part| part.as_ref().iter().copied().chain([b' ']));
    let hash =
        bytes.chain([seed]).fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    hash ^ (hash >> 15)
}

#[derive(Serialize, Deserialize)]
struct Header {
    labels: Vec<String>,
    fingerprint: String,
    width: usize,
    /// Each matrix's length, and the size of one step of its 16-bit numbers.
    matrices: [(usize, f32); 3],
}

pub struct Classifier {
    pub labels: Vec<String>,
    /// Of the examples, features and settings that it was trained with.
    pub fingerprint: String,
    /// Of a row of the encodings that it reads.
    pub(super) width: usize,
    /// For each detector: a weight for each number of a row.
    pub(super) detectors: Vec<f32>,
    /// Takes their place once training is over, laid out for the matrix product.
    pub(super) packed: Option<PackedBMatrix<f32>>,
    /// For each label: a weight for each detector and each sentence dimension, then a bias.
    pub(super) output: Vec<f32>,
    /// For each bucket of n-grams: a weight for each label.
    pub(super) sparse: Vec<f32>,
}

thread_local! {
    /// Making one asks the processor what it supports, which is slow in a virtual machine.
    static GEMM: GemmExecutor<f32> = GemmExecutor::new();
}

/// The sentence embedding has length 1; this brings it to the scale of the detectors' responses.
const SENTENCE_GAIN: f32 = 4.0;

impl Classifier {
    /// A score for each label, on the scale of log odds.
    pub fn scores(&self, encoding: &Encoding, features: &Features) -> Vec<f32> {
        let dense = self.dense_scores(&self.summarise(encoding, |_| true).0);
        dense.iter().zip(self.sparse_scores(features)).map(|(dense, sparse)| dense + sparse).collect()
    }

    pub fn probabilities(&self, encoding: &Encoding, features: &Features) -> Vec<f32> {
        softmax(self.scores(encoding, features))
    }

    /// The input of the output layer, and for each detector the token that it responded to most.
    pub(super) fn summarise(
        &self,
        encoding: &Encoding,
        keep_token: impl FnMut(&usize) -> bool,
    ) -> (Vec<f32>, Vec<usize>) {
        let (detectors, tokens) = (
            self.packed.as_ref().map_or(self.detectors.len() / self.width, PackedBMatrix::cols),
            encoding.states.len() / encoding.width,
        );
        let states = NdTensorView::from_data([tokens, encoding.width], &encoding.states[..]);
        let mut responses = vec![0.0; detectors * tokens];
        let weights = self
            .packed
            .as_ref()
            .map_or(GemmInputB::Unpacked(by_column(&self.detectors, self.width)), GemmInputB::Packed);
        let product =
            GEMM.with(|gemm| gemm.gemm(&mut responses, GemmInputA::Unpacked(states), weights, Default::default()));
        built_in("classifier's shape", product);
        let (mut summary, mut positions) = (vec![0.0; detectors], vec![0; detectors]);
        for token in (0..tokens).filter(keep_token) {
            let row = &responses[token * detectors..][..detectors];
            for ((best, position), response) in summary.iter_mut().zip(&mut positions).zip(row) {
                (*best, *position) = if *response > *best { (*response, token) } else { (*best, *position) };
            }
        }
        summary.extend(encoding.sentence.iter().map(|value| value * SENTENCE_GAIN).chain([1.0]));
        (summary, positions)
    }

    pub(super) fn dense_scores(&self, summary: &[f32]) -> Vec<f32> {
        self.output.chunks_exact(summary.len()).map(|weights| dot(weights, summary)).collect()
    }

    pub(super) fn bucket(&self, feature: u32) -> std::ops::Range<usize> {
        let start = feature as usize % (self.sparse.len() / self.labels.len()) * self.labels.len();
        start..start + self.labels.len()
    }

    pub fn sparse_scores(&self, features: &Features) -> Vec<f32> {
        let (mut scores, value) = (vec![0.0; self.labels.len()], features.value());
        for feature in &features.0 {
            scores
                .iter_mut()
                .zip(&self.sparse[self.bucket(*feature)])
                .for_each(|(score, weight)| *score += weight * value);
        }
        scores
    }

    /// A line of JSON, then the matrices as 16-bit integers.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let matrices = [&self.detectors, &self.output, &self.sparse];
        let shapes = matrices
            .map(|matrix| (matrix.len(), matrix.iter().fold(1e-6_f32, |most, weight| most.max(weight.abs())) / 2047.0));
        let header = Header {
            labels: self.labels.clone(),
            fingerprint: self.fingerprint.clone(),
            width: self.width,
            matrices: shapes,
        };
        let mut bytes = serde_json::to_vec(&header)?;
        bytes.push(b'\n');
        for (matrix, (_, step)) in matrices.iter().zip(shapes) {
            bytes.extend(matrix.iter().flat_map(|weight| ((weight / step).round() as i16).to_le_bytes()));
        }
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let newline = memchr::memchr(b'\n', bytes)
            .ok_or_else(|| Error::internal("a classifier is untrained: run `make train`"))?;
        let header: Header = serde_json::from_slice(&bytes[..newline])?;
        let mut numbers = bytes[newline + 1..].as_chunks().0.iter().map(|pair| f32::from(i16::from_le_bytes(*pair)));
        let [detectors, output, sparse]: [Vec<f32>; 3] =
            header.matrices.map(|(length, step)| numbers.by_ref().take(length).map(|number| number * step).collect());
        let packed = Some(GemmExecutor::<f32>::new().prepack_b(by_column(&detectors, header.width)));
        Ok(Self {
            labels: header.labels,
            fingerprint: header.fingerprint,
            width: header.width,
            detectors: Vec::new(),
            packed,
            output,
            sparse,
        })
    }
}

fn by_column(detectors: &[f32], width: usize) -> NdTensorView<'_, f32, 2> {
    NdTensorView::from_data([detectors.len() / width, width], detectors).transposed()
}

pub(super) fn softmax(mut scores: Vec<f32>) -> Vec<f32> {
    let most = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = (*score - most).exp());
    let sum: f32 = scores.iter().sum();
    scores.iter().map(|score| score / sum).collect()
}
