//! `--narrate`, which runs a script as a lesson.
//!
//! ```sql
//! -- quiet
//! CREATE TABLE t (a INT);
//! -- end quiet
//!
//! -- This line is printed as prose. The statement below is echoed, and the one above was not.
//! SELECT COUNT(*) FROM t;
//! ```
//!
//! [`shoal::Script`] drops the comments between statements. So a [`CommentReader`] keeps a copy of
//! the lines that the script reads and finds the comments there, and the [`Narrator`] prints them.

use std::cell::RefCell;
use std::io::{self, BufRead, Read};
use std::rc::Rc;

use shoal::ScriptStatement;
use shoal::scanner::{LexemeKind, Scanner, VersionComments};

use super::terminal::print_escaped;

const PROMPT: &str = "shoal> ";

/// What a line between two statements means to a lesson.
pub enum Narration {
    /// A line that starts with `-- `. This holds the rest of it.
    Prose(String),
    /// An empty line, or `--` alone.
    ParagraphBreak,
    /// The line `-- quiet`.
    BeginQuiet,
    /// The line `-- end quiet`.
    EndQuiet,
}

impl Narration {
    /// Returns `None` for a line that a lesson ignores, such as a `#` comment or an indented one.
    fn parse(line: &str) -> Option<Self> {
        // An editor may have put a byte order mark before the first line.
        match line.trim_start_matches('\u{feff}').trim_end() {
            "" | "--" => Some(Self::ParagraphBreak),
            "-- quiet" => Some(Self::BeginQuiet),
            "-- end quiet" => Some(Self::EndQuiet),
            line => Some(Self::Prose(line.strip_prefix("-- ")?.to_owned())),
        }
    }
}

/// Prints a lesson as a series of blocks with a blank line between them. A block is a paragraph of
/// prose, or a statement together with the output that the client prints under it.
#[derive(Default)]
pub struct Narrator {
    is_quiet: bool,
    has_printed: bool,
}

impl Narrator {
    /// Whether the script is between `-- quiet` and `-- end quiet`.
    pub fn is_quiet(&self) -> bool {
        self.is_quiet
    }

    /// Prints the prose of the lines between two statements, and obeys their quiet markers.
    pub fn narrate(&mut self, lines: Vec<Narration>) -> io::Result<()> {
        let mut paragraph = String::new();
        for line in lines {
            match line {
                Narration::Prose(text) => paragraph.extend([&text, "\n"]),
                Narration::ParagraphBreak => self.end_paragraph(&mut paragraph)?,
                Narration::BeginQuiet => {
                    self.end_paragraph(&mut paragraph)?;
                    self.is_quiet = true;
                }
                Narration::EndQuiet => {
                    self.end_paragraph(&mut paragraph)?;
                    self.is_quiet = false;
                }
            }
        }
        self.end_paragraph(&mut paragraph)
    }

    /// Prints a statement as if it had been typed at a prompt. Its later lines are indented by the
    /// prompt's width, so that they stay aligned with the first.
    pub fn echo(&mut self, statement: &ScriptStatement) -> io::Result<()> {
        let terminator = if statement.command().is_some() {
            ""
        } else if statement.vertical {
            "\\G"
        } else {
            ";"
        };
        let indented_newline = format!("\n{}", " ".repeat(PROMPT.len()));
        let text = statement.text.replace('\n', &indented_newline);
        self.print_block(&format!("{PROMPT}{text}{terminator}\n"))
    }

    /// Ends a quiet section that the script left open, so that it does not silence the next script.
    pub fn end_script(&mut self) {
        self.is_quiet = false;
    }

    fn end_paragraph(&mut self, paragraph: &mut String) -> io::Result<()> {
        if !paragraph.is_empty() {
            self.print_block(paragraph)?;
            paragraph.clear();
        }
        Ok(())
    }

    /// Prints the start of a block, unless the script is in a quiet section.
    fn print_block(&mut self, text: &str) -> io::Result<()> {
        if self.is_quiet {
            return Ok(());
        }
        if self.has_printed {
            print_escaped("\n")?;
        }
        self.has_printed = true;
        print_escaped(text)
    }
}

/// Finds the lines that stand between the statements of one script.
///
/// A [`shoal::Script`] reads no further than the line that ends a statement. So, of the lines that
/// it has read since the previous statement, those before the new statement's first line stand
/// between the two, and the rest belong to the new statement.
#[derive(Default)]
pub struct CommentReader {
    /// The lines that the script has read and this has not yet examined.
    recorded: Rc<RefCell<Vec<u8>>>,
    lines_examined: usize,
    /// Whether the latest line ended inside `/* */`, where a line that starts with `--` is not
    /// prose.
    in_block_comment: bool,
}

impl CommentReader {
    /// Wraps the script's input, so that this sees each line that the script reads.
    pub fn record<R: BufRead>(&self, reader: R) -> Recorder<R> {
        Recorder {
            reader,
            recorded: self.recorded.clone(),
        }
    }

    /// Returns what stands before the statement that was just read, which starts at `first_line`.
    pub fn before(&mut self, first_line: usize) -> Vec<Narration> {
        self.examine_recorded(Some(first_line))
    }

    /// Returns what stands after the last statement, once the script has ended.
    pub fn at_end(&mut self) -> Vec<Narration> {
        self.examine_recorded(None)
    }

    /// Takes the recorded lines. If they end with a statement, it starts at `statement_line`.
    fn examine_recorded(&mut self, statement_line: Option<usize>) -> Vec<Narration> {
        let recorded = self.recorded.take();
        let mut narration = Vec::new();
        for line in String::from_utf8_lossy(&recorded).lines() {
            self.lines_examined += 1;
            if statement_line.is_some_and(|first_line| self.lines_examined >= first_line) {
                // This line belongs to the statement, but a comment may open after its terminator.
                self.in_block_comment = opens_block_comment(line);
            } else if !self.in_block_comment {
                narration.extend(Narration::parse(line));
                self.in_block_comment = opens_block_comment(line);
            } else if let Some((_, rest)) = line.split_once("*/") {
                self.in_block_comment = opens_block_comment(rest);
            }
        }
        narration
    }
}

/// Whether a line starts a `/* */` comment and does not close it.
fn opens_block_comment(line: &str) -> bool {
    // A dump's line can hold megabytes, so only one that could open a comment is scanned.
    if !line.contains("/*") {
        return false;
    }
    let lexemes = Scanner::new(VersionComments::Skip).lexemes(line.as_bytes());
    lexemes
        .last()
        .is_some_and(|last| last.kind == LexemeKind::Comment && last.unterminated)
}

/// A reader that keeps a copy of the bytes that are consumed from it.
pub struct Recorder<R> {
    reader: R,
    recorded: Rc<RefCell<Vec<u8>>>,
}

impl<R: BufRead> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.recorded.borrow_mut().extend(&buffer[..length]);
        Ok(length)
    }
}

impl<R: BufRead> BufRead for Recorder<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        // Asking for an empty buffer again would wait for more input.
        if length == 0 {
            return;
        }
        let buffered = self.reader.fill_buf();
        let buffered = buffered.expect("a reader that holds bytes returns them without reading");
        self.recorded.borrow_mut().extend(&buffered[..length]);
        self.reader.consume(length);
    }
}
