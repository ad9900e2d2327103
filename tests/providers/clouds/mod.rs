//! The clouds and the makers' federations, against scripted servers.

mod azure;
pub mod bedrock;
mod examples;
mod federation;
mod vertex;

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::*;

const JOB_TOKEN: &str = "job-request-0123456789";

/// A bench whose every https request ends at `proxy`, which refuses it. So no test reaches a cloud.
struct Job {
    b: Bench,
    proxy: Server,
}

impl Job {
    fn new(provider: &str, model: &str) -> Self {
        let mut b = Bench::new();
        let proxy = Server::scripted([fail(403, json!({}))]);
        b.set_env("HTTPS_PROXY", proxy.url(""));
        b.set_env("RUNE_PROVIDER", provider);
        b.set_env("RUNE_MODEL", model);
        Self { b, proxy }
    }

    fn serve(&mut self, script: impl IntoIterator<Item = Reply>) -> Server {
        let model = Server::scripted(script);
        self.b.set_env("RUNE_BASE_URL", model.url(""));
        model
    }

    /// Makes it a GitHub job, whose runner gives out a new token each time.
    fn on_github(&mut self) -> Server {
        let runner = Server::start(|request| document(json!({"value": jwt(request.number)})));
        self.b.set_env("ACTIONS_ID_TOKEN_REQUEST_URL", runner.url("/token?api-version=2.0"));
        self.b.set_env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", JOB_TOKEN);
        runner
    }

    /// The host that a run asks the proxy for first.
    #[track_caller]
    fn first_host(&self) -> String {
        self.b.rune(&["--max-retries", "0"]).exits(1);
        self.proxy.last().path
    }

    #[track_caller]
    fn error(&self, status: i32) -> String {
        self.b.rune(&["--json"]).exits(status).error()
    }
}

fn jwt_with(claims: &Value) -> String {
    format!(
        "eyJhbGciOiJSUzI1NiJ9.{}.c2lnbmF0dXJl",
        BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())
    )
}

fn jwt(number: usize) -> String {
    jwt_with(&json!({"sub": "team/pipeline", "jti": number, "exp": 4_102_444_800_u64}))
}

/// An OAuth token endpoint that numbers its tokens.
fn exchange(life_secs: u64) -> Server {
    Server::start(move |request| {
        let token = format!("access-token-{}", request.number);
        document(json!({"access_token": token, "expires_in": life_secs}))
    })
}

fn form(text: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

fn audience(runner: &Server) -> String {
    form(&runner.last().path)["audience"].clone()
}

fn unauthorized() -> Reply {
    fail(401, json!({"message": "expired"}))
}
