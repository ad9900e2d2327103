//! Policy settings that are valid, and can't do what their author meant.

use rune_sandbox::Wording;

use super::{Config, Mode, PolicyConfig};
use crate::base::text::shorten;

const MAX_SHOWN_BYTES: usize = 80;

impl Config {
    /// Other list flags take commas. This one can't, since a command's arguments may hold them.
    pub(super) fn check_command_names(&self) -> Result<(), String> {
        let mut names =
            self.policy.allowed_commands.iter().filter_map(|entry| entry.split_whitespace().next());
        match names.find(|name| name.contains(',') && !name.contains('/')) {
            Some(name) => Err(format!(
                "`policy.allowed_commands`: `{}` would be one program's name; give each command an \
                 entry of its own",
                shorten(name, MAX_SHOWN_BYTES)
            )),
            None => Ok(()),
        }
    }

    /// Warnings for a run that would otherwise be paid for, and do less than was asked.
    pub(crate) fn lints(&self) -> Vec<String> {
        let mut lints = self.idle_tools();
        if self.policy.mode == Mode::Unrestricted && !self.policy.http.is_empty() {
            let lifted = "the mode is unrestricted, which lifts `policy.http`";
            lints.push(format!("{lifted}: commands can send any request, and read its tokens"));
        }
        if self.policy.mode != Mode::Unrestricted {
            lints.extend(self.exposed_servers());
        }
        if self.origins.wording == Wording::Flags {
            lints.extend(self.swallowed_tasks());
        }
        lints
    }

    fn idle_tools(&self) -> Vec<String> {
        let (Some(listed), Mode::Allowlist) = (&self.policy.allowed_tools, self.policy.mode) else {
            return Vec::new();
        };
        let unlisted = PolicyConfig { allowed_tools: None, ..self.policy.clone() };
        let warning = |tool: &String| {
            let fix = unlisted.offers(tool).err()?.as_advice(self.origins.wording);
            Some(format!(
                "`allowed_tools` names `{tool}`, and the policy gives it nothing to do; {fix}"
            ))
        };
        listed.iter().filter(|tool| !self.verify_needs(tool)).filter_map(warning).collect()
    }

    /// A `cwd` shows that the author has chosen whose code the server may load.
    fn exposed_servers(&self) -> Vec<String> {
        let mut lints = Vec::new();
        for (name, server) in self.enabled_mcp_servers() {
            if !server.sandbox && server.cwd.is_none() && server.loads_local_code() {
                lints.push(format!(
                    "the MCP server `{name}` can load the workspace's code, and runs outside the \
                     sandbox; set its `cwd` to another folder, or to \".\" if you trust that code"
                ));
            }
        }
        lints
    }

    /// `rune -M "Fix the test"` takes the task for the flag's optional path.
    fn swallowed_tasks(&self) -> impl Iterator<Item = String> {
        let PolicyConfig { allowed_paths_rw, allowed_paths_ro, mount_home, .. } = &self.policy;
        let paths = allowed_paths_rw.iter().chain(allowed_paths_ro).chain(mount_home);
        paths.filter(|path| path.is_relative()).filter_map(|path| {
            let text =
                path.to_str().filter(|text| text.contains(' ') && !self.resolve(path).exists())?;
            let text = shorten(text, MAX_SHOWN_BYTES);
            Some(format!("the path `{text}` doesn't exist; if it is the task, put -p before it"))
        })
    }
}
