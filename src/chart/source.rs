//! Getting a shelf from the store or from a live server, through a cache.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use quick_cache::{Weighter, sync::Cache};
use tokio::task::spawn_blocking;

use super::{
    entry::Record,
    remote::Server,
    shelf::{Fetched, Section, Shelf},
    terms::Units,
    tools::Need,
};
use crate::{
    access::{Access, Clinician, PatientScope},
    audit::Journal,
    domain::{
        error::{Error, Result},
        patient::IMPORTED,
    },
    store::{Store, charts::Resources},
};

const CACHE_BYTES: u64 = 96 << 20;
/// How many of a strand are read: at first, for a trend or a run of unusable results, and at last.
const DEPTHS: [u32; 3] = [12, 256, u32::MAX];
const LIVE_CACHE_LIFE: Duration = Duration::from_secs(30);

pub struct Charts {
    pub(super) store: Store,
    pub(super) journal: Journal,
    pub(super) access: Arc<Access>,
    pub(super) units: Units,
    /// It decides no access: a scope is needed to ask, and the scope brings the chart's current version.
    cache: Cache<Key, Cached, BySize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    patient: String,
    section: Section,
    /// For a live server, the user and the launch, since each may be shown something else.
    viewer: Option<(String, Option<String>)>,
    /// The strands that are read further back than the rest, and how far.
    deeper: Option<(Vec<i64>, u32)>,
}

#[derive(Clone)]
struct Cached {
    shelf: Arc<Shelf>,
    version: (i64, i64),
    loaded: Instant,
    size: u64,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Cached> for BySize {
    fn weight(&self, _: &Key, cached: &Cached) -> u64 {
        // A shelf too large for the cache would be read again for every question.
        cached.size.min(CACHE_BYTES / 2)
    }
}

impl Record {
    /// A line about the record, then the resource as it was imported.
    pub(super) fn to_bytes(&self, json: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(json.len() + 256);
        serde_json::to_writer(&mut bytes, self)?;
        bytes.push(b'\n');
        bytes.extend_from_slice(json.as_bytes());
        Ok(bytes)
    }

    pub(super) fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let mut text = String::from_utf8(bytes).map_err(|_| Error::internal("a stored resource is not text"))?;
        let newline = text.find('\n').unwrap_or_default();
        let record: Self = serde_json::from_str(&text[..newline])?;
        text.drain(..=newline);
        Ok(Self { json: text, ..record })
    }
}

impl Charts {
    pub fn new(store: Store, journal: Journal, access: Arc<Access>, units: Units) -> Self {
        let options = quick_cache::OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(2000)
            .weight_capacity(CACHE_BYTES)
            .build();
        let options = crate::domain::embedded::built_in("cache size", options);
        Self {
            store,
            journal,
            access,
            units,
            cache: Cache::with_options(options, BySize, Default::default(), Default::default()),
        }
    }

    /// A section, though of a stored chart's strands only the newest few. Fails with [`Error::Unavailable`] if a
    /// live server gave nothing.
    pub(super) async fn shelf(
        &self,
        clinician: &Clinician,
        scope: &PatientScope,
        section: Section,
    ) -> Result<Arc<Shelf>> {
        let is_live = scope.patient().source != IMPORTED;
        let viewer =
            is_live.then(|| (clinician.name().to_owned(), clinician.launch().map(|launch| launch.id().to_owned())));
        let load = async {
            let fetched = match is_live {
                true => {
                    Server::new(&self.access, clinician, &scope.patient().source)
                        .section(scope.patient(), section)
                        .await?
                }
                false => {
                    self.fetched(self.store.resources(scope.key(), section as i64, None, DEPTHS[0]).await?).await?
                }
            };
            let scope = scope.clone();
            Ok(spawn_blocking(move || Shelf::build(&scope, fetched, is_live)).await?)
        };
        self.cached(Key { patient: scope.key().to_owned(), section, viewer, deeper: None }, scope, load).await
    }

    /// The section of `first`, read as far back as `need` requires.
    pub(super) async fn far_enough(
        &self,
        scope: &PatientScope,
        section: Section,
        first: Arc<Shelf>,
        need: &Need,
    ) -> Result<Arc<Shelf>> {
        let (strands, mut shelf) = (need.unmet(&first), first.clone());
        if strands.is_empty() {
            return Ok(shelf);
        }
        let may_do = |depth: &&u32| **depth == u32::MAX || need.newest.is_some_and(|count| count <= **depth as usize);
        for &depth in DEPTHS[1..].iter().filter(may_do) {
            let load = async {
                let mut stored = Resources::default();
                for strand in &strands {
                    let more = self.store.resources(scope.key(), section as i64, Some(*strand), depth).await?;
                    stored.contents.extend(more.contents);
                    stored.cuts.extend(more.cuts);
                }
                let (fetched, scope, first, strands) =
                    (self.fetched(stored).await?, scope.clone(), first.clone(), strands.clone());
                Ok(spawn_blocking(move || first.deepened(&strands, &Shelf::build(&scope, fetched, false))).await?)
            };
            let deeper = Some((strands.clone(), depth));
            shelf = self
                .cached(Key { patient: scope.key().to_owned(), section, viewer: None, deeper }, scope, load)
                .await?;
            if need.unmet(&shelf).is_empty() {
                break;
            }
        }
        Ok(shelf)
    }

    /// A shelf that has one resource, if the chart does, and that resource's JSON.
    pub(super) async fn shelf_with(
        &self,
        clinician: &Clinician,
        scope: &PatientScope,
        section: Section,
        source: &str,
    ) -> Result<Arc<Shelf>> {
        if scope.patient().source != IMPORTED {
            return self.shelf(clinician, scope, section).await;
        }
        let content = self.store.resource(scope.key(), section as i64, source).await?;
        let stored = Resources { contents: Vec::from_iter(content.map(|content| (0, content))), cuts: Vec::new() };
        Ok(Arc::new(Shelf::build(scope, self.fetched(stored).await?, true)))
    }

    async fn cached(
        &self,
        key: Key,
        scope: &PatientScope,
        load: impl Future<Output = Result<Shelf>>,
    ) -> Result<Arc<Shelf>> {
        let version = scope.row().version;
        let is_good = |cached: &Cached| {
            if key.viewer.is_some() { cached.loaded.elapsed() < LIVE_CACHE_LIFE } else { cached.version == version }
        };
        match self.cache.get(&key) {
            Some(cached) if is_good(&cached) => return Ok(cached.shelf),
            Some(_) => _ = self.cache.remove(&key),
            None => {}
        }
        let load = async {
            let shelf = load.await?;
            Ok::<_, Error>(Cached {
                size: shelf.size() as u64,
                shelf: Arc::new(shelf),
                version,
                loaded: Instant::now(),
            })
        };
        Ok(self.cache.get_or_insert_async(&key, load).await?.shelf)
    }

    async fn fetched(&self, stored: Resources) -> Result<Fetched> {
        let (mut records, mut shared) = (Vec::new(), HashMap::new());
        for (strand, bytes) in stored.contents {
            let mut record = Record { strand, ..Record::from_bytes(bytes)? };
            if let Some(wanted) = record.wanted.take() {
                if !shared.contains_key(&wanted) {
                    let found = self.store.shared_resource(&wanted.0, wanted.1).await?;
                    shared.insert(wanted.clone(), found.and_then(|json| String::from_utf8(json).ok()));
                }
                record.linked.clone_from(&shared[&wanted]);
            }
            records.push(record);
        }
        Ok(Fetched { records, cuts: stored.cuts, ..Fetched::default() })
    }
}
