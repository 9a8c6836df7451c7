//! The list of tools.

use crate::engine::tool::Tool;
use crate::front::status::{compare, project, runs};
use crate::front::{html, setup};
use crate::loops::{change, gates, optimize, scenario, session, tests};

/// In the order in which clients and the reference list them.
pub fn tools() -> Vec<Tool> {
    let mut tools = vec![project::tool()];
    tools.extend(tests::tools::tools(change::start_watched_tests));
    tools.push(runs::get_run_tool());
    tools.push(runs::cancel_run_tool());
    tools.extend(change::tools::tools());
    tools.extend(optimize::tools::tools());
    tools.extend(session::tools::tools());
    tools.extend(scenario::tools::tools());
    tools.push(compare::tool());
    tools.extend(gates::tools::tools(change::review_branch));
    tools.extend(setup::tools());
    tools.push(html::tool());
    tools
}
