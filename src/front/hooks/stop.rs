//! Whether an agent may stop.
//!
//! It is sent back to a cycle that it opened, to code that it changed and did not have checked, to the
//! remedy of a check that said `not_done`, and to an optimization that has not stopped. Each of these
//! has a limit, since not every client has one of its own.

use super::conversation::{Conversation, OwnTurn};
use super::event::{Decision, Task};
use super::turns::finding_in_words;
use crate::base::store::Store;
use crate::base::types::{Result, text};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;
use crate::loops::change::turn::{self, Debt, Present, Turn};
use crate::loops::change::{self, CycleView};
use crate::loops::optimize::{self, Phase};

/// For one cycle, for one step of an optimization, and for the remedies of one turn.
const MAX_REMINDERS: usize = 3;

pub struct Stop<'a> {
    pub workspace: &'a Workspace,
    /// The server was started in another worktree.
    pub is_elsewhere: bool,
    pub id: &'a str,
}

impl Stop<'_> {
    pub fn judge(&self, tasks: &[Task]) -> Result<Decision> {
        if !self.workspace.state_dir().exists() {
            return Ok(Decision::Allow);
        }
        let store = Store::open_to_read(&self.workspace.state_dir())?;
        let conversation = Conversation::load(&store, self.id)?;
        if self.is_waiting(&store, &conversation, tasks)? {
            return Ok(Decision::Allow);
        }
        let present = conversation
            .turn
            .as_ref()
            .map(|_| Present::read(self.workspace));
        let debt = match &present {
            Some(present) => Turn::end(&store, present)?,
            None => None,
        };
        if Config::load(self.workspace)?.hooks.stop_check == Some(false) {
            return Ok(Decision::Allow);
        }
        let own_turn = conversation.turn.as_ref().zip(present.as_ref());
        let reminder = match (change::open_status(&store)?, debt, own_turn) {
            (Some(cycle), ..) => self.of_cycle(&store, &conversation, own_turn, cycle)?,
            (None, Some(debt), Some((turn, present)))
                if self.has_changed_code(&store, turn, present)? =>
            {
                self.of_debt(&store, turn, present, debt)?
            }
            _ => None,
        };
        let reminder = match reminder {
            Some(words) => Some(words),
            None => self.of_optimization(&store)?,
        };
        let Some(words) = reminder else {
            return Ok(Decision::Allow);
        };
        self.update_turn(&store, |turn| turn.send_backs.push(words.clone()))?;
        Ok(Decision::SendBack(words))
    }

    /// A command that has outlasted a turn is taken for a server.
    fn is_waiting(
        &self,
        store: &Store,
        conversation: &Conversation,
        tasks: &[Task],
    ) -> Result<bool> {
        if tasks.is_empty() {
            return Ok(false);
        }
        let commands = tasks.iter().filter(|task| task.is_a_command);
        self.update_turn(store, |turn| {
            turn.running_tasks = commands.map(|task| task.id.clone()).collect()
        })?;
        Ok(tasks
            .iter()
            .any(|task| !conversation.lasting_tasks.contains(&task.id)))
    }

    /// Where only another conversation has used tools meanwhile, the changes are that one's.
    fn has_changed_code(&self, store: &Store, turn: &OwnTurn, present: &Present) -> Result<bool> {
        if turn.start.is_now(present) {
            return Ok(false);
        }
        let others = Conversation::others(store, self.id)?.into_iter();
        let mut others_acted = others.filter_map(|other| other.turn?.acted_ms);
        if turn.acted_ms.is_none() && others_acted.any(|time| time >= turn.started_ms) {
            return Ok(false);
        }
        Ok(!turn
            .start
            .code_changed(store, present.working()?)?
            .is_empty())
    }

    fn of_debt(
        &self,
        store: &Store,
        turn: &OwnTurn,
        present: &Present,
        debt: Debt,
    ) -> Result<Option<String>> {
        let call = match self.is_elsewhere {
            true => format!(
                "check_change with {}",
                serde_json::json!({"worktree": self.workspace.root()})
            ),
            false => "check_change".to_owned(),
        };
        // One more than the remedies, for the first check.
        if turn.send_backs.len() > MAX_REMINDERS {
            return Ok(None);
        }
        match debt {
            Debt::Check { paths, latest_run } => {
                let subject = format!("check after {latest_run:?}");
                if turn.told.contains(&subject) || !turn::has_suites(present)? {
                    return Ok(None);
                }
                self.update_turn(store, |turn| _ = turn.told.insert(subject))?;
                Ok(Some(format!(
                    "testloop: no check covers your change to {}. Call {call} before you stop, and report its verdict.",
                    text::clip(&text::some_of(&paths, 3), 300)
                )))
            }
            Debt::Remedy(finding) => {
                let earlier = turn
                    .send_backs
                    .iter()
                    .filter(|words| words.contains("not_done"));
                Ok((earlier.count() < MAX_REMINDERS).then(|| {
                    format!(
                        "testloop: your change is not_done. {}. {} Then call {call} again. If it cannot be done honestly, tell the user why.",
                        finding_in_words(&finding),
                        finding.remedy
                    )
                }))
            }
        }
    }

    fn of_cycle(
        &self,
        store: &Store,
        conversation: &Conversation,
        own_turn: Option<(&OwnTurn, &Present)>,
        cycle: CycleView,
    ) -> Result<Option<String>> {
        let opened = change::open_since(store)?.map_or(0, |time| time.as_second());
        // A cycle with a reason is blocked: it waits for a person, and not for the agent.
        if cycle.reason.is_some() || !self.has_opened(store, conversation, &cycle, opened)? {
            return Ok(None);
        }
        // The user may ask about something else in mid-cycle.
        if let Some((turn, present)) = own_turn
            && opened < turn.started_ms / 1000
            && !self.has_changed_code(store, turn, present)?
        {
            return Ok(None);
        }
        if !self.may_remind(store, cycle.cycle_id.unwrap_or_default())? {
            return Ok(None);
        }
        let cycle = change::status(self.workspace, store)?;
        Ok(Some(format!(
            "A testloop cycle is unfinished: {}. Next: {} {}",
            text::clip(&cycle.goal, 200),
            cycle.next_step,
            change::HONEST_EXIT
        )))
    }

    /// Where no hook saw who did, it was a conversation that was under way then, if any is known.
    fn has_opened(
        &self,
        store: &Store,
        conversation: &Conversation,
        cycle: &CycleView,
        opened: i64,
    ) -> Result<bool> {
        let others = Conversation::others(store, self.id)?;
        let was_there = |own: &Conversation| own.since.is_some_and(|since| since <= opened);
        Ok(conversation.cycle == cycle.cycle_id
            || others.iter().all(|other| other.cycle != cycle.cycle_id)
                && (was_there(conversation) || !others.iter().any(was_there)))
    }

    fn of_optimization(&self, store: &Store) -> Result<Option<String>> {
        let statuses = optimize::statuses(store)?;
        let Some(open) = statuses.iter().find(|status| status.phase == Phase::Open) else {
            return Ok(None);
        };
        let may_remind = self.may_remind(store, format!("{} {}", open.name, open.step))?;
        Ok(may_remind.then(|| {
            format!(
                "The testloop optimization `{}` has not stopped. Next: {}.",
                open.name, open.next_step
            )
        }))
    }

    /// Counts a reminder of `subject`, and says whether it is within the limit.
    fn may_remind(&self, store: &Store, subject: String) -> Result<bool> {
        Conversation::update(store, self.id, |conversation| {
            let (last_subject, count) = &mut conversation.reminders;
            if *last_subject != subject {
                *last_subject = subject;
                *count = 0;
            }
            *count = count.saturating_add(1);
            *count as usize <= MAX_REMINDERS
        })
    }

    fn update_turn(&self, store: &Store, change: impl FnOnce(&mut OwnTurn)) -> Result<()> {
        Conversation::update(store, self.id, |conversation| {
            _ = conversation.turn.as_mut().map(change)
        })
    }
}

/// Remembers who has the open cycle.
pub fn claim_cycle(workspace: &Workspace, id: &str) -> Result<()> {
    let store = Store::open_to_read(&workspace.state_dir())?;
    match change::open_status(&store)? {
        Some(open) => Conversation::update(&store, id, |conversation| {
            conversation.cycle = open.cycle_id
        }),
        None => Ok(()),
    }
}
