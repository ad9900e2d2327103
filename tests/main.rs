//! Integration tests: the real executable and the real sandbox, against servers on loopback.
