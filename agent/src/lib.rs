//! The agent: config, providers, tools and the loop. It knows nothing of terminals, CI systems or Notes.
