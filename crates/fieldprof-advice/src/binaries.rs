//! A profile's binaries, each with its source.

use std::sync::Arc;

use fieldprof_program::Program;
use fieldprof_source::{Code, Project};

pub(crate) struct Binaries<'a> {
    pub project: &'a Project,
    /// By build.
    programs: &'a [Option<Arc<Program>>],
    codes: Vec<std::cell::OnceCell<Option<Code<'a>>>>,
}

impl<'a> Binaries<'a> {
    pub fn new(project: &'a Project, programs: &'a [Option<Arc<Program>>]) -> Self {
        Self { project, programs, codes: programs.iter().map(|_| Default::default()).collect() }
    }

    pub fn program(&self, build: usize) -> Option<&'a Program> {
        self.programs.get(build)?.as_deref()
    }

    pub fn code_of(&self, program: &Program) -> Option<&Code<'a>> {
        let build =
            self.programs.iter().position(|it| it.as_deref().is_some_and(|it| std::ptr::eq(it, program)))?;
        let program = self.program(build)?;
        self.codes[build]
            .get_or_init(|| Some(Code::new(self.project, program.debug()?, program.image().built_at())))
            .as_ref()
    }
}
