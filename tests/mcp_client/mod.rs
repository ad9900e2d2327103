//! The MCP client, against small servers of both eras.

mod stdio;
mod web;

use crate::support::*;

fn warnings(result: &Value) -> String {
    result["warnings"].to_string()
}

#[test]
fn a_mistake_in_a_servers_settings_is_named() {
    for (config, message) in [
        ("[[mcp]]\ncommand = 'x'", "needs a `name`"),
        ("[mcp_servers.a]", "`a`: it needs a `command` or a `url`"),
        ("[mcp_servers.a]\ncommand = 'x'\nurl = 'http://127.0.0.1'", "keep one"),
        ("[mcp_servers.a]\nurl = 'http://127.0.0.1'\nsandbox = true", "with a `command`"),
        ("[mcp_servers.a]\nurl = 'localhost:80'", "http or https"),
        ("[mcp_servers.a]\ncomand = 'x'", "`command`"),
        ("[mcp_servers.a]\ncommand = 'x'\ntimeout_secs = 0", "from 1"),
        ("[mcp_servers.a]\ncommand = 'x'\n[[mcp]]\nname = 'a'\ncommand = 'x'", "same name"),
    ] {
        let b = Bench::new();
        b.config(config);
        let error = b.rune(&["--json"]).exits(2).error();
        assert!(error.contains(message), "{error}");
    }
}
