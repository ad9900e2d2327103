//! Each guard of the sandbox, on each kind of host. A probe is shown to succeed once the policy allows it, and is
//! aimed only at files, servers and processes that the test made.

mod cli;
