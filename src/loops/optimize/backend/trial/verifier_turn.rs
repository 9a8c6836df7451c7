//! The verifier's turn in a trial.

use std::path::Path;

use super::{Mount, Trial, Turn};
use crate::base::process::Ending;
use crate::base::types::Result;
use crate::loops::optimize::backend::rewards::read_rewards;
use crate::loops::optimize::scores::Grade;

const VERIFIER_TRIES: usize = 3;

impl Trial<'_> {
    /// Grades in a fresh log folder, so that a reward that the agent planted is never read.
    pub(super) fn verify(&self, agent_logs: &Path) -> Result<(Option<Grade>, String)> {
        let tests = self.copy_of("tests")?;
        // Whatever the agent left at this path would get in the way of the mount.
        let _ = std::fs::remove_file(self.on_host(Path::new("/tests")));
        let mut earlier_logs = agent_logs.to_owned();
        let mut tries = 0;
        loop {
            tries += 1;
            let logs = self.new_logs(&format!("graded-{tries}"))?;
            for part in ["agent", "artifacts"] {
                let _ = std::fs::rename(earlier_logs.join(part), logs.join(part));
            }
            let (ending, output) = self.run_verifier(&tests, &logs, tries)?;
            let grade = match (ending, read_rewards(&logs.join("verifier"))) {
                (Ending::Stopped(_), _) => None,
                (Ending::TimedOut(_), _) => {
                    Some(Grade::VerifierFault(format!("tests/test.sh {ending}")))
                }
                (_, Ok(rewards)) => Some(Grade::Rewards(rewards)),
                (_, Err(cause)) if tries == VERIFIER_TRIES => Some(Grade::VerifierFault(cause)),
                _ => {
                    earlier_logs = logs;
                    continue;
                }
            };
            return Ok((grade, output));
        }
    }

    fn run_verifier(
        &self,
        tests: &Path,
        logs: &Path,
        try_number: usize,
    ) -> Result<(Ending, String)> {
        let mount = Mount::tests(tests);
        let script = format!("{}/test.sh", self.seen_as(&mount));
        let argv = if starts_another_interpreter(&tests.join("test.sh")) {
            vec![script]
        } else {
            vec!["bash".to_owned(), script]
        };
        let command = self.command(Turn::Verifier, argv, &[Mount::logs(logs), mount]);
        self.start(&command, &format!("verifier-{try_number}.log"))
    }
}

/// Whether its `#!` line names something other than a shell. It reads bytes, as the kernel will.
fn starts_another_interpreter(script: &Path) -> bool {
    let source = std::fs::read(script).unwrap_or_default();
    let first_line = source
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    first_line.starts_with(b"#!") && !first_line.ends_with(b"sh")
}
