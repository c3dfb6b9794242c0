use oc::openclaw::gateway::status::JobKind;
use oc::sys::time::HOUR;

use super::*;
use crate::rules::story::{Chat, NOON, at};

const WAITING: JobState = JobState::Waiting { due: None };

fn name(id: &str) -> JobName {
    JobName {
        id: id.to_owned(),
        name: id.to_owned(),
        agent: "ops".to_owned(),
    }
}

fn run(outcome: RunOutcome, time: Time) -> JobRun {
    JobRun {
        job: name("backup"),
        started: time,
        finished: time,
        outcome,
    }
}

fn failure(time: Time) -> JobRun {
    run(RunOutcome::Failed("disk full".to_owned()), time)
}

fn success(time: Time) -> JobRun {
    run(RunOutcome::Succeeded, time)
}

fn backup(state: JobState, last_run: Option<JobRun>) -> Job {
    Job {
        name: name("backup"),
        kind: JobKind::Standalone,
        state,
        last_run,
    }
}

/// The rule, first started at noon.
fn jobs() -> Jobs {
    Jobs::new(MINUTE, NOON, &[], NOON)
}

fn list(jobs: &mut Jobs, listed: &[Job], second: u64) -> Vec<Finding> {
    jobs.look(listed.to_vec(), Vec::new(), at(second));
    jobs.findings(at(second))
}

fn ran(jobs: &mut Jobs, run: JobRun) -> Vec<Finding> {
    let now = run.finished;
    jobs.note_run(run, now);
    jobs.findings(now)
}

#[test]
fn a_job_that_fails_every_minute_rings_once_and_a_good_run_resolves_it() {
    let mut jobs = jobs();
    let mut chat = Chat::default();
    chat.expects(ran(&mut jobs, failure(at(60))), "warning", "disk full");
    for minute in 2..10 {
        let run = failure(at(minute * 60));
        assert_eq!(chat.hears(ran(&mut jobs, run.clone())), "");
        assert_eq!(
            chat.hears(list(&mut jobs, &[backup(WAITING, Some(run))], minute * 60)),
            ""
        );
    }
    chat.expects(ran(&mut jobs, success(at(600))), "resolved", "ran well");
}

#[test]
fn a_job_that_fails_every_other_minute_rings_three_times() {
    let mut jobs = jobs();
    let mut chat = Chat::default();
    let mut heard = String::new();
    for second in (60..7200).step_by(120) {
        heard += &chat.hears(ran(&mut jobs, failure(at(second))));
        heard += &chat.hears(ran(&mut jobs, success(at(second + 60))));
    }
    assert_eq!(heard.matches("warning").count(), 3, "{heard}");
    chat.expects(jobs.findings(at(7200) + HOUR), "resolved", "ran well");
}

#[test]
fn a_failure_from_before_the_first_start_is_history() {
    let mut jobs = jobs();
    let old = failure(NOON - HOUR);
    jobs.look(vec![backup(WAITING, Some(old.clone()))], vec![old], at(1));
    assert_eq!(Chat::default().hears(jobs.findings(at(1))), "");
    assert!(jobs.take_remarks().is_empty());
}

#[test]
fn failures_that_were_mended_while_we_were_away_are_remarked_on_once() {
    let mut jobs = jobs();
    let listed = vec![backup(WAITING, Some(success(at(30))))];
    let history = vec![failure(at(10)), failure(at(20))];
    jobs.look(listed.clone(), history.clone(), at(40));
    assert_eq!(Chat::default().hears(jobs.findings(at(40))), "");
    assert!(
        jobs.take_remarks()[0]
            .text
            .contains("disk full. It had 2 bad runs")
    );

    jobs.look(listed, history, at(50));
    assert!(jobs.take_remarks().is_empty());
}

#[test]
fn no_time_in_the_future_hides_a_failure() {
    let mut jobs = Jobs::new(MINUTE, NOON + 365 * DAY, &[], NOON);
    let mut chat = Chat::default();
    jobs.note_run(failure(NOON + 365 * DAY), at(1));
    assert!(jobs.judged_until() <= at(1));
    jobs.note_run(success(NOON + 366 * DAY), at(2));
    chat.expects(ran(&mut jobs, failure(at(3))), "warning", "disk full");
}

#[test]
fn being_disabled_is_critical_if_openclaw_did_it_and_the_end_if_a_person_did() {
    let mut jobs = jobs();
    let mut chat = Chat::default();
    let last_run = Some(failure(at(1)));
    let mut state = |state, second| list(&mut jobs, &[backup(state, last_run.clone())], second);
    let given_up = JobState::GivenUp {
        at: at(2),
        error: Some("disk full".to_owned()),
    };
    chat.expects(state(WAITING, 1), "warning", "failed");
    chat.expects(
        state(given_up, 2),
        "critical",
        "`openclaw cron enable backup`",
    );
    assert_eq!(chat.hears(state(WAITING, 3)), "");
    chat.expects(state(JobState::TurnedOff, 4), "resolved", "turned off");
    assert_eq!(chat.hears(state(WAITING, 5)), "");
}

#[test]
fn removing_a_job_resolves_it_unless_openclaw_did_so_right_after_the_run() {
    let mut jobs = jobs();
    let mut chat = Chat::default();
    chat.expects(ran(&mut jobs, failure(at(1))), "warning", "failed");
    assert_eq!(chat.hears(list(&mut jobs, &[], 2)), "");

    list(&mut jobs, &[backup(WAITING, None)], 3);
    chat.expects(list(&mut jobs, &[], 4), "resolved", "was removed");
}

#[test]
fn a_skipped_run_is_trouble_unless_the_job_rides_on_a_heartbeat() {
    let skipped = run(RunOutcome::Skipped("no model".to_owned()), at(1));
    let mut job = backup(WAITING, Some(skipped));
    Chat::default().expects(list(&mut jobs(), &[job.clone()], 2), "warning", "no model");
    job.kind = JobKind::Incidental;
    assert_eq!(Chat::default().hears(list(&mut jobs(), &[job], 2)), "");
}

#[test]
fn a_job_is_overdue_after_five_minutes_unless_it_waits_for_another() {
    let mut jobs = jobs();
    let mut chat = Chat::default();
    let due = backup(JobState::Waiting { due: Some(at(100)) }, None);
    let another = Job {
        name: name("another"),
        ..backup(JobState::Running, None)
    };
    let alone = [due.clone()];
    assert_eq!(chat.hears(list(&mut jobs, &alone, 399)), "");
    assert_eq!(chat.hears(list(&mut jobs, &[due, another], 400)), "");
    chat.expects(
        list(&mut jobs, &alone, 401),
        "warning",
        "did not run when it was due",
    );
    let running = [backup(JobState::Running, None)];
    chat.expects(list(&mut jobs, &running, 402), "resolved", "not overdue");
}

#[test]
fn after_a_sleep_the_scheduler_has_time_to_catch_up() {
    let mut jobs = jobs();
    let due = [backup(JobState::Waiting { due: Some(at(100)) }, None)];
    jobs.wake(at(30_000));
    assert_eq!(Chat::default().hears(list(&mut jobs, &due, 30_119)), "");
    Chat::default().expects(list(&mut jobs, &due, 30_120), "warning", "8h 20m ago");
}
