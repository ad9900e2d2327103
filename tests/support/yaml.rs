//! The project's own YAML files, as JSON.

use std::path::{Path, PathBuf};

use serde_json::Value;

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn project_yaml(path: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(in_project(path)).unwrap()).unwrap()
}
