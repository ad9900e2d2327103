//! The connection to one server: the handshake of either era, calls, and failures in words.

use std::error::Error;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, Implementation,
    PaginatedRequestParams, ProtocolVersion, Tool,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::{RoleClient, ServiceError};
use tokio::sync::RwLock;
use tokio::time::timeout;

use super::McpState;
use super::lines::Lines;
use super::process::Process;
use super::surrogates::Mending;
use crate::base::http;
use crate::base::secrets::Secret;
use crate::base::template;
use crate::base::text;
use crate::config::mcp::McpConfig;
use crate::report::event::Events;
use crate::tool::ToolContext;

const MAX_TOOLS: usize = 500;
const MAX_LIST_BYTES: usize = 4 << 20;
/// How long a server gets to exit, or to close its session.
const EXIT_WAIT: Duration = Duration::from_millis(500);

type Client = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    pub(super) name: String,
    pub(super) events: Events,
    /// Only closing writes.
    client: RwLock<Client>,
    revision: String,
    process: Option<Process>,
    limit: Duration,
}

impl Connection {
    pub(super) async fn open(
        name: &str,
        server: &McpConfig,
        ctx: &ToolContext,
    ) -> Result<(Self, Vec<Tool>), String> {
        let limit = Duration::from_secs(server.timeout_secs.unwrap_or(ctx.config.timeout_secs));
        let process =
            server.url.is_none().then(|| Process::start(name, server, ctx)).transpose()?;
        let greet = async {
            let client = match (&process, &server.url) {
                (Some(process), _) => greet_process(&process.lines).await?,
                (None, url) => {
                    greet_url(url.as_ref().map_or("", Secret::expose), server, ctx).await?
                }
            };
            list_tools(&client).await.map(|tools| (client, tools))
        };
        let events = ctx.events.clone();
        match timeout(limit, greet).await.unwrap_or_else(|_| Err(late(limit))) {
            Ok((client, tools)) => {
                let revision = client.peer_info().map(|info| info.protocol_version.to_string());
                let client = RwLock::new(client);
                let revision = revision.unwrap_or_default();
                Ok((Self { name: name.into(), events, client, revision, process, limit }, tools))
            }
            Err(problem) => {
                let why = explain(problem, process.as_ref(), &events).await;
                if let Some(process) = process {
                    process.stop(EXIT_WAIT).await;
                }
                Err(why)
            }
        }
    }

    pub(super) async fn call(
        &self,
        request: CallToolRequestParams,
    ) -> Result<CallToolResult, String> {
        let name = &self.name;
        let client = self.client.read().await;
        let problem = match timeout(self.limit, client.call_tool(request)).await {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(ServiceError::McpError(error))) => {
                let why = error.message;
                return Err(format!(
                    "the call to the MCP server `{name}` ended in an error: {why}"
                ));
            }
            Ok(Err(error)) => describe(&error),
            Err(_) => late(self.limit),
        };
        let why = explain(problem, self.process.as_ref(), &self.events).await;
        let message = format!("a call to the MCP server `{name}` failed: {why}");
        self.events.warn(&message);
        Err(message)
    }

    pub(super) fn state(&self) -> McpState {
        let is_open = self.client.try_read().is_ok_and(|client| !client.is_transport_closed());
        match self.process.as_ref().and_then(Process::fate) {
            Some(fate) => McpState::Failed(fate),
            None if is_open => McpState::Running(self.revision.clone()),
            None => McpState::Failed("the connection is closed".into()),
        }
    }

    pub(super) fn record_denials(&self) {
        if let Some(process) = &self.process {
            process.record_denials();
        }
    }

    pub(super) async fn close(&self) {
        match &self.process {
            Some(process) => process.stop(EXIT_WAIT).await,
            // The server drops a session that is never closed, in its own time.
            None => drop(self.client.write().await.close_with_timeout(EXIT_WAIT).await),
        }
    }
}

fn introduction() -> ClientConfig {
    let rune = Implementation::new("rune", env!("CARGO_PKG_VERSION"));
    ClientConfig::new(ClientCapabilities::default(), rune)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

/// The old handshake goes first: many old servers crash or stay silent on a method that they don't
/// know, while a new one refuses it at once.
async fn greet_process(lines: &Lines) -> Result<Client, String> {
    let greet = |mode| introduction().serve_with_lifecycle(lines.clone(), mode);
    match greet(ClientLifecycleMode::Initialize).await {
        Err(refusal @ ClientInitializeError::JsonRpcError(_)) => {
            let discover =
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            greet(discover).await.map_err(|_| describe(&refusal))
        }
        greeted => greeted.map_err(|error| describe(&error)),
    }
}

async fn greet_url(url: &str, server: &McpConfig, ctx: &ToolContext) -> Result<Client, String> {
    let headers =
        template::fill_table(&server.headers, ctx.secrets(), |name| std::env::var(name).ok())?;
    let client = http::builder().default_headers(http::header_map(headers)?).build();
    let client = Mending(client.map_err(|error| http::describe(&error))?);
    let greet = |mode| {
        let settings = StreamableHttpClientTransportConfig::with_uri(url);
        let transport = StreamableHttpClientTransport::with_client(client.clone(), settings);
        introduction().serve_with_lifecycle(transport, mode)
    };
    let either = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: None,
    };
    match greet(either).await {
        Ok(client) => Ok(client),
        Err(ClientInitializeError::LegacyFallbackFailed { fallback, .. }) => {
            Err(describe(&*fallback))
        }
        // Some old servers answer the new greeting with a 500, or with an empty result.
        Err(first) => greet(ClientLifecycleMode::Initialize).await.map_err(|_| describe(&first)),
    }
}

async fn list_tools(client: &Client) -> Result<Vec<Tool>, String> {
    let has_tools = client.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
    let mut tools: Vec<Tool> = Vec::new();
    let mut cursor = None;
    let mut bytes = 0;
    for _ in 0..MAX_TOOLS {
        // An empty cursor is one like any other. But some servers mean the end by it, and when they
        // get it back they refuse it or start over.
        let may_be_over = cursor.as_deref() == Some("");
        let request = PaginatedRequestParams::default().with_cursor(cursor);
        let page = match client.list_tools(Some(request)).await {
            Err(ServiceError::McpError(_)) if !has_tools || may_be_over => return Ok(tools),
            page => page.map_err(|error| describe(&error))?,
        };
        let is_known = |tool: &Tool| tools.iter().any(|known| known.name == tool.name);
        if may_be_over && page.tools.iter().all(is_known) {
            return Ok(tools);
        }
        bytes += serde_json::to_vec(&page).map_or(0, |page| page.len());
        tools.extend(page.tools);
        cursor = page.next_cursor;
        if tools.len() > MAX_TOOLS || bytes > MAX_LIST_BYTES {
            break;
        } else if cursor.is_none() {
            return Ok(tools);
        }
    }
    Err(format!(
        "its list of tools is too long: the limits are {MAX_TOOLS} tools, as many pages, and 4 MiB"
    ))
}

fn late(limit: Duration) -> String {
    format!("it timed out after {limit:?} (timeout_secs)")
}

/// A process's own end says more than the broken pipe that it leaves.
async fn explain(problem: String, process: Option<&Process>, events: &Events) -> String {
    let problem = text::shorten(&events.secrets().redact(&problem), 500).into_owned();
    let Some(process) = process else { return problem };
    if process.lines.is_broken() {
        process.wait(EXIT_WAIT).await;
    }
    process.fate().unwrap_or(problem) + &process.last_words()
}

/// The innermost cause. The outer ones name Rust types, and reqwest's the whole URL.
fn describe(error: &(dyn Error + 'static)) -> String {
    if let Some(ClientInitializeError::TransportError { error, .. }) = error.downcast_ref() {
        return describe(&*error.error);
    }
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => http::describe(error),
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            "it wants other credentials; give them in `headers`".into()
        }
        Some(error) => error.to_string(),
        None => match error.downcast_ref() {
            Some(ServiceError::TransportSend(error)) => describe(&*error.error),
            Some(ServiceError::TransportClosed) => "the connection closed".into(),
            _ => error.to_string(),
        },
    }
}
