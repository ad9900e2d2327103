//! The MCP bridge: Rune's sandbox and a terminal window, offered to other agents.

mod rpc;
mod serve;

pub use serve::serve;
