//! A page's fenced blocks, which a test must take one by one, from the first to the last.

use std::collections::VecDeque;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::*;

struct Block {
    language: String,
    text: String,
}

pub struct Page {
    path: &'static str,
    blocks: VecDeque<Block>,
    /// Refuses every https request, so that no edit of a page makes a test reach a real host.
    proxy: Server,
}

impl Page {
    pub fn open(path: &'static str) -> Self {
        Self::parse(path, &fs::read_to_string(in_project(path)).unwrap())
    }

    fn parse(path: &'static str, markdown: &str) -> Self {
        let mut blocks = VecDeque::new();
        let mut events = Parser::new(markdown);
        while let Some(event) = events.next() {
            let Event::Start(Tag::CodeBlock(kind)) = event else { continue };
            let language = match kind {
                CodeBlockKind::Fenced(language) => language.into_string(),
                CodeBlockKind::Indented => String::new(),
            };
            let mut text = String::new();
            while let Some(Event::Text(part)) = events.next() {
                text += &part;
            }
            blocks.push_back(Block { language, text });
        }
        Self { path, blocks, proxy: Server::scripted([fail(403, json!({}))]) }
    }

    /// Puts a value of this test in place of one that the reader would fill in.
    #[track_caller]
    pub fn fill(&mut self, placeholder: &str, value: &str) {
        let is_there = self.blocks.iter().any(|block| block.text.contains(placeholder));
        assert!(is_there, "{} has no {placeholder}", self.path);
        for block in &mut self.blocks {
            block.text = block.text.replace(placeholder, value);
        }
    }

    /// Gives a bench what every command of a page needs: `rune` on `PATH`, and no way out.
    pub fn prepare(&self, b: &mut Bench) {
        let path = format!("{}:{}", text(Bench::binary().parent().unwrap()), b.env["PATH"]);
        b.set_env("PATH", path);
        b.set_env("HTTPS_PROXY", self.proxy.url(""));
    }

    #[track_caller]
    pub fn take(&mut self, language: &str) -> String {
        let Some(block) = self.blocks.pop_front() else { panic!("{} has ended", self.path) };
        assert_eq!(block.language, language, "{} goes on with:\n{}", self.path, block.text);
        block.text
    }

    #[track_caller]
    pub fn take_yaml(&mut self) -> Value {
        serde_saphyr::from_str(&self.take("yaml")).unwrap()
    }

    /// Passes over the next block, which must be this command.
    #[track_caller]
    pub fn not_runnable(&mut self, command: &str) {
        assert_eq!(self.take("sh").trim(), command);
    }

    /// Runs the next block.
    #[track_caller]
    pub fn run(&mut self, b: &Bench) -> Run {
        shell(b, &self.take("sh"))
    }

    /// The next block must be an excerpt of `output`, in which `…` stands for what is left out.
    #[track_caller]
    pub fn shows(&mut self, output: &str) {
        let shown = without_figures(&self.take("text"));
        assert!(
            is_excerpt(&shown, &without_figures(output)),
            "{} shows:\n{shown}\n\nbut the output is:\n{output}",
            self.path
        );
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if let Some(block) = self.blocks.front()
            && !std::thread::panicking()
        {
            panic!("no test takes this block of {}:\n{}", self.path, block.text);
        }
    }
}

/// Both streams are in `out`, as a reader sees them.
pub fn shell(b: &Bench, script: &str) -> Run {
    let mut bash = b.program("bash");
    bash.args(["-ec", &format!("exec 2>&1\n{script}")]);
    Running::start(bash).feed("").finish()
}

pub fn is_excerpt(excerpt: &str, mut whole: &str) -> bool {
    for part in excerpt.split('…') {
        match whole.split_once(part.trim()) {
            Some((_, rest)) => whole = rest,
            None => return false,
        }
    }
    true
}

/// Times, prices and counts of tokens vary, so each becomes `N`.
fn without_figures(text: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        let mut words: Vec<&str> = line.trim_end().split(' ').collect();
        for index in 0..words.len() {
            let next = words.get(index + 1).map(|word| word.trim_end_matches(','));
            if words[index].starts_with("$0.") || matches!(next, Some("s" | "tokens")) {
                words[index] = "N";
            }
        }
        lines.push(words.join(" "));
    }
    lines.join("\n")
}

#[test]
#[should_panic(expected = "no test takes this block")]
fn a_block_that_no_test_takes_fails() {
    let mut page = Page::parse("a page", "```sh\ntrue\n```\n\n- And:\n  ```sh\n  rune\n  ```\n");
    page.run(&Bench::new()).exits(0);
}

#[test]
#[should_panic(expected = "but the output is")]
fn output_that_differs_fails() {
    let mut page = Page::parse("a page", "```text\nstep 1\n…\ndone: 2 steps, 0.1 s\n```\n");
    page.shows("step 1\nstep 2\ndone: 3 steps, 0.1 s\n");
}
