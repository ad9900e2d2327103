//! The examples in `pipelines`, as they are on disk, with their addresses moved to loopback.

use super::bedrock::{framed, sts};
use super::*;

fn resource_script(job: &Job, request: &Value) -> Run {
    let mut command = job.b.command(&["out", text(&job.b.work)]);
    command.current_dir("/");
    Running::start(command).feed(request.to_string()).finish()
}

#[test]
fn concourse_reaches_bedrock_reads_no_variable_and_warns_of_an_open_version() {
    let (mut job, sts) = (Job::new("", ""), sts());
    job.b.set_env("AWS_BEARER_TOKEN_BEDROCK", "ambient-0123456789");
    let model = Server::scripted([framed(say("done"))]);
    let pipeline = project_yaml("pipelines/concourse/bedrock.yml");
    let mut source = pipeline["resources"][0]["source"].clone();
    source["base_url"] = model.url("").into();
    source["aws"]["sts_url"] = sts.url("").into();
    let mut params = pipeline["jobs"][0]["plan"][0]["params"].clone();
    params["identity"]["token"] = jwt(0).into();
    let run = resource_script(&job, &json!({"source": source, "params": params})).exits(0);
    assert_eq!(run.json()["version"]["carry"], "sealed");
    assert!(!run.err.contains("encryption_key"), "{}", run.err);
    assert_eq!(form(&sts.last().body)["WebIdentityToken"], jwt(0));
    assert_eq!(headers(&model, "x-amz-security-token"), ["role-token-0"]);

    source["encryption_key"] = Value::Null;
    let run = resource_script(&job, &json!({"source": source, "params": params})).exits(0);
    assert_has(&run.err, &["set `source.encryption_key`"]);
}

#[test]
fn gitlab_reaches_vertex() {
    let (mut job, sts) = (Job::new("", ""), exchange(3600));
    let example = &project_yaml("pipelines/gitlab/vertex.yml")["explain"];
    for (name, value) in example["variables"].as_object().unwrap() {
        job.b.set_env(name, value.as_str().unwrap());
    }
    let (name, token) = example["id_tokens"].as_object().unwrap().iter().next().unwrap();
    job.b.set_env(name, jwt(0));
    job.b.set_env("RUNE_GOOGLE_STS_URL", sts.url(""));
    let model = job.serve([say("done")]);
    job.b.rune(&[]).exits(0);
    assert_eq!(token["aud"], format!("https:{}", form(&sts.last().body)["audience"]));
    assert_eq!(headers(&model, "authorization"), ["Bearer access-token-0"]);
}

#[test]
fn github_reaches_azure() {
    let (mut job, entra) = (Job::new("", ""), exchange(3600));
    let workflow = project_yaml("pipelines/github/azure.yml");
    assert_eq!(workflow["permissions"]["id-token"], "write");
    let step = &workflow["jobs"]["review"]["steps"][1];
    for name in step["env"].as_object().unwrap().keys() {
        job.b.set_env(name, "ours");
    }
    for input in ["provider", "model"] {
        job.b.set_env(
            &format!("INPUT_{}", input.to_uppercase()),
            step["with"][input].as_str().unwrap(),
        );
    }
    job.b.set_env("INPUT_PROMPT", "go");
    job.b.set_env("AZURE_AUTHORITY_HOST", entra.url(""));
    job.b.set_env("RUNNER_TEMP", job.b.tmp.display().to_string());
    let _runner = job.on_github();
    let model = job.serve([say("done")]);
    job.b.rune(&["action"]).exits(0);
    assert_eq!(headers(&model, "authorization"), ["Bearer access-token-0"]);
}
