//! Turns a shell line into the steps that matter to the allowlist.
//!
//! The grammar is brush-parser's. The tokens are made here, because its own tokenizer and word
//! parser disagree with bash on where substitutions end, and have no bound on time or stack.

mod expansions;
mod grammar;
mod heredoc;
mod lexer;
mod parameters;
mod quoting;
mod tokens;
mod word;

pub(super) use lexer::Budget;
pub(super) use word::{HOLE, POSITIONAL, Source, Word, is_name_char};

use super::refusal::{Checked, unreadable};

/// Something a line does, in the order it is written.
#[derive(Debug)]
pub(super) enum Step {
    Run(Command),
    /// A variable's name, perhaps with a subscript, and the values it is given.
    Assign(Word, Vec<Word>),
    Evaluate(Evaluation, Word),
    Define(String, Vec<Step>),
    /// Steps that may not run, or run in a subshell: what they define isn't certain afterwards.
    Scope(Vec<Step>),
}

/// The ways in which bash reads text a second time.
#[derive(Clone, Copy, Debug)]
pub(super) enum Evaluation {
    Arithmetic,
    /// `[[ -v NAME ]]`.
    VariableName,
    /// `${!NAME}` and `>&WORD`.
    Reexpanded,
}

#[derive(Debug)]
pub(super) struct Command {
    /// The leading `NAME=value` words, as target and value.
    pub(super) assignments: Vec<(Word, Word)>,
    pub(super) words: Vec<Word>,
    pub(super) input: Input,
}

/// A command's standard input.
#[derive(Clone, Debug)]
pub(super) enum Input {
    Inherited,
    /// A here-document or here-string.
    Text(Word),
    /// A pipe, a file or another descriptor.
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Bash,
    /// A shell that may be dash or bash, so only what both read alike can be checked.
    Posix,
}

pub(super) fn parse(line: &str, dialect: Dialect, budget: &mut Budget) -> Checked<Vec<Step>> {
    if line.contains(HOLE) {
        return Err(unreadable("it holds a NUL byte"));
    }
    lexer::Lexer::new(line, dialect, 0, budget)?.script(tokens::End::Input)
}
