//! The policy's `[[pipeline]]` entries, which are kept running beside the feed.
//!
//! Each [`UserPipeline`] is started again whenever one of its stages ends, however that ended.
//! Nothing here waits while the monitor runs, and nothing here can stop the feed.

pub mod split;

use std::sync::Arc;
use std::time::{Duration, Instant};

use oc::config::policy;
use oc::sys::time::Time;

use crate::alerts::{Alerts, Trouble};
use crate::deaths::{self, Deaths};
use crate::log::Log;
use crate::pace::Pace;
use crate::pipeline::{End, Launcher, Pipeline};
use crate::run_note::PipelineNote;
use crate::stages::Stage;
use crate::{complaints, condition};

/// How long the other stages have to pass on what they hold, once one has ended or must stop.
const TIME_TO_DRAIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct UserPipelines(Vec<UserPipeline>);

impl UserPipelines {
    pub fn new(
        entries: &[policy::Pipeline],
        launcher: &Launcher,
        log: &Arc<Log>,
        pace: Pace,
    ) -> UserPipelines {
        let pipeline = |entry| UserPipeline::new(entry, launcher, log.clone(), pace);
        UserPipelines(entries.iter().map(pipeline).collect())
    }

    /// Ends the alerts of the pipelines that an earlier run had, and this one has not.
    pub fn resolve_removed(&self, alerts: &mut Alerts) {
        for trouble in alerts.standing() {
            if let Trouble::Pipeline(name) = &trouble
                && self.0.iter().all(|pipeline| pipeline.note.name != *name)
            {
                let news = format!("Pipeline {name} has left the policy");
                alerts.resolve(&trouble, &news, Time::now());
            }
        }
    }

    /// Looks after each, and returns how they are doing.
    pub fn tend(&mut self, alerts: &mut Alerts) -> Vec<PipelineNote> {
        let mut notes = Vec::new();
        for pipeline in &mut self.0 {
            pipeline.tend(alerts);
            notes.push(pipeline.note.clone());
        }
        notes
    }

    /// They all drain at the same time.
    pub fn stop(&mut self) {
        std::thread::scope(|scope| {
            for pipeline in &mut self.0 {
                scope.spawn(|| pipeline.stop());
            }
        });
    }
}

struct UserPipeline {
    stages: Vec<Stage>,
    launcher: Launcher,
    log: Arc<Log>,
    pace: Pace,
    state: State,
    deaths: Deaths,
    note: PipelineNote,
}

enum State {
    Waiting { until: Instant },
    Running(Run),
}

struct Run {
    pipeline: Pipeline,
    began: Instant,
    first_end_at: Option<Instant>,
}

impl UserPipeline {
    fn new(entry: &policy::Pipeline, launcher: &Launcher, log: Arc<Log>, pace: Pace) -> Self {
        let name = entry.name.trim().to_owned();
        // A string of several lines keeps the line ends of a file that was saved on Windows.
        let line = entry.run.replace("\r\n", "\n");
        let commands = split::commands(&line).into_iter();
        UserPipeline {
            stages: commands.map(|line| Stage::Shell(line.into())).collect(),
            launcher: launcher.labelled(format!("pipeline {name}")),
            log,
            pace,
            state: State::Waiting {
                until: Instant::now(),
            },
            deaths: Deaths::default(),
            note: PipelineNote {
                name,
                ..PipelineNote::default()
            },
        }
    }

    /// Starts it if that is due, and sees whether it has died or has stayed up.
    fn tend(&mut self, alerts: &mut Alerts) {
        let run = match &mut self.state {
            State::Waiting { until } if Instant::now() < *until => return,
            State::Waiting { .. } => return self.start(alerts),
            State::Running(run) => run,
        };
        let have_all_ended = run.pipeline.has_ended();
        if run.pipeline.ends().is_empty() {
            if run.began.elapsed() >= self.pace.sound_after() {
                self.note_sound(alerts);
            }
            return;
        }
        let first_end_at = *run.first_end_at.get_or_insert_with(Instant::now);
        if have_all_ended || first_end_at.elapsed() >= TIME_TO_DRAIN {
            let why = run.pipeline.culprit().map(End::describe);
            let lived = first_end_at - run.began;
            self.note_death(&why.unwrap_or_default(), lived, alerts);
        }
    }

    fn stop(&mut self) {
        if let State::Running(run) = &mut self.state {
            run.pipeline.drain(TIME_TO_DRAIN);
        }
    }

    fn start(&mut self, alerts: &mut Alerts) {
        match self.launcher.start(&self.stages) {
            Ok(pipeline) => {
                self.note.running = true;
                self.state = State::Running(Run {
                    pipeline,
                    began: Instant::now(),
                    first_end_at: None,
                });
            }
            Err(error) => self.note_death(&format!("{error:#}"), Duration::ZERO, alerts),
        }
    }

    fn note_sound(&mut self, alerts: &mut Alerts) {
        self.note.looping = false;
        let news = format!("Pipeline {} is running again", self.note.name);
        alerts.resolve(&self.trouble(), &news, Time::now());
    }

    fn note_death(&mut self, why: &str, lived: Duration, alerts: &mut Alerts) {
        let why = complaints::shorten(&self.log.mask(why));
        let mut pause = self.deaths.count(lived, self.pace);
        if self.deaths.make_a_loop()
            && let State::Running(run) = &mut self.state
            && run.pipeline.ends().iter().any(End::is_refusal_by_chat)
        {
            pause = deaths::pause_after_refusals(self.pace);
        }
        // Dropping the run kills what is left of it.
        self.state = State::Waiting {
            until: Instant::now() + pause,
        };
        let seconds = pause.as_secs_f64();
        self.launcher
            .log(&format!("{why}; starting again in {seconds:.1}s"));
        if self.deaths.make_a_loop() {
            self.note.looping = true;
            let problem = condition::pipeline_text(&self.note.name, &why);
            let text = format!("The {problem}\n`oc-monitor logs` has more.");
            alerts.raise(self.trouble(), text, Time::now());
        }
        self.note.running = false;
        self.note.restarts += 1;
        self.note.last_error = Some(why);
    }

    fn trouble(&self) -> Trouble {
        Trouble::Pipeline(self.note.name.clone())
    }
}
