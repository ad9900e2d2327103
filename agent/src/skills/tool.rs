//! `load_skill`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Skills, unknown};
use crate::tools::{Access, Output, Tool, ToolError, Workbench};

pub(crate) struct LoadSkill(pub(crate) Arc<Skills>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    name: String,
}

impl Tool for LoadSkill {
    type Args = Args;
    const NAME: &str = "load_skill";
    const DESCRIPTION: &str =
        "Get a skill's instructions, to follow them. The files in its folder are readable.";

    fn access(args: &Args) -> Access {
        Access::Own(args.name.clone())
    }

    async fn run(&self, Args { name }: Args, bench: &Workbench) -> Result<Output, ToolError> {
        let found = self.0.named(&name).map_err(|stop| ToolError::Failed(stop.to_string()))?;
        let skill = found.filter(|skill| !skill.only_by_name);
        let skill = skill.ok_or_else(|| ToolError::Failed(unknown(&name, self.0.on_offer())))?;
        bench.use_skill(skill);
        Ok(skill.block().into())
    }
}
