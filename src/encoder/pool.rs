//! A bounded pool of threads that run the encoder, first come first served.

use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Arc, Mutex, mpsc},
};

use rten::{Model, ModelOptions, RunOptions, ThreadPool};
use rten_tensor::NdTensor;
use rten_text::Tokenizer;

use super::{
    Encoding,
    fetch::{MODEL, TOKENIZER},
    vocabulary::Vocabulary,
};
use crate::domain::error::{Error, Result};

const MOST_WAITING: usize = 512;
const MOST_THREADS: usize = 8;
/// The longest input that the encoder was trained on, less its two markers.
const TOKENS_PER_PASS: usize = 254;

/// The outputs of the second, the fourth and the last of the six layers.
const LAYERS: [&str; 3] = [
    "/encoder/layer.1/output/LayerNorm/Add_1_output_0",
    "/encoder/layer.3/output/LayerNorm/Add_1_output_0",
    "last_hidden_state",
];

type Job = Box<dyn FnOnce(&Worker) + Send>;

#[derive(Clone)]
pub struct Encoder {
    jobs: mpsc::SyncSender<Job>,
    pub threads: usize,
}

pub struct Worker {
    model: Arc<Model>,
    tokenizer: Tokenizer,
    thread: Arc<ThreadPool>,
}

impl Encoder {
    pub fn load(folder: &Path) -> Result<Self> {
        let vocabulary = Vocabulary::parse(&TOKENIZER.read(folder)?)?;
        let model = Arc::new(
            ModelOptions::with_all_ops().prepack_weights(true).load(MODEL.read(folder)?).map_err(Error::internal)?,
        );
        let (jobs, waiting) = mpsc::sync_channel(MOST_WAITING);
        let waiting = Arc::new(Mutex::new(waiting));
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        for _ in 0..threads {
            let (model, vocabulary, waiting) = (model.clone(), vocabulary.clone(), waiting.clone());
            std::thread::Builder::new().name("encoder".into()).spawn(move || {
                // A pass is too short to gain from a second thread, so each worker is a pool of one.
                let thread = Arc::new(ThreadPool::with_num_threads(1));
                thread
                    .clone()
                    .run(move || serve(&Worker { model, tokenizer: vocabulary.tokenizer(), thread }, &waiting));
            })?;
        }
        Ok(Self { jobs, threads })
    }

    /// Runs `work` on a worker, off the async threads.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Worker) -> Result<T> + Send + 'static) -> Result<T> {
        let (done, outcome) = tokio::sync::oneshot::channel();
        let job = Box::new(move |worker: &Worker| _ = done.send(work(worker)));
        self.jobs.try_send(job).map_err(|_| Error::overloaded())?;
        outcome.await.map_err(|_| Error::internal("the encoder failed"))?
    }
}

fn serve(worker: &Worker, waiting: &Mutex<mpsc::Receiver<Job>>) {
    while let Some(job) = waiting.lock().ok().and_then(|waiting| waiting.recv().ok()) {
        // A job that panics fails its own turn, and the worker lives on.
        _ = catch_unwind(AssertUnwindSafe(|| job(worker)));
    }
}

impl Worker {
    fn ids(&self, text: &str) -> Result<Vec<i32>> {
        let encoded = self.tokenizer.encode(text, None).map_err(|_| Error::internal("the tokenizer failed"))?;
        Ok(encoded.token_ids().iter().map(|id| *id as i32).collect())
    }

    /// Encodes a short folded text in one pass, and gives each of `words` its own part of the result.
    pub fn encode_words(&self, text: &str, words: &[Range<usize>]) -> Result<Vec<Encoding>> {
        // Piece by piece, because rten-text 0.27 counts each "##" in its offsets.
        let (mut ids, mut done) = (self.ids("")?, 0);
        let mut add = |end: usize| {
            let (pieces, at) = (self.ids(&text[std::mem::replace(&mut done, end)..end])?, ids.len() - 1);
            ids.splice(at..at, pieces[1..pieces.len() - 1].iter().copied());
            Ok::<_, Error>(at..ids.len() - 1)
        };
        let places =
            words.iter().map(|word| add(word.start).and_then(|_| add(word.end))).collect::<Result<Vec<_>>>()?;
        add(text.len())?;
        Ok(Encoding::of_words(&self.pass(ids)?, &places))
    }

    /// Encodes all of a folded text, in several passes if it is long.
    pub fn encode(&self, text: &str) -> Result<Encoding> {
        let ids = self.ids(text)?;
        let [start, words @ .., end] = ids.as_slice() else {
            return Err(Error::internal("the tokenizer gave no markers"));
        };
        let mut layers: [Vec<f32>; 3] = Default::default();
        for words in words.chunks(TOKENS_PER_PASS).chain(words.is_empty().then_some(words)) {
            let pass = self.pass([&[*start], words, &[*end]].concat())?;
            layers.iter_mut().zip(pass).for_each(|(layer, states)| layer.extend(states));
        }
        Ok(Encoding::of(layers))
    }

    fn pass(&self, ids: Vec<i32>) -> anyhow::Result<[Vec<f32>; 3]> {
        let shape = [1, ids.len()];
        let inputs = vec![
            (self.model.node_id("input_ids")?, NdTensor::from_data(shape, ids).into()),
            (self.model.node_id("attention_mask")?, NdTensor::full(shape, 1).into()),
            (self.model.node_id("token_type_ids")?, NdTensor::full(shape, 0).into()),
        ];
        let options = RunOptions::default().with_thread_pool(Some(self.thread.clone()));
        let [lower, upper, last] = LAYERS.map(|name| self.model.node_id(name));
        let layers = self.model.run_n(inputs, [lower?, upper?, last?], Some(options))?;
        let [lower, upper, last] =
            layers.map(|layer| NdTensor::<f32, 3>::try_from(layer).map(|layer| layer.into_data()));
        Ok([lower?, upper?, last?])
    }
}
