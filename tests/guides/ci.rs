//! Runs a page's jobs for GitHub Actions and GitLab CI.

use super::page::shell;
use super::*;
use crate::action::runner::Job;

/// Runs steps until one fails, and gives the last that ran. The bench's workspace is the checkout.
pub fn github_steps(b: &Bench, steps: &Value) -> Run {
    let steps = steps.to_string().replace("${{ secrets.RUNE_API_KEY }}", KEY);
    let steps = steps.replace("${{ vars.RUNE_MODEL }}", "scripted");
    let mut last = None;
    for step in serde_json::from_str::<Vec<Value>>(&steps).unwrap() {
        let run = match step["uses"].as_str() {
            Some("actions/checkout@v5") => continue,
            Some(action) => {
                assert_eq!(action, concat!("your-org/rune@v", env!("CARGO_PKG_VERSION")));
                Job::run(b, step["with"].clone()).run
            }
            None => shell(b, step["run"].as_str().unwrap()),
        };
        if last.insert(run).code != 0 {
            break;
        }
    }
    last.unwrap()
}

pub fn gitlab_job(b: &mut Bench, job: &Value) -> Run {
    set_variables(b, &job["variables"]);
    let lines = job["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    shell(b, &Vec::from_iter(lines).join("\n"))
}

pub fn set_variables(b: &mut Bench, variables: &Value) {
    for (name, value) in variables.as_object().unwrap() {
        b.set_env(name, value.as_str().unwrap());
    }
}
