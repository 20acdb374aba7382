//! One command's way through a study: the candidates, their winners, and the report.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;

use super::{Device, Job, Jobs, lesions, recall};
use crate::experiment::{Plan, Study, winners};
use crate::refusal::Refusal;
use crate::results::{Entry, Manifest, Record, RunFolder, hash_of, lock};
use crate::{portrait, report};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Phase {
    /// Train the candidates of [select]
    Candidates,
    /// Train the runs that count
    Final,
    /// Train nothing, and write the summary and the report
    Report,
}

/// Of every `count` runs, the one at `index`.
#[derive(Clone, Copy)]
pub struct Share {
    index: usize,
    count: usize,
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(own, all)| own.parse::<usize>().ok().zip(all.parse().ok()));
        let share =
            numbers.filter(|(own, all)| (1..=*all).contains(own)).map(|(own, count)| Self { index: own - 1, count });
        share.ok_or("write K/N, with K from 1 to N")
    }
}

impl Share {
    pub const ALL: Self = Self { index: 0, count: 1 };

    pub fn has(self, place: usize) -> bool {
        place % self.count == self.index
    }
}

pub struct Session<'a> {
    study: &'a Study,
    out: &'a Path,
    device: Device,
    share: Share,
    /// `None` for all in turn.
    phase: Option<Phase>,
    pub jobs: Jobs,
}

impl<'a> Session<'a> {
    pub fn new(
        study: &'a Study,
        out: &'a Path,
        device: Device,
        share: Option<Share>,
        phase: Option<Phase>,
    ) -> Result<Self> {
        if share.is_some() && (phase == Some(Phase::Report) || (phase.is_none() && study.select.is_some())) {
            let help = "run all shares with `--stage candidates` if there is a `[select]`, then all with `--stage final`, then `--stage report` once";
            return Err(Refusal::new("`--share` needs a stage that trains").help(help).into());
        }
        let (phase, share) = (phase.or(share.map(|_| Phase::Final)), share.unwrap_or(Share::ALL));
        Ok(Self { jobs: Jobs::new(study, device, |place| share.has(place))?, study, out, device, share, phase })
    }

    /// By job, its record if it is finished.
    pub fn records<'j>(&self, jobs: impl IntoIterator<Item = &'j Job>) -> Vec<Option<Record>> {
        let known = RunFolder::names_in(self.out);
        let record = |job: &Job| {
            let name = known.get(hash_of(&job.name))?;
            let record = RunFolder::at(self.out, name).record().ok()?.filter(|record| record.finished)?;
            Some(Record { name: name.clone(), ..record })
        };
        jobs.into_iter().map(record).collect()
    }

    /// With a candidate that is not finished, a setting cannot win, unless `are_hopeful`.
    pub fn winners(&self, are_hopeful: bool) -> Vec<&Job> {
        let Jobs { candidates, finalists } = &self.jobs;
        let merit = |(job, record): (&Job, Option<Record>)| {
            let merit = record.and_then(|record| Some(job.monitor.merit(job.stage.validation(&record)?)));
            (job.of, merit.or(are_hopeful.then_some([0.0; 2])))
        };
        let won =
            winners(&self.study.runs, &Vec::from_iter(candidates.iter().zip(self.records(candidates)).map(merit)));
        finalists.iter().filter(|job| won.binary_search(&job.of).is_ok()).collect()
    }

    pub fn manifest(&self, jobs: &[&Job]) -> Result<Manifest> {
        let mut manifest = Manifest::new(self.study)?;
        for job in jobs {
            let entry = Entry::new(self.study, &job.run, &job.name, job.stage)?;
            manifest.entries.push(Entry { regressand: job.regressand.map(String::from), ..entry });
        }
        Ok(manifest)
    }

    /// Gives the summary in `output`, even if some runs fail.
    pub fn run(&self, output: &mut String) -> Result<()> {
        let (mut jobs, mut failures) = (Vec::new(), HashMap::new());
        for phase in [Phase::Candidates, Phase::Final] {
            let own = if phase == Phase::Final { self.winners(false) } else { self.jobs.candidates.iter().collect() };
            if phase == Phase::Final && self.phase == Some(phase) {
                self.check_candidates()?;
            }
            jobs.extend(&own);
            if self.phase.is_none() && !own.is_empty() {
                self.manifest(&jobs)?.save(self.out)?;
            }
            if self.phase.is_none_or(|only| only == phase) {
                let is_own = |(place, job): &(usize, &Job)| {
                    self.share.has(if self.study.select.is_some() { *place } else { job.of })
                };
                let own = Vec::from_iter(own.into_iter().enumerate().filter(is_own).map(|(_, job)| job));
                failures.extend(super::train_all(self.study, &own, self.out, self.device)?);
            }
        }
        let mut manifest = self.manifest(&jobs)?;
        manifest.entries.iter_mut().for_each(|entry| entry.failure = failures.get(hash_of(&entry.name)).cloned());
        if self.phase.is_none_or(|only| only == Phase::Report) {
            *output = self.conclude(&jobs, &mut manifest)?;
        }
        let failed =
            Vec::from_iter(manifest.entries.iter().filter_map(|entry| Some((&entry.name, entry.failure.as_ref()?))));
        match &failed[..] {
            [] => Ok(()),
            [(_, cause)] if jobs.len() == 1 => Err(anyhow!("{cause}")),
            [(name, cause), ..] => {
                let fate = if failures.is_empty() { "have no result" } else { "failed" };
                bail!("{} of {} runs {fate}, the first being {name}: {cause}", failed.len(), jobs.len())
            }
        }
    }

    fn check_candidates(&self) -> Result<()> {
        let candidates = &self.jobs.candidates;
        match self.records(candidates).iter().filter(|record| record.is_none()).count() {
            0 => {}
            open if open < candidates.len() => {
                say!(
                    "warning: {open} of {} candidates are not finished, so their settings cannot win",
                    candidates.len()
                )
            }
            _ => return Err(Refusal::new("no candidate is finished").help("run `--stage candidates` first").into()),
        }
        Ok(())
    }

    /// Evaluates what asks for it, writes the report, and marks each entry that has no result.
    fn conclude(&self, jobs: &[&Job], manifest: &mut Manifest) -> Result<String> {
        let records = self.records(jobs.iter().copied());
        for ((job, record), entry) in jobs.iter().zip(&records).zip(&mut manifest.entries) {
            let Some(record) = record.as_ref().filter(|_| job.is_assessed) else { continue };
            let assess = || {
                let plan = self.study.plan(&job.run)?;
                let parameters = RunFolder::at(self.out, &record.name).best_parameters(&plan)?;
                anyhow::Ok((lesions::assess(&plan, &parameters)?, recall::assess_recall(&plan, &parameters)?))
            };
            match assess() {
                Ok(found) => (entry.damage, entry.recall) = found,
                Err(cause) => entry.failure = Some(format!("{cause:#}")),
            }
        }
        let runs = manifest.gather(self.out);
        for row in report::candidates_for_examples(&runs.finished).into_iter().map(|rows| rows[0]) {
            if let Some(job) = jobs.iter().find(|job| job.name == row.name)
                && let Some(folder) =
                    RunFolder::open(self.out, &row.record.name, true)?.filter(|folder| !folder.has_portrait())
            {
                portrait::ensure(&Plan { name: row.record.name.clone(), ..self.study.plan(&job.run)? }, &folder);
            }
        }
        let _alone = lock(self.out, true)?;
        let written = manifest
            .save(self.out)
            .and_then(|()| (!runs.finished.is_empty()).then(|| report::write(self.out, manifest, &runs)).transpose());
        for (entry, _) in manifest.entries.iter_mut().zip(records).filter(|(_, record)| record.is_none()) {
            entry.failure.get_or_insert("it is not finished".into());
        }
        // With a full disk, what stopped a run says more than what stopped the report.
        let written = written.or_else(|cause| if runs.finished.is_empty() { Ok(None) } else { Err(cause) })?;
        Ok(written
            .inspect(|_| say!("results are in {}, and report.html there shows them", self.out.display()))
            .unwrap_or_default())
    }
}
