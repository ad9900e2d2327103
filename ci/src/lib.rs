//! The headless front ends.
