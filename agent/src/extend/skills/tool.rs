//! `load_skill`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Skill, Skills, unknown};
use crate::base::tool_info::{self, ToolInfo};
use crate::report::event::Event;
use crate::tool::{Access, Output, Tool, ToolContext, ToolError};

pub(crate) struct LoadSkill(pub(crate) Arc<Skills>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    name: String,
}

impl Tool for LoadSkill {
    type Args = Args;
    const INFO: ToolInfo = tool_info::LOAD_SKILL;
    const DESCRIPTION: &str =
        "Get a skill's instructions, to follow them. The files in its folder are readable.";

    fn access(args: &Args) -> Access {
        Access::Own(args.name.clone())
    }

    async fn run(&self, Args { name }: Args, ctx: &ToolContext) -> Result<Output, ToolError> {
        let found = self.0.named(&name).map_err(|stop| ToolError::Failed(stop.to_string()))?;
        let skill = found.filter(|skill| !skill.only_by_name);
        let skill = skill.ok_or_else(|| ToolError::Failed(unknown(&name, self.0.on_offer())))?;
        ctx.use_skill(skill);
        Ok(skill.block().into())
    }
}

impl ToolContext {
    /// Holds the rest of this turn to the skill's tools.
    pub(crate) fn use_skill(&self, skill: &Skill) {
        if skill.has_allowed_tools && skill.narrowing.allow.is_none() {
            self.events.warn(format!(
                "`allowed-tools` in the skill {} neither adds nor removes a tool; to keep only \
                 some, list them in `tools_allow`",
                skill.name
            ));
        }
        self.filter.narrow(skill.narrowing.clone());
        self.events.emit(Event::Skill {
            name: skill.name.clone(),
            folder: skill.folder.display().to_string(),
        });
    }
}
