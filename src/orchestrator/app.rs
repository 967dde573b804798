//! The parts of the product, put together.

use std::{net::IpAddr, path::PathBuf, sync::Arc};

use tokio::sync::Semaphore;

use super::model::{Model, ModelSettings};
use crate::{
    access::{Access, smart::Registry},
    agents::{Catalogue, Router},
    audit::Journal,
    chart::question::roles::Tagger,
    chart::{
        Charts,
        terms::{TERMS, Units},
    },
    domain::{
        browser::EmergencyNumbers,
        date::DAY,
        error::{Error, Result},
    },
    encoder::{self, Encoder},
    safety::{Screen, verify::Verifier},
    store::{Location, Store, private_file},
};

pub const MOST_TURNS_AT_ONCE: u32 = 256;

pub struct Config {
    pub location: Location,
    pub store_bodies: bool,
    pub audit_mirror: Option<PathBuf>,
    pub fhir_url: Option<String>,
    pub registry: Registry,
    pub rate_limit: u32,
    pub units: Units,
}

/// What only a running server needs to know.
pub struct Site {
    /// With no trailing slash.
    pub url: String,
    pub trusted_proxies: Vec<IpAddr>,
    pub numbers: EmergencyNumbers,
    pub agents_dir: Option<PathBuf>,
    pub encoder_dir: Option<PathBuf>,
    pub model: Option<ModelSettings>,
    /// Zero keeps conversations for good.
    pub keep_conversation_days: u32,
    pub is_demo: bool,
}

/// All that commands need.
pub struct Core {
    pub store: Store,
    pub journal: Journal,
    pub access: Arc<Access>,
    pub charts: Charts,
}

pub struct App {
    core: Core,
    pub site: Site,
    pub catalogue: Catalogue,
    pub screen: Screen,
    pub router: Router,
    pub tagger: Tagger,
    pub verifier: Verifier,
    pub(super) model: Option<Model>,
    pub(super) turns: Arc<Semaphore>,
}

impl Core {
    pub async fn open(config: Config) -> Result<Self> {
        Self::over(Store::open(&config.location).await?, config).await
    }

    pub async fn over(store: Store, config: Config) -> Result<Self> {
        let open_mirror = |path: PathBuf| {
            private_file()
                .append(true)
                .create(true)
                .open(&path)
                .map_err(|error| Error::invalid(format!("Cannot write to {}: {error}", path.display())))
        };
        let journal =
            Journal::open(store.clone(), config.store_bodies, config.audit_mirror.map(open_mirror).transpose()?)
                .await?;
        let access =
            Arc::new(Access::new(store.clone(), journal.clone(), config.fhir_url, config.registry, config.rate_limit));
        Ok(Self {
            charts: Charts::new(store.clone(), journal.clone(), access.clone(), config.units),
            store,
            journal,
            access,
        })
    }

    /// Leaves the audit checkpoint exact.
    pub async fn close(&self) -> Result<()> {
        let closed = self.journal.close().await;
        self.store.close().await;
        closed
    }
}

impl App {
    pub async fn start(config: Config, mut site: Site) -> Result<Self> {
        let model = site.model.take().map(Model::new).transpose()?;
        let (folder, agents_dir) = (encoder::locate(site.encoder_dir.as_deref()).await?, site.agents_dir.clone());
        let encoder = tokio::task::spawn_blocking(move || Encoder::load(&folder));
        let catalogue = tokio::task::spawn_blocking(move || {
            std::sync::LazyLock::force(&TERMS);
            Catalogue::load(agents_dir.as_deref())
        });
        let (catalogue, encoder) = (catalogue.await??, encoder.await??);
        Ok(Self {
            core: Core::open(config).await?,
            router: Router::new(encoder.clone(), &catalogue).await?,
            tagger: Tagger::new(encoder.clone()),
            screen: Screen::new(encoder.clone())?,
            verifier: Verifier::new(encoder)?,
            turns: Arc::new(Semaphore::new(MOST_TURNS_AT_ONCE as usize)),
            site,
            catalogue,
            model,
        })
    }

    pub async fn sweep(&self, now: i64) -> Result<()> {
        let days = i64::from(self.site.keep_conversation_days);
        self.store.sweep(now, (days > 0).then_some(now - days * DAY)).await
    }

    pub async fn is_ready(&self) -> bool {
        self.store.ping().await.is_ok()
    }

    pub fn turns_in_progress(&self) -> usize {
        MOST_TURNS_AT_ONCE as usize - self.turns.available_permits()
    }

    /// Waits until every turn in progress has been logged.
    pub async fn drain(&self) {
        _ = self.turns.acquire_many(MOST_TURNS_AT_ONCE).await;
    }
}

impl std::ops::Deref for App {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}
