//! The MCP bridge, as its clients see it.

mod client;
mod commands;
mod confined;
mod connect;
mod drawer;
mod panes;
mod serve;
mod space;
mod stage;
