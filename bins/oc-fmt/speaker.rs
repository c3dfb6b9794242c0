//! Saying words under the right heading.

use std::io;
use std::rc::Rc;

use oc::markup::Format;
use oc::markup::rich::Rich;
use oc::wire::names::Names;
use oc::wire::{Acks, Block, Output};

use crate::describe::Describer;
use crate::heading::HeadingWriter;
use crate::target::Target;
use crate::threads::{Heading, Threads};

pub struct Speaker {
    pub describer: Describer,
    pub threads: Threads,
    pub names: Names,
    target: Target,
}

impl Speaker {
    pub fn new(describer: Describer, names: Names, target: Target) -> Speaker {
        Speaker {
            describer,
            threads: Threads::new(),
            names,
            target,
        }
    }

    pub fn format(&self) -> &'static dyn Format {
        self.target.format()
    }

    pub fn passes_records_on(&self) -> bool {
        self.target.passes_records_on()
    }

    /// Says `words` under a thread's heading. `block` has all else, and may have a topic of its own.
    pub fn say_in_thread(
        &mut self,
        name: String,
        words: &Rich,
        mut block: Block,
        out: &mut Output,
    ) -> io::Result<()> {
        let heading = self.heading(&name);
        block.thread = Some(name);
        block.topic = block.topic.or_else(|| heading.topic.clone());
        block.session = heading.session.clone();
        self.target.say(&heading.title, words, block, out)
    }

    /// Says `words` under a title of their own. Those that have the same title make a thread.
    pub fn say_under(
        &mut self,
        title: &str,
        words: &Rich,
        mut block: Block,
        out: &mut Output,
    ) -> io::Result<()> {
        let title = self.heading_writer().title(title, "");
        block.thread = Some(format!("notice/{}", title.bare));
        self.target.say(&title, words, block, out)
    }

    pub fn retitle(&mut self, name: String, out: &mut Output) -> io::Result<()> {
        let heading = self.heading(&name);
        self.target.retitle(name, &heading.title, out)
    }

    /// Passes on the acks of a record for which nothing is said.
    pub fn mark(&self, acks: Acks, out: &mut Output) -> io::Result<()> {
        self.target.mark(acks, out)
    }

    /// A thread that has been forgotten has an empty heading.
    fn heading(&mut self, name: &str) -> Rc<Heading> {
        let Some(thread) = self.threads.get(name) else {
            return Rc::default();
        };
        if let Some(heading) = thread.heading() {
            return heading;
        }
        let heading = Rc::new(self.heading_writer().heading(thread, &self.threads));
        self.threads.keep_heading(name, heading.clone());
        heading
    }

    fn heading_writer(&self) -> HeadingWriter<'_> {
        HeadingWriter {
            describer: &self.describer,
            names: &self.names,
            format: self.target.format(),
        }
    }
}
