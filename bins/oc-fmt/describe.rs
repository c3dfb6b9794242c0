//! The words and icons for each kind of record. Every text passes through the masker here.

use oc::markup::markdown;
use oc::markup::rich::{Rich, Style};
use oc::openclaw::decode::{control_words, tools};
use oc::text;
use oc::text::mask::Masker;
use oc::wire::{Alert, Event, Kind, Notice, Origin, SessionKind};

use crate::headline;
use crate::turns::Step;

/// How much of each text is shown.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Detail {
    Brief,
    Normal,
    Full,
}

impl std::str::FromStr for Detail {
    type Err = String;

    fn from_str(text: &str) -> Result<Detail, String> {
        oc::config::choice::parse(text)
    }
}

/// How many UTF-16 units of one kind of text are shown. Full detail shows them all.
#[derive(Clone, Copy)]
struct Length {
    brief: usize,
    normal: usize,
}

impl Length {
    const PROMPT: Length = Length::new(200, 1500);
    const REPLY: Length = Length::new(300, 3000);
    const THINKING: Length = Length::new(60, 200);
    const TOOL_CALL: Length = Length::new(60, 200);
    const TOOL_RESULT: Length = Length::new(60, 160);
    const TOOL_FAILURE: Length = Length::new(60, 300);
    const ERROR: Length = Length::new(150, 400);
    const RESET_REASON: Length = Length::new(60, 100);
    const MODEL: Length = Length::new(100, 100);
    const STEP: Length = Length::new(40, 60);
    const NOTE: Length = Length::new(80, 300);

    const fn new(brief: usize, normal: usize) -> Length {
        Length { brief, normal }
    }
}

/// The longest name of a person, a tool, a model or a topic, in UTF-16 units.
const NAME_UNITS: usize = 64;

const USUAL_LINE_BYTES: usize = 256;

const AGENT_ICON: &str = "🤖 ";
/// In the place of [`AGENT_ICON`], for what OpenClaw delivers to nobody.
const SILENT_ICON: &str = "💤 ";

pub struct Describer {
    pub masker: Masker,
    pub detail: Detail,
}

impl Describer {
    /// What to say of an event, if anything.
    pub fn event(&self, event: &Event) -> Option<Rich> {
        let text = event.text();
        let mut words = match event.kind {
            Kind::Usage => return None,
            Kind::ModelChange if event.silent => return None,
            Kind::ToolResult if event.silent && !self.is_full() => return None,
            Kind::User => self.prompt(event),
            Kind::System => self.injected_prompt(event),
            Kind::Assistant => self.reply(event),
            Kind::Thinking => self.thinking(text),
            Kind::ToolCall => self.tool_call(event),
            Kind::ToolResult => self.tool_result(event),
            Kind::Error if event.is_from(Origin::Aborted) => plain("⏹ stopped"),
            Kind::Error => self.labelled("❌ ", text, Length::ERROR),
            Kind::Compaction => self.compaction(event),
            Kind::Reset if control_words::explains_reset(text) => {
                self.labelled("🔄 reset: ", text, Length::RESET_REASON)
            }
            Kind::Reset => plain("🔄 reset"),
            Kind::ModelChange => {
                let model = event.text.as_deref().or(event.model.as_deref())?;
                self.labelled("🔀 model: ", model, Length::MODEL)
            }
            Kind::Other => self.labelled("• ", event.text.as_ref()?, Length::NOTE),
        };
        words.trim_end();
        Some(words)
    }

    pub fn alert(&self, alert: &Alert) -> Rich {
        let mut words = plain(alert.level.icon());
        words.plain(" ");
        let headline = headline::of(&self.name(&alert.rule), alert.level);
        words.push(Style::Bold, &headline).plain("\n");
        push_with_commands_as_code(&mut words, &self.masker.all(&alert.text));
        words
    }

    pub fn notice(&self, notice: &Notice) -> Rich {
        plain(self.masker.all(&notice.text).trim_end())
    }

    /// A name, masked, cut and on one line.
    pub fn name(&self, name: &str) -> String {
        text::one_line(&self.masker.start(name, NAME_UNITS))
    }

    fn is_full(&self) -> bool {
        self.detail == Detail::Full
    }

    fn units(&self, length: Length) -> usize {
        match self.detail {
            Detail::Brief => length.brief,
            Detail::Normal => length.normal,
            Detail::Full => usize::MAX,
        }
    }

    /// The start of a text on one line, or in full detail all of it as it is.
    fn excerpt(&self, text: &str, length: Length) -> String {
        let units = self.units(length);
        if self.is_full() {
            return self.masker.start(text, units);
        }
        // Indented JSON is mostly white space, so it takes more of it to fill the line.
        let looks_like_json = text.starts_with(['{', '[']);
        let units_read = if looks_like_json { 2 * units } else { units };
        let line = text::one_line(&self.masker.start(text, units_read));
        text::cut_in_place(line, units)
    }

    fn labelled(&self, label: &str, text: &str, length: Length) -> Rich {
        let mut words = plain(label);
        words.plain(&self.excerpt(text, length));
        words
    }

    fn prompt(&self, event: &Event) -> Rich {
        let mut words = plain("👤 ");
        // Outside a group, the title says who the person is.
        let session = event.session.as_ref();
        let is_in_group = session.is_some_and(|session| session.kind() == SessionKind::Group);
        if is_in_group && let Some(sender) = &event.sender {
            words.push(Style::Bold, &self.name(sender)).plain(": ");
        }
        words.plain(&self.masker.start(event.text(), self.units(Length::PROMPT)));
        words
    }

    /// The prompts of a heartbeat and of a new session are always the same, so they are not quoted.
    fn injected_prompt(&self, event: &Event) -> Rich {
        let is_heartbeat = event.is_from(Origin::Heartbeat);
        if is_heartbeat && !self.is_full() {
            return plain("💓");
        }
        if event.is_from(Origin::Startup) && !self.is_full() {
            return plain("⚡ new session");
        }
        let icon = if is_heartbeat { "💓 " } else { "⚡ " };
        self.labelled(icon, event.text(), Length::NOTE)
    }

    fn reply(&self, event: &Event) -> Rich {
        let text = event.text();
        // An event that oc-tail did not make may lack the flag.
        let is_silent = event.silent || control_words::is_silent(text);
        if !is_silent {
            self.markdown(AGENT_ICON, text)
        } else if self.is_full() && !control_words::is_lone_control_word(text) {
            self.markdown(SILENT_ICON, text)
        } else {
            plain(SILENT_ICON)
        }
    }

    fn markdown(&self, icon: &str, text: &str) -> Rich {
        // The cut falls after rendering, so that it cannot leave half of a link or a fence. More
        // is rendered than will be shown, because syntax takes no room.
        let units = self.units(Length::REPLY);
        let masked = self.masker.start(text, units.saturating_mul(2));
        let mut words = plain(icon);
        markdown::render(&masked, &mut words);
        // Escapes, entities and emphasis can spell a secret that masking did not see.
        if masked
            .bytes()
            .any(|byte| matches!(byte, b'\\' | b'&' | b'*' | b'`'))
        {
            words = self.mask_again(words, units);
        }
        words.cut(units);
        words
    }

    /// Masks the links and the first `units` of rendered text. If that had a secret, its styles go.
    fn mask_again(&self, mut words: Rich, units: usize) -> Rich {
        for link in &mut words.links {
            *link = self.masker.all(link);
        }
        let masked = self.masker.excerpt(&words.text, 0, units);
        if masked == text::cut(&words.text, units) {
            words
        } else {
            plain(&masked)
        }
    }

    fn thinking(&self, text: &str) -> Rich {
        let mut words = plain("💭 ");
        words.push(Style::Italic, &self.excerpt(text, Length::THINKING));
        words
    }

    fn tool_call(&self, event: &Event) -> Rich {
        let mut words = plain(if event.silent {
            SILENT_ICON
        } else {
            AGENT_ICON
        });
        if event.silent && !self.is_full() {
            return words;
        }
        words.push(Style::Bold, &self.tool_name(event)).plain(" ");
        words.push(Style::Code, &self.argument(event, Length::TOOL_CALL));
        words
    }

    fn tool_name(&self, call: &Event) -> String {
        self.name(call.tool.as_ref().map_or("tool", |tool| &tool.name))
    }

    fn argument(&self, call: &Event, length: Length) -> String {
        // An event that oc-tail did not make may have only the arguments.
        if let (None, Some(tool)) = (&call.text, &call.tool)
            && let Some(args) = &tool.args
        {
            return self.excerpt(&tools::main_argument(&tool.name, &args.0), length);
        }
        self.excerpt(call.text(), length)
    }

    /// A tool call, as a turn's list of steps has it.
    pub fn step(&self, call: &Event) -> Step {
        Step {
            label: self.tool_name(call),
            argument: self.argument(call, Length::STEP),
            call: call.tool.as_ref().and_then(|tool| tool.id.clone()),
            ..Step::default()
        }
    }

    /// Why a step failed, from its result.
    pub fn step_failure(&self, result: &Event) -> String {
        match result.tool.as_ref().and_then(|tool| tool.exit) {
            Some(status) if status != 0 => format!("exit {status}"),
            _ => {
                let reason = tools::failure_reason(result.text());
                self.excerpt(reason.as_deref().unwrap_or(result.text()), Length::STEP)
            }
        }
    }

    fn tool_result(&self, event: &Event) -> Rich {
        let mut words = plain(if event.failed() {
            "↩️ ✗ "
        } else {
            "↩️ "
        });
        let mut output = event.text().trim();
        let exit_status = event.tool.as_ref().and_then(|tool| tool.exit);
        if let Some(status) = exit_status
            && status != 0
        {
            output = tools::without_exit_notice(output, status);
            words.plain(&format!("exit {status}"));
            if !output.is_empty() {
                words.plain(" · ");
            }
        }
        let shown = if event.failed() {
            self.tool_failure(output)
        } else if !self.is_full()
            && let Some(tool) = &event.tool
            && let Some(gist) = tools::session_result(&tool.name, output)
        {
            self.excerpt(&gist, Length::TOOL_RESULT)
        } else {
            self.excerpt(output, Length::TOOL_RESULT)
        };
        if shown.is_empty() && !event.failed() {
            words.plain("✓");
        } else if shown.contains('\n') {
            words.plain("\n").push(Style::Pre, &shown);
        } else if could_pass_for_a_domain(&shown) {
            words.push(Style::Code, &shown);
        } else {
            words.plain(&shown);
        }
        words
    }

    fn tool_failure(&self, output: &str) -> String {
        if !self.is_full()
            && let Some(reason) = tools::failure_reason(output)
        {
            return self.excerpt(&reason, Length::TOOL_FAILURE);
        }
        self.excerpt(output, Length::TOOL_FAILURE)
    }

    fn compaction(&self, event: &Event) -> Rich {
        let mut words = plain("🗜 compacted");
        if let Some(tokens) = event.tokens_before {
            words.plain(" from ").plain(&text::count(tokens));
        }
        if let Some(tokens) = event.tokens_after {
            // OpenClaw counts only the conversation that is left.
            words.plain(" to ").plain(&text::count(tokens));
            words.plain(", plus the system prompt");
        }
        let summary = event.text();
        if self.is_full() && !summary.is_empty() {
            words.plain("\n").plain(&self.masker.all(summary));
        }
        words
    }
}

/// The start of a line, with room for the rest.
fn plain(text: &str) -> Rich {
    let mut words = Rich::default();
    words.text.reserve(USUAL_LINE_BYTES);
    words.plain(text);
    words
}

/// Whether a chat might make a link of a part of the text, such as `notes.md`, unless it is code.
fn could_pass_for_a_domain(text: &str) -> bool {
    let mut after_dots = text.split('.').skip(1);
    after_dots.any(|rest| rest.starts_with(char::is_alphabetic))
}

/// An alert has commands between backticks. As code, they can be copied with a tap.
fn push_with_commands_as_code(words: &mut Rich, text: &str) {
    let backticks_are_paired = text.matches('`').count().is_multiple_of(2);
    if !backticks_are_paired {
        words.plain(text);
        return;
    }
    let styles = [Style::Plain, Style::Code].into_iter().cycle();
    for (part, style) in text.split('`').zip(styles) {
        words.push(style, part);
    }
}
