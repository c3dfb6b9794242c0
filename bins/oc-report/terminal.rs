//! `--format text`: the figures as lists and tables for a terminal.

use console::{Term, style};
use oc::text::mask::Masker;
use oc::text::{count, table};
use oc::wire::Level;

use crate::digest;
use crate::figures::{Figures, NamedSum, SessionFigures};
use crate::items::{self, Item};
use crate::sum::Sum;

/// The most rows in a list of trouble or work, and in a ranking.
const MOST_LISTED: usize = 10;
const MOST_RANKED: usize = 5;
const MOST_DAYS: usize = 31;
/// The days are shown if there are this many. The usual 24 hours touch two.
const FEWEST_DAYS: usize = 3;
const INDENT: &str = "  ";
/// About how wide the columns are that come before a file's path.
const BEFORE_PATH: usize = 36;

pub fn render(figures: &Figures, masker: &Masker) -> String {
    let mut sheet = Sheet {
        masker,
        width: Term::stdout()
            .size_checked()
            .map(|(_rows, columns)| columns.into()),
        lines: Vec::new(),
    };
    sheet.summary(figures);
    sheet.list("Alerts", figures.alerts.iter().map(items::of_alert));
    sheet.list("Failures", figures.failed.iter().map(items::of_failure));
    sheet.jobs(figures);
    sheet.files(figures);
    sheet.contexts(figures);
    sheet.spend(figures);

    sheet.lines.join("\n")
}

struct Sheet<'a> {
    masker: &'a Masker,
    /// The terminal's, if the output is one.
    width: Option<usize>,
    lines: Vec<String>,
}

impl Sheet<'_> {
    fn summary(&mut self, figures: &Figures) {
        if let Some(dates) = digest::dates(figures) {
            self.lines.push(style(dates).bold().to_string());
        }
        if figures.sessions.is_empty() {
            self.lines.push(digest::NO_ACTIVITY.to_owned());
            return;
        }
        self.lines.extend(digest::totals(figures));
        self.lines.extend(digest::incidents(figures));
    }

    /// Adds a line of a list or a table, which a terminal must not wrap.
    fn row(&mut self, row: &str) {
        let line = format!("{INDENT}{row}");
        let width = self.width.unwrap_or(usize::MAX);
        self.lines
            .push(console::truncate_str(&line, width, "…").into_owned());
    }

    fn heading(&mut self, title: &str, total: usize, most: usize) {
        let mut heading = style(title).bold().to_string();
        if total > most {
            heading += &style(format!(" ({most} of {total})")).dim().to_string();
        }
        self.lines.push(String::new());
        self.lines.push(heading);
    }

    fn list(&mut self, title: &str, items: impl ExactSizeIterator<Item = Item>) {
        if items.len() == 0 {
            return;
        }
        self.heading(title, items.len(), MOST_LISTED);
        for item in items.take(MOST_LISTED) {
            let note = match item.level {
                Some(Level::Critical | Level::Emergency) => style(&item.note).red(),
                Some(Level::Warning) => style(&item.note).yellow(),
                Some(Level::Resolved) | None => style(&item.note).dim(),
            };
            self.row(&format!("{}  {note}", item.name));
            if !item.detail.is_empty() {
                self.row(&format!("{INDENT}{}", item.detail));
            }
        }
    }

    /// The last column has the names, since terminals disagree on the width of their icons.
    fn table<const N: usize>(
        &mut self,
        title: &str,
        header: [&str; N],
        rows: impl ExactSizeIterator<Item = [String; N]>,
        most: usize,
    ) {
        if rows.len() == 0 {
            return;
        }
        self.heading(title, rows.len(), most);
        let mut lines = table::lines(self.masker, header, rows.take(most));
        lines[0] = style(&lines[0]).dim().to_string();
        for line in lines {
            self.row(&line);
        }
    }

    fn jobs(&mut self, figures: &Figures) {
        let rows = figures.jobs.iter().map(|job| {
            [
                job.runs.to_string(),
                job.failures.to_string(),
                digest::cost(&job.sum),
                items::when(job.last),
                job.name.clone(),
            ]
        });
        let header = [">RUNS", ">FAILED", ">COST", "LAST", "JOB"];
        self.table("Jobs", header, rows, MOST_LISTED);
    }

    fn files(&mut self, figures: &Figures) {
        let room = self.width.unwrap_or(usize::MAX).saturating_sub(BEFORE_PATH);
        let rows = figures.files.iter().map(|file| {
            [
                file.writes.to_string(),
                items::when(file.last),
                file.writer.clone(),
                end_of_path(&file.path, room),
            ]
        });
        let header = [">WRITES", "LAST", "AGENT", "FILE"];
        self.table("Files written", header, rows, MOST_LISTED);
    }

    /// The fullest, and then the others that were compacted.
    fn contexts(&mut self, figures: &Figures) {
        let mut fullest = figures.fullest();
        let mut others = fullest.split_off(MOST_RANKED.min(fullest.len()));
        others.retain(|session| session.compactions > 0);
        fullest.extend(others);
        let rows = fullest.into_iter().map(|session| {
            [
                size(session, session.movement.start),
                size(session, session.movement.peak),
                size_at_end(session),
                session.compactions.to_string(),
                session.name.clone(),
            ]
        });
        let header = [">START", ">PEAK", ">END", ">COMPACTED", "SESSION"];
        self.table("Fullest and compacted contexts", header, rows, MOST_LISTED);
    }

    fn spend(&mut self, figures: &Figures) {
        let header = |name| [">COST", ">TURNS", ">TOKENS", name];
        let named = |one: &NamedSum| spend_row(&one.sum, &one.name);
        let sessions = figures.costliest.iter().map(named);
        self.table(
            "Costliest sessions",
            header("SESSION"),
            sessions,
            MOST_RANKED,
        );
        let agents = figures.agents.iter().map(named);
        self.table("Agents", header("AGENT"), agents, MOST_RANKED);
        let models = figures.models.iter().map(named);
        self.table("Models", header("MODEL"), models, MOST_RANKED);
        if figures.days.len() >= FEWEST_DAYS {
            let newest_first = figures.days.iter().rev();
            let days = newest_first.map(|day| spend_row(&day.sum, &day.start.local(digest::DAY)));
            self.table("Days", header("DAY"), days, MOST_DAYS);
        }
    }
}

/// Leaves out as many of the first directories as it takes to fit.
fn end_of_path(path: &str, room: usize) -> String {
    let mut shown = path.to_owned();
    for (slash, _) in path.match_indices('/') {
        if console::measure_text_width(&shown) <= room {
            break;
        }
        shown = format!("…{}", &path[slash..]);
    }
    shown
}

fn spend_row(sum: &Sum, name: &str) -> [String; 4] {
    let turns = sum.turns.to_string();
    [digest::cost(sum), turns, count(sum.tokens), name.to_owned()]
}

/// A share of the window, or tokens if the window is not known.
fn size(session: &SessionFigures, tokens: Option<u64>) -> String {
    let context = session.context_with(tokens);
    match (context.percent(), tokens) {
        (Some(_), _) => context.share(),
        (None, Some(tokens)) => count(tokens),
        (None, None) => "?".to_owned(),
    }
}

fn size_at_end(session: &SessionFigures) -> String {
    if session.archived {
        return session.live_share();
    }
    size(session, session.movement.end)
}
