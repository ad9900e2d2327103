//! The MCP client: starts the configured servers and turns their tools into the dispatcher's.

mod connect;
mod lines;
mod names;
mod post;
mod process;
mod result;
mod schema;
mod surrogates;
mod tool;

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};

use self::connect::Connection;

use self::tool::McpTool;
use crate::base::message::ToolSpec;
use crate::config::Config;
use crate::config::mcp::McpConfig;
use crate::report::outcome::Stop;
use crate::tool::{JsonTool, ToolContext};

/// A configured server, as a front end lists it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct McpServer {
    /// Its name in the settings.
    pub name: String,
    /// Whether the run fails if it doesn't start.
    pub required: bool,
    /// How it is doing now.
    pub state: McpState,
    /// Under the names that the model calls. The policy may offer it fewer.
    pub tools: Vec<ToolSpec>,
}

/// Where a server is in its life.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum McpState {
    /// The conversation has not needed it yet.
    NotStarted,
    /// With the protocol revision that it speaks.
    Running(String),
    /// With the reason why it didn't start, or has ended.
    Failed(String),
}

/// One conversation's servers. They are killed once this, its clones and their tools are dropped.
#[derive(Clone, Default)]
pub(crate) struct Servers(Vec<Server>);

#[derive(Clone)]
struct Server {
    name: String,
    connection: Result<Arc<Connection>, String>,
    tools: Vec<Arc<dyn JsonTool>>,
}

impl Servers {
    /// Starts them side by side, once, and returns the tools that are new. If it fails or is
    /// dropped, none is left running.
    pub(crate) async fn start(
        &mut self,
        ctx: &ToolContext,
    ) -> Result<Vec<Arc<dyn JsonTool>>, Stop> {
        if !self.0.is_empty() {
            return Ok(Vec::new());
        }
        let configured = || ctx.config.enabled_mcp_servers();
        if configured().any(|(_, server)| server.sandbox) {
            ctx.prepare_sandbox().await?;
        }
        let starts: Vec<_> =
            configured().map(|(name, server)| Box::pin(start_one(name, server, ctx))).collect();
        let mut taken = HashSet::new();
        for ((name, _), started) in configured().zip(try_join_all(starts).await?) {
            let (connection, tools) = match started {
                Ok((connection, listed)) => {
                    let connection = Arc::new(connection);
                    let tools = McpTool::all(&connection, listed, &mut taken);
                    (Ok(connection), tools)
                }
                Err(problem) => (Err(problem), Vec::new()),
            };
            self.0.push(Server { name: name.into(), connection, tools });
        }
        Ok(self.0.iter().flat_map(|server| server.tools.clone()).collect())
    }

    /// Puts on the run's record what the sandboxed ones have been refused so far.
    pub(crate) fn record_denials(&self) {
        for connection in self.0.iter().flat_map(|server| &server.connection) {
            connection.record_denials();
        }
    }

    /// Gives each a moment to end in its own way.
    pub(crate) async fn close(&self) {
        let connections = self.0.iter().flat_map(|server| &server.connection);
        join_all(connections.map(|connection| connection.close())).await;
    }

    pub(crate) fn list(&self, config: &Config) -> Vec<McpServer> {
        let describe = |(name, settings): (&str, &McpConfig)| {
            let server = self.0.iter().find(|server| server.name == name);
            let state = match server.map(|server| &server.connection) {
                None => McpState::NotStarted,
                Some(Ok(connection)) => connection.state(),
                Some(Err(problem)) => McpState::Failed(problem.clone()),
            };
            let tools = server.into_iter().flat_map(|server| &server.tools);
            let tools = tools.map(|tool| tool.spec().clone()).collect();
            McpServer { name: name.into(), required: settings.required, state, tools }
        };
        config.enabled_mcp_servers().map(describe).collect()
    }
}

/// The outer error is a required server's, and ends the wait for the others.
async fn start_one(
    name: &str,
    server: &McpConfig,
    ctx: &ToolContext,
) -> Result<Result<(Connection, Vec<rmcp::model::Tool>), String>, Stop> {
    let started = Connection::open(name, server, ctx).await;
    match &started {
        Err(why) if server.required => {
            return Err(Stop::Failed(format!(
                "the required MCP server `{name}` didn't start: {why}"
            )));
        }
        Err(why) => ctx
            .events
            .warn(format!("the MCP server `{name}` didn't start, so its tools are missing: {why}")),
        Ok(_) => {}
    }
    Ok(started)
}
