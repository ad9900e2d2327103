//! Integration tests: the real executable and the real sandbox, against servers on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, unreachable_pub)]

mod action;
mod api;
mod batch;
#[cfg(feature = "bridge")]
mod bridge;
mod changes;
mod compaction;
mod config;
mod conversation;
mod execute;
mod extending;
mod fetch;
mod file_tools;
mod front_ends;
mod gates;
mod guides;
mod hooks;
mod init_ci;
mod input;
mod jobs;
mod layers;
mod lossy_views;
mod manual;
mod mcp_client;
#[cfg(feature = "notes")]
mod notes;
mod packaging;
mod patches;
mod pipe;
mod providers;
mod publish;
mod recording;
#[cfg(feature = "repl")]
mod repl;
mod resource;
mod review;
mod sandbox;
mod secrets;
mod signals;
mod support;
mod toolchains;
mod trust;
mod usage_hints;
mod views;
