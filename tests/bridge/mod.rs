//! The MCP bridge, as its clients see it.

mod client;
mod serve;
