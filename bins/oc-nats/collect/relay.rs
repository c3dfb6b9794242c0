//! `--input`: passing standard input on, and handing its commands to the collector.

use anyhow::Result;
use oc::wire::Input;
use oc::wire::relay::Feed;
use tokio::sync::mpsc;

use super::News;

pub fn run(feed: &Feed, news: &mpsc::Sender<News>) {
    let ending = match pass_on(feed, news) {
        Ok(()) => News::InputEnded,
        Err(error) => News::Failed(error),
    };
    news.blocking_send(ending).ok();
}

fn pass_on(feed: &Feed, news: &mpsc::Sender<News>) -> Result<()> {
    let mut input = Input::stdin();
    while input.fill()? {
        let mut lines = String::new();
        let mut commands = Vec::new();
        while let Some(record) = input.take() {
            if record.kind() == "command" {
                commands.extend(record.parse());
            }
            lines.extend([&record.line, "\n"]);
        }
        // A command comes out ahead of its answer.
        feed.write(lines.as_bytes())?;
        for command in commands {
            news.blocking_send(News::Command(Box::new(command))).ok();
        }
    }
    Ok(())
}
