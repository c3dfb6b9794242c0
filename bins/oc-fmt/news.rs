//! The records that every view shows: alerts, approvals and notices.

use std::io;

use oc::config::policy::Rule;
use oc::markup::rich::Rich;
use oc::wire::{
    Alert, AlertTag, Approval, ApprovalState, Attachment, Block, Level, Notice, Output, Owner,
    Topic,
};

use crate::approval;
use crate::buttons::{self, Listener};
use crate::speaker::Speaker;

pub fn alert(
    speaker: &mut Speaker,
    alert: Alert,
    listener: Listener,
    out: &mut Output,
) -> io::Result<()> {
    let mut words = speaker.describer.alert(&alert);
    if alert.muted {
        words.plain(" 🔕");
    }
    let host = speaker.names.host(alert.host.as_deref());
    let offered = buttons::of_alert(&alert, host, listener);
    let actions = buttons::without_secrets(&speaker.describer, offered, &mut words);
    let cause = alert.cause.as_deref();
    let tag = AlertTag {
        rule: speaker.describer.masker.all(&alert.rule),
        level: alert.level,
        cause: cause.map(|cause| speaker.describer.masker.all(cause)),
        of_session: alert.session.is_some(),
    };
    let owner = Owner::of_alert(&alert);
    let name = owner.thread();
    let thread = speaker.threads.touch(&name, owner);
    if alert.rule == Rule::Context.name() {
        // The alert comes before the record with the new percentage, so the old one is wrong.
        thread.set_percent(None);
    }
    let rings = alert.level > Level::Resolved && !alert.muted;
    let mut block = Block {
        ts: alert.ts,
        urgent: rings,
        actions,
        alert: Some(tag),
        ack: alert.ack,
        ..Block::default()
    };
    // What makes no sound is a line in its session's feed.
    if rings {
        block.topic = Some(Topic::for_alerts());
    }
    speaker.say_in_thread(name, &words, block, out)
}

/// An approval is shown as an alert is: it rings, and its buttons go when it ends.
pub fn approval(speaker: &mut Speaker, approval: Approval, out: &mut Output) -> io::Result<()> {
    let owner = Owner {
        host: approval.host.clone(),
        agent: approval.agent.clone(),
        agent_name: None,
        session: approval.session.clone(),
    };
    let name = owner.thread();
    // The gateway gives only the key, so the thread's own records make a better title.
    if speaker.threads.get(&name).is_none() {
        speaker.threads.touch(&name, owner);
    }
    // An id is unique only on its host.
    let id = speaker
        .names
        .on_host(approval.host.as_deref(), &approval.id);
    let mut tag = AlertTag {
        rule: AlertTag::APPROVAL.to_owned(),
        level: Level::Resolved,
        cause: Some(speaker.describer.masker.all(&id)),
        of_session: false,
    };
    let mut block = Block {
        ts: approval.ts,
        ..Block::default()
    };
    if approval.state != ApprovalState::Open {
        block.alert = Some(tag);
        let words = approval::ending(&speaker.describer, &approval);
        return speaker.say_in_thread(name, &words, block, out);
    }

    let mut request = approval::request(&speaker.describer, &approval, speaker.format());
    tag.level = Level::Critical;
    let question = Block {
        alert: Some(tag),
        urgent: true,
        topic: Some(Topic::for_alerts()),
        actions: buttons::without_secrets(&speaker.describer, approval.actions, &mut request.words),
        ..block.clone()
    };
    speaker.say_in_thread(name.clone(), &request.words, question, out)?;
    if request.whole.is_some() {
        let mut caption = Rich::default();
        caption.plain("🔐 All that waits for approval");
        block.file = request.whole;
        block.topic = Some(Topic::for_alerts());
        speaker.say_in_thread(name, &caption, block, out)?;
    }
    Ok(())
}

pub fn notice(speaker: &mut Speaker, notice: Notice, out: &mut Output) -> io::Result<()> {
    let mut words = speaker.describer.notice(&notice);
    let masker = &speaker.describer.masker;
    let file = notice.file.map(|file| Attachment {
        name: speaker.describer.name(&file.name),
        text: masker.all(&file.text),
    });
    if words.text.trim().is_empty()
        && let Some(file) = &file
    {
        words.plain("📎 ").plain(&file.name);
    }
    let host = speaker.names.host(notice.host.as_deref());
    let block = Block {
        ts: notice.ts,
        urgent: notice.failed,
        session: notice
            .session
            .map(|session| session.for_replies(host).into()),
        answers: notice.answers,
        pin: notice.pin,
        file,
        actions: buttons::without_secrets(&speaker.describer, notice.actions, &mut words),
        ack: notice.ack,
        ..Block::default()
    };
    let title = speaker
        .names
        .on_host(host, &notice.title.unwrap_or_default());
    speaker.say_under(&title, &words, block, out)
}
