//! The Concourse resource type: `check`, `in` and `out`.
