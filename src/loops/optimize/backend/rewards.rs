//! The reward files that a verifier writes.

use std::path::Path;

use super::read_end;
use crate::base::types::text;
use crate::loops::optimize::scores::{Rewards, rewards_from};

pub const MAX_REWARD_FILE_BYTES: u64 = 64 * 1024;

/// reward.json wins over reward.txt.
pub fn read_rewards(folder: &Path) -> Result<Rewards, String> {
    if let Some(json) = read_end(&folder.join("reward.json"), MAX_REWARD_FILE_BYTES) {
        let value =
            serde_json::from_str(&json).map_err(|error| format!("is not valid JSON: {error}"));
        return value
            .and_then(|value| rewards_from(&value))
            .map_err(|cause| format!("/logs/verifier/reward.json {cause}"));
    }
    let written = read_end(&folder.join("reward.txt"), MAX_REWARD_FILE_BYTES)
        .ok_or("tests/test.sh wrote neither /logs/verifier/reward.json nor reward.txt")?;
    match written.trim().parse::<f64>() {
        Ok(reward) if reward.is_finite() => Ok([("reward".to_owned(), reward)].into()),
        _ => Err(format!(
            "/logs/verifier/reward.txt holds `{}`, which is not a number",
            text::clip(written.trim(), 40)
        )),
    }
}
