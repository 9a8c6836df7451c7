//! Asks programs questions: text on stdin, an answer on stdout. One supervisor serves many
//! children in turn, since starting it costs more than a small program does.

use std::fs::File;
use std::io::{PipeReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::supervised::Supervised;
use super::supervisor::{Order, Report};
use super::{Command, Ending, Stop, TICK, read_ending};
use crate::base::sys;
use crate::base::types::{BothEnds, IoContext, Problem, Result, text};

/// A child that prints more than this is ended.
pub const MAX_ANSWER_BYTES: usize = 4 << 20;
const ERROR_BYTES: usize = 1200;

pub struct Answer {
    /// `None` while a resident child goes on.
    pub ending: Option<Ending>,
    pub output: Vec<u8>,
    /// Both ends of standard error.
    pub errors: String,
    pub has_flooded: bool,
}

pub struct Worker {
    child: Supervised,
    errors: PipeReader,
    /// Holds the question.
    folder: TempDir,
    /// The stdin of a child that stays for several questions.
    resident: Option<File>,
}

impl Answer {
    /// Why this is no answer, if it is none.
    pub fn fault(&self) -> Option<String> {
        let cause = match self.ending {
            _ if self.has_flooded => format!("printed more than {} MiB", MAX_ANSWER_BYTES >> 20),
            None | Some(Ending::Exited(0)) => return None,
            Some(ending) => ending.to_string(),
        };
        Some(if self.errors.is_empty() {
            cause
        } else {
            format!("{cause}: {}", self.errors)
        })
    }

    pub fn text(&self) -> String {
        text::decode(&self.output).into_owned()
    }
}

impl Worker {
    /// Its children get the environment of `command`. Its files go in `scratch`.
    pub fn start(command: &Command, scratch: &Path) -> Result<Self> {
        let (errors, writer) = std::io::pipe().map_err(Problem::internal)?;
        let child = Supervised::start(command, Some(writer));
        Ok(Self {
            child: child.doing("start a supervisor in", &command.cwd)?,
            errors,
            folder: tempfile::tempdir_in(scratch).doing("create a folder in", scratch)?,
            resident: None,
        })
    }

    /// Runs `command` to its end, with `question` as its stdin.
    pub fn ask(&mut self, command: &Command, question: &[u8], stop: &Stop) -> Result<Answer> {
        let path = self.write(question)?;
        self.order(command, path)?;
        self.listen(command, stop, false)
    }

    /// Asks a child that stays until `dismiss`. It reads the path of each question from a line of
    /// stdin, and answers with one line.
    pub fn ask_resident(
        &mut self,
        command: &Command,
        question: &[u8],
        stop: &Stop,
    ) -> Result<Answer> {
        let path = self.write(question)?;
        let mut stdin = match self.resident.take() {
            Some(stdin) => stdin,
            None => {
                let pipe = self.folder.path().join("stdin");
                let stdin = sys::named_pipe(&pipe).doing("create", &pipe)?;
                self.order(command, pipe)?;
                stdin
            }
        };
        writeln!(stdin, "{}", path.display()).map_err(Problem::internal)?;
        let answer = self.listen(command, stop, true)?;
        self.resident = answer.ending.is_none().then_some(stdin);
        Ok(answer)
    }

    /// Closes the resident child's stdin, and gives it a moment to leave.
    pub fn dismiss(&mut self, command: &Command, stop: &Stop) -> Result<()> {
        if self.resident.take().is_some() {
            self.listen(
                &Command {
                    timeout: Duration::from_secs(2),
                    ..command.clone()
                },
                stop,
                false,
            )?;
        }
        Ok(())
    }

    fn write(&self, question: &[u8]) -> Result<PathBuf> {
        let path = self.folder.path().join("question");
        // Some file systems flush a file that is emptied and written again.
        let _ = std::fs::remove_file(&path);
        std::fs::write(&path, question)
            .doing("write", &path)
            .map(|()| path)
    }

    fn order(&mut self, command: &Command, stdin: PathBuf) -> Result<()> {
        self.child.send(&Order {
            stdin: Some(stdin.into()),
            is_last: false,
            ..Order::of(command)
        })
    }

    /// Reads until the child has ended and its pipes are quiet or, with `until_a_line`, until it has
    /// answered.
    fn listen(&mut self, command: &Command, stop: &Stop, until_a_line: bool) -> Result<Answer> {
        let began = Instant::now();
        let mut next_tick = began + TICK;
        let mut output = Vec::new();
        let mut errors = BothEnds::new(ERROR_BYTES);
        let mut replies = Vec::new();
        let mut has_ended = false;
        let mut has_flooded = false;
        let mut cut_short = None;
        loop {
            let timeout = if has_ended { Duration::ZERO } else { TICK };
            let [has_output, has_errors, has_reply] =
                self.child.wait_for_any(&self.errors, timeout);
            let new_output = read_if(has_output, &mut self.child.output);
            let new_errors = read_if(has_errors, &mut self.errors);
            let is_quiet = new_output.is_empty() && new_errors.is_empty();
            errors.push(&new_errors);
            if !has_flooded {
                output.extend(new_output);
                has_flooded = output.len() > MAX_ANSWER_BYTES;
                if has_flooded {
                    self.child.ask_to_stop();
                }
            }
            if has_reply && !has_ended {
                let reply = read_if(true, &mut self.child.control);
                replies.extend(&reply);
                has_ended = reply.is_empty() || reports_an_end(&replies);
                continue;
            }
            let has_answered =
                until_a_line && output.ends_with(b"\n") && cut_short.is_none() && !has_flooded;
            let is_done = if has_ended { is_quiet } else { has_answered };
            if is_done {
                let ending = has_ended
                    .then(|| read_ending(&replies, command))
                    .transpose()?;
                let errors = errors.into_text().trim().to_owned();
                return Ok(Answer {
                    ending: cut_short.or(ending),
                    output,
                    errors,
                    has_flooded,
                });
            }
            if Instant::now() >= next_tick && cut_short.is_none() && !has_ended {
                next_tick = Instant::now() + TICK;
                let timed_out = (began.elapsed() >= command.timeout)
                    .then_some(Ending::TimedOut(command.timeout));
                cut_short = stop.reason().map(Ending::Stopped).or(timed_out);
                if cut_short.is_some() {
                    self.child.ask_to_stop();
                }
            }
        }
    }
}

/// One question to one program.
pub fn ask(command: &Command, question: &[u8], scratch: &Path, stop: &Stop) -> Result<Answer> {
    Worker::start(command, scratch)?.ask(command, question, stop)
}

fn read_if(is_ready: bool, source: &mut dyn Read) -> Vec<u8> {
    if !is_ready {
        return Vec::new();
    }
    let mut buffer = [0; 16 * 1024];
    let count = source.read(&mut buffer).unwrap_or(0);
    buffer[..count].to_vec()
}

/// Whether the supervisor's last report is of the child's end.
fn reports_an_end(replies: &[u8]) -> bool {
    let mut lines = replies.trim_ascii_end().rsplit(|byte| *byte == b'\n');
    serde_json::from_slice(lines.next().unwrap_or_default())
        .is_ok_and(|report| !matches!(report, Report::Started(_)))
}
