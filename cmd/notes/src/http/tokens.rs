//! The routes for access tokens.

use axum::response::Response;
use serde_json::json;

use super::call::Call;
use super::reply::ok;
use crate::error::Result;

pub(super) fn list(call: &Call) -> Result<Response> {
    ok(json!({"tokens": call.notes.tokens(&call.caller, &call.proof)?}))
}

pub(super) fn make(call: &Call) -> Result<Response> {
    let (token, row) = call.notes.make_token(&call.caller, &call.proof, call.json()?)?;
    let mut reply = json!(row);
    reply["token"] = token.into();
    ok(reply)
}

pub(super) fn revoke(call: &Call) -> Result<Response> {
    ok(call.notes.revoke_token(&call.caller, &call.proof, call.id())?)
}
