//! The jobs of `.gitlab-ci.yml`. Files that it includes are not read.

use serde_json::Value;

use super::expressions::{Variables, add_variables};
use super::programs::is_about_deploying;
use super::{Files, Obstacle, PathFilter, Pipelines, Step, texts_of};

const FILE: &str = ".gitlab-ci.yml";
const MAX_EXTENSIONS: usize = 5;

pub fn read(files: &Files, pipelines: &mut Pipelines) {
    if !files.paths.iter().any(|path| *path == FILE) {
        return;
    }
    let Some(pipeline) = pipelines.parse(files, FILE) else {
        return;
    };
    if pipeline.get("include").is_some() {
        pipelines.steps.push(Step {
            action: Some("include".to_owned()),
            obstacle: Some(Obstacle::DefinedElsewhere),
            ..Step::new(FILE, FILE.to_owned())
        });
    }
    let jobs = pipeline.as_object().into_iter().flatten();
    for (name, job) in jobs.filter(|(name, _)| !name.starts_with('.')) {
        let key = |key| inherited(&pipeline, job, key);
        let mut variables = Variables::new();
        add_variables(&pipeline["variables"], &mut variables);
        add_variables(key("variables"), &mut variables);
        let rules = key("rules").as_array().into_iter().flatten();
        let changes = rules.chain([key("only")]).map(|rule| &rule["changes"]);
        let paths = changes.flat_map(|changes| texts_of(changes.get("paths").unwrap_or(changes)));

        let stage = key("stage").as_str().unwrap_or_default();
        let deploys = is_about_deploying(name) || is_about_deploying(stage);
        let obstacle = if deploys || !key("environment").is_null() || !key("release").is_null() {
            Some(Obstacle::InADeployingJob)
        } else if !key("secrets").is_null() {
            Some(Obstacle::NeedsSecrets)
        } else if !key("services").is_null() {
            Some(Obstacle::NeedsAService)
        } else {
            (key("when") == "manual").then_some(Obstacle::NotOnChanges)
        };
        pipelines.steps.push(Step {
            script: [texts_of(key("before_script")), texts_of(key("script"))]
                .concat()
                .join("\n"),
            titles: vec![name.clone()],
            variables,
            obstacle,
            is_advisory: key("allow_failure") == true,
            filter: PathFilter::new(name, paths),
            ..Step::new(FILE, format!("{FILE}, job {name}"))
        });
    }
}

/// A job's value, or that of the last job that it extends.
fn inherited<'a>(pipeline: &'a Value, mut job: &'a Value, key: &str) -> &'a Value {
    for _ in 0..MAX_EXTENSIONS {
        match texts_of(&job["extends"]).last() {
            Some(parent) if job.get(key).is_none() => job = &pipeline[parent],
            _ => break,
        }
    }
    &job[key]
}
