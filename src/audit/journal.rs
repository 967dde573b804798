//! Writing the log. Writers that arrive together share one durable commit.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::sync::{Notify, mpsc, oneshot};

use super::{Bodies, Event, Kind, Origin, chain, checkpoint, export};
use crate::{
    domain::{
        date::DAY,
        error::{Error, Result},
    },
    store::{Changes, Store, audit::AuditRow},
};

const MOST_WAITING: usize = 4096;
const MOST_PER_COMMIT: usize = 256;
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(200);

struct Job {
    events: Vec<Event>,
    changes: Changes,
    done: oneshot::Sender<Result<()>>,
}

#[derive(Clone)]
pub struct Journal {
    pub(super) store: Store,
    pub stores_bodies: bool,
    jobs: mpsc::Sender<Job>,
}

impl Journal {
    /// `mirror` gets each event as a JSON line, without bodies, once it is committed.
    pub async fn open(store: Store, stores_bodies: bool, mirror: Option<std::fs::File>) -> Result<Self> {
        let (jobs, waiting) = mpsc::channel(MOST_WAITING);
        let committed = Arc::new(Notify::new());
        tokio::spawn(Writer { store: store.clone(), stores_bodies, mirror, committed }.run(waiting));
        let journal = Self { store, stores_bodies, jobs };
        if !checkpoint::exists(&journal.store) {
            // Deleting the checkpoint must not be a way to hide a cut, so its absence goes into the chain.
            if !journal.store.is_new {
                journal.record(Event::new(Kind::CheckpointMissing, "(system)", &Origin::new(None))).await?;
            }
            checkpoint::advance(&journal.store).await?;
        }
        Ok(journal)
    }

    pub async fn record(&self, event: Event) -> Result<()> {
        self.commit(vec![event], Changes::default()).await
    }

    /// Returns once the events and the changes are durable, together. It goes on if the caller gives up.
    pub async fn commit(&self, events: Vec<Event>, changes: Changes) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.jobs.try_send(Job { events, changes, done }).map_err(|_| Error::overloaded())?;
        outcome.await.map_err(Error::internal)?
    }

    /// Waits for what is queued, and leaves the checkpoint exact.
    pub async fn close(&self) -> Result<()> {
        self.commit(Vec::new(), Changes::default()).await?;
        checkpoint::advance(&self.store).await
    }

    /// Starts the checkpoint again at a restored log, and records how many events that gives up.
    pub async fn acknowledge_restore(&self, event: Event) -> Result<()> {
        let (head, reached) = (self.store.audit_head().await?.seq, checkpoint::read(&self.store).ok().flatten());
        let reached = reached.map(|checkpoint| checkpoint.seq);
        self.record(event.input("restored_to", head).input("log_had_reached", reached)).await?;
        checkpoint::restart(&self.store).await
    }
}

struct Writer {
    store: Store,
    stores_bodies: bool,
    mirror: Option<std::fs::File>,
    committed: Arc<Notify>,
}

impl Writer {
    async fn run(self, mut waiting: mpsc::Receiver<Job>) {
        let follower = tokio::spawn(follow_commits(self.store.clone(), self.committed.clone()));
        let mut jobs = Vec::new();
        while waiting.recv_many(&mut jobs, MOST_PER_COMMIT).await > 0 {
            if jobs.len() > 1 && self.write(&jobs).await.is_ok() {
                jobs.drain(..).for_each(|job| _ = job.done.send(Ok(())));
            }
            // One by one, so that a job that cannot be written fails alone.
            for job in jobs.drain(..) {
                let outcome = self.write(std::slice::from_ref(&job)).await;
                _ = job.done.send(outcome);
            }
            self.committed.notify_one();
        }
        follower.abort();
    }

    async fn write(&self, jobs: &[Job]) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        // Read under the write lock, because other processes and replicas extend the same chain.
        let mut head = transaction.audit_head().await?;
        head.ts = head.ts.max(chrono::Utc::now().timestamp_millis());
        let (mut rows, mut changes, mut counts) = (Vec::new(), Changes::default(), BTreeMap::new());
        for job in jobs {
            changes = changes.and(job.changes.clone());
            for event in &job.events {
                let mut row = self.row(event, head.seq + 1, head.ts)?;
                row.hash = chain::hash(&self.store, &head.hash, &row);
                (head.seq, head.hash) = (row.seq, row.hash.clone());
                if self.stores_bodies && event.bodies != Bodies::default() {
                    changes =
                        changes.and(self.store.add_audit_body(row.seq, event.patient_key.as_deref(), &event.bodies)?);
                }
                for (metric, count) in super::review::metrics(event) {
                    *counts.entry(metric).or_insert(0) += count;
                }
                rows.push(row);
            }
        }
        let mirrored = self.mirror.as_ref().map(|_| export::json_lines(&self.store, rows.clone())).transpose()?;
        let counts = self.store.add_audit_counts(head.ts / DAY, counts);
        transaction.apply(changes.and(self.store.add_audit_rows(rows)).and(counts)).await?;
        transaction.commit().await?;
        if let Some((mut file, lines)) = self.mirror.as_ref().zip(mirrored)
            && let Err(error) = std::io::Write::write_all(&mut file, &lines)
        {
            tracing::error!(%error, "cannot write to the audit mirror; the events are in the database");
        }
        Ok(())
    }

    fn row(&self, event: &Event, seq: i64, ts: i64) -> Result<AuditRow> {
        Ok(AuditRow {
            seq,
            ts,
            event: event.kind.to_string(),
            allowed: event.kind.is_allowed().into(),
            user: event.user.clone(),
            agent_id: event.agent_id.clone(),
            patient_key: event.patient_key.clone(),
            request_id: event.request_id.clone(),
            sealed: self.store.seal_audit_detail(seq, &event.detail)?,
            hash: Vec::new(),
        })
    }
}

async fn follow_commits(store: Store, committed: Arc<Notify>) {
    loop {
        committed.notified().await;
        tokio::time::sleep(CHECKPOINT_INTERVAL).await;
        // Closing leaves the checkpoint exact.
        if let Err(error) = checkpoint::advance(&store).await
            && !store.is_closed()
        {
            tracing::error!(%error, "cannot advance the audit checkpoint");
        }
    }
}
